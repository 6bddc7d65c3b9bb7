"""runtime.containers on images and on older snapshots, and what of kubelet and the engines leaves the node."""

import json
from dataclasses import replace

import pytest

from tests.support.cases.cdi import ETC, kernel_has, nvidia_spec
from tests.support.cases.kubelet import CONFIG, containerd, enable_kubelet, kubelet, run
from tests.support.helpers import SHARED, audited, invoke, judge, needs_shared, policy, worst
from tests.support.nodes import Nvidia

RULE = "runtime.containers"


def on_image(node, folder):
    """Return the rule's results on a node's files, read as an image."""
    for prefix in ("/proc", "/sys", "/dev"):
        node.remove(prefix)
    node.write(folder)
    report = json.loads(invoke("audit", "--image", folder, "--only", RULE, "--format", "json").stdout)
    return [(result["status"], result["message"]) for result in report["hosts"][0]["results"]]


@pytest.mark.parametrize(("systemd", "status"), [(True, "pass"), (False, "fail")])
def test_an_images_cgroup_drivers_are_compared(tmp_path, systemd, status):
    node = Nvidia(1)
    containerd(node, nvidia=systemd)
    enable_kubelet(node)
    [(found, message)] = on_image(node, tmp_path)
    assert found == status
    assert "cgroup driver" in message


def test_an_image_that_has_not_joined_a_cluster_passes(tmp_path):
    node = Nvidia(1)
    containerd(node, nvidia=False)
    enable_kubelet(node)
    node.remove(CONFIG)
    assert on_image(node, tmp_path) == [("pass", "predicted: containerd can reach the GPUs")]


@pytest.mark.parametrize(("uvm", "status"), [(509, "warn"), (None, "pass")])
def test_an_images_spec_should_not_have_a_major_number_of_one_boot(tmp_path, uvm, status):
    node = Nvidia(1)
    kernel_has(node)
    node.put({ETC: nvidia_spec(uvm=uvm).partition("    mounts:")[0]})
    assert [found for found, _ in on_image(node, tmp_path)] == [status]


@pytest.mark.parametrize(("missing", "status"), [([], "pass"), (["/usr/lib/a.so"], "fail")])
def test_an_older_snapshot_is_judged_by_what_it_has(missing, status):
    snapshot = Nvidia(1).snapshot()
    extracts = {
        name: record
        for name, record in snapshot.evidence["extract"].items()
        if not name.startswith(("kubelet", "containerd ", "engine processes", "render nodes", "/etc/crio"))
    }
    extracts[ETC] = {"kind": "nvidia.com/gpu", "paths": ["/usr/lib/a.so"], "missing": missing}
    extracts["/etc/containerd/config.toml"] = {"runtimes": {}, "present": [], "default": None, "options": []}
    folders = snapshot.evidence["dir"] | {"/etc/cdi": ["nvidia.yaml"]}
    older = replace(snapshot, revision=1, evidence={**snapshot.evidence, "extract": extracts, "dir": folders})
    result = worst(judge(older, policy(), only=[RULE]), RULE)
    assert result.status == status
    assert "spec is current" not in result.message
    assert "kubelet" not in result.message


def test_only_the_named_values_leave_the_node():
    node = Nvidia(1)
    containerd(node, more="token = 'hunter2'")
    kubelet(node, "--token=hunter2", "--feature-gates=hunter2=true", "--container-runtime-endpoint=tcp://u:hunter2@h")
    node.files[CONFIG] += "\nstaticPodURLHeader: {Authorization: [hunter2]}"
    run(node, "dockerd", "--http-proxy=http://u:hunter2@p")
    node.put({"/etc/crio/crio.conf": "[crio.runtime]\ndefault_env = ['A=hunter2']"})
    node.put({ETC: nvidia_spec().replace("void", "hunter2").replace("--link", "hunter2")})
    snapshot = node.snapshot()
    assert snapshot.extract("kubelet")["cgroup_driver"] == "systemd"
    assert "hunter2" not in json.dumps(snapshot.to_json())


@needs_shared
@pytest.mark.parametrize(
    ("name", "release", "driver"),
    [
        ("containerd-aks-gb200.toml", "1.7.27", "cgroupfs"),
        ("containerd1-eks.toml", "1.7.27", "systemd"),
        ("containerd2-eks-v3.toml", "2.1.4", "systemd"),
    ],
)
def test_the_configurations_of_cloud_images_pass(name, release, driver):
    node = Nvidia(1)
    containerd(node, release)
    text = (SHARED / "corpus/container-runtime" / name).read_text()
    node.put({"/etc/containerd/config.toml": text.replace("/run/foo/foo.sock", "/run/containerd/containerd.sock")})
    kubelet(node, driver=driver)
    result = worst(audited(node, only=[RULE]), RULE)
    assert result.status == "pass"
    assert driver in result.message
