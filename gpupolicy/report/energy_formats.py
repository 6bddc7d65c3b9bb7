"""An energy report for a terminal, as JSON and as CSV."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields

from gpupolicy.model.energy import FORMAT, JOULES_IN_A_KWH, Device, EnergyReport
from gpupolicy.model.to_json import plain
from gpupolicy.model.units import count_of
from gpupolicy.report import energy_summary as words
from gpupolicy.report import spreadsheet, summary
from gpupolicy.report.screen import Screen, escape_controls, fold_names

_MARGIN = 10
_ALWAYS = ("Energy", "Method", "Mean", "In force", "Provisioned", "Budget", "Result")
_SHOWN = 10  # gaps; and three times as many hosts


def _table(rows: Sequence[dict[str, str]], screen: Screen) -> Iterator[str]:
    """Columns that read alike in every row go into a line below, and those that do not fit into a second table."""
    name, *labels = rows[0]
    same = [
        label for label in labels if len(rows) > 1 and label not in _ALWAYS and len({row[label] for row in rows}) == 1
    ]
    widths = {
        label: max(len(escape_controls(text)) for text in (label, *(row[label] for row in rows))) for label in rows[0]
    }
    groups: list[list[str]] = [[name]]
    for label in (label for label in labels if label not in same):
        if len(groups[-1]) > 1 and sum(widths[one] + 2 for one in groups[-1]) + widths[label] > screen.width:
            groups.append([name])
        groups[-1].append(label)
    for group in groups:
        for row in ({label: label for label in group}, *rows):
            yield "  ".join(
                [
                    escape_controls(row[name]).ljust(widths[name]),
                    *(escape_controls(row[label]).rjust(widths[label]) for label in group[1:]),
                ]
            ).rstrip()
    if same:
        yield from screen.entry("Each:", ", ".join(f"{label.lower()} {rows[0][label]}" for label in same), 6)


def _blocks(report: EnergyReport, screen: Screen) -> Iterator[Iterable[str]]:
    word, status = summary.VERDICTS[report.verdict]
    yield [
        *screen.entry(
            word if report.is_judged else "MEASURED",
            words.headline(report),
            len(word) + 2 if report.is_judged else _MARGIN,
            status,
        ),
        *(line for label, text in words.facts(report).items() for line in screen.entry(label, text, _MARGIN)),
    ]
    remarks = [
        (r.status, f"{fold_names(r.hosts)}{f' ({words.where(r)})' * bool(r.devices)}: {r.text}")
        for r in words.remarks(report)
    ]
    remarks += [("note", note) for note in report.notes]
    yield [line for status, text in remarks for line in screen.entry(status.upper(), text, _MARGIN, status)]
    gaps = [
        f"{start} to {end} on {fold_names(hosts)}: {why}" for (start, end, why), hosts in words.gaps(report).items()
    ]
    shown = gaps if screen.verbose else gaps[:_SHOWN]
    shown += [f"and {count_of(len(gaps) - len(shown), 'other')}; --verbose lists more"] * (len(shown) < len(gaps))
    yield [line for text in shown for line in screen.entry("GAP", text, _MARGIN)]
    if report.racks:
        yield _table(words.filled([{"Rack": rack.name, **words.budget_row(rack)} for rack in report.racks]), screen)
    if len(report.hosts) > 1:
        rows = words.host_rows(report)
        yield _table(rows if screen.verbose else rows[: 3 * _SHOWN], screen)
        yield ["--verbose lists every host and each device."] * (not screen.verbose)
    for host in report.hosts if screen.verbose or len(report.hosts) == 1 else ():
        if host.gpus:
            yield _table(
                words.filled([{host.host: device.name, **words.device_row(device)} for device in host.gpus]), screen
            )


def _rows(report: EnergyReport) -> Iterator[Sequence[object]]:
    own = [field.name for field in fields(Device) if field.name not in ("name", "gaps", "notes")]
    columns = [
        "kind",
        "host",
        "rack",
        "name",
        "energy_kwh",
        *own,
        "notes",
        "provisioned_w",
        "budget_w",
        "status",
        "cost",
        "co2e_kg",
        "pue",
        "price_per_kwh",
        "carbon_g_per_kwh",
    ]
    yield columns

    def row(kind: str, *parts: object, **more: object) -> Sequence[object]:
        values = {key: value for part in parts if part for key, value in vars(part).items()} | {"kind": kind, **more}
        joules, notes = values.get("energy_j"), values.get("notes")
        values["energy_kwh"] = joules / JOULES_IN_A_KWH if isinstance(joules, float) else None
        values["notes"] = "; ".join(notes) if isinstance(notes, tuple) else None
        return [values.get(column) for column in columns]

    for host in report.hosts:
        yield from (row("gpu", device, host=host.host, rack=host.rack) for device in host.gpus)
        yield from (row("cpu", cpu, host=host.host, rack=host.rack) for cpu in host.cpus)
        yield row("host", host.budget, host, reason=host.error or host.lacking)
    yield from (row("rack", rack, rack=rack.name, reason=rack.unknown) for rack in report.racks)
    yield row(
        "total",
        report,
        report.factors,
        status=report.verdict,
        name=words.scope(report),
        notes=(report.covers, *report.notes),
    )


def pieces(report: EnergyReport, format: str, screen: Screen) -> Iterable[str]:
    if format == "html":
        from gpupolicy.report.html import energy

        return energy.render(report)
    if format == "json":
        return [json.dumps({"format": FORMAT, **plain(report)}, indent=1 if len(report.hosts) < 50 else None) + "\n"]
    if format == "csv":
        return spreadsheet.table(_rows(report))
    return ["\n\n".join(filter(None, map("\n".join, _blocks(report, screen)))) + "\n"]
