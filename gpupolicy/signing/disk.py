"""Lists files on disk, and takes their digests."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Sequence

from gpupolicy.files import sha256_of
from gpupolicy.model.errors import InputError

FILE_LIMIT = 200_000
PIECE_SIZE = 1 << 20
_OVERLAP = 1024  # more than _PRIVATE_KEY can match
# A key's first line and the start of its body, also if it is indented, quoted, commented out or in a JSON string.
# A text that only mentions the first line holds no key.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY-----(?:\\[rn]|[\s>#]){0,200}(?:Proc-Type:|[A-Za-z0-9+/]{40})"
)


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


def holds_private_key(path: str) -> bool:
    """Say whether a path is a regular file that has a PEM private key anywhere in it."""
    if not os.path.isfile(path):
        return False
    text = b""
    try:
        with open(path, "rb") as file:
            while piece := file.read(PIECE_SIZE):
                text = text[-_OVERLAP:] + piece.replace(b"\0", b"")  # without its zeros, UTF-16 reads as ASCII
                if _PRIVATE_KEY.search(text):
                    return True
    except OSError as error:
        raise _unreadable(error, path) from None
    return False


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
