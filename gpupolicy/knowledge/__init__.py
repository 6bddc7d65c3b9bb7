"""Dated, sourced tables, to which a site can add. Every scalar in them is read as text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import yaml

from gpupolicy.model.tables import SiteTable

T = TypeVar("T")
TABLES = ("devices", "kernel_errors", "lifecycles", "compatibility", "advisories", "services", "mining", "credentials")
BULLETIN_VENDORS = ("nvidia", "amd")
# The lists of plain text to which a site adds. Any other list of plain text is one value, and is replaced.
_GROWING_LISTS = ("sources", "miners", "readers")


class _Tables(dict[object, Any]):
    """The tables in use, by name, and whatever was derived from them."""

    def __init__(self, additions: Sequence[SiteTable]) -> None:
        self.additions = sorted(additions, key=attrgetter("ref.as_of"))

    def __missing__(self, name: str) -> Any:
        """Return a table with the site's additions merged in, and keep it for the next look-up."""
        merged = shipped(name)
        for addition in self.additions:
            if addition.ref.table != name:
                continue
            if addition.ref.as_of >= merged["as_of"]:
                merged = _merge(merged, addition.content)
            else:
                # A site's copy that is older than the shipped table must not bring old values back.
                merged = _merge(addition.content, merged)
        return self.setdefault(name, merged)


_SHIPPED = _Tables(())
_in_use = ContextVar("tables", default=_SHIPPED)


@cache
def shipped(name: str) -> Any:
    """Return a table as this release ships it, without a site's additions."""
    content = _read(name)
    if name == "advisories":
        # The importer writes NVIDIA's file. The other one adds to it, and says up to which day both are whole.
        imported = _read("advisories_nvidia")
        content["bulletins"] = imported["bulletins"] + content["bulletins"]
    return content


def _read(file_name: str) -> Any:
    text = Path(__file__).with_name(f"{file_name}.yaml").read_text("utf-8")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # PyYAML can be built without its faster C loader
    return yaml.load(text, loader)


def _merge(older: Any, newer: Any, key: str = "") -> Any:
    """Return two versions of a value as one. Maps merge, lists of entries grow, and other values are replaced."""
    if isinstance(older, dict) and isinstance(newer, dict):
        merged = dict(older)
        for name, value in newer.items():
            merged[name] = _merge(older.get(name), value, name)
        return merged
    if isinstance(older, list) and (key in _GROWING_LISTS or all(isinstance(entry, dict) for entry in older)):
        added = [entry for entry in newer if entry not in older]
        return older + added
    return newer


@contextmanager
def using(additions: Sequence[SiteTable]) -> Iterator[None]:
    """Add a site's tables to those in use, until the `with` block ends."""
    tables = _in_use.get()
    if additions:
        tables = _Tables([*tables.additions, *additions])
    token = _in_use.set(tables)
    try:
        yield
    finally:
        _in_use.reset(token)


def additions() -> Sequence[SiteTable]:
    """Return the site's tables that are in use, from the oldest."""
    return _in_use.get().additions


def table(name: str) -> Any:
    """Return a table with the site's additions that are in use."""
    return _in_use.get()[name]


def derived(build: Callable[[], T]) -> Callable[[], T]:
    """Decorate a function so that its value is cached for as long as the same tables are in use."""

    @wraps(build)
    def cached() -> T:
        tables = _in_use.get()
        if build not in tables:
            tables.setdefault(build, build())  # if two threads build it, both get the first value
        value: T = tables[build]
        return value

    return cached


def dates() -> dict[str, str]:
    """Return the `as_of` date of each table in use."""
    return {name: table(name)["as_of"] for name in TABLES}


def bulletins_until() -> dict[str, str]:
    """Return the day up to which each vendor's bulletins are known. A site's table may be for one vendor only."""
    until = dict.fromkeys(BULLETIN_VENDORS, shipped("advisories")["as_of"])
    for addition in additions():
        for vendor in BULLETIN_VENDORS:
            if addition.ref.table == "advisories" and addition.content.get("vendor", vendor) == vendor:
                until[vendor] = max(until[vendor], addition.ref.as_of)
    return until
