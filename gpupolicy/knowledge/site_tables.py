"""Loads and checks a site's additions to the knowledge tables. Each has the form of the shipped file of its name."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from gpupolicy.knowledge import vendors
from gpupolicy.model.errors import InputError
from gpupolicy.model.report import SEVERITIES
from gpupolicy.model.tables import SiteTable, TableRef
from gpupolicy.yamlschema import scalars as s
from gpupolicy.yamlschema.checked_file import read_checked
from gpupolicy.yamlschema.shapes import Many, Scalar, Section, Shape, Table, WordOr


def _keys(*required: str, **keys: Shape) -> Section:
    return Section(dict, {key.rstrip("_"): (shape, "") for key, shape in keys.items()}, required)


def _list(item: Shape, key: str | None = None, may_be_empty: bool = False) -> Many:
    return Many(item, list, may_be_empty, key=key)


def _by(key: Scalar, value: Shape) -> Table:
    return Table(key.parse, value, {})


def _checked(shape: Shape, check: Callable[[Any], None]) -> Shape:
    """A mapping with a demand that spans its keys."""

    def finish(value: Any) -> Any:
        check(value)
        return value

    return WordOr(shape, shape, finish)


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return text


def _past_day(text: str) -> str:
    day: str = s.DAY.parse(text)
    if day > (datetime.now(timezone.utc) + timedelta(days=1)).date().isoformat():
        raise ValueError(f"'{text}' is in the future")
    return day


def _check_driver(section: Mapping[str, Any]) -> None:
    if "bulletins" in section and "first_later_branch" not in section:
        raise ValueError("needs 'first_later_branch': the first branch that was released after these bulletins")


def _check_clue(clue: Mapping[str, Any]) -> None:
    if ("in" in clue) != ("holds" in clue):
        raise ValueError("needs both 'in' and 'holds', or neither")


def _check_service(row: Mapping[str, Any]) -> None:
    asks = [key for key in ("get", "send") if key in row]
    if len(asks) > 1 or bool(asks) != ("answers" in row) or not (asks or "clues" in row):
        raise ValueError("needs either 'get' or 'send' with 'answers', or else 'clues'")
    if row["name"] == "jupyter":
        raise ValueError("the name jupyter belongs to security.jupyter")
    _pattern(f"^(?:{row['process']})")


def _window(versions: list[str]) -> list[str]:
    if len(versions) != 2:
        raise ValueError("needs the first and the last release, as in [6.3, 7.2]")
    return versions


_PATTERN = Scalar(_pattern, {})
_VERSION = s.matching(r"\d{1,9}(?:\.\d{1,9}){0,5}", "a version of numbers and points")
_NUMBER = s.matching(r"\d{1,5}", "a whole number", lambda text: str(int(text)))
_YES = s.choice("yes", "no", aliases={"true": "yes", "false": "no"})
_NAME = s.matching(r"\w[\w.-]{0,99}", "a name of letters, digits, '.', '_' and '-'", str.lower)
_SEVERITY = s.choice(*SEVERITIES)
_PCI_ID = s.matching(r"[0-9a-f]{4}(?::[0-9a-f]{4}){1,2}", "a PCI id, such as 10de:2330", str.lower)
_PCI_VENDORS = [vendor.pci_id for vendor in vendors.entries()]
_DEVICE_ID = s.matching(
    "(?:" + "|".join(_PCI_VENDORS) + r")(?::[0-9a-f]{4}){1,2}", "a PCI id of a vendor that the probe reads", str.lower
)

_BULLETIN = _keys(
    "id",
    "cves",
    "fixed",
    id=s.TEXT,
    cves=s.TEXT,
    fixed=_list(_VERSION),
    models=_list(s.TEXT),
    status=s.choice("fail", "warn"),
)
_DRIVER_BULLETIN = _keys("id", "cves", "fixed", id=s.TEXT, cves=s.TEXT, fixed=_list(_VERSION))
_AMD_BULLETIN = Section(dict, _BULLETIN.keys, (*_BULLETIN.required, "models"))
_TRAITS: dict[str, Shape] = {
    "drivers": _list(s.NAME, may_be_empty=True),
    "module": s.PROSE,
    **dict.fromkeys(("ecc", "links", "c2c", "virtual", "out_of_tree"), _YES),
    **dict.fromkeys(("min_driver", "max_branch", "min_rocm"), _VERSION),
    "flavour": s.choice("open", "proprietary"),
    "per_chip": s.choice("1", "2", "4", "8"),
    "per_board": s.choice("1", "2", "4", "8"),
}
_MEANING: dict[str, Shape] = {"status": s.choice("fail", "warn", "pass"), "meaning": s.TEXT, "action": s.TEXT}
_SPANS = s.matching(r"\d{1,5}(?:-\d{1,5})?(?:\s+\d{1,5}(?:-\d{1,5})?)*", "codes, such as 48 171-172")
_CODES = _list(_keys("codes", "status", "meaning", codes=_SPANS, **_MEANING))
_CLUE: dict[str, Shape] = {"in_": s.TEXT, "holds": _PATTERN}
_FULL_CLUE = _keys("in", "holds", **_CLUE)
_PORT: dict[str, Shape] = {
    "default": _list(_NUMBER),
    "options": _list(s.TEXT),
    "read": _list(_FULL_CLUE),
    "choice": s.choice("sole", "all", "any"),
    "optional": _YES,
    "activated": _YES,
}
_MEANS = s.choice("open", "protected", "partial", "local", "open_locally", "absent")
_SERVICE = _keys(
    *("name", "title", "process", "port", "severity"),
    name=_NAME,
    service=_NAME,
    title=s.TEXT,
    process=_PATTERN,
    only_if=_FULL_CLUE,
    port=_keys(besides=_keys(**_PORT), **_PORT),
    get=s.matching(r"/[!-~]*", "a path, such as /api/version"),
    prefix=_FULL_CLUE,
    host=_FULL_CLUE,
    send=Scalar(str, {}, may_be_blank=True, verbatim=True),
    tls=_checked(_keys(**_CLUE), _check_clue),
    outside=_YES,
    children=_YES,
    answers=_list(_keys("means", status=_NUMBER, holds=_PATTERN, means=_MEANS)),
    clues=_list(_checked(_keys("means", means=s.choice("open", "protected"), **_CLUE), _check_clue)),
    severity=_SEVERITY,
    worse=_keys("in", "holds", "severity", severity=_SEVERITY, **_CLUE),
    loopback=s.choice("pass", "warn", "fail"),
    fix=s.TEXT,
    checked=s.TEXT,
)
_CREDENTIAL = _keys(
    *("name", "title", "severity", "paths"),
    name=_NAME,
    title=s.TEXT,
    severity=_SEVERITY,
    paths=_list(s.matching(r"~?/[^\[\]?]+", "a path that starts with / or ~/, in which * is the only wildcard")),
    holds=_PATTERN,
    moved_by=_by(s.NAME, _list(s.PROSE)),
    fix=s.TEXT,
)
_BRANCH = _keys(
    "kind",
    kind=s.choice("long-term", "production", "new-feature"),
    ends=s.matching(r"\d{4}-(?:0[1-9]|1[0-2])", "a month, such as 2027-03"),
)
_VENDOR = _keys(name=s.TEXT, drivers=_list(s.NAME), module=s.NAME)
_TABLES: dict[str, dict[str, Shape]] = {
    "advisories": {
        "nvidia_driver": _checked(
            _keys(
                first_later_branch=_NUMBER,
                disputed=_by(_NUMBER, s.TEXT),
                bulletins=_list(_DRIVER_BULLETIN),
                vgpu_guest_rows=_list(_DRIVER_BULLETIN),
                vgpu_guest_unaffected=_list(s.TEXT),
            ),
            _check_driver,
        ),
        "components": _keys(
            container_toolkit=_list(_BULLETIN),
            dcgm=_list(_BULLETIN),
            rocm=_list(_AMD_BULLETIN),
            amdgpu=_list(_AMD_BULLETIN),
        ),
    },
    "lifecycles": {"nvidia": _by(_NUMBER, _BRANCH)},
    "compatibility": {
        "cuda": _by(_NUMBER, _VERSION),
        "rocm": _by(_VERSION, Many(_VERSION, _window)),
        "neuron": _by(_VERSION, _VERSION),
    },
    "devices": {
        "vendors": _keys(**dict.fromkeys(_PCI_VENDORS, _VENDOR)),
        "not_accelerators": _by(_PCI_ID, s.TEXT),
        "families": _list(_keys("models", models=_by(_DEVICE_ID, s.TEXT), **_TRAITS)),
    },
    "kernel_errors": {
        "Xid": _CODES,
        "SXid": _CODES,
        "patterns": _list(_keys("name", "match", name=s.NAME, match=_PATTERN, **_MEANING), "name"),
    },
    "services": {"services": _list(_checked(_SERVICE, _check_service), "name")},
    "mining": {"miners": _list(s.TEXT), "readers": _list(s.TEXT)},
    "credentials": {"kinds": _list(_CREDENTIAL, "name")},
}


def _files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    files = sorted(str(file) for file in Path(path).glob("[!.]*") if file.suffix.lower() in (".yaml", ".yml"))
    if not files:
        raise InputError(f"{path}: the folder holds no .yaml or .yml file")
    return files


def _load(path: str) -> SiteTable:
    names = [name for name in _TABLES if name in Path(path).name.lower().replace("-", "_")]
    if len(names) != 1 and os.path.exists(path):
        raise InputError(f"{path}: its name must hold that of one table: {', '.join(_TABLES)}")
    shape = _keys("as_of", as_of=Scalar(_past_day, {}), sources=_list(s.TEXT), **_TABLES[names[0]] if names else {})
    content, _, digest = read_checked(path, shape)
    return SiteTable(TableRef(names[0], path, digest, content["as_of"]), content)


def load(paths: Sequence[str]) -> list[SiteTable]:
    """Each path is a file or a folder. The mistakes of all of them are raised together."""
    tables: list[SiteTable] = []
    problems: list[str] = []
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        try:
            tables.append(_load(file))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return tables
