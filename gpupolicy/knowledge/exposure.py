"""Services, miners and kinds of credential. Each table's file explains its fields."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from gpupolicy.knowledge import derived, shipped, table

Row = dict[str, Any]
# The fields of a service that only reports use. They are not sent to the probe.
_REPORT_FIELDS = ("title", "service", "severity", "fix", "checked")


@derived
def _keyed() -> dict[str, list[Row]]:
    return {
        "services": _rows_with_keys("services", "services"),
        "credentials": [with_format(row) for row in _rows_with_keys("credentials", "kinds")],
    }


def with_format(kind: Row) -> Row:
    """Return a kind of credential with the regular expression of its `format`, if it has one, as `holds_bytes`."""
    if "format" not in kind:
        return kind
    return {**kind, "holds_bytes": "(?sx)" + shipped("credentials")["formats"][kind["format"]]}


def is_shipped(row: Row) -> bool:
    """Say whether a row of `keyed` comes with this release, and not from a site's table."""
    return bool(row["key"] == row["name"])


def _rows_with_keys(name: str, section: str) -> list[Row]:
    """Return the shipped rows, whose key is their name, and then the site's rows, whose key includes a hash."""
    shipped_rows = shipped(name)[section]
    rows = [{**row, "key": row["name"]} for row in shipped_rows]
    for row in table(name)[section]:
        if row not in shipped_rows:
            digest = hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:8]
            rows.append({**row, "key": f"{row['name']} (the site's, {digest})"})
    return rows


def keyed(name: str) -> list[Row]:
    """Return the rows of `services` or `credentials`, each with a `key`.

    A snapshot lists the keys of the rows that the probe looked for. Editing a site's row changes its key.
    """
    return _keyed()[name]


def _by_name(name: str) -> dict[str, Row]:
    """Return a table's first row of each name. The probe also looks for later rows of the same name."""
    found: dict[str, Row] = {}
    for row in keyed(name):
        found.setdefault(row["name"], row)
    return found


def services() -> dict[str, Row]:
    """Return the services that the probe looks for, by name."""
    return _by_name("services")


def credential_kinds() -> dict[str, Row]:
    """Return the kinds of credential that the probe looks for in an image, by name."""
    return _by_name("credentials")


def named(names: Iterable[str]) -> set[str]:
    """Return the names in lower case. For a service that has several rows, add the name of each row."""
    given = {name.lower() for name in names}
    row_names = {name for name, row in services().items() if row.get("service") in given}
    return given | row_names


def for_the_probe() -> dict[str, Any]:
    """Return the parts of the tables that the probe needs to find servers and miners."""
    rows = []
    for row in keyed("services"):
        rows.append({field: value for field, value in row.items() if field not in _REPORT_FIELDS})
    mining = table("mining")
    return {"services": rows, "mining": {"miners": mining["miners"], "readers": mining["readers"]}}
