"""Drains with the site's own commands, or not at all. Neither can tell who drained a host, so the journal decides."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from threading import Event, Thread

from gpupolicy.collector.transports import process
from gpupolicy.model.policy import DrainCommands
from gpupolicy.rollout.ports import Claim, DrainProgress, DrainState, SchedulerError

_RELEASE_TIMEOUT_S = 600
_LAST_HOLD_WAIT_S = 30
_POLL_WAIT_S = 0.2


class _Command(Thread):
    """One of the site's commands, which starts at once and runs in the background."""

    def __init__(self, argv: Sequence[str], host: str, reason: str, timeout_s: float) -> None:
        super().__init__(daemon=True)
        values = {"host": host, "reason": reason}
        # In one pass, so that a host's name that contains "{reason}" stays as it is.
        self._argv = [re.sub(r"\{(host|reason)\}", lambda found: values[found[1]], word) for word in argv]
        self._timeout_s = timeout_s
        self._cancelled = Event()
        self.error: str | None = "it did not finish"
        self.start()

    def run(self) -> None:
        """Run the command to its end, and set `error` to why it failed, or to None."""
        answer = process.run(self._argv, b"", self._timeout_s, self._cancelled)
        self.error = process.complaint(self._argv[0], answer)

    def cancel(self) -> None:
        """End the command, and wait until it has ended."""
        self._cancelled.set()
        self.join()


class Commands:
    """The `Drain` for a policy's own commands. With None for the commands, every host is empty at once."""

    def __init__(self, commands: DrainCommands | None) -> None:
        self._commands = commands
        self._draining: dict[str, _Command] = {}

    def states(self, hosts: Mapping[str, Claim]) -> Mapping[str, DrainState]:
        """Return what the journal says of each host."""
        states = {}
        for host, claim in hosts.items():
            if claim == "none":
                states[host] = DrainState("nobody")
            else:
                states[host] = DrainState("us")
        return states

    def hold(self, host: str, reason: str, is_last: bool = False) -> None:
        """Start the drain command. If the controller is about to end, give the command some time first."""
        if not self._commands:
            return
        command = self._start_drain(self._commands, host, reason)
        if is_last:
            command.join(_LAST_HOLD_WAIT_S)

    def empty(self, hosts: Sequence[str]) -> Mapping[str, DrainProgress]:
        """Return how far each host's drain command is. A command that an earlier controller started is run again."""
        return {host: self._progress(host) for host in hosts}

    def release(self, host: str) -> None:
        """Run the release command, and wait for it."""
        self._cancel_drain(host)
        if not self._commands:
            return
        command = _Command(self._commands.release, host, "", _RELEASE_TIMEOUT_S)
        command.join()
        if command.error:
            raise SchedulerError(f"the release command failed for {host}: {command.error}")

    def close(self) -> None:
        """End the drain commands that are still running."""
        for host in list(self._draining):
            self._cancel_drain(host)

    def _progress(self, host: str) -> DrainProgress:
        if not self._commands:
            return DrainProgress()
        command = self._draining.get(host) or self._start_drain(self._commands, host, "updating")
        command.join(_POLL_WAIT_S)
        if command.is_alive():
            return DrainProgress(remaining="its drain command is still running")
        if command.error:
            return DrainProgress(error=f"its drain command failed, and may have left it drained: {command.error}")
        return DrainProgress()

    def _start_drain(self, commands: DrainCommands, host: str, reason: str) -> _Command:
        self._cancel_drain(host)
        safe_reason = _without_shell_characters(f"gpupolicy: {reason}")
        self._draining[host] = _Command(commands.drain, host, safe_reason, float("inf"))
        return self._draining[host]

    def _cancel_drain(self, host: str) -> None:
        if host in self._draining:
            self._draining.pop(host).cancel()


def _without_shell_characters(reason: str) -> str:
    """Return a short reason that is safe in a shell. It quotes what a node said, and a site's command may use it."""
    words = re.sub(r"[^A-Za-z0-9 .,:/=%+_-]", " ", reason).split()
    return " ".join(words)[:200]
