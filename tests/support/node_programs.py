"""Imports the programs that run on a node, under the names that they have there."""

import importlib
import importlib.util
import sys

from tests.support.helpers import ROOT

ROLE_PROGRAMS = {path.stem: path for path in sorted(ROOT.glob("roles/*/files/*.py"))}


def role_program(name):
    """Return one of the roles' programs as a module."""
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, ROLE_PROGRAMS[name])
        module = importlib.util.module_from_spec(spec)
        # Not through the loader, which would write a __pycache__ into the role.
        exec(compile(ROLE_PROGRAMS[name].read_text(), spec.origin, "exec"), vars(module))
        sys.modules[name] = module
    return sys.modules[name]


def remote_module(name):
    """Return a module of gpupolicy.rollout.remote, which imports the roles' programs."""
    for program in ("host_state", "plan_packages", "power_cap"):
        role_program(program)
    return importlib.import_module(f"gpupolicy.rollout.remote.{name}")
