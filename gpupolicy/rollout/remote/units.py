"""The state of systemd's units, without those that come and go by design."""

import subprocess
import time
from typing import Dict, List, Optional

from roles.gpupolicy.module_utils.gpupolicy_node.system import StopError, matches_any

Unit = Dict[str, str]  # its properties

# Scopes, slices, timers, paths, devices and targets are not asked for.
_TYPES = ("*.service", "*.socket", "*.mount", "*.automount")
_PROPERTIES = (
    "Id,ActiveState,SubState,UnitFileState,Transient,FragmentPath,Where,Type,Accept,TriggeredBy,WantedBy,RequiredBy,"
    "ConditionResult,ConditionTimestampMonotonic,NRestarts,ActiveEnterTimestampMonotonic"
)
_NEVER_WATCHED = (
    "user@*",
    "user-runtime-dir@*",
    "*getty@*",
    "console-getty.service",
    "autovt@*",
    "nvidia-powerd.service",  # it comes with NVIDIA's driver, and fails on anything but a notebook
)
# A rollout removes its own units when the policy no longer needs them, and an installer turns cloud-init off.
_MAY_STOP = ("gpupolicy-*", "cloud-init*", "cloud-config.service", "cloud-final.service")
_TIMERS = (".timer", ".path")
_SETTLED_S = 30  # a service that systemd had to restart counts as running only after this long


def read() -> List[Unit]:
    """Return the loaded units, from blocks of lines such as `ActiveState=active`."""
    argv = ["systemctl", "show", "--all", f"--property={_PROPERTIES}", *_TYPES]
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, timeout=30, check=False)
    units = parse(done.stdout.decode(errors="replace"))
    if done.returncode or not units:
        raise StopError("systemctl cannot list the units: " + done.stderr.decode(errors="replace").strip()[-200:])
    return units


def parse(text: str) -> List[Unit]:
    """Return the units in the output of `systemctl show`. A property that a unit does not have is empty."""
    units = []
    for block in text.split("\n\n"):
        unit = dict.fromkeys(_PROPERTIES.split(","), "")
        for line in block.split("\n"):
            name, _, value = line.partition("=")
            unit[name] = value
        if unit["Id"]:
            units.append(unit)
    return units


def states(units: List[Unit]) -> Dict[str, str]:
    """Return the state of each service and socket that the gate watches. model/survey.py explains the states."""
    per_connection = tuple(unit["Id"].replace(".socket", "@") for unit in units if unit["Accept"] == "yes")
    found = {}
    for unit in units:
        name = unit["Id"]
        if name.endswith((".service", ".socket")) and not name.startswith(per_connection) and not _is_a_job(unit):
            state = _state(unit)
            if state:
                found[name] = state
    return found


def mount_points(units: List[Unit]) -> List[str]:
    """Return the paths that /etc/fstab or a unit file mounts, if they are mounted or are mounted on demand."""
    paths = set()
    for unit in units:
        if unit["Where"] and unit["ActiveState"] == "active" and unit["FragmentPath"] and unit["Transient"] != "yes":
            paths.add(unit["Where"])
    return sorted(paths)


def _starts_at_boot(unit: Unit) -> bool:
    """Say whether the boot starts a unit. One that D-Bus starts can be enabled too, which only gives it an alias."""
    needed_by = unit["WantedBy"].split() + unit["RequiredBy"].split()
    if any(not name.endswith(_TIMERS) for name in needed_by):
        return True
    return unit["UnitFileState"] == "enabled" and unit["Type"] != "dbus"


def _is_a_job(unit: Unit) -> bool:
    """Say whether a unit is a login, was made by systemd-run, or runs only when a timer or a program asks for it."""
    if unit["Transient"] == "yes" or matches_any(unit["Id"], _NEVER_WATCHED):
        return True
    if _starts_at_boot(unit):
        return False
    if any(trigger.endswith(_TIMERS) for trigger in unit["TriggeredBy"].split()):
        return True
    return "@" in unit["Id"] and unit["UnitFileState"] == "static"


def _may_stop(unit: Unit) -> bool:
    """Say whether an active unit may be inactive in another boot without harm."""
    if matches_any(unit["Id"], _MAY_STOP) or unit["UnitFileState"] == "masked":  # an admin has turned it off for good
        return True
    is_static = unit["UnitFileState"] in ("static", "indirect")
    if is_static and unit["SubState"] == "exited":  # a step of the boot, such as the check of one disk
        return True
    if _starts_at_boot(unit):
        return False
    return is_static or unit["Type"] == "dbus" or bool(unit["TriggeredBy"])


def _has_just_restarted(unit: Unit) -> bool:
    if unit["NRestarts"] in ("", "0"):
        return False
    if unit["SubState"] != "running":
        return unit["ActiveState"] == "activating"
    return time.monotonic() - int(unit["ActiveEnterTimestampMonotonic"]) / 1e6 < _SETTLED_S


def _state(unit: Unit) -> Optional[str]:
    if unit["ActiveState"] == "failed":
        return "failed"
    if unit["SubState"].startswith("auto-restart") or _has_just_restarted(unit):
        return "restarting"
    if unit["ActiveState"] not in ("active", "reloading", "refreshing"):
        was_skipped = unit["ConditionResult"] == "no" and unit["ConditionTimestampMonotonic"] not in ("", "0")
        if was_skipped and unit["UnitFileState"] != "static":
            return "skipped"
        return None
    if _may_stop(unit):
        return "on_demand"
    if not _starts_at_boot(unit):
        return "by_hand"
    if unit["SubState"] == "exited":
        return "finished"
    return "running"
