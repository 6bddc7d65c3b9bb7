"""Samples power and energy from sysfs, for accelerators and for CPU packages."""

import contextlib
import re
import time
from typing import Any, Dict, List

from . import pci
from .meter import Meter, number_getter
from .node import Node, failure
from .sampler import Getters, sample
from .vendor_table import VendorTable
from .vendors import amd_power, intel_power
from .vendors.meters import METERS

# Other names of two functions, which tests use.
amd_joules = amd_power.joules_of
_intel = intel_power.meter

_TOP_RAPL_ZONE = re.compile(r".*/intel-rapl:\d+$")  # intel-rapl:0, and not its child intel-rapl:0:1


def start_measuring(
    node: Node,
    table: VendorTable,
    functions: List[pci.Function],
    seconds: float,
) -> None:
    """Start sampling the devices and the CPU packages for that many seconds."""
    node.extract("power clock", _clock, seconds)
    node.start_extract("power sysfs", _sample_devices, table, functions, seconds)
    node.start_extract("power packages", _sample_cpu_packages, seconds)


def _clock(node: Node, seconds: float) -> Dict[str, float]:
    """Return the offset that turns the time of a reading into the time of day."""
    return {"offset": time.time() - time.monotonic(), "seconds": seconds}


def _sample_devices(
    node: Node,
    table: VendorTable,
    functions: List[pci.Function],
    seconds: float,
) -> Dict[str, Any]:
    meters = {}
    for function in functions:
        entry = table.by_pci_driver(function.driver)
        if entry and entry["key"] in METERS:
            make_meter = METERS[entry["key"]]
            with contextlib.suppress(OSError):
                meters[function.address] = make_meter(node, pci.folder_of(function.address))
    return _sample_meters(meters, seconds)


def _sample_cpu_packages(node: Node, seconds: float) -> Dict[str, Any]:
    """Sample the top RAPL zones that are named package.

    Their child zones, psys and the mmio interface count the same energy again.
    """
    meters = {}
    unreadable = {}
    for zone in node.glob("/sys/class/powercap/intel-rapl:*"):
        if not _TOP_RAPL_ZONE.match(zone):
            continue
        name = node.read(f"{zone}/name").strip()
        if not name.startswith("package"):
            continue
        try:
            node.read(f"{zone}/energy_uj")
        except OSError as error:
            unreadable[name] = failure(error)
        else:
            meters[name] = _rapl_meter(node, zone)
    return {**_sample_meters(meters, seconds), **unreadable}


def _rapl_meter(node: Node, zone: str) -> Meter:
    read_range = number_getter(node, [f"{zone}/max_energy_range_uj"], 1e-6)
    wrap_j = read_range()
    getters = Getters(joules=number_getter(node, [f"{zone}/energy_uj"], 1e-6))
    return Meter({"wrap_j": wrap_j, "range_j": wrap_j or 0}, getters)


def _sample_meters(meters: Dict[str, Meter], seconds: float) -> Dict[str, Any]:
    """Return what is known of each meter, with its readings, by the meter's name."""
    readings = sample({name: meter.getters for name, meter in meters.items()}, seconds)
    return {name: {**meter.about, "readings": readings[name]} for name, meter in meters.items()}
