"""Names the files of the shipped tables for a report, each with its digest and its date."""

from __future__ import annotations

import hashlib
import re
from functools import cache
from pathlib import Path

from gpupolicy.model.tables import ShippedTable

# `as_of: 2026-09-30`. An audit must not parse a large table that its rules do not need, only to learn the date.
_AS_OF = re.compile(rb"""^as_of: *["']?(\d{4}-\d\d-\d\d)""", re.MULTILINE)


@cache
def shipped_tables() -> tuple[ShippedTable, ...]:
    """Return every table file of this release, in order of name."""
    tables = []
    for file in sorted(Path(__file__).parent.glob("*.yaml")):
        data = file.read_bytes()
        as_of = None
        if found := _AS_OF.search(data):
            as_of = found[1].decode()
        tables.append(ShippedTable(file.name, hashlib.sha256(data).hexdigest(), as_of))
    return tuple(tables)
