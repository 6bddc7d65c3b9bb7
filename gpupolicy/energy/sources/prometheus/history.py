"""Reads a fleet's power history from Prometheus, one stretch of time after another."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from gpupolicy.energy import identity, pace
from gpupolicy.energy.meter import MOST_W, Meter, Settings
from gpupolicy.energy.observed import Observation, ObservedDevice
from gpupolicy.energy.sources.prometheus import series
from gpupolicy.energy.sources.prometheus.api import QueryTooLargeError, Server
from gpupolicy.energy.sources.prometheus.devices import DeviceKey, SeriesDevices
from gpupolicy.energy.sources.prometheus.queries import ASSUMED_SCRAPE_S, COUNTING_ROLES, Queries, Series
from gpupolicy.energy.sources.prometheus.series import Points
from gpupolicy.energy.tally import COUNTER_RESET, SAMPLES_MISSING
from gpupolicy.model.errors import InputError

MOST_POINTS = 4_000_000  # of one metric, over the whole window
_POINTS_AT_ONCE = 200_000
_STEPS_AT_ONCE = 10_000  # the server refuses more than 11,000
_MARGIN_S = 3700  # so that the intervals across the window's edges are known


def read(
    server: Server,
    settings: Settings,
    labels: Sequence[str] = (),
    hosts: Sequence[str] = (),
    step_s: float | None = None,
) -> Observation:
    """Return the history within the window of `settings`.

    `labels` are NAME=VALUE texts that the series must have. If `hosts` are given, the series of
    other hosts may be left out. `step_s` is 0 for raw samples, or None to choose by their number.
    """
    queries = Queries(server, settings, labels)
    devices = SeriesDevices(settings, hosts)
    window = (settings.since, settings.until)
    try:
        queries.find_metrics()
        if not queries.metrics:
            note = "The server has no power metric of DCGM's or AMD's exporter in this window."
            return Observation([], window, notes=[note])
        if hosts:
            queries.restrict_to(hosts)
        device_count = queries.estimate_device_count()
        if step_s is None:
            step_s = _choose_step_s(settings, device_count)
        queries.step_s = math.ceil(step_s)
        _read_window(queries, devices, device_count)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        message = f"{server.url}: its reply is not that of a Prometheus API: {error!r}"
        raise InputError(message[:400]) from None

    notes = [f"Prometheus warns: {warning}" for warning in server.warnings]
    if queries.step_s:
        notes.append(
            f"The server thinned the samples to one in {queries.step_s} s. Shorter gaps may not show. "
            "A step with a reset or with missing samples is a gap. "
            "The times at and above a cap are based on the mean of each step."
        )
    observation = Observation(devices.hosts(), window, notes=notes, is_partial=bool(server.warnings))
    return identity.resolve_duplicates(observation)


def _choose_step_s(settings: Settings, device_count: int) -> int:
    """Return 0 if the raw samples are few enough, or else a step of whole minutes."""
    needed_s = (settings.until - settings.since) * device_count / MOST_POINTS
    if needed_s <= ASSUMED_SCRAPE_S:
        return 0
    minutes = max(2, math.ceil(needed_s / 60))
    return 60 * minutes


def _read_window(queries: Queries, devices: SeriesDevices, device_count: int) -> None:
    """Read the whole window in stretches. If a stretch is too much for the server, it is halved."""
    step_s = queries.step_s
    settings = queries.settings
    points_per_device = max(2, _POINTS_AT_ONCE // device_count)
    if step_s:
        start = settings.since
        end = settings.until + step_s - 1  # the last step may reach beyond the window
        stretch_s = min(points_per_device, _STEPS_AT_ONCE) * step_s
    else:
        start = settings.since - _MARGIN_S
        end = settings.until + _MARGIN_S
        stretch_s = points_per_device * ASSUMED_SCRAPE_S

    while start < end:
        stop = min(start + stretch_s, end)
        try:
            fetched = queries.fetch(start, stop)
        except QueryTooLargeError:
            if stretch_s <= 2 * max(step_s, ASSUMED_SCRAPE_S):
                raise
            stretch_s //= 2
            if step_s:
                stretch_s -= stretch_s % step_s  # whole steps, so that the stretches line up
            continue
        for key, series_by_role in _by_device(fetched, devices).items():
            _feed(devices.by_key[key], _joined(series_by_role), step_s)
        start = stop


def _by_device(
    fetched: Sequence[Series],
    devices: SeriesDevices,
) -> dict[DeviceKey, dict[str, list[Points]]]:
    """Return the series that have points, by device and by role. New devices are added."""
    devices.add_hosts(one.labels for one in fetched)
    by_device: dict[DeviceKey, dict[str, list[Points]]] = {}
    for one in fetched:
        key = devices.add_device(one.metric_name, one.labels)
        if key and one.points:
            series_by_role = by_device.setdefault(key, {})
            series_by_role.setdefault(one.role, []).append(one.points)
    return by_device


def _joined(series_by_role: Mapping[str, Sequence[Points]]) -> dict[str, Points]:
    """Return one series for each role of a device."""
    points_by_role = {}
    for role, all_series in series_by_role.items():
        if role in COUNTING_ROLES:
            points_by_role[role] = series.highest_of(all_series)
        else:
            points_by_role[role] = series.join(all_series)
    return points_by_role


def _feed(device: ObservedDevice, points_by_role: Mapping[str, Points], step_s: int) -> None:
    """Give a device the readings and the limits of one stretch of time."""
    meter = device.meter
    assert meter
    lacking_steps: set[float] = set()
    if step_s:
        lacking_steps = _mark_unreliable_steps(meter, points_by_role, step_s)
    for moment, watts, joules, limit_w, load in series.readings(points_by_role):
        if moment in lacking_steps:  # such a step may end on an old value of the counter
            meter.add(moment, watts, None, limit_w, load)
        else:
            meter.add(moment, watts, joules, limit_w, load)

    # The readings have only some of the power samples, or their means, so they may miss the peak.
    settings = meter.settings
    for moment, watts in points_by_role.get("peak") or points_by_role.get("power", []):
        if meter.tally.peak_w < watts <= MOST_W and settings.since < moment <= settings.until:
            meter.tally.peak_w = watts

    device.default_w = _last_limit_w(points_by_role.get("default_w")) or device.default_w
    device.min_w = _last_limit_w(points_by_role.get("min_w")) or device.min_w
    device.max_w = _last_limit_w(points_by_role.get("max_w")) or device.max_w


def _mark_unreliable_steps(meter: Meter, points_by_role: Mapping[str, Points], step_s: int) -> set[float]:
    """Tell the meter which steps of thinned samples are gaps. Return the steps that lack samples."""
    fullest_counts = points_by_role.get("fullest_count", [])
    if not meter.settings.max_gap_s:
        meter.max_gap_s = _max_gap_s(fullest_counts, step_s)
    for moment, reset_count in points_by_role.get("resets", []):
        if reset_count:
            meter.known_gaps[moment] = COUNTER_RESET
    lacking_steps = series.steps_lacking_samples(points_by_role.get("total_count", []), fullest_counts)
    for moment in lacking_steps:
        meter.known_gaps[moment] = SAMPLES_MISSING
    return lacking_steps


def _max_gap_s(sample_counts: Points, step_s: int) -> float:
    """Return the longest interval between thinned samples that is no gap.

    An empty step is a gap, unless the scrapes themselves are more than a step apart.
    """
    max_gap_s = 1.5 * step_s
    single_sample_steps = sum(count == 1 for _, count in sample_counts)
    if single_sample_steps > max(2, len(sample_counts) / 2):
        scrape_s = series.pace_of(sample_counts)
        return max(max_gap_s, pace.longest_interval(scrape_s, pace.FEWEST_FOR_A_PACE))
    return max_gap_s


def _last_limit_w(points: Points | None) -> float | None:
    """Return the last value of a default, lowest or highest limit, if it is plausible."""
    if not points:
        return None
    _, watts = points[-1]
    if not 0 < watts <= MOST_W:
        return None
    return watts
