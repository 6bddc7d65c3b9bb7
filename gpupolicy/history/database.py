"""Opens a history's file, brings its tables up to date, and gives one transaction on it.

SQLite's rollback journal is used, and not its write-ahead log, which does not work on a network file system.
"""

from __future__ import annotations

import os
import sqlite3
import struct
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from gpupolicy.history.schema import APPLICATION_ID, MIGRATIONS
from gpupolicy.model.errors import InputError

LOCK_WAIT_S = 600
_BUSY_TIMEOUT_S = 5  # SQLite does not notice Ctrl-C while it waits
_MAGIC = b"SQLite format 3\0"
_HEADER = struct.Struct(">16s44xI4xI")  # the magic, user_version and application_id


@contextmanager
def writing(path: str, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Give a transaction that is stored whole or not at all. Other commands wait for its end."""
    with _opened(path, create) as database:
        _begin(database, "BEGIN EXCLUSIVE", path)
        yield database
        database.execute("COMMIT")


@contextmanager
def reading(path: str) -> Iterator[sqlite3.Connection]:
    """Give a transaction that sees the history as it is at one moment."""
    with _opened(path, create=False) as database:
        _begin(database, "BEGIN", path)
        yield database


def shrink(path: str) -> None:
    """Give the room of deleted rows back to the file system."""
    with _opened(path, create=False) as database:
        _when_unlocked(database, "VACUUM")


def check_writable(path: str) -> None:
    """Raise InputError if it is clear, without opening a database, that nothing can be added to this file."""
    _check_file(path, may_be_new=True)
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise InputError(f"{path}: cannot write: the folder {folder} is missing")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write: no permission for the folder {folder}, where its journal goes")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise InputError(f"{path}: cannot write: permission denied")


def as_text(text: str | None) -> str | None:
    """Return text that SQLite takes. It refuses half a surrogate pair, which a file's name may have."""
    if text is None:
        return None
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


@contextmanager
def _opened(path: str, create: bool) -> Iterator[sqlite3.Connection]:
    """Give a connection to an up-to-date history. Closing it rolls back what was not committed."""
    _check_file(path, may_be_new=create)
    # A reader also asks to write, so that it can roll back what a killed writer left. It works without.
    mode = "rwc" if create else "rw"
    uri = f"{Path(path).absolute().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(uri, _BUSY_TIMEOUT_S, isolation_level=None, uri=True)) as database:
            _migrate(database, path)
            yield database
    except sqlite3.Error as error:
        if _is_locked(error):
            raise InputError(f"{path}: another command has been using it for {LOCK_WAIT_S} seconds") from None
        if type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
            raise InputError(f"{path}: the history cannot be used: {error}") from None
        raise


def _check_file(path: str, may_be_new: bool) -> None:
    """Refuse a file that is no history, or is a newer one.

    This reads the file's header, since SQLite would complete another program's journal as soon as it opened the file.
    """
    if not path:
        raise InputError("the name of the history's file is empty")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path}: is not a history: it is a folder, a device or a pipe")
    try:
        with open(path, "rb") as file:
            header = file.read(_HEADER.size)
    except OSError as error:
        if may_be_new and isinstance(error, FileNotFoundError):
            return
        raise InputError(f"{path}: cannot read: {(error.strerror or '').lower()}") from None
    if not header:
        if may_be_new:
            return
        raise InputError(f"{path}: is empty; `gpupolicy audit --history` adds the first audit")
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise InputError(f"{path}: is not a history; `gpupolicy audit --history` makes one. It was not changed")
    _, version, application_id = _HEADER.unpack(header)
    if application_id != APPLICATION_ID:
        raise InputError(f"{path}: is another program's SQLite database, not a history. It was not changed")
    _refuse_newer(version, path)


def _refuse_newer(version: int, path: str) -> None:
    if version > len(MIGRATIONS):
        raise InputError(
            f"{path}: is a history of version {version}, and this release reads up to version {len(MIGRATIONS)}. "
            "It was not changed; upgrade gpupolicy"
        )


def _migrate(database: sqlite3.Connection, path: str) -> None:
    """Take the steps that the file lacks, in one transaction. An empty file lacks them all."""
    if _version(database) >= len(MIGRATIONS):
        return
    # This is written by itself, so that a file whose making was cut off is still known as a history.
    _when_unlocked(database, f"PRAGMA application_id = {APPLICATION_ID}")
    _begin(database, "BEGIN EXCLUSIVE", path)
    for statements in MIGRATIONS[_version(database) :]:  # another command may have been quicker
        for statement in statements:
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    database.execute("COMMIT")


def _begin(database: sqlite3.Connection, statement: str, path: str) -> None:
    """Start a transaction and take its lock. A later release may have upgraded the file in the meantime."""
    _when_unlocked(database, statement)
    _refuse_newer(_version(database), path)


def _version(database: sqlite3.Connection) -> int:
    version: int = _when_unlocked(database, "PRAGMA user_version").fetchone()[0]
    return version


def _when_unlocked(database: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    """Run a statement, and wait if another command has the file's lock."""
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        try:
            return database.execute(statement)
        except sqlite3.OperationalError as error:
            if not _is_locked(error) or time.monotonic() > deadline:
                raise


def _is_locked(error: sqlite3.Error) -> bool:
    return str(error) == "database is locked"  # Python 3.10 gives no error code
