"""nvidia-smi's logs, as people record and save them."""

import gzip
import math
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError
from gpupolicy.collector.inventory import Host
from gpupolicy.energy.sources import timestamps
from tests.support.energy_reports import report_of_log, report_of_logs

START = datetime(2026, 7, 14, 23, 59, 0, 250_000, timezone.utc)
HEADER = "timestamp, index, utilization.gpu [%], power.draw [W], power.limit [W]\n"
WATTS = (100.25, 300.5)


def log(row="{t}, {i}, 50 %, {w:.2f} W, 500.00 W", time="%Y/%m/%d %H:%M:%S.%f", header=HEADER, seconds=120):
    """Return a log of two GPUs across midnight. In `row`, t is the time, i the index and w the watts."""
    text = header
    for second in range(0, seconds + 1, 5):
        for index, watts in enumerate(WATTS):
            timestamp = (START + timedelta(seconds=second, milliseconds=3 * index)).strftime(time)
            if time.endswith("%f"):
                timestamp = timestamp[:-3]  # milliseconds
            text += row.format(t=timestamp, i=index, w=watts) + "\n"
    return text


def german(text):
    return text.replace(", ", ";").replace(".25", ",25").replace(".50", ",50").replace(".00", ",00")


SAME = {
    "plain": log(),
    "no units": log("{t}, {i}, 50, {w:.2f}, 500.00"),
    "no header": log(header=""),
    "neither": log("{t}, {i}, 50, {w:.2f}, 500.00", header=""),
    "no index": log("{t}, {w:.2f} W", header="timestamp, power.draw [W]\n"),
    "indexes that do not begin at 0": log("{t}, 1{i}, {w:.2f} W", header=""),
    "only the instant draw": log(
        "{t}, {i}, [N/A], {w:.2f} W", header="timestamp, index, power.draw, power.draw.instant\n"
    ),
    "by address": log("{t}, NVIDIA H100, 00000000:1{i}:00.0, {w:.2f} W", header=""),
    "semicolons and decimal commas": german(log()),
    "the same without header or units": german(log("{t}, {i}, {w:.2f}", header="")),
    "tabs": log().replace(", ", "\t"),
    "quoted decimal commas": log('"{t}",{i},50,"{w:.2f}","500"').replace('.25"', ',25"').replace('.50"', ',50"'),
    "ISO": log(time="%Y-%m-%dT%H:%M:%S+00:00"),
    "dots": log(time="%d.%m.%Y %H:%M:%S"),
    "American": log(time="%m/%d/%Y %I:%M:%S %p"),
    "month names": log(time="%d %b %Y %H:%M:%S"),
    "a title and blank lines": "Node 1, July\n\n" + log().replace("W\n", "W\n\n"),
    "a header for each run": log().replace("\n2026/07/15 00:00:00.250", f"\n{HEADER}2026/07/15 00:00:00.250"),
    "a cut last line": log() + "2026/07/15 00:01:05.250, 0, 5",
    "UTF-16 with CRLF": log().replace("\n", "\r\n").encode("utf-16"),
    "a byte-order mark": log().encode("utf-8-sig"),
    "gzip": gzip.compress(log().encode()),
    "each row twice": "".join(line * 2 for line in log().splitlines(True)),
    "milliwatts": log("{t}, {i}, {w:.2f}e3", header="timestamp, index, power.draw [mW]\n"),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_to_write_a_log_gives_the_same_result(tmp_path, name):
    (host,) = report_of_log(tmp_path, SAME[name]).hosts
    assert [gpu.energy_j for gpu in host.gpus] == pytest.approx([120 * watts for watts in WATTS])
    assert {gpu.method for gpu in host.gpus} == {"samples"}


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "is empty"),
        (HEADER, "has no row with a date and a time"),
        (log("{i}, {w:.2f} W", header="index, power.draw [W]\n"), "has no row with a date and a time"),
        (log("{t}, {i}", header="timestamp, index\n"), "has no power.draw column"),
        (
            log("{t}, {w:.2f} W, {w:.2f} W", header=""),
            "several columns could be the power; give their names with --columns",
        ),
        (log(time="03/04/%Y %H:%M:%S"), ":2: '03/04/2026' may have the day or the month first; give --dates"),
        (log().replace(".25 W", ",25 W").replace(".50 W", ",50 W"), "decimal commas need semicolons"),
        (log("{t}, {w:.2f}", "%Y/%m/%d %H:%M:%S", "timestamp, power.draw\n"), "whether they are different GPUs"),
        (HEADER + "".join(reversed(log(header="").splitlines(True))), "sort it by time"),
        (log("{t}, host{i}, {w:.2f} W", header=""), "may be hosts"),
        (log("{t}, {i}, [N/A], 500.00 W", header=""), "may be a limit"),
        (log("{t}, {i}, [N/A], 262.50 W", header=""), "may be a limit"),
        (b"PK\x03\x04", "save it as CSV"),
        ("x" * 100_000, "is longer than"),
        (gzip.compress(log().encode())[:-20], "ended before"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_message_names_the_cause(tmp_path, content, says):
    with pytest.raises(InputError, match=r"n1\.csv") as error:
        report_of_log(tmp_path, content)
    assert says in str(error.value)


def test_the_order_of_dates_can_be_given(tmp_path):
    content = log(time="03/04/%Y %H:%M:%S", seconds=50)
    assert report_of_log(tmp_path, content, order="dmy").start.startswith("2026-04-03")


def test_the_columns_can_be_given(tmp_path):
    content = log("{t}, {i}, 1.5 W, {w:.2f} W", header="")
    found = report_of_log(tmp_path, content, columns=["timestamp", "index", "x", "power.draw"])
    assert found.energy_j == pytest.approx(120 * sum(WATTS))


def test_what_was_not_read_is_a_gap_and_is_said(tmp_path):
    lines = log().splitlines(True)
    lines[11] = lines[11].replace("100.25 W", "[N/A]")
    found = report_of_log(tmp_path, "".join([*lines[:21], "Unable to determine the device handle\n", *lines[41:]]))
    assert [gpu.seconds for gpu in found.hosts[0].gpus] == [55, 65]
    assert [gap.why for gap in found.hosts[0].gpus[0].gaps] == ["a reading is missing", "no readings"]
    assert "1 row could not be read, the first on line 22" in found.notes[0]


def test_another_header_hosts_and_the_end_of_summer_time(tmp_path):
    rows = [f"a, 2026/10/25 02:{minute % 60:02}:00.000, 60.00\n" for minute in range(50, 70)]
    content = "hostname, timestamp, power.draw\n" + "".join(rows) + "power.draw, timestamp, hostname\n"
    content += "".join(f"120.00, 2026/10/25 05:0{minute}:00.000, b\n" for minute in range(3))
    assert [(host.host, host.energy_j) for host in report_of_log(tmp_path, content).hosts] == [
        ("a", 19 * 3600),
        ("b", 4 * 3600),
    ]


@pytest.mark.parametrize(
    ("content", "text", "verdict"),
    [
        (log(), "power: {cap: 500, node_budget: 1 kW}", "compliant"),
        (log(), "power: {node_budget: 999 W}", "noncompliant"),
        (log().replace("500.00", "700.00", 1), "power: {cap: 500}", "noncompliant"),
        (log(), "power: {cap: 80%}", "incomplete"),
        (log(header=""), "power: {cap: 500}", "incomplete"),
        (log(), "{gpus: {count: 8}, power: {node_budget: 5 kW}}", "incomplete"),
        (log(), "power: {rack_budget: 40 kW}", "incomplete"),
    ],
    ids=["kept", "over budget", "over the cap once", "no default", "no limit", "devices missing", "no rack"],
)
def test_caps_and_budgets(tmp_path, content, text, verdict):
    assert report_of_log(tmp_path, content, text).verdict == verdict


@given(
    st.integers(10**9, 4 * 10**9),
    st.sampled_from(["%Y/%m/%d %H:%M:%S.000", "%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]),
    st.integers(-11, 12),
)
def test_a_timestamp_is_read_back(seconds, time_format, hours):
    has_zone = "%z" in time_format
    zone = timezone.utc
    if has_zone:
        zone = timezone(timedelta(hours=hours))
    text = datetime.fromtimestamp(seconds, zone).strftime(time_format)
    assert timestamps.parse(text) == (seconds, has_zone)


@given(
    st.integers(0, 1500), st.text(max_size=12) | st.sampled_from(["nan", "inf", "-5", "1e999", '"']), st.integers(0, 40)
)
def test_a_damaged_log_gives_a_sane_figure_or_a_message(tmp_path_factory, place, text, lost):
    try:
        found = report_of_log(tmp_path_factory.mktemp("log"), log()[:place] + text + log()[place + lost :])
    except InputError:
        return
    if found.energy_j is not None:
        assert 0 < found.energy_j < math.inf


FULL = "timestamp, index, uuid, power.draw [W], enforced.power.limit [W]\n"


def stamp(second):
    return (START + timedelta(seconds=second)).strftime("%Y/%m/%d %H:%M:%S.%f")[:-3]


def rows(start, end, limits=(500, 500), uuids="ab", watts=400):
    """Return a row for each UUID every ten seconds."""
    text = ""
    for second in range(start, end + 1, 10):
        for index, uuid in enumerate(uuids):
            text += f"{stamp(second + index / 500)}, {index}, GPU-{uuid}, {watts} W, {limits[index]} W\n"
    return text


def of_logs(folder, rows_by_name, *arguments, **options):
    contents = {name: FULL + text for name, text in rows_by_name.items()}
    return report_of_logs(folder, contents, *arguments, **options)


@pytest.mark.parametrize("older", ["n1.csv.1", "n1.csv-20260714"])
def test_rotated_logs_are_one_host(tmp_path, older):
    logs = {"n1.csv": rows(610, 1200, uuids="00"), older: rows(0, 600, (700, 700), "00")}
    found = of_logs(tmp_path, logs, "power: {cap: 500}", [Host("n1")])
    assert found.energy_j == pytest.approx(800 * 1200)
    assert found.verdict == "noncompliant"
    assert found.notes == ()


@pytest.mark.parametrize(("is_limited", "verdict"), [(False, "incomplete"), (True, "compliant")])
def test_a_log_of_a_host_that_was_not_named(tmp_path, is_limited, verdict):
    logs = {"n1.csv": rows(0, 60), "n2.csv": rows(0, 60, uuids="cd")}
    found = of_logs(tmp_path, logs, named=[Host("n1")], is_limited=is_limited)
    assert found.verdict == verdict
    assert "n2" in found.notes[0]


@pytest.mark.parametrize(
    ("first", "second", "seconds", "verdict"),
    [
        (rows(0, 600), rows(300, 900), 1800, "compliant"),
        (rows(0, 600), rows(300, 500, uuids="a"), 1200, "incomplete"),
        (rows(0, 600), rows(700, 900, uuids="a"), 1400, "compliant"),
        (rows(0, 600, uuids=["xxxx"]), rows(0, 600, uuids=["xxxx"]), 1200, "compliant"),
    ],
    ids=["one host", "one device twice", "moved", "masked"],
)
def test_a_device_in_two_logs(tmp_path, first, second, seconds, verdict):
    found = of_logs(tmp_path, {"job2.csv": second, "job1.csv": first})
    assert found.energy_j == pytest.approx(400 * seconds)
    assert found.verdict == verdict


def test_the_fleets_coverage_is_of_the_window_that_it_gives(tmp_path):
    found = of_logs(tmp_path, {"n1.csv": rows(0, 1000), "n2.csv": rows(0, 100, uuids="cd")})
    assert found.coverage == pytest.approx(0.55, abs=1e-4)


@pytest.mark.parametrize(
    ("content", "cap", "budget", "provisioned"),
    [
        (rows(0, 0) + rows(10, 600, ["[N/A]"] * 2), "unknown", "unknown", 500),
        (rows(0, 600, watts=690), "fail", "unknown", 1000),
        (rows(0, 600, watts=690) + rows(610, 6000), "fail", "unknown", 1000),
        (rows(0, 20, watts=690) + rows(30, 600), "pass", "pass", 1000),
        (rows(0, 600, (300, 300)), "unknown", "unknown", 600),
        (rows(0, 300, (700, 400)) + rows(310, 600, (400, 700)), "fail", "unknown", 1100),
        (rows(0, 300) + rows(310, 400, (700, 700)) + rows(410, 600), "fail", "fail", 1400),
        (rows(0, 300) + rows(310, 600, uuids="ac"), "pass", "unknown", 1000),
    ],
    ids=["sliver", "over", "over for a while", "spike", "not held", "shifted", "raised", "replaced"],
)
def test_limits_over_time(tmp_path, content, cap, budget, provisioned):
    found = of_logs(tmp_path, {"n1.csv": content}, "power: {cap: 500, node_budget: 1100}")
    (host,) = found.hosts
    assert host.gpus[0].cap == cap
    assert host.budget.status == budget
    assert found.provisioned_w == provisioned


def rounds(start, count, pace, devices, apart=0.002):
    """Return `count` rounds, `pace` seconds apart, with a row for each device and no index."""
    text = ""
    for number in range(count):
        for device in range(devices):
            text += f"{stamp(start + number * pace + device * apart)}, 100.25 W\n"
    return text


@pytest.mark.parametrize(
    "parts",
    [[(0, 300, 0.1, 4, 0.015)], [(0, 2100, 1, 1), (2100, 99, 1, 4)], [(0, 600, 1, 4), (600, 300, 0.2, 4)]],
    ids=["short pauses", "more devices later", "faster later"],
)
def test_rounds_that_cannot_be_told_apart(tmp_path, parts):
    with pytest.raises(InputError, match="record index or uuid"):
        report_of_log(tmp_path, "timestamp, power.draw [W]\n" + "".join(rounds(*part) for part in parts))
