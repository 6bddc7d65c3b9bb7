"""Loading a policy: its values, its mistakes, its layers, and which hosts get it."""

import codecs
from dataclasses import replace

import pytest

from gpupolicy import InputError, audit, load_policy, render
from gpupolicy.model.policy import Check, Layout
from gpupolicy.policy import matching
from tests.support.helpers import policy
from tests.support.nodes import Nvidia
from tests.support.policies import SAMPLE


def meaning(loaded):
    """Return the policy without what only says where and how it was written."""
    power = replace(loaded.power, cap=replace(loaded.power.cap, text=""))
    return replace(loaded, path="", sha256="", origins={}, power=power)


def problems(text):
    """Return the messages for a policy that is refused, without the file's name."""
    with pytest.raises(InputError) as caught:
        policy(text)
    return [problem.partition("test.yaml:")[2] for problem in caught.value.problems]


def write(folder, **files):
    """Write the files, and return the path of the first."""
    for name, text in files.items():
        (folder / f"{name}.yaml").write_text(text)
    return folder / f"{next(iter(files))}.yaml"


def nested_aliases(levels):
    """Return a small file in which each level has nine copies of the level before."""
    lines = ["a0: &a0 [x]"]
    for level in range(1, levels + 1):
        copies = f"*a{level - 1}, " * 9
        lines.append(f"a{level}: &a{level} [{copies}]")
    return "\n".join(lines)


def test_scalars_mean_what_they_say():
    loaded = policy(SAMPLE)
    assert loaded.matrix[0].driver.accepts("550.120")
    assert not loaded.matrix[0].driver.accepts("550.12")
    assert loaded.matrix[0].bios == ("1.10",)
    assert loaded.gpus.ignore == ("0000:17:00.0",)
    assert loaded.kernel.iommu == ("off",)
    assert loaded.kernel.sysctl == {"vm.mode": "010", "a.b": "on"}
    assert loaded.rules == {"gpu.ecc": "off"}
    assert loaded.rollout.soak == 1800
    assert loaded.rollout.drain.release == ("free", "{host}")
    assert loaded.smoke[0].run == ("all_reduce_perf", "-b", "8")


FROM_WINDOWS = SAMPLE.replace("\n", "\r\n")
SAVED = {
    "UTF-8 with a BOM": codecs.BOM_UTF8 + SAMPLE.encode(),
    "CRLF": FROM_WINDOWS.encode(),
    "UTF-16": FROM_WINDOWS.encode("utf-16"),
    "UTF-16 BE without a BOM": FROM_WINDOWS.encode("utf-16-be"),
    "UTF-16 LE without a BOM": FROM_WINDOWS.encode("utf-16-le"),
    "UTF-32": FROM_WINDOWS.encode("utf-32"),
    "Windows-1252": FROM_WINDOWS.encode("cp1252"),
    "CR": SAMPLE.replace("\n", "\r").encode(),
    "copied from a web page": f"---\n{SAMPLE}description:\n---\n".replace(" ", "\xa0").encode(),
    "upper case": SAMPLE.replace("enabled", "ENABLED").replace("iommu: off", "iommu: Off").encode(),
    "quoted": SAMPLE.replace("550.120", '"550.120"').replace("iommu: off", "iommu: ['off']").encode(),
    "a unit in lower case": SAMPLE.replace("500 W", "500w").encode(),
    "kilowatts": SAMPLE.replace("500 W", "0.5kW").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, form):
    (tmp_path / "saved.yaml").write_bytes(SAVED[form])
    assert meaning(load_policy(tmp_path / "saved.yaml")) == meaning(policy(SAMPLE))


def test_every_mistake_is_reported_at_once():
    text = """\
version: 1
gpus:
  cuont: 8
  ecc: enabeld
  count: eight
matrix:
  - name: a
    driver: ">=580 <581"
    runtime: {cudaa: 13.*}
cap: 500 W
rules:
  boot.drivers: off
gpus: {}
checks:
  - {id: a, each: gpu, assert: gpu.memory_mb > 1}
kernel: {modules: {require: [a], forbid: [a]}}
"""
    assert problems(text) == [
        "3: gpus: unknown key 'cuont'; did you mean 'count'?",
        "4: gpus.ecc: 'enabeld' is not one of enabled, disabled; did you mean 'enabled'?",
        "5: gpus.count: 'eight' is not a whole number from 0 to 4096",
        "8: matrix.0.driver: '>=580 <581' is not a version or a bound; join bounds with commas: '>=1.2, <2'",
        "9: matrix.0.runtime: unknown key 'cudaa'; did you mean 'cuda'?",
        "10: unknown key 'cap'; did you mean 'power.cap'?",
        "12: rules: unknown rule 'boot.drivers'; did you mean 'boot.driver'?",
        "13: duplicate key 'gpus'; it is already on line 2",
        "15: checks.a.assert: there is no fact 'memory_mb'; did you mean 'memory_mib'?",
        "16: kernel.modules.forbid: 'a' is both required and forbidden",
    ]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "1: is empty"),
        ("# nothing", "1: is empty"),
        ("- a", "1: expected keys and values, found a list"),
        ("version: 2", "reads version 1"),
        ("name: a\n---\nname: b", "3: starts a second YAML document"),
        ("gpus:\n\tcount: 8", "2: is not valid YAML: found character that cannot start any token; indent with spaces"),
        ("matrix:\n- driver: >=580", "quote a value that starts with '>'"),
        ("name: !!python/object/apply:os.system [id]", "is not supported"),
        ("name: a\x07", "1: contains a control character"),
        ("gpus:\n  count:", "2: gpus.count: has no value"),
        ("matrix: []", "empty list"),
        ("matrix: [{name: a}]", "has no column"),
        ("matrix: [{driver: 580.178.04-1}]", "package revision"),
        ("matrix: [{firmware: '>=96.00'}]", "they have no order"),
        ("matrix: [{name: a, driver: 1}, {name: a, driver: 2}]", "already called 'a'"),
        ("matrix: [{driver: ['>=590', '<591']}]", "every version meets"),
        ("matrix: [{driver: ['!=1', '!=2']}]", "every version meets"),
        ("matrix:\n- driver: ! 580", "quote a value that starts with '!'"),
        ("matrix: [{driver: 570.86+}]", '">=570.86"'),
        ("matrix: [{kernel: 6.5-6.14}]", "write a range"),
        ("matrix: [{kernel: 6.8.x-generic}]", "'6.8.*'"),
        ("matrix: [{os: Ubuntu 24.04.3 LTS}]", "point release"),
        ("kernel: {args: {forbid: iommu=*}}", "a bare name"),
        ("kernel: {args: {forbid: 'a=1,b=2'}}", "an entry of its own"),
        ("kernel: {sysctl: {vm.a: '>=1'}}", "is a bound"),
        ("match: {hosts: ['gpu*', '!gpu1']}", "negated"),
        ("gpus: {model: 'H100, H200'}", "a list for several"),
        ("rdma: {rate: 50 GB/s}", "in bytes"),
        ("extends: nvidia-h100\nkernel: {modules: {require: nouveau}}", "2: kernel.modules.require"),
        ("golden: {driver: 580.*}", "give one version"),
        (
            "matrix: [{name: r, driver: 580.*, module: open}]\ngolden: {driver: 595.91.07}",
            "2: golden: fits no matrix row",
        ),
        ("power: {cap: '4,2 kW'}", "use a decimal point"),
        ("gpus: {vendor: amd, partitioning: 7x1g.10gb}", "mode of nvidia devices"),
        ("gpus: {partitioning: {1g.10gb: 7, 2g.20gb: 1}}", "1 to 7 MIG instances"),
        ("gpus: {partitioning: [SPX, CPX]}", "a mode stands alone"),
        ("kernel: {hugepages: {2M: 1, 2048k: 2}}", "duplicate key"),
        ("kernel: {sysctl: {../../etc/shadow: x}}", "not a sysctl name"),
        ("kernel: {args: {require: a=1, forbid: a}}", "both required and forbidden"),
        ("checks: [{id: a, assert: gpu.memory_mib > 1}]", "needs `each: gpu`"),
        ("checks: [{id: a, assert: 'true'}, {id: a, assert: 'true'}]", "already used"),
        ("checks: [{id: a}]", "needs 'assert'"),
        ("checks: [{assert: 'true'}]", "needs 'id'"),
        ("rules: {site.b: off}", "no check has this id"),
        ("rollout: {drain: {drain: [a]}}", "needs 'release'"),
        ("extends: [nvidia-h10]", "did you mean 'nvidia-h100'?"),
        ("extends: [/dev/zero]", "not a regular file"),
        ("a: " + "[" * 100_000, "nest"),
        ("a: " + "[" * 40 + "]" * 40, "nested more than 32"),
        ("a: &a [*a]", "names no earlier anchor"),
        (nested_aliases(30), "aliases are expanded"),
        ("#" * (2 << 20), "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_their_cause(text, says):
    (problem,) = problems(text)
    assert says in problem


def test_one_mistake_does_not_hide_what_is_missing_elsewhere():
    assert problems("checks: [{id: a}]\nmatrix: [{name: x}]\nrules: {site.zz: off}\ngpus: {cuont: 8}") == [
        "4: gpus: unknown key 'cuont'; did you mean 'count'?",
        "2: matrix.0: has no column, so every node would match it",
        "1: checks.a: needs 'assert'",
        "3: rules.site.zz: no check has this id; did you mean 'site.a'?",
    ]


def test_reading_stops_after_a_hundred_mistakes():
    unknown_rules = "".join(f"  a{number}: off\n" for number in range(500))
    found = problems(f"rules:\n{unknown_rules}")
    assert found[100:] == ["102: stopped after 100 mistakes"]


@pytest.mark.parametrize(("mode", "vendor", "owner"), [("mig", "amd", "nvidia"), ("cpx", "nvidia", "amd")])
def test_a_partition_mode_belongs_to_its_vendor(mode, vendor, owner):
    assert problems(f"gpus: {{vendor: {vendor}, partitioning: {mode}}}") == [
        f"1: gpus.partitioning: is a mode of {owner} devices, but gpus.vendor is {vendor}"
    ]


@pytest.mark.parametrize("written", ["[3g.40gb, 2x2g.20gb]", "{2g.20gb: 2, 3G.40GB: 1, 1g.10gb: 0}"])
def test_spellings_of_a_mig_layout(written):
    layout = policy(f"gpus: {{partitioning: {written}}}").gpus.partitioning
    assert layout == Layout("mig", ("2g.20gb", "2g.20gb", "3g.40gb"))


def test_a_sysctl_may_be_written_as_a_path():
    loaded = policy("kernel: {sysctl: {net/ipv4/conf/eth0.100/rp_filter: 1}}")
    assert loaded.kernel.sysctl == {"net.ipv4.conf.eth0/100.rp_filter": "1"}


def test_a_policy_that_cannot_apply_is_named(h100):
    policies = [policy("{name: a, match: {models: H100}}"), policy("{name: cap, power: {cap: 300}}")]
    assert "Ignored  cap: among several" in render(audit.evaluate([h100], policies))


def test_layers(tmp_path):
    child = """
extends: [base, nvidia-h100]
gpus: {count: 4, links: null}
kernel: {args: {require: [b]}, iommu: [off], modules: {forbid: [nova]}}
checks: [{id: one, why: Changed.}, {id: two, assert: 'false'}]
"""
    base = """
name: base
description: The base.
kernel: {args: {require: [a]}, iommu: [passthrough, translated], hugepages: {2M: 1}}
checks: [{id: one, assert: 'true'}]
matrix: [{name: mine, driver: 1}]
"""
    loaded = load_policy(write(tmp_path, child=child, base=base))
    assert loaded.name == "child"
    assert loaded.description == ""
    assert loaded.gpus.count == 4
    assert loaded.gpus.links is None
    assert loaded.gpus.ecc is True
    assert loaded.kernel.args.require == ("a", "b")
    assert loaded.kernel.modules.forbid == ("nouveau", "nova")
    assert loaded.kernel.iommu == ("off",)
    assert loaded.kernel.hugepages == {"2M": 1}
    assert loaded.checks == (Check("one", "true", why="Changed."), Check("two", "false"))
    assert [row.name for row in loaded.matrix] == ["r580", "r595", "r620"]
    assert str(loaded.origins["kernel.hugepages"]) == f"{tmp_path}/base.yaml:4"
    assert len(loaded.layers) == 2


def test_a_shared_base_does_not_undo_an_earlier_layer(tmp_path):
    files = {
        "top": "extends: [a, b]",
        "a": "{extends: c, gpus: {count: 1}}",
        "b": "extends: c",
        "c": "gpus: {count: 2}",
    }
    assert load_policy(write(tmp_path, **files)).gpus.count == 1


def test_a_file_may_extend_the_shipped_policy_of_its_own_name(tmp_path):
    assert load_policy(write(tmp_path, **{"nvidia-h100": "extends: nvidia-h100"})).gpus.count == 8


def test_a_cycle_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"b.yaml:1: extends: forms a cycle: .*a.yaml -> .*b.yaml -> .*a.yaml"):
        load_policy(write(tmp_path, a="extends: b.yaml", b="extends: ./a.yaml"))


def test_anchors_and_merge_keys():
    rows = policy("matrix:\n- &a {name: a, kernel: 6.*, driver: 1}\n- {<<: *a, name: b, driver: 2}").matrix
    assert [(row.name, row.kernel.text, row.driver.text) for row in rows] == [("a", "6.*", "1"), ("b", "6.*", "2")]


@pytest.fixture(scope="module")
def h100():
    return Nvidia().snapshot()


def audit_with(snapshot, matches):
    """Audit against policies p0, p1 and so on, which have only these `match` sections."""
    policies = [policy(f"name: p{number}\nmatch: {match}") for number, match in enumerate(matches)]
    return audit.evaluate([snapshot], policies)


def test_a_host_gets_the_one_policy_that_matches(h100):
    report = audit_with(h100, ["{models: [A100]}", "{vendors: nvidia, hosts: 'node[1-3]'}", "null"])
    assert report.hosts[0].policy == "p1"
    assert report.exit_code == 0


@pytest.mark.parametrize(
    ("matches", "says"),
    [
        (["{models: [A100]}"], "matches no policy: it has NVIDIA H100 80GB HBM3, and p0 is for models A100"),
        (["{models: H100, groups: training}"], "and p0 is for groups training"),
        (["{vendors: amd, hosts: x}"] * 4, "p2 is for vendors amd and hosts x; and others"),
        (["{models: 10de:2330}", "{hosts: 'n*'}"], "more than one policy: p0, p1"),
        (["null", "null"], "none has a `match`"),
    ],
)
def test_a_host_without_exactly_one_policy_is_not_assessed(h100, matches, says):
    report = audit_with(h100, matches)
    assert says in report.hosts[0].error
    assert report.exit_code == 3


@pytest.mark.parametrize(
    ("host", "pattern", "fits"),
    [
        ("gpu017.example.org", "GPU[001-064]", True),
        ("gpu17", "gpu[001-064]", False),
        ("gpu065", "gpu[001-064,100]", False),
        ("r2n10", "r[1-2]n[8:12]", True),
        ("gpu1", "gpu", False),
    ],
)
def test_host_patterns(host, pattern, fits):
    assert matching.host_fits(host, pattern) is fits
