"""Power logs that real tools wrote."""

import csv
import json
from datetime import datetime
from itertools import pairwise

import pytest

from gpupolicy import InputError
from tests.support.energy_reports import report_of_log, watts_by_host
from tests.support.helpers import SHARED, invoke, needs_shared

pytestmark = needs_shared


def sum_of_rectangles(path, column):
    """Return the joules in a log of one GPU, by the simplest possible method."""
    points = []
    for row in csv.reader(path.read_text().splitlines()):
        if row[0] != "timestamp":
            moment = datetime.strptime(f"{row[0]}Z", "%Y/%m/%d %H:%M:%S.%f%z")
            points.append((moment, float(row[column].rstrip(" W"))))
    joules = 0
    for (start, watts), (end, _) in pairwise(points):
        joules += watts * (end - start).total_seconds()
    return joules


@pytest.mark.parametrize(
    ("name", "column"),
    [("a100-power-square-wave", 5), ("rtx4090-power-step", 5), ("power-noheader", 6)],
)
def test_real_logs_agree_with_a_plain_sum_of_rectangles(name, column):
    path = SHARED / f"corpus/nvidia-smi-csv/{name}.csv"
    report = json.loads(invoke("energy", "--csv", path, "--format", "json").stdout)
    assert report["energy_j"] == pytest.approx(sum_of_rectangles(path, column), rel=0.01)
    assert report["coverage"] == 1


def shared_log(name):
    return (SHARED / f"inputs/power/{name}.csv").read_bytes()


@pytest.mark.parametrize(
    ("name", "watts"),
    [
        ("two-power-columns", [[400, 450]]),
        ("a-column-for-each-gpu", [[400, 450]]),
        ("instance-column", [[400], [450]]),
        ("kilowatts", [[1200]]),
        ("quoted-thousands", [[1200, 1250]]),
        ("excel-serial-dates", [[400, 450]]),
        ("narrow-space-before-am", [[400, 450]]),
    ],
)
def test_a_shared_log_is_read(tmp_path, name, watts):
    report = report_of_log(tmp_path, shared_log(name))
    assert list(watts_by_host(report).values()) == watts


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("german-thousands", ":2: '1.200' may mean"),
        ("columns-change", ":14: '97 %'"),
        ("minutes-only", ":2: '30:00.1' has no date"),
    ],
)
def test_a_shared_log_is_refused(tmp_path, name, says):
    with pytest.raises(InputError, match=says):
        report_of_log(tmp_path, shared_log(name))
