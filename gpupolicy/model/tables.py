"""What a report says about the knowledge tables, and a site's additions to them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ShippedTable:
    """Names a table file that comes with the release."""

    file: str
    sha256: str
    as_of: str | None  # None: the table has no date


@dataclass(frozen=True)
class TableRef:
    """Names a site's table in a report: the table that it adds to, its file and its date."""

    table: str
    path: str
    sha256: str
    as_of: str


@dataclass(frozen=True)
class SiteTable:
    """A loaded file of additions to one table."""

    ref: TableRef
    content: Mapping[str, Any]  # in the form of the shipped file, every scalar as text
