"""One grammar of host ranges, held against Ansible's own code and Slurm's scontrol."""

import os
import subprocess
from fnmatch import fnmatchcase

import pytest
from ansible.plugins.inventory import expand_hostname_range
from hypothesis import given
from hypothesis import strategies as st

import gpupolicy
from gpupolicy import InputError
from gpupolicy.model import hostlist
from tests.support.helpers import policy, require

SLURM = {
    "gpu[1-3,7]": "gpu1 gpu2 gpu3 gpu7",
    "gpu[08-11]": "gpu08 gpu09 gpu10 gpu11",
    "gpu[9-011]": "gpu9 gpu10 gpu11",
    "gpu[001-3]": "gpu001 gpu002 gpu003",
    "gpu[099-100]": "gpu099 gpu100",
    "gpu[1,01,001]": "gpu1 gpu01 gpu001",
    "gpu[12]": "gpu12",
    "r[1-2]n[03-04]": "r1n03 r1n04 r2n03 r2n04",
    "n[1-2][9-10]": "n19 n110 n29 n210",
    "n[1234567890123-1234567890124]": "n1234567890123 n1234567890124",
}
ANSIBLE = {
    "gpu[01:10:2]": "gpu01 gpu03 gpu05 gpu07 gpu09",
    "gpu[a:c]": "gpua gpub gpuc",
    "gpu[a:e:2]": "gpua gpuc gpue",
    "gpu[z:B]": "gpuz gpuA gpuB",
    "gpu[:2]": "gpu0 gpu1 gpu2",
    "gpu[9:10]-[a:b].example.org": "gpu9-a.example.org gpu9-b.example.org gpu10-a.example.org gpu10-b.example.org",
    "10.0.0.[8:9]": "10.0.0.8 10.0.0.9",
}
MIXED = {"gpu[1:3, 07-08]": "gpu1 gpu2 gpu3 gpu07 gpu08", "gpu[08:9]": "gpu08 gpu09"}


@pytest.mark.parametrize(("pattern", "names"), (SLURM | ANSIBLE | MIXED).items())
def test_a_range_means_the_same_in_a_list_and_in_a_pattern(pattern, names):
    assert hostlist.expand(pattern) == names.split()
    assert hostlist.count(pattern) == len(names.split())
    others = [f"gpu{number:0{width}}" for number in range(14) for width in (1, 2, 3)] + ["gpub", "gpud", "gpu:", "gpu"]
    for name in names.split() + others:
        assert hostlist.matches(name, pattern) == (name in names.lower().split() or name in names.split())


def test_scontrol_agrees(tmp_path):
    (tmp_path / "slurm.conf").write_text("ClusterName=test\nSlurmctldHost=localhost\n")
    environment = os.environ | {"SLURM_CONF": str(tmp_path / "slurm.conf")}
    for pattern, names in SLURM.items():
        command = [require("scontrol"), "show", "hostnames", pattern]
        assert subprocess.check_output(command, env=environment, text=True).split() == names.split()


@st.composite
def ansible_brackets(draw):
    first = draw(st.integers(0, 40))
    last = first + draw(st.integers(0, 11))
    step = draw(st.sampled_from(["", ":1", ":2", ":5"]))
    if draw(st.booleans()):
        return f"[{'abcdefghijklmnopqrstuvwxyz'[first // 2]}:{'abcdefghijklmnopqrstuvwxyz'[last // 2]}{step}]"
    width = draw(st.sampled_from([1, 2, 4]))
    return f"[{first:0{width}}:{last:0{width}}{step}]"


ansible_names = st.lists(ansible_brackets() | st.sampled_from(["n", "-", "7"]), min_size=1, max_size=3)


@given(ansible_names, ansible_names)
def test_ansible_agrees(parts, other_parts):
    pattern, other = "g[1:1]" + "".join(parts), "g[1:1]" + "".join(other_parts)
    names = expand_hostname_range(pattern)
    assert list(hostlist.expand_name(pattern)) == names
    for name in names[:20] + expand_hostname_range(other)[:20]:
        assert hostlist.matches(name, pattern) == (name in names)


def test_ansible_agrees_with_the_examples():
    assert {pattern: " ".join(expand_hostname_range(pattern)) for pattern in ANSIBLE} == ANSIBLE


SHELL = ["*", "gpu*", "gpu?", "*[a-c]", "gpu[abc]", "gpu[a,c]", "gpu[!0]*", "gpu[0-9][0-9]", "gpu[0-9a-f]", "gpu[A-Z]"]
SHELL += ["gpu[-_]1", "gpu[0-9-]*", "gpu[a-z0-9_-]*", "*[0-9]*", "gpu[!0-46-9]", "gpu[[]1]", "*.example.org"]


@pytest.mark.parametrize("pattern", SHELL)
def test_shell_patterns_mean_what_they_do_in_the_shell(pattern):
    names = ["gpu", "gpu1", "gpu5", "gpu01", "gpub", "gpuc", "gpuz", "gpu-1", "gpu_1", "gpu[1]", "n.example.org"]
    fitting = [name for name in names if hostlist.matches(name, hostlist.check_pattern(pattern))]
    assert fitting
    assert fitting == [name for name in names if fnmatchcase(name, pattern.lower())]


def test_a_pattern_is_matched_without_listing_its_hosts():
    assert hostlist.matches("gpu77777777.example.org", "gpu[1:99999999:2]")
    assert not hostlist.matches("1" * 60 + "x", "*[1-999999999]" * 30)


MALFORMED = {
    "gpu[5-1]": "backwards",
    "gpu[5:1]": "backwards",
    "gpu[1-3,9-7]": "backwards",
    "gpu[c:a]": "backwards",
    "gpu[c-a]": "rising range",
    "gpu[1:9:0]": "step of 0",
    "gpu[1-3": "not closed",
    "gpu1-3]": "closes nothing",
    "gpu[1-1" + "0" * 18 + "]": "more than 18 digits",
    **dict.fromkeys(["gpu[]", "gpu[1-]", "gpu[1:]", "gpu[1,]", "gpu[1-2-3]", "gpu[1:2:3:4]"], "not a rising range"),
    **dict.fromkeys(["gpu[1:c]", "gpu[aa:cc]", "gpu[1..5]", "gpu[1\u20135]", "gpu[01-1O]"], "not a rising range"),
    **dict.fromkeys(["gpu[1-9/2]", "gpu[1;2]", "gpu[[1-2]]", "[gpu1-gpu5]", "gpu[9:1:-1]"], "not a rising range"),
}


@pytest.mark.parametrize(("pattern", "says"), MALFORMED.items())
def test_a_malformed_range_is_refused_everywhere_with_its_line(tmp_path, pattern, says):
    with pytest.raises(ValueError, match=says):
        hostlist.expand(pattern)
    with pytest.raises(InputError, match=rf"test.yaml:3: match.hosts: .*{says}"):
        policy(f"match:\n  hosts:\n    - '{pattern}'")
    path = tmp_path / "waivers.yaml"
    path.write_text(f"waivers:\n- {{rule: gpu.ecc, owner: a, reason: b, expires: 2027-01-01,\n   hosts: '{pattern}'}}")
    with pytest.raises(InputError, match=rf"waivers.yaml:3: .*{says}"):
        gpupolicy.load_waivers(path)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("n[" + ",".join(f"{start}00000-{start}99999" for start in range(1, 900)) + "]", "more than 100000 hosts"),
        (",".join(f"r{rack}n[1-99999]" for rack in range(900)), "more than 100000 hosts"),
        ("n" + "[0-9]" * 200, "more than 100000 hosts"),
        ("n" * 100_000 + "[1-99999]", "more than 253 characters"),
        ("[" * 100_000, "not closed"),
    ],
    ids=range(5),
)
def test_a_list_is_counted_before_it_is_expanded(monkeypatch, text, says):
    monkeypatch.delattr(hostlist, "expand_name")
    with pytest.raises(ValueError, match=says):
        hostlist.expand(text)


@given(st.text(alphabet="na019-:,[]!*? ", max_size=14))
def test_any_text_is_refused_or_matches_each_host_that_it_lists(text):
    try:
        names = hostlist.expand(hostlist.check_pattern(text))
    except ValueError as error:
        assert "'" in str(error) or not text
    else:
        assert all(hostlist.matches(name, text) for name in names[:50])
