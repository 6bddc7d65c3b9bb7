"""Writes the variables of one of the scenario's policies, and records which the image was last built from."""

import os
import sys
from pathlib import Path

import gpupolicy
from gpupolicy.enforce import variables
from tests.support.lab import standins

scenario = Path(os.environ["MOLECULE_SCENARIO_DIRECTORY"])
state = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"])
if scenario.name == "site":
    policy = os.environ.get("GPUPOLICY_POLICY")
    if not policy:
        sys.exit("GPUPOLICY_POLICY is not set")
    mirrors = {}
else:
    policy = str(scenario / sys.argv[1])
    mirrors = standins.VARIABLES
compiled = variables.compile_policy(gpupolicy.load_policy(policy))
if scenario.name not in ("site", "common"):  # `common` tests the kernel and hardening roles
    compiled["golden_roles"] = [role for role in compiled["golden_roles"] if role not in ("kernel", "hardening")]
(state / "variables.yml").write_text(variables.as_yaml(mirrors | compiled))
(state / "policy").write_text(policy)
