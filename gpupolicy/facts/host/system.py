"""The operating system and the running kernel."""

from __future__ import annotations

import re

from gpupolicy.facts.boot import kernel_modules
from gpupolicy.facts.host import kernel_arguments
from gpupolicy.facts.values import any_of, choice, search, version
from gpupolicy.model.facts import DeviceNode, Kernel, Os, Selection
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, first, lacks, need, then, unless_absent
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.units import page_name

RELEASE = "/proc/sys/kernel/osrelease"
_HUGEPAGES = "/sys/kernel/mm/hugepages"
_THP = "/sys/kernel/mm/transparent_hugepage/enabled"
_LOCKDOWN = "/sys/kernel/security/lockdown"
_SIG_ENFORCE = "/sys/module/module/parameters/sig_enforce"
_HYPERVISORS = re.compile(r"QEMU|KVM|VMware|Xen|Virtual Machine|Google Compute Engine|OpenStack|Amazon EC2 (?!.*metal)")


def operating_system(snapshot: Snapshot) -> Os:
    path = "/etc/os-release"
    text = snapshot.raw("/usr/lib/os-release" if lacks(snapshot.raw(path), Reason.ABSENT) else path)
    name, number = (
        search(text, rf"""^{key}=(?:"(?=.*")|'(?=.*')|)([\w.+-]+)["']?\s*\n""", path) for key in ("ID", "VERSION_ID")
    )
    return Os(then(name, str.lower), version(number, path))


def is_guest(snapshot: Snapshot) -> Reading[bool]:
    """Whether this is a virtual machine. Where a saved file has nothing better, emulated PCI devices show it."""
    if snapshot.is_capture:
        return first(_calls_itself_a_guest(snapshot), snapshot.extract("emulated devices"))
    return _calls_itself_a_guest(snapshot)


def _calls_itself_a_guest(snapshot: Snapshot) -> Reading[bool]:
    """x86 has a CPU flag for it. Elsewhere the firmware's names tell."""
    flags = search(snapshot.text("/proc/cpuinfo"), r"^flags\s*:(.*)", "/proc/cpuinfo")
    if not lacks(flags, Reason.MALFORMED):
        return then(flags, lambda text: "hypervisor" in text.split())
    names = (unless_absent(snapshot.text(f"/sys/class/dmi/id/{name}"), "") for name in ("sys_vendor", "product_name"))
    return attempt(lambda: bool(_HYPERVISORS.search(" ".join(map(need, names)))))


def count_list(snapshot: Snapshot, path: str) -> Reading[int]:
    """The length of a list such as 0-3,8."""
    text = search(snapshot.text(path), r"\A(\d+(?:[-,]\d+)*)\Z", path)
    return then(text, lambda found: sum(int(s.split("-")[-1]) - int(s.split("-")[0]) + 1 for s in found.split(",")))


def kernel(snapshot: Snapshot) -> Kernel:
    release = version(snapshot.word(RELEASE), RELEASE)
    lockdown = then(search(snapshot.text(_LOCKDOWN), r"\[(\w+)\]", _LOCKDOWN), lambda mode: mode != "none")
    enforce = choice(snapshot.text(_SIG_ENFORCE), {"y": True, "n": False}, _SIG_ENFORCE)
    return Kernel(
        release=release,
        args=kernel_arguments.running(snapshot),
        modules=then(snapshot.raw("/proc/modules"), _loaded),
        builtin_modules=then(release, lambda found: kernel_modules.builtin(snapshot, found)),
        hugepages=unless_absent(then(snapshot.names(_HUGEPAGES), _hugepages, snapshot), {}),
        transparent_hugepages=unless_absent(search(snapshot.text(_THP), r"\[(\w+)\]", _THP), "never"),
        sysctl=Selection(
            {
                path.removeprefix("/proc/sys/").translate({46: "/", 47: "."}): then(snapshot.text(path), _squeeze)
                for path in snapshot.evidence.get("file", {})
                if path.startswith("/proc/sys/")
            }
        ),
        secure_boot=attempt(_secure_boot, snapshot),
        enforces_signatures=any_of(unless_absent(flag, False) for flag in (lockdown, enforce)),
    )


def _squeeze(text: str) -> str:
    return " ".join(text.split())


def _loaded(text: str) -> Reading[frozenset[str]]:
    lines = [line.split() for line in text.splitlines() if line.strip()]
    if not lines or any(len(words) < 6 for words in lines):
        return Unread(Reason.MALFORMED, "/proc/modules", "is empty or cut short")
    return frozenset(words[0] for words in lines)


def _hugepages(folders: list[str], snapshot: Snapshot) -> dict[str, Reading[int]]:
    sizes = {folder: re.fullmatch(r"hugepages-(\d+)kB", folder) for folder in folders}
    return {
        page_name(int(size[1])): snapshot.number(f"{_HUGEPAGES}/{folder}/nr_hugepages")
        for folder, size in sizes.items()
        if size
    }


def _secure_boot(snapshot: Snapshot) -> Reading[bool]:
    value = snapshot.extract("efi SecureBoot")
    if lacks(value, Reason.ABSENT):
        if not need(snapshot.names("/sys/firmware")):
            return False  # booted by a BIOS
        mounted = need(unless_absent(snapshot.extract("efi variables"), 0))
        return False if mounted else Unread(Reason.ABSENT, "efivarfs", "is not mounted")
    return choice(value, {"01": True, "00": False}, "the EFI variable SecureBoot")


def device_nodes(snapshot: Snapshot) -> Reading[tuple[DeviceNode, ...]]:
    keys = ("path", "mode", "owner", "group", "gid")
    return then(snapshot.extract("device nodes"), lambda nodes: tuple(DeviceNode(*map(n.get, keys)) for n in nodes))
