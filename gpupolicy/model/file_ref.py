"""Names a file by its path and by its content."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class FileRef:
    """A file's path as it was given, and the digest of its bytes as `sha256sum` prints it."""

    path: str
    sha256: str | None  # None: it is not known, as for a pipe or a folder
