"""The declaration of the policy's keys, held against the model."""

from dataclasses import dataclass, fields, is_dataclass

import pytest

from gpupolicy.knowledge import vendors
from gpupolicy.model.policy import RolloutDefaults
from gpupolicy.model.rollout import Settings
from gpupolicy.policy import keys, rollout_keys, values
from gpupolicy.policy.sections import section as make_section
from gpupolicy.yamlschema.shapes import Key, Many, Section
from tests.support.helpers import policy

SHAPE = keys.policy_shape(())


def sections_below(section):
    for key in section.keys.values():
        shape = key.shape
        if isinstance(shape, Many):
            shape = shape.item
        if isinstance(shape, Section):
            yield shape
            yield from sections_below(shape)


def test_each_section_has_a_key_for_each_field_of_its_class():
    sections = [section for section in sections_below(SHAPE) if is_dataclass(section.make)]
    assert len(sections) > 10
    for section in sections:
        assert set(section.keys) == {field.name for field in fields(section.make)}


def test_a_description_takes_the_default_from_the_model():
    @dataclass
    class Example:
        timeout: float = 5400
        limit: float | None = None

    key = Key(values.TIME_LIMIT, "How long.")
    section = make_section(Example, {"timeout": key, "limit": key})
    assert section.keys["timeout"].description == "How long. The default is `90m`."
    assert section.keys["limit"].description == "How long."


@pytest.mark.parametrize("name", [name for name in rollout_keys.ROLLOUT if hasattr(RolloutDefaults, name)])
def test_a_documented_default_can_be_written_in_a_policy(name):
    description = SHAPE.child("rollout").keys[name].description
    documented = description.partition("The default is `")[2].removesuffix("`.")
    rollout = policy(f"rollout: {{{name}: {documented}}}").rollout
    assert getattr(rollout, name) == getattr(RolloutDefaults, name)


@pytest.mark.parametrize("name", ["soak", "pause", "drain_timeout", "reboot_timeout", "services_timeout"])
def test_a_plan_has_the_documented_defaults(name):
    assert getattr(Settings(), name) == getattr(RolloutDefaults, name)


@pytest.mark.parametrize("name", vendors.names())
def test_each_vendor_of_the_table_is_accepted_and_documented(name):
    assert policy(f"gpus: {{vendor: {name}}}").gpus.vendor == name
    assert f"`{name}`" in SHAPE.child("gpus").keys["vendor"].description
