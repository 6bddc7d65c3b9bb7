"""The rollout as a whole: the limit on hosts out of service, the waves, halts and pauses."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpupolicy.model.rollout import Settings, Waves
from gpupolicy.rollout import hooks, journal_check, wave_gate, waves, windows
from gpupolicy.rollout.context import Context, StoppedError
from gpupolicy.rollout.ports import Clock, Drain, Log, Nodes, SchedulerError
from gpupolicy.rollout.progress import ACTIVE, Progress
from gpupolicy.rollout.steps.changing import changing, rebooting
from gpupolicy.rollout.steps.draining import admit, draining, leaving, withdraw
from gpupolicy.rollout.steps.emptying import emptying
from gpupolicy.rollout.steps.starting import starting

_LONGEST_POLL_S = 30
_SCHEDULER_TRIES = 6  # in a row, over about half a minute


class Machine:
    """The state machine. Call `start`, `resume` or `turn_back`, and then `run`."""

    def __init__(self, progress: Progress, log: Log, nodes: Nodes, drain: Drain, clock: Clock) -> None:
        self.progress = progress
        self.context = Context(progress, log, nodes, drain, clock)

    def start(self, settings: Settings) -> None:
        """Record that the rollout starts."""
        self.context.write("started", settings=settings)

    def resume(self, settings: Settings, aside: Sequence[str] = ()) -> None:
        """Record that the rollout goes on without the hosts `aside`. After its end, skipped hosts get another turn."""
        new_waves = None
        if self.progress.state == "finished":
            new_waves = self._waves_of_skipped_hosts(aside)
        self.context.write("resumed", settings=settings, aside=tuple(aside), waves=new_waves)

    def turn_back(self, settings: Settings, why: str | None, aside: Sequence[str] = ()) -> None:
        """Record that the rollback starts. Hosts that are out of service anyway go first."""
        progress = self.progress
        changed = [host for host, record in progress.records.items() if record.changed and host not in aside]
        first = [host for host in changed if host in progress.held]
        first += waves.one_of_each_class(changed, progress.classes, covered=first)
        new_waves = waves.narrowed(progress.plan.waves, changed, first)
        self.context.write("rollback", why=why, settings=settings, waves=new_waves, aside=tuple(aside))

    def run(self) -> None:
        """Work until the rollout has finished, halted or paused."""
        self.context.has_waited_for_window = False
        refusals = 0
        while self.progress.state == "running":
            hooks.notify(self.context)
            written = self.context.written
            try:
                self._work_on_wave()
                self._conclude_wave()
            except StoppedError:
                self.context.write("paused", why="it was interrupted")
            except SchedulerError as error:
                if self.context.written > written:  # there was progress since the last refusal
                    refusals = 0
                refusals += 1
                if refusals == _SCHEDULER_TRIES:
                    self.context.write("paused", why=str(error))
                else:
                    self.context.log.say(f"{error}; trying again")
                    self.context.clock.sleep(2 ** (refusals - 1))
        hooks.notify(self.context)

    def _waves_of_skipped_hosts(self, aside: Sequence[str]) -> Waves:
        progress = self.progress
        skipped = self._best_canaries_first([host for host in progress.at("skipped") if host not in aside])
        canaries = []
        if progress.plan.waves[0]:
            canaries = waves.one_of_each_class(skipped, progress.classes, covered=progress.at("done"))
        held = [host for host in skipped if host in progress.held and host not in canaries]
        return waves.narrowed(progress.plan.waves, skipped, canaries + held)

    def _best_canaries_first(self, hosts: Sequence[str]) -> list[str]:
        return sorted(hosts, key=lambda host: waves.drawbacks(self.progress.planned[host]))

    # One wave

    def _work_on_wave(self) -> None:
        """Take the open wave as far as it goes, and return when no host is under way."""
        poll_s = 1.0
        while True:
            written = self.context.written
            self._advance_each_step()
            if self.context.written > written:
                poll_s = 1
            elif self.progress.at(*ACTIVE):
                poll_s = min(poll_s * 1.5, _LONGEST_POLL_S)
                self.context.clock.sleep(poll_s)
            else:
                return

    def _advance_each_step(self) -> None:
        """Give every step one turn. Later steps come first, so that a failure is seen early.

        After a failure no further host is changed. The hosts that are changed already go on to their audit.
        """
        progress = self.progress
        self._advance(rebooting, progress.at("rebooting"))
        self._advance(starting, progress.at("starting"))
        if progress.has_failures():
            self._advance(withdraw, progress.at("draining", "emptying"))
        self._advance(leaving, progress.at("releasing", "skipping", "withdrawing"))
        if not progress.has_failures():
            for host in self._replacement_canaries():
                self.context.write("promoted", host)
            self._advance(admit, self._admissible())
        if not progress.has_failures():
            self._advance(draining, progress.at("draining"))
        if not progress.has_failures():
            self._advance(emptying, progress.at("emptying"))
        self._advance(changing, progress.at("changing"))

    def _advance(self, step: Callable[[Context, Sequence[str]], None], hosts: Sequence[str]) -> None:
        self.context.raise_if_stopped()
        if hosts:
            step(self.context, hosts)
            hooks.notify(self.context)

    def _replacement_canaries(self) -> list[str]:
        """Return hosts to take the place of canaries that were skipped or set aside, which prove nothing."""
        progress = self.progress
        if progress.wave > 0:
            return []
        lacking = progress.canaries.copy()
        for host in progress.waves[0]:
            if progress.records[host].step not in ("skipped", "aside"):
                lacking[progress.classes[host]] -= 1
        if all(count <= 0 for count in lacking.values()):
            return []
        later_hosts = []
        for wave in progress.waves[1:]:
            later_hosts += wave
        replacements = []
        for host in self._best_canaries_first(later_hosts):
            hardware_class = progress.classes[host]
            if lacking[hardware_class] > 0 and progress.records[host].step == "waiting":
                lacking[hardware_class] -= 1
                replacements.append(host)
        return replacements

    def _next_in_line(self) -> list[str]:
        """Return the waiting hosts of the open wave. If some have failed before, return only those."""
        waiting = self.progress.in_wave("waiting")
        if self.progress.unproven:
            return [host for host in waiting if host in self.progress.unproven]
        return waiting

    def _admissible(self) -> list[str]:
        """Return the hosts that may start: those that are drained already, and as many more as fit in their window."""
        progress = self.progress
        waiting = windows.may_start(self.context, self._next_in_line())
        drained = [host for host in waiting if host in progress.held]
        in_service = [host for host in waiting if host not in progress.held]
        return drained + in_service[: progress.room()]

    # The end of a wave

    def _conclude_wave(self) -> None:
        """Halt, pause, wait for a window, open the next wave or finish. No host is under way."""
        progress = self.progress
        if progress.has_failures():
            self._halt()
            return
        if progress.in_wave("waiting"):
            if progress.is_wave_untouched and not windows.may_start(self.context, self._next_in_line()):
                self.context.write("taken_back")  # so that the gate runs again after the wait
            elif progress.room() and self._next_in_line():
                windows.wait_for(self.context, self._next_in_line())
            elif not self._free_returned_hosts():
                why = "hosts that failed are still drained, and leave no room; raise --max-unavailable"
                self.context.write("paused", why=why)
            return
        if self._canaries_are_done():
            self._soak()
        wave_gate.audit_again(self.context)
        if progress.has_failures():
            return
        later_waves = [wave for wave in progress.waves[progress.wave + 1 :] if wave]
        if not later_waves:
            self.context.write("finished")
        elif self._canaries_are_done() and progress.settings.pause and not progress.approved:
            self.context.write("canaries_passed", why="the canaries have passed, and it waits for approval")
        elif not windows.wait_for(self.context, later_waves[0]):  # after a wait, the gate runs again
            self.context.write("opened")

    def _canaries_are_done(self) -> bool:
        progress = self.progress
        return progress.phase == "apply" and progress.wave == 0 and bool(progress.in_wave("done"))

    def _free_returned_hosts(self) -> bool:
        """Stop counting the hosts that somebody has put back into service. Say whether there were any."""
        any_returned = False
        for host, state in self.context.drain_states(sorted(self.progress.held)).items():
            if state.holder == "nobody" and not state.unready:
                self.context.write("freed", host)
                any_returned = True
        return any_returned

    def _soak(self) -> None:
        """Let the canaries run jobs, from the time when the last of them was released."""
        progress = self.progress
        released_at = max(progress.records[host].since for host in progress.in_wave("done"))
        end = released_at + progress.settings.soak
        remaining_s = end - self.context.clock.now()
        if remaining_s > 0:
            self.context.log.say(f"the canaries soak for another {remaining_s:.0f} s")
        self.context.sleep_until(end)

    def _halt(self) -> None:
        """Halt or start the rollback. A host that failed after its release is drained again, if there is room."""
        progress = self.progress
        failed = progress.at("failed")
        for host in failed:
            record = progress.records[host]
            if record.unfit and not record.held and progress.room() > 0:
                self.context.write("holding", host)
            if record.held and not record.marked:
                self.context.drain.hold(host, f"failed: {record.why}", is_last=True)
                self.context.write("marked", host)
        why = f"{failed[0]}: {progress.records[failed[0]].why}"
        if len(failed) > 1:
            why += f"; {len(failed) - 1} more failed"
        if progress.settings.rollback_on_halt and progress.phase == "apply":
            gaps = journal_check.find_gaps(self.context, journal_check.unchanged_hosts(self.context))
            journal_check.write_gaps(self.context, gaps)
            self.turn_back(progress.settings, why)
        else:
            self.context.write("halted", why=why)
