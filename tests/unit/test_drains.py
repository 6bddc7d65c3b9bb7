"""What the drains make of a scheduler's answers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.collector.schedulers import find, with_aliases
from gpupolicy.rollout.drains.kubernetes import uses_an_accelerator
from gpupolicy.rollout.drains.slurm import Slurm, parse_nodes

ONE_LINE = st.text(st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"]), min_size=1).filter(str.strip)


@given(st.sampled_from(["gpupolicy rollout 0123abcd (updating) but", "State=IDLE NodeName=n2"]), ONE_LINE)
def test_no_reason_of_an_admins_makes_a_node_ours_or_changes_its_state(start, text):
    reason = f"{start} {text}"
    nodes = parse_nodes(
        f"NodeName=n1 Arch=x86_64\n   State=IDLE+DRAIN Weight=1\n   Reason={reason} [root@2026-12-25T06:00:00]\n"
    )
    assert list(nodes) == ["n1"]
    assert Slurm("0123abcd").state_of(nodes["n1"]).holder == "other"


@pytest.mark.parametrize(
    ("state", "more", "holder", "is_ready"),
    [
        ("DOWN+DRAIN+NOT_RESPONDING", " : Not responding", "us", False),
        ("DOWN*+DRAIN", "", "us", False),
        ("DOWN+DRAIN", "", "us", True),
        ("IDLE+DRAIN", " : bad DIMM", "other", True),
    ],
)
def test_what_slurm_makes_of_a_node_that_reboots(state, more, holder, is_ready):
    found = Slurm("0123abcd").state_of({"State": state, "Reason": f"gpupolicy rollout 0123abcd (updating){more}"})
    assert found.holder == holder
    assert (found.unready is None) is is_ready


@pytest.mark.parametrize(("claim", "holder"), [("changed", "us"), ("held", "other"), ("none", "other")])
def test_slurms_own_reason_does_not_take_a_changed_node_from_us(monkeypatch, claim, holder):
    text = "NodeName=n1\n   State=IDLE+DRAIN+INVALID_REG\n"
    text += "   Reason=gres/gpu count reported lower than configured (0 < 8)\n"
    monkeypatch.setattr("gpupolicy.rollout.drains.slurm.run_tool", lambda _: text)
    found = Slurm("0123abcd").states({"n1": claim})["n1"]
    assert found.holder == holder
    assert "INVALID_REG" in found.unready


def test_a_host_is_never_taken_for_another_node():
    aliases = with_aliases({"a.east": ["10.0.0.1"], "b.east": [], "b.west": [], "n1": ["c"]})
    hosts = ("a", "a.west", "10.0.0.1", "10.0.0.2", "b", "c.east", "n1.east")
    assert [find(host, aliases) for host in hosts] == ["a.east", None, "a.east", None, None, "n1", "n1"]


@pytest.mark.parametrize(
    ("resource", "is_accelerator"),
    [
        ("nvidia.com/mig-1g.10gb", True),
        ("amd.com/gpu", True),
        ("gpu.intel.com/i915", True),
        ("habana.ai/gaudi", True),
        ("aws.amazon.com/neuroncore", True),
        ("google.com/tpu", True),
        ("rdma/hca", False),
    ],
)
def test_which_resources_are_accelerators(resource, is_accelerator):
    pod = {"spec": {"containers": [{}, {"resources": {"limits": {"memory": "1Gi", resource: "1"}}}]}}
    assert uses_an_accelerator(pod) is is_accelerator
