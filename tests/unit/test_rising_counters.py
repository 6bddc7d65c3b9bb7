"""The rule that says when an error counter is rising, on made-up series."""

import random
from itertools import accumulate

import pytest

from gpupolicy.history.rates import rising_counters
from gpupolicy.knowledge.error_counters import ECC, KINDS, LIFETIME_ECC, LOOK_BACK_S, PCIE, ROWS
from gpupolicy.knowledge.thresholds import NVLINK_COUNTERS, RDMA_COUNTERS
from gpupolicy.model.counters import CounterGroup, Counters
from gpupolicy.model.units import DAY_S, seconds_since_1970
from gpupolicy.rules import RULES

HOUR_S = 3600
START = 1_796_083_200  # 2026-12-01T00:00:00Z
GROUP = "0123abcd"
FLAPS = "link_downed on mlx5_0/1"
REBOOT = "reboot"
UNREAD = None


def counters(counts, boot_id="a", booted_at=None, group=GROUP):
    above_zero = {name: count for name, count in counts.items() if count}
    if above_zero:
        return Counters(boot_id, booted_at, (CounterGroup(group, "0000:13:00.0", above_zero),))
    return Counters(boot_id, booted_at, (), group)


def series(name, values, every_s=DAY_S, uptime_s=None):
    """Return a reading for each value. The host reboots half-way between the two audits around a REBOOT."""
    readings = []
    boots = 0
    booted_at = None if uptime_s is None else START - uptime_s
    for value in values:
        at = START + len(readings) * every_s
        if value == REBOOT:
            boots += 1
            booted_at = at - every_s // 2
        elif value is UNREAD:
            readings.append((at, Counters(f"{boots}", booted_at)))
        else:
            readings.append((at, counters({name: value}, f"{boots}", booted_at)))
    return readings


def rates(readings):
    return [(found.per_day, found.earlier_per_day) for found in rising_counters("gpu01", readings)]


def as_a_history_passes(readings):
    """Return the readings that are needed, without the middle of each stretch of equal counters."""
    older = [reading for reading in readings if reading[0] < readings[-1][0] - LOOK_BACK_S]
    needed = readings[max(len(older) - 1, 0) :]
    kept = []
    for index, (at, value) in enumerate(needed):
        is_inside = 0 < index < len(needed) - 1 and needed[index - 1][1] == value == needed[index + 1][1]
        if not is_inside:
            kept.append((at, value))
    return kept


def poisson(chance, mean):
    count = 0
    clock = chance.expovariate(mean)
    while clock < 1:
        count += 1
        clock += chance.expovariate(mean)
    return count


def false_alarm_share(name, per_day, days, hosts, every_s=DAY_S):
    """Return the share of audits at which a counter with a steady rate shows, from a host's first audit on."""
    chance = random.Random(f"{name} {per_day}")
    audits = days * DAY_S // every_s
    alarms = 0
    for _ in range(hosts):
        first = poisson(chance, per_day * 10)
        values = accumulate((poisson(chance, per_day * every_s / DAY_S) for _ in range(audits)), initial=first)
        readings = series(name, values, every_s, uptime_s=10 * DAY_S)
        for end in range(2, len(readings) + 1):
            alarms += len(rates(as_a_history_passes(readings[:end])))
    return alarms / (audits * hosts)


def test_a_rising_counter_says_what_rose_and_since_when():
    (found,) = rising_counters("gpu01", series(FLAPS, [0, 0, 2, 6]))
    assert vars(found) == {
        "host": "gpu01",
        "subject": "0000:13:00.0",
        "counter": FLAPS,
        "rule": "rdma.errors",
        "value": 6,
        "per_day": 3,
        "earlier_per_day": 0,
        "since": "2026-12-02T00:00:00Z",
        "last_seen": "2026-12-04T00:00:00Z",
    }


@pytest.mark.parametrize("every_s", [60, HOUR_S, DAY_S - 90, DAY_S + 90, 7 * DAY_S])
@pytest.mark.parametrize(("name", "values"), [(FLAPS, [0, 0, 2, 6]), (ECC, [0, 10, 100, 1000]), (PCIE, [5, 5, 400])])
def test_a_clear_rise_shows_at_any_pace_of_audits(name, values, every_s):
    assert len(rates(series(name, values, every_s))) == 1


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        (ECC, [0, 10, 100, 1000], (900, 50)),
        (PCIE, [5, 5, 400], (395, 0)),
        (PCIE, [5, UNREAD, 5, UNREAD, 405], (200, 0)),
        (PCIE, [5, 5, 405, 405], (200, 0)),
        (ECC, [10**6] * 20 + [10**6 + 500], (500, 0)),
        (FLAPS, [2] * 10 + [3, 4, 5], (1, 0)),
        (FLAPS, [0, 0, REBOOT, 2, 2, 7], (5, 0)),
        (FLAPS, [250, 250, 255], (5, 0)),
        (ECC, [0, 0, REBOOT, 500], (500, 0)),
        (ECC, [900, 900, 300], (300, 0)),  # the driver was loaded again
        (LIFETIME_ECC, [900, 900, REBOOT, 1200], (300, 0)),
        (ROWS, [1, 1, 2, 4], (1.5, 0)),
    ],
)
def test_the_rates_of_a_rise(name, values, expected):
    assert rates(series(name, values)) == [expected]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        (ECC, []),
        (ECC, [5000]),
        (ECC, [5000] * 5),
        (ECC, [0, 0, 0, 1]),
        (ECC, [0, 10, 20, 30, 40]),
        (ECC, [1000, 2000, 3100, 4000]),
        (ECC, [0, 0, 5000, 5000, 5000]),  # it has stopped
        (ECC, [UNREAD, UNREAD, 5000]),
        (ECC, [5000, UNREAD, 5000]),
        (ECC, [0, 0, 5000, UNREAD]),
        (ECC, [0, 100, 200, REBOOT, 50, REBOOT, 50, REBOOT, 50, 150]),
        (LIFETIME_ECC, [900, 900, REBOOT, 900]),
        (LIFETIME_ECC, [900, 900, 500]),
        (FLAPS, [0, 0, 1, 2]),
        (FLAPS, [0, 0, REBOOT, 4]),  # the fabric's start
        (FLAPS, [0, 0, REBOOT, 4, REBOOT, 8, 8]),
        (FLAPS, [46, 46, 4]),  # cleared
        (FLAPS, [235, 245] + [255] * 15 + [0, 10]),  # standing at its highest value is not standing still
        ("a counter of a later release", [0, 0, 5000]),
    ],
)
def test_what_is_no_rise(name, values):
    assert rates(series(name, values)) == []


@pytest.mark.parametrize(
    ("name", "values", "uptime_s", "expected"),
    [
        (PCIE, [5, 400], 10 * DAY_S, [(395, 0.5)]),
        (PCIE, [4000, 4400], 10 * DAY_S, []),
        (PCIE, [4000, 4400], 1000 * DAY_S, [(400, 4)]),
        (PCIE, [5, 400], None, [(395, None)]),
        (PCIE, [4000, 4400], None, []),
        (PCIE, [5, 400], HOUR_S, [(395, None)]),
        (PCIE, [5, 400], -DAY_S, [(395, None)]),  # the host's clock is wrong
        (LIFETIME_ECC, [5, 400], 10 * DAY_S, [(395, None)]),
        (FLAPS, [0, 4], 60, []),  # the first audit came before the fabric had settled
        (FLAPS, [0, 4], DAY_S, [(4, 0)]),
    ],
)
def test_two_audits_are_enough(name, values, uptime_s, expected):
    assert rates(series(name, values, uptime_s=uptime_s)) == expected


def test_monthly_audits_work():
    readings = series(ECC, [30, 60, 3160], 31 * DAY_S, uptime_s=29 * DAY_S)
    assert rates(as_a_history_passes(readings)) == [(100, 1)]


def test_one_busy_hour_a_day_is_no_rise():
    values = accumulate(100 * (hour % 24 == 12) for hour in range(24 * 5))
    readings = series(ECC, values, HOUR_S, uptime_s=HOUR_S)
    for end in range(48, len(readings)):
        assert rates(as_a_history_passes(readings[:end])) == []


def test_another_board_starts_its_own_series():
    readings = series(LIFETIME_ECC, [0, 0])
    readings.append((START + 2 * DAY_S, counters({LIFETIME_ECC: 5000}, group="89abcdef")))
    assert rates(readings) == []


def test_the_two_ecc_counters_give_one_line():
    readings = [(START + day * DAY_S, counters({ECC: n, LIFETIME_ECC: 70 + n})) for day, n in enumerate([0, 0, 90])]
    assert [found.counter for found in rising_counters("gpu01", readings)] == [ECC]


@pytest.mark.parametrize(
    ("name", "per_day", "highest_share"),
    [(FLAPS, 0.03, 0.002), (FLAPS, 0.3, 0.02), (ECC, 0.3, 0.001), (ECC, 3, 0.002), (ECC, 30, 0.001)],
)
def test_steady_noise_seldom_shows(name, per_day, highest_share):
    share = false_alarm_share(name, per_day, days=90, hosts=100)
    print(f"{name}, {per_day} a day: shows on {share:.2%} of the days")
    assert share < highest_share


def test_a_tenfold_rate_shows_at_the_first_audit():
    chance = random.Random(1)
    for _ in range(50):
        errors = [poisson(chance, 10) for _ in range(chance.randint(4, 30))] + [poisson(chance, 100)]
        assert len(rates(series(ECC, accumulate(errors)))) == 1


@pytest.mark.parametrize("name", [FLAPS, ECC, LIFETIME_ECC])
def test_resets_never_give_a_negative_or_inflated_rate(name):
    chance = random.Random(name)
    shown = 0
    for _ in range(400):
        readings, true_totals = irregular_audits(chance, name)
        found = rising_counters("gpu01", readings)
        assert found == rising_counters("gpu01", as_a_history_passes(readings))
        for counter in found:
            shown += 1
            since = seconds_since_1970(counter.since)
            now = readings[-1][0]
            assert 0 < counter.per_day <= (true_totals[now] - true_totals[since]) * DAY_S / (now - since) + 0.001
            assert counter.earlier_per_day is None or 0 <= counter.earlier_per_day < counter.per_day
    assert shown > 20


def irregular_audits(chance, name):
    """Return readings with reboots, clearings and failed reads, and the errors that had really occurred at each."""
    readings = []
    true_totals = {}
    at = START
    booted_at = START - DAY_S
    value = total = 0
    for _ in range(chance.randint(2, 12)):
        gap_s = chance.choice([HOUR_S, DAY_S, DAY_S, 2 * DAY_S])
        at += gap_s
        if chance.random() < 0.15:
            booted_at = at - chance.randrange(gap_s)
            value = {FLAPS: chance.randint(0, 5), ECC: 0, LIFETIME_ECC: value}[name]
        elif chance.random() < 0.1:
            value = 0
        errors = chance.choice([0, 0, 0, 1, 5, 200])
        total += errors
        value = min(value + errors, 255 if name == FLAPS else 10**9)
        true_totals[at] = total
        if chance.random() < 0.1:
            readings.append((at, Counters(None, booted_at)))
        else:
            readings.append((at, counters({name: value}, None, booted_at)))
    return readings, true_totals


def test_the_table_has_each_counter_of_the_rules_but_for_rates_and_congestion():
    assert set(RDMA_COUNTERS) <= set(KINDS)
    compared = {name.removeprefix("NVLink ") for name in KINDS if name.startswith("NVLink ")}
    assert set(NVLINK_COUNTERS) ^ compared == {"effective ber", "symbol ber", "buffer overrun errors"}
    assert {kind.rule for kind in KINDS.values()} <= set(RULES)
