"""Turns the files of a sosreport into a snapshot. Their names are those of sosreport/sos at 5c7e63ee."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gpupolicy.model.evidence import PACKAGES
from gpupolicy.model.reading import Reading, Reason, Unread, first, known, most_telling
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.sysctl import swap_separators
from gpupolicy.model.units import is_moment
from gpupolicy.probe.host import SYSCTLS, totals_and_boot_time
from gpupolicy.probe.software import is_wanted, unfinished_state
from gpupolicy.storage.captures import (
    dates,
    host,
    iommu,
    kernel_log,
    lspci,
    nvidia_smi,
    pci,
    rdma,
    sosreport_boot,
    sosreport_site,
)
from gpupolicy.storage.captures.evidence import ABSENT, Evidence
from gpupolicy.storage.captures.kernel_log import Log
from gpupolicy.storage.captures.sosreport_files import FOLDER_NAME, MARKER, SosFiles
from gpupolicy.storage.captures.vendor_table import VENDOR_TABLE

ORIGIN = "sosreport"
_COPIED_WHOLE = (
    "/proc/pressure/cpu",
    "/proc/pressure/io",
    "/proc/pressure/memory",
    "/sys/devices/system/cpu/online",
    "/sys/devices/system/node/online",
    *(f"/sys/module/{module}/version" for module in VENDOR_TABLE.modules),
)

# What `dpkg -l` shows as the state of a package whose files are on disk.
_DPKG_LINE = re.compile(r"(?m)^([uirph])[iUFWt][R ] *([^\s:]+)(?::\S+)? +(\S+)")
_DPKG_STATE_LINE = re.compile(r"(?m)^[uirph]([incHUFWt])([R ]) *([^\s:]+)")
_DPKG_STATES = {
    "i": "installed",
    "n": "not-installed",
    "c": "config-files",
    "H": "half-installed",
    "U": "unpacked",
    "F": "half-configured",
    "W": "triggers-awaited",
    "t": "triggers-pending",
}
_RPM_LINE = re.compile(r"(?m)^(\S+)-([^-\s]+-[^-\s]+)\.\w+\s")


def read(files: SosFiles, name: str, request: Mapping[str, Any]) -> Snapshot:
    """`name` is that of the report's folder, as in `sosreport-gpu01-2026-03-02-abcdefg`."""
    evidence = Evidence()
    _record_host(evidence, files, request)
    node_name = host.record_uname(evidence, known(files.output("kernel/uname_-a")) or "")
    _record_packages(evidence, files, request.get("packages", ()))
    sosreport_boot.record(evidence, files, VENDOR_TABLE.modules, request)
    sosreport_site.record(evidence, files, request)

    bus = _bus(files)
    pci.record(evidence, bus)
    rdma.record(evidence, bus, files.output("infiniband/ibstat", _not_collected("ibstat")))
    dmesg = _dmesg(files)
    kernel_log.record(evidence, dmesg, _journal(files))
    iommu.record(evidence, bus, dmesg, files.file("/proc/cmdline"))
    _record_nvidia(evidence, files)

    collected_at = _date(files)
    if in_name := FOLDER_NAME.fullmatch(name):
        name = in_name["host"]
        if collected_at is None and is_moment(in_name["day"]):
            collected_at = f"{in_name['day']}T00:00:00Z"
    host_name = node_name or name
    return evidence.snapshot(host_name, files.path, ORIGIN, collected_at, privileged=True)


def _not_collected(command: str) -> Unread:
    return Unread(Reason.NOT_COLLECTED, "", f"the sosreport lacks the output of {command}")


def _date(files: SosFiles) -> str | None:
    for pattern in ("date/date_--utc", "date/date"):
        if moment := dates.from_date_command(known(files.output(pattern)) or ""):
            return dates.as_collected_at(moment)
    return None


def _record_host(evidence: Evidence, files: SosFiles, request: Mapping[str, Any]) -> None:
    host.record_kernel_files(evidence, files.file, request)
    for path in _COPIED_WHOLE:
        evidence.file(path, files.file(path))
    if stat := known(files.file("/proc/stat")):
        evidence.file("/proc/stat", totals_and_boot_time(stat))
    host.record_os(evidence, first(files.file("/etc/os-release"), files.file("/usr/lib/os-release")))
    host.record_dmi(evidence, files.output("hardware/dmidecode"))
    _record_huge_pages(evidence, files)
    _record_sysctls(evidence, files, [*SYSCTLS, *request.get("sysctls", ())])
    evidence.file(
        "/proc/sys/kernel/osrelease", first(files.file("/proc/sys/kernel/osrelease"), _not_collected("uname"))
    )


def _record_huge_pages(evidence: Evidence, files: SosFiles) -> None:
    counters = [f"/{name}" for name in files.texts if f"/{name}".startswith(f"{host.HUGEPAGES}/")]
    if not counters:
        host.record_huge_pages(evidence, files.file("/proc/meminfo"))
        return
    evidence.record("dir", host.HUGEPAGES, sorted(path.split("/")[-2] for path in counters))
    for path in counters:
        evidence.file(path, files.file(path))


def _record_sysctls(evidence: Evidence, files: SosFiles, names: list[str]) -> None:
    """Read `kernel.numa_balancing = 0`, and keep only these names."""
    listing = files.output("kernel/sysctl_-a", _not_collected("sysctl"))
    values = dict(re.findall(r"(?m)^(\S+) = (.*)", known(listing) or ""))
    for name in names:
        if isinstance(listing, Unread):
            evidence.file(f"/proc/sys/{name}", listing)
        else:
            evidence.file(f"/proc/sys/{name}", values.get(swap_separators(name), ABSENT))


def _record_packages(evidence: Evidence, files: SosFiles, asked: list[str]) -> None:
    """Read `ii  libnccl2:amd64  2.21.5-1  amd64 ...` or `libnccl-2.21.5-1.x86_64  Wed Feb 14 ...`."""
    dpkg, rpm = files.output("dpkg/dpkg_-l"), files.output(r"rpm/sh_-c_rpm_.*")
    held: list[str] = []
    if listed := _DPKG_LINE.findall(known(dpkg) or ""):
        manager, packages = "dpkg", [(name, version) for _, name, version in listed]
        held = [name for wanted, name, _ in listed if wanted == "h"]
    elif listed := _RPM_LINE.findall(known(rpm) or known(files.file("installed-rpms")) or ""):
        manager, packages = "rpm", listed
    else:
        unread = [one for one in (dpkg, rpm) if isinstance(one, Unread)]
        evidence.extract(PACKAGES, most_telling(unread or [_not_collected("dpkg or rpm")]))
        return
    installed = sorted([name, version] for name, version in packages if is_wanted(name, VENDOR_TABLE, asked))
    held = [name for name in held if is_wanted(name, VENDOR_TABLE, asked)]
    record: dict[str, Any] = {"manager": manager, "installed": installed, "held": held, "asked": asked}
    if manager == "dpkg":
        record["unfinished"] = _unfinished_packages(known(dpkg) or "", asked)
    evidence.extract(PACKAGES, record)


def _unfinished_packages(listing: str, asked: list[str]) -> dict[str, str]:
    """Return the state of each package that dpkg has not finished with, from lines such as `iF  doca-ofed  3.1.0`."""
    unfinished = {}
    for letter, flag, name in _DPKG_STATE_LINE.findall(listing):
        state = unfinished_state(_DPKG_STATES[letter], needs_reinstall=flag == "R")
        if state and is_wanted(name, VENDOR_TABLE, asked):
            unfinished[name] = state
    return unfinished


def _bus(files: SosFiles) -> Reading[pci.Bus]:
    listing = files.output("pci/lspci_-nnvv", _not_collected("lspci -nnvv"))
    if isinstance(listing, Unread):
        return listing
    functions = lspci.functions(listing)
    if isinstance(functions, Unread):
        return functions
    in_tree = lspci.tree(known(files.output("pci/lspci_-tv")) or "")
    if len(in_tree) > len(functions):
        return Unread(Reason.TRUNCATED, "", f"lspci describes {len(functions)} of {len(in_tree)} functions")
    return pci.Bus(functions, lspci.bridges_in_details(functions))


def _dmesg(files: SosFiles) -> Reading[Log]:
    path = f"{MARKER}/kernel/dmesg"
    text = files.file(path)
    if isinstance(text, Unread):
        return most_telling([text, _not_collected("dmesg")])
    return _log("dmesg", text, text.rpartition("\n")[0])


def _journal(files: SosFiles) -> Iterator[Log]:
    name = files.name_of(rf"{MARKER}/logs/journalctl_.*--boot")
    if name and (text := known(files.file(name))):
        yield _log("journalctl --boot", text, "\n".join(kernel_log.kernel_messages(text.split("\n")[:-1])))


def _log(source: str, text: str, messages: str) -> Log:
    return Log(source, messages, kernel_log.BOOT_STARTS in messages and text.endswith("\n"))


def _record_nvidia(evidence: Evidence, files: SosFiles) -> None:
    information = {}
    for name, text in files.texts.items():
        if (found := host.GPU_INFORMATION.fullmatch(f"/{name}")) and not isinstance(text, Unread):
            information[found[1]] = text
    if information:
        host.record_nvidia_gpus(evidence, information)
    query = files.file(f"{MARKER}/nvidia/nvidia-smi_-q")
    if isinstance(query, Unread):
        query = most_telling([query, _not_collected("nvidia-smi")])
    nvidia_smi.record_query(evidence, query)
    nvidia_smi.record_listing(evidence, "nvidia-smi nvlink -s", files.output("nvidia/nvidia-smi_nvlink_-s"))
    nvidia_smi.record_link_errors(evidence, files.output("nvidia/nvidia-smi_nvlink_-e"))
    nvidia_smi.record_listing(evidence, "nvidia-smi -L", files.output("nvidia/nvidia-smi_--list-gpus"))
    host.record_fabric_manager(evidence, files.output(r"nvidia/systemctl_status_nvidia-fabricmanager.*"))
