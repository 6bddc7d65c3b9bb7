"""What the names in a power log's header mean, one name at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log.lines import Rows, column_values
from gpupolicy.energy.sources.power_log.quantities import is_other_unit, watts_per

# The roles whose cells tell one device from another.
IDENTITY_ROLES = ("uuid", "address", "index", "serial")

# For each role, its names in order of preference, with everything but letters taken out.
_NAMES_BY_ROLE = {
    "time": "timestamp time datetime date",
    "date": "date day",
    "load": "utilizationgpu",
    "model": "name gpuname",
    "host": (
        "hostname host node nodename kubernetesnode fqdn server servername machine machinename "
        "computer computername pscomputername nodeid hostip instance instancename instanceid "
        "ip ipaddress"
    ),
    "address": "pcibusid gpubusid",
    "index": "index gpu device gpuindex gpuid",
    "uuid": "uuid gpuuuid",
    "serial": "serial gpuserial",
}


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_POWER_WORDS = _word_set("power pwr powerdraw powerusage powerlimit powerw powerwatts wattage")
_LIMIT_WORDS = _word_set("limit cap powerlimit")
_AVERAGE_WORDS = _word_set("average avg mean")
_FILLER_WORDS = _word_set(
    "draw usage consumption current in of gpu card device board socket dcgm fi dev nvidia smi mgmt "
    "instant enforced default min max"
)
# What is left of the name of a column of watts without these words tells its device.
_USUAL_WORDS = _POWER_WORDS | _LIMIT_WORDS | _AVERAGE_WORDS | _FILLER_WORDS
# With one of these words, the watts are not the draw of one accelerator.
_OTHER_WATTS_WORDS = _word_set(
    "cpu module memory mem dram ram package pkg psu fan system total sum all peak min max idle tdp"
)
# With one of these words, "power" names a setting, a counter or a ratio.
_NOT_WATTS_WORDS = _word_set(
    "smoothing clocks state mode violation throttle energy per efficiency ratio factor percent pct std"
)

# The W of power.draw [W], or the kW of Power (in kW)
_IN_BRACKETS = re.compile(r"[\[(]\s*(?:in )?([^\])]*?)\s*[\])]")
_BRACKETS_AND_NON_LETTERS = re.compile(r"\[.*|\(.*|[^a-z]")


@dataclass(frozen=True)
class PowerName:
    """What the name of a column of watts says, such as `GPU 0 power.draw [kW]`."""

    index: int
    name: str
    role: str  # draw, limit, default, min, max, or other
    device: str  # empty if the name tells no device
    rank: int  # of several columns for one role and device, the lowest rank is read

    def is_plain(self) -> bool:
        """Say whether the name has only the usual words, and perhaps a device's number."""
        return not self.device or self.device.isdigit()


def is_header(cells: Sequence[str], time_format: str | None = None) -> bool:
    """Say whether a line names a time or a power, and has no timestamp."""
    if len(cells) < 2 or any(timestamps.is_timestamp(cell, time_format) for cell in cells):
        return False
    if "time" in roles_of(cells):
        return True
    for index, name in enumerate(cells):
        if _POWER_WORDS.intersection(_words_of(name)):
            power = parse_power_name(index, name, cell_units=())
            if power and power.role == "draw" and power.is_plain():
                return True
    return False


def with_units(names: Sequence[str], cells: Sequence[str]) -> list[str] | None:
    """Return the names with their units, if `cells` is a second header line such as `,%,kW`."""
    units = [cell.strip("[]()") for cell in cells]
    if len(units) != len(names) or not any(watts_per(unit) for unit in units):
        return None
    joined = []
    for name, unit in zip(names, units, strict=True):
        if unit:
            joined.append(f"{name} [{unit}]")
        else:
            joined.append(name)
    return joined


def unit_of(name: str) -> str:
    """Return the unit in a name such as `power.draw [W]` or `power_kw`, or an empty text."""
    for bracketed in _IN_BRACKETS.finditer(name):
        unit = bracketed[1]
        if watts_per(unit) or is_other_unit(unit):
            return unit
    without_labels = name.partition("{")[0]  # as in DCGM_FI_DEV_POWER_USAGE{gpu="0"}
    for word in reversed(_words_of(without_labels)):
        if watts_per(word):
            return word
    return ""


def roles_of(names: Sequence[str], rows: Rows = ()) -> dict[str, int]:
    """Return the column of each role that is not watts, for a header such as `timestamp, index`.

    Of several columns that fit a role, one that has values in `rows` is preferred.
    """
    letters = [_BRACKETS_AND_NON_LETTERS.sub("", name.lower()) for name in names]
    roles = {}
    for role, known_names in _NAMES_BY_ROLE.items():
        indexes = [letters.index(name) for name in known_names.split() if name in letters]
        if role == "host":
            indexes = [index for index in indexes if _may_name_hosts(letters[index], rows, index)]
        with_values = [index for index in indexes if column_values(rows, index)]
        if with_values:
            roles[role] = with_values[0]
        elif indexes:
            roles[role] = indexes[0]
    return roles


def parse_power_name(index: int, name: str, cell_units: Iterable[str]) -> PowerName | None:
    """Return what a name such as `enforced.power.limit [W]` says, or None if it is not of watts.

    A column is also one of watts if `cell_units`, the units in its cells, say so.
    """
    ordered_words = _words_of(name)
    words = set(ordered_words)
    unit = unit_of(name)
    has_watts = watts_per(unit) or any(watts_per(cell_unit) for cell_unit in cell_units)
    if not has_watts and not words & _POWER_WORDS:
        return None
    if words & _NOT_WATTS_WORDS or is_other_unit(unit):
        return None

    device_words = [word for word in ordered_words if word not in _USUAL_WORDS and not watts_per(word)]
    role, rank = _role_and_rank(words)
    return PowerName(index, name, role, " ".join(device_words), rank)


def _role_and_rank(words: set[str]) -> tuple[str, int]:
    """Return the role of a column of watts, and its rank among the columns of that role."""
    if words & _LIMIT_WORDS:
        rank = 0 if "enforced" in words else 1
        for role in ("default", "min", "max"):
            if role in words:
                return role, rank
        return "limit", rank
    if words & _OTHER_WATTS_WORDS:
        return "other", 0
    if words & _AVERAGE_WORDS:
        return "draw", 1
    if "instant" in words:
        return "draw", 2
    return "draw", 0


def _words_of(name: str) -> list[str]:
    """Split a name such as `gpu0_powerDraw` into lower-case words and numbers."""
    name = re.sub(r"(?<=[Pp]ower)(?=[km]W)", " ", name)  # PowerkW
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)  # powerDraw, but not kW
    return re.findall(r"[^\W\d_]+|\d+", name.lower())


def _may_name_hosts(name: str, rows: Rows, index: int) -> bool:
    """Say whether a column with the name of a host really has hosts.

    nvidia-smi has a `hostname` that is N/A, and an `instance` with numbers is MIG's.
    """
    cells = column_values(rows, index)
    if not cells:
        return False
    return not (name.startswith("instance") and all(cell.isdigit() for cell in cells))
