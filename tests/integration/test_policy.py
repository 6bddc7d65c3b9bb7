import codecs
import json
from dataclasses import replace

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError, audit, load_policy, render
from gpupolicy.policy import loader, matching
from tests.support.helpers import ROOT, SHARED, audited, facts_of, needs_shared, policy
from tests.support.nodes import KERNEL, Nvidia, amd, intel, neuron, tpu
from tests.unit.test_rules import EVERYTHING

SCHEMA = json.loads((ROOT / "schemas/policy.schema.json").read_text())
SAMPLE = """\
name: caf\xe9
gpus: {ecc: enabled, ignore: [0000:17:00.0], partitioning: off}
matrix:
  - driver: 550.120
    bios: 1.10
kernel:
  iommu: off
  sysctl: {vm.mode: 010, a.b: on}
power: {cap: 500 W}
rules: {gpu.ecc: off}
rollout: {waves: [1, 50%], soak: 30m, drain: {drain: [drain, "{host}"], release: [free, "{host}"]}}
smoke: [{id: nccl, run: [all_reduce_perf, -b, 8], timeout: 5m}]
"""


def meaning(loaded):
    cap = loaded.power.cap and replace(loaded.power.cap, text="")
    return replace(loaded, path="", sha256="", origins={}, power=replace(loaded.power, cap=cap))


def problems(text):
    with pytest.raises(InputError) as caught:
        policy(text)
    return [problem.partition("test.yaml:")[2] for problem in caught.value.problems]


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.yaml").write_text(text)
    return folder / f"{next(iter(files))}.yaml"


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


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + SAMPLE.encode(),
        *(
            SAMPLE.replace("\n", "\r\n").encode(name)
            for name in ("utf-8", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "cp1252")
        ),
        SAMPLE.replace("\n", "\r").encode(),
        f"---\n{SAMPLE}description:\n---\n".replace(" ", "\xa0").encode(),
        SAMPLE.replace("500 W", "500w").replace("enabled", "ENABLED").replace("iommu: off", "iommu: Off").encode(),
        SAMPLE.replace("550.120", '"550.120"')
        .replace("iommu: off", "iommu: ['off']")
        .replace("500 W", "0.5kW")
        .encode(),
    ],
    ids=range(11),
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / "saved.yaml").write_bytes(saved)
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
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "aliases are expanded",
        ),
        ("#" * (2 << 20), "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_their_cause(text, says):
    (problem,) = problems(text)
    assert says in problem


def test_one_mistake_does_not_hide_what_is_missing_elsewhere():
    assert len(problems("checks: [{id: a}]\nmatrix: [{name: x}]\nrules: {site.zz: off}\ngpus: {cuont: 8}")) == 4


def test_reading_stops_after_a_hundred_mistakes():
    assert problems("rules:\n" + "".join(f"  a{n}: off\n" for n in range(20_000)))[100:] == [
        "102: stopped after 100 mistakes"
    ]


def test_a_policy_that_cannot_apply_is_named():
    policies = [policy("{name: a, match: {models: H100}}"), policy("{name: cap, power: {cap: 300}}")]
    assert "Ignored  cap: among several" in render(audit.evaluate([Nvidia().snapshot()], policies))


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
    assert [(c.id, c.assertion, c.why) for c in loaded.checks] == [("one", "true", "Changed."), ("two", "false", "")]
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


@given(st.data())
def test_a_damaged_policy_loads_or_is_refused_with_a_line(data):
    text = SAMPLE + data.draw(st.sampled_from(["", "checks: [{id: a, each: gpu, assert: gpu.power.limit_w < 9}]"]))
    text = data.draw(st.sampled_from([text, EVERYTHING]))
    start = data.draw(st.integers(0, len(text)))
    noise = data.draw(st.text(alphabet=":-[]{},&*!|>'\"#~ \n0a.%", max_size=4))
    try:
        assert policy(text[:start] + noise + text[start + data.draw(st.integers(0, 12)) :]).name
    except InputError as error:
        assert all(problem.partition("test.yaml:")[2][0].isdigit() for problem in error.problems)


@pytest.mark.parametrize(
    "text",
    [SAMPLE, EVERYTHING, *(path.read_text() for path in loader.shipped().values())],
    ids=lambda text: str(len(text)),
)
def test_an_editor_accepts_what_loads(text):
    assert policy(text).sha256
    jsonschema.Draft7Validator(SCHEMA).validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text", ["gpus: {cuont: 8}", "gpus: {ecc: maybe}", "gpus: {count: -1}", "rules: {a.b: off}", "matrix: []"]
)
def test_an_editor_marks_mistakes(text):
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text))


@needs_shared
@pytest.mark.parametrize("name", ["h100", "mi355x"])
def test_the_designs_examples_load(name):
    path = SHARED / f"examples/{name}.yaml"
    assert load_policy(path).gpus.count == 8
    jsonschema.Draft7Validator(SCHEMA).validate(yaml.safe_load(path.read_text()))


def model(node, name):
    node.tag("product_name", name)
    return node


def b200():
    node = model(Nvidia(8, device="2901"), "NVIDIA B200")
    node.module("ib_umad")
    return node


def intel_max():
    node = intel()
    node.kernels = {KERNEL: {}}
    node.put({"/proc/sys/kernel/osrelease": KERNEL})
    node.set(node.gpus[0], {"device": "0x0bd5"})
    node.bind(node.gpus[0], "i915")
    node.module("i915", "backported to 6.8.0 from (abc) using backports I915_25.2.25_PSB_250224.29")
    return node


FOR_SHIPPED = {
    "nvidia-a100": lambda: model(Nvidia(8, device="20b2"), "NVIDIA A100-SXM4-80GB"),
    "nvidia-h100": lambda: model(Nvidia(8, device="2335"), "NVIDIA H200"),
    "nvidia-b200": b200,
    "amd-mi300x": lambda: amd(8),
    "amd-mi355x": lambda: amd(8, device="75a3"),
    "intel-max": intel_max,
    "intel-arc-pro": intel,
    "aws-trainium": neuron,
    "google-tpu": tpu,
}


@pytest.mark.parametrize("name", sorted(set(loader.shipped()) - {"baseline"}))
def test_each_shipped_policy_selects_and_passes_its_hardware(name):
    node = FOR_SHIPPED[name]()
    assert matching.select(audit.load_policies(list(loader.shipped())), "node1", facts_of(node).gpus).name == name
    assert audited(node, f"extends: {name}").verdict == "compliant"


@pytest.mark.parametrize(
    ("matches", "outcome"),
    [
        (["{models: [A100]}", "{vendors: nvidia, hosts: 'node[1-3]'}", None], "p1"),
        (["{models: [A100]}"], "matches no policy: it has NVIDIA H100 80GB HBM3, and p0 is for models A100"),
        (["{models: H100, groups: training}"], "matches no policy"),
        (["{models: 10de:2330}", "{hosts: 'n*'}"], "more than one policy: p0, p1"),
        ([None, None], "none has a `match`"),
    ],
)
def test_which_policy_a_host_gets(matches, outcome):
    policies = [policy(f"name: p{number}\nmatch: {match or 'null'}") for number, match in enumerate(matches)]
    report = audit.evaluate([Nvidia().snapshot()], policies)
    assert outcome in (report.hosts[0].error or report.hosts[0].policy)
    assert report.exit_code == (3 if report.hosts[0].error else 0)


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
