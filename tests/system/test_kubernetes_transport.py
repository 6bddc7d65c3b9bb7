"""`--transport kubernetes` on real kubelets, as a user with exactly the rights that the manual gives."""

import json
import subprocess

import pytest
import yaml

from tests.support.helpers import ROOT, cli
from tests.support.kubernetes_transport import (
    NAMESPACE,
    documented_rights,
    errors_by_host,
    kubectl_that,
    write_kubeconfig,
)
from tests.support.lab.cluster import IMAGE
from tests.support.nodes.nvml_library import build_nvml_library

pytestmark = pytest.mark.long

POLICY = """
scheduler: kubernetes
host: {mounts: [/, /var/lib/kubelet, /probe]}
smoke:
  - {id: name, run: [cat, /etc/only-on-the-node]}
"""
# These read what the machine below the lab is doing at the moment.
OF_THE_MOMENT = ("host.memory", "host.disk", "host.load", "host.cpu")


class Auditor:
    def __init__(self, cluster, folder):
        self.cluster = cluster
        self.kubeconfig = write_kubeconfig(cluster.folder / "admin.kubeconfig", folder / "auditor")
        cluster.apply(*documented_rights())
        cluster.wait_for(lambda: cluster.get("serviceaccount", "default", "-n", NAMESPACE), "the namespace")

    def command(self, *words, image=IMAGE, tools=None):
        """Return the command that runs gpupolicy with the transport. `tools` is a folder with another kubectl."""
        variables = [f"KUBECONFIG={self.kubeconfig}"]
        if tools:
            variables.append(f"PATH={tools}:{ROOT}/.venv/bin")
        transport = ("--transport", "kubernetes", "--container-image", image, "--timeout", "120")
        return self.cluster.command("env", *variables, "gpupolicy", *words, *transport)

    def run(self, *words, **options):
        done = subprocess.run(self.command(*words, **options), capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1, 3), done.stderr
        return done

    def objects(self):
        return self.cluster.get("jobs,configmaps,pods", "-n", NAMESPACE, "--selector=gpupolicy/run")["items"]


def results_of(report_text, host):
    [found] = [each for each in json.loads(report_text)["hosts"] if each["host"] == host]
    assert found["error"] is None
    return found["results"]


def statuses(report_text, host, rule):
    return {result["status"] for result in results_of(report_text, host) if result["rule"] == rule}


def comparable(results):
    """Return the results that two audits of one node must share. Only the transport asks the scheduler."""
    kept = []
    for result in results:
        if not result["rule"].startswith((*OF_THE_MOMENT, "scheduler.", "smoke.")):
            kept.append(result)
    return kept


def test_one_command_audits_a_cluster_as_an_audit_on_each_node_would(cluster, tmp_path):
    healthy, broken = cluster.add_nodes("gpu1", "gpu2", taints=["site/repair:NoExecute"])
    broken.disable_ecc()
    healthy.write("/etc/only-on-the-node", "gpu1")
    cluster.kubectl("cordon", "gpu2")
    offer = json.dumps({"status": {"capacity": {"nvidia.com/gpu": "2"}}})
    cluster.kubectl("patch", "node", "gpu1", "--subresource=status", "--type=merge", "-p", offer)
    cluster.wait_for(lambda: cluster.get("node", "gpu1")["status"]["allocatable"]["nvidia.com/gpu"], "the GPUs")
    cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu3"}})
    policy = tmp_path / "policy.yaml"
    policy.write_text(POLICY + "gpus: {ecc: true}")
    auditor = Auditor(cluster, tmp_path)

    done = auditor.run("audit", "-p", policy, "--smoke", "--format", "json")

    assert (done.returncode, done.stderr) == (1, "")
    assert "NotReady" in errors_by_host(done.stdout)["gpu3"]
    for rule in ("gpu.ecc", "scheduler.gpus", "smoke.name"):
        assert statuses(done.stdout, "gpu1", rule) == {"pass"}
        assert "fail" in statuses(done.stdout, "gpu2", rule)
    assert auditor.objects() == []

    script = cli("probe", "-p", policy).stdout
    for node in (healthy, broken):
        node.write("/root/probe.py", script)
        (tmp_path / "node.log").write_text(node.sh("python3 -I -S /root/probe.py"))
        direct = cli("audit", "-p", policy, "--snapshots", tmp_path / "node.log", "--format", "json")
        expected = comparable(results_of(direct.stdout, node.name))
        assert {"host.mounts", "security.mining", "gpu.ecc"} <= {result["rule"] for result in expected}
        assert comparable(results_of(done.stdout, node.name)) == expected

    # A collect without a policy can still answer scheduler.gpus later.
    auditor.run("collect", "--hosts", "gpu1", "-o", tmp_path / "saved")
    replay = cli("audit", "-p", policy, "--snapshots", tmp_path / "saved", "--format", "json")
    assert statuses(replay.stdout, "gpu1", "scheduler.gpus") == {"pass"}

    for command in ("facts", "init"):
        assert "H100" in auditor.run(command, "--hosts", "gpu2").stdout, command
    assert "1 host with nothing to repair" in auditor.run("ticket", "--hosts", "gpu1").stdout
    assert "gpu2" in auditor.run("outliers", "--format", "json").stdout

    # The image's Python loads the node's NVML, whose stand-in reports 312.5 W.
    build_nvml_library(healthy.folder, '#include "nvml.c"', {"INIT": 0})
    healthy.sh("cp /lab/libnvidia-ml.so.1 /usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1")
    energy = auditor.run("energy", "--duration", "1", "--hosts", "gpu1", "--format", "json")
    assert "312.5" in energy.stdout


def test_a_node_whose_pod_gives_no_snapshot_is_not_assessed(cluster, tmp_path):
    node = cluster.add_node("gpu1")
    auditor = Auditor(cluster, tmp_path)

    def why_not_assessed(**options):
        done = auditor.run("audit", "--format", "json", **options)
        assert done.returncode == 3
        assert auditor.objects() == []
        return errors_by_host(done.stdout)["gpu1"]

    assert "cannot pull the image" in why_not_assessed(image=f"{IMAGE}-missing")
    assert "cut short" in why_not_assessed(tools=kubectl_that(tmp_path, "logs*", 'set -- "$@" --limit-bytes=2000'))
    node.sh("rm -f /etc/os-release /usr/lib/os-release")  # without them, its root looks like that of a pod's sandbox
    assert why_not_assessed().startswith("the probe did not run: --enter-host: ")


def test_what_an_interrupted_or_a_killed_run_made_is_removed(cluster, tmp_path):
    node = cluster.add_node("gpu1")
    node.hang_smi()
    auditor = Auditor(cluster, tmp_path)

    def probe_runs():
        return "--enter-host" in node.sh("cat /proc/[0-9]*/cmdline 2>/dev/null || true")

    with subprocess.Popen(auditor.command("audit"), stdout=subprocess.DEVNULL) as interrupted:
        cluster.wait_for(probe_runs, "the probe to start")
        interrupted.terminate()
    assert interrupted.returncode == 3
    assert auditor.objects() == []
    cluster.wait_for(lambda: not probe_runs(), "the probe to be stopped", timeout_s=90)  # before its own --timeout

    with subprocess.Popen(auditor.command("audit"), stdout=subprocess.DEVNULL) as killed:
        cluster.wait_for(probe_runs, "the probe to start")
        killed.kill()
    job, *others = auditor.objects()
    assert [each["kind"] for each in others] == ["ConfigMap", "Pod"]
    # Only the wait is shortened. The cluster's controllers do the rest.
    sooner = json.dumps({"spec": {"activeDeadlineSeconds": 10}})
    cluster.kubectl("patch", "job", job["metadata"]["name"], "-n", NAMESPACE, "-p", sooner)
    cluster.wait_for(lambda: not auditor.objects(), "the cluster to remove the objects")


def test_the_manifest_for_sites_without_the_transport(cluster, tmp_path):
    cluster.add_node("gpu1")
    cli("probe", "-o", tmp_path / "probe.py")
    daemon_set = yaml.safe_load((ROOT / "kubernetes/probe.yaml").read_text())
    daemon_set["spec"]["template"]["spec"]["containers"][0]["image"] = IMAGE
    cluster.kubectl("create", "configmap", "gpupolicy-probe", "--from-file", tmp_path / "probe.py")
    cluster.apply(daemon_set)
    cluster.kubectl("rollout", "status", "daemonset/gpupolicy-probe", "--timeout", "5m")
    log = cluster.kubectl("logs", "-l", "app.kubernetes.io/name=gpupolicy-probe", "--tail=-1")
    (tmp_path / "nodes.log").write_text(log)

    done = cli("audit", "--snapshots", tmp_path / "nodes.log", "--hosts", "gpu1", "--format", "json")
    assert statuses(done.stdout, "gpu1", "gpu.ecc") == {"pass"}
