"""One grammar of host ranges, for host lists, policies and waivers."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpupolicy
from gpupolicy import InputError
from gpupolicy.model import hostlist
from tests.support.helpers import policy
from tests.support.host_ranges import ANSIBLE, SLURM

MIXED = {"gpu[1:3, 07-08]": "gpu1 gpu2 gpu3 gpu07 gpu08", "gpu[08:9]": "gpu08 gpu09"}


@pytest.mark.parametrize(("pattern", "names"), (SLURM | ANSIBLE | MIXED).items())
def test_a_range_means_the_same_in_a_list_and_in_a_pattern(pattern, names):
    hosts = names.split()
    assert hostlist.expand(pattern) == hosts
    assert hostlist.count(pattern) == len(hosts)
    for host in hosts:
        assert hostlist.matches(host, pattern)
    others = {"gpub", "gpud", "gpu:", "gpu"}
    for number in range(14):
        others |= {f"gpu{number}", f"gpu{number:02}", f"gpu{number:03}"}
    for other in others - set(names.lower().split()):
        assert not hostlist.matches(other, pattern)


def test_folding():
    names = ["gpu007", "gpu002", "gpu001", "gpu003", "head", "r1n9.example.org", "r1n8.example.org", "login1"]
    assert hostlist.fold_names(names) == "gpu[001-003,007], head, login1, r1n[8-9].example.org"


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


@given(st.text(alphabet="na019-:,[]!*? ", min_size=1, max_size=14))
def test_any_text_is_refused_or_matches_each_host_that_it_lists(text):
    try:
        names = hostlist.expand(hostlist.check_pattern(text))
    except ValueError as error:
        assert "'" in str(error)  # our own message, which quotes the text
        return
    for name in names[:50]:
        assert hostlist.matches(name, text)
