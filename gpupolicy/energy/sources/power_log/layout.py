"""How the rows of a power log are read: which columns tell the time, the host and the device, and which are watts."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gpupolicy.energy.identity import unique
from gpupolicy.energy.meter import MOST_W
from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log import cells as log_cells
from gpupolicy.energy.sources.power_log import columns as log_columns
from gpupolicy.energy.sources.power_log import headerless, rounds, series
from gpupolicy.energy.sources.power_log.cells import LogError, WattsColumn
from gpupolicy.energy.sources.power_log.columns import Rows, values
from gpupolicy.energy.sources.power_log.table import COLUMN_LIMIT, Options, Table

_MOST_NODE_W = 20_000.0


@dataclass
class Layout:
    table: Table
    roles: dict[str, int]
    devices: dict[str, dict[str, WattsColumn]]  # for each device in a row, its draw and its limits
    order: str | None
    date: int | None = None  # the column of the date, if that of the time has none
    identity: tuple[int, ...] = ()  # the columns that tell devices apart
    round: rounds.Round | None = None  # without an identity: how the rows of several devices come together
    uuids: frozenset[str] = frozenset()  # in the first rows, unless they are masked
    notes: list[str] = field(default_factory=list)

    def moment(self, cells: Sequence[str]) -> tuple[float, bool]:
        """Returns a row's time, and whether it has a zone. Raises ValueError if the row has no time."""
        text = cells[self.roles["time"]]
        if self.date is not None:
            text = f"{cells[self.date]} {text}"
        try:
            return timestamps.parse(text, self.order, True, self.table.time_format)
        except timestamps.AmbiguousError as error:
            raise LogError(f"'{error}' may have the day or the month first; give --dates dmy or --dates mdy") from None

    def times(self, rows: Rows) -> list[float]:
        """Returns the times of those rows that have one."""
        times = []
        for row in rows:
            with contextlib.suppress(ValueError):
                times.append(self.moment(row)[0])
        return times

    def first_draw(self) -> int:
        return next(iter(self.devices.values()))["draw"].index

    def rows_of_first_device(self) -> Rows:
        """Returns those of the first rows that have the host and the identity of the very first."""
        rows, indexes = self.table.rows, list(self.identity)
        if "host" in self.roles:
            indexes.append(self.roles["host"])
        if len(self.devices) > 1:
            rows = [row for row in rows if row[self.first_draw()]] or rows[:1]
        return [row for row in rows if all(row[index] == rows[0][index] for index in indexes)]


def of(table: Table, options: Options) -> Layout:
    """Returns the layout that a table's header and first rows show. Raises LogError if they leave a doubt."""
    rows, width = table.rows, len(table.rows[0])
    if width > COLUMN_LIMIT:
        raise LogError(f"has more than {COLUMN_LIMIT} columns")
    names = table.header or headerless.names_of(rows, table.time_format)
    if any(any(row[len(names) :]) for row in rows):
        raise LogError(too_many_cells(width, len(names)))
    names = names[:width]
    are_given = bool(options.columns) or not table.header
    columns = log_columns.named(names, rows, are_given)
    order = options.order or timestamps.order_of(cell for row in rows for cell in row if _may_be_date(cell, table))
    layout = Layout(table, columns.roles, _watts_columns(columns.devices, names, table, options), order)
    _find_time(layout)
    _find_identity(layout)
    if not are_given:
        known = {*layout.roles.values(), *(index for own in columns.devices.values() for index in own.values())}
        unknown = {index: name for index, name in enumerate(names) if index not in known}
        series.refuse_unnamed_hosts(layout, unknown)
    if not layout.identity:
        layout.round = rounds.round_of(layout.times(layout.rows_of_first_device()))
    if layout.round and len(layout.devices) > 1:
        raise LogError(rounds.REPEATS)
    layout.notes = _notes(layout, columns.left_out if table.header else headerless.other_watts(rows, names))
    return layout


def too_many_cells(width: int, names: int) -> str:
    return (
        f"has rows of {width} columns under {names} names; decimal commas need semicolons between columns, "
        "and a number such as 1,200 needs quotes"
    )


def _may_be_date(cell: str, table: Table) -> bool:
    """A version such as 13.1.10 also looks like a date."""
    return ":" in cell or ("/" in cell and table.header is not None)


def _watts_columns(
    devices: dict[str, dict[str, int]], names: Sequence[str], table: Table, options: Options
) -> dict[str, dict[str, WattsColumn]]:
    """Gives each column of watts its unit, and all of them the decimal mark that the first rows show."""
    # Where commas part the columns, a point hardly parts thousands. Elsewhere 10.200 may be the watts of a whole node.
    most_w = MOST_W if table.separator == "," else _MOST_NODE_W
    columns = {
        index: WattsColumn(index, names[index], _scale(index, names[index], table), most_w)
        for own in devices.values()
        for index in own.values()
    }
    marks = {column.mark_shown_by(cell) for column in columns.values() for cell in values(table.rows, column.index)}
    marks.discard(None)
    mark = options.decimal_mark or (marks.pop() if len(marks) == 1 else None)
    return {
        device: {role: replace(columns[index], decimal_mark=mark) for role, index in own.items()}
        for device, own in devices.items()
    }


def _scale(index: int, name: str, table: Table) -> float | None:
    """Returns the watts in a number without a unit. The file's own header counts where a given name has no unit."""
    unit = log_columns.unit_of(name)
    if not unit and table.caption and len(table.caption) == len(table.rows[0]):
        unit = log_columns.unit_of(table.caption[index])
        if log_cells.is_other_unit(unit):
            raise LogError(f"has the column '{table.caption[index][:60]}', whose unit is not one of power")
    if unit:
        return log_cells.watts_per(unit)
    scales = set(map(log_cells.watts_per, log_cells.units_of(values(table.rows, index))))
    return 1.0 if scales <= {1.0, None} else None


def _find_time(layout: Layout) -> None:
    roles, first, time_format = layout.roles, layout.table.rows[0], layout.table.time_format
    if "time" in roles and timestamps.is_moment(first[roles["time"]], time_format):
        return
    if {"date", "time"} <= set(roles) and timestamps.is_moment(
        f"{first[roles['date']]} {first[roles['time']]}", time_format
    ):
        layout.date = roles["date"]
        return
    found = [
        index for index, cell in enumerate(first) if timestamps.is_moment(cell, time_format) and not cell.isdigit()
    ]
    if len(found) == 1:
        roles["time"] = found[0]
    elif "time" not in roles:
        raise LogError("has no timestamp column; record it with --query-gpu=timestamp,index,power.draw")


def _find_identity(layout: Layout) -> None:
    """Some boards have no serial number, and masked logs have one UUID for all."""
    roles, rows = layout.roles, layout.table.rows
    indexes = [roles[role] for role in ("uuid", "address", "index", "serial") if role in roles]
    layout.identity = tuple(index for index in indexes if not log_cells.is_unread(rows[0][index]))
    if roles.get("uuid") in layout.identity:
        uuids = {row[roles["uuid"]] for row in rows}
        devices = {tuple(row[index] for index in layout.identity) for row in rows}
        if all(map(unique, uuids)) and len(uuids) == len(devices):
            layout.uuids = frozenset(uuids)


def _notes(layout: Layout, left_out: Sequence[str]) -> list[str]:
    notes = []
    if len(layout.devices) > 1:
        notes.append(f"each of its {len(layout.devices)} columns of power was taken for one device's.")
    elif layout.round:
        notes.append("no column names the GPU, so they were told apart by their order.")
    elif not layout.identity:
        notes.append("no column names the GPU, so a host's rows were taken for one device's.")
    if left_out:
        listed = ", ".join(name[:40] for name in left_out[:8])
        notes.append(f"not read as a GPU's power or limit: {listed}. --columns can name them.")
    if layout.table.time_format == timestamps.SPREADSHEET:
        notes.append("its times were read as a spreadsheet's day numbers.")
    return notes
