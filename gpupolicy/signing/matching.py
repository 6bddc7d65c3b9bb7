"""Finds out which of the files that a statement names a file on disk is."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from pathlib import PurePath

from gpupolicy.model.file_ref import FileRef

_EMPTY = hashlib.sha256(b"").hexdigest()


class NamedFiles:
    """Files that a statement names. They may have been moved or renamed since."""

    def __init__(self, files: Iterable[FileRef]) -> None:
        self._by_digest: dict[str | None, FileRef] = {}
        self._by_whole_path: dict[tuple[str, ...], list[FileRef]] = {}
        self._by_ending: dict[tuple[str, ...], list[FileRef]] = {}
        for file in files:
            self._by_digest.setdefault(file.sha256, file)
            self._by_whole_path.setdefault(_parts(file.path), []).append(file)
            for ending in _endings(file.path):
                self._by_ending.setdefault(ending, []).append(file)

    def namesakes(self, path: str) -> list[FileRef]:
        """Return the files that have this file's name, and whose folders agree with its own for longest."""
        for ending in _endings(os.path.abspath(path)):
            if ending in self._by_whole_path:
                return self._by_whole_path[ending]
            if ending in self._by_ending:
                return self._by_ending[ending]
        return []

    def match(self, path: str, sha256: str | None) -> FileRef | None:
        """Return the named file that this is, or None.

        A file that has a named file's name must be that file, so that one cannot be put in the place of another.
        """
        namesakes = self.namesakes(path)
        for file in namesakes:
            if file.sha256 == sha256:
                return file
        if namesakes or sha256 == _EMPTY:
            return None
        return self._by_digest.get(sha256)


def _parts(path: str) -> tuple[str, ...]:
    """Return the names in a path. Where the path starts is left out, since the folder may have been moved."""
    return tuple(part for part in PurePath(path).parts if part not in ("/", ".."))


def _endings(path: str) -> list[tuple[str, ...]]:
    """Return each tail of a path, the longest first: `a/b` gives (a, b) and (b,)."""
    parts = _parts(path)
    return [parts[start:] for start in range(len(parts))]
