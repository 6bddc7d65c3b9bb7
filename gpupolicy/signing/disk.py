"""Lists files on disk, and takes their digests."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence

from gpupolicy.files import sha256_of
from gpupolicy.model.errors import InputError

FILE_LIMIT = 200_000


def digest_of(path: str) -> str:
    """Return a regular file's sha256. Raise InputError for anything else."""
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            raise InputError(f"{path}: is a folder, and a file is needed here")
        if not stat.S_ISREG(mode):
            raise InputError(f"{path}: is a pipe, a socket or a device, and a file is needed here")
        with open(path, "rb") as file:
            return sha256_of(file)
    except OSError as error:
        raise _unreadable(error, path) from None


def files_below(paths: Sequence[str]) -> list[str]:
    """Return these files and all files below these folders, also hidden ones and those behind links."""
    files = []
    for path in paths:
        if os.path.isdir(path):
            files += _walk(path)
        else:
            files.append(path)
    return files


def _walk(top: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise _unreadable(error, error.filename)

    files: list[str] = []
    visited = set()
    for folder, subfolders, names in os.walk(top, onerror=refuse, followlinks=True):
        real_folder = os.path.realpath(folder)
        if real_folder in visited:  # a link leads to it again
            subfolders.clear()
            continue
        visited.add(real_folder)
        subfolders.sort()
        files += [os.path.join(folder, name) for name in sorted(names)]
        if len(files) + len(visited) > FILE_LIMIT:
            raise InputError(f"{top}: holds more than the limit of {FILE_LIMIT} files")
    if not files:
        raise InputError(f"{top}: holds no file")
    return files


def _unreadable(error: OSError, path: str) -> InputError:
    return InputError(f"{path}: {(error.strerror or str(error)).lower()}")
