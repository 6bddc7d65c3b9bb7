"""Finds the files that a policy's name or path stands for."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from gpupolicy.files import shipped_folder
from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.yamlschema.checked_file import SUFFIXES, yaml_files_in


def shipped() -> dict[str, Path]:
    """Return the shipped policies by name."""
    paths = sorted(shipped_folder("policies").glob("*.yaml"))
    return {path.stem: path for path in paths}


def shipped_smoke() -> dict[str, Path]:
    """Return the shipped layers that have one smoke command each, by names such as `smoke/nccl`."""
    paths = sorted(shipped_folder("policies").glob("smoke/*.yaml"))
    return {f"smoke/{path.stem}": path for path in paths}


def locate(source: str) -> list[str]:
    """Return the files that an argument stands for: a file, a folder's files, or a shipped policy."""
    path = Path(source)
    _check_permission(path, source)
    if _is_file(path):
        return [str(path)]
    if source and os.path.isdir(path):
        files = yaml_files_in(path)
        if files:
            return files
        if source not in shipped():
            raise InputError(f"{source}: the folder has no .yaml or .yml file")
    return [_shipped_file(source, path)]


def locate_base(source: str, extended_by: str) -> str:
    """Return the file that an entry of `extends` names: one beside the policy, or else a shipped policy.

    The entry may leave out the file's suffix.
    """
    path = Path(extended_by).parent / source
    _check_permission(path, source)
    if _is_file(path):
        return str(path)
    for suffix in SUFFIXES:
        file = f"{path}{suffix}"
        # A site's baseline.yaml may extend the shipped policy of the same name.
        is_itself = os.path.realpath(file) == os.path.realpath(extended_by)
        if _is_file(file) and not is_itself:
            return file
    return _shipped_file(source, path)


def _is_file(path: str | Path) -> bool:
    """Say whether the path is anything but a folder. A policy may come through a pipe."""
    return os.path.exists(path) and not os.path.isdir(path)


def _check_permission(path: Path, source: str) -> None:
    """Raise InputError for a path that we may not look at, which would otherwise seem not to exist."""
    try:
        if stat.S_ISDIR(os.stat(path).st_mode):
            os.listdir(path)
    except PermissionError:
        if source not in shipped():
            raise InputError(f"{path}: permission denied") from None
    except OSError:
        pass  # it may be the name of a shipped policy


def _shipped_file(source: str, path: Path) -> str:
    """Return the shipped policy of this name, or raise InputError with a similar name or a file near `path`."""
    policies = shipped() | shipped_smoke()
    if source.lower() in policies:
        return str(policies[source.lower()])
    nearby = []
    if os.path.isdir(path.parent):
        nearby = [file.name for file in path.parent.glob("*.y*ml")]
    hint = did_you_mean(path.name, [*nearby, *policies]) or f"; those are {', '.join(policies)}"
    raise InputError(f"{source}: is not a file or the name of a shipped policy{hint}")
