"""Turns the long lists of a stored report into model objects, one item at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import msgspec

from gpupolicy.model.bill import Bill, SharedBills
from gpupolicy.model.comparison import Change
from gpupolicy.model.host_summary import Packed, typed_summary
from gpupolicy.model.report import HostReport
from gpupolicy.model.sharing import SharedResults
from gpupolicy.model.to_json import compact
from gpupolicy.storage.json_stream import ListReaders

T = TypeVar("T")
DAMAGE = (msgspec.ValidationError, ValueError, RecursionError)


class ReportLists:
    """Reads the hosts, the bills and the changes of one report.

    A damaged item ends its list and is only noted, because the file may yet turn out to be no report.
    """

    def __init__(self) -> None:
        self.damage: str | None = None  # the first that was met
        self.bill_indexes: dict[str, object] = {}  # by host, since the bills may come after the hosts
        self._results = SharedResults()
        self._bills = SharedBills()

    def readers(self) -> ListReaders:
        """Return the reader of each long list."""
        return {
            "hosts": partial(self._list, "$.hosts", self._host),
            "bills": partial(self._list, "$.bills", self._bill),
            "previous": {"changes": partial(self._list, "$.previous.changes", self._change)},
        }

    def _list(self, place: str, convert: Callable[[Any], T], entries: Iterable[Any]) -> list[T]:
        items: list[T] = []
        for entry in entries:
            try:
                items.append(convert(entry))
            except DAMAGE as error:
                self.damage = self.damage or _located(error, f"{place}[{len(items)}]")
                break
        return items

    def _host(self, entry: Any) -> HostReport:
        host = msgspec.convert(entry, HostReport)
        self.bill_indexes[host.host] = entry.get("bill_index")
        text = compact(host.inventory)  # it refuses a number such as 1e999
        inventory = None
        if typed_summary(host.inventory):
            inventory = Packed(text)
        return replace(host, inventory=inventory, results=self._results.share(host.results))

    def _bill(self, entry: Any) -> Bill | None:
        return self._bills.share(msgspec.convert(entry, Bill))

    def _change(self, entry: Any) -> Change:
        return self._results.share_texts(msgspec.convert(entry, Change))


def _located(error: Exception, place: str) -> str:
    """Return an error's text. msgspec's "... - at `$.status`" names a place in the item, and gets the item's place."""
    if not isinstance(error, msgspec.ValidationError):
        return str(error)
    message, found, inside = str(error).rpartition("`$")
    if found:
        return f"{message}`{place}{inside}"
    return f"{error} - at `{place}`"
