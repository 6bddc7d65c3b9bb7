"""Power logs from dashboards, exporters and spreadsheets: their columns, units, numbers and times."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError
from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log.errors import LogError
from gpupolicy.energy.sources.power_log.quantities import WattsColumn
from tests.support.energy_reports import report_of_log, watts_by_host
from tests.support.helpers import invoke

START = datetime(2026, 10, 13, 11, 30, tzinfo=timezone.utc)


def log(header, *rows, time="%Y-%m-%d %H:%M:%S", seconds=range(0, 61, 5)):
    """Return a log with each of `rows` every five seconds for a minute, and the time in place of `@`.

    `time` is a format for `strftime`, or a function of the second.
    """
    lines = []
    if header:
        lines.append(header)
    for second in seconds:
        if callable(time):
            timestamp = time(second)
        else:
            timestamp = (START + timedelta(seconds=second)).strftime(time)
        lines += [row.replace("@", timestamp) for row in rows]
    return "\n".join(lines) + "\n"


def changing(header, before, after, second_header=None):
    """Return a log whose rows change after half a minute."""
    return log(header, before, seconds=range(0, 31, 5)) + log(second_header, after, seconds=range(35, 61, 5))


def day_number(second):
    return f"{46308 + (11.5 * 3600 + second) / 86400:.8f}"


ONE_DEVICE = {
    "kW in cells": (log("Time,Power", "@,1.20 kW"), 1200),
    "mW in cells": (log("Time,Power", "@,400000mW"), 400),
    "kW in brackets": (log("Time,Power (kW)", "@,1.200"), 1200),
    "kW in the name": (log("time,power_kw", "@,1.2"), 1200),
    "kW joined to the name": (log("time,PowerkW", "@,1.2"), 1200),
    "kW in words": (log("time,Power in kilowatts", "@,1.2"), 1200),
    "mW in camel case": (log("time,powerUsage_mW", "@,400000"), 400),
    "microwatts": (log("time,power1_average [µW]", "@,400000000"), 400),
    "a line of units": (log("time,power\n,kW", "@,1.2"), 1200),
    "the same unit twice": (log("time,power [kW]", "@,1.2 kW"), 1200),
    "a cell's unit comes first": (log("time,power [W]", "@,1.2 kW"), 1200),
    "the cells' unit changes": (changing("Time,Power", "@,1200 W", "@,1.2 kW"), 1200),
    "the header's unit changes": (changing("time,power [W]", "@,1200", "@,1.2", "time,power [kW]"), 1200),
    "the columns change": (changing("time,power,x", "@,400,1", "1,400,@", "x,power,time"), 400),
    "only the cells say watts": (log("Time,Leistung", "@,400 W"), 400),
    "another name for the time": (log("Zeit,power.draw", "@,400"), 400),
    "quoted thousands": (log("time,power", '@,"1,200.50"'), 1200.5),
    "German thousands": (log("time;power", "@;1.200,50"), 1200.5),
    "French thousands": (log("time;power", "@;1\u202f200,50\xa0W"), 1200.5),
    "Swiss thousands": (log("time;power", "@;1'200.50"), 1200.5),
    "two groups": (log("time;power [mW]", "@;1.200.000"), 1200),
    "the limit shows the mark": (log("time;power;power.limit", "@;1.200;1.400,00"), 1200),
    "DCGM's three decimals": (log("time,DCGM_FI_DEV_POWER_USAGE", "@,12.345"), 12.345),
    "three decimals with a comma": (log("time;power", "@;400,125"), 400.125),
    "one draw in three ways": (log("time,power.draw.instant,power.draw,power.draw.average", "@,1,400,2"), 400),
    "day numbers": (log("time,power", "@,400", time=day_number), 400),
    "German day numbers": (log("time;power", "@;400", time=lambda s: day_number(s).replace(".", ",")), 400),
    "a narrow space": (log("time,power", "@,400", time="%m/%d/%Y %I:%M:%S\u202f%p"), 400),
    "the output of date": (log("time,power", "@,400", time="%a %b %d %H:%M:%S CEST %Y"), 400),
    "a date and a time": (log("Date,Time,Power", "@,400", time="%d/%m/%Y,%H:%M:%S"), 400),
    "a title with a date": (log("Started,2026-10-13 11:00\ntime,power", "@,400"), 400),
    "no last line break": (log("time,power", "@,400").rstrip(), 400),
    "a cut unit": (log("time,power", "@,1.20 kW") + "2026-10-13 11:31:05,1.2", 1200),
    "a last header": (log("time,power", "@,400") + "time,index,power\n", 400),
    "a job that changes": (changing("time,index,label,power", "@,0,a,400", "@,0,b,400"), 400),
    "MIG instances": (log("time,index,instance,gpu_i_profile,power", "@,0,1,1g,400", "@,0,2,2g,400"), 400),
}


@pytest.mark.parametrize("name", ONE_DEVICE)
def test_one_device(tmp_path, name):
    content, expected = ONE_DEVICE[name]
    assert watts_by_host(report_of_log(tmp_path, content)) == {"n1": [expected]}


@pytest.mark.parametrize(
    "content",
    [
        log('"Time","Power 1","Power 2"', "@,400,450"),
        log('\ufeff"Time","GPU 0","GPU 1"', "@,400 W,0.45 kW"),
        log("time,power,power", "@,400,450"),
        log("time,gpu0_power_w,gpu0_temp,gpu1_power_mw,gpu1_temp", "@,400,60,450000,61"),
        log("time,GPU 0 [W],GPU 1 [W],Total [W]", "@,400,450,850"),
        log("time,Power A,Power B", "@,400,450"),
        log('Time,"DCGM_FI_DEV_POWER_USAGE{gpu=""0""}","DCGM_FI_DEV_POWER_USAGE{gpu=""1""}"', "@,400,450"),
        log("Time,GPU 0,GPU 1", "@,400 W,", "@,,450 W"),
        changing("time,power 0,power 1", "@,400,450", "@,450,400", "time,power 1,power 0"),
    ],
    ids=range(9),
)
def test_a_column_for_each_device(tmp_path, content):
    assert watts_by_host(report_of_log(tmp_path, content)) == {"n1": [400, 450]}


def test_each_device_has_its_own_limit(tmp_path):
    content = log("time,gpu0 power,gpu1 power,gpu1 power limit,gpu0 power limit", "@,400,450,0.7 kW,500 W")
    (host,) = report_of_log(tmp_path, content, "power: {cap: 500}").hosts
    assert [(gpu.limit_w, gpu.cap) for gpu in host.gpus] == [(500, "pass"), (700, "fail")]


@pytest.mark.parametrize("cell", ["", "[N/A]"])
def test_a_column_without_readings_makes_the_report_incomplete(tmp_path, cell):
    found = report_of_log(tmp_path, log("time,power 0,power 1", f"@,400,{cell}"))
    assert [gpu.energy_j for gpu in found.hosts[0].gpus] == [24000, None]
    assert found.verdict == "incomplete"


def test_a_lone_device_has_the_limit_that_names_none(tmp_path):
    (host,) = report_of_log(tmp_path, log("time,power (measured),power.limit", "@,400,500")).hosts
    assert host.gpus[0].limit_w == 500


def test_other_watts_are_named_in_a_note(tmp_path):
    found = report_of_log(tmp_path, log("time,index,power.draw,cpu_power,module.power.draw.average", "@,0,400,90,600"))
    assert watts_by_host(found) == {"n1": [400]}
    assert "not read as a GPU's power or limit: cpu_power, module.power.draw.average" in found.notes[0]


def test_a_power_that_no_device_draws_is_named_in_a_note(tmp_path):
    found = report_of_log(tmp_path, log("time,index,power", "@,0,10.2 kW"))
    assert found.verdict == "incomplete"
    assert "13 rows had a power that is not a number from 0 to 5000 W, the first on line 2" in found.notes[0]


@pytest.mark.parametrize("name", ["instance", "Hostname", "node_name", "Server", "machine", "PSComputerName", "ip"])
def test_a_column_of_hosts(tmp_path, name):
    content = log(f"time,{name},index,power", "@,a:9400,0,400", "@,b,0,450")
    assert watts_by_host(report_of_log(tmp_path, content)) == {"a": [400], "b": [450]}


def test_a_port_stays_where_it_tells_hosts_apart(tmp_path):
    content = log("time,instance,index,power", "@,localhost:9400,0,400", "@,localhost:9401,0,450")
    assert watts_by_host(report_of_log(tmp_path, content)) == {"n1": [400], "localhost:9401": [450]}


def test_a_column_of_hosts_whose_first_cell_is_unread(tmp_path):
    content = log("time,hostname,index,power", "@,[N/A],0,400", "@,[::1]:9400,0,450")
    assert watts_by_host(report_of_log(tmp_path, content)) == {"n1": [400], "[::1]": [450]}


def test_hosts_with_a_column_for_each_device(tmp_path):
    content = log("time,host,power0,power1", "@,a,100,200", "@,b,300,400")
    assert watts_by_host(report_of_log(tmp_path, content)) == {"a": [100, 200], "b": [300, 400]}


BOX = "column 'box' that may name hosts"
REFUSED = {
    "German thousands": (log("time;power", "@;1.200"), ":2: '1.200' may mean 1.2 or 1200; give --decimal-mark"),
    "English thousands": (log("time,power", '@,"1,200 W"'), ":2: '1,200 W' may mean 1.2 or 1200"),
    "a node's thousands": (log("time;power", "@;10.200"), "may mean 10.2 or 10200"),
    "thousands in the limit": (log("time;power;power.limit", "@;950;1.400"), "'1.400' may mean"),
    "thousands later": (changing("time;power", "@;950", "@;1.200"), ":9: '1.200' may mean"),
    "thousands without quotes": (changing("time,power", "@,950", "@,1,200"), ":9: has rows of 3 columns"),
    "a load for the power": (changing("time,power,x", "@,400 W,97 %", "@,97 %,400 W"), ":9: '97 %' in the column"),
    "memory for the limit": (changing("time,power,power.limit", "@,4,5", "@,4,80 MiB"), ":9: '80 MiB' in the column"),
    "watts for the load": (changing("time,power,utilization.gpu", "@,400 W,97", "@,97,400 W"), ":9: '400 W' is in"),
    "energy": (log("time,power [kWh]", "@,1.2"), "has no power.draw column"),
    "a unit that stops": (changing("time,power", "@,1.2 kW", "@,1.2"), ":9: '1.2' has no unit"),
    "columns that may be anything": (log("time,GPU 0,GPU 1", "@,400,450"), "name the columns with --columns"),
    "an unknown power": (log("time,power,aux_power", "@,400,450"), "'power', 'aux_power', which may or may not"),
    "two powers for one index": (log("time,index,power1,power2", "@,0,400,450"), "'power1', 'power2'"),
    "two names for one power": (log("time,power,power_w", "@,400,450"), "'power', 'power_w'"),
    "several rows and columns": (log("time,power1,power2", "@,1,2", "@,3,4"), "several rows for each timestamp"),
    "unknown hosts": (log("time,box,index,power", "@.1,a,0,400", "@.6,b,0,450"), BOX),
    "unknown hosts without an index": (log("time,box,power", "@.001,a,400", "@.002,b,450"), BOX),
    "hosts as names": (log("time,name,index,power", "@,a,0,400", "@,b,0,450"), "column 'name' that may name hosts"),
    "hosts of GPUs": (log("time,gpu_host,index,power", "@,a,0,400", "@,b,0,450"), "column 'gpu_host' that may"),
    "numbered hosts": (log("time,box,index,power", "@.001,1,0,400", "@.002,2,0,450"), BOX),
    "one host after another": (log("time,box,index,power", "@,a,0,400") + log("", "@,b,0,450"), BOX),
    "unknown hosts with UUIDs": (log("time,box,index,uuid,power", "@,a,0,GPU-a,4", "@,b,0,GPU-b,4"), BOX),
    "one name in two places": (log("time,box,host,index,power", "@,a,h,0,400", "@,b,h,0,450"), BOX),
    "minutes": (log("time,power", "@,400", time="%M:%S.1"), ":2: '30:00.1' has no date"),
    "minutes without a header": (log("", "@,400.25 W", time="%M:%S.1"), ":1: '30:00.1' has no date"),
    "a time of day": (log("time;power", "@;400", time="%H:%M:%S"), ":2: '11:30:00' has no date"),
    "seconds since the start": (log("time,power", "@,400", time=lambda s: f"{46308.5 + s}"), "give --time-format"),
    "another form of time": (log("time,power", "@,400", time="%Y%m%d %H%M%S"), ":2: '20261013 113000' is not a date"),
    "too many columns": (log("time" + ",power" * 2000, "@" + ",1" * 2000), "more than 2000 columns"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubt_is_refused_with_its_cause(tmp_path, name):
    content, says = REFUSED[name]
    with pytest.raises(InputError) as error:
        report_of_log(tmp_path, content)
    assert says in str(error.value)


@pytest.mark.parametrize(
    ("content", "options", "joules"),
    [
        (log("time;power", "@;1.200"), ["--decimal-mark", "comma"], 72000),
        (log("time;power", "@;1.200"), ["--decimal-mark", "point"], 72),
        (log("time,power", "@,400", time="%Y%m%d %H%M%S"), ["--time-format", "%Y%m%d %H%M%S"], 24000),
        (log("", "@,400", time=day_number), ["--time-format", "excel", "--columns", "time,power"], 24000),
        (log("time,GPU 0,GPU 1", "@,400,450"), ["--columns", "timestamp,power.draw,power.draw"], 51000),
        (log("Zeit,Leistung (kW)", "@,1.2"), ["--columns", "timestamp,power.draw"], 72000),
        (log("", "@,1.2"), ["--columns", "timestamp,power.draw [kW]"], 72000),
        (REFUSED["unknown hosts"][0], ["--columns", "timestamp,hostname,index,power.draw"], 51000),
        (REFUSED["an unknown power"][0], ["--columns", "timestamp,power.draw,x"], 24000),
    ],
    ids=range(9),
)
def test_an_option_settles_the_doubt(tmp_path, content, options, joules):
    (tmp_path / "a.csv").write_text(content)
    done = invoke("energy", "--csv", tmp_path / "a.csv", "--format", "json", *options)
    assert json.loads(done.stdout)["energy_j"] == pytest.approx(joules)


@given(
    st.integers(1, 500_000),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
    st.sampled_from([("", 1), (" W", 1), ("kW", 1000), (" mW", 0.001)]),
    st.integers(0, 4),
)
def test_a_number_is_read_rightly_or_refused(hundredths, marks, unit, decimals):
    thousands_separator, decimal_mark = marks
    unit_name, watts_per_unit = unit
    value = round(hundredths / 100 / watts_per_unit, decimals)
    number = f"{value:,.{decimals}f}".translate({ord(","): thousands_separator, ord("."): decimal_mark})
    cell = number + unit_name
    expected = pytest.approx(value * watts_per_unit)

    assert WattsColumn(0, "power", 1, 5000, decimal_mark).watts(cell) == expected
    try:
        without_the_mark = WattsColumn(0, "power", 1, 5000).watts(cell)
    except LogError as error:
        assert f"'{cell}' may mean" in str(error)
    else:
        assert without_the_mark == expected


@given(
    st.sampled_from([content for content, _ in [*ONE_DEVICE.values(), *REFUSED.values()] if len(content) < 2000]),
    st.integers(0, 200),
    st.text(',;"\n\0.:[]() 019²eWk-', max_size=6),
    st.integers(0, 30),
)
def test_a_damaged_log_gives_a_sane_figure_or_a_message(tmp_path_factory, content, place, text, lost):
    try:
        found = report_of_log(tmp_path_factory.mktemp("log"), content[:place] + text + content[place + lost :])
    except InputError as error:
        assert "n1.csv" in str(error)
        return
    if found.energy_j is not None:
        assert 0 <= found.energy_j < 1e8


@pytest.mark.parametrize(
    ("text", "has_zone"),
    [
        ("Tue Oct 13 11:30:00 UTC 2026", True),
        ("Tue Oct 13 11:30:00 AM UTC 2026", True),
        ("Tue 13 Oct 2026 11:30:00 AM CEST", False),
        ("Tue Oct 13 14:30:00 +03 2026", True),
        ("Tue, 13 Oct 2026 13:30:00 +0200", True),
        ("2026-10-13T06:00-05:30", True),
        ("2026-10-13_11:30:00,000000000", False),
        ("October 13, 2026, 11:30 am", False),
        ("13-Oct-2026 11:30", False),
        ("13.10.26 11:30", False),
        ("1791891000000", True),
    ],
)
def test_times(text, has_zone):
    assert timestamps.parse(text) == (START.timestamp(), has_zone)


@pytest.mark.parametrize(
    "text",
    [
        "01 Mayhem 2026 11:30",
        "2026-10-13 13:00 AM",
        "2026-10-13 11:30+99:99",
        "2026-10-13 11:30+01:99",
        "2026-02-30 11:30",
        "2026-10-13 24:30",
        "2026-10-13 11:30:75",
        "2026-10-13 11:30 FOO",
    ],
)
def test_what_is_no_time(text):
    assert not timestamps.is_timestamp(text)


@pytest.mark.parametrize(
    ("hour", "is_repeated"), [("2026-10-25 02", True), ("2026-11-01 01", True), ("2026-10-13 02", False)]
)
def test_the_clock_goes_back_only_when_summer_time_ends(hour, is_repeated):
    assert timestamps.is_in_repeated_hour(timestamps.parse(f"{hour}:00:05")[0]) == is_repeated
