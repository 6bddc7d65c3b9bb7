"""Finds the private keys that the credential table lists, and decides which of them the seal role removes.

The search mirrors gpupolicy/probe/credentials.py, and a test keeps the two equal.
"""

import glob
import os
import re
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple

from .system import Json, StopError, file_content, matches_any

_READ_LIMIT = 4 << 20
# The home of a system account: /usr/sbin, or / with its slash removed.
_SYSTEM_HOME = re.compile(r"$|/(?:s?bin|usr|dev|proc|run)\b")


class Key(NamedTuple):
    """A file with a private key."""

    kind: Json  # a row of the credential table
    paths: List[str]  # each name under which the search found it. Some may be links


class Choices(NamedTuple):
    """What the site says about keys. An entry of `remove` or `keep` is a kind's name, or a pattern of paths."""

    remove: Sequence[str]
    keep: Sequence[str]
    dkms_key_is_enrolled: bool


def find(kinds: Sequence[Json], formats: Dict[str, str]) -> List[Key]:
    """Return each key once, with the first kind that matches it."""
    keys: Dict[str, Key] = {}
    for kind in kinds:
        for path in _files([*kind["paths"], *_named_paths(kind)]):
            target = os.path.realpath(path)
            if target in keys:
                if path not in keys[target].paths:
                    keys[target].paths.append(path)
            elif _holds_key(path, kind, formats):
                keys[target] = Key(kind, [path])
    return list(keys.values())


def _homes() -> List[str]:
    """Return /root, /etc/skel, each folder in /home, and the home in each line like `ana:x:1:1::/srv/ana:/bin/sh`."""
    homes = ["/root", "/etc/skel", *glob.glob("/home/*")]
    homes += re.findall(r"(?m)^(?:[^:\n]*:){5}(/[^:\n]*)", file_content("/etc/passwd"))
    return sorted({home.rstrip("/") for home in homes})


def _files(patterns: Sequence[str]) -> Iterator[str]:
    """Yield the files that match the patterns. `~` stands for every home."""
    homes = _homes()
    for pattern in patterns:
        starts = [""]
        if pattern.startswith("~/*"):
            starts = [home for home in homes if not _SYSTEM_HOME.match(home)]
        elif pattern.startswith("~"):
            starts = homes
        for start in starts:
            for path in _glob(glob.escape(start) + pattern.lstrip("~")):
                if os.path.isfile(path):
                    yield path


def _glob(pattern: str) -> List[str]:
    """Return the paths that match. Unlike in a shell, a name that starts with * can be that of a hidden file."""
    paths = [""]
    for name in pattern.strip("/").split("/"):
        names = [name]
        if name.startswith("*"):
            names.append(f".{name}")
        found = []
        for folder in paths:
            for each_name in names:
                found += sorted(glob.glob(f"{glob.escape(folder)}/{each_name}"))
        paths = found
    return paths


def _named_paths(kind: Json) -> Iterator[str]:
    """Yield a pattern for each whole path in a setting such as `mok_signing_key="/root/$kernelver.key"`."""
    if "named_in" not in kind:
        return
    for settings in _files(kind["named_in"]["files"]):
        for value in re.findall(kind["named_in"]["setting"], file_content(settings), re.MULTILINE):
            pattern = re.sub(r"\$kernelver\b|\$\{kernelver\}", "*", glob.escape(value.strip("\"'")))
            if pattern.startswith("/"):
                yield pattern


def _holds_key(path: str, kind: Json, formats: Dict[str, str]) -> bool:
    with open(path, "rb") as file:
        content = file.read(_READ_LIMIT)
    if "holds" in kind:
        text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        return bool(re.search(kind["holds"], text, re.MULTILINE))
    if "format" in kind:
        return bool(re.search(formats[kind["format"]].encode(), content))
    return bool(content.strip())


def check_choices(choices: Choices, kinds: Sequence[Json]) -> None:
    """Raise StopError for an entry that is neither a kind nor a path. A typing mistake must not cost a key."""
    names = [kind["name"] for kind in kinds]
    for entry in [*choices.remove, *choices.keep]:
        if entry not in names and not entry.startswith("/"):
            raise StopError(f"{entry} is neither a whole path nor a kind of key. The kinds are {', '.join(names)}")


def decide(key: Key, choices: Choices) -> Tuple[bool, str]:
    """Return whether to remove a key, and a note for the operator: what follows from that, or why the key stays."""
    seal = key.kind["seal"]
    how_to_remove = f"To remove it, add {key.kind['name']} or its path to gpupolicy_seal_remove_keys."
    if _is_named(key, choices.keep):
        return False, "gpupolicy_seal_keep_keys names it."
    if all(os.path.islink(path) for path in key.paths):
        # Removing only the link would hide the key from the audit, and its target may be mounted from the builder.
        target = os.path.realpath(key.paths[0])
        return False, f"It is a link to {target}. To remove the key, add that path to gpupolicy_seal_extra_paths."
    if _is_named(key, choices.remove):
        return True, "gpupolicy_seal_remove_keys names it."
    if seal["action"] == "keep":
        return False, f"{seal['note']} {how_to_remove}"
    if "needs" in seal and not os.path.exists(seal["needs"]):
        return False, f"A service may need it, and {seal['needs']} is not there to make a new one. {how_to_remove}"
    if key.kind["name"] == "dkms-key" and choices.dkms_key_is_enrolled:
        why = "Its certificate is enrolled, and Secure Boot would reject each module that DKMS signs with a new key."
        return False, f"{why} {how_to_remove}"
    return True, seal["note"]


def _is_named(key: Key, entries: Sequence[str]) -> bool:
    return key.kind["name"] in entries or any(matches_any(path, entries) for path in key.paths)


def remove(key: Key) -> None:
    """Remove a key's file, and the links to it that the search found."""
    for path in key.paths:
        if os.path.lexists(path):  # two paths are the same file if a folder above one is a link
            os.unlink(path)
