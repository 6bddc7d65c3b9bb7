"""Works on every host in saved files, on several cores, and accounts for each host that should have been among them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any, TypeVar

from gpupolicy.collector import pending, workers
from gpupolicy.collector.inventory import Host
from gpupolicy.model.errors import InputError
from gpupolicy.model.report import NotRead
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import answers, folders, saved_files
from gpupolicy.storage.found import Found

T = TypeVar("T")


@dataclass(frozen=True)
class Replay:
    """One run over saved files."""

    paths: Sequence[str]
    named: Sequence[Host]  # if there are any, these hosts must be there, and others are left out
    request: Mapping[str, Any]
    forks: int | None
    stop: Event
    not_read: list[NotRead]  # is filled as the files are read

    def each_host(
        self, work: Callable[[Snapshot], T], progress: Callable[[Iterable[Any], int], Iterable[Any]]
    ) -> Iterator[T]:
        """Yield `work(snapshot)` for each host. A host that should be there and is not gets a snapshot that says so."""
        wanted = {host.name: host for host in self.named}
        entries, unfinished = self._list_files()

        def one_file(entry: folders.Entry) -> tuple[list[tuple[str, T]], Found]:
            """Return each host's outcome, and what else was found. The snapshots stay in the worker's process."""
            found = self._read(entry, unfinished)
            outcomes = []
            for snapshot in found.snapshots:
                if not wanted:
                    outcomes.append((snapshot.host, work(snapshot)))
                elif snapshot.host in wanted:
                    outcomes.append((snapshot.host, work(wanted[snapshot.host].placed(snapshot))))
                else:
                    place = f"{snapshot.path or entry.path} ({snapshot.host})"
                    found.not_read.append(NotRead(place, "its host is not one of those that were named"))
            return outcomes, Found(not_read=found.not_read, expected=found.expected)

        seen: set[str] = set()
        error_if_missing = dict.fromkeys(wanted, "there is no snapshot of it")
        for outcomes, found in progress(workers.in_parallel(one_file, entries, self.forks), len(entries)):
            self.not_read.extend(found.not_read)
            if not wanted:
                for name in found.expected:
                    error_if_missing[name] = "must-gather lists this node, and has no bug report of it"
            for name, outcome in outcomes:
                seen.add(name)
                yield outcome
        if not seen and not error_if_missing:
            reasons = [f"{file.path}: {file.reason}" for file in self.not_read[:5]]
            raise InputError(f"{', '.join(self.paths)}: holds no evidence of any host", *reasons)
        for name, error in error_if_missing.items():
            if name not in seen:
                host = wanted.get(name, Host(name))
                yield work(host.placed(Snapshot(name, error=error)))

    def _list_files(self) -> tuple[list[folders.Entry], dict[str, Snapshot]]:
        """Return the files, and the mark of each file that a killed `collect` did not get to write."""
        listing = folders.expand(self.paths)
        self.not_read.extend(listing.not_read)
        unfinished = pending.unfinished(self.paths, [entry.path for entry in listing.entries])
        listed = {os.path.abspath(entry.path) for entry in listing.entries}
        never_written = [folders.named(path) for path in unfinished if path not in listed]
        return listing.entries + never_written, unfinished

    def _read(self, entry: folders.Entry, unfinished: Mapping[str, Snapshot]) -> Found:
        if self.stop.is_set():
            return Found([Snapshot(entry.host, error=answers.INTERRUPTED)])
        if mark := unfinished.get(os.path.abspath(entry.path)):
            return Found([mark])
        return saved_files.read(entry, self.request)
