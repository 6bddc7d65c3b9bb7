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
    """Before any host is contacted, so that a wrong path costs no run."""
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder: {(error.strerror or '').lower()}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: cannot write: permission denied")


def path_of(host: str, folder: str) -> str:
    """The file that holds the host's snapshot."""
    name = quote(host, safe="", errors="backslashreplace")
    if name.startswith("."):
        name = f"%2E{name[1:]}"
    if not 0 < len(name) <= 200:
        name = f"{name[:150]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return os.path.join(folder, f"{name}.json.gz")


def save(snapshot: Snapshot, folder: str) -> None:
    save_as(snapshot, path_of(snapshot.host, folder))


def save_as(snapshot: Snapshot, path: str) -> None:
    """A host that gave nothing gets a snapshot that says why, so that a replay cannot take an old one for current."""
    data = json.dumps(snapshot.to_json(), separators=(",", ":")).encode()
    data = gzip.compress(data, 6, mtime=0) if path.endswith(".gz") else data
    try:
        if snapshot.error and os.path.isfile(path) and not saved_files.load_or_excuse(path)[0].error:
            with open(path, "rb") as earlier:
                write_atomically(f"{path}.previous", earlier.read())
        write_atomically(path, data)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {(error.strerror or '').lower()}") from None
