"""The drains under the state machine: a real Slurm, a real Kubernetes API server, and commands. Hosts are made up."""

import json
import sys

import pytest
import yaml

from gpupolicy.model.policy import DrainCommands
from gpupolicy.rollout.drains.commands import Commands
from tests.support.helpers import ROOT
from tests.support.servers import KUBERNETES, SLURM, inside
from tests.support.servers.rollout import roll

ROLL = f"PYTHONPATH={ROOT} {sys.executable} -m tests.support.servers.rollout"


def outcome(folder, name):
    return json.loads((folder / name).read_text())


def test_slurm(tmp_path):
    state = "sinfo -h -n n1 -o '%T %E'"
    script = f"""
        sbatch -o /dev/null --wrap 'until [ -e {tmp_path}/end ]; do sleep 0.2; done; touch {tmp_path}/survived'
        await allocated
        {ROLL} slurm n1.example 3 >busy; await allocated; {state} >states; squeue -h -o %T >>states
        scontrol suspend 1; SQUEUE_USERS=nobody {ROLL} slurm n1 1 >suspended; scontrol resume 1

        {ROLL} slurm n1 60 >patient & await draining; {state} >>states; touch end; wait $!
        await idle

        scontrol update nodename=n1 state=drain reason='ADMIN SHUTDOWN'
        {ROLL} slurm n1 1 >admin; {state} >>states
        scontrol update nodename=n1 state=resume; await idle
        {ROLL} slurm n1 9 '' scontrol update nodename=n1 state=drain reason='bad DIMM' >taken; {state} >>states
        scontrol update nodename=n1 state=resume; await idle
        {ROLL} slurm n1 9 xid >failed; {state} >>states
        {ROLL} slurm n9 1 >unknown
    """
    inside("slurm.sh", script, tmp_path, SLURM)
    assert outcome(tmp_path, "busy") == ["skipped", "it did not empty in time: Slurm is still draining it", False]
    assert outcome(tmp_path, "suspended") == ["skipped", "it did not empty in time: Slurm has job 1 on it", False]
    assert outcome(tmp_path, "patient") == ["done", None, True]
    assert (tmp_path / "survived").exists()
    assert outcome(tmp_path, "admin") == ["skipped", "Slurm has it as IDLE+DRAIN: ADMIN SHUTDOWN", False]
    assert outcome(tmp_path, "taken") == ["failed", "Slurm has it as IDLE+DRAIN: bad DIMM", True]
    assert outcome(tmp_path, "failed") == ["failed", "gpu.kernel_errors (0000:3b:00.0): Xid 79", True]
    assert outcome(tmp_path, "unknown") == ["skipped", "Slurm does not know it", False]
    assert (tmp_path / "states").read_text().splitlines() == [
        "allocated none",
        "RUNNING",
        "draining gpupolicy rollout 0123abcd (updating)",
        "drained ADMIN SHUTDOWN",
        "drained bad DIMM",
        "drained gpupolicy rollout 0123abcd (failed: gpu.kernel_errors [0000:3b:00.0]: Xid 79)",
    ]


def pod(name, node, owner, **resources):
    owners = [{"apiVersion": "apps/v1", "kind": owner, "name": "x", "uid": "1", "controller": True}]
    container = {"name": "c", "image": "none", "resources": resources}
    spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}, "ownerReferences": owners},
        "spec": spec,
    }


def test_kubernetes(tmp_path):
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "serve"}}}
    objects = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
        *(
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"k{number}.cluster", "labels": {"a": "b"}}}
            for number in (1, 2, 3)
        ),
        pod("serve", "k1.cluster", "ReplicaSet"),
        pod("agent", "k1.cluster", "DaemonSet"),
        pod("train", "k2.cluster", "Job"),
        pod("idle", "k2.cluster", "DaemonSet", limits={"nvidia.com/gpu": 1}),
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "serve"}, "spec": budget},
    ]
    (tmp_path / "objects.yaml").write_text(yaml.safe_dump_all(objects))
    running = json.dumps({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
    # No controller manager runs, so the budget's status is written as it would write it.
    counted = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}
    allow = "kubectl patch pdb serve --subresource=status --type=merge -p"
    script = f"""
        kubectl create -f objects.yaml
        kubectl patch pod serve --subresource=status --type=merge -p '{running}'
        {allow} '{json.dumps({"status": counted | {"disruptionsAllowed": 0}})}'
        {ROLL} kubernetes k1 1 >blocked; kubectl get pod serve
        {allow} '{json.dumps({"status": {"disruptionsAllowed": 1}})}'
        {ROLL} kubernetes k1 60 >allowed
        {ROLL} kubernetes k2 1 >job
        {ROLL} kubernetes k3 9 '' sh -c 'kubectl uncordon k3.cluster; kubectl cordon k3.cluster' >taken
        {ROLL} kubernetes k3 9 >admin
        {ROLL} kubernetes k1 9 xid >failed
        kubectl get pods -o name >pods; kubectl get nodes -o json >nodes
    """
    inside("kubernetes.sh", script, tmp_path, KUBERNETES)
    step, why, touched = outcome(tmp_path, "blocked")
    assert step == "skipped"
    assert touched is False
    assert "pod default/serve" in why
    assert "disruption budget" in why
    assert outcome(tmp_path, "allowed") == ["done", None, True]
    why = outcome(tmp_path, "job")[1]
    assert "default/train is a job" in why
    assert "default/idle belongs to the node, and holds an accelerator" in why
    assert outcome(tmp_path, "taken") == ["failed", "somebody else has cordoned it", True]
    assert outcome(tmp_path, "admin") == ["skipped", "somebody else has cordoned it", False]
    assert (tmp_path / "pods").read_text().split() == ["pod/agent", "pod/idle", "pod/train"]
    k1, k2, _ = nodes = outcome(tmp_path, "nodes")["items"]
    assert [node["spec"].get("unschedulable") for node in nodes] == [True, None, True]
    assert "Xid 79" in k1["metadata"]["annotations"]["gpupolicy/reason"]
    assert not k2["metadata"].get("annotations")


@pytest.mark.parametrize(
    ("drain", "trait", "step", "calls"),
    [
        ("true", "", "done", ["drain gpupolicy: updating", "release"]),
        ("sleep 600", "", "skipped", ["drain gpupolicy: updating", "release"]),
        ("echo no such node >&2; false", "", "failed", ["drain gpupolicy: updating", "drain gpupolicy: failed: its"]),
        ("true", "xid", "failed", ["drain gpupolicy: updating", "drain gpupolicy: failed: gpu.kernel_errors 0000"]),
    ],
)
def test_commands(tmp_path, drain, trait, step, calls):
    host = "a b;$(x){reason}"
    log = tmp_path / "log"
    commands = DrainCommands(
        ("sh", "-c", f'echo "$0 drain $1" >>{log}; {drain}', "{host}", "{reason}"),
        ("sh", "-c", f'echo "$0 release" >>{log}', "{host}"),
    )
    timeout_s = 60
    if step == "skipped":
        timeout_s = 2
    last_step, _, _ = roll(Commands(commands), host, timeout_s, trait)
    assert last_step == step
    for line, call in zip(log.read_text().splitlines(), calls, strict=True):
        assert line.startswith(f"{host} {call}")
