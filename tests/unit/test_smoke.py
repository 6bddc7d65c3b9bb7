"""Smoke commands that are refused before anything runs."""

import pytest

import gpupolicy
from tests.support.helpers import invoke, policy


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--smoke"], "has no `smoke` commands"),
        (["-p", "smoke/dcgm", "--only", "smoke"], "only with --smoke"),
        (["-p", "smoke/dcgm", "--smoke"], "needs running hosts"),
    ],
)
def test_what_cannot_be_smoked_is_refused(flags, said):
    done = invoke("audit", "--snapshots", "none", *flags)
    assert done.returncode == 2
    assert said in done.stderr


def test_a_command_line_in_one_word_is_refused():
    with pytest.raises(gpupolicy.InputError, match=r"give a list of words, as in \[dcgmi, diag, -r\]"):
        policy("smoke: [{id: a, run: dcgmi diag -r 1}]")
