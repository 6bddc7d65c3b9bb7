"""What a rollout's journal says of one host."""

from __future__ import annotations

from dataclasses import dataclass, field

from gpupolicy.model.rollout import Condition, Entry, Fault, HostHook, Step
from gpupolicy.model.survey import Survey
from gpupolicy.rollout.ports import Claim
from gpupolicy.rules.findings import unique


@dataclass
class Record:
    """What the journal says of one host."""

    step: Step = "waiting"
    since: float = 0
    why: str | None = None
    work: Step = "changing"  # the step at which it goes on, once it is drained and empty
    held: bool = False  # it is out of service, and counts against max_unavailable
    unfit: bool = False  # it was changed or has failed the gate, and has not passed since: it is never released
    marked: bool = False  # the scheduler has been told why it failed
    changed: bool = False  # in this phase
    rebooted: bool = False  # in this phase
    boot: str = ""
    services: tuple[str, ...] = ()
    before: Condition | None = None  # from just before its first change
    after: Condition | None = None
    caused: tuple[Fault, ...] = ()
    notes: tuple[str, ...] = ()
    survey: Survey | None = None  # from just before its first change. The journals of earlier releases have none
    waived_modules: tuple[str, ...] = ()  # it was rebooted under a waiver, although it would lose them
    first_boot: str = ""  # in which this phase began to change it
    hooks_done: dict[str, str] = field(default_factory=dict)  # the boot in which each succeeded, in this phase
    failed_hook: str | None = None  # the last hook that ran, if it failed

    @property
    def claim(self) -> Claim:
        """Return what a drain needs to know of the host."""
        if not self.held:
            return "none"
        if self.changed or self.unfit:
            return "changed"
        return "held"

    def baseline(self) -> Condition:
        """Return the audit from before the change, or an empty one if there was none."""
        return self.before or Condition()

    def earlier_modules(self) -> tuple[str, ...]:
        """Return the out-of-tree modules that were loaded before the change."""
        if self.survey is None:
            return ()
        return tuple(self.survey.modules)

    def take(self, step: Step, entry: Entry) -> None:
        """Apply the entry of a step. `Progress` sets `step` itself afterwards."""
        if step == "failed":
            self.marked = False
            # These hooks must run again, because a repair of the host may undo their work.
            self.hooks_done.pop("before_change", None)
            self.hooks_done.pop("before_reboot", None)
            self.unfit = self.unfit or self.changed
        elif step == "draining":
            self.held = True
        elif step in ("done", "skipped", "waiting"):
            self.held = self.held and self.unfit
        elif step == "releasing":
            self.unfit = False
        elif step in ("changing", "rebooting", "starting"):
            if self.step == "rebooting" and step == "starting":
                self.rebooted = True
            self.work = step
            self.changed = True
            self.unfit = True

        if step == "changing" and self.before is None:
            self.before = entry.condition
            self.services = entry.services
            self.survey = entry.survey
        elif entry.condition:
            self.after = entry.condition
        self.since = entry.at
        self.why = entry.why
        self.caused = entry.caused
        self.boot = entry.boot or self.boot
        self.waived_modules += entry.waived_modules
        if step == "changing":
            self.first_boot = self.first_boot or self.boot
        self.take_notes(entry)

    def take_notes(self, entry: Entry) -> None:
        """Add an entry's notes, each once."""
        self.notes = tuple(unique(self.notes + entry.notes))

    def take_hook_end(self, entry: Entry) -> None:
        """Apply the end of a hook. The time that it took does not count against the host's step."""
        assert entry.hook
        self.since = entry.at
        self.failed_hook = None
        if entry.why:
            self.failed_hook = entry.hook
        else:
            self.hooks_done[entry.hook] = self.boot

    def take_found_change(self, entry: Entry) -> None:
        """Apply a change that only the host's own record shows. Nothing says that the host has passed the gate."""
        assert entry.condition
        self.before = entry.condition
        self.survey = entry.survey
        self.unfit = True
        self.why = entry.why

    def needs_hook(self, name: HostHook) -> bool:
        """Say whether a hook is still to run. after_boot runs only in a new boot."""
        if name == "after_boot" and self.boot == self.first_boot:
            return False
        return self.hooks_done.get(name) != self.boot

    def turn_back(self) -> None:
        """Forget what belongs to the phase that has ended."""
        self.work = "changing"
        self.changed = False
        self.rebooted = False
        self.why = None
        self.caused = ()
        self.waived_modules = ()
        self.first_boot = ""
        self.hooks_done = {}
        if self.failed_hook == "before_change":  # the roles never ran, and the same failure must not block the rollback
            self.hooks_done["before_change"] = self.boot
