"""The files in tests/data/stored, and how they are compared with what today's code makes of them."""

import gzip
import json
from functools import cache

import yaml

from tests.support.helpers import ROOT

STORED = ROOT / "tests/data/stored"
RELEASE = STORED / "1-commit-27d5d14"


def read_json(path):
    """Return the content of a JSON file, which may be gzipped."""
    data = path.read_bytes()
    if path.suffix == ".gz":
        data = gzip.decompress(data)
    return json.loads(data)


@cache
def released_interface():
    """Return what tests/support/interface.py recorded of the release."""
    return yaml.load((RELEASE / "interface.yaml").read_text(), yaml.CSafeLoader)


def lost(old, new, path="$"):
    """Return a line for each value of `old` that `new` lacks or has changed. A mapping may gain keys."""
    lines = []
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                lines += lost(value, new[key], f"{path}.{key}")
            else:
                lines.append(f"{path}.{key} is gone")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, value in enumerate(old):
            lines += lost(value, new[index], f"{path}[{index}]")
    elif old != new:
        lines.append(f"{path} was {old!r}, and is {new!r}")
    return lines


def lost_names(old, new, path="$"):
    """As `lost`, but each list is a set of names, which may grow."""
    if isinstance(old, list):
        return [f"{path} lacks {name}" for name in old if name not in new]
    if not isinstance(old, dict):
        return lost(old, new, path)
    lines = []
    for key, value in old.items():
        if key in new:
            lines += lost_names(value, new[key], f"{path}.{key}")
        else:
            lines.append(f"{path}.{key} is gone")
    return lines


def stored_files(pattern):
    """Return the stored files that fit a pattern. There must be one."""
    paths = sorted(STORED.glob(pattern))
    assert paths
    return paths


def short_name(path):
    """Return a stored file's name in a test's id."""
    return str(path.relative_to(STORED))
