"""A rollout's Kubernetes drain, with real kubelets, controllers and pods. The change to the host is made up."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.lab.cluster import IMAGE

UNTIL_STOPPED = "trap 'exit 0' TERM; sleep 3600 & wait"
UNTIL_TOLD = "until [ -e /node/finish ]; do sleep 0.2; done"


def workload(kind, name, script, **pod_fields):
    container = {
        "name": name,
        "image": IMAGE,
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "node", "mountPath": "/node"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "node", "hostPath": {"path": "/srv"}}], **pod_fields}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    if kind == "Job":
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": name}, "spec": {"template": template}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def running(cluster, app):
    """Return the name of an app's running pod, by node."""
    pods = cluster.get("pods", f"--selector=app={app}", "--field-selector=status.phase=Running")["items"]
    return {pod["spec"]["nodeName"]: pod["metadata"]["name"] for pod in pods}


def roll(cluster, timeout_s, *during_the_change):
    """Roll gpu1. Return its last step, the reason for that step, and whether it was changed."""
    command = [sys.executable, "-m", "tests.support.servers.rollout", "kubernetes", "gpu1", timeout_s, ""]
    return json.loads(cluster.run(*command, *during_the_change))


def is_cordoned(cluster):
    return cluster.get("node", "gpu1")["spec"].get("unschedulable", False)


def wait_for_budget(cluster, **expected):
    cluster.wait_for(lambda: expected.items() <= cluster.get("pdb", "serve")["status"].items(), f"a budget {expected}")


def test_a_drain_moves_a_service_and_leaves_a_job_and_a_daemon_alone(cluster, tmp_path):
    gpu1, _ = cluster.add_nodes("gpu1", "gpu2")
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "serve"}}}
    cluster.kubectl("cordon", "gpu2")  # so that the work starts on gpu1
    cluster.apply(
        workload("Deployment", "serve", UNTIL_STOPPED),
        workload("DaemonSet", "daemon", UNTIL_STOPPED),
        workload("Job", "train", UNTIL_TOLD, restartPolicy="Never"),
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "serve"}, "spec": budget},
    )
    serve = cluster.wait_for(lambda: running(cluster, "serve")["gpu1"], "the service")
    train = cluster.wait_for(lambda: running(cluster, "train")["gpu1"], "the job")
    daemon = cluster.wait_for(lambda: running(cluster, "daemon")["gpu1"], "the daemon")
    cluster.kubectl("uncordon", "gpu2")

    # The budget keeps the service's only pod where it is.
    wait_for_budget(cluster, currentHealthy=1, disruptionsAllowed=0)
    step, why, was_changed = roll(cluster, 1)
    assert (step, was_changed) == ("skipped", False)
    assert f"pod default/{serve}: Cannot evict pod as it would violate the pod's disruption budget" in why
    assert running(cluster, "serve") == {"gpu1": serve}
    assert not is_cordoned(cluster)

    # With a wider budget the service moves, but the job still holds the node.
    cluster.kubectl("patch", "pdb", "serve", "--type=merge", '--patch={"spec": {"minAvailable": 0}}')
    wait_for_budget(cluster, disruptionsAllowed=1)
    with ThreadPoolExecutor() as pool:
        seen = tmp_path / "during the change"
        rollout = pool.submit(roll, cluster, 240, "sh", "-c", 'kubectl get node/gpu1 --no-headers >"$0"', seen)
        cluster.wait_for(lambda: list(running(cluster, "serve")) == ["gpu2"], "the service to move")
        assert is_cordoned(cluster)
        assert running(cluster, "train") == {"gpu1": train}
        assert not seen.exists()

        # The job ends by itself, and only then is the node changed.
        gpu1.write("/srv/finish", "")
        assert rollout.result() == ["done", None, True]
    assert "SchedulingDisabled" in seen.read_text()
    assert cluster.get("pod", train)["status"]["phase"] == "Succeeded"
    assert running(cluster, "daemon")["gpu1"] == daemon
    assert not is_cordoned(cluster)
