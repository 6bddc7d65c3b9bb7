"""An energy report as CSV, with a row for each device, CPU, host and rack, and for the total."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields

from gpupolicy.model.energy import JOULES_IN_A_KWH, Device, EnergyReport
from gpupolicy.report.csv_table import Row, table
from gpupolicy.report.energy import summary

# Each field of a device is a column. `name` and `notes` have their own places, and `gaps` has none.
_SPECIAL_FIELDS = ("name", "notes", "gaps")
_DEVICE_COLUMNS = [field.name for field in fields(Device) if field.name not in _SPECIAL_FIELDS]
_COLUMNS = (
    "kind",
    "host",
    "rack",
    "name",
    "energy_kwh",
    *_DEVICE_COLUMNS,
    "notes",
    "provisioned_w",
    "budget_w",
    "status",
    "cost",
    "co2e_kg",
    "pue",
    "price_per_kwh",
    "carbon_g_per_kwh",
)


def render(report: EnergyReport) -> Iterator[str]:
    """Return the lines of the report as CSV."""
    return table(_COLUMNS, _rows(report))


def _rows(report: EnergyReport) -> Iterator[Row]:
    for host in report.hosts:
        for device in host.gpus:
            yield _row("gpu", [device], host=host.host, rack=host.rack)
        for cpu in host.cpus:
            yield _row("cpu", [cpu], host=host.host, rack=host.rack)
        yield _row("host", [host.budget, host], reason=host.error or host.lacking)
    for rack in report.racks:
        yield _row("rack", [rack], rack=rack.name, reason=rack.unknown)
    yield _row(
        "total",
        [report, report.factors],
        status=report.verdict,
        name=summary.scope(report),
        notes=(report.covers, *report.notes),
    )


def _row(kind: str, records: list[object], **more_cells: object) -> Row:
    """Return a row in which each field of the records fills the column of the same name."""
    cells: dict[str, object] = {"kind": kind}
    for record in records:
        if record is not None:
            cells.update(vars(record))
    cells.update(more_cells)

    joules = cells.get("energy_j")
    cells["energy_kwh"] = None
    if isinstance(joules, float):
        cells["energy_kwh"] = joules / JOULES_IN_A_KWH
    notes = cells.pop("notes", None)
    if isinstance(notes, tuple):
        cells["notes"] = "; ".join(notes)
    return cells
