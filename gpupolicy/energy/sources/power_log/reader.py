"""Feeds the rows of power logs to a meter for each device, and accounts for the rows that it leaves out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, islice

from gpupolicy.energy.meter import MOST_W, Meter, Settings
from gpupolicy.energy.observed import ObservedDevice, ObservedHost
from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log import cells as log_cells
from gpupolicy.energy.sources.power_log import columns as log_columns
from gpupolicy.energy.sources.power_log import layout as log_layout
from gpupolicy.energy.sources.power_log import rounds
from gpupolicy.energy.sources.power_log import table as log_table
from gpupolicy.energy.sources.power_log.cells import LogError, WattsColumn
from gpupolicy.energy.sources.power_log.layout import Layout
from gpupolicy.energy.sources.power_log.table import Line, Options
from gpupolicy.model.errors import InputError
from gpupolicy.model.units import count_of, pci_address

DEVICE_LIMIT = 20_000
_HEAD_LINES = 2000
_CACHED_CELLS = 100_000
# Why a row is left out, as its note says it.
_UNREAD = "could not be read"
_EARLY = "went back in time"
_SURPLUS = "fit no GPU"
_NO_POWER = f"had a power that is not a number from 0 to {MOST_W:g} W"


@dataclass
class _Stream:
    """A device's meter, and how far its clock was put back by the end of summer time."""

    meter: Meter
    shift_s: float = 0.0
    path: str = ""  # of the log that last gave it a reading


@dataclass
class Reader:
    """What all logs have given so far."""

    settings: Settings
    options: Options
    hosts: dict[str, ObservedHost] = field(default_factory=dict)
    streams: dict[tuple[str, ...], _Stream] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    has_zone: bool = True
    _addresses: dict[str, str] = field(default_factory=dict)  # for each host, the first address with a port

    def read(self, path: str, host: str) -> None:
        """Reads one file. `host` is the owner of the rows that name none."""
        with log_table.open_lines(path) as lines:
            head = list(islice(lines, _HEAD_LINES))
            if not head:
                raise InputError(f"{path}: is empty")
            is_first = True
            while head:
                table = log_table.find_table(head, self.options)
                if not table.rows:
                    if is_first or any(line.strip() for _, line in head[table.start :]):
                        raise log_table.why_no_rows(path, head, table)
                    return
                try:
                    layout = log_layout.of(table, self.options)
                except LogError as error:
                    raise InputError(f"{path}:{table.first_line}: {error}") from None
                self.options = replace(self.options, order=layout.order)
                below = iter(head[table.start :])
                next_header = _Section(self, path, host, layout).read(chain(below, lines))
                head = [next_header, *islice(chain(below, lines), _HEAD_LINES)] if next_header else []
                is_first = False

    def host_named(self, cell: str, default: str) -> str:
        """Returns the host of a cell such as `gpu017:9400`. The port stays only where it tells two hosts apart."""
        if log_cells.is_unread(cell):
            return default
        address = re.fullmatch(r"([^:]+|\[.+\]):\d+", cell)
        if not address:
            return cell
        name = default if address[1] in ("localhost", "127.0.0.1") else address[1]
        return name if self._addresses.setdefault(name, cell) == cell else cell


class _Section:
    """Reads the rows below one header."""

    def __init__(self, reader: Reader, path: str, host: str, layout: Layout) -> None:
        self.reader, self.path, self.host, self.layout = reader, path, host, layout
        self.width = len(layout.table.rows[0])
        columns = [column for own in layout.devices.values() for column in own.values()]
        self.watts = {column.index: lru_cache(_CACHED_CELLS // len(columns))(column.watts) for column in columns}
        self.percent = lru_cache(maxsize=1024)(log_cells.percent)
        self.rounds: dict[str, rounds.Rounds] = {}  # for each host
        self.rows_read = 0
        self.left_out: Counter[str] = Counter()
        self.first_left_out: dict[str, int] = {}

    def read(self, lines: Iterator[Line]) -> Line | None:
        """Reads up to another header, and returns that line. Ten million rows may go through this loop."""
        table, previous, next_header = self.layout.table, self.layout.table.rows[0], None
        for number, line in lines:
            cells = log_table.cells_of(line, table.separator)
            try:
                moment = self._moment(cells)
                if moment is None:
                    if not log_columns.is_header(cells, table.time_format):
                        self._skip_line(number, cells)
                    elif cells != table.caption:
                        next_header = number, line
                        break
                elif line[-1] != "\n" and self._is_cut(cells[-1], previous[-1]):
                    self._leave_out(_UNREAD, number)
                else:
                    self._read_row(number, cells, moment)
                    previous = cells
            except LogError as error:
                raise InputError(f"{self.path}:{number}: {error}") from None
        self._account()
        return next_header

    def _moment(self, cells: Sequence[str]) -> float | None:
        if len(cells) != self.width:
            return None
        try:
            moment, has_zone = self.layout.moment(cells)
        except ValueError:
            return None
        self.reader.has_zone &= has_zone
        return moment

    def _is_cut(self, last_cell: str, cell_above: str) -> bool:
        """A logger that is killed leaves half a line, whose last number may lack digits or its unit."""
        return self.width - 1 in self.watts and len(last_cell) < len(cell_above) and not last_cell.endswith("W")

    def _skip_line(self, number: int, cells: Sequence[str]) -> None:
        """An unquoted 1,200 is refused, because leaving such rows out would hide just the highest readings."""
        if self.layout.table.separator == "," and 0 < len(cells) - self.width <= len(self.watts):
            for index in self.watts:
                if re.fullmatch(r"[1-9],\d{3}(?:\.\d+)?\s*W?", f"{cells[index]},{cells[index + 1]}"):
                    raise LogError(log_layout.too_many_cells(len(cells), self.width))
        if any(cells):
            self._leave_out(_UNREAD, number)

    def _leave_out(self, why: str, number: int) -> None:
        self.left_out[why] += 1
        self.first_left_out.setdefault(why, number)

    def _read_row(self, number: int, cells: Sequence[str], moment: float) -> None:
        layout, host = self.layout, self.host
        if "host" in layout.roles:
            host = self.reader.host_named(cells[layout.roles["host"]], host)
        key: tuple[str, ...]
        for device, columns in layout.devices.items():
            if device:
                key = (host, device.removeprefix("GPU "))
            elif layout.identity:
                key = (host, *[cells[index] for index in layout.identity])
            else:
                if host not in self.rounds:
                    self.rounds[host] = rounds.Rounds(layout.round)
                place = self.rounds[host].place(moment)
                if place is None:
                    self._leave_out(_SURPLUS, number)
                    continue
                key = (host, str(place))
            stream = self.reader.streams.get(key) or self._add_device(key, device, cells)
            if not device or cells[columns["draw"].index]:  # a dashboard may give each column its own rows
                self._add_reading(stream, number, cells, moment, columns)

    def _add_reading(
        self, stream: _Stream, number: int, cells: Sequence[str], moment: float, columns: dict[str, WattsColumn]
    ) -> None:
        at_draw, limit, load = columns["draw"].index, None, None
        draw = self.watts[at_draw](cells[at_draw])
        if "limit" in columns:
            at_limit = columns["limit"].index
            limit = self.watts[at_limit](cells[at_limit])
        if "load" in self.layout.roles and len(self.layout.devices) == 1:
            load = self.percent(cells[self.layout.roles["load"]])
        if moment + stream.shift_s > stream.meter.last:
            stream.path = self.path
        else:
            if limit is not None:
                stream.meter.add_limit(moment + stream.shift_s, limit)
            if moment + stream.shift_s < stream.meter.last and not self._takes_earlier_row(stream, number, moment):
                return
        if (draw is None or not 0 <= draw <= MOST_W) and not log_cells.is_unread(cells[at_draw]):
            self._leave_out(_NO_POWER, number)
        stream.meter.add(moment + stream.shift_s, draw, None, limit, load)
        self.rows_read += 1

    def _takes_earlier_row(self, stream: _Stream, number: int, moment: float) -> bool:
        """Decides on a row that is earlier than its device's last. It counts only if summer time has just ended."""
        notes = self.reader.notes
        if self.layout.uuids and stream.path != self.path:
            notes[f"{self.path}: overlaps {stream.path} in time. Only its later rows count."] = None
            return False
        back_s = stream.meter.last - moment - stream.shift_s
        if not self.reader.has_zone and 2700 < back_s < 3600 and timestamps.is_in_repeated_hour(moment):
            stream.shift_s += 3600
            notes["The clock went back by an hour, which was taken for the end of summer time."] = None
            return True
        self._leave_out(_EARLY, number)
        return False

    def _add_device(self, key: tuple[str, ...], column_name: str, cells: Sequence[str]) -> _Stream:
        layout, reader = self.layout, self.reader

        def text(role: str) -> str | None:
            cell = cells[layout.roles[role]] if role in layout.roles else ""
            return None if log_cells.is_unread(cell) else cell[:200]

        def watts(role: str) -> float | None:
            column = layout.devices[column_name].get(role)
            value = column.watts(cells[column.index]) if column else None
            return value if value and 0 < value <= MOST_W else None

        if len(reader.streams) >= DEVICE_LIMIT:
            raise InputError(f"--csv: the logs name more than {DEVICE_LIMIT} devices")
        try:
            address = pci_address(text("address") or "")
        except ValueError:
            address = None
        by_index = text("index") and f"GPU {text('index')}"
        by_order = f"GPU {key[-1] if layout.round else 0}"
        meter = Meter(reader.settings)
        device = ObservedDevice(
            column_name[:200] or address or by_index or text("uuid") or text("serial") or by_order,
            meter,
            uuid=text("uuid") if layout.uuids else None,
            address=address,
            model=text("model"),
            default_w=watts("default"),
            min_w=watts("min"),
            max_w=watts("max"),
        )
        host = reader.hosts.setdefault(key[0], ObservedHost(key[0]))
        host.devices.append(device)
        if column_name and not column_name.startswith("GPU "):  # columns such as node1 and node2
            host.is_mixed = True
        return reader.streams.setdefault(key, _Stream(meter))

    def _account(self) -> None:
        """Notes the rows that were left out, or refuses a log that has too many of them."""
        path, counts, first = self.path, self.left_out, self.first_left_out
        if counts[_SURPLUS] > self.rows_read / 100:
            raise InputError(f"{path}:{first[_SURPLUS]}: {rounds.UNEVEN}")
        if counts[_EARLY] > self.rows_read / 4:
            raise InputError(
                f"{path}:{first[_EARLY]}: {counts[_EARLY]} rows are earlier than rows above them; "
                "sort it by time, oldest first, or name a column of hosts with --columns"
            )
        for why, count in counts.items():
            note = f"{path}: {count_of(count, 'row')} {why}, the first on line {first[why]}. They are left out."
            self.reader.notes[note] = None
        for note in self.layout.notes:
            self.reader.notes[f"{path}: {note}"] = None
