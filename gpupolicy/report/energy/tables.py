"""The tables of an energy report. A row maps each column's label to the text of its cell."""

from __future__ import annotations

from gpupolicy.model.energy import Budget, Device, EnergyReport, Host
from gpupolicy.report.energy import figures
from gpupolicy.report.energy.figures import UNREAD

Row = dict[str, str]
_AFTER_A_REBOOT = {True: "kept", False: "lost", None: UNREAD}


def device_rows(host: Host, name_label: str) -> list[Row]:
    """Return a row for each device of a host. `name_label` heads the column of their names."""
    rows = [{name_label: device.name, **_device_cells(device)} for device in host.gpus]
    return without_empty_columns(rows)


def host_rows(report: EnergyReport) -> list[Row]:
    """Return a row for each host whose limits were added up."""
    rows = []
    for host in report.hosts:
        if host.budget:
            cells = {
                "Host": host.host,
                "Rack": host.rack or UNREAD,
                "Energy": figures.energy(host.energy_j),
                "Coverage": figures.share(host.coverage),
            }
            rows.append(cells | budget_cells(host.budget))
    return without_empty_columns(rows)


def budget_cells(budget: Budget) -> Row:
    """Return the cells that compare the limits of a node or a rack with its budget."""
    provisioned = figures.power(budget.provisioned_w)
    if budget.unknown and budget.provisioned_w:
        provisioned = f">={provisioned}"
    return {
        "Mean": figures.power(budget.mean_w),
        "Provisioned": provisioned,
        "Budget": figures.power(budget.budget_w),
        "Result": budget.status or UNREAD,
        "What-if": figures.power(budget.what_if_w),
    }


def without_empty_columns(rows: list[Row]) -> list[Row]:
    """Return the rows without the columns in which no value is known."""
    if not rows:
        return []
    labels = []
    for label in rows[0]:
        if any(row[label] != UNREAD for row in rows):
            labels.append(label)
    kept = []
    for row in rows:
        kept.append({label: row[label] for label in labels})
    return kept


def _device_cells(device: Device) -> Row:
    allowed_range = UNREAD
    if device.max_w:
        allowed_range = f"{device.min_w or 0:g}-{device.max_w:g} W"
    return {
        "Energy": figures.energy(device.energy_j),
        "Method": device.method,
        "Coverage": figures.share(device.coverage),
        "Mean": figures.power(device.mean_w),
        "Peak": figures.power(device.peak_w),
        "Declared": figures.power(device.declared_w),
        "In force": figures.limit(device.limit_w),
        "Default": figures.power(device.default_w),
        "Range": allowed_range,
        "At cap": figures.share(device.at_cap_s, device.seconds),
        "Idle": figures.share(device.idle_s, device.seconds),
        "Idle energy": figures.energy(device.idle_j),
        "Reboot": _AFTER_A_REBOOT[device.survives_reboot],
        "What-if limited": figures.share(device.what_if_limited_s, device.seconds),
    }
