"""Writes snapshots into a folder, one file for each host."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
from urllib.parse import quote

from gpupolicy.files import write_atomically
from gpupolicy.model.errors import InputError
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import saved_files


def prepare(folder: str) -> None:
    """Create the folder and check that it is writable, so that a wrong path shows before any host is contacted."""
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder: {(error.strerror or '').lower()}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: cannot write: permission denied")


def path_of(host: str, folder: str) -> str:
    """Return the path of a host's snapshot. Any host name gives a safe file name."""
    name = quote(host, safe="", errors="backslashreplace")
    if name.startswith("."):
        name = f"%2E{name[1:]}"
    if not 0 < len(name) <= 200:
        name = f"{name[:150]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return os.path.join(folder, f"{name}.json.gz")


def save(snapshot: Snapshot, folder: str) -> None:
    """Write a snapshot into a folder, under its host's name."""
    save_as(snapshot, path_of(snapshot.host, folder))


def save_as(snapshot: Snapshot, path: str) -> None:
    """Write a snapshot to a file. If it only says why the host gave nothing, the last good one is kept as .previous."""
    data = json.dumps(snapshot.to_json(), separators=(",", ":")).encode()
    if path.endswith(".gz"):
        data = gzip.compress(data, 6, mtime=0)
    try:
        if snapshot.error and os.path.isfile(path) and not saved_files.load_or_excuse(path)[0].error:
            with open(path, "rb") as earlier:
                write_atomically(f"{path}.previous", earlier.read())
        write_atomically(path, data)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {(error.strerror or '').lower()}") from None
