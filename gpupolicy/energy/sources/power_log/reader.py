"""Feeds the rows of power logs to a meter for each device, and counts the rows that it leaves out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice

from gpupolicy.energy.meter import MOST_W, Settings
from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log import rounds
from gpupolicy.energy.sources.power_log.detect import find_layout
from gpupolicy.energy.sources.power_log.devices import DeviceKey, LoggedDevice, LoggedDevices
from gpupolicy.energy.sources.power_log.errors import LogError, too_many_cells
from gpupolicy.energy.sources.power_log.header import is_header
from gpupolicy.energy.sources.power_log.layout import Layout
from gpupolicy.energy.sources.power_log.lines import Line, cells_of, open_lines
from gpupolicy.energy.sources.power_log.quantities import WattsColumn, has_no_value, parse_load
from gpupolicy.energy.sources.power_log.table import Options, find_table, why_no_rows
from gpupolicy.model.errors import InputError
from gpupolicy.model.units import count_of

_HEAD_LINES = 2000  # the table is searched for in this many lines
_CACHED_CELLS = 100_000
_HOUR_S = 3600
_UNQUOTED_THOUSANDS = re.compile(r"[1-9],\d{3}(?:\.\d+)?\s*W?")  # 1,200.50 W

# Why a row is left out. Each text follows "3 rows" in a note.
_UNREADABLE = "could not be read"
_BACK_IN_TIME = "went back in time"
_NO_GPU = "fit no GPU"
_NO_POWER = f"had a power that is not a number from 0 to {MOST_W:g} W"


class Reader:
    """Reads logs one after another, and keeps what all of them have given."""

    def __init__(self, settings: Settings, options: Options) -> None:
        self.options = options
        self.devices = LoggedDevices(settings)
        self.has_zone = True  # until a row without a zone is read
        self._notes: dict[str, None] = {}  # an ordered set

    def note(self, text: str) -> None:
        """Add a note for the report, unless it is already there."""
        self._notes[text] = None

    def notes(self) -> list[str]:
        """Return the notes for the report."""
        return list(self._notes)

    def read(self, path: str, host: str) -> None:
        """Read one file, which may have several headers. Rows that name no host belong to `host`."""
        with open_lines(path) as lines:
            head = list(islice(lines, _HEAD_LINES))
            if not head:
                raise InputError(f"{path}: is empty")
            is_first_table = True
            while True:
                table = find_table(head, self.options)
                below_header = head[table.start :]
                if not table.rows:
                    if is_first_table or any(line.strip() for _, line in below_header):
                        raise why_no_rows(path, head, table)
                    return  # the log ends with a header
                try:
                    layout = find_layout(table, self.options)
                except LogError as error:
                    raise InputError(f"{path}:{table.first_line}: {error}") from None
                # Later tables may have only dates that do not show the order of day and month.
                self.options = replace(self.options, order=layout.order)

                remaining = chain(below_header, lines)
                next_header = _Section(self, path, host, layout).read(remaining)
                if next_header is None:
                    return
                head = [next_header, *islice(remaining, _HEAD_LINES)]
                is_first_table = False


class _Section:
    """Reads the rows below one header. Ten million rows may go through here, so speed matters."""

    def __init__(self, reader: Reader, path: str, file_host: str, layout: Layout) -> None:
        self.reader = reader
        self.path = path
        self.file_host = file_host
        self.layout = layout
        self.width = len(layout.table.rows[0])
        self.watts_parsers = _cached_watts_parsers(layout)  # by the index of their column
        self.parse_load = lru_cache(maxsize=1024)(parse_load)
        self.load_column = None
        if len(layout.devices) == 1:  # or else it is not known whose load it is
            self.load_column = layout.roles.get("load")
        self.round_counters: dict[str, rounds.RoundCounter] = {}  # for each host
        self.rows_read = 0
        self.left_out_counts: Counter[str] = Counter()  # for each reason
        self.first_left_out: dict[str, int] = {}  # for each reason, a line number

    def read(self, lines: Iterator[Line]) -> Line | None:
        """Read rows up to the end or up to a different header, and return that header's line."""
        table = self.layout.table
        previous_cells = table.rows[0]
        next_header = None
        for number, line in lines:
            cells = cells_of(line, table.separator)
            try:
                moment = self._moment(cells)
                if moment is None:
                    if not is_header(cells, table.time_format):
                        self._skip_line(number, cells)
                    elif cells != table.caption:
                        next_header = (number, line)
                        break
                elif line[-1] != "\n" and self._is_cut_off(cells[-1], previous_cells[-1]):
                    self._leave_out(_UNREADABLE, number)
                else:
                    self._read_row(number, cells, moment)
                    previous_cells = cells
            except LogError as error:
                raise InputError(f"{self.path}:{number}: {error}") from None
        self._refuse_if_too_much_is_left_out()
        self._add_notes()
        return next_header

    def _moment(self, cells: Sequence[str]) -> float | None:
        """Return the time of a row, or None if the line is not a row."""
        if len(cells) != self.width:
            return None
        try:
            moment, has_zone = self.layout.moment(cells)
        except ValueError:
            return None
        if not has_zone:
            self.reader.has_zone = False
        return moment

    def _is_cut_off(self, last_cell: str, cell_above: str) -> bool:
        """Say whether the watts at the end of a log's last line are incomplete.

        A logger that is killed leaves half a line, whose last number may lack digits or its unit.
        """
        if self.width - 1 not in self.watts_parsers:
            return False
        return len(last_cell) < len(cell_above) and not last_cell.endswith("W")

    def _skip_line(self, number: int, cells: Sequence[str]) -> None:
        """Leave out a line that is neither a row nor a header.

        A row with an unquoted 1,200 is refused instead, because leaving such rows out would hide
        exactly the highest readings.
        """
        extra_count = len(cells) - self.width
        if self.layout.table.separator == "," and 0 < extra_count <= len(self.watts_parsers):
            for index in self.watts_parsers:
                if _UNQUOTED_THOUSANDS.fullmatch(f"{cells[index]},{cells[index + 1]}"):
                    raise too_many_cells(len(cells), self.width)
        if any(cells):
            self._leave_out(_UNREADABLE, number)

    def _leave_out(self, why: str, number: int) -> None:
        self.left_out_counts[why] += 1
        self.first_left_out.setdefault(why, number)

    def _read_row(self, number: int, cells: Sequence[str], moment: float) -> None:
        """Give each device in a row its reading."""
        layout = self.layout
        devices = self.reader.devices
        host = self.file_host
        if "host" in layout.roles:
            host = devices.host_named(cells[layout.roles["host"]], host)

        key: DeviceKey
        for column_name, columns in layout.devices.items():
            if column_name:
                key = (host, column_name.removeprefix("GPU "))
            elif layout.identity:
                key = (host, *[cells[index] for index in layout.identity])
            else:
                gpu_number = self._round_counter(host).gpu_number(moment)
                if gpu_number is None:
                    self._leave_out(_NO_GPU, number)
                    continue
                key = (host, str(gpu_number))

            device = devices.by_key.get(key) or devices.add(key, layout, column_name, cells)
            if column_name and not cells[columns["draw"].index]:
                continue  # a dashboard may give each column its own rows
            self._add_reading(device, columns, number, cells, moment)

    def _round_counter(self, host: str) -> rounds.RoundCounter:
        if host not in self.round_counters:
            self.round_counters[host] = rounds.RoundCounter(self.layout.round)
        return self.round_counters[host]

    def _add_reading(
        self,
        device: LoggedDevice,
        columns: dict[str, WattsColumn],
        number: int,
        cells: Sequence[str],
        moment: float,
    ) -> None:
        """Give one device's meter its reading from a row."""
        draw_index = columns["draw"].index
        draw_w = self.watts_parsers[draw_index](cells[draw_index])
        limit_w = None
        if "limit" in columns:
            limit_index = columns["limit"].index
            limit_w = self.watts_parsers[limit_index](cells[limit_index])
        load = None
        if self.load_column is not None:
            load = self.parse_load(cells[self.load_column])

        meter = device.meter
        shifted = moment + device.shift_s
        if shifted > meter.last:
            device.path = self.path
        else:
            if limit_w is not None:  # a limit that is too high counts, even if its row does not
                meter.add_limit(shifted, limit_w)
            if shifted < meter.last and not self._accepts_earlier_row(device, number, moment):
                return

        is_plausible = draw_w is not None and 0 <= draw_w <= MOST_W
        if not is_plausible and not has_no_value(cells[draw_index]):
            self._leave_out(_NO_POWER, number)
        meter.add(moment + device.shift_s, draw_w, None, limit_w, load)
        self.rows_read += 1

    def _accepts_earlier_row(self, device: LoggedDevice, number: int, moment: float) -> bool:
        """Say whether a row counts although it is earlier than its device's last row.

        It does only if summer time has just ended. The device's clock is then shifted.
        """
        reader = self.reader
        if self.layout.uuids and device.path != self.path:
            reader.note(f"{self.path}: overlaps {device.path} in time. Only its later rows count.")
            return False

        back_s = device.meter.last - moment - device.shift_s
        is_nearly_an_hour = 0.75 * _HOUR_S < back_s < _HOUR_S
        if not reader.has_zone and is_nearly_an_hour and timestamps.is_in_repeated_hour(moment):
            device.shift_s += _HOUR_S
            reader.note("The clock went back by an hour, which was taken for the end of summer time.")
            return True
        self._leave_out(_BACK_IN_TIME, number)
        return False

    def _refuse_if_too_much_is_left_out(self) -> None:
        """Raise InputError if so many rows were left out that the layout must be wrong."""
        if self.left_out_counts[_NO_GPU] > self.rows_read / 100:
            raise InputError(f"{self.path}:{self.first_left_out[_NO_GPU]}: {rounds.UNEVEN_ROUNDS}")
        early_count = self.left_out_counts[_BACK_IN_TIME]
        if early_count > self.rows_read / 4:
            raise InputError(
                f"{self.path}:{self.first_left_out[_BACK_IN_TIME]}: "
                f"{early_count} rows are earlier than rows above them; "
                "sort it by time, oldest first, or name a column of hosts with --columns"
            )

    def _add_notes(self) -> None:
        """Note which rows were left out, and how the layout was understood."""
        for why, count in self.left_out_counts.items():
            self.reader.note(
                f"{self.path}: {count_of(count, 'row')} {why}, "
                f"the first on line {self.first_left_out[why]}. They are left out."
            )
        for note in self.layout.notes:
            self.reader.note(f"{self.path}: {note}")


def _cached_watts_parsers(layout: Layout) -> dict[int, Callable[[str], float | None]]:
    """Return a parser for each column of watts. Cells repeat often, so each parser has a cache."""
    columns: list[WattsColumn] = []
    for device_columns in layout.devices.values():
        columns += device_columns.values()
    cache_size = _CACHED_CELLS // len(columns)
    return {column.index: lru_cache(cache_size)(column.watts) for column in columns}
