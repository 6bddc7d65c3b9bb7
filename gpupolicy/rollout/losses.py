"""What a host has lost since its change: units, mounts, out-of-tree modules and links. It needs no policy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from gpupolicy.model.policy import Ignored
from gpupolicy.model.rollout import Condition, Fault
from gpupolicy.model.survey import Link, Survey, UnitState

# The gate's rules for losses. Each ends with its key in `rollout.ignore`.
UNITS = "rollout.units"
MOUNTS = "rollout.mounts"
MODULES = "rollout.modules"
LINKS = "rollout.links"
RULES = (UNITS, MOUNTS, MODULES, LINKS)

_FAILED = "failed"
_MUST_STAY: tuple[UnitState, ...] = ("running", "finished", "by_hand")


def between(before: Survey, after: Survey) -> Iterator[Fault]:
    """Yield a fault for each thing that worked in the first survey, and does not in the second."""
    yield from _units(before.units, after.units)
    yield from _mounts(before, after)
    yield from _modules(before.modules, after.modules)
    yield from _links(before.links, after.links)


def of_gpu_links(before: Condition, after: Condition) -> Iterator[Fault]:
    """Yield a fault for each device that has fewer NVLinks or xGMI peers than it had, unless the audit says so too."""
    reported = {fault.subject for fault in after.faults if fault.rule == "fabric.links" and fault not in before.faults}
    for address, active in after.gpu_links.items():
        old = before.gpu_links.get(address, 0)
        if active < old and address not in reported:
            yield Fault(LINKS, "fail", f"the device {address} shows {active} active links, and had {old}", address)


def without_ignored(faults: Iterable[Fault], ignored: Ignored) -> list[Fault]:
    """Return the faults whose subjects the site has not named."""
    kept = []
    for fault in faults:
        patterns = getattr(ignored, fault.rule.removeprefix("rollout."))
        if not any(pattern == fault.subject or fnmatchcase(fault.subject or "", pattern) for pattern in patterns):
            kept.append(fault)
    return kept


def may_come_back(fault: Fault) -> bool:
    """Say whether a fault is a loss that may still end by itself. systemd has given up on a unit that has failed."""
    return fault.rule in RULES and fault.observed != _FAILED


def _units(before: Mapping[str, UnitState], after: Mapping[str, UnitState]) -> Iterator[Fault]:
    for name in sorted({*before, *after}):
        old = before.get(name)
        new = after.get(name)
        if old in ("failed", "restarting"):
            continue
        if new == "failed":
            yield Fault(UNITS, "fail", f"the unit {name} has failed", name, _FAILED)
        elif new == "restarting":
            yield Fault(UNITS, "fail", f"the unit {name} keeps restarting", name)
        elif _has_stopped(old, new):
            yield Fault(UNITS, "fail", _why_stopped(name, old, new), name)


def _has_stopped(old: UnitState | None, new: UnitState | None) -> bool:
    if old == "running" and new == "finished":  # its daemon has ended, and systemd still calls it active
        return True
    if old == "finished" and new == "skipped":  # a step of the first boot
        return False
    return old in _MUST_STAY and new not in (*_MUST_STAY, "on_demand")


def _why_stopped(name: str, old: UnitState | None, new: UnitState | None) -> str:
    if new == "skipped":
        return f"the unit {name} no longer runs: one of its conditions does not hold"
    if old == "by_hand":
        return f"the unit {name} no longer runs: it was started by hand, and is not enabled"
    return f"the unit {name} no longer runs"


def _mounts(before: Survey, after: Survey) -> Iterator[Fault]:
    for path, old in before.mounts.items():
        if old.problem:
            continue
        new = after.mounts.get(path)
        if new is None:
            yield Fault(MOUNTS, "fail", f"{path} ({old.type}) is no longer mounted", path)
        elif new.problem:
            yield Fault(MOUNTS, "fail", f"{path} ({new.type}) no longer answers: {new.problem}", path)
        elif new.read_only and not old.read_only:
            yield Fault(MOUNTS, "fail", f"{path} ({new.type}) is read-only now", path)


def _modules(before: Mapping[str, tuple[str, ...]], after: Mapping[str, tuple[str, ...]]) -> Iterator[Fault]:
    """Yield the lost modules that no other one used. A helper may go, since a new version may no longer need it."""
    for name, users in before.items():
        if name not in after and not any(user in before for user in users):
            yield Fault(MODULES, "fail", f"the out-of-tree module {name} is no longer loaded", name)


def _links(before: Mapping[str, Link], after: Mapping[str, Link]) -> Iterator[Fault]:
    # A new kernel or driver may rename a link, as from ens1f0 to ens1f0np0, or give its name to another port.
    for name, old in before.items():
        if not old.is_up:
            continue
        new = after.get(name)
        if new is None or (old.device and new.device != old.device):
            new = _renamed(old, before, after) or new
        if new is None:
            yield Fault(LINKS, "fail", f"the link {name} is gone", name)
        elif not new.is_up:
            yield Fault(LINKS, "fail", f"the link {name} is down", name)
        elif old.gbps and not new.gbps:
            yield Fault(LINKS, "fail", f"the link {name} no longer shows its speed, which was {old.gbps:g} Gb/s", name)
        elif old.gbps and new.gbps and new.gbps < old.gbps:
            yield Fault(LINKS, "fail", f"the link {name} runs at {new.gbps:g} Gb/s, and ran at {old.gbps:g} Gb/s", name)


def _renamed(old: Link, before: Mapping[str, Link], after: Mapping[str, Link]) -> Link | None:
    """Return the link that a device has under a name which it did not have before."""
    for name, link in after.items():
        had_this_name = name in before and before[name].device == link.device
        if old.device and link.device == old.device and not had_this_name:
            return link
    return None
