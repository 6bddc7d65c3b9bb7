"""Today's interface has all that the release had. The release's own is recorded in its interface.yaml."""

import pytest

from gpupolicy.enforce.variables import PREFIX, SHORT_PREFIXES
from tests.support import interface
from tests.support.helpers import invoke
from tests.support.stored import RELEASE, lost, lost_names, released_interface

RELEASED = released_interface()
COMMAND_LINES = interface.command_lines(RELEASE)


def test_the_comparisons_name_each_loss_and_allow_additions():
    old = {"kept": [1, 2], "changed": {"a": 1}, "gone": None}
    new = {"kept": [1, 2], "changed": {"a": 2, "b": 3}, "added": 4}
    assert lost(old, new) == lost_names(old, new) == ["$.changed.a was 1, and is 2", "$.gone is gone"]
    assert lost([1, 2], [1, 2, 3]) == ["$ was [1, 2], and is [1, 2, 3]"]
    assert lost_names([1, 2], [3, 2]) == ["$ lacks 1"]


@pytest.mark.parametrize("part", ["commands", "attributes", "rule_ids", "shipped_policies", "schemas"])
def test_no_name_is_gone(part):
    assert lost_names(RELEASED[part], getattr(interface, part)(), part) == []


def test_no_command_needs_more_than_it_did():
    now = interface.commands()
    newly_required = []
    for command, before in RELEASED["commands"].items():
        for name, parameter in now[command].items():
            if parameter.get("required") and not before.get(name, {}).get("required"):
                newly_required.append(f"{command} {name}")
    assert newly_required == []


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_each_call_of_the_api_means_what_it_did(name):
    before = RELEASED["signatures"][name]
    now = interface.signatures()[name]
    assert now["positional"][: len(before["positional"])] == before["positional"]
    old_parameters = {*before["positional"], *before["by_keyword"]}
    parameters = {*now["positional"], *now["by_keyword"]}
    assert old_parameters <= parameters
    assert [added for added in parameters - old_parameters if "=" not in added] == []


@pytest.mark.parametrize("document", sorted(RELEASED["schemas"].keys() - {"policy", "waivers"}))
def test_no_field_that_a_program_reads_has_a_new_type(document):
    """A field may get a further value, which the record writes as `=value`."""
    now = interface.schemas()[document]
    new_types = []
    for field, kinds in RELEASED["schemas"][document].items():
        new_types += [f"{field}: {kind}" for kind in now[field] if kind not in kinds and not kind.startswith("=")]
    assert new_types == []


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_a_command_line_has_its_exit_code_and_the_names_in_its_output(line):
    words = COMMAND_LINES[line]
    run = invoke(*words, cwd=RELEASE)
    before = RELEASED["outcomes"][line]
    now = interface.outcome(words, run.returncode, run.stdout)
    assert lost_names(before, now) == [], run.stderr
    columns = before.get("columns", [])
    assert now.get("columns", [])[: len(columns)] == columns


@pytest.mark.parametrize("role", RELEASED["roles"])
def test_a_role_takes_each_variable_with_its_type_and_choices(role):
    """A short name is only accepted. Its value goes to the full name, which has the type and the choices."""
    now = interface.roles()[role]
    for name, before in RELEASED["roles"][role].items():
        assert name.startswith((PREFIX, *SHORT_PREFIXES))
        assert name in now
        assert lost_names(before, now[PREFIX + name.removeprefix(PREFIX)], name) == []
    assert [name for name, variable in now.items() if variable.get("required")] == []
