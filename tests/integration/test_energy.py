"""Live measurement through the real probe, snapshots, racks, and the energy report's formats."""

import csv
import io
import json
import struct
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

import gpupolicy
from gpupolicy import Waiver, demo
from gpupolicy.collector.transports import local
from gpupolicy.energy import pipeline
from gpupolicy.energy.meter import Settings
from gpupolicy.energy.observed import Observation, ObservedDevice, ObservedHost
from gpupolicy.model.energy import Factors
from gpupolicy.model.report import Scope
from gpupolicy.probe import power
from gpupolicy.report.energy_formats import pieces
from gpupolicy.report.screen import Screen, escape_controls
from tests.integration.test_compare import saved
from tests.integration.test_stored import validator
from tests.support.cases.devices import cap_lost
from tests.support.helpers import ROOT, SHARED, TODAY, cli, needs_shared, policy, require
from tests.support.nodes import Nvidia, amd, intel, neuron, tpu
from tests.support.reports import EVIL, snapshot
from tests.support.servers import need_root
from tests.support.servers.sshd import Hosts

RAPL = "/sys/class/powercap"
BOOT = "/proc/sys/kernel/random/boot_id"


def report_of(snapshots, text="version: 1", settings=None):
    host, chosen = pipeline.observe(snapshots, [policy(text)], settings)
    report = pipeline.report(pipeline.of_nodes([(host, chosen)]), Scope("local"), Factors(), None)
    validator("energy").validate(json.loads("".join(pieces(report, "json", Screen()))))
    return report


def measured(node, root, counters=(), text="version: 1"):
    """Each counter is a file and a function of the time, which a thread keeps up to date while the probe runs."""
    node.write(root)
    done, started = threading.Event(), time.monotonic()

    def count():
        while not done.wait(0.002):
            for path, value in dict(counters).items():
                content = value(time.monotonic() - started)
                (root / "new").write_bytes(content if isinstance(content, bytes) else b"%d\n" % content)
                (root / "new").replace(f"{root}{path}")

    thread = threading.Thread(target=count)
    thread.start()
    try:
        found = local.collect({"root": str(root), "measure": 2}, require("python3.6"))
    finally:
        done.set()
        thread.join()
    return report_of([found], text, Settings())


def about(watts):
    """Loosely, since a busy machine holds the counting thread up. Counting twice or not at all is far outside it."""
    return pytest.approx(watts, rel=0.3)


def gpu_metrics(revision, count):
    if revision == 9:
        body = struct.pack("<IQ3HQQ", 2, 2 << 20 | 4 << 10 | 3, 1, 2, 3, 6 << 20 | 7 << 10 | 1, count)
    else:
        body = b"\xff" * ({5: 88, 6: 16}.get(revision, 24) - 4) + struct.pack("<Q", count)
    return struct.pack("<HBB", len(body) + 4, 1, revision) + body


@pytest.mark.parametrize("revision", [3, 5, 6, 8, 9])
def test_amds_counter_in_each_layout(revision):
    assert [power.amd_joules(gpu_metrics(revision, count)) for count in (5 << 16, 0, 2**64 - 1)] == [5, None, None]
    assert power.amd_joules(gpu_metrics(revision, 5)[:-1]) is power.amd_joules(gpu_metrics(42, 5)) is None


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
    assert [(gpu.method, gpu.mean_w) for gpu in host.gpus] == [
        ("counter", about(410)),
        ("samples", 410),
        ("samples", 410),
    ]
    assert ["stood still" in str(gpu.notes) for gpu in host.gpus] == [False, True, False]
    assert [(cpu.name, cpu.mean_w) for cpu in host.cpus] == [("package-0", about(150))]
    assert report.energy_j == pytest.approx(sum(gpu.energy_j for gpu in host.gpus))
    assert report.cpu_energy_j


def test_a_two_die_board_and_a_sleeping_device(tmp_path):
    node = amd(4, device="740c")
    for number in (1, 3):
        node.set(node.gpus[number], {f"hwmon/hwmon{number}/power1_cap": 0})
    node.set(node.gpus[2], {"power/runtime_status": "suspended"})
    report = measured(node, tmp_path, text="power: {cap: 750}")
    assert [(gpu.method, gpu.mean_w, gpu.cap) for gpu in report.hosts[0].gpus] == [
        ("samples", 410, "pass"),
        ("not available", None, None),
        ("not measured", None, "pass"),
        ("not available", None, None),
    ]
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
    assert {(gpu.energy_j, gpu.mean_w, gpu.coverage, gpu.method) for gpu in report.hosts[0].gpus} == {
        (None, None, None, "not available")
    }
    assert report.energy_j is None
    assert report.energy_kwh is None
    assert report.exit_code == 3


@pytest.mark.parametrize(("init", "watts"), [(0, 312.5), (18, None), (-1, None)], ids=["answers", "refuses", "hangs"])
def test_nvml_without_a_counter_through_the_real_bindings(tmp_path, monkeypatch, init, watts):
    node = Nvidia(1)
    node.write(tmp_path)
    source = ROOT / "tests/support/nodes/nvml.c"
    subprocess.run(
        [require("gcc"), "-shared", "-fPIC", f"-DINIT={init}", "-o", tmp_path / "libnvidia-ml.so.1", source], check=True
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    found = local.collect({"root": str(tmp_path), "measure": 0.5, "timeout": 5 if init < 0 else 60})
    (gpu,) = report_of([found], "power: {cap: 500}", Settings()).hosts[0].gpus
    assert gpu.mean_w == watts
    assert gpu.cap == "pass"
    assert gpu.survives_reboot is True
    assert bool(gpu.reason) == (not watts)


@needs_shared
@pytest.mark.parametrize(("scenario", "watts"), [("h100", 400), ("mi355x", 900), ("tpu-v6e", None)])
def test_the_simulated_nodes(scenario, watts):
    need_root()
    command = [
        SHARED / "simnode/simnode",
        scenario,
        Path(sys.executable).with_name("gpupolicy"),
        "energy",
        "--duration",
        "5s",
    ]
    (host,) = json.loads(subprocess.run([*command, "--format", "json"], capture_output=True, check=False).stdout)[
        "hosts"
    ]
    assert [gpu["mean_w"] for gpu in host["gpus"]] == [watts and pytest.approx(watts, rel=0.01)] * 8


def counted(hour, joules, boot="a", limit=750, **about):
    found = amd(1).snapshot()
    found.evidence["file"][BOOT] = boot
    record = {"readings": [[hour * 3600, 700, joules, limit, 9]], **about}
    found.evidence["extract"] |= {
        "power clock": {"offset": 1.79e9, "seconds": 0},
        "power sysfs": {"0000:13:00.0": record},
    }
    return replace(found, collected_at=f"2026-12-25T{hour:02}:00:00Z")


@pytest.mark.parametrize(
    ("later", "joules", "why"),
    [
        (lambda: [counted(3, 5e6)], 4e6, None),
        (lambda: [counted(3, 5e6), counted(5, 1e3)], 4e6, None),
        (lambda: [counted(3, 5e6, boot="b")], None, "not of one boot"),
        (lambda: [counted(3, 10)], None, "reset"),
        (lambda: [counted(3, 1e6)], None, "stood still"),
        (lambda: [counted(3, None)], None, "no energy counter"),
        (lambda: [counted(3, 5e6, range_j=262144)], None, "wrapped"),
        (lambda: [replace(amd(1).snapshot(), collected_at="2026-12-25T09:00:00Z")], None, "not collected"),
        (list, None, "only one snapshot"),
    ],
)
def test_between_snapshots(tmp_path, later, joules, why):
    for number, one in enumerate([*later(), counted(1, 1e6)]):
        (tmp_path / f"{number}.json").write_text(json.dumps(one.to_json()))
    (gpu,) = json.loads(cli("energy", "--snapshots", tmp_path, "--format", "json").stdout)["hosts"][0]["gpus"]
    assert gpu["energy_j"] == joules
    assert gpu["peak_w"] is None
    assert gpu["at_cap_s"] is None
    assert (why or "None") in str(gpu["reason"])


@pytest.mark.parametrize(("limit", "status"), [(750, "pass"), (900, "fail"), (None, "unknown")])
def test_the_limit_of_every_snapshot_is_judged(limit, status):
    (host,) = report_of([counted(1, 1e6, limit=limit), counted(3, 5e6)], "power: {cap: 750, node_budget: 800}").hosts
    assert host.gpus[0].cap == status
    assert host.budget.status == status


@pytest.mark.parametrize(
    ("size", "budget", "status"), [(2, "3 kW", "unknown"), (1, "1.5 kW", "pass"), (1, "1.1 kW", "fail")]
)
def test_a_host_counts_once_in_its_rack(size, budget, status):
    snapshots = [replace(one, rack="r1", rack_size=size) for one in (snapshot("a1", cap_lost), snapshot("a1"))]
    (result,) = gpupolicy.evaluate(snapshots, [policy(f"power: {{rack_budget: {budget}}}")], as_of=TODAY).results
    assert result.status == status


def test_a_device_that_only_the_kernel_log_remembers_leaves_the_sum_unknown():
    node, text = Nvidia(), "power: {node_budget: 2 kW}"
    node.log.append("NVRM: Xid (PCI:0000:9b:00): 79, GPU has fallen off the bus.")
    (host,) = gpupolicy.evaluate([node.snapshot()], [policy(text)], as_of=TODAY).hosts
    assert [result.status for result in host.results if result.rule == "power.budget"] == ["unknown"]
    assert report_of([node.snapshot()], text).hosts[0].budget.status == "unknown"


def test_a_what_if_cap_leaves_out_a_device_that_gave_nothing():
    devices = [ObservedDevice("a", limit_w=700), ObservedDevice("b", reason="nouveau holds it")]
    for some, says in ((devices, "would provision 400 W on 1 of 2 devices"), (devices[1:], "no device is known to")):
        report = pipeline.report((Observation([ObservedHost("n1", some)]), {}), Scope("local"), Factors(), 400)
        assert says in "".join(pieces(report, "html", Screen()))


INVENTORY = "[gpu]\na1 rack=r1\na2 rack=r1\nb1 rack=r2\nb2 rack=r2\nc1 rack=r3\nc2 rack=r3\nloose\n"


def racks(folder, *options, budget="2 kW"):
    (folder / "policy.yaml").write_text(f"power:\n  rack_budget: {budget}")
    run = cli("audit", "-p", "policy.yaml", "--only", "power", "--format", "json", *options, cwd=folder)
    report = json.loads(run.stdout)
    validator("report").validate(report)
    return {result["subject"]: (result["status"], result["observed"]) for result in report["results"]}, report


def test_rack_budgets_in_an_audit(tmp_path):
    nodes = {name: Nvidia().snapshot() for name in ("a1", "a2", "b1", "c1", "loose")}
    saved(tmp_path / "nodes", **nodes, b2=snapshot("b2", cap_lost))
    (tmp_path / "hosts.ini").write_text(INVENTORY)
    source = ("--snapshots", "nodes", "-i", "hosts.ini")
    found, report = racks(tmp_path, *source)
    assert found == {"r1": ("pass", "2000 W"), "r2": ("fail", "2200 W"), "r3": ("unknown", None)}
    assert report["verdict"] == "noncompliant"
    assert report["results"][1]["policy_line"] == 2
    assert [host["host"] for host in report["hosts"] if host["verdict"] == "incomplete"] == ["c2", "loose"]
    assert racks(tmp_path, *source, budget="900 W")[0]["r3"][0] == "fail"
    found, report = racks(tmp_path, *source, "--limit", "a1")
    assert found == {"r1": ("unknown", None)}
    assert report["verdict"] == "incomplete"
    assert racks(tmp_path, *source, "--rack-var", "row")[0] == {}


def test_a_racks_failure_shows_in_every_format_and_needs_a_waiver_for_all_its_hosts():
    snapshots = [replace(snapshot(name), rack="r7", rack_size=2) for name in ("a1", "a2")]

    def judged(*hosts):
        waivers = [Waiver("power.budget", hosts, "ops", "A feed is on order.", "2027-01-31", "r7")]
        return gpupolicy.evaluate(snapshots, [policy("power: {rack_budget: 1 kW}")], as_of=TODAY, waivers=waivers)

    assert [judged(*hosts).exit_code for hosts in (["a1"], ["a*"])] == [1, 0]
    formats = gpupolicy.report.FORMATS
    assert [name for name in formats if "r7" not in gpupolicy.render(judged("a1"), name)] == ["prometheus"]
    assert 'host="(fleet)",rule="power.budget",status="fail"' in gpupolicy.render(judged("a1"), "prometheus")


def test_a_fleet_over_ssh_and_a_snapshot_that_remembers_its_rack():
    lab = Hosts()
    with lab.scratch:
        for name in ("m1", "m2"):
            lab.add(name, python_interpreter=lab.python_on(amd()))
        lab.add("down", reachable=False)
        inventory = lab.inventory("[fleet:vars]\nrack=r1\n")
        lab.put("policy.yaml", "power: {rack_budget: 10 kW}")
        options = ("-i", inventory, "--transport", "ssh")
        run = cli(
            "energy",
            "-p",
            lab.folder / "policy.yaml",
            *options,
            "--duration",
            "1s",
            "--what-if-cap",
            "400",
            "--format",
            "json",
        )
        report = json.loads(run.stdout)
        assert [host["budget"]["mean_w"] for host in report["hosts"]] == [None, 820, 820]
        assert run.returncode == 3
        assert [(rack["status"], rack["provisioned_w"], rack["mean_w"]) for rack in report["racks"]] == [
            ("unknown", 3000, None)
        ]
        assert report["what_if"] == {"cap_w": 400, "provisioned_w": 1600, "limited_share": 1}
        cli("collect", *options, "--limit", "m*", "-o", lab.folder / "out")
        assert racks(lab.folder, "--snapshots", "out", budget="10 kW")[0] == {"r1": ("unknown", None)}


def test_cost_and_emissions_follow_from_what_the_report_prints():
    report = demo.energy()
    assert report.energy_kwh == pytest.approx(sum(gpu.energy_j for host in report.hosts for gpu in host.gpus) / 3.6e6)
    assert (report.cost, report.co2e_kg) == pytest.approx(
        (report.energy_kwh * 1.3 * 0.12, report.energy_kwh * 1.3 * 0.369)
    )
    for name in ("terminal", "html"):
        text = " ".join("".join(pieces(report, name, Screen())).split())
        assert all(
            part in text for part in ("PUE of 1.3", "0.12 per kWh", "369 g/kWh", "boards only", "provisioned headroom")
        )
        assert "energy saved" not in text
    rows = list(csv.DictReader(io.StringIO("".join(pieces(report, "csv", Screen())))))
    for kind in ("gpu", "host", "total"):
        assert sum(float(row["energy_j"]) for row in rows if row["kind"] == kind) == pytest.approx(report.energy_j)


def test_the_page(open_page):
    report = demo.energy()
    evil = replace(
        report.hosts[0], host=EVIL, rack=EVIL, gpus=(replace(report.hosts[0].gpus[0], model=EVIL, notes=(EVIL,)),)
    )
    report = replace(report, hosts=(evil, *report.hosts[1:]))
    page = open_page("".join(pieces(report, "html", Screen())), bypass_csp=True)
    assert [
        page.locator(selector).count() for selector in (".chart", ".chart .hole", ".chart .declared", ".rack", "img")
    ] == [2, 2, 1, 3, 0]
    assert escape_controls(EVIL) in page.text_content("#findings")
    assert "fail" in page.locator("#racks tr", has_text="r2").inner_text()
    page.set_viewport_size({"width": 1280, "height": 900})
    page.locator("#hosts summary").nth(1).click()
    assert page.locator("#hosts details[open] .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    for name in ("terminal", "csv"):
        assert "".join(pieces(report, name, Screen(verbose=True))).replace("\r\n", "").replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--duration 2h", "is not from 0.1 to 3600"),
        ("--csv a --duration 1s", "give only one of --duration and --csv"),
        ("--since 90d", "--since needs --csv or --prometheus"),
        ("--prometheus http://a", "needs --since"),
        ("--csv a --since 2026-02-01 --until 2026-01-01", "must be before"),
        ("--csv a --since yesterday", "is not a time"),
        ("--pue 0.9", "is not from 1 to 10"),
        ("--price 0,12", "use a decimal point"),
        ("--carbon nan", "is not a plain number"),
        ("--image /", "has no power to measure"),
        ("--csv nowhere.csv", "nowhere.csv: no such file"),
    ],
)
def test_bad_input(options, says):
    run = cli("energy", *options.split())
    assert run.returncode == 2
    assert says in run.stderr
