"""Choosing the best cap of a sweep, and telling differences from noise."""

import csv
import random
from collections import defaultdict
from fractions import Fraction

import pytest

from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import PowerLimits
from gpupolicy.model.sweep import NOT_RUN, Best, Measurements, Run
from gpupolicy.report.sweep.summary import header_rows
from gpupolicy.sweep.judge import judge
from gpupolicy.sweep.noise import within_noise
from gpupolicy.sweep.results import reader
from tests.support.helpers import SHARED, needs_shared, policy
from tests.support.sweep_reports import judged

V100 = SHARED / "real/v100-power-sweep.csv"
CURVE = [(700, 100, 650), (500, 104, 480), (400, 109, 390), (300, 130, 295)]


def choices(report):
    return {cap.cap_w: cap.choice for cap in report.caps}


def test_the_best_cap_has_the_least_energy_of_those_that_are_fast_enough():
    report = judged(CURVE)
    assert report.best == report.best_for_boards
    assert report.best == Best(cap_w=400, basis="boards", slowdown_percent=9, saving_percent=34.6)
    assert choices(report) == {700: "allowed", 500: "allowed", 400: "best", 300: "too slow"}
    assert report.exit_code == 0
    assert [judged(CURVE, limit).best.cap_w for limit in (0, 4, 8.99, 9, 30)] == [700, 500, 500, 400, 300]


def test_a_time_exactly_at_the_limit_is_allowed_whatever_the_floats_make_of_it():
    for tenths in range(1, 300):
        for limit in (5, 10, 15):
            at_limit = float(Fraction(tenths, 10) * (100 + limit) / 100)
            assert judged([(700, tenths / 10, 600), (500, at_limit, 400)], limit).best.cap_w == 500
            assert judged([(700, tenths / 10, 600), (500, at_limit + 1e-5, 400)], limit).best.cap_w == 700


def test_a_tie_goes_to_the_faster_cap_and_then_to_the_higher():
    assert judged([(700, 1, 330), (500, 1.1, 300)]).best.cap_w == 700
    assert judged([(700, 1.1, 300), (500, 1, 330)]).best.cap_w == 500
    assert judged([(500, 1, 330), (700, 1, 330)]).best.cap_w == 700


def test_the_hosts_overhead_can_move_the_best_cap():
    report = judged(CURVE, overhead=2000)
    assert (report.best.cap_w, report.best.basis) == (500, "node")
    assert report.best.saving_percent == pytest.approx(100 * (1 - 104 * 2480 / 265_000))
    assert (report.best_for_boards.cap_w, report.best_for_boards.basis) == (400, "boards")
    assert [cap.node_energy_j for cap in report.caps] == [265_000, 257_920, 260_510, 298_350]


def test_repeats_give_the_mean_of_their_energies():
    [cap] = judged([(700, 10, 100), (700, 30, 300)]).caps
    assert (cap.runs, cap.seconds, cap.energy_j, cap.mean_w, cap.runs_per_kwh) == (2, 20, 5000, 250, 720)
    assert (cap.seconds_sd, cap.energy_sd_j) == pytest.approx((200**0.5, 32e6**0.5))


def test_a_cap_with_a_failed_repeat_is_never_chosen():
    report = judged([*CURVE, (400,)])
    assert (report.best.cap_w, choices(report)[400], report.exit_code) == (500, "failed", 3)


def test_the_successful_runs_of_the_highest_cap_still_set_the_time():
    assert judged([*CURVE, (700,)]).best.cap_w == 400


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ([], "no run was measured"),
        ([(700,), (500,)], "every run failed"),
        ([(800,), *CURVE], "no run succeeded at the highest cap, 800 W"),
        ([(700,), CURVE[0], CURVE[3]], "a run failed at the highest cap, 700 W"),
    ],
)
def test_without_a_best_cap_the_report_says_why(rows, why):
    report = judged(rows)
    assert (report.best, report.policy_line, report.exit_code) == (None, None, 3)
    assert report.why_no_best.startswith(why)


def test_a_cap_that_was_not_reached_does_not_count_as_a_run():
    report = judge(Measurements(runs=(Run(700, error=NOT_RUN), Run(400, error=NOT_RUN))), 10, None)
    assert (report.why_no_best, report.exit_code) == ("no run was measured", 3)
    assert header_rows(report)["Runs"] == "0 runs at 2 caps"


def test_a_sweep_that_stopped_is_incomplete():
    report = judged(CURVE, stopped="It was interrupted.")
    assert (report.best.cap_w, report.exit_code) == (400, 3)


@pytest.mark.parametrize("cap_w", [10, 262.5, 333.333333333333, 1400])
def test_the_policy_line_loads(cap_w):
    assert policy(judged([(cap_w, 1, 1)]).policy_line).power.cap.value == pytest.approx(cap_w)


@pytest.mark.parametrize(
    ("power", "devices", "conflict", "note"),
    [
        ("floor: 401 W", None, "400 W is below the policy's power.floor of 401 W", None),
        ("cap: 399 W", None, "400 W is above the policy's power.cap of 399 W", None),
        ("floor: 400 W, cap: 400 W, node_budget: 3.2 kW", 8, None, None),
        ("node_budget: 3.2 kW, host_overhead: 100 W", 8, "a node has 3300 W", None),
        ("node_budget: 1 kW", None, None, "power.node_budget was not checked"),
        ("floor: 90%", 8, None, "power.floor was not checked"),
        ("rack_budget: 1 kW", 8, None, "power.rack_budget was not checked"),
    ],
)
def test_the_best_cap_is_compared_with_the_policy(power, devices, conflict, note):
    report = judged(CURVE, power=policy(f"power: {{{power}}}").power, devices=devices)
    assert (report.best.cap_w, report.exit_code) == (400, 0)
    for expected, sentences in ((conflict, report.conflicts), (note, report.notes)):
        assert [expected in sentence for sentence in sentences] == [True] * bool(expected)


def test_the_noise_is_welchs_confidence_interval():
    # Each side has a variance of 1 and three runs. That is 4 degrees of freedom, and a margin of 2.267.
    assert within_noise([9, 10, 11], [11.26, 12.26, 13.26]) is True
    assert within_noise([9, 10, 11], [11.27, 12.27, 13.27]) is False
    assert within_noise([5, 5], [5, 5]) is True
    assert within_noise([5, 5], [6, 6]) is False
    assert within_noise([5], [5, 6]) is None


@pytest.mark.parametrize("repeats", [2, 3, 10])
def test_pure_noise_is_called_a_difference_at_most_about_one_time_in_twenty(repeats):
    rng = random.Random(repeats)
    differences = 0
    for _ in range(1000):
        first = [rng.gauss(100, 1) for _ in range(repeats)]
        differences += not within_noise(first, [rng.gauss(100, 2) for _ in range(repeats)])
    assert 0 < differences < 65


def by_exact_arithmetic(rows, max_slowdown, overhead):
    """Return the best cap of rows of text, with one row for each cap. It shares no code with the product."""
    exact = [[Fraction(cell) for cell in row] for row in rows]
    longest = max(exact)[1] * (100 + max_slowdown) / 100
    ranked = sorted((time * (watts + overhead), time, -cap) for cap, time, watts in exact if time <= longest)
    return -ranked[0][2]


def compare_with_exact_arithmetic(workloads, folder):
    """Check each workload at several slowdowns and overheads, and return the caps that were chosen."""
    chosen = set()
    powers = {0: None, 150: policy("power: {host_overhead: 150 W}").power}
    for rows in workloads:
        (folder / "runs.csv").write_text("cap_w,seconds,mean_w\n" + "\n".join(map(",".join, rows)))
        measurements = reader.read(str(folder / "runs.csv"))
        for max_slowdown in (0, 2, 5, 10, 25, 1000):
            for overhead, power in powers.items():
                report = judge(measurements, max_slowdown, power)
                assert report.best.cap_w == by_exact_arithmetic(rows, max_slowdown, overhead), rows
                assert report.best_for_boards.cap_w == by_exact_arithmetic(rows, max_slowdown, 0), rows
                chosen.add(report.best.cap_w)
    return chosen


def test_made_up_workloads_get_the_cap_of_an_independent_calculation(tmp_path):
    rng = random.Random(21)
    workloads = []
    for _ in range(60):
        demand_w, sensitivity = rng.uniform(90, 280), rng.uniform(0.1, 1.2)
        rows = []
        for cap_w in rng.sample(range(100, 251, 25), 7):
            seconds = 10 * max(1, demand_w / cap_w) ** sensitivity * rng.gauss(1, 0.02)
            rows.append((str(cap_w), f"{seconds:.1f}", f"{min(cap_w, demand_w):.0f}"))  # coarse, so that some tie
        workloads.append(rows)
    assert compare_with_exact_arithmetic(workloads, tmp_path) == set(range(100, 251, 25))


@needs_shared
def test_so_do_68_real_workloads_on_a_v100(tmp_path):
    workloads = defaultdict(list)
    for row in list(csv.reader(V100.read_text().splitlines()))[1:]:
        workloads[tuple(row[:4])].append(row[4:])
    assert len(workloads) == 68
    assert compare_with_exact_arithmetic(workloads.values(), tmp_path) == set(range(100, 251, 25))


@needs_shared
def test_the_file_of_all_those_workloads_is_refused():
    with pytest.raises(InputError, match=r"mixes several workloads: 'dataset' has .* 'network' .* 'batch_size'"):
        reader.read(str(V100))


@pytest.mark.parametrize(("boards", "is_noted"), [(1, True), (8, False)])
def test_the_power_of_one_device_beside_a_whole_hosts_overhead_is_pointed_out(boards, is_noted):
    runs = tuple(Run(cap_w, 100, boards * cap_w, 100 * boards * cap_w) for cap_w in (400, 700))
    report = judge(Measurements(runs=runs), 10, PowerLimits(host_overhead=3000))
    assert any("it must be their sum" in note for note in report.notes) == is_noted


@pytest.mark.parametrize(("seconds", "doubt"), [(12, "less than half as long"), (600.5, "a fixed time"), (630, None)])
def test_figures_that_are_hardly_real_are_pointed_out(seconds, doubt):
    runs = (Run(700, 600, 5000, 600 * 5000), Run(400, seconds, 3000, seconds * 3000))
    notes = judge(Measurements(runs=runs), 10, None).notes
    assert [doubt in note for note in notes] == [True] * bool(doubt)
