"""Looks at changed hosts for the gate: audits and surveys them, and compares both with their baselines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpupolicy.model.policy import Ignored
from gpupolicy.model.rollout import Condition, Fault
from gpupolicy.rollout import gate, losses
from gpupolicy.rollout.context import Context
from gpupolicy.rollout.host_record import Record
from gpupolicy.rollout.ports import LiveStatus

UNEXPECTED_REBOOT = "it rebooted without being asked to"


class Verdict(NamedTuple):
    """What the gate found on one host."""

    caused: tuple[Fault, ...]
    after: Condition


def inspect(context: Context, hosts: Sequence[str], is_under_load: bool = False) -> dict[str, Verdict]:
    """Return the faults that the change has caused on each host."""
    if not hosts:
        return {}
    progress = context.progress
    conditions = context.nodes.audit(hosts)
    lost = losses_of(context, [host for host in hosts if not conditions[host].error])
    verdicts = {}
    for host, after in conditions.items():
        before = progress.records[host].baseline()
        if is_under_load:
            before = gate.under_load(before, progress.planned[host].condition)
        gpu_links = losses.without_ignored(losses.of_gpu_links(before, after), progress.ignored_on(host))
        verdicts[host] = Verdict((*gate.caused(before, after, progress.phase), *lost.get(host, ()), *gpu_links), after)
    return verdicts


def losses_of(context: Context, hosts: Sequence[str]) -> dict[str, list[Fault]]:
    """Survey the hosts that have a survey from before their change, and return what each has lost since."""
    progress = context.progress
    surveyed = [host for host in hosts if progress.records[host].survey]
    if not surveyed:
        return {}
    lost = {}
    for host, after in context.nodes.survey(surveyed).items():
        record = progress.records[host]
        assert record.survey
        if after.error:
            lost[host] = [Fault(gate.SILENT, "fail", after.error)]
            continue
        found = list(losses.between(record.survey, after))
        ignored = progress.ignored_on(host).plus(Ignored(modules=record.waived_modules))
        not_ignored = losses.without_ignored(found, ignored)
        job_services = [f"{name}.service" for name in record.services]  # no site may ignore these
        lost[host] = [fault for fault in found if fault in not_ignored or fault.subject in job_services]
    return lost


def stopped_services(record: Record, status: LiveStatus, known: Sequence[Fault] = ()) -> str | None:
    """Return a statement of the services for jobs that a host has lost, unless the `known` faults name them all."""
    named = {fault.subject for fault in known}
    stopped = sorted(name for name in set(record.services) - set(status.services) if f"{name}.service" not in named)
    if not stopped:
        return None
    if len(stopped) == 1:
        return f"{stopped[0]} was running before the change and is not running now"
    return f"{', '.join(stopped)} were running before the change and are not running now"
