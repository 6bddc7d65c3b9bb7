"""The operating system and the running kernel."""

from __future__ import annotations

import re

from gpupolicy.facts.boot import kernel_modules
from gpupolicy.facts.host import kernel_arguments
from gpupolicy.facts.values import any_of, choice, search, version
from gpupolicy.model import evidence
from gpupolicy.model.facts import DeviceNode, Kernel, Os, Selection
from gpupolicy.model.reading import (
    Reading,
    Reason,
    Unread,
    attempt,
    first,
    lacks,
    need,
    then,
    unless_absent,
)
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.sysctl import swap_separators
from gpupolicy.model.units import page_name

RELEASE = "/proc/sys/kernel/osrelease"
_OS_RELEASE = "/etc/os-release"
_SYSCTLS = "/proc/sys/"
_HUGEPAGES = "/sys/kernel/mm/hugepages"
_TRANSPARENT_HUGEPAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
_LOCKDOWN = "/sys/kernel/security/lockdown"
_SIG_ENFORCE = "/sys/module/module/parameters/sig_enforce"

# 24.04, "24.04" or '24.04', up to the end of its line. A quotation that is not closed does not match.
_OS_RELEASE_VALUE = r"""(?:"(?=.*")|'(?=.*')|)([\w.+-]+)["']?\s*\n"""
# What the firmware of a virtual machine gives as its vendor and product, such as "Amazon EC2 g5g.xlarge".
_HYPERVISORS = re.compile(r"QEMU|KVM|VMware|Xen|Virtual Machine|Google Compute Engine|OpenStack|Amazon EC2 (?!.*metal)")


def operating_system(snapshot: Snapshot) -> Os:
    """Return the distribution, from the lines `ID=ubuntu` and `VERSION_ID="24.04"` of os-release."""
    text = snapshot.raw(_OS_RELEASE)
    if lacks(text, Reason.ABSENT):
        text = snapshot.raw("/usr/lib/os-release")
    name = search(text, f"^ID={_OS_RELEASE_VALUE}", _OS_RELEASE)
    number = search(text, f"^VERSION_ID={_OS_RELEASE_VALUE}", _OS_RELEASE)
    return Os(then(name, str.lower), version(number, _OS_RELEASE))


def is_guest(snapshot: Snapshot) -> Reading[bool]:
    """Say whether this is a virtual machine. Where a saved file has nothing better, emulated PCI devices show it."""
    guest = attempt(_calls_itself_a_guest, snapshot)
    if snapshot.is_capture:
        return first(guest, snapshot.extract(evidence.EMULATED_DEVICES))
    return guest


def _calls_itself_a_guest(snapshot: Snapshot) -> bool:
    """Look for the CPU flag in `flags : fpu sse2 hypervisor`. Only x86 has it, so elsewhere the firmware tells."""
    flags = search(snapshot.text("/proc/cpuinfo"), r"^flags\s*:(.*)", "/proc/cpuinfo")
    if not lacks(flags, Reason.MALFORMED):
        return "hypervisor" in need(flags).split()
    maker = need(unless_absent(snapshot.text("/sys/class/dmi/id/sys_vendor"), ""))
    product = need(unless_absent(snapshot.text("/sys/class/dmi/id/product_name"), ""))
    return bool(_HYPERVISORS.search(f"{maker} {product}"))


def count_list(snapshot: Snapshot, path: str) -> Reading[int]:
    """Return how many numbers a file lists. For `0-3,8`, that is 5."""
    text = search(snapshot.text(path), r"\A(\d+(?:[-,]\d+)*)\Z", path)
    if isinstance(text, Unread):
        return text
    count = 0
    for span in text.split(","):
        ends = span.split("-")
        count += int(ends[-1]) - int(ends[0]) + 1
    return count


def kernel(snapshot: Snapshot) -> Kernel:
    """Return the running kernel and its settings."""
    release = version(snapshot.word(RELEASE), RELEASE)
    return Kernel(
        release=release,
        args=kernel_arguments.running(snapshot),
        modules=then(snapshot.raw("/proc/modules"), _loaded_modules),
        builtin_modules=then(release, kernel_modules.builtin, snapshot),
        hugepages=_hugepages(snapshot),
        transparent_hugepages=unless_absent(_selected_word(snapshot, _TRANSPARENT_HUGEPAGES), "never"),
        sysctl=Selection(_sysctls(snapshot)),
        secure_boot=attempt(_secure_boot, snapshot),
        enforces_signatures=_enforces_signatures(snapshot),
    )


def _selected_word(snapshot: Snapshot, path: str) -> Reading[str]:
    """Return the word in brackets, in a file such as `always [madvise] never`."""
    return search(snapshot.text(path), r"\[(\w+)\]", path)


def _loaded_modules(text: str) -> Reading[frozenset[str]]:
    """Return the names in lines such as `nvidia 104071168 48 nvidia_uvm, Live 0x0000000000000000 (OE)`."""
    lines = [line.split() for line in text.splitlines() if line.strip()]
    if not lines or any(len(words) < 6 for words in lines):
        return Unread(Reason.MALFORMED, "/proc/modules", "is empty or cut short")
    return frozenset(words[0] for words in lines)


def _hugepages(snapshot: Snapshot) -> Reading[dict[str, Reading[int]]]:
    """Return the number of pages by their size, from folders such as `hugepages-2048kB`."""
    folders = unless_absent(snapshot.names(_HUGEPAGES), [])
    if isinstance(folders, Unread):
        return folders
    counts = {}
    for folder in folders:
        size = re.fullmatch(r"hugepages-(\d+)kB", folder)
        if size:
            counts[page_name(int(size[1]))] = snapshot.number(f"{_HUGEPAGES}/{folder}/nr_hugepages")
    return counts


def _sysctls(snapshot: Snapshot) -> dict[str, Reading[str]]:
    """Return each kernel parameter that the probe read, with single spaces between its words."""
    values: dict[str, Reading[str]] = {}
    for path in snapshot.evidence.get("file", {}):
        if not path.startswith(_SYSCTLS):
            continue
        value = snapshot.text(path)
        if isinstance(value, str):
            value = " ".join(value.split())
        values[swap_separators(path.removeprefix(_SYSCTLS))] = value
    return values


def _secure_boot(snapshot: Snapshot) -> Reading[bool]:
    value = snapshot.extract(evidence.efi_variable("SecureBoot"))
    if not lacks(value, Reason.ABSENT):
        return choice(value, {"01": True, "00": False}, "the EFI variable SecureBoot")
    if not need(snapshot.names("/sys/firmware")):  # the probe lists only `efi`
        return False  # a BIOS booted the host
    other_variables = need(unless_absent(snapshot.extract(evidence.EFI_VARIABLE_COUNT), 0))
    if not other_variables:
        return Unread(Reason.ABSENT, "efivarfs", "is not mounted")
    return False


def _enforces_signatures(snapshot: Snapshot) -> Reading[bool]:
    """Say whether the kernel refuses unsigned modules, because of lockdown or of module.sig_enforce."""
    locked_down = then(_selected_word(snapshot, _LOCKDOWN), lambda mode: mode != "none")
    sig_enforce = choice(snapshot.text(_SIG_ENFORCE), {"y": True, "n": False}, _SIG_ENFORCE)
    return any_of([unless_absent(locked_down, False), unless_absent(sig_enforce, False)])


def device_nodes(snapshot: Snapshot) -> Reading[tuple[DeviceNode, ...]]:
    """Return the accelerators' nodes below /dev."""
    nodes = snapshot.extract(evidence.DEVICE_NODES)
    if isinstance(nodes, Unread):
        return nodes
    return tuple(_device_node(node) for node in nodes)


def _device_node(node: evidence.DeviceNode) -> DeviceNode:
    """Return one node. If its record lacks a field, only the rule that reads the field is affected."""
    return DeviceNode(node.get("path"), node.get("mode"), node.get("owner"), node.get("group"), node.get("gid"))
