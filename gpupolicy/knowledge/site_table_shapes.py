"""The shape of each knowledge table. The comments at the top of the shipped YAML files explain the fields.

As in the shipped tables, every scalar stays text, and every list is a list.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any

from gpupolicy.knowledge import BULLETIN_VENDORS, shipped, vendors
from gpupolicy.knowledge.bulletins import AMD_COMPONENTS, DRIVER_COMPONENTS, NVIDIA_TOOLS
from gpupolicy.model.cve import CVE_ID
from gpupolicy.model.report import SEVERITIES
from gpupolicy.yamlschema.scalars import DAY, NAME, PROSE, TEXT, VERBATIM, choice, matching
from gpupolicy.yamlschema.shapes import Key, Many, Scalar, Section, Shape, Table, WordOrMapping

_Fields = dict[str, Shape]


def _record(required: _Fields | None = None, optional: _Fields | None = None) -> Section:
    """Return the shape of a mapping that has these fields."""
    required = required or {}
    fields = required | (optional or {})
    keys = {name: Key(shape) for name, shape in fields.items()}
    return Section(dict, keys, tuple(required))


def _list(item: Shape, unique: str | None = None, may_be_empty: bool = False) -> Many:
    """Return the shape of a list. No two items may have the same value in the field `unique`."""
    return Many(item, list, may_be_empty=may_be_empty, key=unique)


def _table(key: Scalar, value: Shape) -> Table:
    return Table(key.parse, value, {})


def _checked(record: Section, check: Callable[[Any], None]) -> Shape:
    """Return the record's shape with a check across its fields, which raises ValueError."""

    def finish(value: Any) -> Any:
        check(value)
        return value

    return WordOrMapping(record, record, finish)


# Values that several tables use


def _check_regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return text


def _parse_past_day(text: str) -> str:
    """Return a date such as `2026-12-20`. It may be tomorrow in UTC, which is today in some time zones."""
    day: str = DAY.parse(text)
    tomorrow = datetime.now(timezone.utc) + timedelta(days=1)
    if day > tomorrow.date().isoformat():
        raise ValueError(f"'{text}' is in the future")
    return day


def _without_leading_zeros(text: str) -> str:
    return str(int(text))


def _parse_lower_case_name(text: str) -> str:
    name: str = NAME.parse(text)
    return name.lower()


_REGEX = Scalar(_check_regex, {})
_VERSION = matching(r"\d{1,9}(?:\.\d{1,9}){0,5}", "a version of numbers and points")
_NUMBER = matching(r"\d{1,5}", "a whole number", _without_leading_zeros)
_YES_OR_NO = choice("yes", "no", aliases={"true": "yes", "false": "no"})
_LOWER_CASE_NAME = Scalar(_parse_lower_case_name, {})
_SEVERITY = choice(*SEVERITIES)


# advisories.yaml


def _check_driver_advisories(section: Mapping[str, Any]) -> None:
    if "bulletins" in section and "first_later_branch" not in section:
        raise ValueError("needs 'first_later_branch': the first branch that was released after these bulletins")


_BULLETIN_FIELDS: _Fields = {"id": TEXT, "cves": TEXT, "fixed": _list(_VERSION)}
_MODELS: _Fields = {"models": _list(TEXT)}
_BULLETIN_STATUS: _Fields = {"status": choice("fail", "warn")}
_DRIVER_BULLETINS = _list(_record(required=_BULLETIN_FIELDS))
_BULLETINS = _list(_record(required=_BULLETIN_FIELDS, optional=_MODELS | _BULLETIN_STATUS))
_BULLETINS_BY_MODEL = _list(_record(required=_BULLETIN_FIELDS | _MODELS, optional=_BULLETIN_STATUS))
_DRIVER_ADVISORIES = _record(
    optional={
        "first_later_branch": _NUMBER,
        "disputed": _table(_NUMBER, TEXT),
        "bulletins": _DRIVER_BULLETINS,
        "vgpu_guest_rows": _DRIVER_BULLETINS,
        "vgpu_guest_unaffected": _list(TEXT),
    }
)


def _check_row(row: Mapping[str, Any]) -> None:
    if ("fixed" in row) == ("unread" in row):
        raise ValueError("needs either 'fixed', or 'unread' with the reason why the fix is not known")
    if "fixed" in row and "cves" not in row:
        raise ValueError("needs 'cves', as in {CVE-2026-24187: 8.8}")
    if "fixed" in row and ("branches" in row or "omitted" in row):
        raise ValueError("'branches' and 'omitted' go only with 'unread'")
    if (row["component"] in AMD_COMPONENTS) != ("models" in row):
        raise ValueError("needs 'models' if it is for rocm or amdgpu, and only then")


_CVE = matching(CVE_ID.pattern, "a CVE, such as CVE-2026-24187", str.upper)
_SCORE = matching(r"\d(?:\.\d)?|10(?:\.0)?|unknown", "a CVSS score from 0 to 10, or unknown")
_COMPONENT = choice(*DRIVER_COMPONENTS, *NVIDIA_TOOLS, *AMD_COMPONENTS)
_ROW = _record(
    required={"component": _COMPONENT},
    optional={
        "fixed": _list(_VERSION),
        "unread": TEXT,
        "branches": _list(_NUMBER),
        "omitted": _YES_OR_NO,
        "part": TEXT,
        "cves": _table(_CVE, _SCORE),
        **_MODELS,
    },
)
_BULLETIN = _record(
    required={"id": TEXT, "published": DAY, "rows": _list(_checked(_ROW, _check_row), may_be_empty=True)},
    optional={"revision": _VERSION, "newest_branch": _NUMBER, "other_cves": _list(_CVE)},
)
_ADVISORIES: _Fields = {
    "vendor": choice(*BULLETIN_VENDORS),
    "bulletins": _list(_BULLETIN, unique="id", may_be_empty=True),
    "nvidia_driver": _checked(_DRIVER_ADVISORIES, _check_driver_advisories),
    "components": _record(
        optional={
            "container_toolkit": _BULLETINS,
            "dcgm": _BULLETINS,
            "rocm": _BULLETINS_BY_MODEL,
            "amdgpu": _BULLETINS_BY_MODEL,
        }
    ),
}


# lifecycles.yaml

_BRANCH = _record(
    required={"kind": choice("long-term", "production", "new-feature")},
    optional={"ends": matching(r"\d{4}-(?:0[1-9]|1[0-2])", "a month, such as 2027-03")},
)
_LIFECYCLES: _Fields = {"nvidia": _table(_NUMBER, _BRANCH)}


# compatibility.yaml


def _check_first_and_last(versions: list[str]) -> list[str]:
    if len(versions) != 2:
        raise ValueError("needs the first and the last release, as in [6.3, 7.2]")
    return versions


_COMPATIBILITY: _Fields = {
    "cuda": _table(_NUMBER, _VERSION),
    "rocm": _table(_VERSION, Many(_VERSION, _check_first_and_last)),
    "rocm_sdk": _table(_VERSION, Many(_VERSION, _check_first_and_last)),
    "neuron": _table(_VERSION, _VERSION),
}


# devices.yaml

_VENDOR_IDS = [vendor.pci_id for vendor in vendors.entries()]
_DEVICE_AND_SUBSYSTEM = r"(?::[0-9a-f]{4}){1,2}"  # what follows the vendor in 10de:2330 or 1ae0:005e:0056
_ANY_PCI_ID = matching(r"[0-9a-f]{4}" + _DEVICE_AND_SUBSYSTEM, "a PCI id, such as 10de:2330", str.lower)
_ACCELERATOR_PCI_ID = matching(
    f"(?:{'|'.join(_VENDOR_IDS)}){_DEVICE_AND_SUBSYSTEM}",
    "a PCI id of a vendor that the probe reads",
    str.lower,
)
_FAMILY = _record(
    required={"models": _table(_ACCELERATOR_PCI_ID, TEXT)},
    optional={
        "drivers": _list(NAME, may_be_empty=True),
        "module": PROSE,
        "ecc": _YES_OR_NO,
        "links": _YES_OR_NO,
        "c2c": _YES_OR_NO,
        "imex": _YES_OR_NO,
        "virtual": _YES_OR_NO,
        "out_of_tree": _YES_OR_NO,
        "two_dies": _YES_OR_NO,
        "min_driver": _VERSION,
        "max_branch": _VERSION,
        "min_rocm": _VERSION,
        "flavour": choice("open", "proprietary"),
        "per_chip": choice("1", "2", "4", "8"),
        "per_board": choice("1", "2", "4", "8"),
    },
)
# Only a site's table has `vendors`. It overrides what vendors.yaml says for all devices of one PCI vendor.
_VENDOR_OVERRIDES = _record(optional={"name": TEXT, "drivers": _list(NAME), "module": NAME})
_DEVICES: _Fields = {
    "vendors": _record(optional=dict.fromkeys(_VENDOR_IDS, _VENDOR_OVERRIDES)),
    "not_accelerators": _table(_ANY_PCI_ID, TEXT),
    "families": _list(_FAMILY),
}


# kernel_errors.yaml

_ERROR_STATUS = choice("fail", "warn", "pass")
_CODES = matching(r"\d{1,5}(?:-\d{1,5})?(?:\s+\d{1,5}(?:-\d{1,5})?)*", "codes, such as 48 171-172")
_CURE: _Fields = {
    "affects": choice("memory", "links"),
    "cured_by": _list(choice("recovery-action", "counters", "working")),
    "cured_by_line": _list(NAME),
}
_XID = _record(
    required={"codes": _CODES, "status": _ERROR_STATUS, "meaning": TEXT},
    optional={"action": TEXT, **_CURE},
)
_PATTERN_FIELDS: _Fields = {"name": NAME, "match": _REGEX}
_VERDICT: _Fields = {"status": _ERROR_STATUS, "meaning": TEXT, "action": TEXT}
_VENDOR_NAME = choice(*dict.fromkeys(vendor.name for vendor in vendors.entries()))
_LOG_PATTERN = _record(
    required=_PATTERN_FIELDS,
    optional={**_VERDICT, **_CURE, "vendor": _VENDOR_NAME, "needs_order": _YES_OR_NO},
)
_HOST_PATTERN = _record(
    required=_PATTERN_FIELDS,
    optional={**_VERDICT, "affects": NAME, "cured_by": _list(choice("working")), "cured_by_line": _list(NAME)},
)
_KERNEL_ERRORS: _Fields = {
    "Xid": _list(_XID),
    "SXid": _list(_XID),
    "patterns": _list(_LOG_PATTERN, unique="name"),
    "host_patterns": _list(_HOST_PATTERN, unique="name"),
}


# services.yaml


def _check_clue(clue: Mapping[str, Any]) -> None:
    if ("in" in clue) != ("holds" in clue):
        raise ValueError("needs both 'in' and 'holds', or neither")


def _can_be_checked(service: Mapping[str, Any]) -> bool:
    """Say whether a service has one request with its answers, or no request and clues."""
    if "get" in service and "send" in service:
        return False
    if "get" in service or "send" in service:
        return "answers" in service
    return "clues" in service and "answers" not in service


def _check_service(service: Mapping[str, Any]) -> None:
    if not _can_be_checked(service):
        raise ValueError("needs either 'get' or 'send' with 'answers', or else 'clues'")
    if service["name"] == "jupyter":
        raise ValueError("the name jupyter belongs to security.jupyter")
    _check_regex(f"^(?:{service['process']})")  # as the probe compiles it


_CLUE_FIELDS: _Fields = {"in": TEXT, "holds": _REGEX}
_CLUE = _record(required=_CLUE_FIELDS)
_PORT_FIELDS: _Fields = {
    "default": _list(_NUMBER),
    "options": _list(TEXT),
    "read": _list(_CLUE),
    "choice": choice("sole", "all", "any"),
    "optional": _YES_OR_NO,
    "activated": _YES_OR_NO,
}
_ANSWER = _record(
    required={"means": choice("open", "protected", "partial", "local", "open_locally", "absent")},
    optional={"status": _NUMBER, "holds": _REGEX},
)
_CLUE_WITH_MEANING = _record(required={"means": choice("open", "protected")}, optional=_CLUE_FIELDS)
_SERVICE = _record(
    required={
        "name": _LOWER_CASE_NAME,
        "title": TEXT,
        "process": _REGEX,
        "port": _record(optional={"besides": _record(optional=_PORT_FIELDS), **_PORT_FIELDS}),
        "severity": _SEVERITY,
    },
    optional={
        "service": _LOWER_CASE_NAME,
        "only_if": _CLUE,
        "get": matching(r"/[!-~]*", "a path, such as /api/version"),
        "prefix": _CLUE,
        "host": _CLUE,
        "send": VERBATIM,
        "tls": _checked(_record(optional=_CLUE_FIELDS), _check_clue),
        "outside": _YES_OR_NO,
        "children": _YES_OR_NO,
        "answers": _list(_ANSWER),
        "clues": _list(_checked(_CLUE_WITH_MEANING, _check_clue)),
        "worse": _record(required={**_CLUE_FIELDS, "severity": _SEVERITY}),
        "loopback": choice("pass", "warn", "fail"),
        "fix": TEXT,
        "checked": TEXT,
    },
)
_SERVICES: _Fields = {"services": _list(_checked(_SERVICE, _check_service), unique="name")}


# mining.yaml

_MINING: _Fields = {"miners": _list(TEXT), "readers": _list(TEXT)}


# credentials.yaml


def _check_regex_with_a_group(text: str) -> str:
    if re.compile(_check_regex(text)).groups != 1:
        raise ValueError("needs exactly one group, for the path")
    return text


_FORMAT_NAME = choice(*shipped("credentials")["formats"])
_CREDENTIAL_PATH = matching(r"~?/[^\[\]?]+", "a path that starts with / or ~/, in which * is the only wildcard")
_NAMED_IN = _record(required={"files": _list(_CREDENTIAL_PATH), "setting": Scalar(_check_regex_with_a_group, {})})
_SEAL = _record(required={"action": choice("remove", "keep"), "note": TEXT}, optional={"needs": TEXT})
_CREDENTIAL = _record(
    required={"name": _LOWER_CASE_NAME, "title": TEXT, "severity": _SEVERITY, "paths": _list(_CREDENTIAL_PATH)},
    optional={
        "holds": _REGEX,
        "format": _FORMAT_NAME,
        "moved_by": _table(NAME, _list(PROSE)),
        "named_in": _NAMED_IN,
        "catch_all": _YES_OR_NO,
        "status": choice("fail", "warn"),
        "since": _NUMBER,
        "seal": _SEAL,
        "fix": TEXT,
    },
)
# `formats`, `since` and `seal` are accepted so that a copy of the shipped table loads. Only the shipped ones count.
_CREDENTIALS: _Fields = {"formats": _table(NAME, VERBATIM), "kinds": _list(_CREDENTIAL, unique="name")}


def _file(fields: _Fields) -> Section:
    """Return the shape of a table's file: its date and sources, and then these fields."""
    return _record(required={"as_of": Scalar(_parse_past_day, {})}, optional={"sources": _list(TEXT), **fields})


SHAPES = {
    "advisories": _file(_ADVISORIES),
    "lifecycles": _file(_LIFECYCLES),
    "compatibility": _file(_COMPATIBILITY),
    "devices": _file(_DEVICES),
    "kernel_errors": _file(_KERNEL_ERRORS),
    "services": _file(_SERVICES),
    "mining": _file(_MINING),
    "credentials": _file(_CREDENTIALS),
}
