"""Facts for a person."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import INAPPLICABLE, Reading, Unread, known
from gpupolicy.model.units import count_of, show_watts
from gpupolicy.report.screen import Screen, escape_controls

T = TypeVar("T")
_MARGIN = 11


def _show(reading: Reading[T], show: Callable[[T], str] = str) -> str:
    if isinstance(reading, Unread):
        return "-" if reading.reason in INAPPLICABLE else f"? ({reading.reason.value})"
    return show(reading)


def render(host: str, facts: Facts | None, error: str | None, screen: Screen) -> str:
    rows = [("Host", host), *(_rows(facts) if facts else [("Error", error or "")])]
    lines = [line for label, text in rows if text != "-" for line in screen.entry(label, text, _MARGIN)]
    return "\n".join([*lines, *(["", *_table(facts.gpus)] if facts and facts.gpus else [])]) + "\n"


def _rows(facts: Facts) -> Iterator[tuple[str, str]]:
    yield (
        "System",
        _show(facts.os.id, lambda name: f"{name} {_show(facts.os.version)}" + ", a guest" * (facts.guest is True)),
    )
    yield "BIOS", _show(facts.bios)
    yield "Kernel", _show(facts.kernel.release)
    yield "Next boot", _show(facts.boot.entry, lambda entry: entry.release)
    for driver in facts.drivers:
        words = (
            _show(driver.module),
            _show(driver.version),
            _show(driver.flavour),
            _show(driver.release, "release {}".format),
        )
        yield (
            "Driver",
            " ".join(word for word in words if word != "-") + (f", managed under {driver.root}" if driver.root else ""),
        )
    runtimes = {name: _show(versions, " and ".join) for name, versions in facts.runtime.items()}
    yield "Runtimes", ", ".join(f"{name} {text}" for name, text in runtimes.items() if text not in ("", "-")) or "-"
    if nics := known(facts.nics):
        active = sum(port.active is True for nic in nics for port in known(nic.ports) or ())
        firmware = ", ".join(sorted({_show(nic.firmware) for nic in nics}))
        yield "RDMA", f"{count_of(len(nics), 'NIC')}, {count_of(active, 'active port')}, firmware {firmware}"
    for device in facts.other_devices:
        yield "Ignored", f"{device.address} {device.pci_id}: {device.why}"
    logical = sum(known(gpu.partitioning.instances) or 1 for gpu in facts.gpus)
    yield "Devices", count_of(len(facts.gpus), "accelerator") + f", {logical} logical" * (logical != len(facts.gpus))


def _table(gpus: Sequence[Gpu]) -> Iterator[str]:
    rows = [("ADDRESS", "MODEL", "FIRMWARE", "MEMORY", "LIMIT", "DRAW", "MODE")]
    for gpu in gpus:
        model = known(gpu.model) or f"{gpu.vendor} {gpu.pci_id or 'device'}"
        watts = (_show(gpu.power.limit_w, show_watts), _show(gpu.power.draw_w, show_watts))
        memory, mode = _show(gpu.memory_mib, "{} MiB".format), _show(gpu.partitioning.mode)
        rows.append(
            (
                gpu.subject,
                escape_controls(model),
                escape_controls(_show(gpu.firmware)),
                memory,
                *watts,
                escape_controls(mode),
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
