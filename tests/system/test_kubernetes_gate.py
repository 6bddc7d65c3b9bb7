"""The manifest on real kubelets, with the scheduler and RBAC. Only the nodes' GPUs are simulated."""

import subprocess

import pytest

from tests.support import manual
from tests.support.helpers import ROOT, require
from tests.support.lab.cluster import HEALTHY_RULES, IMAGE
from tests.support.manifests import manifest

STARTUP = "gpupolicy/startup"
HOLD = "gpupolicy/noncompliant"
LINUX = {"kubernetes.io/os": "linux"}
POLICY = "gpus: {count: 2, ecc: enabled}"


def install(cluster, *options, policy=POLICY):
    text = manifest(cluster.folder, "--interval=5", f"--only={HEALTHY_RULES}", *options, policy=policy, image=IMAGE)
    (cluster.folder / "gpupolicy.yaml").write_text(text)
    cluster.kubectl("apply", "-f", cluster.folder / "gpupolicy.yaml")


def state(cluster, name):
    """Return the reason of a node's condition, and the keys of its taints."""
    node = cluster.get("node", name)
    reasons = [entry["reason"] for entry in node["status"]["conditions"] if entry["type"] == "GPUPolicyViolated"]
    return (*reasons, *(taint["key"] for taint in node["spec"].get("taints", ())))


def wait_for_state(cluster, name, *expected):
    cluster.wait_for(lambda: state(cluster, name) == expected, f"{name} to be {expected}")


def start_job(cluster, name):
    container = {"name": "job", "image": IMAGE, "command": ["sleep", "3600"]}
    spec = {"containers": [container], "tolerations": [{"key": "site", "operator": "Exists"}]}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def wait_until_running(cluster, name):
    cluster.wait_for(lambda: cluster.get("pod", name)["status"]["phase"] == "Running", f"{name} to run")


def assert_kept_off_by_a_taint(cluster, name):
    [condition] = cluster.wait_for(lambda: cluster.get("pod", name)["status"]["conditions"], "the scheduler")
    assert (condition["type"], condition["status"]) == ("PodScheduled", "False")
    assert "untolerated taint" in condition["message"]


def metrics(cluster, name):
    [pod] = cluster.get("pods", "--namespace=gpupolicy", f"--field-selector=spec.nodeName={name}")["items"]
    return cluster.run("curl", "--silent", "--fail", f"http://{pod['status']['podIP']}:9657/metrics")


def events(cluster, name):
    found = cluster.get("events", f"--field-selector=involvedObject.name={name},source=gpupolicy")["items"]
    found.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
    return [event["reason"] for event in found]


def test_a_node_from_its_start_through_a_fault_to_its_recovery(cluster):
    hold = "status-taint.cluster-autoscaler.kubernetes.io/gpupolicy"
    node = cluster.add_node("gpu1", taints=["site=a:NoSchedule", f"{STARTUP}:NoSchedule"])
    node.disable_ecc()
    start_job(cluster, "first")
    install(cluster, "--taint", f"--hold-taint={hold}")

    wait_for_state(cluster, "gpu1", "NonCompliant", "site", STARTUP)
    assert_kept_off_by_a_taint(cluster, "first")
    node.mend()
    wait_for_state(cluster, "gpu1", "Compliant", "site")
    wait_until_running(cluster, "first")

    node.garble_smi()
    wait_for_state(cluster, "gpu1", "AuditIncomplete", "site")
    node.add_ecc_error()
    wait_for_state(cluster, "gpu1", "NonCompliant", "site", hold)
    start_job(cluster, "second")
    assert_kept_off_by_a_taint(cluster, "second")
    assert "FAIL gpu.ecc 0000:" in cluster.kubectl("describe", "node", "gpu1")
    held = 'gpupolicy_node_held_back{host="gpu1",why="failed"} 1'
    cluster.wait_for(lambda: held in metrics(cluster, "gpu1"), "the metrics")
    subprocess.run([require("promtool"), "check", "metrics"], input=metrics(cluster, "gpu1"), text=True, check=True)

    node.mend()
    wait_for_state(cluster, "gpu1", "Compliant", "site")
    wait_until_running(cluster, "second")
    first = cluster.get("pod", "first")
    assert "deletionTimestamp" not in first["metadata"]
    assert first["status"]["containerStatuses"][0]["restartCount"] == 0
    cluster.kubectl("--namespace=gpupolicy", "rollout", "status", "daemonset/gpupolicy", "--timeout=120s")
    assert events(cluster, "gpu1") == [
        *("NonCompliant", "Compliant", "NodeAdmitted", "AuditIncomplete"),
        *("NonCompliant", "NodeHeldBack", "Compliant", "NodeReleased"),
    ]
    assert cluster.get("validatingadmissionpolicy", "gpupolicy")["status"].get("typeChecking", {}) == {}


def run_block_of_the_manual(cluster, containing):
    [block] = [block for block in manual.blocks("sh", [ROOT / "docs/kubernetes.md"]) if containing in block]
    return cluster.run("sh", "-c", f"cd {cluster.folder}\n{block}")


@pytest.mark.long
def test_a_policy_that_fails_everywhere_stops_at_the_limit(cluster):
    names = ("gpu1", "gpu2", "gpu3")

    def wait_for_states(*expected):
        cluster.wait_for(lambda: sorted(state(cluster, name) for name in names) == sorted(expected), expected)

    cluster.add_nodes(*names)
    install(cluster, "--taint", "--max-held=34%")
    wait_for_states(*[("Compliant",)] * 3)

    install(cluster, "--taint", "--max-held=34%", policy="gpus: {count: 8}")
    wait_for_states(("NonCompliant", HOLD), ("HoldLimitReached",), ("HoldLimitReached",))
    assert sum(events(cluster, name).count("NodeHeldBack") for name in names) == 1
    start_job(cluster, "job")
    wait_until_running(cluster, "job")
    spared = cluster.get("pod", "job")["spec"]["nodeName"]
    assert events(cluster, spared) == ["Compliant", "HoldLimitReached"]
    assert f'gpupolicy_node_hold_limit_reached{{host="{spared}"}} 1' in metrics(cluster, spared)
    assert run_block_of_the_manual(cluster, "custom-columns").count("the limit is reached") == 2

    # A node without a kubelet would block a rolling update.
    cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "dead", "labels": LINUX}})
    install(cluster, policy="gpus: {count: 8}")
    wait_for_states(*[("NonCompliant",)] * 3)
    install(cluster)
    wait_for_states(*[("Compliant",)] * 3)

    cluster.kubectl("delete", "node", "dead")
    cluster.kubectl("--namespace=gpupolicy", "delete", "daemonset", "gpupolicy", "--cascade=foreground")
    wait_for_states(*[("AgentStopped",)] * 3)

    cluster.kubectl("taint", "node", "gpu2", f"{STARTUP}:NoSchedule")
    cluster.kubectl("taint", "node", "gpu3", f"{STARTUP}:NoSchedule")
    run_block_of_the_manual(cluster, "kubectl delete")
    assert [state(cluster, name) for name in names] == [(), (), ()]
