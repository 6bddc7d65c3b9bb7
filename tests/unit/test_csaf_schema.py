"""Our schema of CSAF, by itself and against the official one."""

import json
import os
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from gpupolicy.csaf import schema
from tests.support import csaf
from tests.support.helpers import SHARED, needs_shared

CLONE = os.environ.get("NVIDIA_BULLETINS")
SMALL = csaf.document(csaf.Flaw("CVE-2026-90001", [csaf.tesla("580.200.01")]))


@pytest.fixture(scope="module")
def official():
    """The official schema. FIRST's schemas of CVSS, to which it refers, are not at hand, and stand as the version."""
    registry = Registry()
    for version in ("2.0", "3.0", "3.1"):
        stand_in = DRAFT202012.create_resource({"type": "object", "properties": {"version": {"const": version}}})
        registry = registry.with_resource(f"https://www.first.org/cvss/cvss-v{version}.json", stand_in)
    return Draft202012Validator(json.loads((SHARED / "schemas/csaf_2.0_schema.json").read_text()), registry=registry)


def test_a_mistake_is_named_with_its_place():
    assert schema.first_mistake(SMALL) is None
    without_id = csaf.changed(SMALL, ("document", "tracking", "id"), ...)
    assert schema.first_mistake(without_id) == "$.document.tracking: 'id' is a required property"
    too_high = csaf.changed(SMALL, ("vulnerabilities", 0, "scores", 0, "cvss_v3", "baseScore"), 11)
    assert "baseScore: 11 is greater than the maximum" in schema.first_mistake(too_high)
    assert len(schema.first_mistake(csaf.changed(SMALL, ("product_tree",), ["x" * 10_000]))) < 200


def test_a_tree_without_end_is_a_mistake():
    branch = {"category": "vendor", "name": "NVIDIA", "product": {"name": "a", "product_id": "a"}}
    for _ in range(2000):
        branch = {"category": "vendor", "name": "NVIDIA", "branches": [branch]}
    assert schema.first_mistake(SMALL | {"product_tree": {"branches": [branch]}}) == "it is nested too deeply"


@needs_shared
def test_it_agrees_with_the_official_schema_on_each_change(official):
    verdicts = []
    for path in csaf.places(SMALL):
        if "cvss_v3" in path[:-1]:
            continue
        for value in (..., "", "other words", 7, []):
            content = csaf.changed(SMALL, path, value)
            verdicts.append(official.is_valid(content))
            assert (schema.first_mistake(content) is None) == verdicts[-1], (path, value)
    assert set(verdicts) == {True, False}


@needs_shared
@pytest.mark.skipif(not CLONE, reason="NVIDIA_BULLETINS does not name a clone of NVIDIA/product-security")
def test_it_agrees_with_the_official_schema_on_real_files(official):
    paths = list(Path(CLONE).glob("*/*/[0-9]*.json"))
    assert paths
    for path in paths:
        content = json.loads(path.read_text())
        assert (schema.first_mistake(content) is None) == official.is_valid(content), path
