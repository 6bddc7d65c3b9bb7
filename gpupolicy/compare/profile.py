"""Turns a host's facts into a flat list of the settings that should be the same on its peers.

Readings that change by themselves, such as temperature and load, are left out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.model.facts import Facts, ModuleFile
from gpupolicy.model.gpu import Gpu, Placement
from gpupolicy.model.kernel_args import REDACTED, Arguments, asked_of, may_hide
from gpupolicy.model.rdma import Nic
from gpupolicy.model.reading import INAPPLICABLE, Reading, Reason, Unread, attempt, known, lacks, need, then
from gpupolicy.model.units import count_of, show_watts

# The value of a setting that the host's source does not have, as in another tool's saved output.
NOT_IN_SOURCE = ""
_NOT_IN_SOURCE_REASONS = (
    Reason.NOT_IN_SOURCE,
    Reason.NOT_COLLECTED,
    Reason.ABSENT,
    Reason.UNDETERMINED,
    Reason.OLDER_SNAPSHOT,
)
# These differ between healthy peers. They name a disk, an interface, the host or the kernel's file.
_PER_HOST_ARGUMENTS = (
    "BOOT_IMAGE",
    "root",
    "resume",
    "rd.lvm.lv",
    "rd.luks.uuid",
    "rd.md.uuid",
    "ip",
    "BOOTIF",
    "hostname",
    "ifname",
    "wwid",
    "systemd.machine_id",
    "systemd.hostname",
    "resume_offset",
)
_SYSCTLS = ("kernel.numa_balancing", "vm.max_map_count", "vm.swappiness", "vm.zone_reclaim_mode")


@dataclass(frozen=True)
class Profile:
    """A host's settings as text. A value is None if reading it failed, or NOT_IN_SOURCE."""

    hardware_class: str
    settings: Mapping[str, str | None]
    devices: Mapping[str, Mapping[str, str | None]]  # each accelerator's settings, by address
    # The single words of the settings that are lists of kernel arguments.
    arguments: Mapping[str, Arguments] = field(default_factory=dict)


def profile(facts: Facts) -> Profile:
    """Return the profile of a host."""
    devices = {}
    for gpu in facts.gpus:
        devices[gpu.subject] = {name: as_text(read(gpu)) for name, read in _GPU_SETTINGS.items()}

    settings = {name: as_text(reading) for name, reading in _host_settings(facts)}
    for name, read_nic in _NIC_SETTINGS.items():
        if isinstance(facts.nics, Unread):
            settings[f"nics.{name}"] = as_text(facts.nics)
        else:
            settings[f"nics.{name}"] = _tally(as_text(read_nic(nic)) for nic in facts.nics)
    for name in _GPU_SETTINGS:
        settings[f"gpus.{name}"] = _tally(device[name] for device in devices.values())

    arguments = {}
    for name, words in _argument_lists(facts).items():
        if not isinstance(words, Unread):
            arguments[name] = words
    return Profile(_hardware_class(facts), settings, devices, arguments)


def comparable_arguments(lists: Sequence[Arguments]) -> list[str | None]:
    """Return each list of kernel arguments as text, without the values that any list redacts.

    Snapshots that were collected with different policies redact different values. That is not a
    difference between the hosts.
    """
    all_words: set[str] = set()
    redactions = set()  # a large fleet has only a few distinct ones
    for words in lists:
        all_words.update(words)
        redacted_words = tuple(word for word in words if REDACTED in word)
        redactions.add((redacted_words, words.asked))
    redacting_lists = [Arguments(words, asked) for words, asked in redactions]

    shown = {word: _word_for_comparison(word, redacting_lists) for word in all_words}
    texts = []
    for words in lists:
        shown_words = sorted(shown[word] for word in words)
        texts.append(as_text(tuple(shown_words)))
    return texts


def _word_for_comparison(word: str, redacting_lists: list[Arguments]) -> str:
    """Return a kernel argument as it is, or without its value if one of the lists may hide it."""
    if REDACTED not in word and not any(may_hide(words, word) for words in redacting_lists):
        return word
    name, equals_sign, _ = word.partition("=")
    if equals_sign:
        return f"{name}={REDACTED}"
    return REDACTED


def _hardware_class(facts: Facts) -> str:
    """Return the name of the host's commonest device.

    The number of devices is not part of it: a node that lost one must stay among its peers.
    """
    counts: Counter[str] = Counter()
    for gpu in facts.gpus:
        counts[gpu.table_model or gpu.pci_id or known(gpu.model) or gpu.vendor] += 1
    if counts:
        name = min(counts, key=lambda model: (-counts[model], model))
    elif facts.is_image:
        name = "image"
    else:
        name = "no accelerator"
    if facts.guest is True:
        return f"{name} (guest)"
    return name


def as_text(value: Any) -> str | None:
    """Return a reading as the value of a setting."""
    if isinstance(value, Unread):
        if value.reason in _NOT_IN_SOURCE_REASONS:
            return NOT_IN_SOURCE
        if value.reason in INAPPLICABLE:
            return "none"
        return None
    if value is True:
        return "enabled"
    if value is False:
        return "disabled"
    if value in (None, "", ()):
        return "none"
    if isinstance(value, tuple):
        return " ".join(str(item) for item in value)
    return str(value)


def _tally(values: Iterable[str | None]) -> str | None:
    """Return the value that all devices have, or text such as "1 x 500 W + 7 x 700 W".

    In this form, the order and the addresses of the devices do not matter.
    """
    counts = Counter(values)
    if None in counts:
        return None
    if NOT_IN_SOURCE in counts:
        return NOT_IN_SOURCE
    if not counts:
        return "none"
    if len(counts) == 1:
        (value,) = counts
        return value
    return " + ".join(f"{count} x {value}" for value, count in sorted(counts.items()))


def _host_settings(facts: Facts) -> Iterator[tuple[str, Any]]:
    """Yield the name and the reading of each setting that does not belong to one device."""
    kernel = facts.kernel
    yield "os", attempt(os_of, facts)
    yield "bios", facts.bios
    if known(facts.bmc):  # it shows only while the IPMI driver is loaded, and older snapshots lack it
        yield "bmc", facts.bmc
    yield "kernel", kernel.release
    yield "kernel.next", then(facts.boot.entry, lambda entry: entry.release)
    yield from _argument_lists(facts).items()
    yield "kernel.hugepages", attempt(_hugepages, facts)
    yield "kernel.transparent_hugepages", kernel.transparent_hugepages
    for name in _SYSCTLS:
        value = kernel.sysctl.get(name, Unread(Reason.NOT_COLLECTED))
        yield f"kernel.sysctl.{name}", _none_if(value, Reason.ABSENT)
    yield "secure_boot", kernel.secure_boot
    yield "numa_nodes", facts.numa_nodes
    yield "cpus", facts.load.cpus

    driver = facts.driver
    yield "driver", _none_if(driver.version, Reason.NO_DRIVER)
    yield "driver.on_disk", then(driver.on_disk, _module_version)
    yield "driver.next", attempt(_next_module_version, facts)
    yield "driver.libraries", then(driver.libraries, library_versions)
    yield "driver.module", driver.flavour
    yield "driver.release", driver.release
    yield "fabric_manager", facts.fabric.manager_version
    for name, versions in facts.runtime.items():
        yield f"runtime.{name}", versions
    yield "gpus.count", _gpu_count(facts)
    yield "nics.count", then(facts.nics, len)


def _none_if(reading: Any, reason: Reason) -> Any:
    """Return None for a reading that is unread for this reason, because that is an answer too."""
    if lacks(reading, reason):
        return None
    return reading


def os_of(facts: Facts) -> tuple[str, str]:
    """Return the distribution and its version. Call it through `attempt`."""
    return need(facts.os.id), need(facts.os.version)


def _hugepages(facts: Facts) -> tuple[str, ...]:
    pools = []
    for size, count in need(facts.kernel.hugepages).items():
        if need(count):
            pools.append(f"{count} x {size}")
    return tuple(pools)


def _argument_lists(facts: Facts) -> dict[str, Reading[Arguments]]:
    return {
        "kernel.args": then(facts.kernel.args, shared_arguments),
        "kernel.next_args": then(facts.boot.entry, lambda entry: shared_arguments(entry.args)),
    }


def shared_arguments(args: Sequence[str]) -> Arguments:
    """Return the kernel arguments that peers should have in common, sorted."""
    words = [word for word in args if word.partition("=")[0] not in _PER_HOST_ARGUMENTS]
    return Arguments(sorted(words), asked_of(args))


def _next_module_version(facts: Facts) -> Reading[str | None]:
    """Return the version of the driver's module in the kernel that boots next."""
    kernel = need(facts.boot.kernels).get(need(facts.boot.entry).release)
    if kernel is None:
        return None
    file = need(kernel).files.get(need(facts.driver.module))
    return then(file, _module_version)


def _module_version(file: ModuleFile | None) -> str | None:
    if file is None:
        return None
    return file.version or "the kernel's own"


def library_versions(libraries: Mapping[str, str]) -> tuple[str, ...]:
    """Return each version that the driver's libraries have."""
    return tuple(sorted(set(libraries.values())))


def _gpu_count(facts: Facts) -> Reading[int]:
    scanned = facts.bus_scanned
    if isinstance(scanned, Unread) and scanned.reason is not Reason.NOT_IN_SOURCE:
        return scanned
    return len(facts.gpus)


def _pcie_links(placement: Placement) -> str:
    """Return the trained width of each link above a device, and the speed that its ends allow.

    The current speed is of no use here, because it follows the load.
    """
    path = need(placement.path)
    links = []
    for lower, upper in zip(path[::2], path[1::2], strict=False):
        width = need(lower.width)
        speed_gts = min(need(lower.max_speed_gts), need(upper.max_speed_gts))
        links.append(f"x{width} at {speed_gts:g} GT/s")
    return ", ".join(links)


def _acs(placement: Placement) -> str:
    bridges = need(placement.path)[1:]
    redirecting = sum(1 for bridge in bridges if need(bridge.acs))
    if not redirecting:
        return "off"
    return f"on at {count_of(redirecting, 'bridge')}"


def _partitioning(gpu: Gpu) -> str | tuple[str, ...]:
    mode = need(gpu.partitioning.mode)
    if mode == "mig":
        return (mode, *need(gpu.partitioning.profiles))
    return mode


def _port_rates(nic: Nic) -> tuple[str, ...]:
    rates = []
    for port in need(nic.ports):
        if need(port.active):
            rates.append(f"{need(port.rate_gbps):g} Gb/s")
        else:
            rates.append("down")
    return tuple(rates)


# How to read each setting of one device. The names are needed even if a host has no device.
_GPU_SETTINGS: dict[str, Callable[[Gpu], Reading[Any]]] = {
    "model": lambda gpu: gpu.pci_id or gpu.model,
    "bound_driver": lambda gpu: gpu.bound_driver,
    "firmware": lambda gpu: gpu.firmware,
    "memory_mib": lambda gpu: gpu.memory_mib,
    "power_limit": lambda gpu: then(gpu.power.limit_w, show_watts),
    "ecc": lambda gpu: gpu.ecc.enabled,
    "persistence": lambda gpu: gpu.persistence,
    "partitioning": lambda gpu: attempt(_partitioning, gpu),
    "memory_partitioning": lambda gpu: gpu.partitioning.memory_mode,
    "links": lambda gpu: then(gpu.links, lambda links: links.active),
    "pcie": lambda gpu: attempt(_pcie_links, gpu.placement),
    "acs": lambda gpu: attempt(_acs, gpu.placement),
    "numa_node": lambda gpu: gpu.placement.numa_node,
    "iommu": lambda gpu: gpu.placement.iommu,
}
_NIC_SETTINGS: dict[str, Callable[[Nic], Reading[Any]]] = {
    "firmware": lambda nic: nic.firmware,
    "pcie": lambda nic: attempt(_pcie_links, nic.placement),
    "acs": lambda nic: attempt(_acs, nic.placement),
    "numa_node": lambda nic: nic.placement.numa_node,
    "ports": lambda nic: attempt(_port_rates, nic),
}
