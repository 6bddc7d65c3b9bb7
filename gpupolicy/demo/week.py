"""A made-up week of power readings from three racks. The readings go through the real meters.

There are six hosts, two in each rack. Hosts 1 to 4 train models, host 5 serves requests, and host 6
is idle after the first day. Host 2 reloads its driver, one GPU of host 3 has lost its cap, and the
monitoring is down for some hours.
"""

from __future__ import annotations

import math
import random
from datetime import datetime, timezone

from gpupolicy.energy.meter import Meter, Settings
from gpupolicy.energy.observed import Observation, ObservedDevice, ObservedHost
from gpupolicy.model.units import DAY_S

WHAT_IF_W = 450.0

_START = datetime(2026, 12, 14, tzinfo=timezone.utc).timestamp()
_WEEK_S = 7 * DAY_S
_STEP_S = 900
_SETTINGS = Settings(_START, _START + _WEEK_S, what_if_w=WHAT_IF_W)

_GPUS_PER_HOST = 8
_SERVING_HOST = 5
_IDLE_HOST = 6
_UNCAPPED_GPU = (3, 5)  # its host and its index
_DRIVER_RELOAD = (2, 5 * DAY_S)  # the host and the second


def observation() -> Observation:
    """Return the six hosts with their week of readings."""
    hosts = []
    for host in range(1, 7):
        devices = [_device(host, index) for index in range(_GPUS_PER_HOST)]
        hosts.append(ObservedHost(f"gpu{host:02}", devices, rack=f"r{(host + 1) // 2}"))
    return Observation(hosts, (_SETTINGS.since, _SETTINGS.until))


def _device(host: int, index: int) -> ObservedDevice:
    address = f"0000:{index + 1}3:00.0"
    return ObservedDevice(
        address,
        _meter(host, index),
        address=address,
        vendor="nvidia",
        model="NVIDIA H100 80GB HBM3",
        default_w=700,
        min_w=200,
        max_w=700,
    )


def _meter(host: int, index: int) -> Meter:
    """Return a meter with one GPU's readings. They are the same in every run."""
    noise = random.Random(host * _GPUS_PER_HOST + index)
    limit_w = 700.0 if (host, index) == _UNCAPPED_GPU else 500.0
    meter = Meter(_SETTINGS)
    joules = 0.0
    for second in range(0, _WEEK_S + 1, _STEP_S):
        day = second / DAY_S
        wanted_w, load = _workload(host, day)
        watts = min(limit_w, wanted_w * noise.uniform(0.96, 1.04))
        joules += watts * _STEP_S
        if (host, second) == _DRIVER_RELOAD:
            joules = 0
        is_monitoring_down = 3.2 < day < 3.5
        if not is_monitoring_down:
            meter.add(_START + second, watts, joules, limit_w, load)
    return meter


def _workload(host: int, day: float) -> tuple[float, float]:
    """Return the watts that a host's GPU would draw without a cap, and its load in percent."""
    if host == _SERVING_HOST:
        return 260 + 70 * math.sin(2 * math.pi * day), 90

    if host == _IDLE_HOST:
        is_training = day < 1
    else:
        days_into_job = (day + host / 5) % 2.4  # a job of two days, and a pause
        is_training = days_into_job < 2
    if is_training:
        return 560 + 90 * math.sin(3 * day + host), 90
    return 118, 0
