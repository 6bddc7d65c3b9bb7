"""Works out the layout of a power log from its header and its first rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpupolicy.energy.identity import real_uuid
from gpupolicy.energy.meter import MOST_W
from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log import headerless, host_columns, rounds
from gpupolicy.energy.sources.power_log.columns import Columns, choose_columns
from gpupolicy.energy.sources.power_log.errors import RECORD_AGAIN, LogError, too_many_cells
from gpupolicy.energy.sources.power_log.header import IDENTITY_ROLES, unit_of
from gpupolicy.energy.sources.power_log.layout import Layout
from gpupolicy.energy.sources.power_log.lines import column_values
from gpupolicy.energy.sources.power_log.quantities import WattsColumn, has_no_value, is_other_unit, units_in, watts_per
from gpupolicy.energy.sources.power_log.table import COLUMN_LIMIT, Options, Table

_MOST_NODE_W = 20_000.0


def find_layout(table: Table, options: Options) -> Layout:
    """Return the layout that a table's header and first rows show.

    Raises LogError if they leave a doubt.
    """
    names = _column_names(table)
    are_given = bool(options.columns) or not table.header
    columns = choose_columns(names, table.rows, are_given)
    order = options.order or timestamps.date_order(_possible_dates(table))
    layout = Layout(table, columns.roles, _watts_columns(columns, names, table, options), order)
    _find_time(layout)
    _find_identity(layout)

    if not are_given:
        read_indexes = columns.indexes() | set(layout.roles.values())
        unknown = {index: name for index, name in enumerate(names) if index not in read_indexes}
        host_columns.refuse_unnamed_hosts(layout, unknown)
    if not layout.identity:
        layout.round = rounds.find_round(layout.moments(layout.rows_of_first_device()))
    if layout.round and len(layout.devices) > 1:
        raise LogError(rounds.REPEATED_TIMESTAMPS)

    if table.header:
        layout.notes = _notes(layout, columns.left_out)
    else:
        layout.notes = _notes(layout, headerless.other_watts(table.rows, names))
    return layout


def _column_names(table: Table) -> list[str]:
    """Return a name for each column. Cells beyond the last name must be empty."""
    width = len(table.rows[0])
    if width > COLUMN_LIMIT:
        raise LogError(f"has more than {COLUMN_LIMIT} columns")
    names = table.header or headerless.guess_names(table.rows, table.time_format)
    for row in table.rows:
        if any(row[len(names) :]):
            raise too_many_cells(width, len(names))
    return names[:width]


def _possible_dates(table: Table) -> Iterator[str]:
    """Yield the cells that may be dates. A version such as 13.1.10 looks like one, and is left out."""
    for row in table.rows:
        for cell in row:
            if ":" in cell or ("/" in cell and table.header is not None):
                yield cell


def _watts_columns(
    columns: Columns,
    names: Sequence[str],
    table: Table,
    options: Options,
) -> dict[str, dict[str, WattsColumn]]:
    """Return each device's columns of watts, with their units and the log's decimal mark."""
    # Where commas separate the columns, a point hardly separates thousands.
    # Elsewhere, 10.200 may be the watts of a whole node.
    most_w = MOST_W if table.separator == "," else _MOST_NODE_W
    by_index = {}
    for device_columns in columns.devices.values():
        for index in device_columns.values():
            scale = _scale(index, names[index], table)
            by_index[index] = WattsColumn(index, names[index], scale, most_w)

    decimal_mark = options.decimal_mark or _decimal_mark(list(by_index.values()), table)
    devices: dict[str, dict[str, WattsColumn]] = {}
    for device, device_columns in columns.devices.items():
        devices[device] = {}
        for role, index in device_columns.items():
            devices[device][role] = replace(by_index[index], decimal_mark=decimal_mark)
    return devices


def _decimal_mark(columns: Sequence[WattsColumn], table: Table) -> str | None:
    """Return the decimal mark, if the first rows show one and only one."""
    marks = set()
    for column in columns:
        for cell in column_values(table.rows, column.index):
            mark = column.decimal_mark_shown_by(cell)
            if mark:
                marks.add(mark)
    if len(marks) == 1:
        return marks.pop()
    return None


def _scale(index: int, name: str, table: Table) -> float | None:
    """Return the watts in a number without a unit, or None if each cell must have a unit.

    If a name from --columns has no unit, the unit in the file's own header counts.
    """
    unit = unit_of(name)
    if not unit and table.caption and len(table.caption) == len(table.rows[0]):
        own_name = table.caption[index]
        unit = unit_of(own_name)
        if is_other_unit(unit):
            raise LogError(f"has the column '{own_name[:60]}', whose unit is not a unit of power")
    if unit:
        return watts_per(unit)

    for cell_unit in units_in(column_values(table.rows, index)):
        if watts_per(cell_unit) not in (1.0, None):
            return None
    return 1.0


def _find_time(layout: Layout) -> None:
    """Set the column of the time, and the column of the date if it has its own."""
    roles = layout.roles
    first_row = layout.table.rows[0]
    time_format = layout.table.time_format
    if "time" in roles:
        time = first_row[roles["time"]]
        if timestamps.is_timestamp(time, time_format):
            return
        if "date" in roles:
            date = first_row[roles["date"]]
            if timestamps.is_timestamp(f"{date} {time}", time_format):
                layout.date = roles["date"]
                return

    # The header does not help. A bare number is too easily something else.
    candidates = []
    for index, cell in enumerate(first_row):
        if timestamps.is_timestamp(cell, time_format) and not cell.isdigit():
            candidates.append(index)
    if len(candidates) == 1:
        roles["time"] = candidates[0]
    elif "time" not in roles:
        raise LogError(f"has no timestamp column; {RECORD_AGAIN}")


def _find_identity(layout: Layout) -> None:
    """Set the columns that tell devices apart, and the UUIDs if they are real.

    Some boards have no serial number, and a masked log has one UUID for all devices.
    """
    roles = layout.roles
    rows = layout.table.rows
    indexes = [roles[role] for role in IDENTITY_ROLES if role in roles]
    layout.identity = tuple(index for index in indexes if not has_no_value(rows[0][index]))
    if roles.get("uuid") not in layout.identity:
        return

    uuids = set()
    identities = set()
    for row in rows:
        uuids.add(row[roles["uuid"]])
        identities.add(tuple(row[index] for index in layout.identity))
    if len(uuids) == len(identities) and all(real_uuid(uuid) for uuid in uuids):
        layout.uuids = frozenset(uuids)


def _notes(layout: Layout, left_out: Sequence[str]) -> list[str]:
    """Return what the user should know about how the log was read. Each note follows its path."""
    notes = []
    if len(layout.devices) > 1:
        notes.append(f"each of its {len(layout.devices)} columns of power was read as one device.")
    elif layout.round:
        notes.append("no column names the GPU, so the GPUs were told apart by their order.")
    elif not layout.identity:
        notes.append("no column names the GPU, so all rows of a host were read as one device.")
    if left_out:
        listed = ", ".join(name[:40] for name in left_out[:8])
        notes.append(f"not read as a GPU's power or limit: {listed}. --columns can name them.")
    if layout.table.time_format == timestamps.SPREADSHEET:
        notes.append("its times were read as a spreadsheet's day numbers.")
    return notes
