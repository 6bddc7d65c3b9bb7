"""Runs each scenario in molecule/."""

import os
import subprocess

import pytest

from tests.support.lab import ROOT

SCENARIOS = sorted(path.parent.name for path in ROOT.glob("molecule/*/policy.yaml"))
SHORT = "scenario: {test_sequence: [create, converge, idempotence, verify, destroy]}"
SHORTEST = "scenario: {test_sequence: [create, converge, verify, destroy]}"
WITHOUT_A_SECOND_RUN_IF_QUICK = ("intel", "neuron", "tpu")


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(scenario, tmp_path, pytestconfig):
    sequence = "{}"
    expected_verifications = 2  # after the upgrade, and after the downgrade
    if pytestconfig.getoption("quick"):
        sequence = SHORTEST if scenario in WITHOUT_A_SECOND_RUN_IF_QUICK else SHORT
        expected_verifications = 1
    (tmp_path / "sequence.yml").write_text(sequence)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    environment |= {
        "PATH": f"{ROOT}/.venv/bin:{os.environ['PATH']}",
        "NO_COLOR": "1",
        "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path),
    }
    settings = ["--base-config=.config/molecule/config.yml", f"--base-config={tmp_path}/sequence.yml"]
    command = ["molecule", *settings, "test", f"--scenario-name={scenario}"]
    done = subprocess.run(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    (tmp_path.parent / f"{scenario}.log").write_text(done.stdout)
    verifications = done.stdout.count("verify: Executed: Successful")
    assert done.returncode == 0, done.stdout[-9000:]
    assert verifications == expected_verifications, done.stdout[-9000:]
