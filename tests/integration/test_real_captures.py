"""Real captures and the simulator, when they lie beside the checkout."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from gpupolicy import audit, load_snapshot
from gpupolicy.model.units import pci_address
from gpupolicy.report.json_format import facts_entry
from tests.support.helpers import SHARED, audited, facts_of, judge, needs_shared, policy, worst
from tests.support.nodes import Nvidia, amd, intel
from tests.support.nodes.others import KFD
from tests.support.servers import need_root

pytestmark = needs_shared
CORPUS = SHARED / "corpus"
EXPECTED = json.loads((CORPUS / "expected.json").read_text())["files"] if SHARED.is_dir() else {}
CAPTURES = [name for name in EXPECTED if name.startswith(("nvidia-smi-xml/", "rocm-smi/", "amd-smi/static"))]
SWITCH = {"enabled": True, "disabled": False}
# The corpus's name for a value: ours, and how theirs is spelt in ours.
FIELDS = {
    "bus_id": ("address", pci_address),
    "name": "model",
    "uuid": "uuid",
    "vbios": "firmware",
    "memory_total_mib": "memory_mib",
    "power_limit_w": "power.limit_w",
    "power_default_limit_w": "power.default_w",
    "power_min_limit_w": "power.min_w",
    "power_max_limit_w": "power.max_w",
    "power_draw_w": "power.draw_w",
    "power_draw_instant_w": "power.instant_w",
    "persistence_mode": ("persistence", lambda text: SWITCH[text.lower()]),
    "ecc_mode": ("ecc.enabled", lambda text: SWITCH[text.lower()]),
    "ecc_umc": ("ecc.enabled", lambda text: SWITCH[text.lower()]),
    "ecc_uncorrectable_volatile": "ecc.uncorrectable",
    "ecc_uncorrectable_aggregate": "ecc.uncorrectable_lifetime",
    "mig_device_count": "partitioning.instances",
    "pcie_gen_current": "pcie.generation",
    "pcie_gen_max": "pcie.max_generation",
    "pcie_width_current": "pcie.width",
    "pcie_width_max": "pcie.max_width",
    "pci_device_id": ("pci_id", lambda text: f"1002:{text[2:]}"),
    "gpu": "details.index",
    "gfx_target": "details.architecture",
    **{
        name: f"details.{name}"
        for name in ("card", "minor_number", "gsp_firmware", "virtualization_mode", "vbios_version")
    },
}


@pytest.mark.parametrize("name", CAPTURES)
def test_facts_of_a_capture(name):
    expected, snapshot = EXPECTED[name], load_snapshot(CORPUS / name)
    facts = json.loads(facts_entry(name, audit.read_facts(snapshot), None))["facts"]
    devices = sorted(expected["devices"], key=lambda device: pci_address(device["bus_id"] or "00:00.0"))
    assert facts["driver"]["version"] == expected.get("driver_version", devices[0].get("driver_version"))
    assert facts["driver"]["max_cuda"] == expected.get("cuda_version")
    assert facts["driver"]["claimed_devices"] == expected.get("attached_gpus")
    for device, gpu in zip(devices, facts["gpus"], strict=True):
        assert (gpu["partitioning"]["mode"] == "mig") == (device.pop("mig_mode", None) == "Enabled")
        assert bool((gpu["health"] or {}).get("fault")) == device.pop("lost", False)
        device.pop("driver_version", None)
        for key, value in device.items():
            path, spell = FIELDS[key] if isinstance(FIELDS[key], tuple) else (FIELDS[key], None)
            found = gpu
            for part in path.split("."):
                found = found[part]
            assert found == (spell(value) if spell and value else value), key


FAULTS = {
    "410-v100-retired-pages": {"gpu.ecc", "gpu.memory_repair"},
    "580-gb200-mock-ecc-injected": {"gpu.ecc", "gpu.memory_repair"},
    "580-gb200-mock-lost": {"gpu.ecc", "gpu.memory_repair", "gpu.responsive"},
    "580-gb200-mock-fabric-degraded": {"fabric.ready"},
}


@pytest.mark.parametrize("name", CAPTURES)
def test_only_the_faulty_captures_fail_a_health_rule(name):
    host = judge(load_snapshot(CORPUS / name), policy(), only=["gpu", "fabric", "pcie"])
    assert {result.rule for result in host.results if result.status == "fail"} == FAULTS.get(Path(name).stem, set())


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("kernel-log/")])
def test_kernel_logs(name):
    node = Nvidia()
    node.log = (CORPUS / name).read_text().splitlines()
    events = facts_of(node).log.events
    for kind in ("Xid", "SXid"):
        codes = {event.code for event in events if event.kind == kind}
        counts = {str(code): sum(e.count for e in events if (e.kind, e.code) == (kind, code)) for code in codes}
        assert counts == EXPECTED[name][f"{kind.lower()}_lines"]
    faulty = any(word in name for word in ("119", "48", "79", "ras"))
    assert worst(audited(node), "gpu.kernel_errors").status == ("fail" if faulty else "pass")


def members(archive, prefix):
    with tarfile.open(CORPUS / archive) as tar:
        files = (member for member in tar if member.isfile() and prefix in member.name)
        return {member.name.partition(prefix)[2]: tar.extractfile(member).read() for member in files}


def test_a_real_kfd_topology_in_cpx_mode():
    node = amd(0)
    node.remove(KFD)
    node.put({f"{KFD}/{name}": data for name, data in members("sysfs-amdgpu/kfd-mi300-cpx.tar.gz", "nodes/").items()})
    node.pci("0000:05:00.0", "1002:74a1", "120000", "amdgpu")
    (gpu,) = facts_of(node).gpus
    assert gpu.partitioning.instances == 8
    assert gpu.links.active == 7


def test_real_intel_sysfs():
    node = intel()
    node.remove(f"{node.folders[node.gpus[0]]}/hwmon")
    files = members("sysfs-intel/b580-xe.tar.gz", "card1/device/")
    node.set(node.gpus[0], {name: data for name, data in files.items() if name.startswith(("hwmon/", "tile0/"))})
    (gpu,) = facts_of(node).gpus
    assert gpu.power.limit_w == 190
    assert gpu.throttle.hardware == ()
    assert min(sensor.margin_c for sensor in gpu.sensors) == 42


def assert_judged_right(monkeypatch, scenarios, pattern):
    """Audit the simulator's nodes whose names match. The simulator fails if there is none."""
    need_root()
    if scenarios:
        monkeypatch.setenv("SIMNODE_SCENARIOS", str(SHARED / "simnode" / scenarios))
    command = [SHARED / "simnode/accept", Path(sys.executable).with_name("gpupolicy"), pattern]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(
    ("scenarios", "name"),
    [
        ("", "h100"),
        ("", "mi355x"),
        ("", "b580"),
        ("", "trn2"),
        ("", "tpu-v6e"),
        ("", "h100-library-mismatch"),
        ("", "h100-off-the-bus"),
        ("", "h100-acs"),
        ("", "mi355x-uncorrectable"),
        ("", "tpu-v6e-unbound"),
        ("field.py", "g02-no-imex"),
        ("field.py", "g06-next-kernel-no-lustre"),
        ("field.py", "g17-neuron-hardware-error"),
        ("field.py", "g18-vgpu-licensed"),
    ],
)
def test_a_simulated_node_of_each_kind_is_judged_right(monkeypatch, scenarios, name):
    assert_judged_right(monkeypatch, scenarios, name)


@pytest.mark.long
@pytest.mark.parametrize("scenarios", ["", "field.py"], ids=["usual", "from field reports"])
def test_every_simulated_node_is_judged_right(monkeypatch, scenarios):
    assert_judged_right(monkeypatch, scenarios, "*")
