"""Finds YAML files, and reads one of them against a shape."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from gpupolicy.files import decode, read_limited
from gpupolicy.model.errors import InputError
from gpupolicy.model.origin import Origin
from gpupolicy.yamlschema import document
from gpupolicy.yamlschema.shapes import Reader, Section

SIZE_LIMIT = 1 << 20
SUFFIXES = (".yaml", ".yml")


class CheckedFile(NamedTuple):
    """A file that has the shape that was asked for."""

    value: Any
    origins: dict[str, Origin]  # dotted key: where it was written
    sha256: str


def yaml_files_in(folder: Path) -> list[str]:
    """Return the paths of a folder's YAML files in order of name. Hidden files are left out."""
    return sorted(str(file) for file in folder.glob("[!.]*") if file.suffix.lower() in SUFFIXES)


def read_checked(path: str, shape: Section) -> CheckedFile:
    """Read a file that must have this shape. Raises InputError with all of its mistakes."""
    data = read_limited(path, SIZE_LIMIT)
    root = document.parse(decode(data, path), path)
    reader = Reader(path)
    values = shape.read(root, "", reader)
    if reader.problems:
        raise InputError(*reader.messages())
    return CheckedFile(shape.build(values), reader.origins, hashlib.sha256(data).hexdigest())
