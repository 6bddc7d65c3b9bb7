"""Validates a document against the parts of CSAF 2.0 that the importer reads, and the fields that CSAF requires there.

The packages that ship the official schema need Python 3.11, so this one is our own. It refers to no URL, and is more
lenient in two ways: a list may name a product twice, and a date may lack its time.
"""

from __future__ import annotations

from typing import Any

from jsonschema import Draft202012Validator

_Schema = dict[str, Any]
_LONGEST_MESSAGE = 120


def _object(required: _Schema | None = None, optional: _Schema | None = None, **keywords: int) -> _Schema:
    required = required or {}
    return {"type": "object", "required": list(required), "properties": required | (optional or {}), **keywords}


def _list(item: _Schema) -> _Schema:
    return {"type": "array", "minItems": 1, "items": item}


def _one_of(words: str) -> _Schema:
    return {"enum": words.split()}


_TEXT = {"type": "string", "minLength": 1}
_NUMBER = "(0|[1-9][0-9]*)"
_VERSION = {"type": "string", "pattern": rf"^{_NUMBER}(\.{_NUMBER}\.{_NUMBER}([-+][0-9A-Za-z.+-]+)?)?$"}
_DATE = {"type": "string"}
_PRODUCT_IDS = _list(_TEXT)
_BRANCHES = {"$ref": "#/$defs/branches"}

_PUBLISHER = _object(
    {
        "category": _one_of("coordinator discoverer other translator user vendor"),
        "name": _TEXT,
        "namespace": {"type": "string"},
    }
)
_TRACKING = _object(
    {
        "id": {"type": "string", "pattern": r"^\S(.*\S)?$"},
        "version": _VERSION,
        "status": _one_of("draft final interim"),
        "initial_release_date": _DATE,
        "current_release_date": _DATE,
        "revision_history": _list(_object({"date": _DATE, "number": _VERSION, "summary": _TEXT})),
    }
)
_DOCUMENT = _object(
    {"category": _TEXT, "csaf_version": _one_of("2.0"), "publisher": _PUBLISHER, "title": _TEXT, "tracking": _TRACKING}
)

_BRANCH_CATEGORY = _one_of(
    "architecture host_name language legacy patch_level product_family product_name product_version "
    "product_version_range service_pack specification vendor"
)
_BRANCH = _object(
    {"category": _BRANCH_CATEGORY, "name": _TEXT},
    {"branches": _BRANCHES, "product": _object({"name": _TEXT, "product_id": _TEXT})},
    minProperties=3,
    maxProperties=3,
)

STATUSES = (
    "first_affected",
    "first_fixed",
    "fixed",
    "known_affected",
    "known_not_affected",
    "last_affected",
    "recommended",
    "under_investigation",
)
_NOTE = _object({"category": _one_of("description details faq general legal_disclaimer other summary"), "text": _TEXT})
_CVSS = _object({"baseScore": {"type": "number", "minimum": 0, "maximum": 10}})
_VULNERABILITY = _object(
    optional={
        "cve": {"type": "string", "pattern": "^CVE-[0-9]{4}-[0-9]{4,}$"},
        "notes": _list(_NOTE),
        "product_status": _object(optional=dict.fromkeys(STATUSES, _PRODUCT_IDS), minProperties=1),
        "scores": _list(_object({"products": _PRODUCT_IDS}, {"cvss_v3": _CVSS}, minProperties=2)),
    },
    minProperties=1,
)

SCHEMA = {
    "$defs": {"branches": _list(_BRANCH)},
    **_object(
        {"document": _DOCUMENT},
        {
            "product_tree": _object(optional={"branches": _BRANCHES}, minProperties=1),
            "vulnerabilities": _list(_VULNERABILITY),
        },
    ),
}
_VALIDATOR = Draft202012Validator(SCHEMA)


def first_mistake(content: object) -> str | None:
    """Return where and why a document is not valid, or None if it is valid."""
    try:
        error = next(_VALIDATOR.iter_errors(content), None)
    except RecursionError:
        return "it is nested too deeply"
    if error is None:
        return None
    message = error.message
    if len(message) > _LONGEST_MESSAGE:  # it starts with the whole value
        message = f"...{message[-_LONGEST_MESSAGE:]}"
    return f"{error.json_path}: {message}"
