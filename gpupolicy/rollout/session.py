"""A controller at work on one plan: it has the journal open, checks what may be done, and runs the state machine."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Literal

from gpupolicy import audit
from gpupolicy.collector.inventory import Host
from gpupolicy.collector.source import named_hosts
from gpupolicy.collector.transports import process
from gpupolicy.model.errors import InputError
from gpupolicy.model.hostlist import fold_names
from gpupolicy.model.policy import Hook, Policy
from gpupolicy.model.rollout import NOTIFICATION_FORMAT, Entry, Notification, Plan, Settings
from gpupolicy.model.to_json import plain
from gpupolicy.report.rollout_entries import describe_notification
from gpupolicy.rollout import inputs, journal_check
from gpupolicy.rollout.context import Context
from gpupolicy.rollout.drains import Drains, drain_for
from gpupolicy.rollout.files import Journal, PlanFile
from gpupolicy.rollout.machine import Machine
from gpupolicy.rollout.nodes import AnsibleNodes
from gpupolicy.rollout.progress import Progress

Verb = Literal["apply", "resume", "rollback"]


@dataclass(frozen=True)
class Controller:
    """The `Clock` and the `Log` of a real run."""

    journal: Journal
    show: Callable[[Entry], None]
    say: Callable[[str], None]
    stop: Event = field(default_factory=Event)  # stop once the step under way has ended
    abort: Event = field(default_factory=Event)  # stop at once

    def now(self) -> float:
        """Return the seconds since 1970."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        """Wait, unless a stop is asked for meanwhile."""
        self.stop.wait(seconds)

    def stopped(self) -> bool:
        """Say whether the operator has asked for a stop."""
        return self.stop.is_set()

    def write(self, entry: Entry) -> None:
        """Add an entry to the journal, and show it."""
        self.journal.write(entry)
        self.show(entry)

    def notify(self, hook: Hook, notification: Notification) -> str | None:
        """Run a notify hook with the event on its standard input, and return why it failed, or None."""
        document = {"format": NOTIFICATION_FORMAT, **plain(notification), "text": describe_notification(notification)}
        argv = [word.replace("{host}", notification.host or "") for word in hook.run]
        answer = process.run(argv, json.dumps(document).encode() + b"\n", hook.timeout, self.abort)
        if self.abort.is_set():  # the event stays owed
            raise KeyboardInterrupt
        return process.complaint(argv[0], answer)


def has_work(verb: Verb, progress: Progress, path: str) -> bool:
    """Say whether a command has anything to do. Raise InputError if the command does not fit the rollout's state."""
    if verb == "apply":
        if progress.state == "planned":
            return True
        if progress.phase == "rollback":
            advice = "`rollout resume` finishes that. To try again, plan anew"
            raise InputError(f"{path}: a rollback of it was started; {advice}")
        if progress.state != "finished":
            raise InputError(f"{path}: has been started; see `rollout status`, and go on with `rollout resume`")
        return False
    if verb == "rollback":  # whatever the journal says, the hosts are asked
        return True
    if progress.state == "planned":
        advice = "If its journal was lost, `rollout rollback` finds and restores the hosts that it changed"
        raise InputError(f"{path}: has not been applied, so there is nothing to resume. {advice}")
    return progress.has_work_left() or bool(progress.unsent or progress.unanswered)


def run(
    verb: Verb,
    planned: PlanFile,
    controller: Controller,
    settings: Settings,
    aside: Sequence[str],
    waiver_paths: Sequence[str],
    confirm: Callable[[Collection[str]], None],
) -> None:
    """Apply, resume or roll back a plan, without the hosts `aside`.

    `confirm` is called before anything changes, with the changed hosts that the journal lacks.
    """
    plan = planned.plan
    progress = controller.journal.progress
    added_waivers = audit.load_waivers(waiver_paths)
    with _in_the_plans_directory(planned), audit.site_tables(plan.inputs.knowledge):
        source = replace(inputs.source_of(plan.inputs), stop=controller.abort)
        hosts = named_hosts(source)
        source = replace(source, chosen=tuple(hosts))
        problems = [f"{planned.path}: {problem}" for problem in _refusals(verb, progress, hosts, aside)]
        if problems:
            raise InputError(*problems)
        policies = inputs.policies_of(plan)
        waivers = [*audit.load_waivers(plan.inputs.waivers), *added_waivers]
        drains = _drains(plan, policies)
        machine = Machine(progress, controller, AnsibleNodes(plan, source, policies, waivers), drains, controller)
        gaps = _gaps_in_the_journal(verb, machine.context, planned.path)
        is_rolled_back = progress.phase == "rollback" and not progress.has_work_left()
        has_nothing_to_confirm = verb == "rollback" and is_rolled_back and not gaps.changed and not gaps.drained
        if not has_nothing_to_confirm:
            confirm(gaps.changed)
        if verb == "rollback" or progress.phase == "rollback":
            journal_check.write_gaps(machine.context, gaps)

        if verb == "apply":
            machine.start(settings)
        elif verb == "rollback" and progress.phase == "apply":
            halted_for = None
            if progress.state == "halted":
                halted_for = progress.why
            machine.turn_back(settings, halted_for, aside)
        elif progress.has_work_left():
            machine.resume(settings, aside)
        with contextlib.closing(drains):
            machine.run()


def _gaps_in_the_journal(verb: Verb, context: Context, path: str) -> journal_check.Gaps:
    """Return what the journal lacks for a rollback. Raise InputError if no host shows that the plan was applied."""
    hosts = journal_check.unchanged_hosts(context)
    if verb != "rollback":  # only those that did not answer when the rollback began
        hosts = [host for host in hosts if host in context.progress.unanswered]
    gaps = journal_check.find_gaps(context, hosts)
    if verb == "rollback" and not context.progress.started and not gaps.changed and not gaps.drained:
        if not gaps.unanswered:
            raise InputError(f"{path}: has not been applied, so there is nothing to roll back; no host has its change")
        first, why = next(iter(gaps.unanswered.items()))
        raise InputError(
            f"{path}: by its journal it has not been applied, so there is nothing to roll back",
            f"{path}: that is not certain for {fold_names(gaps.unanswered)}; {first}: {why}",
        )
    return gaps


@contextlib.contextmanager
def _in_the_plans_directory(planned: PlanFile) -> Iterator[None]:
    """Work in the directory where the plan was made. Its paths start there, and Ansible finds ansible.cfg there."""
    previous = os.getcwd()
    plan_folder = os.path.dirname(os.path.realpath(planned.path))
    directory = os.path.join(plan_folder, planned.plan.inputs.directory)
    try:
        os.chdir(directory)
    except OSError:
        message = f"{planned.path}: was made in {os.path.normpath(directory)}, which cannot be entered"
        raise InputError(message) from None
    try:
        yield
    finally:
        os.chdir(previous)


def _drains(plan: Plan, policies: Sequence[Policy]) -> Drains:
    by_policy = {}
    for planned, policy in zip(plan.policies, policies, strict=True):
        by_policy[planned.name] = drain_for(planned, policy, plan.id)
    return Drains({host.host: by_policy[host.policy or ""] for host in plan.hosts if host.action == "change"})


def _refusals(verb: Verb, progress: Progress, hosts: Sequence[Host], aside: Sequence[str]) -> Iterator[str]:
    """Yield why a command must not start.

    Only `apply` compares the inventory with the plan. Once hosts are out of service, the operator may need to correct
    a mirror or an address in the inventory.
    """
    is_rollback = verb == "rollback" or progress.phase == "rollback"
    changes: list[str] = []
    if not is_rollback:
        changes += inputs.changed_policies(progress.plan)
    advice = "put that back, or roll back and plan again"
    if verb == "apply":
        changes += inputs.changed_inventory(progress.plan, hosts)
        advice = "plan again"
    for change in changes:
        yield f"{change} since the plan was made; {advice}"
    for host in aside:
        if host not in progress.records:
            yield f"--skip: no change is planned for {host}"
    if changes:
        return

    accounted_for = {host.name for host in hosts} | set(aside)
    if verb != "rollback":
        accounted_for.update(progress.at("aside"))
    gone = [host for host in _needed_hosts(progress, is_rollback) if host not in accounted_for]
    for host in gone[:5]:
        yield f"{host} is no longer in the inventory; put it back, or give --skip {host}"


def _needed_hosts(progress: Progress, is_rollback: bool) -> list[str]:
    """Return the hosts that the rest of the rollout, or its rollback, may have to contact."""
    if is_rollback:
        return [host for host, record in progress.records.items() if record.before]
    in_earlier_waves: set[str] = set()
    for wave in progress.waves[: progress.wave]:
        in_earlier_waves.update(wave)
    finished = in_earlier_waves.intersection(progress.at("done"))
    return [host for host in progress.records if host not in finished]
