"""What a history records about itself."""

from __future__ import annotations

import sqlite3


def pruned_before(database: sqlite3.Connection) -> str | None:
    """Return the day before which the history was pruned, or None."""
    row = database.execute("SELECT value FROM settings WHERE name = 'pruned_before'").fetchone()
    if row is None:
        return None
    return str(row[0])


def set_pruned_before(database: sqlite3.Connection, day: str) -> None:
    """Record the day before which the history was pruned."""
    database.execute("INSERT OR REPLACE INTO settings VALUES ('pruned_before', ?)", [day])
