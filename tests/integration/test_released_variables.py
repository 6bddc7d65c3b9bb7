"""The release's role variables, as Ansible evaluates today's defaults. No role is run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from gpupolicy.enforce.variables import PREFIX
from tests.support.helpers import ROOT
from tests.support.stored import RELEASE, released_interface

DEFAULTS = released_interface()["role_defaults"]


def as_the_roles_see(names, variables, folder):
    """Return the value that the roles get for each of the release's names, if a site sets these variables."""
    wanted = {name: "{{ " + PREFIX + name.removeprefix(PREFIX) + " }}" for name in names}
    (folder / "site.json").write_text(json.dumps({**variables, "wanted": wanted}))
    command = [Path(sys.executable).with_name("ansible"), "-mdebug", "-avar=wanted", "localhost"]
    for path in [*ROOT.glob("roles/gpupolicy/defaults/main/*.yml"), "site.json"]:
        command.append(f"--extra-vars=@{path}")
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    output = subprocess.check_output(command, cwd=folder, text=True, stdin=subprocess.DEVNULL, env=environment)
    return json.loads(output.partition("=>")[2])["wanted"]


def test_each_variable_reaches_the_roles_and_so_does_a_file_that_vars_wrote(tmp_path):
    variables = {name: f"the site's {name}" for name in DEFAULTS}
    variables |= yaml.safe_load((RELEASE / "outputs/vars-h100.yml").read_text())
    assert variables.keys() == DEFAULTS.keys()
    assert as_the_roles_see(variables, variables, tmp_path) == variables


def test_each_default_is_the_same(tmp_path):
    """Those that are templates, such as a repository's address, depend on the host."""
    constants = {name: value for name, value in DEFAULTS.items() if "{{" not in str(value)}
    assert as_the_roles_see(constants, {}, tmp_path) == constants
