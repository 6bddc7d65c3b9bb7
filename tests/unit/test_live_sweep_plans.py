"""The parts of a live sweep that need no node: its options, its caps, its order, and the figures of one run."""

import random
from dataclasses import replace

import pytest

from gpupolicy.model.errors import InputError
from gpupolicy.sweep.live import caps as live_caps
from gpupolicy.sweep.live.node import _TRANSPORTS, Device, MeterRecord, RunAnswer, SweptNode
from gpupolicy.sweep.live.runs import measure_run, notes_on
from tests.support.helpers import invoke

H100 = Device("0000:19:00.0", "10de:2330", limit=700, default=700, least=200, most=700)
INTEL = Device("0000:3b:00.0", "8086:0bd5", limit=450, default=600, least=None, most=None)


@pytest.fixture(autouse=True)
def _no_node_is_asked(monkeypatch):
    monkeypatch.setattr(SweptNode, "_send", lambda *_: pytest.fail("a node was asked"))


def in_watts(text, *devices):
    return live_caps.in_watts(live_caps.parse_caps(text), devices)


def test_caps_are_watts_or_shares_of_the_default():
    assert in_watts("0.7 kW, 57%,300w,500,", H100) == [300, 399, 500, 700]
    assert in_watts("50%,100%", INTEL) == [300, 600]


@pytest.mark.parametrize(
    ("text", "devices", "why"),
    [
        ("199,700", [H100, H100], "199 W is outside the range of 0000:19:00.0 and 1 more, 200 to 700 W"),
        ("400,601", [INTEL], "601 W is outside the range"),
        ("700,100%", [H100], "700 W twice"),
        ("50%,80%", [H100, INTEL], "Give the caps in watts"),
        ("400,500", [replace(H100, limit=None)], "does not report its power limit"),
        ("400,500", [replace(INTEL, limit=0, default=0)], "or its range"),
    ],
)
def test_caps_that_the_devices_do_not_accept(text, devices, why):
    with pytest.raises(InputError, match=why):
        in_watts(text, *devices)


def test_any_list_gives_caps_or_a_clear_error():
    rng = random.Random(1)
    pieces = ["400", "7", "0", ".", ",", ",", " ", "%", "W", "kW", "-", "e9", "nan", "٣", ";"]
    parsed = 0
    for _ in range(5000):
        try:
            caps = live_caps.parse_caps("".join(rng.choices(pieces, k=rng.randint(0, 7))))
        except ValueError:
            continue
        parsed += 1
        assert len(caps) >= 2 and all(cap.value > 0 for cap in caps)
    assert parsed


@pytest.mark.parametrize("count", range(2, 9))
@pytest.mark.parametrize("repeats", [1, 2, 3, 6])
def test_each_round_has_every_cap_and_a_drift_favours_none(count, repeats):
    caps = list(range(100, 100 + count))
    order = live_caps.mixed_order(caps, repeats)
    rounds = [order[start : start + count] for start in range(0, len(order), count)]
    assert [sorted(one) for one in rounds] == [caps] * repeats
    if count > 2:
        assert caps not in rounds and caps[::-1] not in rounds
    if repeats % 2 == 0:
        assert len({sum(place for place, cap in enumerate(order) if cap == wanted) for wanted in caps}) == 1


def answer_with(*devices, seconds=100):
    meters = {f"gpu{index}": record for index, record in enumerate(devices)}
    return RunAnswer(started=1000, ended=1000 + seconds, meters=meters, status=0)


def record(watts, joules=lambda second: None, limit=None, load=None, seconds=range(-1, 102), **about):
    return MeterRecord(tuple((1000.0 + second, watts, joules(second), limit, load) for second in seconds), **about)


def measured(*devices, cap_w=400):
    return measure_run(cap_w, answer_with(*devices), [f"gpu{index}" for index in range(len(devices))], 3600)


def test_a_runs_energy_is_that_of_all_boards_between_its_start_and_its_end():
    counted = record(390, lambda second: 5000 + 400 * second)
    wrapping = record(None, lambda second: (60000 + 300 * second) % 65536, wrap_j=65536)
    run = measured(counted, wrapping, record(100)).run
    assert (run.seconds, run.mean_w, run.energy_j, run.error) == (100, 800, 80000, None)


@pytest.mark.parametrize("broken", [record(None), record(0), record(400, seconds=range(-1, 50)), MeterRecord(())])
def test_a_board_without_readings_fails_the_run_and_does_not_make_it_look_cheap(broken):
    run = measured(record(400), broken).run
    assert (run.energy_j, run.error) == (None, "the power of gpu1 was not measured for the whole run")


@pytest.mark.parametrize(("raised", "has_failed"), [(range(40, 60), True), (range(-1, 2), False)])
def test_a_limit_that_was_raised_for_a_while_fails_the_run_unless_the_cap_was_only_slow_to_apply(raised, has_failed):
    readings = [(1000.0 + second, 390, None, 700 if second in raised else 400, 99) for second in range(-1, 102)]
    assert bool(measured(MeterRecord(tuple(readings))).run.error) == has_failed


@pytest.mark.parametrize(
    ("device", "note"),
    [
        (record(395, limit=400, load=99), None),
        (record(150, limit=400, load=60), "No device came near a cap"),
        (record(345, limit=350, load=99), "With a cap of 400 W, a device had a limit of only 350 W in force"),
        (record(395, package_only=True), "only its package"),
    ],
)
def test_notes_on_what_may_mislead(device, note):
    notes = notes_on([measured(device)])
    assert len(notes) == bool(note)
    assert not note or note in notes[0]


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("", "Give one of"),
        ("--caps 400,700 --results a.csv", "Give one of"),
        ("--caps 400,700", "needs the command"),
        ("--caps 400,700 python train.py --steps 5", "No such option '--steps'. Put gpupolicy's options first"),
        ("--caps 400,700 python train.py -o model.pt -y", "not clear where the command ends"),
        ("--caps 400,700 srun -v -- train", "not clear where the command ends"),
        ("--caps 400,700 -y --hosts gpu[1-2] python train.py", "one node, and this names 2"),
        ("--caps 400,700 -y --hosts gpu[1-2] -- srun -v -- train -y", "one node, and this names 2"),
        ("--caps 400 -- true", "from 2 to 50 caps"),
        ("--caps 400.5,700 -- true", "not a whole number"),
        ("--caps 400,700 --max-slowdown 0.1 -- true", "not a percentage"),
        ("--caps 400,700 --run-timeout 25h -- true", "from 1s to 24h"),
        ("--caps 400,700 --timeout 90 -- true", "--run-timeout"),
        ("--caps 400,700 -y --hosts gpu[1-2] -- true", "one node, and this names 2"),
        ("--caps 400,700 -y --hosts gpu1 --transport slurm -- true", "cannot use --transport slurm"),
        ("--caps 400,700 -y --snapshots nodes -- true", "needs a running node"),
        ("--caps 400,700 -y -p nvidia-h100 -p baseline -- true", "one policy"),
        ("--results a.csv b.csv", "'b.csv' is taken as a command"),
        ("--results a.csv --repeats 3", "--repeats needs --caps"),
        ("--results a.csv --hosts gpu1", "contacts no host"),
    ],
)
def test_options_that_do_not_go_together(arguments, why):
    run = invoke("sweep", *arguments.split())
    assert run.returncode == 2 and why in run.stderr


def test_the_help_offers_the_transports_that_a_sweep_can_use():
    shown = invoke("sweep", "--help").stdout
    assert f"--transport [{'|'.join(_TRANSPORTS)}]" in shown
    assert "kubernetes" not in shown and "slurm" not in shown
