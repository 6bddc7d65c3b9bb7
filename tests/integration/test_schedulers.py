"""A real Slurm and a real Kubernetes API server."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import yaml

from gpupolicy.collector.inventory import Host
from gpupolicy.collector.transports import slurm
from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.storage.answers import Answer
from tests.support.cases.devices import mig, wants_reset
from tests.support.helpers import ROOT, cli, judge, policy, worst
from tests.support.nodes import Machine, Nvidia, amd, neuron
from tests.support.servers import KUBERNETES, SLURM, inside, need_root

# Asks the scheduler about saved nodes, as a live run would.
ANNOTATE = """
import json, sys
from gpupolicy.collector import schedulers
from gpupolicy.storage import saved_files, snapshots
for snapshot in schedulers.annotate(map(saved_files.load, sys.argv[2:]), [sys.argv[1]]):
    snapshots.save(snapshot, "asked")
"""


def prepare(folder, scheduler, **nodes):
    (folder / "asked").mkdir()
    (folder / "annotate.py").write_text(ANNOTATE)
    (folder / "policy.yaml").write_text(f"scheduler: {scheduler}")
    for name, node in nodes.items():
        (folder / f"{name}.json").write_text(json.dumps(replace(node.snapshot(), host=name).to_json()))
    return f"{sys.executable} annotate.py {scheduler} {' '.join(f'{name}.json' for name in nodes)}"


def offers(folder):
    run = cli(
        "audit", "-p", "policy.yaml", "--snapshots", "asked", "--only", "scheduler", "--format", "json", cwd=folder
    )
    return {
        host["host"]: (host["results"][0]["status"], host["results"][0]["observed"])
        for host in json.loads(run.stdout)["hosts"]
    }


def hosts_in(path):
    return {host["host"]: host for host in json.loads(path.read_text())["hosts"]}


def test_slurm(tmp_path):
    annotate = prepare(tmp_path, "slurm", n1=Nvidia(), n2=Nvidia(), n3=Nvidia(), n9=Nvidia())
    audit = "gpupolicy audit -p policy.yaml --transport slurm --format json --hosts"
    # Only the effective user is pretended, since an ordinary one could not read this checkout.
    as_user = (
        f"{sys.executable} -c 'import os; os.geteuid = lambda: 1; from gpupolicy.cli import main; main()' {audit[10:]}"
    )
    script = f"""
        {annotate}
        SLURM_JOB_ID=99 SLURM_NTASKS=4 SRUN_OUTPUT=/dev/null {as_user} n1 >idle.json || true
        await idle; sbatch -o /dev/null --wrap 'sleep 600'; await allocated
        {audit} 'n[1-3,9]' >busy.json || true
        {as_user} n1 >user.json || true
        squeue -h -o %T >jobs
    """
    inside("slurm.sh", script, tmp_path, SLURM)
    assert offers(tmp_path) == {
        "n1": ("pass", "2"),
        "n2": ("fail", "8"),
        "n3": ("fail", "0"),
        "n9": ("fail", "no such node"),
    }
    busy = hosts_in(tmp_path / "busy.json")
    assert busy["n1"]["error"] is None
    assert hosts_in(tmp_path / "idle.json")["n1"]["error"] is None
    assert [result["observed"] for result in busy["n1"]["results"] if result["rule"] == "scheduler.gpus"] == ["2"]
    assert busy["n2"]["error"].startswith("Slurm has it as down")
    assert busy["n3"]["error"]
    assert busy["n9"]["error"] == "Slurm does not know it"
    assert "only root can reach" in hosts_in(tmp_path / "user.json")["n1"]["error"]
    assert (tmp_path / "jobs").read_text() == "RUNNING\n"


def test_kubernetes(tmp_path):
    sliced, sick = Nvidia(), Nvidia()
    mig(sliced)
    wants_reset(sick)
    resources = {
        "whole": ({"nvidia.com/gpu": "2", "rdma/hca": "1k"}, {}),
        "shared": ({"nvidia.com/gpu": "8"}, {"nvidia.com/gpu.replicas": "4"}),
        "sliced": ({"nvidia.com/gpu": "0", "nvidia.com/mig-1g.10gb": "4", "nvidia.com/mig-3g.40gb": "2"}, {}),
        "sick": ({"nvidia.com/gpu": "2"}, {}),
        "cpx": ({"amd.com/gpu": "0"}, {}),
        "trn": ({"aws.amazon.com/neuron": "2", "aws.amazon.com/neuroncore": "16"}, {}),
    }
    nodes = {
        "whole": Nvidia(),
        "shared": Nvidia(),
        "sliced": sliced,
        "sick": sick,
        "cpx": amd(partitions=8),
        "trn": neuron(),
    }
    annotate = prepare(tmp_path, "kubernetes", **nodes)
    objects = [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": f"{name}.cluster", "labels": labels},
            "status": {"capacity": offer},
        }
        for name, (offer, labels) in resources.items()
    ]
    (tmp_path / "nodes.yaml").write_text(yaml.safe_dump_all(objects))
    script = f"""
        kubectl create -f nodes.yaml
        {annotate}
        gpupolicy probe -o probe.py
        kubectl create configmap gpupolicy-probe --from-file probe.py
        kubectl create --validate=strict -f {ROOT}/kubernetes/probe.yaml
        kubectl label node whole.cluster $(gpupolicy facts --snapshots whole.json --format labels)
        kubectl get node whole.cluster -o json >labelled.json
    """
    inside("kubernetes.sh", script, tmp_path, KUBERNETES)
    assert offers(tmp_path) == {
        **dict.fromkeys(("whole", "shared", "trn"), ("pass", "2")),
        "sliced": ("pass", "6"),
        "sick": ("fail", "2"),
        "cpx": ("fail", "0"),
    }
    labels = json.loads((tmp_path / "labelled.json").read_text())["metadata"]["labels"]
    wanted = {"gpu.model": "NVIDIA-H100-80GB-HBM3", "gpu.count": "2", "gpu.ecc": "true", "rdma.rate-gbps": "400"}
    assert {name: labels[f"gpupolicy.feature.node.kubernetes.io/{name}"] for name in wanted} == wanted


def test_the_logs_of_several_pods_replay(tmp_path):
    need_root()
    amd().write(tmp_path / "host")
    cli("probe", "-o", tmp_path / "probe.py")
    command = [sys.executable, "-I", "-S", "-B", "probe.py", "--chroot", "host", "--name"]
    logs = [subprocess.check_output([*command, name], cwd=tmp_path, text=True) for name in ("k1", "k2")]
    prefixed = (
        f"[pod/p{n}/probe] {text}" for n, log in enumerate([*logs, logs[0][:500]]) for text in log.splitlines(True)
    )
    (tmp_path / "pods.log").write_text("".join(prefixed))
    cli(
        "audit",
        "--snapshots",
        tmp_path / "pods.log",
        "--hosts",
        "k[1-3]",
        "--format",
        "json",
        "-o",
        tmp_path / "report.json",
    )
    found = hosts_in(tmp_path / "report.json")
    assert [len(found[name]["inventory"]["gpus"]) for name in ("k1", "k2")] == [2, 2]
    assert list(found) == ["k1", "k2", "k3"]
    assert found["k3"]["error"] == "there is no snapshot of it"


@pytest.mark.parametrize(
    ("gres", "status"), [("gpu:h100:1(S:0-1,3),gpu,shard:64", "pass"), ("(null)", "fail"), ("gpu:1K,gpu:a", "fail")]
)
def test_gres_spellings(gres, status):
    snapshot = Nvidia().snapshot()
    snapshot.evidence["extract"]["scheduler slurm"] = {"gres": gres}
    assert worst(judge(snapshot, policy("scheduler: slurm")), "scheduler.gpus").status == status


@pytest.mark.parametrize(
    ("name", "count", "replicas", "status"),
    [
        ("nvidia.com/gpu", "1k", "500", "pass"),
        ("nvidia.com/gpu.shared", "8", "4", "pass"),
        ("nvidia.com/gpu", "2", "0", "pass"),
        ("nvidia.com/gpu", "9", "4", "unknown"),
        ("nvidia.com/gpu.shared", "2", None, "unknown"),
    ],
)
def test_replicas(name, count, replicas, status):
    snapshot, labels = Nvidia().snapshot(), {"nvidia.com/gpu.replicas": replicas} if replicas else {}
    snapshot.evidence["extract"]["scheduler kubernetes"] = {"allocatable": {name: count}, "replicas": labels}
    assert worst(judge(snapshot, policy("scheduler: kubernetes")), "scheduler.gpus").status == status


def steps(monkeypatch, sinfo, user):
    """The srun commands for n1, and why it has no answer."""
    calls = []

    def run(argv, *_):
        calls.append(argv)
        return Answer(sinfo if argv[0] == "sinfo" else "", status=0)

    monkeypatch.setattr(slurm.process, "run", run)
    monkeypatch.setattr(slurm.os, "geteuid", lambda: user)
    trouble = dict(slurm.run(Fleet([Host("n1")], {})))["n1"].trouble
    return calls[1:], trouble


@pytest.mark.parametrize(
    ("partitions", "chosen"),
    [(["old inactive", "a up", "b up"], "a"), (["a up", "b* up"], "b"), (["a* drain", "b up"], "b")],
)
def test_a_partition_that_takes_jobs_is_chosen(monkeypatch, partitions, chosen):
    (argv,), _ = steps(monkeypatch, "".join(f"n1 idle {partition}\n" for partition in partitions), 1)
    assert f"--partition={chosen}" in argv
    assert "--export=PATH,LD_LIBRARY_PATH" in argv


@pytest.mark.parametrize("state", ["inval", "mixed-"])
def test_the_nodes_that_root_tries(monkeypatch, state):
    calls, trouble = steps(monkeypatch, f"n1 {state} gpu* up", 0)
    assert len(calls) == 1
    assert trouble is None


@pytest.mark.parametrize("state", ["reboot^", "drained*", "idle~"])
def test_the_nodes_that_root_does_not_try(monkeypatch, state):
    calls, trouble = steps(monkeypatch, f"n1 {state} gpu* up", 0)
    assert calls == []
    assert trouble == f"Slurm has it as {state}"


def test_a_scheduler_that_was_not_asked_or_cannot_be_is_unknown(tmp_path):
    assert worst(judge(Machine().snapshot(), policy("scheduler: slurm")), "scheduler.gpus").reason == "not_collected"
    (tmp_path / "policy.yaml").write_text("scheduler: slurm\nsecurity: {requests: disabled}")
    run = cli("audit", "-p", tmp_path / "policy.yaml", "--only", "scheduler", env={"PATH": str(tmp_path)})
    assert run.returncode == 3
    assert "cannot run scontrol" in run.stdout
