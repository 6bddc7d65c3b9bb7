"""`--transport kubernetes` against a real API server. No kubelet runs, so the tests write each pod's status."""

import json
import os
import shlex
import subprocess
import sys
import time

import pytest

from tests.support import manual
from tests.support.helpers import ROOT, require, validator
from tests.support.kubernetes_transport import (
    NAMESPACE,
    USER,
    documented_rights,
    errors_by_host,
    kubectl_that,
    write_kubeconfig,
)
from tests.support.servers import api_server

AUDIT = ("audit", "--transport", "kubernetes", "--format", "json")


def container(**state):
    return {"containerStatuses": [{"name": "probe", "state": state}]}


# What each Node's kubelet reports, and a part of the reason that the audit must give.
POD_FAULTS = {
    "no-image": (container(waiting={"reason": "ErrImagePull", "message": "not found"}), "cannot pull the image"),
    "evicted": ({"phase": "Failed", "reason": "Evicted", "message": "low on memory"}, "Evicted: low on memory"),
    "full": ({"phase": "Failed", "reason": "OutOfpods"}, "rejected or evicted the pod: OutOfpods"),
    "no-log": (container(terminated={"exitCode": 0, "reason": "Completed"}), "log cannot be read: kubectl: "),
}


def node(name, pool, ready="True", system="linux"):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"pool": pool}},
        "status": {
            "conditions": [{"type": "Ready", "status": ready, "message": "Kubelet stopped posting node status."}],
            "nodeInfo": {"operatingSystem": system},
        },
    }


def namespaced(kind, name, namespace=NAMESPACE, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


class Lab:
    def __init__(self, server):
        self.server = server
        self.kubeconfig = write_kubeconfig(server.folder / "kubeconfig", server.folder / "auditor")

    def create(self, *objects):
        listing = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.server.kubectl("create", "--validate=false", "--filename=-", stdin=json.dumps(listing))

    def start(self, *words, kubeconfig=None, tools=None):
        """Start gpupolicy as the user with the documented rights. `tools` is a folder with another kubectl."""
        variables = {
            "PATH": f"{tools or os.path.dirname(require('kubectl'))}:{os.environ['PATH']}",
            "KUBECONFIG": str(kubeconfig or self.kubeconfig),
            "KUBECACHEDIR": str(self.server.folder / "cache"),
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-m", "gpupolicy", *words], env=os.environ | variables, text=True, **pipes
        )

    def run(self, *words, **options):
        return finish(self.start(*words, **options))

    def wait_for_pods(self, count):
        deadline = time.monotonic() + 120
        while len(pods := self.server.get("pods", "--namespace", NAMESPACE)["items"]) < count:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        return pods

    def set_status(self, pod, status):
        words = ("--namespace", NAMESPACE, "--subresource=status", "--type=merge")
        self.server.kubectl("patch", "pod", pod["metadata"]["name"], *words, "-p", json.dumps({"status": status}))

    def left_over(self):
        found = self.server.get("jobs,configmaps,pods", "--all-namespaces", "--selector=gpupolicy/run")
        return sorted(item["kind"] for item in found["items"])


def finish(process):
    stdout, stderr = process.communicate(timeout=200)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with api_server.running(tmp_path_factory.mktemp("api")) as server:
        lab = Lab(server)
        nodes = [node(name, "ready") for name in (*POD_FAULTS, "deleted")]
        nodes += [node("gpu01.site", "gpu", ready="Unknown"), node("windows", "other", system="windows")]
        lab.create(*documented_rights(), namespaced("ServiceAccount", "default"), *nodes)
        yield lab


def test_every_node_is_accounted_for(lab):
    process = lab.start(*AUDIT)
    for pod in lab.wait_for_pods(len(POD_FAULTS) + 1):
        if pod["spec"]["nodeName"] == "deleted":
            lab.server.kubectl("delete", "pod", pod["metadata"]["name"], "--namespace", NAMESPACE, "--force")
        else:
            lab.set_status(pod, POD_FAULTS[pod["spec"]["nodeName"]][0])
    done = finish(process)

    assert (done.returncode, done.stderr) == (3, "")
    expected = {name: reason for name, (_, reason) in POD_FAULTS.items()}
    expected |= {"deleted": "was deleted", "gpu01.site": "NotReady: Kubelet stopped", "windows": "runs windows"}
    errors = errors_by_host(done.stdout)
    assert errors.keys() == expected.keys()
    for name, reason in expected.items():
        assert reason in errors[name]
    validator("report").validate(json.loads(done.stdout))
    assert lab.left_over() == []


def test_named_hosts_are_matched_to_nodes_and_a_selector_narrows_them(lab):
    done = lab.run(*AUDIT, "--hosts", "gpu01,windows,gpu02", "--node-selector", "pool in (gpu)")
    assert errors_by_host(done.stdout) == {
        "gpu01": "its Node is NotReady: Kubelet stopped posting node status.",
        "gpu02": "the cluster has no such Node",
    }
    scope = json.loads(done.stdout)["scope"]
    assert (scope["transport"], scope["limit"]) == ("kubernetes", "pool in (gpu)")


def test_the_manuals_examples_run(lab):
    [block] = manual.blocks("shell", [ROOT / "docs/fleets.md"])
    examples = [
        example for example in manual.invocations(block) if "--node-selector" in example or "--hosts" in example
    ]
    audit, facts = (lab.run(*shlex.split(example)) for example in examples)
    assert (audit.returncode, facts.returncode) == (3, 3)
    assert "the cluster's Nodes, live; over kubernetes; limited to pool=gpu" in " ".join(audit.stdout.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--node-selector", "pool=none"], "no Node matches pool=none"),
        (["--node-selector", "pool=ready", "--hosts", "gpu01,gpu02"], "none of the hosts"),
        (["--node-selector", "pool in"], "cannot list the Nodes: kubectl: "),
        (["--namespace", "default"], "you need the rights to create"),
    ],
)
def test_a_run_that_can_read_no_node_is_refused(lab, words, message):
    done = lab.run(*AUDIT, *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_refused_collect_says_why_and_keeps_the_old_snapshots(lab, tmp_path):
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    strict = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict", "labels": labels}}
    lab.create(strict, namespaced("ServiceAccount", "default", "strict"))
    (tmp_path / "windows.json.gz").write_text("last night")
    collect = ("collect", "--transport", "kubernetes", "-o", tmp_path, "--namespace")

    missing = lab.run(*collect, "missing", kubeconfig=lab.server.folder / "kubeconfig")
    refused = lab.run(*collect, "strict", kubeconfig=lab.server.folder / "kubeconfig")

    assert (missing.returncode, refused.returncode) == (2, 2)
    assert "Create the namespace" in missing.stderr
    assert 'violates PodSecurity "baseline:latest"' in refused.stderr
    assert "enforce=privileged" in refused.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"windows.json.gz": "last night"}
    assert lab.left_over() == []


def test_a_cluster_that_does_not_answer_is_refused(lab):
    kubeconfig = lab.kubeconfig.with_name("wrong-port")
    kubeconfig.write_text(lab.kubeconfig.read_text().replace(":6443", ":6444"))
    done = lab.run(*AUDIT, kubeconfig=kubeconfig)
    assert done.returncode == 2
    assert "127.0.0.1:6444" in done.stderr


def test_a_refused_pod_costs_only_its_node(lab):
    lab.create(namespaced("ResourceQuota", "one", spec={"hard": {"pods": "1"}}))
    try:
        used = json.dumps({"status": {"hard": {"pods": "1"}, "used": {"pods": "0"}}})
        words = ("--namespace", NAMESPACE, "--subresource=status", "--type=merge")
        lab.server.kubectl("patch", "quota", "one", *words, "-p", used)
        process = lab.start(*AUDIT, "--hosts", "evicted,full,no-log")
        lab.set_status(lab.wait_for_pods(1)[0], POD_FAULTS["evicted"][0])
        errors = errors_by_host(finish(process).stdout)
    finally:
        lab.server.kubectl("delete", "quota", "one", "--namespace", NAMESPACE)
    assert "Evicted" in errors["evicted"]
    assert "its pod was refused" in errors["full"]
    assert "exceeded quota" in errors["full"]
    assert errors["full"] == errors["no-log"]


@pytest.mark.parametrize(
    ("pattern", "action", "exit_code"),
    [
        ("'get pods'*", "kill -INT $PPID", 3),
        ("'get pods'*", "kill -TERM $PPID", 3),
        ("create*json*", "kill -TERM $PPID; sleep 0.3", 3),
        ("create*output=name*", "kill -INT $PPID; sleep 0.3", 3),
        ("create*output=name*|delete*", "kill -INT $PPID; sleep 0.3", 130),
    ],
    ids=["Ctrl-C", "SIGTERM", "while the Job is made", "while the pods are made", "Ctrl-C again and again"],
)
def test_a_signal_leaves_nothing_behind(lab, tmp_path, pattern, action, exit_code):
    done = lab.run(*AUDIT, "--node-selector", "pool=ready", tools=kubectl_that(tmp_path, pattern, action))
    assert (done.returncode, done.stderr) == (exit_code, "")
    if exit_code == 3:
        assert set(errors_by_host(done.stdout).values()) == {"the run was interrupted before it answered"}
    assert lab.left_over() == []


def test_one_run_leaves_another_alone(lab):
    first = lab.start(*AUDIT, "--hosts", "full")
    [pod] = lab.wait_for_pods(1)
    second = lab.start(*AUDIT, "--hosts", "full")
    lab.wait_for_pods(2)
    second.terminate()
    assert "interrupted" in errors_by_host(finish(second).stdout)["full"]
    assert lab.left_over() == ["ConfigMap", "Job", "Pod"]
    lab.set_status(pod, POD_FAULTS["full"][0])
    assert "OutOfpods" in errors_by_host(finish(first).stdout)["full"]


def test_when_the_cluster_is_lost_the_command_that_cleans_up_is_printed(lab, tmp_path):
    tools = kubectl_that(tmp_path, "'get pods'*|delete*", 'set -- "$@" --server=https://127.0.0.1:6444')
    done = lab.run(*AUDIT, "--hosts", "full", tools=tools)

    assert done.returncode == 3
    assert "its pod cannot be watched" in errors_by_host(done.stdout)["full"]
    assert lab.left_over() == ["ConfigMap", "Job", "Pod"]
    for command in done.stderr.partition("To remove them now, run: ")[2].split("; "):
        lab.server.kubectl(f"--as={USER}", *shlex.split(command)[1:])
    assert lab.left_over() == []
