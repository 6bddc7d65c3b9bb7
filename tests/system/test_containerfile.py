"""The Containerfile, really built. No registry is reached, so its base is the lab's Debian."""

import json

import pytest

import gpupolicy
from tests.support.helpers import require
from tests.support.lab import run
from tests.support.lab.cluster import IMAGE, Cluster
from tests.support.lab.kubelet.images import SETTINGS, VENV

pytestmark = pytest.mark.long

RESTRICTED = {
    "runAsNonRoot": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
# Prints the modules that have no compiled copy.
UNCOMPILED = f"""
import importlib.util, os, pathlib
modules = list(pathlib.Path("{VENV}").glob("lib/*/site-packages/gpupolicy/**/*.py"))
assert modules
print([str(path) for path in modules if not os.path.exists(importlib.util.cache_from_source(path))])
"""


@pytest.fixture
def cluster(tmp_path):
    require("skopeo")
    cluster = Cluster(tmp_path)
    try:
        yield cluster.up(use_containerfile=True)
    finally:
        cluster.down()


def test_the_image_audits_in_a_restricted_pod(cluster):
    settings = json.loads(run("skopeo", "inspect", "--config", f"docker-archive:{cluster.images}/containerfile.tar"))
    assert {name: settings["config"][name] for name in SETTINGS} == SETTINGS
    assert "PIP_" not in json.dumps(settings)

    node = cluster.add_node("gpu1")
    node.add_ecc_error()
    node.write("/srv/probe.py", cluster.run("gpupolicy", "probe"))
    node.sh("python3 /srv/probe.py >/srv/snapshot.txt")
    starts = {
        "version": {"args": ["--version"]},
        "audit": {"args": ["audit", "--snapshots=/srv/snapshot.txt", "--only=gpu.ecc", "--format=line"]},
        "own": {"args": ["audit", "--only=security.mining", "--format=json"]},
        "policy": {"args": ["validate", "nvidia-h100"]},
        "uncompiled": {"command": ["python3", "-c", UNCOMPILED]},
    }
    common = {"image": IMAGE, "securityContext": RESTRICTED, "volumeMounts": [{"name": "srv", "mountPath": "/srv"}]}
    spec = {
        "restartPolicy": "Never",
        "containers": [{"name": name, **start, **common} for name, start in starts.items()],
        "volumes": [{"name": "srv", "hostPath": {"path": "/srv"}}],
    }
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "image"}, "spec": spec})
    cluster.wait_for(lambda: cluster.get("pod", "image")["status"]["phase"] in ("Succeeded", "Failed"), "the pod")

    logs = {name: cluster.kubectl("logs", "image", f"--container={name}") for name in starts}
    statuses = cluster.get("pod", "image")["status"]["containerStatuses"]
    exit_codes = {status["name"]: status["state"]["terminated"]["exitCode"] for status in statuses}
    assert logs["version"] == f"gpupolicy, version {gpupolicy.__version__}\n"
    assert "FAIL gpu.ecc" in logs["audit"]
    assert exit_codes["audit"] == 1
    assert {result["rule"] for result in json.loads(logs["own"])["hosts"][0]["results"]} == {"security.mining"}
    assert exit_codes["policy"] == 0
    assert logs["uncompiled"] == "[]\n"
