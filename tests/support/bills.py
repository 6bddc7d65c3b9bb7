"""A node with what a bill of materials lists, and a reader of CycloneDX documents that validates them."""

import json

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from tests.support.nodes import Nvidia
from tests.support.nodes.machine import KERNEL
from tests.support.nodes.nvidia import DRIVER

MODULES = f"/lib/modules/{KERNEL}"
GSP = f"/lib/firmware/nvidia/{DRIVER}/gsp_ga10x.bin"
_VALIDATOR = JsonStrictValidator(SchemaVersion.V1_6)


def storage_node():
    """Return an H100 node that also has Lustre, a firmware package and the driver's firmware."""
    node = Nvidia(2)
    node.module("lustre", "2.15.6")
    node.packages |= {"linux-firmware": "20240318.git3b128b60-0ubuntu2", "openssl": "3.0.13-0ubuntu3.5"}
    node.put({GSP: "firmware", "/sys/module/lustre/taint": "OE", "/lib/firmware/nvidia/ga102/acr/ucode.bin": "x"})
    return node


def checked(text):
    """Return a document that the CycloneDX project's validator accepts, and whose references and URLs are sound."""
    error = _VALIDATOR.validate_str(text)
    assert error is None, str(error)[:500]
    document = json.loads(text)
    references = [one["bom-ref"] for one in [document["metadata"]["component"], *document["components"]]]
    assert len(references) == len(set(references))
    for dependency in document["dependencies"]:
        assert {dependency["ref"], *dependency["dependsOn"]} <= set(references)
    for composition in document["compositions"]:
        assert set(composition["assemblies"]) <= set(references)
    for component in document["components"]:
        if "purl" in component:
            assert PackageURL.from_string(component["purl"]).to_string() == component["purl"]
    return document


def property_values(component, name):
    return [one["value"] for one in component.get("properties", ()) if one["name"] == name]


def listed(document, part):
    """Return the names and versions of one part of a bill, such as its modules."""
    components = [one for one in document["components"] if property_values(one, "gpupolicy:part") == [part]]
    return sorted((one["name"], one.get("version", "")) for one in components)


def package_urls(document):
    return sorted(one["purl"] for one in document["components"] if one["type"] == "library")


def gaps(document):
    """Return what the one host's bill lacks, after checking that the whole document agrees."""
    subject = document["metadata"]["component"]
    found = property_values(subject, "gpupolicy:incomplete")
    aggregate = "incomplete" if found else "complete"
    assert document["compositions"] == [{"aggregate": aggregate, "assemblies": [subject["bom-ref"]]}]
    assert subject["description"].startswith("INCOMPLETE") == bool(found)
    return found
