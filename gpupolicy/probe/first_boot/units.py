"""Works out which units an image starts at its first boot."""

import fnmatch
import os
import re
from typing import Any, Dict, List

from .. import mounts, startup, systemd
from . import obstacles
from .unit_files import DEPENDENCIES, UnitFiles, parse_settings

Started = Dict[str, str]  # a unit: the file that makes it start

# Every usual boot reaches these.
_TARGETS = ("default", "basic", "sysinit", "local-fs", "sockets", "timers", "paths")
_TRIGGERS = (".socket", ".timer", ".path")


def started_at_boot(files: UnitFiles) -> Started:
    """Return the units that the default target pulls in, directly or through others."""
    enabled_by_presets = _enabled_by_presets(files)
    started: Started = {}
    waiting = [(f"{target}.target", "") for target in _TARGETS] + list(_started_by_generators(files).items())
    if files.file_of("default.target") is None:
        waiting.append(("multi-user.target", ""))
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


def _started_by_generators(files: UnitFiles) -> Started:
    """Return the units that generators add: for cloud-init, rc.local, network mounts and enabled SysV scripts."""
    node = files.node
    found = {}
    generators = systemd.files_in_order(node, systemd.folders("systemd/system-generators"), "cloud-init-generator")
    if generators and not node.exists("/etc/cloud/cloud-init.disabled"):
        found["cloud-init.target"] = generators[0]
    for path in startup.rc_local(node):
        found["rc-local.service"] = path
    for _, kind, options in mounts.lines(node.read_if_present("/etc/fstab")):
        if "noauto" not in options and ("_netdev" in options or mounts.SHARED_TYPES.fullmatch(kind)):
            found["network-online.target"] = "/etc/fstab"
    for link in node.glob("/etc/rc[2-4].d/S[0-9][0-9]*"):
        unit = os.path.basename(link)[3:] + ".service"
        if files.file_of(unit) is None and node.exists(link):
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
        for verb, pattern in re.findall(r"(?m)^[ \t]*(enable|disable|ignore)[ \t]+(\S+)", node.read_if_present(path)):
            presets.append((verb, pattern, path))
    presets.append(("enable", "*", "/etc/machine-id"))

    wanted: Dict[str, Started] = {}
    for unit in files.names():
        if "@" in unit or files.real_name(unit) != unit:
            continue
        verb, _, path = next(preset for preset in presets if fnmatch.fnmatchcase(unit, preset[1]))
        if verb == "enable":
            for enabled in (unit, *files.words(unit, "Install.Also")):
                for target in files.words(enabled, "Install.WantedBy") + files.words(enabled, "Install.RequiredBy"):
                    wanted.setdefault(target, {})[enabled] = path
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


def files_that_run(files: UnitFiles, started: Started) -> List[str]:
    """Return the files with the commands of the units that start, unless something keeps them from running."""
    paths = []
    for unit in started:
        service = service_of(files, unit)
        obstacle = obstacles.find(files, service)
        if obstacle and obstacle.is_certain:
            continue
        paths += files.paths(service)
        script = files.init_script(service)
        if script and files.file_of(service) is None:
            paths.append(script)
    return paths


def describe(files: UnitFiles, started: Started, name: str) -> Dict[str, Any]:
    """Return whether a unit starts, the file that decides it, and its limit on locked memory."""
    unit = files.real_name(name)
    path = files.file_of(unit) or files.init_script(unit)
    if path is None:
        return {"state": "not-found", "source": systemd.UNIT_FOLDERS[0]}
    if files.is_masked(unit):
        return {"state": "masked", "source": path}

    found = {"state": "disabled", "source": path, "memlock": _memlock(files, unit)}
    triggers = [other for other in started if other != unit and service_of(files, other) == unit]
    if unit in started:
        found.update(state="starts", source=started[unit] or path)
        obstacle = obstacles.find(files, unit)
        if obstacle:
            found.update(source=path, obstacle=obstacle.why)
            if obstacle.is_certain:
                found.update(state="blocked")
    elif triggers:
        found.update(state="on-demand", source=files.file_of(triggers[0]) or path)
    elif files.words(unit, "Service.BusName") or files.is_wanted_by_a_device(unit):
        found.update(state="on-demand")
    return found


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
