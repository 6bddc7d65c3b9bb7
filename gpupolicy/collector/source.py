"""Where snapshots come from: this machine, a fleet, an image or files. Every host is accounted for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from threading import Event
from typing import Any, TypeVar

from gpupolicy.collector import inventory as hosts
from gpupolicy.collector import schedulers
from gpupolicy.collector.inventory import Host
from gpupolicy.collector.request import request_for as request_for
from gpupolicy.collector.transports import fleet, local, payload
from gpupolicy.knowledge import exposure
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Policy, Smoke
from gpupolicy.model.report import NotRead
from gpupolicy.model.snapshot import Snapshot

T = TypeVar("T")
Progress = Callable[[Iterable[Any], int], Iterable[Any]]
_TO_STOP_ONE = 2  # seconds, for a smoke command that runs too long


@dataclass(frozen=True)
class Source:
    """With `snapshots`, an inventory or a host list says which hosts must be among them, and none is contacted."""

    inventories: tuple[str, ...] = ()
    limit: str | None = None
    hosts: str | None = None
    image: str | None = None
    snapshots: tuple[str, ...] = ()
    transport: str | None = None
    forks: int | None = None
    become: bool = False
    timeout: float | None = None
    rack_variable: str | None = None
    measure: float | None = None  # seconds for which to sample power. 0 reads the energy counters once
    chosen: tuple[Host, ...] | None = None  # only these of the fleet, which is not listed again
    stop: Event = field(default_factory=Event)  # set it to end the run and keep what was gathered
    progress: Progress = lambda items, _: items
    not_read: list[NotRead] = field(default_factory=list, compare=False)  # a replay adds what it leaves out

    def __post_init__(self) -> None:
        fleet_named = bool(self.inventories) or self.hosts is not None
        mistakes = {
            "give either -i or --hosts": self.inventories and self.hosts is not None,
            "--image goes with no other source": self.image is not None and (fleet_named or self.snapshots),
            "--limit needs -i": self.limit is not None and not self.inventories,
            "--rack-var needs -i": self.rack_variable is not None and not self.inventories,
            "--limit is empty, and so selects no host": self.limit is not None and not self.limit.strip(),
            "--transport needs -i or --hosts, and does not go with --snapshots": self.transport and not self.over,
        }
        if problems := [text for text, made in mistakes.items() if made]:
            raise InputError(*problems)

    @property
    def kind(self) -> str:
        given = {
            "image": self.image,
            "snapshots": self.snapshots or None,
            "inventory": self.inventories or None,
            "hosts": self.hosts,
        }
        return next((kind for kind, value in given.items() if value is not None), "local")

    @property
    def target(self) -> str | None:
        return self.image or ", ".join(self.snapshots or self.inventories) or self.hosts

    @property
    def over(self) -> str | None:
        return self.transport or "ansible" if self.kind in ("inventory", "hosts") else None


def each_host(source: Source, policies: Sequence[Policy], work: Callable[[Snapshot], T]) -> Iterator[T]:
    """What `work` makes of each snapshot, in no set order. Saved ones are worked on in several processes."""
    named = named_hosts(source)
    if source.kind == "snapshots":
        from gpupolicy.collector import replay

        job = replay.Replay(source.snapshots, named, request_for(policies), source.forks, source.stop, source.not_read)
        yield from job.each_host(work, source.progress)
        return
    request = {**request_for(policies), "timeout": source.timeout}
    if source.measure is not None:
        request |= {"measure": source.measure, "timeout": payload.timeout_of(request) + source.measure}
    if source.image is not None:
        from gpupolicy.collector.transports import image

        yield work(image.collect(source.image, {**request, "credentials": exposure.keyed("credentials")}))
    else:
        wanted = sorted({name for policy in policies for name in policy.scheduler})
        yield from map(work, schedulers.annotate(_live(source, named, request), wanted))


def run_smoke(source: Source, smokes: Sequence[Smoke]) -> Iterator[Snapshot]:
    """Snapshots that hold only how these commands ended."""
    seconds = sum(smoke.timeout + _TO_STOP_ONE for smoke in smokes)
    return _live(source, named_hosts(source), {"smoke": [vars(smoke) for smoke in smokes], "timeout": seconds})


def numbering() -> Callable[[str], str]:
    """A function that gives a number to a host's name from the second time that it meets it."""
    seen: Counter[str] = Counter()

    def distinct(name: str) -> str:
        seen[name] += 1
        return name if seen[name] == 1 else f"{name} ({seen[name]})"

    return distinct


def named_hosts(source: Source) -> list[hosts.Host]:
    if source.chosen is not None:
        return list(source.chosen)
    if source.inventories:
        return hosts.from_inventory(source.inventories, source.limit, source.rack_variable or "rack")
    return [] if source.hosts is None else hosts.expand(source.hosts)


def _live(source: Source, named: list[hosts.Host], request: dict[str, Any]) -> Iterator[Snapshot]:
    if not source.over:
        yield local.collect(request, become=source.become)
        return
    run = fleet.Fleet(named, request, source.inventories, source.forks or 32, source.become, source.stop)
    transport = import_module(f"gpupolicy.collector.transports.{source.over}").run
    yield from source.progress(fleet.collect(run, transport), len(named))
