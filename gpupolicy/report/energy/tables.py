"""The tables of an energy report. A row maps each column's label to the text of its cell."""

from __future__ import annotations

from gpupolicy.model.budget import Budget
from gpupolicy.model.energy import Device, EnergyReport, Group, Host, RackGroup
from gpupolicy.report.energy import figures
from gpupolicy.report.energy.figures import UNREAD

Row = dict[str, str]
PEAK_MEANING = (
    "A rack's peak is the most that its boards drew at the same time. "
    "A peak that was shorter than the interval may have been higher."
)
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


def rack_energy_rows(report: EnergyReport) -> list[Row]:
    """Return a row with each rack's energy and peak, or no row if no host has a rack."""
    if not report.racks:
        return []
    rows = [_group_cells(rack, "Rack") | _peak_cells(rack) for rack in report.by_rack]
    return without_empty_columns(rows)


def policy_energy_rows(report: EnergyReport) -> list[Row]:
    """Return a row with the energy of each policy's hosts, or no row in the report of one host."""
    if len(report.hosts) < 2:
        return []
    return without_empty_columns([_group_cells(group, "Policy") for group in report.by_policy])


def low_draw_rows(report: EnergyReport) -> list[Row]:
    """Return a row for each device that drew much less than its peers, the lowest first."""
    rows = []
    for low_draw in sorted(report.low_draws, key=lambda one: one.mean_w / one.peers_mean_w):
        rows.append(
            {
                "Low draw": f"{low_draw.host} {low_draw.device}",
                "Mean": figures.power(low_draw.mean_w),
                "Peers' mean": figures.power(low_draw.peers_mean_w),
                "Limit": figures.power(low_draw.limit_w),
                "Peers' limit": figures.power(low_draw.peers_limit_w),
                "Utilisation": figures.share(low_draw.utilisation),
                "For": figures.duration(low_draw.seconds),
                "Peers in": f"the {low_draw.peers}",
            }
        )
    return without_empty_columns(rows)


def _group_cells(group: Group, label: str) -> Row:
    energy = figures.energy(group.energy_j)
    if group.lacking:
        energy = _at_least(energy)
    return {
        label: group.name or f"(no {label.lower()})",
        "Hosts": str(group.host_count),
        "Energy": energy,
    }


def _peak_cells(rack: RackGroup) -> Row:
    cells = {
        "Peak": figures.power(rack.peak_w),
        "With overhead": _with_overhead(rack.peak_w, rack.overhead_w),
        "Of budget": UNREAD,
    }
    if rack.peak_with_overhead_w is not None and rack.budget_w:
        cells["Of budget"] = f"{rack.peak_with_overhead_w / rack.budget_w:.1%}"
    if rack.peak_lacking:
        cells = {label: _at_least(cell) for label, cell in cells.items()}
    return cells | {
        "Interval": figures.duration(rack.peak_interval_s),
        "Peak at": figures.timestamp(rack.peak_at or UNREAD),
    }


def budget_cells(budget: Budget) -> Row:
    """Return the cells that compare the limits of a node or a rack with its budget."""
    provisioned = figures.power(budget.provisioned_w)
    total = _with_overhead(budget.provisioned_w, budget.overhead_w)
    if budget.unknown:
        provisioned = _at_least(provisioned)
        total = _at_least(total)
    return {
        "Mean": figures.power(budget.mean_w),
        "Provisioned": provisioned,
        "Overhead": figures.power(budget.overhead_w),
        "Total": total,
        "Budget": figures.power(budget.budget_w),
        "Result": budget.status or UNREAD,
        "What-if": figures.power(budget.what_if_w),
        "What-if total": _with_overhead(budget.what_if_w, budget.overhead_w),
    }


def _with_overhead(boards_w: float | None, overhead_w: float | None) -> str:
    """Return the cell for the boards' power plus the hosts' overhead. Without an overhead it is a dash."""
    if boards_w is None or overhead_w is None:
        return UNREAD
    return figures.power(boards_w + overhead_w)


def _at_least(cell: str) -> str:
    """Mark a figure as a lower bound."""
    if cell == UNREAD:
        return cell
    return f">={cell}"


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
