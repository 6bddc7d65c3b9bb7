"""Live measurement through the real probe, and the energy report in a browser."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from gpupolicy.collector.request import request_for
from gpupolicy.collector.transports import local
from gpupolicy.energy.meter import Settings
from gpupolicy.report.screen import escape_controls
from gpupolicy.storage import snapshots
from tests.support.cases.devices import cap_lost
from tests.support.energy_reports import (
    audit_racks,
    gpu_metrics,
    hostile_report,
    rack_results,
    rendered,
    report_of_snapshots,
)
from tests.support.helpers import ROOT, SHARED, invoke, needs_shared, require
from tests.support.nodes import Nvidia, amd, intel, neuron, tpu
from tests.support.reports import EVIL, snapshot
from tests.support.servers import need_root
from tests.support.servers.sshd import Hosts

RAPL = "/sys/class/powercap"


def measured(node, root, counters=(), text="version: 1"):
    """Return the report of a measurement by the real probe.

    Each counter is a file and a function of the time. A thread updates the files while the probe runs.
    """
    node.write(root)
    done = threading.Event()
    started = time.monotonic()

    def count():
        while not done.wait(0.002):
            for path, value in dict(counters).items():
                content = value(time.monotonic() - started)
                if not isinstance(content, bytes):
                    content = b"%d\n" % content
                (root / "new").write_bytes(content)
                (root / "new").replace(f"{root}{path}")

    thread = threading.Thread(target=count)
    thread.start()
    try:
        found = local.collect(request_for([]) | {"root": str(root), "measure": 2}, require("python3.6"))
    finally:
        done.set()
        thread.join()
    return report_of_snapshots([found], text, Settings())


def about(watts):
    """Compare loosely, because a busy machine delays the counting thread.

    Counting twice or not at all is still far outside this tolerance.
    """
    return pytest.approx(watts, rel=0.3)


def test_amd_by_its_counter_or_else_by_samples_and_cpu_packages_apart(tmp_path):
    node = amd(3)
    metrics = [f"{node.folders[address]}/gpu_metrics" for address in node.gpus]
    node.put({metrics[0]: gpu_metrics(5, 1 << 40), metrics[1]: gpu_metrics(5, 1 << 40)})
    for zone, name in (
        ("intel-rapl:0", "package-0"),
        ("intel-rapl:0:0", "core"),
        ("intel-rapl:1", "psys"),
        ("intel-rapl-mmio:0", "package-0"),
    ):
        node.put(
            {
                f"{RAPL}/{zone}/name": name,
                f"{RAPL}/{zone}/energy_uj": 0,
                f"{RAPL}/{zone}/max_energy_range_uj": 250_000_000,
            }
        )
    counters = {
        metrics[0]: lambda t: gpu_metrics(5, (1 << 40) + int(410 * t * 65536)),
        f"{RAPL}/intel-rapl:0/energy_uj": lambda t: 150e6 * t % 250e6,
    }
    report = measured(node, tmp_path, counters)
    (host,) = report.hosts
    assert [gpu.method for gpu in host.gpus] == ["counter", "samples", "samples"]
    assert [gpu.mean_w for gpu in host.gpus] == [about(410), 410, 410]
    assert ["stood still" in str(gpu.notes) for gpu in host.gpus] == [False, True, False]
    assert [(cpu.name, cpu.mean_w) for cpu in host.cpus] == [("package-0", about(150))]
    assert report.energy_j == pytest.approx(sum(gpu.energy_j for gpu in host.gpus))
    assert report.cpu_energy_j == host.cpus[0].energy_j


def test_a_two_die_board_and_a_sleeping_device(tmp_path):
    node = amd(4, device="740c")
    for number in (1, 3):
        node.set(node.gpus[number], {f"hwmon/hwmon{number}/power1_cap": 0})
    node.set(node.gpus[2], {"power/runtime_status": "suspended"})
    report = measured(node, tmp_path, text="power: {cap: 750}")
    gpus = report.hosts[0].gpus
    assert [gpu.method for gpu in gpus] == ["samples", "not available", "not measured", "not available"]
    assert [gpu.mean_w for gpu in gpus] == [410, None, None, None]
    assert [gpu.cap for gpu in gpus] == ["pass", None, "pass", None]
    assert report.provisioned_w == 1500
    assert report.exit_code == 3


def test_intel_counts_the_card_and_neither_its_package_nor_its_tiles(tmp_path):
    node = intel()
    base = f"{node.folders[node.gpus[0]]}/hwmon"
    node.put({f"{base}/hwmon0/name": "i915_gt0", f"{base}/hwmon0/energy1_input": 1, f"{base}/hwmon1/energy2_input": 1})
    rates = {"hwmon1/energy1_input": 180e6, "hwmon1/energy2_input": 90e6, "hwmon0/energy1_input": 50e6}
    counters = {f"{base}/{name}": lambda t, rate=rate: 2e8 + rate * t for name, rate in rates.items()}
    (gpu,) = measured(node, tmp_path, counters).hosts[0].gpus
    assert gpu.method == "counter"
    assert gpu.mean_w == about(180)
    assert gpu.limit_w == 200


@pytest.mark.parametrize("build", [tpu, neuron])
def test_no_number_for_a_device_without_a_meter(build, tmp_path):
    report = measured(build(), tmp_path)
    gpus = report.hosts[0].gpus
    assert {gpu.method for gpu in gpus} == {"not available"}
    assert {gpu.energy_j for gpu in gpus} == {None}
    assert {gpu.mean_w for gpu in gpus} == {None}
    assert {gpu.coverage for gpu in gpus} == {None}
    assert report.energy_j is None
    assert report.energy_kwh is None
    assert report.exit_code == 3


@pytest.mark.parametrize(
    ("init", "timeout_s", "watts"), [(0, 60, 312.5), (18, 60, None), (-1, 5, None)], ids=["answers", "refuses", "hangs"]
)
def test_nvml_without_a_counter_through_the_real_bindings(tmp_path, monkeypatch, init, timeout_s, watts):
    node = Nvidia(1)
    node.write(tmp_path)
    source = ROOT / "tests/support/nodes/nvml.c"
    subprocess.run(
        [require("gcc"), "-shared", "-fPIC", f"-DINIT={init}", "-o", tmp_path / "libnvidia-ml.so.1", source], check=True
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    found = local.collect(request_for([]) | {"root": str(tmp_path), "measure": 0.5, "timeout": timeout_s})
    (gpu,) = report_of_snapshots([found], "power: {cap: 500}", Settings()).hosts[0].gpus
    assert gpu.mean_w == watts
    assert gpu.cap == "pass"
    assert gpu.survives_reboot is True
    assert bool(gpu.reason) == (not watts)


@needs_shared
@pytest.mark.parametrize(
    ("scenario", "watts"),
    [("h100", pytest.approx(400, rel=0.01)), ("mi355x", pytest.approx(900, rel=0.01)), ("tpu-v6e", None)],
)
def test_the_simulated_nodes(scenario, watts):
    need_root()
    gpupolicy = Path(sys.executable).with_name("gpupolicy")
    command = [SHARED / "simnode/simnode", scenario, gpupolicy, "energy", "--duration", "5s", "--format", "json"]
    run = subprocess.run(command, capture_output=True, check=False)
    (host,) = json.loads(run.stdout)["hosts"]
    assert [gpu["mean_w"] for gpu in host["gpus"]] == [watts] * 8


@pytest.fixture(scope="module")
def rack():
    """Return a folder, and the options that reach a rack of two AMD hosts and one host that is down."""
    lab = Hosts()
    with lab.scratch:
        for name in ("m1", "m2"):
            lab.add(name, python_interpreter=lab.python_on(amd()))
        lab.add("down", reachable=False)
        yield lab.folder, ("-i", lab.inventory("[fleet:vars]\nrack=r1\n"), "--transport", "ssh")


def test_a_fleet_over_ssh(rack):
    folder, source = rack
    (folder / "rack.yaml").write_text("power: {rack_budget: 10 kW}")
    options = ("--duration", "1s", "--what-if-cap", "400", "--format", "json")
    run = invoke("energy", "-p", folder / "rack.yaml", *source, *options)
    assert run.returncode == 3
    report = json.loads(run.stdout)
    assert [host["budget"]["mean_w"] for host in report["hosts"]] == [None, 820, 820]
    assert report["what_if"] == {"cap_w": 400, "provisioned_w": 1600, "limited_share": 1}
    (budget,) = report["racks"]
    assert budget["status"] == "unknown"
    assert budget["provisioned_w"] == 3000
    assert budget["mean_w"] is None


def test_a_snapshot_remembers_the_size_of_its_rack(rack):
    folder, source = rack
    assert invoke("collect", *source, "--limit", "m*", "-o", folder / "out").returncode == 0
    report = audit_racks(folder, "--snapshots", "out", budget="10 kW")
    assert rack_results(report) == {"r1": ("unknown", None)}


INVENTORY = "[gpu]\na1 rack=r1\na2 rack=r1\nb1 rack=r2\nb2 rack=r2\nc1 rack=r3\nc2 rack=r3\nloose\n"
SAVED = ("--snapshots", "nodes", "-i", "hosts.ini")


@pytest.fixture(scope="module")
def three_racks(tmp_path_factory):
    """Return a folder with INVENTORY and its snapshots. b2 has lost a cap, and c2 has no snapshot."""
    folder = tmp_path_factory.mktemp("racks")
    (folder / "hosts.ini").write_text(INVENTORY)
    nodes = str(folder / "nodes")
    snapshots.prepare(nodes)
    for name in ("a1", "a2", "b1", "c1", "loose"):
        snapshots.save(snapshot(name), nodes)
    snapshots.save(snapshot("b2", cap_lost), nodes)
    return folder


def test_rack_budgets_in_an_audit(three_racks):
    report = audit_racks(three_racks, *SAVED)
    assert rack_results(report) == {"r1": ("pass", "2000 W"), "r2": ("fail", "2200 W"), "r3": ("unknown", None)}
    assert report["verdict"] == "noncompliant"
    assert report["results"][1]["policy_line"] == 2
    assert [host["host"] for host in report["hosts"] if host["verdict"] == "incomplete"] == ["c2", "loose"]


def test_a_part_of_a_rack_can_exceed_its_budget(three_racks):
    status, _ = rack_results(audit_racks(three_racks, *SAVED, budget="900 W"))["r3"]
    assert status == "fail"


def test_a_part_of_a_rack_cannot_show_that_its_budget_is_kept(three_racks):
    report = audit_racks(three_racks, *SAVED, "--limit", "a1")
    assert rack_results(report) == {"r1": ("unknown", None)}
    assert report["verdict"] == "incomplete"


def test_another_variable_can_name_the_racks(three_racks):
    assert rack_results(audit_racks(three_racks, *SAVED, "--rack-var", "row")) == {}


def test_the_page(open_page):
    page = open_page(rendered(hostile_report(), "html"), bypass_csp=True)
    assert page.locator(".chart").count() == 2
    assert page.locator(".chart .hole").count() == 2
    assert page.locator(".chart .declared").count() == 1
    assert page.locator(".rack").count() == 3
    assert page.locator("img").count() == 0
    assert escape_controls(EVIL) in page.text_content("#findings")
    assert "fail" in page.locator("#racks tr", has_text="r2").inner_text()
    page.set_viewport_size({"width": 1280, "height": 900})
    page.locator("#hosts summary").nth(1).click()
    assert page.locator("#hosts details[open] .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
