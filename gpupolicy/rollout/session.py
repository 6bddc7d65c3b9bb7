"""A controller at work on one plan: it holds the journal, checks what may be done, and runs the state machine."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Literal

from gpupolicy import audit
from gpupolicy.collector.inventory import Host
from gpupolicy.collector.source import named_hosts
from gpupolicy.model.errors import InputError
from gpupolicy.model.rollout import Entry, Settings
from gpupolicy.rollout import inputs
from gpupolicy.rollout.drains import Drains, drain_for
from gpupolicy.rollout.files import Journal, PlanFile
from gpupolicy.rollout.machine import Machine
from gpupolicy.rollout.nodes import AnsibleNodes
from gpupolicy.rollout.progress import Progress

Verb = Literal["apply", "resume", "rollback"]


@dataclass(frozen=True)
class Watcher:
    """The clock and the log of a real run."""

    journal: Journal
    show: Callable[[Entry], None]
    say: Callable[[str], None]
    stop: Event = field(default_factory=Event)  # once the step under way has ended
    abort: Event = field(default_factory=Event)  # at once

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        self.stop.wait(seconds)

    def stopped(self) -> bool:
        return self.stop.is_set()

    def write(self, entry: Entry) -> None:
        self.journal.write(entry)
        self.show(entry)


@contextlib.contextmanager
def _where_it_was_planned(planned: PlanFile) -> Iterator[None]:
    """Paths were typed there, and Ansible looks there for its ansible.cfg."""
    here, folder = os.getcwd(), os.path.dirname(os.path.realpath(planned.path))
    there = os.path.join(folder, planned.plan.inputs.directory)
    try:
        os.chdir(there)
    except OSError:
        raise InputError(f"{planned.path}: was made in {os.path.normpath(there)}, which cannot be entered") from None
    try:
        yield
    finally:
        os.chdir(here)


def has_work(verb: Verb, progress: Progress, path: str) -> bool:
    """Raises where the command does not fit the state."""
    state, backwards = progress.state, progress.phase == "rollback"
    if state == "planned":
        if verb != "apply":
            raise InputError(f"{path}: has not been applied, so there is nothing to {verb.replace('back', ' back')}")
        return True
    if verb == "apply" and backwards:
        raise InputError(
            f"{path}: a rollback of it was started; `rollout resume` finishes that. To try again, plan anew"
        )
    if verb == "apply" and state != "finished":
        raise InputError(f"{path}: has been started; see `rollout status`, and go on with `rollout resume`")
    if verb == "rollback" and not backwards:
        return True
    return state != "finished" or (verb != "apply" and bool(progress.at("skipped")))


def _refusals(verb: Verb, progress: Progress, hosts: Sequence[Host], aside: Sequence[str]) -> Iterator[str]:
    """Once hosts are out of service, a mirror or an address may be corrected in the inventory."""
    plan, forwards = progress.plan, verb != "rollback" and progress.phase == "apply"
    changes = [
        *(inputs.changed_policies(plan) if forwards else ()),
        *(inputs.changed_inventory(plan, hosts) if verb == "apply" else ()),
    ]
    advice = "plan again" if verb == "apply" else "put that back, or roll back and plan again"
    yield from (f"{change} since the plan was made; {advice}" for change in changes)
    yield from (f"--skip: no change is planned for {host}" for host in aside if host not in progress.records)
    known = {*(host.name for host in hosts), *aside, *progress.at("aside") * (verb != "rollback")}
    earlier = {host for wave in progress.waves[: progress.wave] for host in wave}.intersection(progress.at("done"))
    needed = [host for host, one in progress.records.items() if (host not in earlier if forwards else one.before)]
    gone = [] if changes else [host for host in needed if host not in known]
    yield from (f"{host} is no longer in the inventory; put it back, or give --skip {host}" for host in gone[:5])


def run(
    verb: Verb,
    planned: PlanFile,
    watcher: Watcher,
    settings: Settings,
    aside: Sequence[str],
    waivers: Sequence[str],
    confirm: Callable[[], None],
) -> None:
    plan, progress = planned.plan, watcher.journal.progress
    added = audit.load_waivers(waivers)
    with _where_it_was_planned(planned), audit.site_tables(plan.inputs.knowledge):
        source = replace(inputs.source_of(plan.inputs), stop=watcher.abort)
        source = replace(source, chosen=tuple(named_hosts(source)))
        if problems := [f"{planned.path}: {text}" for text in _refusals(verb, progress, named_hosts(source), aside)]:
            raise InputError(*problems)
        policies, accepted = inputs.policies_of(plan), [*audit.load_waivers(plan.inputs.waivers), *added]
        by_policy = {
            one.name: drain_for(one, policy, plan.id) for one, policy in zip(plan.policies, policies, strict=True)
        }
        drains = Drains({host.host: by_policy[host.policy or ""] for host in plan.hosts if host.action == "change"})
        machine = Machine(progress, watcher, AnsibleNodes(plan, source, policies, accepted), drains, watcher)
        confirm()
        if verb == "apply":
            machine.start(settings)
        elif verb == "rollback" and progress.phase == "apply":
            machine.turn_back(settings, progress.why if progress.state == "halted" else None, aside)
        else:
            machine.resume(settings, aside)
        with contextlib.closing(drains):
            machine.run()
