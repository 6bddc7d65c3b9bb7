"""Compares a node with matrix rows, and finds the nearest one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gpupolicy.model.policy import OsRange, Row
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, most_telling, need, then
from gpupolicy.model.report import Evidence
from gpupolicy.model.version import Range
from gpupolicy.rules.base import Context, Finding, fail, listing, missing, ok

# Among rows that are equally many changes away, the one whose changes are the least trouble is nearest.
_EFFORT = {
    "driver": 3,
    "driver_release": 3,
    "module": 3,
    "kernel": 4,
    "firmware": 8,
    "nic_firmware": 8,
    "bios": 8,
    "os": 16,
}
_HARDWARE = ("firmware", "bios", "nic_firmware")


@dataclass(frozen=True)
class Column:
    """What the node has: one value for each device or installation, and none when there is no such thing."""

    values: Reading[tuple[Reading[str], ...]]
    source: str


@dataclass(frozen=True)
class Change:
    column: str
    observed: str
    wanted: str
    verb: str
    source: str

    def __str__(self) -> str:
        if self.verb == "install":
            return f"install {self.column} {self.wanted}"
        if self.observed.startswith((f"{self.wanted}.", f"{self.wanted}-")) and self.verb == "downgrade":
            return f"write {self.column} as {self.wanted}.* if {self.observed} is meant to fit: a bare version is exact"
        return f"{self.verb} {self.column} from {self.observed} to {self.wanted}"


@dataclass(frozen=True)
class Comparison:
    index: int
    row: Row
    changes: tuple[Change, ...]
    unread: tuple[Unread, ...]

    @property
    def distance(self) -> tuple[int, int, int, int]:
        downgrades = sum(change.verb == "downgrade" for change in self.changes)
        effort = sum(_EFFORT.get(change.column, 1) for change in self.changes)
        return len(self.changes), downgrades, effort, len(self.unread)


def single(value: Reading[str], source: str) -> Column:
    """A driver that is not loaded or not installed is a known difference, not a gap."""
    return Column(() if lacks(value, Reason.NO_DRIVER, Reason.NOT_INSTALLED) else (value,), source)


def running(context: Context) -> dict[str, Column]:
    facts, driver = context.facts, context.driver
    system = attempt(lambda: f"{need(facts.os.id)} {need(facts.os.version)}")
    firmware = attempt(lambda: tuple(gpu.firmware for gpu in context.gpus))
    return {
        "os": single(system, "/etc/os-release"),
        "kernel": single(facts.kernel.release, "/boot" if facts.is_image else "/proc/sys/kernel/osrelease"),
        "driver": single(driver.version, driver.source),
        "driver_release": single(driver.release, "the amdgpu-dkms packages"),
        "module": single(driver.version if lacks(driver.version, Reason.NO_DRIVER) else driver.flavour, driver.source),
        "firmware": Column(firmware, facts.gpus[0].source if facts.gpus else ""),
        "bios": single(facts.bios, "/sys/class/dmi/id/bios_version"),
        "nic_firmware": Column(
            then(facts.nics, lambda nics: tuple(n.firmware for n in nics)), "/sys/class/infiniband/*/fw_ver"
        ),
        **{name: Column(versions, "the installed packages and files") for name, versions in facts.runtime.items()},
    }


def matrix_of(context: Context) -> tuple[Sequence[Row], str]:
    """The policy's rows, and for an image the note that their hardware columns are left out."""
    matrix = context.policy.matrix
    left_out = [name for name in _HARDWARE if context.facts.is_image and any(getattr(row, name) for row in matrix)]
    if not left_out:
        return matrix, ""
    rows = [replace(row, firmware=(), bios=(), nic_firmware=()) for row in matrix]
    return rows, f" (an image has no {' or '.join(left_out)}, so that is left out)"


def _fits_os(value: str, allowed: Sequence[OsRange]) -> bool:
    name, _, version = value.partition(" ")
    return any(os.id == name and (os.versions is None or os.versions.accepts(version)) for os in allowed)


def demands(row: Row) -> Iterator[tuple[str, str, Callable[[str], bool], Range | None]]:
    """Each column's name, its text, its test, and its range if it has an order."""
    if row.os:
        yield "os", " or ".join(os.text for os in row.os), lambda value: _fits_os(value, row.os), None
    ranges = {"kernel": row.kernel, "driver": row.driver, "driver_release": row.driver_release, **row.runtime}
    for name, versions in ranges.items():
        if versions:
            yield name, versions.text, versions.accepts, versions
    for name in ("module", "firmware", "bios", "nic_firmware"):
        if allowed := getattr(row, name):
            yield name, " or ".join(allowed), lambda value, ids=allowed: is_listed(value, ids), None  # type: ignore[misc]


def is_listed(value: str, allowed: Sequence[str]) -> bool:
    return value.lower() in map(str.lower, allowed)


def compare(index: int, row: Row, columns: Mapping[str, Column]) -> Comparison:
    changes, unread = [], []
    for name, wanted, accepts, versions in demands(row):
        column = columns[name]
        values = (column.values,) if isinstance(column.values, Unread) else column.values
        wrong = list(dict.fromkeys(value for value in values if not isinstance(value, Unread) and not accepts(value)))
        if not values:
            changes.append(Change(name, "none", wanted, "install", column.source))
        elif wrong:
            verb = versions.direction(wrong[0]) if versions else "change"
            changes.append(Change(name, listing(wrong), wanted, verb, column.source))
        else:
            unread += [
                replace(value, detail=f"{value.detail} (the {name} column)")
                for value in values
                if isinstance(value, Unread)
            ]
    return Comparison(index, row, tuple(changes), tuple(unread))


def nearest(rows: Sequence[Row], columns: Mapping[str, Column]) -> Comparison:
    return min((compare(index, row, columns) for index, row in enumerate(rows)), key=lambda found: found.distance)


def verdict(found: Comparison, holds: str, broken: str) -> Finding:
    """A known difference settles it. Without one, an unread column leaves it open."""
    if not any(demands(found.row)):
        return missing(Unread(Reason.NEEDS_NODE, "", f"row {found.row.name} has only hardware columns"))
    if found.changes:
        steps = "; ".join(map(str, found.changes))
        expected = "; ".join(f"{change.column} {change.wanted}" for change in found.changes)
        observed = "; ".join(f"{change.column} {change.observed}" for change in found.changes)
        finding = fail(broken, expected, observed, fix=f"{steps[0].upper()}{steps[1:]}.")
        return replace(finding, evidence=tuple(Evidence(change.source, change.observed) for change in found.changes))
    return missing(most_telling(found.unread)) if found.unread else ok(holds, found.row.name)
