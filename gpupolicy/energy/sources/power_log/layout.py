"""How the rows of a power log are read: which columns give the time, the host, the device and the watts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log.errors import LogError
from gpupolicy.energy.sources.power_log.lines import Rows
from gpupolicy.energy.sources.power_log.quantities import WattsColumn
from gpupolicy.energy.sources.power_log.rounds import Round
from gpupolicy.energy.sources.power_log.table import Table


@dataclass
class Layout:
    """The meaning of a table's columns. `detect.find_layout` makes it."""

    table: Table
    roles: dict[str, int]  # the column of the time, the host, the UUID, and so on
    # For each device in a row, its draw and its limits. A row's only device has an empty name.
    devices: dict[str, dict[str, WattsColumn]]
    order: str | None  # dmy or mdy
    date: int | None = None  # the column of the date, if the column of the time has no date
    identity: tuple[int, ...] = ()  # the columns that tell devices apart
    round: Round | None = None  # without an identity: how the rows of several devices come together
    uuids: frozenset[str] = frozenset()  # those in the first rows, unless they are masked
    notes: list[str] = field(default_factory=list)

    def moment(self, cells: Sequence[str]) -> tuple[float, bool]:
        """Return a row's time, and whether it has a zone. Raises ValueError if the row has no time."""
        text = cells[self.roles["time"]]
        if self.date is not None:
            text = f"{cells[self.date]} {text}"
        try:
            return timestamps.parse(text, self.order, time_format=self.table.time_format)
        except timestamps.AmbiguousError as error:
            raise LogError(f"'{error}' may have the day or the month first; give --dates dmy or --dates mdy") from None

    def moments(self, rows: Rows) -> list[float]:
        """Return the times of those rows that have one."""
        moments = []
        for row in rows:
            try:
                moment, _ = self.moment(row)
            except ValueError:
                continue
            moments.append(moment)
        return moments

    def first_draw_column(self) -> int:
        """Return the column of the first device's draw."""
        first_device = next(iter(self.devices.values()))
        return first_device["draw"].index

    def rows_of_first_device(self) -> Rows:
        """Return those of the first rows that have the host and the identity of the very first."""
        rows: Rows = self.table.rows
        if len(self.devices) > 1:  # a dashboard may give each column its own rows
            draw_column = self.first_draw_column()
            rows = [row for row in rows if row[draw_column]] or rows[:1]
        indexes = list(self.identity)
        if "host" in self.roles:
            indexes.append(self.roles["host"])
        return rows_like_first(rows, indexes)


def rows_like_first(rows: Rows, indexes: Sequence[int]) -> Rows:
    """Return the rows that have the same cells as the first row in these columns."""
    for index in indexes:
        rows = [row for row in rows if row[index] == rows[0][index]]
    return rows
