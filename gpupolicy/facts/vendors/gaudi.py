"""Intel Gaudi, from the sysfs files of the habanalabs driver and from `hl-smi -q`.

sysfs gives the status, the firmware and the temperatures. hl-smi adds the memory size, the power limit, the slowdowns
and the replaced memory rows. The files and their values are those of Documentation/ABI/testing/sysfs-driver-habanalabs
and of the driver's source.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from gpupolicy.facts import hwmon, pci
from gpupolicy.facts.devices import enrich_driven, has_fault, without_telemetry
from gpupolicy.facts.health import from_sysfs
from gpupolicy.facts.values import blank, choice, every, malformed, search, total, unsupported
from gpupolicy.model.gpu import Gpu, Health, Power, Repair, Throttle
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, first, lacks, need, then
from gpupolicy.model.snapshot import Snapshot

_HL_SMI = "hl-smi -q"
_NOT_COVERED = Unread(Reason.NOT_COVERED, "", "gpupolicy has no way to read this from a Gaudi")
_DEVICE_HEADING = re.compile(r"^\[\d+\] AIP \(\w+\) (\S+)[ \t]*$", re.MULTILINE)  # [0] AIP (accel0) 0000:43:00.0

# The driver resets a device after each job, so that state is healthy.
_WORKING_STATES = ("operational", "in reset after device release")
_FAULTS = {
    "in reset": "is being reset by its driver",
    "needs reset": "needs a reset",
    "disabled": "was disabled by its driver",
    "malfunction": "has malfunctioned",
}


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    """Return the devices with what sysfs and hl-smi report."""
    return enrich_driven(gpus, partial(_gpu, snapshot))


def version_number(text: str) -> str:
    """Return the release in the module's version, which ends in a git commit: `1.20.0-bd87f71`."""
    return text.partition("-")[0]


def _gpu(snapshot: Snapshot, gpu: Gpu) -> Gpu:
    assert gpu.address
    base = f"{pci.DEVICES}/{gpu.address}"
    report = _report_on(snapshot, gpu.address)
    monitor = hwmon.of_device(snapshot, gpu.address)
    memory = _value(_section(report, "Memory Usage"), "Total")

    gpu = without_telemetry(gpu, _NOT_COVERED)
    rows = _section(report, "Replaced Rows")
    return replace(
        gpu,
        uuid=_value(report, "AIP UUID"),
        firmware=_firmware(snapshot, base, report),
        memory_mib=then(search(memory, r"\A(\d{1,9}) (?:MB|MiB)\Z", _HL_SMI), int),
        health=_health(snapshot, base, report),
        power=_power(report),
        repair=_repair(rows),
        corrected=replace(gpu.corrected, repairs=_replaced_rows(rows, "Single Bit ECC")),
        sensors=then(monitor, hwmon.Hwmon.sensors, needs_limits=False),
        throttle=attempt(_throttle, _section(report, "Clocks Throttle Reasons")),
        partitioning=replace(gpu.partitioning, mode="disabled"),
    )


def _report_on(snapshot: Snapshot, address: str) -> Reading[str]:
    """Return the lines that hl-smi prints about one device."""
    output = snapshot.stdout(_HL_SMI)
    if lacks(output, Reason.ABSENT):
        return Unread(Reason.NOT_INSTALLED, "hl-smi", "is not installed")
    if isinstance(output, Unread):
        return output
    _header, *parts = _DEVICE_HEADING.split(output)
    if not parts:
        return malformed(_HL_SMI, output.strip())
    for listed_address, lines in zip(parts[0::2], parts[1::2], strict=True):
        if listed_address.lower() == address:
            return lines
    return Unread(Reason.NOT_LISTED, _HL_SMI, "leaves the device out")


def _sections(text: str, heading: str) -> list[str]:
    """Return the indented lines below each heading that starts with these words, such as `Power Readings (54V PSU)`."""
    pattern = rf"^( +){heading}[^:\n]*\n((?:\1 .*\n)*)"
    return [found[2] for found in re.finditer(pattern, text, re.MULTILINE)]


def _section(text: Reading[str], heading: str) -> Reading[str]:
    """Return the indented lines below a heading that every report must have."""
    if isinstance(text, Unread):
        return text
    sections = _sections(text, heading)
    if not sections:
        return Unread(Reason.ABSENT, _HL_SMI, f"has no section {heading}")
    return sections[0]


def _value(text: Reading[str], name: str) -> Reading[str]:
    """Return the value in a line such as `Power Limit : 550 W`. After a long name, the value is on the next line."""
    if isinstance(text, Unread):
        return text
    found = re.search(rf"^ +{re.escape(name)} *(?:\n +)?: (.*)\n", text, re.MULTILINE)
    if not found:
        return Unread(Reason.ABSENT, _HL_SMI, f"has no line {name}")
    value = found[1].strip()
    if value == "N/A":
        return unsupported(name, _HL_SMI)
    return value


def _firmware(snapshot: Snapshot, base: str, report: Reading[str]) -> Reading[str]:
    """Return the firmware in the device's flash memory. The driver loads the rest of the firmware from the disk.

    The text is `Preboot version hl-gaudi2-1.18.0-fw-53.1.1-sec-9 (Oct 02 2024 - 11:52:39)`.
    """
    path = f"{base}/preboot_btl_ver"
    text = first(snapshot.word(path), _value(report, "Firmware [SPI] Version"))
    return search(text, r"\b(hl-gaudi\S+)", path)


def _health(snapshot: Snapshot, base: str, report: Reading[str]) -> Reading[Health]:
    """Return the health that the device's status shows. A fault counts whether sysfs or hl-smi reports it."""
    path = f"{base}/status"
    in_sysfs = _health_of_status(snapshot.word(path), path)
    in_report = _health_of_status(_value(report, "Module status"), _HL_SMI)
    for health in (in_sysfs, in_report):
        if has_fault(health):
            return health

    if lacks(report, Reason.NOT_INSTALLED):
        sign_of_life = in_sysfs
    elif isinstance(in_report, Unread) or lacks(in_sysfs, Reason.ABSENT):  # an older driver has no such file there
        sign_of_life = in_report
    else:
        sign_of_life = in_sysfs
    return from_sysfs(snapshot, base, _HL_SMI, sign_of_life)


def _health_of_status(status: Reading[str], source: str) -> Reading[Health]:
    """Return what a status such as `Operational` or `Needs reset` means."""
    if isinstance(status, Unread):
        return status
    if status.lower() in _WORKING_STATES:
        return Health(None, source)
    if status.lower() in _FAULTS:
        return Health(_FAULTS[status.lower()], source)
    return Unread(Reason.UNDETERMINED, source, f"the device's status is {status[:60]!r}")


def _power(report: Reading[str]) -> Power:
    """Return the power of the whole module, which is the sum of its supplies, as in hl-smi's own table.

    The file max_power in sysfs is not used. It covers only the 54 V supply, so a budget would be too low.
    """
    if isinstance(report, Unread):
        return blank(Power, report)
    supplies = _sections(report, "Power Readings")
    # The clocks follow the supplies. Without them the report was cut short, and a supply may be missing.
    if not supplies or not _sections(report, "Clocks Max"):
        return blank(Power, Unread(Reason.ABSENT, _HL_SMI, "has no complete power readings"))
    draw_w = _total_watts(supplies, "Power Draw")
    return Power(
        limit_w=_total_watts(supplies, "Power Limit"),
        default_w=unsupported("a default limit"),
        min_w=unsupported("a lowest limit"),
        max_w=_total_watts(supplies, "Power Max"),
        draw_w=draw_w,
        instant_w=draw_w,
        source=_HL_SMI,
    )


def _total_watts(supplies: list[str], name: str) -> Reading[float]:
    readings = []
    for supply in supplies:
        number = search(_value(supply, name), r"\A(\d{1,6}(?:\.\d+)?) W\Z", _HL_SMI)
        readings.append(then(number, float))
    watts = every(readings)
    if isinstance(watts, Unread):
        return watts
    return sum(watts)


def _repair(rows: Reading[str]) -> Repair:
    """Return the state of the replaced memory rows, from `Double Bit ECC : 0` and `Pending : No`."""
    counts = [_replaced_rows(rows, cause) for cause in ("Single Bit ECC", "Double Bit ECC")]
    return Repair(
        pending=choice(_value(rows, "Pending"), {"yes": True, "no": False}, _HL_SMI),
        failed=unsupported("a failed repair"),
        completed=total(counts),
        source=_HL_SMI,
    )


def _replaced_rows(rows: Reading[str], cause: str) -> Reading[int]:
    return then(search(_value(rows, cause), r"\A(\d{1,9})\Z", _HL_SMI), int)


def _throttle(reasons: Reading[str]) -> Throttle:
    """Return the slowdowns, from lines such as `HW Slowdown : Not Active`. Call it through `attempt`.

    The other two lines stand below that one, and explain it. A power slowdown means that the device is at its limit.
    """
    is_slowed = need(_is_active(reasons, "HW Slowdown"))
    is_thermal = _is_active(reasons, "Thermal Slowdown")
    if is_thermal is True:
        return Throttle(hardware=(), thermal=("thermal slowdown",), source=_HL_SMI)
    if is_slowed and _is_active(reasons, "Power Slowdown") is not True:
        return Throttle(hardware=("hardware slowdown",), thermal=(), source=_HL_SMI)
    need(is_thermal)
    return Throttle(hardware=(), thermal=(), source=_HL_SMI)


def _is_active(reasons: Reading[str], name: str) -> Reading[bool]:
    return choice(_value(reasons, name), {"active": True, "not active": False}, _HL_SMI)
