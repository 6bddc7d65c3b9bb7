"""What each column of a power log holds, by its name in the header."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log import cells as log_cells
from gpupolicy.energy.sources.power_log.cells import LogError, is_unread

Rows = Sequence[Sequence[str]]
GIVE_COLUMNS = "give their names with --columns, as in --columns timestamp,index,power.draw"


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# For each role, the names in order of preference, with everything but letters taken out.
_NAMES = {
    "time": _words("timestamp time datetime date"),
    "date": _words("date day"),
    "load": _words("utilizationgpu"),
    "model": _words("name gpuname"),
    "host": _words(
        "hostname host node nodename kubernetesnode fqdn server servername machine machinename computer computername "
        "pscomputername nodeid hostip instance instancename instanceid ip ipaddress"
    ),
    "address": _words("pcibusid gpubusid"),
    "index": _words("index gpu device gpuindex gpuid"),
    "uuid": _words("uuid gpuuuid"),
    "serial": _words("serial gpuserial"),
}
# The words in the name of a column of watts. What is left of the name without them tells its device.
_POWER = _words("power pwr powerdraw powerusage powerlimit powerw powerwatts wattage")
_LIMIT = _words("limit cap powerlimit")
_AVERAGE = _words("average avg mean")
_FILLER = _words("draw usage consumption current in of gpu card device board socket dcgm fi dev nvidia smi mgmt")
_QUALIFIERS = _words("instant enforced default min max")
# Watts that are not the draw of one accelerator.
_OTHER_WATTS = _words("cpu module memory mem dram ram package pkg psu fan system total sum all peak min max idle tdp")
# With one of these, "power" names a setting, a counter or a ratio.
_NOT_WATTS = _words("smoothing clocks state mode violation throttle energy per efficiency ratio factor percent pct std")


@dataclass(frozen=True)
class PowerName:
    """What a name such as `GPU 0 power.draw [kW]` says."""

    index: int
    name: str
    role: str  # draw, limit, default, min, max, or other
    device: str  # empty if the name tells no device
    rank: int  # of several columns for one role and device, the lowest is read


@dataclass
class Columns:
    roles: dict[str, int]
    devices: dict[str, dict[str, int]] = field(default_factory=dict)  # for each device in a row, its columns of watts
    left_out: list[str] = field(default_factory=list)  # the names of other columns of watts


def values(rows: Rows, index: int) -> list[str]:
    """Returns the cells of a column that hold a value."""
    return [row[index] for row in rows if index < len(row) and not is_unread(row[index])]


def words_of(name: str) -> list[str]:
    """Splits a name such as `gpu0_powerDraw` into words and numbers."""
    name = re.sub(r"(?<=[Pp]ower)(?=[km]W)", " ", name)
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", name.lower())


def unit_of(name: str) -> str:
    """Returns the unit in a name such as `power.draw [W]` or `power_kw`, or an empty text."""
    for unit in re.findall(r"[\[(]\s*(?:in )?([^\])]*?)\s*[\])]", name):
        if log_cells.watts_per(unit) or log_cells.is_other_unit(unit):
            return str(unit)
    units = [word for word in words_of(name.partition("{")[0]) if log_cells.watts_per(word)]
    return units[-1] if units else ""


def roles_of(names: Sequence[str], rows: Rows = ()) -> dict[str, int]:
    """Returns the column of each role that is not watts. Of several, one with values in `rows` goes first."""
    letters = [re.sub(r"\[.*|\(.*|[^a-z]", "", name.lower()) for name in names]
    roles = {}
    for role, wanted in _NAMES.items():
        indexes = [letters.index(name) for name in wanted if name in letters]
        if role == "host":  # nvidia-smi has a hostname that is N/A, and a numbered instance is MIG's
            indexes = [index for index in indexes if _may_be_hosts(letters[index], values(rows, index))]
        if indexes:
            roles[role] = min(indexes, key=lambda index: not values(rows, index))
    return roles


def _may_be_hosts(name: str, cells: Sequence[str]) -> bool:
    return bool(cells) and not (name.startswith("instance") and all(cell.isdigit() for cell in cells))


def is_header(cells: Sequence[str], time_format: str | None = None) -> bool:
    """Says whether a line names a time or a power, and holds no timestamp."""
    if len(cells) < 2 or any(timestamps.is_moment(cell, time_format) for cell in cells):
        return False
    if "time" in roles_of(cells):
        return True
    powers = (_power_name(0, name, ()) for name in cells if set(words_of(name)) & set(_POWER))
    return any(power and power.role == "draw" and _is_numbered(power) for power in powers)


def with_units(names: Sequence[str], cells: Sequence[str]) -> list[str] | None:
    """Returns the names with their units, if `cells` is a second line of the header, such as `,%,kW`."""
    units = [cell.strip("[]()") for cell in cells]
    if len(units) != len(names) or not any(map(log_cells.watts_per, units)):
        return None
    return [f"{name} [{unit}]" if unit else name for name, unit in zip(names, units, strict=True)]


def _power_name(index: int, name: str, cell_units: Sequence[str]) -> PowerName | None:
    """Returns None for a column that is not watts."""
    words = words_of(name)
    if not set(words) & set(_POWER) and not any(map(log_cells.watts_per, [unit_of(name), *cell_units])):
        return None
    if set(words) & set(_NOT_WATTS) or log_cells.is_other_unit(unit_of(name)):
        return None
    known = {*_POWER, *_LIMIT, *_AVERAGE, *_FILLER, *_QUALIFIERS}
    device = " ".join(word for word in words if word not in known and not log_cells.watts_per(word))
    if set(words) & set(_LIMIT):
        role = next((word for word in ("default", "min", "max") if word in words), "limit")
        return PowerName(index, name, role, device, rank=0 if "enforced" in words else 1)
    if set(words) & set(_OTHER_WATTS):
        return PowerName(index, name, "other", device, rank=0)
    if set(words) & set(_AVERAGE):
        return PowerName(index, name, "draw", device, rank=1)
    return PowerName(index, name, "draw", device, rank=2 if "instant" in words else 0)


def _power_names(names: Sequence[str], rows: Rows, are_given: bool) -> list[PowerName]:
    powers = []
    for index, name in enumerate(names):
        cells = values(rows, index)
        units = [] if are_given else list(log_cells.units_of(cells[:1]))
        power = _power_name(index, name, units)
        if power and (_is_numbered(power) or any(map(log_cells.split, cells))):
            powers.append(power)
    return powers


def _is_numbered(power: PowerName) -> bool:
    """Says whether a name has at most a device's number beside the usual words."""
    return not power.device or power.device.isdigit()


def _preferred(powers: Sequence[PowerName], rows: Rows) -> list[PowerName]:
    """Returns the best of columns that measure one thing, as power.draw and power.draw.instant do."""
    with_values = [power for power in powers if values(rows, power.index)] or powers
    best = min(power.rank for power in with_values)
    return [power for power in with_values if power.rank == best]


def _unclear(powers: Sequence[PowerName]) -> LogError:
    listed = ", ".join(f"'{power.name[:40]}'" for power in powers[:8])
    return LogError(
        f"has the columns {listed}, which may or may not be the power of different GPUs; name all columns with "
        "--columns: power.draw for each GPU's, and x for one to leave out"
    )


def _draws(powers: Sequence[PowerName], rows: Rows, names_devices: bool) -> list[PowerName]:
    """Returns one column for each device of a row. `names_devices`: the rows have an index, a UUID or the like."""
    draws: list[PowerName] = []
    for device in dict.fromkeys(power.device for power in powers):
        alike = _preferred([power for power in powers if power.device == device], rows)
        is_one_name = len({power.name for power in alike}) == 1
        are_copies = len({tuple(values(rows, power.index)) for power in alike}) == 1
        if is_one_name and not names_devices:
            draws += alike
        elif are_copies:
            draws.append(alike[0])
        else:
            raise _unclear(alike)
    if len(draws) > 1 and (names_devices or len(set(map(_is_numbered, draws))) > 1):
        raise _unclear(draws)
    return draws


def named(names: Sequence[str], rows: Rows, are_given: bool) -> Columns:
    """Reads a header such as `timestamp, index, power.draw [W]`. Units in cells count unless the names are given."""
    powers = _power_names(names, rows, are_given)
    taken = {power.index for power in powers}
    columns = Columns(roles_of(["" if index in taken else name for index, name in enumerate(names)], rows))
    names_devices = bool({"uuid", "address", "index", "serial"} & set(columns.roles))
    draws = _draws([power for power in powers if power.role == "draw"], rows, names_devices)
    if not draws:
        raise LogError(
            "has no power.draw column; record it with --query-gpu=timestamp,index,power.draw, "
            "or name the columns with --columns: power.draw for each GPU's, as in 'timestamp,power.draw [kW]'"
        )
    if len(draws) == 1:  # a limit that names no device is this one's
        powers = [replace(power, device=power.device or draws[0].device) for power in powers]
    for place, draw in enumerate(draws):
        twins = [other for other in draws if other.device == draw.device]
        own = {"draw": draw.index}
        for role in ("limit", "default", "min", "max"):
            found = [power for power in powers if power.role == role and power.device == draw.device]
            best = _preferred(found, rows) if found else []
            if len(best) >= len(twins):
                own[role] = best[twins.index(draw)].index
        columns.devices[_device_name(draws, place)] = own
    read = {(role, draw.device) for draw, own in zip(draws, columns.devices.values(), strict=True) for role in own}
    columns.left_out = [
        power.name for power in powers if (power.role, power.device) not in read and values(rows, power.index)
    ]
    return columns


def _device_name(draws: Sequence[PowerName], place: int) -> str:
    """Returns a name for the device of one of several columns, or an empty text if the row is one device's."""
    draw = draws[place]
    if len(draws) == 1:
        return ""
    if len({other.device for other in draws}) < len(draws) or not all(other.device for other in draws):
        return f"GPU {place}"
    return f"GPU {draw.device}" if draw.device.isdigit() else draw.name
