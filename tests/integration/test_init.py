"""The policies that `init` writes, used together on a mixed fleet."""

import json
from dataclasses import replace
from functools import cache, partial

import pytest

from gpupolicy import audit
from gpupolicy.facts.devices import off_bus
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.policy import matching
from tests.support.cases import devices
from tests.support.helpers import TODAY, invoke, policy, worst
from tests.support.images import image
from tests.support.nodes import KERNEL, Gaudi, Machine, Nvidia, amd, intel, neuron, tpu
from tests.support.nodes.gb200 import Gb200
from tests.support.reports import saved


def nvidia(count, device, name, *changes):
    node = Nvidia(count, device=device)
    node.tag("product_name", name)
    for change in changes:
        change(node)
    return node


def h100(count, *changes):
    return nvidia(count, "2330", "NVIDIA H100 80GB HBM3", *changes)


def vgpu(node):
    node.guest()
    node.tag("gpu_virtualization_mode/virtualization_mode", "VGPU")
    node.tag("vgpu_software_licensed_product/license_status", "Licensed")
    node.tag("vbios_version", "00.00.00.00.00")


def operator(node):
    for path in [path for path in node.files if "libnvidia-ml" in path or "libcuda" in path]:
        node.files[f"/run/nvidia/driver{path}"] = node.files.pop(path)
    for path in [path for path in node.links if "libnvidia-ml" in path or "libcuda" in path]:
        node.links[f"/run/nvidia/driver{path}"] = f"/run/nvidia/driver{node.links.pop(path)}"
    node.smi = "/run/nvidia/driver/usr/bin/nvidia-smi"
    node.kernels[KERNEL] = {}


def with_a_radeon(node):
    other = amd(1, device="7448")
    other_address = other.gpus[0]
    address = node.pci("0000:e1:00.0", "1002:7448", "030000", "amdgpu", link=(16, 16))
    for path, text in other.files.items():
        if path.startswith(other.folders[other_address]) and ("hwmon" in path or "vbios" in path):
            node.put({path.replace(other.folders[other_address], node.folders[address]): text})
    node.module("amdgpu")
    node.put({"/dev/kfd": ""})


def vgpu_host(node):
    node.module("nvidia_vgpu_vfio")
    node.tag("gpu_virtualization_mode/virtualization_mode", "Host VGPU")


def sriov_host():
    node = amd()
    for address in node.gpus:
        node.bind(address, "gim")
    del node.loaded["amdgpu"]
    node.module("gim")
    return node


def passthrough_tray():
    node = Gb200()
    for address in node.gpus:
        node.bind(address, "nvgrace_gpu_vfio_pci")
    node.loaded.clear()
    node.remove("/proc/driver/nvidia")
    return node


def no_driver(node):
    for address in node.gpus:
        node.bind(address, None)
    node.loaded.clear()
    node.remove("/proc/driver/nvidia")


def vanish(node):
    """The last GPU was gone before the boot, so nothing remembers it."""
    node.unplug(node.gpus[-1])
    node.forget(node.gpus[-1])


def fall_off(node):
    node.log = [f"NVRM: GPU {node.gpus[-1]}: GPU has fallen off the bus."]
    vanish(node)


CLASSES = {
    "h100x4": partial(h100, 4),
    "h100x2": partial(h100, 2),
    "h100x1": partial(h100, 1),
    "h100-guest": partial(h100, 2, Machine.guest),
    "h100-passthrough": partial(h100, 2, devices.passthrough_host),
    "h100-operator": partial(h100, 2, operator),
    "h100-and-radeon": partial(h100, 2, with_a_radeon),
    "h100-94gb": partial(nvidia, 2, "2339", "NVIDIA H100"),
    "h100-nvl": partial(nvidia, 2, "2321", "NVIDIA H100 NVL"),
    "h100-pcie": partial(nvidia, 2, "2331", "NVIDIA H100 PCIe"),
    "a100-40": partial(nvidia, 2, "20b0", "NVIDIA A100-SXM4-40GB"),
    "a100-80": partial(nvidia, 2, "20b2", "NVIDIA A100-SXM4-80GB"),
    "a100-pcie": partial(nvidia, 1, "20f1", "NVIDIA A100-PCIE-40GB"),
    "a100-pcie-early": partial(nvidia, 1, "20b1", "NVIDIA A100-PCIE-40GB"),
    "a2": partial(nvidia, 1, "25b6", "NVIDIA A2"),
    "a16": partial(nvidia, 1, "25b6", "NVIDIA A16"),
    "l40s": partial(nvidia, 1, "26b9", "NVIDIA L40S"),
    "l4": partial(nvidia, 1, "27b8", "NVIDIA L4", Machine.guest),
    "l4-12q": partial(nvidia, 1, "27b8", "NVIDIA L4-12Q", vgpu),
    "l4-6q": partial(nvidia, 1, "27b8", "NVIDIA L4-6Q", vgpu),
    "l40s-vgpu-host": partial(nvidia, 1, "26b9", "NVIDIA L40S", vgpu_host),
    "gb200": Gb200,
    "gb200-passthrough": passthrough_tray,
    "mi300x": amd,
    "mi300x-sriov-host": sriov_host,
    "arc": intel,
    "gaudi": Gaudi,
    "trainium": neuron,
    "tpu": tpu,
    "cpu": Machine,
}


@cache
def snapshot_of(name):
    return CLASSES[name]().snapshot()


def init(tmp_path, host, node, *options):
    return invoke("init", "--snapshots", saved(tmp_path / f"node-{host}", **{host: node}), *options)


def assess(node, policies, host="other"):
    return audit.evaluate([replace(node.snapshot(), host=host)], policies, as_of=TODAY).hosts[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A policy for each class. Each is written to standard output, so `init` does not see the others."""
    root = tmp_path_factory.mktemp("init")
    (root / "policies").mkdir()
    for name in CLASSES:
        (root / f"policies/{name}.yaml").write_text(init(root, name, snapshot_of(name)).stdout)
    return root / "policies"


@pytest.fixture(scope="module")
def drafts(folder):
    return {name: audit.load_policy(str(folder / f"{name}.yaml")) for name in CLASSES}


def test_each_host_of_a_mixed_fleet_gets_its_own_policy_and_passes(tmp_path, folder, drafts):
    fleet = saved(tmp_path, **{f"{name}-02": snapshot_of(name) for name in CLASSES})
    run = invoke("audit", "-p", folder, "--snapshots", fleet, "--as-of", TODAY, "--format", "json")
    found = {host["host"]: (host["policy"], host["verdict"]) for host in json.loads(run.stdout)["hosts"]}
    assert found == {f"{name}-02": (drafts[name].name, "compliant") for name in CLASSES}


@pytest.mark.parametrize(
    ("build", "expected", "rule"),
    [
        (partial(h100, 4, vanish), "h100x4", "gpu.count"),
        (partial(h100, 4, fall_off), "h100x4", "gpu.count"),
        (partial(h100, 2, fall_off), "h100x2", "gpu.count"),
        (partial(h100, 5), "h100x4", "gpu.count"),
        (partial(h100, 2, Machine.guest, vanish), "h100-guest", "gpu.count"),
        (partial(h100, 2, vanish, devices.passthrough_host), "h100-passthrough", "gpu.count"),
        (partial(h100, 2, no_driver), "h100x2", "gpu.bound_driver"),
        (partial(h100, 2, lambda node: node.bind(node.gpus[0], "vfio-pci")), "h100x2", "gpu.bound_driver"),
        (partial(h100, 2, devices.mig), "h100x2", "gpu.partitioning"),
        (partial(nvidia, 1, "27b8", "NVIDIA L4", Machine.guest, no_driver), "l4", "gpu.bound_driver"),
    ],
)
def test_a_broken_node_keeps_its_policy_and_fails(drafts, build, expected, rule):
    host = assess(build(), list(drafts.values()))
    assert host.policy == drafts[expected].name
    assert rule in [result.rule for result in host.results if result.status == "fail"]


def without_packages(node):
    node.packages = {name: version for name, version in node.packages.items() if "nvidia" not in name}


@pytest.mark.parametrize("changes", [[vanish], [fall_off], [vanish, without_packages]], ids=["gone", "lost", "runfile"])
def test_a_node_that_lost_its_only_gpu_does_not_pass_for_a_cpu_node(drafts, changes):
    host = assess(h100(1, *changes), list(drafts.values()))
    assert "gpu.count" in [result.rule for result in host.results if result.status == "fail"]


def test_a_lone_policy_fails_a_node_without_accelerators(drafts):
    assert assess(Machine(), [drafts["mi300x"]]).verdict == "noncompliant"


def test_a_cpu_node_without_a_policy_is_not_given_a_gpu_nodes(drafts):
    assert "matches no policy" in assess(Machine(), [drafts["mi300x"], drafts["h100x2"]]).error


def test_other_hardware_matches_no_policy(drafts):
    assert "matches no policy" in assess(nvidia(2, "2335", "NVIDIA H200"), list(drafts.values())).error


def test_a_cpu_node_with_a_gpu_driver_is_matched_by_name(tmp_path, drafts):
    run = init(tmp_path, "login1", Nvidia(0))
    assert "matches only login1" in run.stderr
    policies = [policy(run.stdout), drafts["h100x1"]]
    assert assess(Nvidia(0), policies, "login1").policy == "cpu-nodes"
    assert assess(Nvidia(0), policies, "gpu1").policy == drafts["h100x1"].name
    assert assess(h100(1, fall_off), policies, "login1").policy == drafts["h100x1"].name


def test_named_hosts_keep_their_policy_whatever_they_lose(tmp_path, drafts):
    pair = policy(init(tmp_path, "big1", snapshot_of("h100x2"), "--match-hosts", "big*").stdout)
    assert assess(h100(2, vanish), [pair, drafts["h100x1"]], "big2").policy == pair.name
    assert assess(h100(1), [pair, drafts["h100x1"]], "small1").policy == drafts["h100x1"].name


def test_a_group_tells_classes_of_the_same_hardware_apart(tmp_path, drafts):
    sliced = replace(h100(2, devices.mig).snapshot(), groups=("inference",))
    run = init(tmp_path, "inf1", sliced, "--name", "inference", "--match-group", "inference")
    assert run.stderr == ""
    hosts = audit.evaluate([sliced, snapshot_of("h100x2")], [policy(run.stdout), drafts["h100x2"]]).hosts
    assert {host.policy for host in hosts} == {"inference", drafts["h100x2"].name}


def test_init_compares_a_policy_with_those_in_its_folder(tmp_path):
    (tmp_path / "inventory.yaml").write_text("all: {hosts: {a: }}")
    assert init(tmp_path, "a", snapshot_of("h100x2"), "-o", tmp_path / "a.yaml").stderr == ""
    smaller = init(tmp_path, "b", snapshot_of("h100x1"), "-o", tmp_path / "b.yaml")
    assert "boots with only 1 of its devices" in smaller.stderr
    same = init(tmp_path, "c", h100(2, devices.mig), "-o", tmp_path / "c.yaml")
    assert "c matches more than one policy" in same.stderr
    assert audit.load_policy(str(tmp_path / "c.yaml")).name == "nvidia-h100-80gb-hbm3-x2-2"
    taken = init(tmp_path, "d", snapshot_of("cpu"), "--name", "nvidia-h100-80gb-hbm3-x2", "-o", tmp_path / "d.yaml")
    assert taken.returncode == 2
    assert "is also used by" in taken.stderr


def test_init_warns_if_the_node_is_outside_its_own_match(tmp_path):
    run = init(tmp_path, "gpu1", snapshot_of("h100x2"), "--match-hosts", "inf*")
    assert "gpu1 matches no policy" in run.stderr
    assert "check --match-hosts" in run.stderr


@pytest.mark.parametrize(("groups", "says"), [(("training",), "its groups are training"), ((), "or give -i")])
def test_a_misspelt_group_is_named_although_another_policy_takes_the_node(tmp_path, groups, says):
    node = replace(snapshot_of("h100x2"), groups=groups)
    init(tmp_path, "a", node, "-o", tmp_path / "a.yaml")
    run = init(tmp_path, "b", node, "--match-group", "trainig", "-o", tmp_path / "b.yaml")
    assert "is for groups trainig" in run.stderr
    assert says in run.stderr


def test_init_makes_the_folder_of_the_first_policy(tmp_path):
    path = tmp_path / "site/policies/h100.yaml"
    assert init(tmp_path, "a", snapshot_of("h100x2"), "-o", path).returncode == 0
    assert audit.load_policy(str(path)).gpus.count == 2

    below_a_file = init(tmp_path, "b", snapshot_of("h100x2"), "-o", path / "b.yaml")
    assert below_a_file.returncode == 2
    assert "cannot make its folder" in below_a_file.stderr


@pytest.mark.parametrize(
    "option", [("--name", "a b"), ("--name", ""), ("--match-hosts", "gpu[9-1]"), ("--match-group", "!spare")]
)
def test_a_bad_option_is_named(tmp_path, option):
    run = init(tmp_path, "gpu1", snapshot_of("h100x2"), *option)
    assert run.returncode == 2
    assert f"{option[0]}: " in run.stderr


def test_policies_without_nearest_still_may_not_overlap(drafts):
    other = policy("match: {models: [H100]}\ngpus: {count: 8}")
    assert "more than one policy" in assess(h100(2), [other, drafts["h100x2"]]).error


def test_a_variant_of_vfio_is_written_as_vfio_pci(drafts):
    assert drafts["gb200-passthrough"].gpus.bound_driver == "vfio-pci"


def test_an_operators_node_and_a_vgpu_guest_are_described_as_such(drafts):
    assert drafts["h100-operator"].gpus.driver_from == "operator"
    assert drafts["h100x2"].gpus.driver_from is None
    assert drafts["l4-12q"].matrix[0].firmware == ()


@pytest.mark.parametrize(
    ("name", "count", "expected"), [("NVIDIA H100", 2, "h100-94gb"), ("NVIDIA H100 NVL", 1, "h100-nvl")]
)
def test_a_host_in_a_power_log_is_matched_by_its_devices_names(drafts, name, count, expected):
    gpu = replace(off_bus(None, "nvidia", None, Unread(Reason.NOT_IN_SOURCE)), model=name)
    assert matching.select(list(drafts.values()), "gpu1", [gpu] * count) is drafts[expected]


def test_an_images_policy_is_for_its_vendors_nodes_that_have_no_better_one(tmp_path, drafts):
    drafted = policy(invoke("init", "--image", image(Nvidia(0), tmp_path, "folder")).stdout)
    policies = [drafted, drafts["h100x2"]]
    assert assess(h100(2), policies).policy == drafts["h100x2"].name
    assert assess(nvidia(2, "2335", "NVIDIA H200"), policies).policy == "nvidia-image"


def test_an_image_is_not_taken_for_a_cpu_node(tmp_path, folder):
    run = invoke("audit", "-p", folder, "--image", image(Nvidia(0), tmp_path, "folder"))
    assert run.returncode == 2


@pytest.mark.parametrize("gib", [0.5, 1.4, 7.6, 64.49, 2015])
def test_a_node_has_the_memory_that_its_policy_says(tmp_path, gib):
    node = Machine()
    node.put({"/proc/meminfo": f"MemTotal: {gib * 2**20:.0f} kB\nMemAvailable: {gib * 2**19:.0f} kB"})
    host = assess(node, [policy(init(tmp_path, "cpu1", node).stdout)])
    assert worst(host, "host.memory").status == "pass"


def test_a_lost_dimm_and_another_governor_warn(drafts):
    node = h100(2)
    node.put({"/proc/meminfo": "MemTotal: 990000000 kB\nMemAvailable: 900000000 kB"})
    node.put({"/sys/devices/system/cpu/cpu1/cpufreq/scaling_governor": "powersave"})
    host = assess(node, [drafts["h100x2"]])
    assert worst(host, "host.memory").status == worst(host, "host.cpu").status == "warn"
