"""Stored reports are read, and every format is written, without holding a whole document."""

import gzip
import json
import os
import pickle
import tracemalloc
from dataclasses import replace
from functools import cache

import pytest

import gpupolicy
from gpupolicy import InputError, audit
from gpupolicy.compare.hosts import outliers
from gpupolicy.compare.profile import Profile
from gpupolicy.model.kernel_args import Arguments
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import Evidence, Result
from gpupolicy.model.sharing import SharedResults
from gpupolicy.model.to_json import indented, plain
from gpupolicy.report import pieces
from gpupolicy.report.oscal import values
from gpupolicy.report.screen import Screen
from gpupolicy.storage import json_stream, reports, stored_json
from gpupolicy.storage.set_aside import SetAside
from tests.support.helpers import ROOT
from tools import large_fleet


@cache
def fleet_text():
    return "\n".join(large_fleet.troubled_report(60))


@cache
def fleet():
    return reports.from_json(json.loads(fleet_text()))


@cache
def small():
    """Three hosts, with bills and with changes."""
    report = replace(fleet(), hosts=fleet().hosts[3:6])
    return audit.since(report, report)


@cache
def small_text():
    return gpupolicy.render(small(), "json")


def stored(tmp_path, data):
    path = tmp_path / "report.json"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return str(path)


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


LAYOUTS = {
    "as written": lambda text: text,
    "minified": lambda text: json.dumps(json.loads(text), separators=(",", ":")),
    "indented and sorted": lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True),
    "format last": lambda text: json.dumps(dict(reversed(json.loads(text).items()))),
    "gzip": lambda text: gzip.compress(text.encode(), 1),
    "two byte-order marks": lambda text: "\ufeff\ufeff" + text,
    "UTF-16 and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "notes after it": lambda text: text + "warning: [1] \xe9\n\x1a",
    "a field of a later release": lambda text: '{"later": [{"a": [[[[{}]]]]}],' + text[1:],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_report(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(json_stream, "PIECE_LENGTH", 1000)
    report = reports.load(stored(tmp_path, LAYOUTS[layout](small_text())))
    assert report == small()
    assert report.previous.changes
    assert all(host.bill for host in report.hosts)


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda text: text[:-1000], r"json:\d+: is cut short or is not JSON"),
        (lambda text: gzip.compress(text.encode(), 1)[:-4], "json: is cut short$"),
        (lambda text: gzip.compress(text.replace('"hosts"', "?").encode(), 1)[:-8] + bytes(8), "is damaged: CRC"),
        (lambda text: text + text, "holds several documents"),
        (lambda text: text + "\0", "is not a text file"),
        (lambda text: '{"hosts": [' + "[" * 100_000, "is nested too deeply"),
        (lambda text: text.replace('"hosts": [\n    {', '"hosts": [7, {'), r"got `int` - at `\$.hosts\[0\]`"),
        (lambda text: text.replace('"state": "open"', '"state": "x"'), r"at `\$.previous.changes\[0\].state`"),
        (lambda text: text.replace('"manager":"dpkg"', '"manager":7'), r"at `\$.bills\[0\].manager`"),
        (lambda text: text.replace('"limit_w":700.0', '"limit_w":1e999'), "is damaged: Out of range"),
        (lambda text: text.replace("gpu7100005", "gpu7100004"), "two hosts have one name"),
        (lambda text: '{"hosts": [7], "format": "gpupolicy.report/2"}', "this release reads"),
        (lambda text: '{"hosts": [7], "format": "gpupolicy.facts/1"}', "is not a report"),
    ],
)
def test_damage_is_named(tmp_path, damage, says):
    with pytest.raises(InputError, match=says):
        reports.load(stored(tmp_path, damage(small_text())))


def test_a_damaged_last_host_does_not_leave_a_shorter_report(tmp_path):
    document = json.loads(small_text())
    document["hosts"][-1]["results"][2]["status"] = "fine"
    with pytest.raises(InputError, match=r"\$.hosts\[2\].results\[2\].status"):
        reports.load(stored(tmp_path, json.dumps(document)))


def test_the_limits_hold_after_unpacking(tmp_path, monkeypatch):
    path = stored(tmp_path, gzip.compress(fleet_text().encode(), 1))
    monkeypatch.setattr(reports, "SIZE_LIMIT", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MiB"):
        reports.load(path)
    monkeypatch.setattr(stored_json, "VALUE_LIMIT", 1 << 20)
    with pytest.raises(InputError, match="holds a value that is over the limit of 1 MiB"):
        stored_json.load_object(path, 1 << 30)


def test_reading_takes_less_memory_than_the_text(tmp_path, monkeypatch):
    """`json.load` takes more than four times as much."""
    monkeypatch.setattr(json_stream, "PIECE_LENGTH", 1 << 14)
    path = stored(tmp_path, fleet_text())
    assert peak_of(lambda: reports.load(path)) < len(fleet_text())


def test_another_format_is_told_from_a_report_without_being_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "PIECE_LENGTH", 1 << 14)
    path = stored(tmp_path, gpupolicy.render(fleet(), "oscal"))
    assert peak_of(lambda: reports.load_if_report(path)) < os.path.getsize(path) / 2


@pytest.mark.parametrize("format", ["terminal", "json", "html", "junit", "sarif", "csv", "prometheus", "oscal"])
def test_a_long_format_is_written_in_pieces(format):
    lengths = [len(piece) for piece in pieces(audit.since(fleet(), fleet()), format, Screen(verbose=True))]
    assert max(lengths) < sum(lengths) / 4


def test_the_results_of_an_earlier_release_are_written_as_they_were_stored():
    path = ROOT / "tests/data/stored/1-first/report.json.gz"
    again = json.loads(gpupolicy.render(reports.load(str(path)), "json"))
    document = json.loads(gzip.decompress(path.read_bytes()))
    assert [host["results"] for host in again["hosts"]] == [host["results"] for host in document["hosts"]]


def test_indented_is_what_the_json_module_writes():
    value = [small().previous, small().hosts[0], {"set": frozenset("ba"), "empty": ((), {})}]
    assert "".join(indented(value)) == json.dumps(plain(value), indent=2)


def test_results_that_differ_share_their_parts_and_keep_their_types():
    def result(count):
        evidence = (Evidence("".join(["nvidia", "-smi"]), str(count)),)
        return Result("a.b", "unknown", "high", "denied", None, None, str(count), None, Reason.DENIED, None, evidence)

    given = [replace(result(count), policy_line=1, warning_only=True) for count in (10, 11, 10)]
    before = repr(given)
    first, second, third = SharedResults().share(given)
    assert repr([first, second, third]) == before
    assert first is third
    assert first.evidence[0].source is second.evidence[0].source


def test_oscal_does_not_date_every_host_again_for_each_rack(monkeypatch):
    hosts = [
        replace(small().hosts[0], host=f"n{n}", collected_at=f"2026-12-25T06:00:{n:02}Z", results=()) for n in range(40)
    ]
    racks = [Result("power.cap", "pass", "high", "it fits", f"rack {number}") for number in range(40)]
    dated = []
    time_of = values.time_of
    monkeypatch.setattr(values, "time_of", lambda moment: dated.append(moment) or time_of(moment))
    text = gpupolicy.render(replace(small(), hosts=tuple(hosts), results=tuple(racks)), "oscal")
    assert text.count('"collected":"2026-12-25T06:00:00Z"') == len(racks)
    assert len(dated) < 3 * len(hosts)


def test_outliers_keeps_little_of_each_host():
    arguments = Arguments(["iommu=pt", "ro"], frozenset(f"argument{number}" for number in range(125)))
    from_a_worker = pickle.dumps(Profile("H100", {"kernel.args": "iommu=pt ro"}, {}, {"kernel.args": arguments}))
    profiles = ((f"gpu{number}", pickle.loads(from_a_worker)) for number in range(500))
    assert peak_of(lambda: outliers(profiles)) < 500 * 1000


def test_a_report_that_is_set_aside_outlives_its_file(tmp_path):
    path = stored(tmp_path, small_text())
    earlier = SetAside(path)
    os.remove(path)
    assert earlier.report() == small()
    with pytest.raises(InputError, match="no such file"):
        SetAside(path)


def test_the_public_api_gives_each_inventory_as_a_dict(tmp_path):
    text = small_text()
    hosts = gpupolicy.load_report(stored(tmp_path, text.encode())).hosts
    written = [host["inventory"] for host in json.loads(text)["hosts"]]
    assert json.loads(json.dumps([host.inventory for host in hosts])) == written
