"""A rollout's plan, the entries of its journal, and its status."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gpupolicy.model.changes import LackingModules, Move, TaskChange
from gpupolicy.model.policy import Hooks, Ignored, Metrics, RolloutDefaults
from gpupolicy.model.survey import Survey

PLAN_FORMAT = "gpupolicy.plan/1"
JOURNAL_FORMAT = "gpupolicy.journal/1"
STATUS_FORMAT = "gpupolicy.rollout/1"
NOTIFICATION_FORMAT = "gpupolicy.event/1"

Waves = tuple[tuple[str, ...], ...]  # the first wave has the canaries
Phase = Literal["apply", "rollback"]
# A step is written down before it is taken, and each can be taken again without harm.
Step = Literal[
    "waiting",
    "draining",
    "emptying",
    "changing",
    "rebooting",
    "starting",
    "releasing",
    "done",
    "withdrawing",  # unchanged, and on its way back to waiting
    "skipping",
    "skipped",
    "failed",
    "aside",  # it failed, and the operator goes on without it
]
# What a journal records of the whole rollout.
RolloutEvent = Literal[
    "started",
    "resumed",
    "rollback",
    "opened",  # the next wave
    "taken_back",  # that opening, because the window closed before any host had started
    "paused",
    "canaries_passed",
    "halted",
    "finished",
    "window_closed",  # and hosts wait for it
    "window_opened",
    "notified",  # the notify hook has had the oldest event that it was owed
    "checked",  # the hosts were asked whether the journal lacks a change
]
# What it records of one host, besides the steps.
HostEvent = Literal[
    "promoted",  # to a canary
    "holding",  # it is drained outside its steps: it failed after its release, or the journal lacked the drain
    "marked",  # the scheduler has been told why it failed
    "freed",  # somebody else has put it back into service
    "noted",  # what a rollback will not undo
    "hook_started",
    "hook_ended",  # with `why`, it failed
    "found",  # its own record shows a change that the journal lacks
]
Event = RolloutEvent | HostEvent
HostHook = Literal["before_change", "before_reboot", "after_boot"]
DrainKind = Literal["slurm", "kubernetes", "commands", "none"]


@dataclass(frozen=True)
class Fault:
    """A result that fails, or is unknown."""

    rule: str
    status: Literal["fail", "unknown"]
    message: str
    subject: str | None = None
    observed: str | None = None
    cause: str | None = None
    is_set: bool = False  # it is about something that the rollout sets

    def __str__(self) -> str:
        if self.rule.startswith("rollout."):
            return self.message
        text = self.rule
        if self.status == "unknown":
            text += " is unknown"
        if self.subject and self.subject not in self.message:
            text += f" ({self.subject})"
        text += f": {self.message}"
        if self.observed not in (None, "none") and str(self.observed) not in self.message:
            text += f"; observed {self.observed}"
        return text


@dataclass(frozen=True)
class Condition:
    """What one audit says of a host."""

    versions: Mapping[str, str] = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()
    gpus: int = 0
    nics: int = 0
    error: str | None = None  # why it was not assessed
    has_operator: bool = False  # a GPU Operator loads its driver
    metrics: Metrics = field(default_factory=dict)
    gpu_links: Mapping[str, int] = field(default_factory=dict)  # the active links of each device without partitions
    waived_modules: tuple[str, ...] = ()  # the next kernel lacks them, and a waiver accepts that
    revision: int = 1  # of the evidence. An earlier release's audit lacks the rules that need a later one


@dataclass(frozen=True)
class Settings:
    """The limits of a rollout. Times are in seconds."""

    max_unavailable: int = int(RolloutDefaults.max_unavailable.value)
    soak: float = RolloutDefaults.soak
    pause: bool = RolloutDefaults.pause
    rollback_on_halt: bool = False
    drain_timeout: float = RolloutDefaults.drain_timeout
    reboot_timeout: float = RolloutDefaults.reboot_timeout
    services_timeout: float = RolloutDefaults.services_timeout
    window: tuple[str, ...] = ()  # from the command line, in place of each policy's own
    wait: bool = True  # for a closed window. Otherwise the rollout pauses
    hooks: bool = True
    ignore: Ignored = field(default_factory=Ignored)  # from the command line, besides each policy's own


@dataclass(frozen=True)
class Inputs:
    """The options of `rollout plan`, as typed. Paths start from `directory`, and that from the plan's own folder."""

    directory: str = "."
    policies: tuple[str, ...] = ()
    inventories: tuple[str, ...] = ()
    limit: str | None = None
    hosts: str | None = None
    rack_variable: str | None = None
    become: bool = False
    forks: int | None = None
    timeout: float | None = None
    extra_vars: tuple[str, ...] = ()
    waivers: tuple[str, ...] = ()
    knowledge: tuple[str, ...] = ()


@dataclass(frozen=True)
class PolicyFile:
    """One file of a policy, as it was when the plan was made."""

    path: str
    text: str


@dataclass(frozen=True)
class PlannedPolicy:
    """A policy with its whole text, so that a rollback does not depend on files that have been changed since."""

    name: str
    drain: DrainKind
    files: tuple[PolicyFile, ...]  # in the order in which they merge
    window: tuple[str, ...] = ()
    hooks: Hooks = field(default_factory=Hooks)
    ignore: Ignored = field(default_factory=Ignored)


@dataclass(frozen=True)
class PlannedHost:
    """What a plan does to one host."""

    host: str
    action: Literal["change", "compliant", "left_out"]
    policy: str | None = None
    hardware_class: str = ""
    rack: str | None = None
    why: str | None = None  # why it is left out
    reboot: str | None = None  # why it will be rebooted
    packages: tuple[Move, ...] = ()
    irreversible: str | None = None  # why a rollback could not get the old packages
    not_undone: tuple[str, ...] = ()  # what a rollback does not undo
    changes: tuple[TaskChange, ...] = ()
    condition: Condition = field(default_factory=Condition)
    busy: bool = False
    notes: tuple[str, ...] = ()  # of the roles, such as the family of the driver's packages
    lacking_modules: tuple[LackingModules, ...] = ()


@dataclass(frozen=True)
class Plan:
    """The content of a plan's file."""

    id: str
    tool_version: str
    created_at: str
    settings: Settings
    waves: Waves
    inputs: Inputs
    digests: Mapping[str, str]  # of the inventory, and of each file of variables
    policies: tuple[PlannedPolicy, ...]
    hosts: tuple[PlannedHost, ...]

    @property
    def exit_code(self) -> int:
        """Return 3 if a host is left out, or else 0."""
        if any(host.action == "left_out" for host in self.hosts):
            return 3
        return 0


@dataclass(frozen=True)
class Entry:
    """One line of a journal."""

    at: float  # seconds since 1970
    what: Step | Event
    host: str | None = None
    why: str | None = None
    boot: str | None = None
    services: tuple[str, ...] = ()
    condition: Condition | None = None
    caused: tuple[Fault, ...] = ()
    notes: tuple[str, ...] = ()
    settings: Settings | None = None
    waves: Waves | None = None
    aside: tuple[str, ...] = ()
    survey: Survey | None = None  # from before the host's change
    hook: HostHook | Literal["notify"] | None = None
    waived_modules: tuple[str, ...] = ()
    unanswered: Mapping[str, str] | None = None  # the hosts that could not be checked, each with the reason


@dataclass(frozen=True)
class Notification:
    """What the notify hook gets. After a crash it may get the same one again, with the same `number`."""

    plan: str
    number: int
    event: Step | Event
    at: str
    phase: Phase
    host: str | None
    why: str | None
    wave: int
    waves: int
    hosts: Mapping[str, int]  # how many are at each step
    text: str = ""  # all of it as one line, for people


@dataclass(frozen=True)
class WindowStatus:
    """The windows of some hosts that have not started yet."""

    windows: tuple[str, ...]
    is_open: bool
    opens_at: str | None = None  # in UTC
    opens_at_local: str | None = None  # as the window's own clock shows it


@dataclass(frozen=True)
class HostStatus:
    """Where one host stands in a rollout, with its audits from before and after."""

    host: str
    step: Step | Literal["compliant", "left_out", "untouched", "unchecked"]
    wave: int | None = None
    why: str | None = None
    out_of_service: bool = False
    changed: bool = False  # it was changed, and not rolled back since
    rebooted: bool = False
    before: Condition | None = None
    after: Condition | None = None
    caused: tuple[Fault, ...] = ()
    earlier: tuple[Fault, ...] = ()  # the faults that were there before, and still are
    fixed: tuple[Fault, ...] = ()
    not_undone: tuple[str, ...] = ()


@dataclass(frozen=True)
class Status:
    """Where a rollout stands."""

    plan: str
    phase: Phase
    state: Literal["planned", "running", "interrupted", "paused", "halted", "finished"]
    why: str | None
    halted_for: str | None  # the halt that led to the rollback
    wave: int
    waves: int
    started_at: str | None
    updated_at: str | None
    settings: Settings
    hosts: tuple[HostStatus, ...]
    windows: tuple[WindowStatus, ...] = ()
    notify_errors: tuple[str, ...] = ()  # each different one

    @property
    def exit_code(self) -> int:
        """Return 1 after a halt, 3 if the rollout is not finished or went on without a host, or else 0."""
        if self.state == "halted" or (self.halted_for and self.settings.rollback_on_halt):
            return 1
        passed_over = any(host.step in ("skipped", "aside", "left_out", "unchecked") for host in self.hosts)
        if self.state != "finished" or passed_over:
            return 3
        return 0
