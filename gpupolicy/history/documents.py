"""Reads a row of the table `documents`."""

from __future__ import annotations

import sqlite3
from typing import TypeVar

import msgspec

from gpupolicy.model.from_json import decoded

T = TypeVar("T")


def load_document(database: sqlite3.Connection, document_id: int, kind: type[T]) -> T:
    """Return a stored JSON value as the given type. Damage is reported as SQLite reports its own."""
    row = database.execute("SELECT json FROM documents WHERE id = ?", [document_id]).fetchone()
    if row is None:
        raise sqlite3.DatabaseError(f"document {document_id} is missing")
    try:
        return decoded(row[0], kind)
    except (msgspec.MsgspecError, ValueError) as error:
        raise sqlite3.DatabaseError(f"document {document_id} is damaged: {error}") from None
