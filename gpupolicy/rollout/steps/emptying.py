"""Waits until hosts are empty, and records what each was like before its first change: its baseline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

from gpupolicy.model.rollout import Condition
from gpupolicy.model.survey import Survey
from gpupolicy.rollout import gate, journal_check
from gpupolicy.rollout.context import Context
from gpupolicy.rollout.steps.draining import empty_hosts


class _Answer(Protocol):
    @property
    def error(self) -> str | None: ...


A = TypeVar("A", bound=_Answer)


class _Baseline(NamedTuple):
    condition: Condition | None = None
    survey: Survey | None = None


def emptying(context: Context, hosts: Sequence[str]) -> None:
    """Send each empty host on to its work. Before its first change, take its baseline."""
    records = context.progress.records
    statuses = _answered(context, empty_hosts(context, hosts))
    baselines = _take_baselines(context, [host for host in statuses if records[host].before is None])
    if context.progress.has_failures():
        return
    for host, status in statuses.items():
        work = records[host].work
        boot: str | None = status.boot
        if work == "rebooting":  # it may have had its one reboot since, so the recorded boot stays
            boot = None
        condition, survey = baselines.get(host, _Baseline())
        context.write(work, host, boot=boot, services=status.services, condition=condition, survey=survey)


def _answered(context: Context, answers: Mapping[str, A]) -> dict[str, A]:
    """Return the answers that have no error. The other hosts cannot start."""
    good = {}
    for host, answer in answers.items():
        if answer.error:
            context.cannot_start(host, answer.error)
        else:
            good[host] = answer
    return good


def _take_baselines(context: Context, hosts: Sequence[str]) -> dict[str, _Baseline]:
    """Audit, survey and test the hosts, and save their rollback records. If any host fails, the rest is left out."""
    nodes = context.nodes
    progress = context.progress
    if not hosts:
        return {}
    # A new baseline of a host that was changed already would hide the change, and replace its rollback record.
    for host, recorded in _answered(context, nodes.recorded_changes(hosts)).items():
        if recorded.is_changed:
            journal_check.write_found(context, host, recorded)
    if progress.has_failures():
        return {}
    conditions = _answered(context, nodes.audit(hosts))
    saved = _answered(context, nodes.save_baseline(list(conditions)))
    surveys = _answered(context, nodes.survey(list(saved), is_baseline=True))
    if progress.has_failures():
        return {}
    baselines = {}
    for host, smoke in nodes.smoke(hosts, {}).items():
        baselines[host] = _Baseline(gate.with_smoke(conditions[host], smoke), surveys[host])
        # Without a number from before, the gate could not tell whether the change makes the host slower.
        unmeasured = [fault for fault in smoke.faults if fault.rule in smoke.unmeasured]
        if unmeasured:
            context.fail(host, f"it cannot be measured before the change: {gate.summary(unmeasured)}")
    return baselines
