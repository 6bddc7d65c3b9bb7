"""From readings to joules."""

import math
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.energy import figures
from gpupolicy.energy.meter import Meter, Settings
from gpupolicy.energy.observed import Observation, ObservedDevice


def metered(readings, wrap_j=None, what_if_w=None):
    """Return the figures of a device with these readings."""
    meter = Meter(Settings(what_if_w=what_if_w), wrap_j)
    for reading in readings:
        meter.add(*reading)
    device = ObservedDevice("a", meter, default_w=700)
    if readings:
        device.window = (meter.first, meter.last)
    return figures.device_figures(device, Observation([]), None, what_if_w)


def steady(seconds, watts=300, counter=lambda t: 1e6 + 400 * t, step=1):
    """The counter says 400 W and the samples 300 W, so that the result shows which was used."""
    return [(t, watts, counter(t)) for t in range(0, seconds + 1, step)]


def without(readings, moments):
    return [reading for reading in readings if reading[0] not in moments]


def no_counter(t):
    return None


def stuck(t):
    return 5e6


def sticks(t):
    return 1e6 + 400 * min(t, 500)


def sticks_and_catches_up(t):
    if 200 < t < 700:
        return 1e6 + 400 * 200
    return 1e6 + 400 * t


def moves_every_30_s(t):
    return 1e6 + 400 * (t - t % 30)


def is_reset(t):
    if t < 50:
        return 1e6 + 400 * t
    return 400 * (t - 50)


def leaps(t):
    if t < 50:
        return 1e6 + 400 * t
    return 1e6 + 400 * t + 1e9


def lags_once(t):
    if t == 50:
        return 1e6 + 400 * t - 900
    return 1e6 + 400 * t


def has_wrong_scale(t):
    return 1e6 + 4 * t


# The readings, and the joules, the method and the coverage that they give.
MEASURED = {
    "counter": (steady(100), 40_000, "counter", 1),
    "no counter": (steady(100, counter=no_counter), 30_000, "samples", 1),
    "no samples": (steady(100, watts=None), 40_000, "counter", 1),
    "stuck": (steady(100, counter=stuck), 30_000, "samples", 1),
    "sticks": (steady(1000, counter=sticks), 350_000, "counter and samples", 1),
    "catches up": (steady(1000, counter=sticks_and_catches_up), 350_000, "counter and samples", 1),
    "slow counter": (steady(600, counter=moves_every_30_s, step=15), 240_000, "counter", 1),
    "reset": (steady(100, counter=is_reset), 39_600, "counter", 0.99),
    "leap": (steady(100, counter=leaps), 39_900, "counter", 1),
    "a lagging exporter": (steady(100, counter=lags_once), 40_000, "counter", 1),
    "wrong scale": (steady(100, counter=has_wrong_scale), 30_000, "samples", 1),
    "gap": (without(steady(100), range(21, 60)), 24_000, "counter", 0.6),
    "two missed": (without(steady(100), [20, 21]), 40_000, "counter", 1),
    "one N/A": ([(0, 100), (1, 300), (2, None), (3, 300), (4, 300)], 500, "samples", 0.5),
}


@pytest.mark.parametrize("name", MEASURED)
def test_what_is_measured(name):
    readings, joules, method, coverage = MEASURED[name]
    found = metered(readings)
    assert found.energy_j == pytest.approx(joules)
    assert found.method == method
    assert found.coverage == coverage
    assert found.reason is None
    assert bool(found.gaps) == (coverage < 1)


# The readings, and why they give no figure.
NOT_MEASURED = {
    "stuck and no samples": (steady(100, watts=None, counter=stuck), "the counter stood still"),
    "a day between two samples": ([(0, 300), (86400, 300)], "no two readings in a row"),
    "one sample": ([(0, 300)], "no two readings in a row"),
    "zeros": (steady(100, watts=0, counter=no_counter), "it reported no power"),
    "only N/A": (steady(100, watts=None, counter=no_counter), "its readings give no power"),
}


@pytest.mark.parametrize("name", NOT_MEASURED)
def test_what_is_not_measured(name):
    readings, reason = NOT_MEASURED[name]
    found = metered(readings)
    assert found.energy_j is None
    assert found.method == "not measured"
    assert found.coverage is None
    assert reason in found.reason
    assert found.gaps == ()


def test_a_wrap_is_corrected_only_with_a_known_range():
    readings = steady(100, None, lambda t: (250 * t) % 4000)
    assert metered(readings, wrap_j=4000).energy_j == 25_000
    without_range = metered(readings)
    assert without_range.energy_j == 23_500
    assert without_range.gap_count == 6


def part(start, watts, load):
    """Return 100 seconds of readings under a limit of 500 W."""
    return [(t, watts, None, 500, load) for t in range(start, start + 101)]


def test_time_at_the_cap_above_another_and_idle():
    found = metered(part(0, 498, 100) + part(200, 420, 100) + part(400, 120, 0), what_if_w=400)
    assert found.at_cap_s == 100
    assert found.what_if_limited_s == 200
    assert found.idle_s == 100
    assert found.idle_j == 12_000
    assert found.peak_w == 498
    assert found.limit_w == 500
    assert found.headroom_w == 200
    assert found.notes == ("it drew over a fifth of its limit while idle",)


def test_a_cap_that_was_never_reached_is_noted():
    assert "never engaged" in metered(part(0, 420, 100)).notes[0]


def test_a_mean_above_the_limit_is_noted():
    assert "above its limit" in metered(part(0, 600, 9)).notes[0]


VALUES = st.none() | st.floats() | st.floats(0, 2000)
ANYTHING = st.lists(st.tuples(st.floats(0.001, 300), VALUES, VALUES | st.floats(0, 1e7), VALUES, VALUES), max_size=150)


def in_time(steps):
    """Turn readings that start with the seconds since the last one into readings with moments."""
    readings = []
    moment = 0
    for seconds, *values in steps:
        moment += seconds
        readings.append((moment, *values))
    return readings


@given(ANYTHING, st.none() | st.floats(1, 1e7))
def test_energy_is_never_negative(steps, wrap_j):
    found = metered(in_time(steps), wrap_j)
    if found.energy_j is not None:
        assert 0 < found.energy_j < math.inf
        assert 0 <= found.coverage <= 1
        assert found.mean_w >= 0


@given(ANYTHING, st.floats(0, 1))
def test_energy_adds_up_over_adjoining_windows(steps, share):
    end = sum(step[0] for step in steps)

    def joules(since, until):
        meter = Meter(Settings(since, until))
        for reading in in_time(steps):
            meter.add(*reading)
        return meter.finish().joules

    assert joules(0, share * end) + joules(share * end, end) == pytest.approx(joules(0, end), abs=1e-6)


@pytest.mark.parametrize("shift", [0, 37, 100, 123])
@pytest.mark.parametrize(
    ("steps", "lost"),
    [([1] * 200 + [300] * 20, 0), ([300] * 20 + [1] * 200, 0), ([600] * 40 + [1] * 10 + [1790] + [1] * 200, 1790)],
    ids=["slower", "faster", "a gap after a change"],
)
def test_a_change_of_pace(steps, lost, shift):
    moments = [0, *accumulate(steps[:1] * shift + steps)]
    assert metered([(moment, 400) for moment in moments]).seconds == moments[-1] - lost


def test_a_slow_counter_without_samples_gives_no_peak():
    found = metered([(t, None, moves_every_30_s(t), 500) for t in range(0, 601, 20)])
    assert found.mean_w == 400
    assert found.peak_w is None
    assert found.at_cap_s is None
