"""Works out which units an image starts at its first boot."""

import fnmatch
import os
import re
from typing import Any, Dict, List, Optional

from .. import systemd
from ..node import Node
from .unit_files import DEPENDENCIES, UnitFiles, parse_settings

Started = Dict[str, str]  # a unit: the file that makes it start

# Every usual boot reaches these.
_TARGETS = ("default", "multi-user", "basic", "sysinit", "local-fs", "sockets", "timers", "paths")
_TRIGGERS = (".socket", ".timer", ".path")
# These folders are filled, or mounted, only when the node runs.
_RUNTIME_FOLDERS = ("/proc/", "/sys/", "/dev/", "/run/", "/var/run/", "/tmp/")
# Where a missing program cannot be on a file system that is mounted later, as /opt and /usr/local often are.
_SYSTEM_PROGRAM = re.compile(r"[@:+!]*(/(?:usr/)?(?:s?bin|lib|libexec)/[\w./+-]+)(?:\s|$)")


def started_at_boot(files: UnitFiles) -> Started:
    """Return the units that the default target pulls in, directly or through others."""
    enabled_by_presets = _enabled_by_presets(files)
    started: Started = {}
    waiting = [(f"{target}.target", "") for target in _TARGETS] + list(_init_scripts(files).items())
    while waiting:
        name, source = waiting.pop(0)
        unit = files.real_name(name)
        if unit in started or files.is_masked(unit):
            continue
        started[unit] = source
        for known_as in sorted({name, unit}):
            waiting += [(os.path.basename(link), link) for link in files.linked_to(known_as)]
            waiting += enabled_by_presets.get(known_as, {}).items()
        for key in DEPENDENCIES:
            for setting in files.settings(unit).get(f"Unit.{key}", []):
                waiting += [(other, setting.path) for other in setting.value.split() if "%" not in other]
    return started


def _init_scripts(files: UnitFiles) -> Started:
    """Return the services that systemd makes of enabled SysV scripts, such as /etc/rc3.d/S01lnet."""
    found = {}
    for link in files.node.glob("/etc/rc[2-4].d/S[0-9][0-9]*"):
        unit = os.path.basename(link)[3:] + ".service"
        if files.file_of(unit) is None and files.node.exists(link):
            found[unit] = link
    return found


def _enabled_by_presets(files: UnitFiles) -> Dict[str, Started]:
    """Return the units that systemd enables by itself, by the unit that then wants them.

    It does so only if /etc/machine-id is absent or says `uninitialized`. An empty file does not count: machine-id(5).
    """
    node = files.node
    if node.exists("/etc/machine-id") and node.read("/etc/machine-id").strip() != "uninitialized":
        return {}
    presets = []
    for path in systemd.files_in_order(node, systemd.folders("systemd/system-preset"), "*.preset"):
        for verb, pattern in re.findall(r"(?m)^[ \t]*(enable|disable|ignore)[ \t]+(\S+)", node.read(path)):
            presets.append((verb, pattern, path))
    presets.append(("enable", "*", "/etc/machine-id"))

    wanted: Dict[str, Started] = {}
    for unit in files.names():
        if "@" in unit or files.real_name(unit) != unit:
            continue
        verb, _, path = next(preset for preset in presets if fnmatch.fnmatchcase(unit, preset[1]))
        if verb == "enable":
            for target in files.words(unit, "Install.WantedBy") + files.words(unit, "Install.RequiredBy"):
                wanted.setdefault(target, {})[unit] = path
    return wanted


def service_of(files: UnitFiles, unit: str) -> str:
    """Return the service that a socket, a timer or a path unit starts. Any other unit stays as it is."""
    stem, kind = os.path.splitext(unit)
    if kind not in _TRIGGERS:
        return unit
    for key in ("Socket.Service", "Timer.Unit", "Path.Unit"):
        named = files.words(unit, key)
        if named:
            return named[-1]
    return f"{stem}.service"


def describe(files: UnitFiles, started: Started, name: str) -> Dict[str, Any]:
    """Return whether a unit starts, the file that decides it, and its limit on locked memory."""
    unit = files.real_name(name)
    path = files.file_of(unit) or _init_script(files.node, unit)
    if path is None:
        return {"state": "not-found", "source": systemd.UNIT_FOLDERS[0]}
    if files.is_masked(unit):
        return {"state": "masked", "source": path}

    found = {"state": "disabled", "source": path, "memlock": _memlock(files, unit)}
    triggers = [other for other in started if other != unit and service_of(files, other) == unit]
    if unit in started:
        found.update(state="starts", source=started[unit] or path)
        obstacle = _obstacle(files, unit)
        if obstacle:
            found.update(state="blocked", source=path, obstacle=obstacle)
    elif triggers:
        found.update(state="on-demand", source=files.file_of(triggers[0]) or path)
    elif files.words(unit, "Service.BusName"):
        found.update(state="on-demand")
    return found


def _init_script(node: Node, unit: str) -> Optional[str]:
    stem, kind = os.path.splitext(unit)
    path = f"/etc/init.d/{stem}"
    if kind == ".service" and node.exists(path):
        return path
    return None


def _obstacle(files: UnitFiles, unit: str) -> Optional[str]:
    """Return why an enabled unit will not run, as the end of a sentence."""
    node = files.node
    settings = files.settings(unit)
    for required in files.words(unit, "Unit.Requires"):
        if files.is_masked(required):
            return f"it requires {required}, which is masked"
    for setting in settings.get("Unit.ConditionPathExists", []) + settings.get("Unit.AssertPathExists", []):
        condition = re.fullmatch(r"(!?)(/[\w./+-]+)", setting.value)
        if not condition or condition.group(2).startswith(_RUNTIME_FOLDERS):
            continue
        negation, path = condition.groups()
        if negation and node.exists(path):
            return f"it does not start while {path} exists"
        if not negation and not node.exists(path):
            return f"it starts only if {path} exists"
    if not node.exists("/bin/sh"):
        return None  # the system's programs are not in this tree, so a missing one shows nothing
    for setting in settings.get("Service.ExecStart", []):
        program = _SYSTEM_PROGRAM.match(setting.value)
        if program and not node.exists(program.group(1)):
            return f"its program {program.group(1)} is missing"
    return None


def _memlock(files: UnitFiles, unit: str) -> List[str]:
    """Return the value and the file of the unit's LimitMEMLOCK, or else of systemd's default, if either is set."""
    limits = files.settings(unit).get("Service.LimitMEMLOCK")
    if not limits:
        node = files.node
        folders = systemd.folders("systemd")
        paths = systemd.files_in_order(node, folders, "system.conf")
        paths += systemd.files_in_order(node, systemd.folders("systemd/system.conf.d"), "*.conf")
        limits = parse_settings(node, paths).get("Manager.DefaultLimitMEMLOCK")
    if not limits:
        return []
    return [limits[-1].value[:40], limits[-1].path]
