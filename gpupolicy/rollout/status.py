"""A rollout's progress as a report of before and after."""

from __future__ import annotations

import time

from gpupolicy.model import window
from gpupolicy.model.rollout import Fault, HostStatus, PlannedHost, Status, WindowStatus
from gpupolicy.model.units import timestamp
from gpupolicy.rollout import gate
from gpupolicy.rollout.host_record import Record
from gpupolicy.rollout.progress import Progress
from gpupolicy.rules.findings import unique


def _timestamp_if_set(seconds: float) -> str | None:
    if not seconds:
        return None
    return timestamp(seconds)


def status(progress: Progress, has_controller: bool, now: float | None = None) -> Status:
    """Return a rollout's status. A rollout that is running by its journal, but has no controller, was interrupted."""
    wave_of = {}
    for number, wave in enumerate(progress.waves):
        for host in wave:
            wave_of[host] = number
    is_interrupted = progress.state == "running" and not has_controller
    return Status(
        plan=progress.plan.id,
        phase=progress.phase,
        state="interrupted" if is_interrupted else progress.state,
        why=progress.why,
        halted_for=progress.halted_for,
        wave=progress.wave,
        waves=len(progress.waves) - 1,
        started_at=_timestamp_if_set(progress.started),
        updated_at=_timestamp_if_set(progress.updated),
        settings=progress.settings,
        hosts=tuple(_host_status(progress, host, wave_of.get(host.host)) for host in progress.plan.hosts),
        windows=_windows(progress, now or time.time()),
        notify_errors=tuple(progress.notify_errors),
    )


def _windows(progress: Progress, now: float) -> tuple[WindowStatus, ...]:
    """Return the state of the windows that hosts still need."""
    waiting = set(progress.at("waiting", "failed")) - progress.held
    needed = []
    for wave in progress.waves:
        needed += [progress.windows_of(host) for host in wave if host in waiting]
    found = []
    for texts in unique(needed):
        if not window.is_open(texts, now):
            opens_at, local_time = window.first_to_open(texts, now)
            found.append(WindowStatus(texts, False, timestamp(opens_at), local_time))
        elif texts:
            found.append(WindowStatus(texts, True))
    return tuple(found)


def _host_status(progress: Progress, planned: PlannedHost, wave: int | None) -> HostStatus:
    is_rollback = progress.phase == "rollback"
    if planned.action != "change":
        if is_rollback:
            return HostStatus(planned.host, "untouched")
        return HostStatus(planned.host, planned.action, why=planned.why)
    record = progress.records[planned.host]
    if is_rollback and planned.host in progress.unanswered:
        return HostStatus(planned.host, "unchecked", why=progress.unanswered[planned.host], out_of_service=record.held)
    if is_rollback and record.before is None and not record.held:
        return HostStatus(planned.host, "untouched")

    fixed: tuple[Fault, ...] = ()
    not_undone: tuple[str, ...] = ()
    if is_rollback:
        not_undone = record.notes
    elif record.step == "done" and record.before and record.after:
        fixed = gate.fixed(record.before, record.after)
    is_restored = is_rollback and record.step == "done"
    return HostStatus(
        host=planned.host,
        step=record.step,
        wave=wave,
        why=record.why,
        out_of_service=record.held,
        changed=record.before is not None and not is_restored,
        rebooted=record.rebooted,
        before=record.before,
        after=record.after,
        caused=record.caused,
        earlier=_earlier_faults(record),
        fixed=fixed,
        not_undone=not_undone,
    )


def _earlier_faults(record: Record) -> tuple[Fault, ...]:
    """Return the faults that a host had before its change and still has, except in what the rollout sets."""
    if record.after is None:
        return ()
    old = {(fault.rule, fault.subject) for fault in record.baseline().faults}
    earlier = []
    for fault in record.after.faults:
        if (fault.rule, fault.subject) in old and fault not in record.caused and not fault.is_set:
            earlier.append(fault)
    return tuple(earlier)
