"""The rollout as a whole: the limit on hosts out of service, the waves and their gates, halts and pauses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpupolicy.model.rollout import Condition, Fault, Settings, Waves
from gpupolicy.model.units import count_of
from gpupolicy.rollout import gate, waves
from gpupolicy.rollout.ports import Clock, Drain, DrainState, LiveStatus, Log, Nodes, SchedulerError
from gpupolicy.rollout.progress import ACTIVE, Progress
from gpupolicy.rollout.steps import UNEXPECTED_REBOOT, Steps, stopped_services

_LONGEST_POLL_S = 30
_SCHEDULER_TRIES = 6  # in a row, over about half a minute
_GATE_RETRY_DELAYS_S = (10, 30)  # before a host that was silent or not yet ready at a gate is asked again


class StoppedError(Exception):
    """The operator asked for a stop."""


class _Verdict(NamedTuple):
    """What a wave's gate found on one host."""

    caused: tuple[Fault, ...]
    after: Condition

    def is_worth_retrying(self) -> bool:
        """Say whether the host's only faults are that it was silent or not yet ready."""
        rules = {fault.rule for fault in self.caused}
        return bool(rules) and rules <= {gate.SILENT, gate.UNREADY}


class Machine:
    """The state machine. Call `start`, `resume` or `turn_back`, and then `run`."""

    def __init__(self, progress: Progress, log: Log, nodes: Nodes, drain: Drain, clock: Clock) -> None:
        self.progress = progress
        self.log = log
        self.nodes = nodes
        self.drain = drain
        self.clock = clock
        self.steps = Steps(progress, log, nodes, drain, clock)

    def start(self, settings: Settings) -> None:
        """Record that the rollout starts."""
        self.steps.write("started", settings=settings)

    def resume(self, settings: Settings, aside: Sequence[str] = ()) -> None:
        """Record that the rollout goes on without the hosts `aside`. After its end, skipped hosts get another turn."""
        new_waves = None
        if self.progress.state == "finished":
            new_waves = self._waves_of_skipped_hosts(aside)
        self.steps.write("resumed", settings=settings, aside=tuple(aside), waves=new_waves)

    def turn_back(self, settings: Settings, why: str | None, aside: Sequence[str] = ()) -> None:
        """Record that the rollback starts. Hosts that are out of service anyway go first."""
        progress = self.progress
        changed = [host for host, record in progress.records.items() if record.changed and host not in aside]
        first = [host for host in changed if host in progress.held]
        first += waves.one_of_each_class(changed, progress.classes, covered=first)
        new_waves = waves.narrowed(progress.plan.waves, changed, first)
        self.steps.write("rollback", why=why, settings=settings, waves=new_waves, aside=tuple(aside))

    def run(self) -> None:
        """Work until the rollout has finished, halted or paused."""
        refusals = 0
        while self.progress.state == "running":
            written = self.steps.written
            try:
                self._work_on_wave()
                self._conclude_wave()
            except StoppedError:
                self.steps.write("paused", why="it was interrupted")
            except SchedulerError as error:
                if self.steps.written > written:  # there was progress since the last refusal
                    refusals = 0
                refusals += 1
                if refusals == _SCHEDULER_TRIES:
                    self.steps.write("paused", why=str(error))
                else:
                    self.log.say(f"{error}; trying again")
                    self.clock.sleep(2 ** (refusals - 1))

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

    def _raise_if_stopped(self) -> None:
        if self.clock.stopped():
            raise StoppedError

    # One wave

    def _work_on_wave(self) -> None:
        """Take the open wave as far as it goes, and return when no host is under way."""
        poll_s = 1.0
        while True:
            written = self.steps.written
            self._advance_each_step()
            if self.steps.written > written:
                poll_s = 1
            elif self.progress.at(*ACTIVE):
                poll_s = min(poll_s * 1.5, _LONGEST_POLL_S)
                self.clock.sleep(poll_s)
            else:
                return

    def _advance_each_step(self) -> None:
        """Give every step one turn. Later steps come first, so that a failure is seen early.

        After a failure no further host is changed. The hosts that are changed already go on to their audit.
        """
        progress = self.progress
        steps = self.steps
        self._advance(steps.rebooting, progress.at("rebooting"))
        self._advance(steps.starting, progress.at("starting"))
        if progress.has_failures():
            self._advance(self._withdraw, progress.at("draining", "emptying"))
        self._advance(steps.leaving, progress.at("releasing", "skipping", "withdrawing"))
        if not progress.has_failures():
            self._advance(self._promote, self._replacement_canaries())
            self._advance(steps.admit, self._admissible())
        if not progress.has_failures():
            self._advance(steps.draining, progress.at("draining"))
        if not progress.has_failures():
            self._advance(steps.emptying, progress.at("emptying"))
        self._advance(steps.changing, progress.at("changing"))

    def _advance(self, step: Callable[[Sequence[str]], None], hosts: Sequence[str]) -> None:
        self._raise_if_stopped()
        if hosts:
            step(hosts)

    def _withdraw(self, hosts: Sequence[str]) -> None:
        for host in hosts:
            self.steps.write("withdrawing", host)

    def _promote(self, hosts: Sequence[str]) -> None:
        for host in hosts:
            self.steps.write("promoted", host)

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

    def _admissible(self) -> list[str]:
        """Return the waiting hosts that may start: those that are drained already, and as many more as fit."""
        progress = self.progress
        waiting = progress.in_wave("waiting")
        if progress.unproven:
            waiting = [host for host in waiting if host in progress.unproven]
        drained = [host for host in waiting if host in progress.held]
        in_service = [host for host in waiting if host not in progress.held]
        return drained + in_service[: progress.room()]

    # The end of a wave

    def _conclude_wave(self) -> None:
        """Halt, pause, open the next wave or finish. No host is under way."""
        progress = self.progress
        if progress.has_failures():
            self._halt()
            return
        if progress.in_wave("waiting"):
            if not self._free_returned_hosts():
                why = "hosts that failed are still drained, and leave no room; raise --max-unavailable"
                self.steps.write("paused", why=why)
            return
        if self._canaries_are_done():
            self._soak()
        self._audit_wave_again()
        if progress.has_failures():
            return
        if not any(progress.waves[progress.wave + 1 :]):
            self.steps.write("finished")
        elif self._canaries_are_done() and progress.settings.pause and not progress.approved:
            self.steps.write("canaries_passed", why="the canaries have passed, and it waits for approval")
        else:
            self.steps.write("opened")

    def _canaries_are_done(self) -> bool:
        progress = self.progress
        return progress.phase == "apply" and progress.wave == 0 and bool(progress.in_wave("done"))

    def _free_returned_hosts(self) -> bool:
        """Stop counting the hosts that somebody has put back into service. Say whether there were any."""
        any_returned = False
        for host, state in self.steps.drain_states(sorted(self.progress.held)).items():
            if state.holder == "nobody" and not state.unready:
                self.steps.write("freed", host)
                any_returned = True
        return any_returned

    def _soak(self) -> None:
        """Let the canaries run jobs, from the time when the last of them was released."""
        progress = self.progress
        released_at = max(progress.records[host].since for host in progress.in_wave("done"))
        end = released_at + progress.settings.soak
        remaining_s = end - self.clock.now()
        if remaining_s > 0:
            self.log.say(f"the canaries soak for another {remaining_s:.0f} s")
        while remaining_s > 0:
            self.clock.sleep(min(remaining_s, 600))
            self._raise_if_stopped()
            remaining_s = end - self.clock.now()

    def _audit_wave_again(self) -> None:
        """Run the wave's gate, and record a failure for each changed host that does not pass it."""
        hosts = self.progress.in_wave("done")
        if not hosts:
            return
        self.log.say(f"gate: auditing the wave's {count_of(len(hosts), 'changed host')} again")
        verdicts = self._verdicts(hosts)
        for delay_s in _GATE_RETRY_DELAYS_S:
            to_retry = [host for host, verdict in verdicts.items() if verdict.is_worth_retrying()]
            if to_retry:
                self.clock.sleep(delay_s)
                verdicts.update(self._verdicts(to_retry))
        for host, verdict in verdicts.items():
            if verdict.caused:
                self.steps.fail_for(host, verdict.caused, verdict.after)

    def _verdicts(self, hosts: Sequence[str]) -> dict[str, _Verdict]:
        states = self.steps.drain_states(hosts)
        conditions = self.nodes.audit(hosts)
        statuses = self.nodes.live_status(hosts)
        return {host: self._verdict(host, conditions[host], statuses[host], states[host]) for host in hosts}

    def _verdict(self, host: str, after: Condition, status: LiveStatus, state: DrainState) -> _Verdict:
        """Compare a host's audits, and look for what an audit cannot see.

        A crash wipes the errors that an audit would find, and the site's health check may have drained the host.
        """
        record = self.progress.records[host]
        if status.error:
            after = Condition(error=status.error)
        before = gate.under_load(record.baseline(), self.progress.planned[host].condition)
        caused = list(gate.caused(before, after, self.progress.phase))
        if not after.error:
            if status.boot != record.boot:
                caused.append(Fault(gate.OUT_OF_ORDER, "fail", UNEXPECTED_REBOOT))
            stopped = stopped_services(record, status)
            if stopped:
                caused.append(Fault(gate.OUT_OF_ORDER, "fail", stopped))
            if state.holder == "other":
                caused.append(Fault(gate.OUT_OF_ORDER, "fail", state.why))
        if state.unready:
            caused.append(Fault(gate.UNREADY, "fail", state.unready))
        return _Verdict(tuple(caused), after)

    def _halt(self) -> None:
        """Halt or start the rollback. A host that failed after its release is drained again, if there is room."""
        progress = self.progress
        failed = progress.at("failed")
        for host in failed:
            record = progress.records[host]
            if record.unfit and not record.held and progress.room() > 0:
                self.steps.write("holding", host)
            if record.held and not record.marked:
                self.drain.hold(host, f"failed: {record.why}", is_last=True)
                self.steps.write("marked", host)
        why = f"{failed[0]}: {progress.records[failed[0]].why}"
        if len(failed) > 1:
            why += f"; {len(failed) - 1} more failed"
        if progress.settings.rollback_on_halt and progress.phase == "apply":
            self.turn_back(progress.settings, why)
        else:
            self.steps.write("halted", why=why)
