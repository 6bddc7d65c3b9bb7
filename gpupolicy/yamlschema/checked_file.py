"""Reads one YAML file and checks it against a shape."""

from __future__ import annotations

import hashlib
from typing import Any

from gpupolicy.files import decode, read_limited
from gpupolicy.model.errors import InputError
from gpupolicy.model.origin import Origin
from gpupolicy.yamlschema import document
from gpupolicy.yamlschema.shapes import Reader, Section

SIZE_LIMIT = 1 << 20


def read_checked(path: str, shape: Section) -> tuple[Any, dict[str, Origin], str]:
    """Return the file's value, the place where each key was written, and the file's SHA-256."""
    data = read_limited(path, SIZE_LIMIT)
    reader = Reader(path)
    values = shape.read(document.parse(decode(data, path), path), "", reader)
    if reader.problems:
        raise InputError(*reader.messages())
    return shape.build(values), reader.origins, hashlib.sha256(data).hexdigest()
