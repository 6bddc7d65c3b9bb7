"""The gate at the end of a wave, when its hosts are back in service."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpupolicy.model.rollout import Condition, Fault
from gpupolicy.model.units import count_of
from gpupolicy.rollout import gate, inspection, losses
from gpupolicy.rollout.context import Context
from gpupolicy.rollout.host_record import Record
from gpupolicy.rollout.inspection import Verdict
from gpupolicy.rollout.ports import DrainState, LiveStatus

_RETRY_DELAYS_S = (10, 30)  # before a host is asked again whose faults may pass by themselves


def audit_again(context: Context) -> None:
    """Run the wave's gate, and record a failure for each changed host that does not pass it."""
    hosts = context.progress.in_wave("done")
    if not hosts:
        return
    context.log.say(f"gate: auditing the wave's {count_of(len(hosts), 'changed host')} again")
    verdicts = _verdicts(context, hosts)
    for delay_s in _RETRY_DELAYS_S:
        to_retry = [host for host, verdict in verdicts.items() if _is_worth_retrying(verdict.caused)]
        if to_retry:
            context.clock.sleep(delay_s)
            verdicts.update(_verdicts(context, to_retry))
    for host, verdict in verdicts.items():
        if verdict.caused:
            context.fail_for(host, verdict.caused, verdict.after)


def _is_worth_retrying(caused: Sequence[Fault]) -> bool:
    """Say whether a host's only faults are that it was silent, not yet ready, or without something that may return."""
    return bool(caused) and all(
        fault.rule in (gate.SILENT, gate.UNREADY) or losses.may_come_back(fault) for fault in caused
    )


def _verdicts(context: Context, hosts: Sequence[str]) -> dict[str, Verdict]:
    states = context.drain_states(hosts)
    inspected = inspection.inspect(context, hosts, is_under_load=True)
    statuses = context.nodes.live_status(hosts)
    records = context.progress.records
    return {host: _verdict(records[host], inspected[host], statuses[host], states[host]) for host in hosts}


def _verdict(record: Record, inspected: Verdict, status: LiveStatus, state: DrainState) -> Verdict:
    """Add to an inspection what it cannot see.

    A crash wipes the errors that an audit would find, and the site's health check may have drained the host.
    """
    caused = list(inspected.caused)
    after = inspected.after
    if status.error:
        caused = [Fault(gate.SILENT, "fail", status.error)]
        after = Condition(error=status.error)
    if not after.error:
        if status.boot != record.boot:
            caused.append(Fault(gate.OUT_OF_ORDER, "fail", inspection.UNEXPECTED_REBOOT))
        stopped = inspection.stopped_services(record, status, caused)
        if stopped:
            caused.append(Fault(gate.OUT_OF_ORDER, "fail", stopped))
        if state.holder == "other":
            caused.append(Fault(gate.OUT_OF_ORDER, "fail", state.why))
    if state.unready:
        caused.append(Fault(gate.UNREADY, "fail", state.unready))
    if record.after:  # no smoke command runs beside jobs, so the numbers from before the release stay
        after = replace(after, metrics=record.after.metrics)
    return Verdict(tuple(caused), after)
