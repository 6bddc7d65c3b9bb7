"""What every fleet transport is given, and the promise that they all keep: one snapshot for each host."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from gpupolicy.collector.inventory import Host
from gpupolicy.collector.transports import payload
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import answers
from gpupolicy.storage.answers import Answer


@dataclass(frozen=True)
class Fleet:
    hosts: Sequence[Host]
    request: Mapping[str, Any]
    inventories: Sequence[str] = ()
    forks: int = 32
    become: bool = False
    stop: Event = field(default_factory=Event)  # set it to end the run and keep what was gathered
    script: bytes | None = None  # to run through Ansible in place of the probe

    @property
    def seconds(self) -> float:
        """How long one host may take."""
        return payload.timeout_of(self.request) + payload.STARTUP_TIMEOUT_S


Transport = Callable[[Fleet], Iterable[tuple[str, Answer]]]


def collect(fleet: Fleet, transport: Transport) -> Iterator[Snapshot]:
    """In the order in which the hosts answer. One that the transport never mentions is not assessed."""
    waiting = {host.name: host for host in fleet.hosts}
    for name, answer in transport(fleet):
        if host := waiting.pop(name, None):
            snapshot = answers.snapshot_of(name, answer)
            if snapshot.error and fleet.stop.is_set():  # ending a connection looks like a fault of the host's
                snapshot = Snapshot(name, error=answers.INTERRUPTED)
            yield host.placed(snapshot)
    why = answers.INTERRUPTED if fleet.stop.is_set() else "the transport gave no answer for it"
    yield from (host.placed(Snapshot(host.name, error=why)) for host in waiting.values())
