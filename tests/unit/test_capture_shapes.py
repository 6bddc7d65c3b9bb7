"""The shapes that the vendors' output takes across releases, on the files in tests/data/captures."""

from functools import cache
from operator import attrgetter

import pytest
import yaml

from gpupolicy import audit, load_snapshot
from gpupolicy.model.reading import Reason, Unread
from tests.support.bundles import BugReport
from tests.support.helpers import ROOT, facts_of, judge, policy
from tests.support.nodes import Nvidia
from tests.support.nodes.others import amd, intel, neuron

CAPTURES = ROOT / "tests/data/captures"

# What each file says about the driver.
DRIVERS = {
    "nvidia-smi/384-geforce.xml": {"version": "384.90", "max_cuda": None, "claimed_devices": 2},
    "nvidia-smi/418-v100.xml": {"version": "418.40.04", "max_cuda": "10.1"},
    "nvidia-smi/470-vgpu.xml": {"max_cuda": None},
    "nvidia-smi/537-windows.xml": {"version": "537.13"},
    "nvidia-smi/610-rtx.txt": {"version": "610.43.02", "max_cuda": "13.3"},
    "nvidia-smi/no-header.xml": {"version": Reason.NOT_IN_SOURCE, "claimed_devices": None},
    "amd-smi/list-layout.json": {"version": "6.7.0"},
    "amd-smi/gpu-data-layout.json": {"version": "6.12.12"},
    "rocm-smi/rocm-3.json": {"version": "5.4.0-42-generic"},
    "rocm-smi/rocm-5.json": {"version": "6.1.5"},
}

# What each file says about each of its GPUs, in the order of their addresses. A `Reason` says why there is no value.
GPUS = {
    "nvidia-smi/384-geforce.xml": [
        {
            "address": "0000:0a:00.0",
            "details.minor_number": 1,
            "details.board_serial": None,
            "persistence": False,
            "busy": False,
            "throttle.hardware": (),
            "ecc.enabled": Reason.UNSUPPORTED,
            "ecc.uncorrectable": Reason.UNSUPPORTED,
            "repair.pending": Reason.UNSUPPORTED,
            "repair.completed": Reason.UNSUPPORTED,
            "power.draw_w": 11.25,
            "power.limit_w": 190,
            "power.default_w": 180,
            "fabric": Reason.UNSUPPORTED,
        },
        {
            "address": "0000:0b:00.0",
            "details.minor_number": 0,
            "pci_id": None,
            "memory_mib": Reason.NOT_IN_SOURCE,
            "health": Reason.NOT_IN_SOURCE,
            "power.limit_w": Reason.NOT_IN_SOURCE,
        },
    ],
    "nvidia-smi/418-v100.xml": [
        {
            "pci_id": "10de:1db4",
            "uuid": "GPU-00000418-aaaa-bbbb-cccc-000000000000",
            "firmware": "88.00.11.00.01",
            "details.board_serial": "0000000000418",
            "throttle.hardware": ("hw_slowdown", "hw_power_brake_slowdown"),
            "throttle.thermal": (),
            "ecc.uncorrectable": 3,
            "ecc.uncorrectable_lifetime": 7,
            "repair.pending": True,
            "repair.failed": False,
            "repair.completed": 3,
            "power.limit_w": 225,
            "power.min_w": 100,
            "power.max_w": 260,
        }
    ],
    "nvidia-smi/440-k80.xml": [
        {
            "address": "a1b2:00:00.0",
            "details.virtualization_mode": "Pass-Through",
            "is_vgpu_guest": False,
            "throttle.hardware": (),
            "repair.pending": False,
            "repair.completed": 0,
        }
    ],
    "nvidia-smi/470-vgpu.xml": [
        {
            "is_vgpu_guest": True,
            "health.fault": None,
            "memory_mib": 4096,
            "partitioning.mode": "disabled",
            "partitioning.instances": 0,
            "pcie.generation": Reason.UNSUPPORTED,
            "pcie.width": Reason.UNSUPPORTED,
            "throttle": Reason.UNSUPPORTED,
            "sensors": Reason.UNSUPPORTED,
            "power.limit_w": Reason.UNSUPPORTED,
        }
    ],
    "nvidia-smi/525-a10.xml": [
        {
            "pci_id": None,
            "details.architecture": "Ampere",
            "details.board_part_number": "900-00000-0000-525",
            "details.gsp_firmware": "525.60.13",
            "pcie.generation": 1,
            "pcie.max_generation": 4,
            "pcie.width": 8,
            "pcie.max_width": 16,
            "ecc.enabled": True,
            "ecc.enabled_after_reset": False,
            "ecc.uncorrectable": 0,
            "ecc.uncorrectable_lifetime": 5,
            "repair.pending": False,
            "repair.completed": 6,
            "power.limit_w": 140,
            "fabric": Reason.UNSUPPORTED,
        }
    ],
    "nvidia-smi/535-a100-mig.xml": [
        {
            "health.fault": None,
            "memory_mib": 40960,
            "partitioning.mode": "mig",
            "partitioning.mode_after_reset": "disabled",
            "partitioning.instances": 2,
            "repair.failed": Reason.UNSUPPORTED,
            "power.draw_w": 77.7,
            "power.limit_w": 350,
        },
        {"health.fault": None, "memory_mib": Reason.DENIED, "partitioning.instances": Reason.DENIED},
    ],
    "nvidia-smi/535-reset.xml": [
        {"health.fault": "requires a reset"},
        {"health.fault": "asks to be drained and reset"},
    ],
    "nvidia-smi/537-windows.xml": [
        {
            "health.fault": None,
            "persistence": Reason.UNSUPPORTED,
            "details.minor_number": None,
            "details.gsp_firmware": None,
        }
    ],
    "nvidia-smi/570-t4.xml": [
        {
            "health.fault": None,
            "c2c": Reason.UNSUPPORTED,
            "ecc.uncorrectable": 0,
            "repair.pending": False,
            "power.draw_w": 12.75,
        }
    ],
    "nvidia-smi/580-gb200.xml": [
        {
            "address": "0018:01:00.0",
            "c2c": True,
            "pcie.max_generation": 5,
            "ecc.uncorrectable_lifetime": 7,
            "repair.pending": False,
            "repair.failed": False,
            "repair.completed": 3,
            "power.draw_w": 210.25,
            "power.instant_w": 215.5,
            "power.limit_w": 1100,
            "power.max_w": 1200,
            "fabric.ready": True,
            "fabric.degraded": False,
        }
    ],
    "nvidia-smi/580-lost.xml": [
        {
            "health.fault": "is lost",
            "model": "NVIDIA B200",
            "memory_mib": Reason.DEVICE_LOST,
            "ecc.uncorrectable": Reason.DEVICE_LOST,
            "repair.failed": Reason.DEVICE_LOST,
            "power.draw_w": Reason.DEVICE_LOST,
            "power.limit_w": 900,
            "fabric": Reason.DEVICE_LOST,
        },
        {"health.fault": "requires a reset", "ecc.enabled": Reason.DEVICE_LOST, "power.draw_w": Reason.UNSUPPORTED},
    ],
    "nvidia-smi/610-rtx.txt": [
        {
            "pci_id": "10de:1f02",
            "uuid": "GPU-00000610-aaaa-bbbb-cccc-000000000000",
            "pcie.generation": 1,
            "pcie.max_generation": 3,
            "pcie.width": 4,
            "power.draw_w": 21.5,
            "power.limit_w": 160,
            "power.default_w": 175,
            "power.min_w": 125,
            "power.max_w": 200,
        }
    ],
    "nvidia-smi/no-header.xml": [{"address": "0000:65:00.0", "memory_mib": 6000}],
    "amd-smi/list-layout.json": [
        {
            "address": "0000:2f:00.0",
            "pci_id": "1002:740f",
            "uuid": "0xAAAA000000000001",
            "memory_mib": 65520,
            "ecc.enabled": Reason.UNSUPPORTED,
            "partitioning.memory_mode": Reason.UNSUPPORTED,
            "power.limit_w": Reason.NOT_IN_SOURCE,
        }
    ],
    "amd-smi/gpu-data-layout.json": [
        {
            "model": "AMD Instinct MI325X",
            "firmware": "113-TEST-001",
            "details.vbios_version": "022.000.000.001.000001",
            "details.architecture": "gfx942",
            "details.board_part_number": "102-TEST-01",
            "memory_mib": 262128,
            "ecc.enabled": True,
            "partitioning.mode": "SPX",
            "pcie.max_generation": 5,
            "pcie.max_width": 16,
            "power.limit_w": 850,
            "power.min_w": 0,
            "power.max_w": 1000,
        }
    ],
    "amd-smi/ifwi-layout.txt": [
        {
            "firmware": "113-TEST-002",
            "details.vbios_version": "00000002",
            "partitioning.mode": "DPX",
            "partitioning.memory_mode": "NPS2",
            "power.limit_w": 900,
            "power.min_w": 100,
            "power.max_w": 1000,
        }
    ],
    "amd-smi/unordered.json": [
        {"address": "0000:23:00.0", "details.index": 0, "model": "AMD Radeon PRO W7800"},
        {"address": "0000:b3:00.0", "details.index": 1, "details.board_part_number": None},
    ],
    "amd-smi/no-bus.json": [
        {"address": None, "subject": "device 0", "partitioning.instances": 1},
        {"address": None, "subject": "device 1", "partitioning.instances": 1},
    ],
    "rocm-smi/rocm-3.json": [
        {"details.card": "card2", "model": "Vega 20", "uuid": "aaaa000000000002", "memory_mib": 16384},
        {"details.card": "card4", "model": Reason.NOT_IN_SOURCE, "pci_id": "1002:66a1"},
    ],
    "rocm-smi/rocm-5.json": [
        {
            "model": Reason.NOT_IN_SOURCE,
            "uuid": Reason.UNSUPPORTED,
            "firmware": "113-TEST-005",
            "memory_mib": 32768,
            "pcie.generation": 3,
            "pcie.width": 8,
            "power.limit_w": 280,
            "power.draw_w": 41,
        }
    ],
    "rocm-smi/rocm-6.json": [
        {
            "model": "AMD Instinct MI300X",
            "pci_id": "1002:74a1",
            "details.architecture": "gfx942",
            "partitioning.mode": "SPX",
            "partitioning.memory_mode": "NPS1",
            "pcie.generation": 5,
            "power.draw_w": 133,
        }
    ],
}

# The health rules that fail. On every other file, none does.
FAULTS = {
    "nvidia-smi/418-v100.xml": {"gpu.ecc", "gpu.memory_repair", "gpu.throttling"},
    "nvidia-smi/535-reset.xml": {"gpu.responsive"},
    "nvidia-smi/580-lost.xml": {"gpu.responsive"},
}


def read(name):
    return (CAPTURES / name).read_text()


@cache
def facts_in(name):
    return audit.read_facts(load_snapshot(CAPTURES / name))


def value_at(facts, path):
    """Return the value at a path such as `power.limit_w` or `details.index`, or the reason why it is unread."""
    if path.startswith("details."):
        return facts.details[path.removeprefix("details.")]
    value = attrgetter(path)(facts)
    if isinstance(value, Unread):
        return value.reason
    return value


def margins(gpu):
    return {sensor.name: sensor.margin_c for sensor in gpu.sensors}


def driver_cases():
    for name, values in DRIVERS.items():
        for path, expected in values.items():
            yield pytest.param(name, path, expected, id=f"{name}-{path}")


def gpu_cases():
    for name, gpus in GPUS.items():
        for position, values in enumerate(gpus):
            for path, expected in values.items():
                yield pytest.param(name, position, path, expected, id=f"{name}-{position}-{path}")


@pytest.mark.parametrize(("name", "path", "expected"), list(driver_cases()))
def test_a_value_of_the_driver(name, path, expected):
    assert value_at(facts_in(name).driver, path) == expected


@pytest.mark.parametrize(("name", "position", "path", "expected"), list(gpu_cases()))
def test_a_value_of_a_gpu(name, position, path, expected):
    assert value_at(facts_in(name).gpus[position], path) == expected


@pytest.mark.parametrize("name", GPUS)
def test_every_gpu_is_found_once(name):
    assert len(facts_in(name).gpus) == len(GPUS[name])


@pytest.mark.parametrize("name", GPUS)
def test_only_the_faulty_captures_fail_a_health_rule(name):
    host = judge(load_snapshot(CAPTURES / name), policy(), only=["gpu", "fabric", "pcie"])
    assert {result.rule for result in host.results if result.status == "fail"} == FAULTS.get(name, set())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("384-geforce.xml", {"GPU": 64}),
        ("418-v100.xml", {"GPU": 27, "memory": 21}),
        ("440-k80.xml", {"GPU": 38}),
        ("525-a10.xml", {"GPU": 66}),
        ("580-gb200.xml", {"GPU": 51}),
        ("610-rtx.txt", {"GPU": 51}),
    ],
)
def test_how_far_each_nvidia_sensor_is_from_its_limit(name, expected):
    assert margins(facts_in(f"nvidia-smi/{name}").gpus[0]) == expected


def links_of_a_gpu_that_says(lines):
    node = Nvidia(1)
    heading = f"GPU 0: NVIDIA H100 80GB HBM3 (UUID: {node.tags[node.gpus[0]]['uuid']})"
    node.tool(node.smi, {"-q -x": node.xml(), "nvlink -s": "\n".join([heading, *lines]), "-L": heading})
    return facts_of(node).gpus[0].links


def test_nvlinks_with_whole_speeds_and_spaces_for_tabs():
    links = links_of_a_gpu_that_says(["    Link 0: 50 GB/s", "    Link 1: <inactive>", "    Link 2: 50 GB/s"])
    assert links.active == 2
    assert links.inactive == 1


def test_a_sentence_in_place_of_the_nvlinks():
    links = links_of_a_gpu_that_says(["NVML: Unable to retrieve NVLink information as all links are inactive"])
    assert links.active == 0


@pytest.mark.parametrize(
    ("name", "make_node", "expected"),
    [
        (
            "time-prefixes.log",
            Nvidia,
            {
                ("Xid", 119, "0000:13:00.0"): 1,
                ("Xid", 48, "0000:13:00.0"): 1,
                ("Xid", 43, "0000:13:00.0"): 1,
                ("Xid", 79, "0000:23:00.0"): 1,
                ("Xid", 94, "0000:23:00.0"): 1,
            },
        ),
        (
            "repeats.log",
            Nvidia,
            {("Xid", 13, "0000:13:00.0"): 3, ("Xid", 13, "0000:23:00.0"): 1, ("Xid", 43, "0000:13:00.0"): 1},
        ),
        ("nvswitch.log", Nvidia, {("SXid", 20034, "0000:f0:00.0"): 3}),
        ("amdgpu.log", amd, {("ras", None, "0000:13:00.0"): 1, ("bad-pages", None, "0000:23:00.0"): 1}),
        ("harmless.log", amd, {}),
    ],
)
def test_the_lines_of_each_event_in_a_kernel_log(name, make_node, expected):
    node = make_node()
    node.log = read(f"kernel-log/{name}").splitlines()
    assert {(event.kind, event.code, event.address): event.count for event in facts_of(node).log.events} == expected


def test_a_bug_report_that_skips_a_tool_in_one_line(tmp_path, monkeypatch):
    skipped = "Skipping nvidia-smi output (nvidia-smi not found)"
    report = BugReport(Nvidia(1), script="old")
    monkeypatch.setattr(report, "vendor_tools", lambda: [f"{skipped}\n\n"])
    (tmp_path / "report.log").write_text(report.text())
    (gpu,) = audit.read_facts(load_snapshot(tmp_path / "report.log")).gpus
    assert gpu.power.limit_w.reason is Reason.NOT_COLLECTED
    assert gpu.power.limit_w.detail == f"the bug report says: {skipped}"


def gpu_with_sysfs(node, name):
    """Return the facts of a node's only GPU, whose sensors and engines are those in a file."""
    (address,) = node.gpus
    node.remove(f"{node.folders[address]}/hwmon")
    node.remove(f"{node.folders[address]}/tile0")
    node.set(address, yaml.safe_load(read(f"sysfs/{name}")))
    return facts_of(node).gpus[0]


def test_amdgpu_with_an_average_draw_and_no_instant_one():
    gpu = gpu_with_sysfs(amd(1), "amdgpu.yaml")
    assert gpu.power.draw_w == 33
    assert gpu.power.instant_w.reason is Reason.UNSUPPORTED
    assert gpu.power.limit_w == 200
    assert gpu.power.default_w == 250
    assert gpu.power.min_w == 0
    assert gpu.power.max_w == 280
    assert margins(gpu) == {"edge": 50, "mem": 34}


def test_i915_with_no_rated_power_and_no_temperature_limit():
    node = intel()
    node.set(node.gpus[0], {"device": "0x56c0"})  # a Flex 170
    node.bind(node.gpus[0], "i915")
    gpu = gpu_with_sysfs(node, "i915.yaml")
    assert gpu.power.limit_w == 60
    assert gpu.power.default_w.reason is Reason.UNSUPPORTED
    assert gpu.sensors.reason is Reason.UNSUPPORTED
    assert gpu.throttle.hardware == ("vr_thermalert",)
    assert gpu.throttle.thermal == ("ratl",)
    assert gpu.busy is True


def test_xe_with_only_a_burst_limit():
    gpu = gpu_with_sysfs(intel(), "xe.yaml")
    assert gpu.power.limit_w == 170
    assert gpu.power.draw_w.reason is Reason.UNSUPPORTED
    assert margins(gpu) == {"pkg": 55, "vram": 53}
    assert gpu.throttle.hardware == ()
    assert gpu.busy is False


def test_a_gpu_that_amd_smi_leaves_out_has_no_throttle_state():
    node = amd(1)
    node.tools["/opt/rocm/bin/amd-smi"]["static --json"] = read("amd-smi/gpu-data-layout.json")
    assert facts_of(node).gpus[0].throttle.reason is Reason.NOT_LISTED


def test_xpu_smi_lists_the_integrated_graphics_first():
    node = intel()
    answers = {
        "discovery -j": read("xpu-smi/discovery.json"),
        "discovery -d 0 -j": '{"device_id": 0}',
        "discovery -d 1 -j": read("xpu-smi/discovery-device.json"),
    }
    node.tool("/usr/bin/xpu-smi", answers)
    (gpu,) = facts_of(node).gpus
    assert gpu.uuid == "00000000-0000-0005-0000-000000000001"
    assert gpu.memory_mib == 24576
    assert gpu.firmware.reason is Reason.UNSUPPORTED
    assert gpu.ecc.enabled.reason is Reason.UNSUPPORTED


def test_neuron_ls_gives_addresses_with_and_without_a_domain():
    node = neuron()
    node.tool("/opt/aws/neuron/bin/neuron-ls", {"--json-output": read("neuron-ls/trn2.json")})
    gpus = facts_of(node).gpus
    assert {gpu.address: gpu.details["index"] for gpu in gpus} == {"0000:a0:00.0": 1, "0000:a1:00.0": 0}
    assert [gpu.details["cores"] for gpu in gpus] == [4, 4]
    assert [gpu.memory_mib for gpu in gpus] == [98304, 98304]
