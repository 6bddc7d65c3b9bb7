"""Marks the hosts that a running `collect` has yet to save, so that no end of it leaves an old snapshot as current.

Each mark is the snapshot of a host that was not read. It lies in a hidden folder, under the name of the host's
file. Marks that are left after SIGKILL or a power cut tell a replay which files are out of date.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from gpupolicy.collector.inventory import Host
from gpupolicy.model.errors import InputError
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.units import timestamp
from gpupolicy.storage import answers, folders, saved_files, snapshots

FOLDER = folders.PENDING
UNFINISHED = "the last collect did not get to it, or is still running"


def _mark_of(path: str) -> str:
    return os.path.join(os.path.dirname(path), FOLDER, os.path.basename(path))


class Collection:
    """Marks the hosts on the way in. On the way out, each one that was not saved gets a snapshot that says so."""

    def __init__(self, hosts: Mapping[str, Host]) -> None:
        self._waiting = dict(hosts)  # by the path of its file
        self._marked_before = {path for path in hosts if os.path.exists(_mark_of(path))}
        self._has_saved = False

    def __enter__(self) -> Collection:
        for path, host in self._waiting.items():
            try:
                os.makedirs(os.path.dirname(_mark_of(path)), exist_ok=True)
                with open(_mark_of(path), "w", encoding="utf-8") as file:
                    json.dump(host.placed(Snapshot(host.name, error=UNFINISHED)).to_json(), file)
            except OSError as error:
                raise InputError(f"{path}: cannot write: {(error.strerror or '').lower()}") from None
        return self

    def save(self, snapshot: Snapshot, path: str) -> None:
        """Write a host's snapshot, and remove its mark. A host that was not read gets the time of the attempt."""
        if snapshot.error and not snapshot.collected_at and path in self._waiting:
            snapshot = replace(snapshot, collected_at=timestamp(time.time()))
        self._has_saved = True
        snapshots.save_as(snapshot, path)
        self._waiting.pop(path, None)
        _remove_mark(path)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError) and not self._has_saved:  # the run was refused before it began
            for path in self._waiting.keys() - self._marked_before:
                _remove_mark(path)
            return
        for path, host in list(self._waiting.items()):
            with contextlib.suppress(InputError):  # on a full disk the mark stays, and says the same
                self.save(host.placed(Snapshot(host.name, error=answers.INTERRUPTED)), path)


def _remove_mark(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(_mark_of(path))
        os.rmdir(os.path.dirname(_mark_of(path)))  # which fails until the last mark has gone


def unfinished(given: Sequence[str], found: Iterable[str]) -> dict[str, Snapshot]:
    """Return the mark of each file that a collect did not get to write, by the file's absolute path.

    `given` are the files and folders of a replay, and `found` are the files in them.
    """
    marks = {}
    for path in _marked(given, found):
        try:
            snapshot = saved_files.load(_mark_of(path))
        except InputError:  # the mark itself was cut short
            snapshot = Snapshot(folders.named(path).host)
        marks[os.path.abspath(path)] = replace(snapshot, error=UNFINISHED, path=path)
    return marks


def _marked(given: Sequence[str], found: Iterable[str]) -> Iterator[str]:
    """Yield the path of each file that has a mark."""
    places = {os.path.dirname(path) for path in set(found) - set(given)}
    for path in given:
        if os.path.isdir(path):
            places.add(path)
        elif os.path.exists(_mark_of(path)):
            yield path
    for folder in sorted(places):
        with contextlib.suppress(OSError):
            for name in sorted(os.listdir(os.path.join(folder, FOLDER))):
                yield os.path.join(folder, name)
