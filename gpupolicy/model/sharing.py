"""Makes equal results one object, so that the report of a large fleet fits in memory."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Any, TypeVar

from gpupolicy.model.comparison import Change
from gpupolicy.model.report import Evidence, Result

Record = TypeVar("Record", Result, Evidence)


class SharedResults:
    """Returns one object for all equal results. Results that differ, as in a count, still share their other parts."""

    def __init__(self) -> None:
        self._results: dict[Result, Result] = {}
        self._parts: dict[Any, Any] = {}

    def share(self, results: Iterable[Result]) -> tuple[Result, ...]:
        """Return the objects that stand for these results. A new result's fields are swapped for equal objects."""
        shared = []
        for result in results:
            known = self._results.get(result)
            if known is None:
                known = self._results[result] = self._share_fields(result)
            shared.append(known)
        return tuple(shared)

    def share_texts(self, change: Change) -> Change:
        """Return an equal change whose texts are shared. A new object is a third the size of one from msgspec."""
        return Change(**{name: self._part(value) for name, value in vars(change).items()})

    def _share_fields(self, record: Record) -> Record:
        """Let a record's fields refer to shared objects, and return it. No value changes.

        A copy would gain the fields that an earlier release did not store, and the JSON format would write them.
        """
        for name, value in vars(record).items():
            object.__setattr__(record, name, self._part(value))
        return record

    def _part(self, value: Any) -> Any:
        """Return the one object that stands for a text, a waiver, a piece of evidence, a CVE or a tuple of those."""
        if not value or isinstance(value, int | Enum):  # as keys, True is 1, and a `Reason` is its text
            return value
        shared = self._parts.get(value)
        if shared is None:
            shared = value
            if isinstance(value, tuple):
                shared = tuple(self._part(item) for item in value)
            elif isinstance(value, Evidence):
                shared = self._share_fields(value)
            self._parts[shared] = shared
        return shared
