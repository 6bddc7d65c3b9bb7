"""What the roles say when they cannot get a repository's key."""

import re

import pytest

from roles.gpupolicy.module_utils.gpupolicy_node.host_state import Host
from roles.gpupolicy.module_utils.gpupolicy_node.packages.repositories import signing_key
from roles.gpupolicy.module_utils.gpupolicy_node.requests import amd, options
from roles.gpupolicy.module_utils.gpupolicy_node.system import StopError
from tests.support.helpers import ROOT


def repositories_of(role, key):
    given = {name: option["default"] for name, option in amd.OPTIONS.items()}
    given |= {"repository_url": "file:///mirror", "repository_key": key, "repository_suite": "/"}
    if role != "amd":
        return options.repositories(role, given)
    system = {"os": "ubuntu", "os_version": "24.04", "codename": "noble", "manager": "apt", "machine": "x86_64"}
    host = Host(**dict.fromkeys(Host._fields) | system | {"kernel": "6.8.0-79-generic", "has_headers": True})
    given |= {"driver_release": "31.40.1", "rocm_version": "7.14.0", "rocm_packages": ["amd-smi-lib"]}
    return amd.request(given, options.Context(host, {}, [])).repositories


@pytest.mark.parametrize("role", ["nvidia", "amd", "intel", "neuron", "container_runtime"])
def test_a_key_that_cannot_be_read_names_the_variables_to_set(role, tmp_path):
    repositories = repositories_of(role, str(tmp_path / "absent.asc"))
    assert repositories
    for repository in repositories:
        with pytest.raises(StopError, match="cannot get the key") as stopped:
            signing_key(repository, str(tmp_path))
        variables = set(re.findall(r"gpupolicy_\w+", str(stopped.value)))
        assert variables == {f"gpupolicy_{role}_repository_url", f"gpupolicy_{role}_repository_key"}
        for variable in variables:
            assert f"`{variable}`" in (ROOT / "roles" / role / "README.md").read_text()
