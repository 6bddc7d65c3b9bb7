"""The grammar of host ranges, held against Ansible's own code and Slurm's scontrol."""

import os
import subprocess
from string import ascii_lowercase

from ansible.plugins.inventory import expand_hostname_range
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.model import hostlist
from tests.support.helpers import require
from tests.support.host_ranges import ANSIBLE, SLURM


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
        return f"[{ascii_lowercase[first // 2]}:{ascii_lowercase[last // 2]}{step}]"
    width = draw(st.sampled_from([1, 2, 4]))
    return f"[{first:0{width}}:{last:0{width}}{step}]"


ansible_names = st.lists(ansible_brackets() | st.sampled_from(["n", "-", "7"]), min_size=1, max_size=3)


@given(ansible_names, ansible_names)
def test_ansible_agrees(parts, other_parts):
    pattern = "g[1:1]" + "".join(parts)  # Ansible expands only names that have a range
    other = "g[1:1]" + "".join(other_parts)
    names = expand_hostname_range(pattern)
    assert list(hostlist.expand_name(pattern)) == names
    for name in names[:20] + expand_hostname_range(other)[:20]:
        assert hostlist.matches(name, pattern) == (name in names)


def test_ansible_agrees_with_the_examples():
    for pattern, names in ANSIBLE.items():
        assert expand_hostname_range(pattern) == names.split()
