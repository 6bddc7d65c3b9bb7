"""Serial numbers in reports, swapped boards in `diff`, and faults that share a rule and a subject."""

import json
import random
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import pytest

import gpupolicy
from gpupolicy import audit, render
from gpupolicy.compare.reports import changes
from gpupolicy.model import faults
from gpupolicy.model.report import Evidence, Result
from gpupolicy.report import FORMATS
from tests.support.cases import devices
from tests.support.helpers import TODAY, invoke
from tests.support.nodes import Nvidia
from tests.support.parts import (
    FIRST,
    SECOND,
    SERIALS,
    SPARE_SERIAL,
    SPARE_UUID,
    UUIDS,
    in_slots,
    logged,
    report_of_last_release,
    spare_fitted,
    together,
    without_serials,
)
from tests.support.reports import healthy, narrow_uplink, saved, snapshot, unwrapped


def report_of(*node_changes):
    return gpupolicy.evaluate([snapshot("n1", together(*node_changes))], as_of=TODAY)


@cache
def faulty():
    return report_of(in_slots, narrow_uplink)


def test_the_inventory_identifies_each_gpu_and_the_chassis():
    inventory = json.loads(render(faulty(), "json"))["hosts"][0]["inventory"]
    assert inventory["chassis"] == {"vendor": "Example Systems", "model": "GPU Server 8", "serial": "CHASSIS-node1"}
    assert [(gpu["serial"], gpu["uuid"], gpu["slot"]) for gpu in inventory["gpus"]] == [
        (SERIALS[0], UUIDS[0], "3"),
        (SERIALS[1], UUIDS[1], "4"),
    ]


@pytest.mark.parametrize("text", ["N/A", "0", "0000000000000"])
def test_a_placeholder_is_no_serial_number(text):
    (host,) = report_of(lambda node: node.tag("serial", text)).hosts
    assert [gpu["serial"] for gpu in host.inventory["gpus"]] == [None, None]


@pytest.mark.parametrize("name", ["terminal", "markdown", "html", "junit", "sarif"])
def test_a_hardware_finding_names_its_part(name):
    assert f"serial {SERIALS[1]}, slot 4" in unwrapped(faulty(), name)


def test_the_spreadsheet_has_the_part():
    assert f",{SERIALS[1]},{UUIDS[1]},4,CHASSIS-node1" in render(faulty(), "csv")


def test_prometheus_has_no_series_for_a_part():
    text = render(faulty(), "prometheus")
    assert not [value for value in (*SERIALS, *UUIDS, "CHASSIS") if value in text]


def test_facts_show_the_parts(tmp_path):
    text = invoke("facts", "--snapshots", saved(tmp_path, n1=snapshot("n1", in_slots))).stdout
    assert "Example Systems GPU Server 8, serial CHASSIS-node1" in text
    assert f"{SECOND} 4 {SERIALS[1]} {UUIDS[1]}" in " ".join(text.split())


@pytest.mark.parametrize("name", FORMATS)
def test_a_report_without_serial_numbers_renders(name):
    text = render(report_of_last_release(), name)
    assert text
    assert "serial None" not in text


def diff(folder, old, new, old_host="n1", new_host="n1"):
    """Return the exit code and the differences of two snapshots."""
    (old_path,) = saved(folder / "old", **{old_host: old}).iterdir()
    (new_path,) = saved(folder / "new", **{new_host: new}).iterdir()
    run = invoke("diff", old_path, new_path, "--format", "json")
    found = json.loads(run.stdout)["differences"]
    return run.returncode, [(entry["setting"], entry["subject"], entry["old"], entry["new"]) for entry in found]


def places_changed(node):
    for number in (0, 1):
        node.tag("serial", SERIALS[1 - number], number)
        node.tag("uuid", UUIDS[1 - number], number)


def other_chassis(node):
    node.put({"/sys/class/dmi/id/product_serial": "OTHER"})


def unidentified(node):
    without_serials(node)
    node.put({"/sys/class/dmi/id/product_serial": None})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (spare_fitted, [("gpus.serial", SECOND, SERIALS[1], SPARE_SERIAL)]),
        (together(spare_fitted, without_serials), [("gpus.uuid", SECOND, UUIDS[1], SPARE_UUID)]),
        (places_changed, [("gpus.serial", FIRST, *SERIALS), ("gpus.serial", SECOND, *SERIALS[::-1])]),
        (other_chassis, [("chassis.serial", None, "CHASSIS-node1", "OTHER")]),
    ],
)
def test_diff_shows_a_swap(tmp_path, change, expected):
    assert diff(tmp_path, healthy(), snapshot("n1", change)) == (1, expected)


def test_a_side_that_did_not_record_its_parts_shows_no_swap(tmp_path):
    assert diff(tmp_path / "a", healthy(), snapshot("n1", unidentified)) == (0, [])
    assert diff(tmp_path / "b", snapshot("n1", unidentified), healthy()) == (0, [])


def test_the_bmcs_firmware_is_compared_if_both_sides_have_it(tmp_path):
    folder = "/sys/devices/platform/ipmi_bmc.0"
    updated = snapshot("n1", lambda node: node.put({f"{folder}/firmware_revision": "11.2"}))
    assert diff(tmp_path / "a", healthy(), updated) == (1, [("bmc", None, "11.01", "11.02")])
    assert diff(tmp_path / "b", healthy(), snapshot("n1", lambda node: node.remove(folder))) == (0, [])


def test_the_parts_of_two_hosts_are_no_difference(tmp_path):
    other = snapshot("n2", together(spare_fitted, other_chassis))
    assert diff(tmp_path, healthy(), other, new_host="n2") == (0, [])
    assert invoke("outliers", "--snapshots", saved(tmp_path / "all", n1=healthy(), n2=other)).returncode == 0


def test_saved_output_is_of_one_host_if_a_board_is_in_both(tmp_path):
    def save(name, node):
        (tmp_path / name).mkdir()
        (tmp_path / name / "nvidia-smi.xml").write_text(node.xml())
        return tmp_path / name / "nvidia-smi.xml"

    node = Nvidia()
    before = save("before", node)
    spare_fitted(node)
    after = save("after", node)
    node.tag("serial", "1111", 0)
    node.tag("uuid", "GPU-1111", 0)
    peer = save("peer", node)
    assert f"gpus.serial {SECOND}: the board was replaced" in invoke("diff", before, after).stdout
    assert "(+): 0 differences" in " ".join(invoke("diff", before, peer).stdout.split())


def states(old, new):
    return sorted((change.state, change.message.partition(":")[0]) for change in changes(old, new) if change.rule)


def test_reports_show_a_swap_and_a_new_boards_fault_is_new():
    old = report_of(logged(64))
    new = report_of(logged(64), spare_fitted)
    (swap,) = [change for change in changes(old, new) if change.state == "swapped"]
    assert (swap.subject, swap.message) == (SECOND, f"gpus.serial was {SERIALS[1]} and is {SPARE_SERIAL}")
    assert ("new", "Xid 64") in states(old, new)
    assert "1 part swapped" in unwrapped(audit.since(old, new), "terminal")
    assert SPARE_SERIAL in render(audit.since(old, new), "html").partition('id="changes"')[2]


def test_a_report_of_the_last_release_shows_no_swap():
    old = report_of_last_release()
    new = replace(faulty(), hosts=(replace(faulty().hosts[0], host=old.hosts[0].host),))
    assert "swapped" not in {change.state for change in changes(old, new)}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ((64,), (64, 140), [("new", "Xid 140"), ("open", "Xid 64")]),
        ((64,), (140, 64), [("new", "Xid 140"), ("open", "Xid 64")]),
        ((64,), (64, 64, 64), [("open", "Xid 64")]),
        ((64,), (140,), [("new", "Xid 140"), ("unconfirmed", "Xid 64")]),
        ((64, 140), (140,), [("fixed", "Xid 64"), ("open", "Xid 140")]),
    ],
)
def test_each_xid_is_a_finding_of_its_own(old, new, expected):
    found = states(report_of(logged(*old)), report_of(logged(*new)))
    assert [entry for entry in found if entry[1].startswith("Xid")] == expected


def test_a_second_xid_makes_diff_fail(tmp_path):
    (tmp_path / "old.json").write_text(render(report_of(logged(64)), "json"))
    (tmp_path / "new.json").write_text(render(report_of(logged(64, 140)), "json"))
    assert invoke("diff", tmp_path / "old.json", tmp_path / "new.json").returncode == 1


def finding(message, rule="pcie.errors", **fields):
    return Result(rule, "fail", "high", message, **fields)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("the device counted 1 uncorrectable error", "the device counted 12 uncorrectable errors"),
        ("Xid 48: double-bit ECC error", "Xid 48: a memory error, in other words"),
        (
            "the link from 0000:21:00.0 to 0000:20:01.0 runs at x8",
            "the link from 0000:21:00.0 to 0000:20:01.0 runs at x4",
        ),
        ("the next boot (6.8.0-45-generic) lacks iommu=pt", "the next boot (6.8.0-47-generic) lacks iommu=pt"),
        ("0 ports active; mlx5_0/1 is DOWN, mlx5_1/1 is DOWN", "1 port active; mlx5_1/1 is DOWN"),
        ("driver branch R535 has no fix for CVE-2026-1", "the driver lacks the fix for CVE-2026-1"),
        ("it lacks the fix for CVE-2026-1, CVE-2026-2 and 2 more", "it lacks the fix for CVE-2026-3, CVE-2026-4"),
    ],
)
def test_the_same_fault(old, new):
    assert faults.match([finding(old)], [finding(new)]) == {0: 0}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0000:21:00.0 counted 1 uncorrected error", "0000:22:00.0 counted 1 uncorrected error"),
        ("a memory repair waits for a reset", "the device could not repair its memory"),
        ("ECC is disabled", "the device counted 1 uncorrectable error"),
        ("the link from A runs at x8", "the link from A runs at 8 GT/s"),
        ("the core temperature is at or over the limit", "the memory temperature is at or over the limit"),
        ("1 port active; mlx5_1/1 is DOWN", "0 ports active; mlx5_0/1 is DOWN, mlx5_1/1 is DOWN"),
        ("link 3 counted 9 errors", "link 4 counted 9 errors"),
        ("Xid 74: NVLink error", "Xid 145: NVLink error"),
        ("it lacks the fix for CVE-2026-1", "it lacks the fix for CVE-2026-1, CVE-2026-2"),
        ("it lacks the fix for CVE-2026-1 and 2 more", "it lacks the fix for CVE-2026-1 and 3 more"),
    ],
)
def test_another_fault(old, new):
    assert faults.match([finding(old)], [finding(new)]) == {}


def test_another_cause_of_a_slowdown_is_another_fault():
    old = finding("the hardware is slowing the device down", "gpu.throttling", observed="thermal slowdown")
    assert faults.match([old], [replace(old, observed="power brake")]) == {}


def test_another_link_or_counter_is_another_fault_and_a_greater_count_is_not():
    old = finding("the device's links have counted errors", "fabric.errors", observed="link 3: Replay Errors 120")
    assert faults.match([old], [replace(old, observed="link 3: Replay Errors 900")]) == {0: 0}
    assert faults.match([old], [replace(old, observed="link 3: Replay Errors 120, link 4: Replay Errors 7")]) == {}
    assert faults.match([old], [replace(old, observed="link 3: Recovery Errors 1")]) == {}


def test_an_xid_that_a_reset_has_cured_is_not_new():
    old = finding("Xid 48: double-bit ECC error", "gpu.kernel_errors")
    cured = replace(old, status="warn", message=f"{old.message}; it has been cured: no error is counted")
    assert faults.match([old], [cured]) == {0: 0}


def test_other_words_for_the_same_evidence_are_the_same_fault():
    old = finding("the driver reset the GPU", expected="none", evidence=(Evidence("/dev/kmsg", "GPU reset begin!"),))
    assert faults.match([old], [replace(old, message="the device was reset, and works now")]) == {0: 0}


def test_any_findings_continue_themselves_in_any_order():
    generator = random.Random(7)
    words = ["Xid", "48", "mlx5_0", "CVE-2026-1", "and", "3", "more", "errors", ";", "x8", "\u0663", "9" * 30, ""]
    for _ in range(300):
        old = [finding(" ".join(generator.choices(words, k=6))) for _ in range(4)]
        matched = faults.match(old, generator.sample(old, len(old)))
        assert sorted(matched.values()) == [0, 1, 2, 3]


def fingerprints(report):
    results = json.loads(render(report, "sarif"))["runs"][0]["results"]
    return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]


def test_an_xid_keeps_its_own_alert_and_test_case():
    (first,) = fingerprints(report_of(logged(64)))
    (second,) = fingerprints(report_of(logged(140)))
    both = report_of(logged(140, 64, 64))
    assert fingerprints(both) == [second, first]
    assert first != second
    names = {case.get("name") for case in ElementTree.fromstring(render(both, "junit")).iter("testcase")}
    assert names >= {f"gpu.kernel_errors {SECOND} Xid 64", f"gpu.kernel_errors {SECOND} Xid 140"}


def test_other_alerts_keep_the_fingerprint_of_the_last_release():
    assert fingerprints(faulty())[0] == "25d7db6eabb3dbf6685ebf9440fe460a:1"


@pytest.mark.parametrize("name", ["terminal", "markdown", "html"])
def test_two_events_with_one_cause_are_both_shown(name):
    report = report_of(devices.driver_knows_a_device_that_the_bus_lacks, logged(64, 140))
    (host,) = report.hosts
    results = []
    for result in host.results:
        if result.rule == "gpu.kernel_errors":
            results.append(replace(result, cause="gpu.count"))
        else:
            results.append(result)
    text = render(replace(report, hosts=(replace(host, results=tuple(results)),)), name).partition("<script")[0]
    assert "Xid 64" in text
    assert "Xid 140" in text
