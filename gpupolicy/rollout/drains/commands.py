"""The site's own commands, or none. Neither can be asked who holds a host, so the journal's word is taken."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from threading import Event, Thread

from gpupolicy.collector.transports import process
from gpupolicy.model.policy import DrainCommands
from gpupolicy.rollout.ports import Claim, Emptiness, SchedulerError, Standing

_SECONDS = 600  # for a release


class _Run(Thread):
    def __init__(self, argv: Sequence[str], host: str, reason: str, seconds: float) -> None:
        super().__init__(daemon=True)
        values = {"host": host, "reason": reason}
        self.argv = [re.sub(r"\{(host|reason)\}", lambda found: values[found[1]], word) for word in argv]
        self.seconds, self.stop = seconds, Event()
        self.error: str | None = "it did not finish"
        self.start()

    def run(self) -> None:
        self.error = process.complaint(self.argv[0], process.run(self.argv, b"", self.seconds, self.stop))

    def end(self) -> None:
        self.stop.set()
        self.join()


class Commands:
    def __init__(self, commands: DrainCommands | None) -> None:
        self._commands = commands
        self._runs: dict[str, _Run] = {}

    def standing(self, hosts: Mapping[str, Claim]) -> Mapping[str, Standing]:
        return {host: Standing("nobody" if claim == "none" else "us") for host, claim in hosts.items()}

    def _drain(self, commands: DrainCommands, host: str, reason: str) -> _Run:
        self._forget(host)
        self._runs[host] = _Run(commands.drain, host, _harmless(f"gpupolicy: {reason}"), float("inf"))
        return self._runs[host]

    def _forget(self, host: str) -> None:
        if run := self._runs.pop(host, None):
            run.end()

    def hold(self, host: str, reason: str) -> None:
        if self._commands:
            self._drain(self._commands, host, reason).join(30 if reason.startswith("failed") else 0)

    def empty(self, hosts: Sequence[str]) -> Mapping[str, Emptiness]:
        """A command that an earlier controller started is run again."""
        found = dict.fromkeys(hosts, Emptiness())
        for host in hosts if self._commands else ():
            assert self._commands
            run = self._runs.get(host) or self._drain(self._commands, host, "updating")
            run.join(0.2)
            error = run.error and f"its drain command failed, and may have left it drained: {run.error}"
            found[host] = Emptiness("its drain command is still running") if run.is_alive() else Emptiness(None, error)
        return found

    def release(self, host: str) -> None:
        self._forget(host)
        if self._commands:
            (run := _Run(self._commands.release, host, "", _SECONDS)).join()
            if run.error:
                raise SchedulerError(f"the release command failed for {host}: {run.error}")

    def close(self) -> None:
        for host in list(self._runs):
            self._forget(host)


def _harmless(reason: str) -> str:
    """A reason quotes what a node said, and a site's command may hand it to a shell."""
    return " ".join(re.sub(r"[^A-Za-z0-9 .,:/=%+_-]", " ", reason).split())[:200]
