"""Whether a host may go back into service: an audit from after the change, beside one from before it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gpupolicy.model.host_summary import Inventory, checked
from gpupolicy.model.policy import Policy
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import HostReport, Result
from gpupolicy.model.rollout import Condition, Fault, Phase
from gpupolicy.model.units import show_watts

# The gate's own, which no audit has.
SILENT, UNREADY, OUT_OF_ORDER, UNRESTORED = (
    f"rollout.{name}" for name in ("answers", "ready", "in_service", "restored")
)
_SETTINGS = (
    *(f"kernel.{name}" for name in ("iommu", "hugepages", "args", "sysctl", "modules")),
    *("golden.current", "boot.kernel_args", "power.cap", "gpu.persistence", "gpu.partitioning"),
)
_OF_THE_DRIVER = ("driver.consistent", "driver.supports_hardware", "boot.driver", "boot.signature")
# What these observe does not drift and names no version, so another value is another fault.
_STEADY = (
    "gpu.count",
    "gpu.bound_driver",
    "gpu.responsive",
    "pcie.link",
    "fabric.links",
    "rdma.ports",
    "scheduler.gpus",
)
_UNDER_LOAD = ("pcie.link", "gpu.throttling", "gpu.temperature")
# These can still be coming up when systemd has finished.
_LATE = (SILENT, UNREADY, "scheduler.gpus", "fabric.ready", "fabric.links", "rdma.ports", "runtime.containers")


def strict(policy: Policy) -> Policy:
    """As the gate judges it. The host keeps this policy, whatever becomes of the devices that selected it."""
    return replace(policy, match=None, rules={**policy.rules, "golden.current": "fail"})


def faults(results: Iterable[Result], policy: Policy) -> tuple[Fault, ...]:
    """No waiver stands in for the golden versions."""
    return tuple(
        Fault(
            r.rule, "unknown" if r.leaves_gap else "fail", r.message, r.subject, r.observed, r.cause, _sets(r, policy)
        )
        for r in results
        if r.status == "fail" or r.leaves_gap or (r.status in ("waived", "warn") and r.rule == "golden.current")
    )


def _sets(result: Result, policy: Policy) -> bool:
    golden = policy.golden
    return (
        result.rule in _SETTINGS
        or result.rule.startswith("smoke.")
        or (result.rule in _OF_THE_DRIVER and bool(golden.driver or golden.driver_release or golden.kernel))
        or (result.rule == "runtime.containers" and "container_toolkit" in golden.runtime)
        or (result.rule == "gpu.ecc" and result.expected in ("enabled", "disabled"))
    )


def condition(host: HostReport, policy: Policy) -> Condition:
    inventory = checked(host.inventory)
    if host.error or not inventory:
        return Condition(error=host.error or "what it sent is damaged")
    counts = len(inventory["gpus"]), len(inventory["nics"] or ())
    has_operator = any(result.reason is Reason.OPERATOR for result in host.results)
    return Condition(_versions(inventory), faults(host.results, policy), *counts, has_operator=has_operator)


def _versions(inventory: Inventory) -> dict[str, str]:
    driver = inventory["driver"]
    limits = {limit for gpu in inventory["gpus"] if (limit := gpu["power"]["limit_w"]) is not None}
    versions = {
        "kernel": inventory["kernel"]["release"],
        "driver": driver["version"],
        "driver_release": driver["release"],
        "module": driver["flavour"],
        **{name: ", ".join(found) for name, found in inventory["runtime"].items()},
        "power limit": ", ".join(map(show_watts, sorted(limits))),
    }
    return {name: value for name, value in versions.items() if value}


def _key(fault: Fault) -> tuple[str | None, ...]:
    kind = fault.message if fault.rule == "gpu.kernel_errors" else fault.observed if fault.rule in _STEADY else None
    return fault.rule, fault.status, fault.subject, kind


def under_load(idle: Condition, planned: Condition) -> Condition:
    """With the faults that only a busy host shows, from when the plan was made."""
    known = set(map(_key, idle.faults))
    more = (fault for fault in planned.faults if fault.rule in _UNDER_LOAD and _key(fault) not in known)
    return replace(idle, faults=(*idle.faults, *more))


def caused(before: Condition, after: Condition, phase: Phase) -> tuple[Fault, ...]:
    """What keeps the host from passing. A rollback sets nothing that the policy asks for."""
    if after.error:
        return (Fault(SILENT, "fail", after.error),)
    known, seen, found = Counter(map(_key, before.faults)), Counter[tuple[str | None, ...]](), []
    # A setting cannot be judged on a device that was lost already.
    broken = {fault.rule for fault in before.faults if fault.status == "fail" and not fault.is_set}
    for fault in after.faults:
        seen[_key(fault)] += 1
        is_excused = phase == "rollback" or (fault.cause in broken and fault.subject is not None)
        if seen[_key(fault)] > known[_key(fault)] or (fault.is_set and not is_excused):
            found.append(fault)
    return (*found, *_lost(before, after), *(_unrestored(before, after) if phase == "rollback" else ()))


def _unrestored(before: Condition, after: Condition) -> Iterator[Fault]:
    """A host that ran another driver than its disk held comes back with the disk's."""
    was_mixed = any(fault.rule == "driver.consistent" and fault.status == "fail" for fault in before.faults)
    for name in () if was_mixed else ("driver", "driver_release", "module"):
        if name in before.versions and (now := after.versions.get(name, "none")) != before.versions[name]:
            yield Fault(UNRESTORED, "fail", f"its {name} is {now}, and was {before.versions[name]}")


def _lost(before: Condition, after: Condition) -> Iterator[Fault]:
    """A policy need not give the counts, and a device that is gone fails no rule about devices."""
    for rule, noun, had, has in (
        ("gpu.count", "accelerators", before.gpus, after.gpus),
        ("rdma.ports", "RDMA NICs", before.nics, after.nics),
    ):
        if has < had:
            yield Fault(rule, "fail", f"it has {has} {noun}, and had {had}")


def may_pass_soon(found: Sequence[Fault], before: Condition) -> bool:
    """An operator builds its driver for minutes after each boot."""
    return before.has_operator or all(fault.rule in _LATE or fault.cause in _LATE for fault in found)


def fixed(before: Condition, after: Condition) -> tuple[Fault, ...]:
    still = {fault.rule for fault in after.faults}
    return () if after.error else tuple(f for f in before.faults if f.status == "fail" and f.rule not in still)


def summary(found: Sequence[Fault]) -> str:
    """The first fault that follows from no other."""
    first = min(found, key=lambda fault: (fault.cause is not None, fault.status != "fail"))
    more = len({fault.rule for fault in found}) - 1
    return str(first) + f" (and {more} more)" * bool(more)
