"""From readings to joules."""

import math
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.energy import figures
from gpupolicy.energy.meter import Meter, Settings
from gpupolicy.energy.observed import Observation, ObservedDevice


def metered(readings, wrap_j=None, **settings):
    meter = Meter(Settings(**settings), wrap_j)
    for reading in readings:
        meter.add(*reading)
    window = (settings.get("since", meter.first), settings.get("until", meter.last))
    device = ObservedDevice("a", meter, window if readings else None, default_w=700)
    return figures.figures(device, Observation([]), None, settings.get("what_if_w"))


def steady(seconds, watts=300, counter=lambda t: 1e6 + 400 * t, step=1):
    """The counter says 400 W and the samples 300 W, so that the result shows which was used."""
    return [(t, watts, counter(t)) for t in range(0, seconds + 1, step)]


@pytest.mark.parametrize(
    ("readings", "joules", "method", "coverage"),
    [
        (steady(100), 40_000, "counter", 1),
        (steady(100, counter=lambda t: None), 30_000, "samples", 1),
        (steady(100, watts=None), 40_000, "counter", 1),
        (steady(100, counter=lambda t: 5e6), 30_000, "samples", 1),
        (steady(100, watts=None, counter=lambda t: 5e6), None, "not measured", None),
        (steady(1000, counter=lambda t: 1e6 + 400 * min(t, 500)), 350_000, "counter and samples", 1),
        (steady(1000, counter=lambda t: 1e6 + 400 * (200 if 200 < t < 700 else t)), 350_000, "counter and samples", 1),
        (steady(600, counter=lambda t: 1e6 + 400 * (t - t % 30), step=15), 240_000, "counter", 1),
        (steady(100, counter=lambda t: 1e6 + 400 * t if t < 50 else 400 * (t - 50)), 39_600, "counter", 0.99),
        (steady(100, counter=lambda t: 1e6 + 400 * t + 1e9 * (t >= 50)), 39_900, "counter", 1),
        (steady(100, counter=lambda t: 1e6 + 400 * t - 900 * (t == 50)), 40_000, "counter", 1),
        (steady(100, counter=lambda t: 1e6 + 4 * t), 30_000, "samples", 1),
        ([r for r in steady(100) if not 20 < r[0] < 60], 24_000, "counter", 0.6),
        ([r for r in steady(100) if r[0] not in (20, 21)], 40_000, "counter", 1),
        ([(0, 300), (86400, 300)], None, "not measured", None),
        ([(0, 300)], None, "not measured", None),
        (steady(100, watts=0, counter=lambda t: None), None, "not measured", None),
        ([(0, 100), (1, 300), (2, None), (3, 300), (4, 300)], 500, "samples", 0.5),
    ],
    ids=[
        "counter",
        "no counter",
        "no samples",
        "stuck",
        "stuck and no samples",
        "sticks",
        "sticks and catches up",
        "slow counter",
        "reset",
        "leap",
        "a lagging exporter",
        "wrong scale",
        "gap",
        "two missed",
        "a day between two samples",
        "one sample",
        "zeros",
        "one N/A",
    ],
)
def test_what_counts(readings, joules, method, coverage):
    found = metered(readings)
    assert found.energy_j == pytest.approx(joules)
    assert found.method == method
    assert found.coverage == coverage
    assert (found.reason is None) == (joules is not None)
    assert bool(found.gaps) == (coverage not in (1, None))


def test_a_wrap_is_corrected_only_with_a_known_range():
    readings = steady(100, None, lambda t: (250 * t) % 4000)
    assert metered(readings, wrap_j=4000).energy_j == 25_000
    assert metered(readings).energy_j == 23_500
    assert metered(readings).gap_count == 6


def test_time_at_the_cap_above_another_and_idle():
    def part(start, watts, load):
        return [(t, watts, None, 500, load) for t in range(start, start + 101)]

    found = metered(part(0, 498, 100) + part(200, 420, 100) + part(400, 120, 0), what_if_w=400)
    assert found.at_cap_s == 100
    assert found.what_if_limited_s == 200
    assert found.idle_s == 100
    assert found.idle_j == 12_000
    assert found.peak_w == 498
    assert found.limit_w == 500
    assert found.headroom_w == 200
    assert found.notes == ("it drew over a fifth of its limit while idle",)
    assert "never engaged" in metered(part(0, 420, 100)).notes[0]
    assert "above its limit" in metered(part(0, 600, 9)).notes[0]


VALUES = st.none() | st.floats() | st.floats(0, 2000)
ANYTHING = st.lists(st.tuples(st.floats(0.001, 300), VALUES, VALUES | st.floats(0, 1e7), VALUES, VALUES), max_size=150)


def in_time(steps):
    return [(moment, *step[1:]) for moment, step in zip(accumulate(step[0] for step in steps), steps, strict=True)]


@given(ANYTHING, st.none() | st.floats(1, 1e7))
def test_energy_is_never_negative(steps, wrap_j):
    found = metered(in_time(steps), wrap_j)
    assert found.energy_j is None or (0 < found.energy_j < math.inf and 0 <= found.coverage <= 1 and found.mean_w >= 0)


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
    found = metered([(t, None, 1e6 + 400 * (t - t % 30), 500) for t in range(0, 601, 20)])
    assert found.mean_w == 400
    assert found.peak_w is None
    assert found.at_cap_s is None
