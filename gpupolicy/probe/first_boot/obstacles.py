"""Finds what keeps an enabled unit from running, or may keep it from running."""

import re
from typing import Iterator, NamedTuple, Optional

from .. import mounts
from ..node import Node
from .unit_files import UnitFiles

# A program that is missing elsewhere may be on a file system that a daemon mounts, as /opt often is.
_SYSTEM_FOLDERS = re.compile(r"/(?:usr/)?(?:s?bin|lib|libexec)/")
_PATH = r"(/[\w./+-]+)"
_CONDITION = re.compile(r"Unit\.(?:Condition|Assert)(\w+)")
_NEED_THEIR_PATH = ("PathExists", "PathIsDirectory", "FileNotEmpty", "FileIsExecutable", "DirectoryNotEmpty")
_TRUE_ON_A_NODE = ("Capability", "PathIsReadWrite")


class Obstacle(NamedTuple):
    """Why a unit does not run, as the end of a sentence."""

    why: str
    is_certain: bool = True


def find(files: UnitFiles, unit: str) -> Optional[Obstacle]:
    """Return a unit's obstacle. One that is certain comes before one that only a running node can show."""
    obstacles = [*_of_dependencies(files, unit), *_of_conditions(files, unit), *_of_commands(files, unit)]
    for obstacle in obstacles:
        if obstacle.is_certain:
            return obstacle
    if obstacles:
        return obstacles[0]
    return None


def _of_dependencies(files: UnitFiles, unit: str) -> Iterator[Obstacle]:
    for required in files.words(unit, "Unit.Requires") + files.words(unit, "Unit.BindsTo"):
        if files.is_masked(required):
            yield Obstacle(f"it requires {required}, which is masked")
        elif required.endswith(".service") and "%" not in required and not files.is_installed(required):
            yield Obstacle(f"it requires {required}, which is not installed")


def _of_conditions(files: UnitFiles, unit: str) -> Iterator[Obstacle]:
    for key, settings in files.settings(unit).items():
        condition = _CONDITION.fullmatch(key)
        if not condition or condition.group(1) in _TRUE_ON_A_NODE:
            continue
        for setting in settings:
            yield from _of_condition(files.node, condition.group(1), setting.value)


def _of_condition(node: Node, kind: str, value: str) -> Iterator[Obstacle]:
    """Judge a line such as `ConditionPathExists=!/etc/ssh/sshd_not_to_be_run`. Only a path is quoted."""
    if kind == "Virtualization" and value.startswith("!"):
        return
    found = re.fullmatch(f"(!?){_PATH}", value)
    if not found or kind not in _NEED_THEIR_PATH:
        yield Obstacle(f"it has a Condition{kind}", is_certain=False)
        return
    is_negated, path = found.groups()
    if is_negated:
        if node.exists(path) and not path.startswith(mounts.FILLED_AT_BOOT):
            yield Obstacle(f"it does not start while {path} exists", is_certain=kind == "PathExists")
    elif not node.exists(path) or (kind == "FileNotEmpty" and not node.size(path)):
        yield Obstacle(f"it needs {path}", is_certain=not _may_appear(node, path))


def _of_commands(files: UnitFiles, unit: str) -> Iterator[Obstacle]:
    node = files.node
    settings = files.settings(unit)
    commands = settings.get("Service.ExecStart", [])
    if len(commands) > 1 and files.words(unit, "Service.Type")[-1:] != ["oneshot"]:
        yield Obstacle("it has two lines `ExecStart=`, and a drop-in must empty the first")
    for path in files.words(unit, "Service.EnvironmentFile"):
        if re.fullmatch(_PATH, path) and not node.exists(path):
            yield Obstacle(f"it needs {path}", is_certain=not _may_appear(node, path))
    if not node.exists("/bin/sh"):
        return  # the system's programs are not in this tree, so a missing one shows nothing
    for command in commands:
        program = re.match(r"[@:+!]*" + _PATH + r"(?:\s|$)", command.value)
        if program and not node.exists(program.group(1)):
            path = program.group(1)
            yield Obstacle(f"its program {path} is missing", is_certain=bool(_SYSTEM_FOLDERS.match(path)))


def _may_appear(node: Node, path: str) -> bool:
    """Say whether a path is on a file system that the boot fills or mounts."""
    folders = list(mounts.FILLED_AT_BOOT)
    for point, _, _ in mounts.lines(node.read_if_present("/etc/fstab")):
        if point != "/":
            folders.append(point + "/")
    return path.startswith(tuple(folders))
