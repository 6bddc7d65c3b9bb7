"""Writes the variables of one of the scenario's policies, and records which the image was last built from."""

import os
import sys
from pathlib import Path

import gpupolicy
from gpupolicy.enforce import variables
from tests.support.lab import standins

scenario, state = (Path(os.environ[f"MOLECULE_{name}_DIRECTORY"]) for name in ("SCENARIO", "EPHEMERAL"))
if scenario.name == "site":
    policy, mirrors = os.environ.get("GPUPOLICY_POLICY") or sys.exit("GPUPOLICY_POLICY is not set"), {}
else:
    policy, mirrors = str(scenario / sys.argv[1]), standins.VARIABLES
compiled = variables.compile_policy(gpupolicy.load_policy(policy))
if scenario.name not in ("site", "common"):  # these two have a scenario of their own
    compiled["golden_roles"] = [role for role in compiled["golden_roles"] if role not in ("kernel", "hardening")]
(state / "variables.yml").write_text(variables.as_yaml(mirrors | compiled))
(state / "policy").write_text(policy)
