"""An energy report as CSV, with a row for each device, CPU, host, rack and policy, and for the total."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields

from gpupolicy.model.budget import Budget
from gpupolicy.model.energy import JOULES_IN_A_KWH, Device, EnergyReport
from gpupolicy.report.csv_table import Row, table
from gpupolicy.report.energy import findings, summary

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
    "overhead_w",
    "highest_cap_w",
    "policy",
    "peak_at",
    "peak_interval_s",
)


def render(report: EnergyReport) -> Iterator[str]:
    """Return the lines of the report as CSV."""
    return table(_COLUMNS, _rows(report))


def _rows(report: EnergyReport) -> Iterator[Row]:
    low_draw_notes = {(one.host, one.device): (findings.low_draw_note(one),) for one in report.low_draws}
    for host in report.hosts:
        for device in host.gpus:
            notes = device.notes + low_draw_notes.get((host.host, device.name), ())
            yield _row("gpu", [device], host=host.host, rack=host.rack, notes=notes)
        for cpu in host.cpus:
            yield _row("cpu", [cpu], host=host.host, rack=host.rack)
        yield _row("host", [host.budget, host], reason=host.error or host.lacking)
    if report.racks:
        yield from _rack_rows(report)
    for group in report.by_policy:
        yield _row("policy", [group], policy=group.name, reason=group.lacking)
    yield _row(
        "total",
        [report, report.factors],
        status=report.verdict,
        name=summary.scope(report),
        notes=(report.covers, *report.notes),
    )


def _rack_rows(report: EnergyReport) -> Iterator[Row]:
    """Yield a row for each rack, and one of the kind `no_rack` for the hosts that have no rack."""
    budgets: dict[str | None, Budget] = {budget.name: budget for budget in report.racks}
    for rack in report.by_rack:
        budget = budgets.get(rack.name)
        lacking = rack.peak_lacking or rack.lacking
        notes = []
        if lacking:
            notes.append(f"the figures are lower bounds: {lacking}")
        if budget is None:
            yield _row("no_rack", [rack], notes=tuple(notes))
            continue
        if budget.without_overhead:
            notes.append(f"no power.host_overhead is declared for {', '.join(budget.without_overhead)}")
        yield _row("rack", [budget, rack], rack=rack.name, reason=budget.unknown, notes=tuple(notes))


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
