"""The metrics of NVIDIA's and AMD's exporters, and how several series of one device become one."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from gpupolicy.energy.meter import Reading

Points = list[tuple[float, float]]


class Metric(NamedTuple):
    pattern: str
    role: str
    scale: float = 1.0


_DCGM, _AMD = "DCGM_FI_DEV_", "(?:[a-zA-Z0-9_]+_)?gpu_"  # AMD's exporter takes a prefix
# Where a device has two of one role at a moment, the first counts. dcgm-exporter 4.9 renamed its metrics.
METRICS = (
    Metric(f"{_DCGM}TOTAL_ENERGY_CONSUMPTION", "energy", 1e-3),
    Metric(f"{_DCGM}GPU_ENERGY_JOULES_TOTAL", "energy"),
    Metric(f"{_AMD}energy_consumed", "energy", 1e-6),
    Metric(f"{_DCGM}(?:POWER_USAGE|BOARD_POWER_WATTS)", "power"),
    Metric(f"{_AMD}package_power", "power"),
    Metric(f"{_AMD}(?:average_package_power|power_usage)", "power"),
    Metric("amd_gpu_power", "power", 1e-6),
    Metric(f"{_DCGM}(?:ENFORCED_POWER_LIMIT|BOARD_POWER_LIMIT_ENFORCED_WATTS)", "limit"),
    Metric(f"{_DCGM}(?:POWER_MGMT_LIMIT|BOARD_POWER_LIMIT_REQUESTED_WATTS)", "limit"),
    Metric("amd_gpu_power_cap", "limit", 1e-6),
    Metric(f"{_DCGM}(?:POWER_MGMT_LIMIT_DEF|BOARD_POWER_LIMIT_DEFAULT_WATTS)", "default_w"),
    Metric(f"{_DCGM}(?:POWER_MGMT_LIMIT_MIN|BOARD_POWER_LIMIT_MIN_WATTS)", "min_w"),
    Metric(f"{_DCGM}(?:POWER_MGMT_LIMIT_MAX|BOARD_POWER_LIMIT_MAX_WATTS)", "max_w"),
    Metric(f"{_DCGM}GPU_UTIL(?:_RATIO)?|{_AMD}gfx_activity|amd_gpu_use_percent", "load"),
)
HOST_LABELS = ("Hostname", "hostname", "node", "kubernetes_node", "instance")
DEVICE_LABELS = ("UUID", "uuid", "serial_number", "gpu_uuid")
INDEX_LABELS = ("gpu", "gpu_id", "gpu_power", "gpu_power_cap", "gpu_use_percent")
MODEL_LABELS = ("modelName", "card_model", "productname")
LABELS = (*HOST_LABELS, *DEVICE_LABELS, *INDEX_LABELS, *MODEL_LABELS, "pci_bus_id", "gpu_partition_id")


def metric_of(name: str) -> Metric | None:
    return next((metric for metric in METRICS if re.fullmatch(metric.pattern, name)), None)


def label(labels: Mapping[str, str], names: Sequence[str]) -> str:
    return next((str(labels[name]) for name in names if labels.get(name)), "")


def host_of(labels: Mapping[str, str]) -> str:
    return label(labels, HOST_LABELS[:-1]) or re.sub(r":\d+$", "", label(labels, ["instance"])) or "unnamed"


def device_of(labels: Mapping[str, str]) -> str | None:
    """A MIG instance repeats its device's values under the same UUID. An AMD partition past the first has none."""
    if labels.get("gpu_partition_id", "0") not in ("0", "NA", ""):
        return None
    return (
        label(labels, DEVICE_LABELS[:2])
        or label(labels, INDEX_LABELS)
        or label(labels, [*DEVICE_LABELS, "pci_bus_id"])
        or None
    )


def serial_of(labels: Mapping[str, str]) -> str:
    """Of a device that is known by its index, which another machine of the same name has too."""
    return "" if label(labels, DEVICE_LABELS[:2]) else label(labels, DEVICE_LABELS[2:])


def points_of(values: Sequence[Sequence[float | str]], name: str, metric: Metric) -> Points:
    """AMD's exporters give 0 or -1 for what they could not read, and old DCGM a number near 2^47 or 2^63."""
    lowest = 0 if name.startswith(_DCGM) or metric.role == "load" else math.ulp(0)
    points = ((float(moment), float(text)) for moment, text in values)
    return [(moment, value * metric.scale) for moment, value in points if lowest <= value < 9e18]


def pace_of(points: Points) -> float:
    return median_low(after[0] - before[0] for before, after in pairwise(points[:200])) if len(points) > 1 else 60


def joined(series: Sequence[Points]) -> Points:
    """A pod's labels split a series, and a second scraper repeats it. One is followed for as long as it goes on."""
    if len(series) == 1:
        return series[0]
    paces = [pace_of(points) for points in series]
    merged: Points = []
    current, last = -1, -math.inf
    for moment, source, value in sorted((t, source, v) for source, points in enumerate(series) for t, v in points):
        if moment > last and (
            source == current or current < 0 or moment - last > 1.2 * paces[current] or last >= series[current][-1][0]
        ):
            merged.append((moment, value))
            current, last = source, moment
    return merged


class _Latest:
    """A series' value at a moment, unless it has gone stale."""

    def __init__(self, points: Points) -> None:
        self.points, self.exact, self.reach = points, dict(points), 1.5 * pace_of(points)

    def at(self, moment: float) -> float | None:
        if not self.points or moment in self.exact:
            return self.exact.get(moment)
        index = bisect_right(self.points, (moment, math.inf)) - 1
        return self.points[index][1] if index >= 0 and moment - self.points[index][0] <= self.reach else None


def readings(roles: Mapping[str, Points]) -> Iterator[Reading]:
    """At the counter's moments, and at the power's where there is no counter."""
    energy, power, limit, load = (_Latest(roles.get(role, [])) for role in ("energy", "power", "limit", "load"))
    moments = sorted({*energy.exact, *(moment for moment in power.exact if energy.at(moment) is None)})
    return (
        (moment, power.at(moment), energy.exact.get(moment), limit.at(moment), load.at(moment)) for moment in moments
    )


def short_steps(counts: Points, fullest: Points) -> Iterator[float]:
    """The steps that lack over a tenth of the samples that a series has both before and after them."""
    totals, usual = dict(counts), [count for _, count in fullest]
    for index, (moment, count) in enumerate(fullest):
        if count < 0.9 * max(usual[max(0, index - 8) : index + 9]) - 2:
            sides = (usual[max(0, index - 8) : index], usual[index + 1 : index + 9])
            expected = min((max(side) for side in sides if len(side) > 2), default=max(usual))
            if totals.get(moment, count) < 0.9 * expected - 2:
                yield moment
