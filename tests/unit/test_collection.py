"""What the roles promise to an Ansible user. tests/system/test_collection.py builds and runs the collection."""

import ast

import pytest
import yaml

import gpupolicy
from gpupolicy.enforce.variables import PREFIX
from tests.support.helpers import ROOT
from tests.support.role_tasks import module_of, role_tasks
from tools import role_readmes

ROLES = sorted(path.parent.parent for path in ROOT.glob("roles/*/tasks/main.yml"))
MODULES = sorted(ROOT.glob("roles/gpupolicy/library/*.py"))
DEFAULTS = role_readmes.defaults()


def specified(role):
    return [name for name in parameters(role) if name.startswith(PREFIX)]


def parameters(role):
    return yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]


def test_the_collection_has_the_products_version():
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == gpupolicy.__version__


def test_every_public_variable_is_namespaced_specified_and_has_a_default():
    names = {name for role in ROLES for name in specified(role)}
    assert names == {name for name in DEFAULTS if not name.startswith("__")}


def test_every_other_variable_is_private():
    names = set()
    for path in ROOT.glob("roles/*/vars/**/*.yml"):
        names.update(yaml.safe_load(path.read_text()))
    for _, task in role_tasks():
        names.update(task.get("vars", {}), task.get("ansible.builtin.set_fact", {}), [task.get("register", "__")])
    assert {name for name in names if not name.startswith(("__", "ansible_"))} == {
        "gpupolicy_host",
        "gpupolicy_live",
        "gpupolicy_manager",
        "gpupolicy_reboot_reasons",
        "nvidia_architecture",
        "nvidia_distribution",
    }


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_each_role_is_described_and_tagged(role):
    assert f"({role.name}/README.md)" in (ROOT / "roles/README.md").read_text()
    assert all(f"`{name}`" in (role / "README.md").read_text() for name in specified(role))
    if role.name not in ("golden", "gpupolicy"):
        tags = yaml.safe_load((role / "tasks/main.yml").read_text())[-1]["tags"]
        assert tags == ["gpupolicy", f"gpupolicy_{role.name}"]


def test_the_roles_use_builtin_modules_and_their_own():
    modules = {module_of(task)[0] for _, task in role_tasks()}
    assert [module for module in modules if "." in module] == []
    assert {module for module in modules if module.startswith(PREFIX)} == {path.stem for path in MODULES}


def test_no_task_reports_a_change_that_another_makes():
    for _, task in role_tasks():
        module, arguments = module_of(task)
        if module in ("debug", "set_fact"):
            assert "changed_when" not in task
        if module in ("command", "shell"):
            assert "stdin" not in str(arguments)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_each_module_is_documented_and_supports_a_check(path):
    texts = {}
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.Assign) and node.targets[0].id in ("DOCUMENTATION", "EXAMPLES", "RETURN"):
            texts[node.targets[0].id] = yaml.safe_load(node.value.value)
    assert texts["DOCUMENTATION"]["module"] == path.stem
    assert f"gpupolicy.node.{path.stem}" in texts["EXAMPLES"][0]
    for _, task in role_tasks():
        assert set(task.get(path.stem) or {}) <= set(texts["DOCUMENTATION"]["options"])
    assert "supports_check_mode=True" in path.read_text()
