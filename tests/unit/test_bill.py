"""The bill of materials of nodes and fleets. tests/integration/test_bill.py has images and real package databases."""

import json
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packageurl import PackageURL

import gpupolicy
from gpupolicy.facts.bill import packages_in
from gpupolicy.model.bill import Bill, InstalledPackage
from gpupolicy.model.reading import Unread
from gpupolicy.probe.bill import dpkg_lines
from gpupolicy.report.cyclonedx import purl
from tests.support.bills import GSP, MODULES, checked, gaps, listed, property_values, storage_node
from tests.support.helpers import ROOT, TODAY, invoke, validator
from tests.support.nodes import Nvidia
from tests.support.nodes.machine import KERNEL
from tests.support.nodes.nvidia import DRIVER
from tests.support.reports import hostile

quick = settings(max_examples=50, derandomize=True)


@cache
def whole():
    return storage_node().snapshot(bill=True)


def with_extract(name, record, host="node1"):
    evidence = {**whole().evidence, "extract": {**whole().evidence["extract"], name: record}}
    return replace(whole(), host=host, evidence=evidence)


def report_of(*snapshots):
    return gpupolicy.evaluate(snapshots, as_of=TODAY)


def bill(*snapshots):
    return checked(gpupolicy.render(report_of(*snapshots), "cyclonedx"))


def save(snapshot, path):
    path.write_text(json.dumps(snapshot.to_json()))
    return path


def test_a_node_has_its_packages_kernel_modules_and_firmware():
    document = bill(whole())
    assert gaps(document) == []
    assert listed(document, "package") == sorted(storage_node().packages.items())
    assert listed(document, "os") == [("ubuntu", "24.04")]
    assert listed(document, "kernel") == [("linux-kernel", KERNEL)]
    assert {("lustre", "2.15.6"), ("nvidia", DRIVER)} <= set(listed(document, "module"))
    assert listed(document, "firmware-file") == [(GSP, DRIVER)]
    assert [name for name, _ in listed(document, "firmware-package")] == ["linux-firmware"]
    assert listed(document, "device-firmware") == [
        ("GPU Server 8 BIOS", "1.4.2"),
        ("GPU Server 8 BMC", "11.01"),
        ("NVIDIA H100 80GB HBM3 firmware", "96.00.99.00.01"),
        ("RDMA NIC firmware", "28.43.1014"),
    ]


@pytest.mark.parametrize("order", ["kernel/fs/xfs/xfs.ko\nkernel/drivers/vfio/vfio.ko", None])
def test_a_driver_from_a_run_file_is_listed_and_the_kernels_own_modules_are_not(order):
    node = Nvidia(1)
    files = {
        "kernel/drivers/video/nvidia.ko": f"version: {DRIVER}",
        "kernel/fs/xfs/xfs.ko.zst": "intree: Y",
        "kernel/drivers/vfio/vfio.ko.zst": "intree: Y\nversion: 0.3",
        "extra/mlx5_core.ko": "version: 24.10-1.1.4",
    }
    node.put({f"{MODULES}/{path}": f"vermagic: {KERNEL}\n{info}" for path, info in files.items()})
    node.put({f"{MODULES}/modules.dep": "\n".join(f"{path}:" for path in files), f"{MODULES}/modules.order": order})
    assert listed(bill(node.snapshot(bill=True)), "module") == [("mlx5_core", "24.10-1.1.4"), ("nvidia", DRIVER)]


def test_a_loaded_module_of_another_version_than_its_file_is_listed_too():
    modules = listed(bill(with_extract("loaded module versions", {"lustre": "2.15.5"})), "module")
    assert [version for name, version in modules if name == "lustre"] == ["2.15.5", "2.15.6"]


@pytest.mark.parametrize("record", [{"error": "timeout"}, 7])
@pytest.mark.parametrize(
    ("extract", "part"),
    [
        ("all packages", "packages"),
        (f"added modules {KERNEL}", "modules"),
        ("loaded module versions", "modules"),
        ("firmware files", "firmware files"),
    ],
)
def test_a_failed_read_makes_the_bill_incomplete_and_keeps_the_verdict(extract, part, record):
    report = report_of(with_extract(extract, record))
    (gap,) = gaps(json.loads(gpupolicy.render(report, "cyclonedx")))
    assert gap.startswith(f"{part}: ")
    assert report.hosts[0].results == report_of(whole()).hosts[0].results


def test_firmware_that_could_not_be_read_is_a_gap():
    (gap,) = gaps(bill(with_extract("bmc firmware", {"error": "timeout"})))
    assert gap.startswith("device firmware: the BMC")


def test_a_snapshot_of_an_earlier_release_gives_its_few_packages_and_a_warning():
    run = invoke("audit", "--snapshots", ROOT / "tests/data/stored/1-first/gpu05.json.gz", "--format", "cyclonedx")
    document = checked(run.stdout)
    assert listed(document, "package")
    assert gaps(document)[0].startswith("packages: only those of the kernel")
    assert "the bill of materials is incomplete" in run.stderr


def test_a_report_of_an_earlier_release_gives_its_summary_and_a_warning():
    run = invoke("report", ROOT / "tests/data/stored/1-first/report.json.gz", "--format", "cyclonedx")
    document = checked(run.stdout)
    assert listed(document, "device-firmware")
    assert [one["aggregate"] for one in document["compositions"]] == ["incomplete"]
    assert "--save cyclonedx" in run.stderr


def test_the_output_of_a_vendors_tool_is_no_whole_bill(tmp_path):
    (tmp_path / "smi.xml").write_text(Nvidia(1).xml())
    document = bill(gpupolicy.load_snapshot(tmp_path / "smi.xml"))
    assert listed(document, "module") == [("nvidia", DRIVER)]
    assert any(gap.startswith("packages: ") for gap in gaps(document))


def test_a_fleet_lists_each_component_once_and_marks_the_hosts_that_lack_something():
    lines = whole().evidence["extract"]["all packages"]["lines"] + "\nvim\t2:9.1\tamd64\t\tinstalled"
    other = with_extract("all packages", {"manager": "dpkg", "lines": lines}, "n3")
    down = gpupolicy.Snapshot("n4", error="unreachable")
    report = report_of(replace(whole(), host="n1"), replace(whole(), host="n2"), other, down)
    assert report.hosts[0].bill is report.hosts[1].bill
    assert len(json.loads(gpupolicy.render(report, "json"))["bills"]) == 2

    document = checked(gpupolicy.render(report, "cyclonedx"))
    parts = {one["ref"]: one["dependsOn"] for one in document["dependencies"]}
    assert parts["host:n1"] == parts["host:n2"]
    only_on_n3 = set(parts[parts["host:n3"][0]]) - set(parts[parts["host:n1"][0]])
    assert only_on_n3 == {"pkg:deb/ubuntu/vim@2:9.1?arch=amd64&distro=ubuntu-24.04"}
    assemblies = {one["aggregate"]: set(one["assemblies"]) for one in document["compositions"]}
    assert assemblies["incomplete"] == {"fleet", "host:n4", parts["host:n4"][0]}
    (n4,) = [one for one in document["components"] if one["name"] == "n4"]
    assert property_values(n4, "gpupolicy:incomplete") == ["host: it was not assessed: unreachable"]


def test_a_fleets_report_has_bills_only_if_the_audit_was_asked_for_them(tmp_path):
    path = save(whole(), tmp_path / "node1.json")
    assert "bills" not in json.loads(invoke("audit", "--snapshots", path, "--format", "json").stdout)
    assert "all packages" not in storage_node().snapshot().evidence["extract"]

    run = invoke("audit", "--snapshots", path, "--save", "json,cyclonedx", cwd=tmp_path)
    assert "incomplete" not in run.stderr
    validator("report").validate(json.loads((tmp_path / "reports/audit.json").read_text()))
    again = invoke("report", "reports", "--format", "cyclonedx", cwd=tmp_path)
    assert again.stdout == (tmp_path / "reports/audit.cdx.json").read_text()
    assert gaps(json.loads(again.stdout)) == []


def test_two_audits_differ_only_in_their_time_and_serial_number():
    report = report_of(whole())
    later = replace(report, started_at="2030-01-01T00:00:00Z")
    first, second = (json.loads(gpupolicy.render(one, "cyclonedx")) for one in (report, later))
    assert first.pop("serialNumber") != second.pop("serialNumber")
    assert first["metadata"].pop("timestamp") != second["metadata"].pop("timestamp")
    assert first == second


@pytest.mark.parametrize("index", [1, -1, "0"])
def test_a_stored_report_that_lacks_a_hosts_bill_is_refused(tmp_path, index):
    document = json.loads(gpupolicy.render(report_of(whole()), "json"))
    document["hosts"][0]["bill_index"] = index
    (tmp_path / "report.json").write_text(json.dumps(document))
    with pytest.raises(gpupolicy.InputError, match="is damaged"):
        gpupolicy.load_report(tmp_path / "report.json")


def test_a_stored_report_keeps_that_a_result_is_a_prediction(tmp_path):
    report = report_of(whole())
    first, *others = report.hosts[0].results
    host = replace(report.hosts[0], results=(replace(first, predicted=True), *others))
    (tmp_path / "report.json").write_text(gpupolicy.render(replace(report, hosts=(host,)), "json"))
    assert gpupolicy.load_report(tmp_path / "report.json").hosts[0].results == host.results


def test_hostile_text_leaves_the_document_valid():
    assert checked(gpupolicy.render(hostile(), "cyclonedx"))["components"]


NAMES = st.from_regex(r"[a-z0-9][a-z0-9+.-]{1,12}", fullmatch=True)
VERSIONS = st.from_regex(r"([1-9]:)?[0-9][A-Za-z0-9.+~^_]{0,8}-[a-z0-9+.]{1,6}", fullmatch=True)
STATES = st.sampled_from(["installed", "half-configured", "half-installed", "config-files", "not-installed"])


@quick
@given(st.dictionaries(NAMES, st.tuples(VERSIONS, STATES), min_size=1, max_size=4))
def test_every_package_on_disk_comes_back_from_a_status_file(packages):
    status = "Package: dpkg\nStatus: install ok installed\nVersion: 1\n\n"
    expected = {InstalledPackage("dpkg", "1")}
    for name, (version, state) in packages.items():
        status += f"Package: {name}\nStatus: hold ok {state}\nArchitecture: all\nVersion: {version}\n"
        status += "Config-Version: 0\nDescription: x\n Package: other\n .\n Version: 9\n\n"
        if state not in ("config-files", "not-installed"):
            expected.add(InstalledPackage(name, version, "all", None, state))
    assert set(packages_in("\n".join(dpkg_lines(status)))) == expected


@quick
@given(st.text("ab1\t\n", max_size=30))
def test_no_line_of_a_package_list_is_dropped_in_silence(lines):
    packages = packages_in(lines)
    assert isinstance(packages, Unread) or len(packages) == len(set(lines.split("\n")))


@quick
@given(NAMES, VERSIONS, st.sampled_from(["dpkg", "rpm"]))
def test_a_package_url_parses_back_to_its_package(name, version, manager):
    text = purl.of_package(InstalledPackage(name, version, "x86_64"), Bill("rocky", "9.4", manager))
    url = PackageURL.from_string(text)
    assert url.to_string() == text
    epoch = url.qualifiers.get("epoch")
    assert (url.name, f"{epoch}:{url.version}" if epoch else url.version) == (name, version)
    assert manager == "dpkg" or ":" not in url.version
