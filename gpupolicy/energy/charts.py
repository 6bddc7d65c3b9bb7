"""Power over time, for devices that share a model and a limit. An unmeasured time has no point."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gpupolicy.energy.buckets import MOST_BUCKETS
from gpupolicy.energy.meter import Meter
from gpupolicy.energy.observed import ObservedDevice
from gpupolicy.model.energy import Chart, Device
from gpupolicy.model.units import count_of

MOST_CHARTS = 12


def charts(devices: Iterable[tuple[ObservedDevice, Device]]) -> tuple[Chart, ...]:
    """Return a chart for each of the largest groups of devices."""
    groups: dict[tuple[str, float | None, float | None], list[Meter]] = {}
    for observed, device in devices:
        if observed.meter and observed.has_timeline and device.energy_j is not None:
            key = (device.model or "Accelerator", device.limit_w, device.declared_w)
            groups.setdefault(key, []).append(observed.meter)

    largest_first = sorted(groups, key=lambda key: len(groups[key]), reverse=True)
    drawn = []
    for key in largest_first[:MOST_CHARTS]:
        model, limit_w, declared_w = key
        title = f"{model}, {count_of(len(groups[key]), 'device')}"
        drawn.append(Chart(title, limit_w, declared_w, _points(groups[key])))
    return tuple(drawn)


def _points(meters: Sequence[Meter]) -> tuple[tuple[float, float, float, float], ...]:
    """Return each point's start and end, the mean of the devices, and the highest device's mean."""
    spans = [meter.span() for meter in meters]
    start = min(first for first, _ in spans)
    end = max(last for _, last in spans)
    width_s = max(meter.tally.buckets.width_s for meter in meters)
    while end - start > width_s * MOST_BUCKETS:
        width_s *= 2

    watts_by_index: dict[int, list[float]] = {}
    for meter in meters:
        buckets = meter.tally.buckets
        buckets.widen(width_s)
        for index, bucket in buckets.by_index.items():
            watts_by_index.setdefault(index, []).append(bucket.joules / bucket.seconds)

    points = []
    for index, watts in sorted(watts_by_index.items()):
        point_start = max(index * width_s, start)
        point_end = min((index + 1) * width_s, end)
        mean_w = sum(watts) / len(watts)
        points.append((point_start, point_end, round(mean_w, 1), round(max(watts), 1)))
    return tuple(points)
