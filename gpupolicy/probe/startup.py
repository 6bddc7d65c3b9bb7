"""Finds the commands that set a power limit at boot: in units, rc.local, cron and udev rules."""

import errno
import os
import re
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple

from . import systemd
from .node import Node, ReadError
from .vendors import cap_commands

_STARTUP_FILES = (
    "/etc/crontab",
    "/etc/cron.d/*",
    "/etc/udev/rules.d/*.rules",
)
_ROOT_CRONTABS = ("/var/spool/cron/crontabs/root", "/var/spool/cron/root")
_UNIT_FILE = re.compile(r"/systemd/system/|\.service$")
_FILE_LIMIT = 1 << 20
MAX_LINE_LENGTH = 1000
# A path that may be a script, as in `ExecStart=-/usr/local/bin/cap.sh`.
_ABSOLUTE_PATH = re.compile(r"""(?:^|[\s="'+!@-])(/(?!dev/|proc/|sys/)[\w./-]+)""")


def cap_setters(node: Node, service_files: Optional[Sequence[str]] = None) -> Dict[str, Any]:
    """Return the commands that set a power limit, and the files that could not be searched.

    Of each command, only the watts and the devices that it selects are kept. `service_files` are those of the units
    that start at boot, if the caller knows them.
    """
    if service_files is None:
        service_files = _files_of_enabled_units(node)
    setters = []
    denied = []
    for path in startup_files(node, service_files):
        try:
            commands = list(commands_run_by(node, path, cap_commands.may_set_cap))
        except PermissionError:
            denied.append(path)
            continue
        for source, command in commands:
            cap = cap_commands.parse(command)
            if cap:
                setters.append({"source": source, "watts": cap.watts, "devices": cap.devices})
    return {"setters": setters, "denied": denied}


def _files_of_enabled_units(node: Node) -> List[str]:
    paths: List[str] = []
    for unit in systemd.enabled_units(node):
        paths += systemd.service_files(node, unit)
    return paths


def startup_files(node: Node, service_files: Sequence[str]) -> Iterator[str]:
    """Yield these files of units, and the other files whose commands may run at boot."""
    yield from dict.fromkeys(service_files)
    yield from rc_local(node)
    for pattern in _STARTUP_FILES:
        yield from node.glob(pattern, strict=False)
    yield from _ROOT_CRONTABS


def rc_local(node: Node) -> List[str]:
    """Return the paths of rc.local. systemd runs it only if it is executable, which it is not on a stock RHEL."""
    paths = node.glob("/etc/rc.local", strict=False) + node.glob("/etc/rc.d/rc.local", strict=False)
    return [path for path in paths if node.exists(path) and node.ownership(path)[1] & 0o111]


def commands_run_by(node: Node, path: str, is_wanted: Callable[[str], bool]) -> Iterator[Tuple[str, str]]:
    """Yield the file and text of each command in a file, and in the scripts that the file names.

    A script is left out unless `is_wanted` accepts its text.
    """
    for line in _command_lines(path, _read_small_file(node, path)):
        for command in _split_commands(line):
            yield path, command
        for script in _ABSOLUTE_PATH.findall(line):
            if _is_script(node, script):
                yield from _commands_in_script(node, script, is_wanted)


def _commands_in_script(node: Node, path: str, is_wanted: Callable[[str], bool]) -> Iterator[Tuple[str, str]]:
    text = _read_small_file(node, path)
    if not is_wanted(text):
        return
    for line in _command_lines(path, text):
        for command in _split_commands(line):
            yield path, command


def _read_small_file(node: Node, path: str) -> str:
    """Return a file's text, or an empty text if it is absent, large or not a regular file."""
    try:
        return node.read(path, _FILE_LIMIT)
    except (FileNotFoundError, NotADirectoryError, ReadError):
        return ""


def _command_lines(path: str, text: str) -> List[str]:
    """Return the lines that are not comments. Of a unit, return only the `ExecStart...=` lines."""
    is_unit = bool(_UNIT_FILE.search(path))
    lines = []
    for line in text.replace("\\\n", " ").splitlines():
        stripped = line.lstrip()
        if stripped.startswith(("#", ";")):
            continue
        if is_unit and not stripped.startswith("ExecStart"):
            continue
        lines.append(line)
    return lines


def _split_commands(line: str) -> List[str]:
    return re.split(r";|&&|\|\|", line[:MAX_LINE_LENGTH])


def _is_script(node: Node, path: str) -> bool:
    try:
        if node.size(path) <= _FILE_LIMIT and os.path.isfile(node.real(path)):
            with open(node.real(path), "rb") as file:
                return path.endswith(".sh") or file.read(2) == b"#!"
    except OSError as error:
        if error.errno == errno.EIO:  # it may be a script, on a partition that cannot be read
            raise
    return False
