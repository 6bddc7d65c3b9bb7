"""Chooses the columns of a power log that are read, from its whole header."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpupolicy.energy.sources.power_log.errors import RECORD_AGAIN, LogError
from gpupolicy.energy.sources.power_log.header import IDENTITY_ROLES, PowerName, parse_power_name, roles_of
from gpupolicy.energy.sources.power_log.lines import Rows, column_values
from gpupolicy.energy.sources.power_log.quantities import is_quantity, units_in

_LIMIT_ROLES = ("limit", "default", "min", "max")


@dataclass
class Columns:
    """The columns that are read, each by its index."""

    roles: dict[str, int]  # those that are not watts
    devices: dict[str, dict[str, int]]  # for each device in a row, its draw and its limits
    left_out: list[str]  # the names of other columns of watts

    def indexes(self) -> set[int]:
        """Return the indexes of all columns that are read."""
        indexes = set(self.roles.values())
        for device_columns in self.devices.values():
            indexes.update(device_columns.values())
        return indexes


def choose_columns(names: Sequence[str], rows: Rows, are_given: bool) -> Columns:
    """Return the columns to read under a header such as `timestamp, index, power.draw [W]`.

    `are_given` says that the names are not the file's own. Then the unit in a cell does not make
    its column one of watts.
    """
    powers = _power_names(names, rows, are_given)
    other_names = list(names)
    for power in powers:
        other_names[power.index] = ""
    roles = roles_of(other_names, rows)

    has_identity = any(role in roles for role in IDENTITY_ROLES)
    draws = _draws(powers, rows, has_identity)
    if not draws:
        raise LogError(
            f"has no power.draw column; {RECORD_AGAIN}, or name the columns with --columns: "
            "power.draw for the power of each GPU, as in 'timestamp,power.draw [kW]'"
        )
    if len(draws) == 1:  # a limit that names no device belongs to the only one
        powers = [replace(power, device=power.device or draws[0].device) for power in powers]

    devices = {}
    roles_read = set()
    for draw in draws:
        device_columns = {"draw": draw.index, **_limit_columns(draw, draws, powers, rows)}
        devices[_device_name(draw, draws)] = device_columns
        for role in device_columns:
            roles_read.add((draw.device, role))

    left_out = []
    for power in powers:
        if (power.device, power.role) not in roles_read and column_values(rows, power.index):
            left_out.append(power.name)
    return Columns(roles, devices, left_out)


def _power_names(names: Sequence[str], rows: Rows, are_given: bool) -> list[PowerName]:
    """Return the columns of watts. One with an unusual name counts only if it has numbers."""
    powers = []
    for index, name in enumerate(names):
        cells = column_values(rows, index)
        cell_units: set[str] = set()
        if not are_given:
            cell_units = units_in(cells[:1])
        power = parse_power_name(index, name, cell_units)
        if power is None:
            continue
        if power.is_plain() or any(is_quantity(cell) for cell in cells):
            powers.append(power)
    return powers


def _draws(powers: Sequence[PowerName], rows: Rows, has_identity: bool) -> list[PowerName]:
    """Return the column of the draw for each device in a row.

    `has_identity` says that the rows have an index, a UUID or the like. Each row is then of one
    device, and so it can have only one draw.
    """
    by_device: dict[str, list[PowerName]] = {}
    for power in powers:
        if power.role == "draw":
            by_device.setdefault(power.device, []).append(power)

    draws: list[PowerName] = []
    for candidates in by_device.values():
        best = _best_ranked(candidates, rows)
        distinct_names = {power.name for power in best}
        distinct_values = {tuple(column_values(rows, power.index)) for power in best}
        if len(distinct_names) == 1 and not has_identity:  # time,power,power is two devices
            draws += best
        elif len(distinct_values) == 1:  # copies of one column
            draws.append(best[0])
        else:
            raise _unclear(best)

    plain_count = sum(draw.is_plain() for draw in draws)
    are_named_alike = plain_count in (0, len(draws))  # unlike `power` and `aux_power`
    if len(draws) > 1 and (has_identity or not are_named_alike):
        raise _unclear(draws)
    return draws


def _limit_columns(
    draw: PowerName,
    draws: Sequence[PowerName],
    powers: Sequence[PowerName],
    rows: Rows,
) -> dict[str, int]:
    """Return the columns of the limits that belong to one draw.

    If the names do not tell several draws apart, the first limit belongs to the first draw, and
    so on.
    """
    namesakes = [other for other in draws if other.device == draw.device]
    device_powers = [power for power in powers if power.device == draw.device]
    columns = {}
    for role in _LIMIT_ROLES:
        best = _best_ranked([power for power in device_powers if power.role == role], rows)
        if len(best) >= len(namesakes):
            columns[role] = best[namesakes.index(draw)].index
    return columns


def _best_ranked(powers: Sequence[PowerName], rows: Rows) -> list[PowerName]:
    """Return the best of the columns that measure one thing, as power.draw and power.draw.instant do."""
    if not powers:
        return []
    candidates = [power for power in powers if column_values(rows, power.index)] or powers
    best_rank = min(power.rank for power in candidates)
    return [power for power in candidates if power.rank == best_rank]


def _device_name(draw: PowerName, draws: Sequence[PowerName]) -> str:
    """Return a name for the device of one draw, or an empty text if a row has only that one."""
    if len(draws) == 1:
        return ""
    devices = {other.device for other in draws}
    if len(devices) < len(draws) or "" in devices:  # the names do not tell the devices apart
        return f"GPU {draws.index(draw)}"
    if draw.device.isdigit():
        return f"GPU {draw.device}"
    return draw.name


def _unclear(powers: Sequence[PowerName]) -> LogError:
    """Return the error for columns that may be of one device or of several."""
    listed = ", ".join(f"'{power.name[:40]}'" for power in powers[:8])
    return LogError(
        f"has the columns {listed}, which may or may not be the power of different GPUs; "
        "name all columns with --columns: power.draw for the power of each GPU, "
        "and x for a column to leave out"
    )
