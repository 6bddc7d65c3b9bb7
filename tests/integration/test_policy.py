"""Policies against the published schema, against random damage, and the shipped ones against their hardware."""

import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError, audit, load_policy
from gpupolicy.policy import matching, search
from tests.support.cases.everything import EVERYTHING
from tests.support.helpers import ROOT, SHARED, audited, facts_of, needs_shared, policy
from tests.support.nodes import KERNEL, Gaudi, Nvidia, amd, intel, neuron, tpu
from tests.support.policies import SAMPLE

SCHEMA = json.loads((ROOT / "schemas/policy.schema.json").read_text())
WITH_A_CHECK = SAMPLE + "checks: [{id: a, each: gpu, assert: gpu.power.limit_w < 9}]"
VALID = {"sample": SAMPLE, "everything": EVERYTHING}
VALID |= {name: path.read_text() for name, path in search.shipped().items()}


@st.composite
def damaged_policies(draw):
    """Return a policy in which a few characters are replaced by YAML's punctuation."""
    text = draw(st.sampled_from([SAMPLE, WITH_A_CHECK, EVERYTHING]))
    start = draw(st.integers(0, len(text)))
    end = start + draw(st.integers(0, 12))
    noise = draw(st.text(alphabet=":-[]{},&*!|>'\"#~ \n0a.%", max_size=4))
    return text[:start] + noise + text[end:]


@given(damaged_policies())
def test_damage_raises_only_input_errors_that_name_their_line(text):
    try:
        policy(text)
    except InputError as error:
        for problem in error.problems:
            assert re.search(r"test\.yaml:\d+: ", problem)


@pytest.mark.parametrize("name", VALID)
def test_an_editor_accepts_what_loads(name):
    assert policy(VALID[name]).texts[-1][1] == VALID[name]
    jsonschema.Draft7Validator(SCHEMA).validate(yaml.safe_load(VALID[name]))


def test_the_schema_is_valid():
    jsonschema.Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize(
    "text", ["gpus: {cuont: 8}", "gpus: {ecc: maybe}", "gpus: {count: -1}", "rules: {a.b: off}", "matrix: []"]
)
def test_an_editor_marks_mistakes(text):
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text))


@needs_shared
@pytest.mark.parametrize("name", ["h100", "mi355x"])
def test_the_designs_examples_load(name):
    path = SHARED / f"examples/{name}.yaml"
    assert load_policy(path).gpus.count == 8
    jsonschema.Draft7Validator(SCHEMA).validate(yaml.safe_load(path.read_text()))


def model(node, name):
    node.tag("product_name", name)
    return node


def b200():
    node = model(Nvidia(8, device="2901"), "NVIDIA B200")
    node.module("ib_umad")
    return node


def intel_max():
    node = intel()
    node.kernels = {KERNEL: {}}
    node.put({"/proc/sys/kernel/osrelease": KERNEL})
    node.set(node.gpus[0], {"device": "0x0bd5"})
    node.bind(node.gpus[0], "i915")
    node.module("i915", "backported to 6.8.0 from (abc) using backports I915_25.2.25_PSB_250224.29")
    return node


FOR_SHIPPED = {
    "nvidia-a100": lambda: model(Nvidia(8, device="20b2"), "NVIDIA A100-SXM4-80GB"),
    "nvidia-h100": lambda: model(Nvidia(8, device="2335"), "NVIDIA H200"),
    "nvidia-b200": b200,
    "amd-mi300x": lambda: amd(8),
    "amd-mi355x": lambda: amd(8, device="75a3"),
    "intel-max": intel_max,
    "intel-arc-pro": intel,
    "intel-gaudi": Gaudi,
    "aws-trainium": neuron,
    "google-tpu": tpu,
}


@pytest.mark.parametrize("name", sorted(set(search.shipped()) - {"baseline"}))
def test_each_shipped_policy_selects_and_passes_its_hardware(name):
    node = FOR_SHIPPED[name]()
    shipped = audit.load_policies(list(search.shipped()))
    assert matching.select(shipped, "node1", facts_of(node).gpus).name == name
    assert audited(node, f"extends: {name}").verdict == "compliant"
