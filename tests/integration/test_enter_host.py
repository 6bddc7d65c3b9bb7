"""The probe's --enter-host and --chroot, between a host and a container that are both made of namespaces."""

import ast
import json
import os
import shlex
import subprocess
import sys

import pytest
import yaml

from gpupolicy import audit
from gpupolicy.collector.request import request_for
from gpupolicy.collector.transports import payload
from gpupolicy.probe import enter_host
from gpupolicy.storage import answers
from tests.support.helpers import ROOT, judge, policy, require, worst
from tests.support.nodes import Nvidia
from tests.support.servers import need_root

# The shell is the host's process 1. `container` runs a command with other mounts, another network, another name and
# the image's environment. Only the container has the folder `only-container`, and only the host has `only-host`.
HOST = """
hostname the-host; ip link set lo up
mkdir -p only-host only-container; mount -t tmpfs tmpfs only-host
container() {
    unshare --mount --net --uts --ipc --cgroup bash -euc '
        hostname the-container; umount only-host; mount -t tmpfs tmpfs only-container
        if [ -d hidden ]; then umount "$(readlink hidden)"; fi
        PATH=$PATH:$PWD/image-bin LD_LIBRARY_PATH=/image/lib IMAGE_VARIABLE=1 exec "$@"' - "$@"
}
"""
# Runs the probe, and names on standard error each module that it looks for after it has left the container.
WATCH_IMPORTS = """
import os, sys
start = os.uname().nodename
class Watcher:
    def find_spec(self, name, path=None, target=None):
        if os.uname().nodename != start:
            os.write(2, ("late import of %s\\n" % name).encode())
sys.meta_path.insert(0, Watcher())
sys.argv = sys.argv[1:]
exec(compile(open(sys.argv[0]).read(), "probe.py", "exec"), {"__name__": "__main__"})
"""


def on_host(folder, script, **request):
    """Run a script as process 1 of new namespaces, beside a probe with this request."""
    need_root()
    (folder / "probe.py").write_bytes(payload.build({**request_for([policy()]), "timeout": 120, **request}))
    namespaces = ["--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    path = f"{os.path.dirname(require('ip'))}:{os.environ['PATH']}"
    command = [require("unshare"), *namespaces, "bash", "-euc", f"{HOST}\n{script}\nexit"]
    environment = os.environ | {"PATH": path}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300, check=False
    )


def snapshot_in(run):
    assert run.returncode == 0, run.stderr
    return answers.unpack(next(answers.frames(run.stdout)))


def without_library_of(python):
    """Return shell lines that leave the host without this Python's library. The container keeps it."""
    library = subprocess.check_output([python, "-c", "import os; print(os.path.dirname(os.__file__))"], text=True)
    return f"ln -s {library.strip()} hidden; mount -t tmpfs tmpfs {library.strip()}"


@pytest.fixture(params=["current", "3.6"])
def python(request):
    if request.param == "3.6":
        return require("python3.6")
    return sys.executable


def test_the_manifests_command_sees_the_hosts_name_and_mounts_and_none_of_the_images_tools(tmp_path):
    pod = yaml.safe_load((ROOT / "kubernetes/probe.yaml").read_text())["spec"]["template"]["spec"]
    line = pod["containers"][0]["args"][0].partition(" &&")[0].replace("/probe/", "")
    (tmp_path / "image-bin").mkdir()
    (tmp_path / "image-bin/nvidia-ctk").symlink_to(require("true"))
    loaded = policy(json.dumps({"host": {"mounts": [f"{tmp_path}/only-host", f"{tmp_path}/only-container"]}}))

    snapshot = snapshot_in(on_host(tmp_path, f"NODE=k1 container sh -c {shlex.quote(line)}", **request_for([loaded])))

    assert snapshot.host == "k1"
    found = worst(judge(snapshot, loaded), "host.mounts")
    assert (found.status, found.subject) == ("fail", f"{tmp_path}/only-container")
    assert snapshot.evidence["extract"][f"mount {tmp_path}/only-host"]["type"] == "tmpfs"
    assert snapshot.evidence["command"]["nvidia-ctk --version"]["error"] == "absent"


def test_a_command_gets_the_hosts_namespaces_and_none_of_the_images_environment(tmp_path):
    show = "cd /proc/$p/ns; readlink cgroup ipc mnt net uts"
    commands = {
        "own": f"p=self; {show}",
        "hosts": f"p=1; {show}",
        "environment": "cut -zd= -f1 /proc/$$/environ | xargs -0",
    }
    smoke = [{"id": name, "run": ["sh", "-c", f"{line}; true"], "timeout": 60} for name, line in commands.items()]

    snapshot = snapshot_in(on_host(tmp_path, f"container {sys.executable} -I -S probe.py --enter-host", smoke=smoke))

    outputs = {name: snapshot.evidence["extract"][f"smoke {name}"]["output"] for name in commands}
    assert snapshot.host == "the-host"
    assert len(outputs["own"].split()) == 5
    assert outputs["own"] == outputs["hosts"]
    assert set(outputs["environment"].split()) == {"HOME", "LC_ALL", "LOGNAME", "PATH", "USER"}


def test_nothing_is_imported_on_the_host_and_the_evidence_is_that_of_a_probe_on_the_host(tmp_path, python):
    node = Nvidia()
    node.put({"/etc/docker/daemon.json": '\ufeff{"default-runtime": "nvidia"}'})
    node.write(tmp_path / "root")
    (tmp_path / "watch.py").write_text(WATCH_IMPORTS)
    script = f"""
        {python} -I -S probe.py
        {without_library_of(python)}
        container {python} -I -S watch.py probe.py --enter-host
    """
    run = on_host(tmp_path, script, root=str(tmp_path / "root"), bill=True, measure=0, ask=[])

    assert (run.returncode, run.stderr) == (0, "")
    direct, entered = (answers.unpack(frame).evidence for frame in answers.frames(run.stdout))
    for evidence in (direct, entered):
        for name in ("disk free", "power clock", "power nvml"):
            del evidence["extract"][name]
    assert entered == direct


def test_every_import_inside_a_function_is_loaded_before_the_container_is_left():
    late = set()
    for path in (ROOT / "gpupolicy/probe").rglob("*.py"):
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            if isinstance(node, ast.Import) and node not in tree.body:
                late.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node not in tree.body:
                late.update("." * node.level + (node.module or alias.name) for alias in node.names)
    for_images = {f".{name}" for name in payload._FOR_IMAGES}
    assert "ssl" in late
    assert late - for_images <= {*enter_host._OWN_LATE_IMPORTS, *enter_host._LIBRARY_LATE_IMPORTS}


def node_with_only_nvml(root):
    """Write a node without nvidia-smi, whose driver is the GPU Operator's. Return the folder of its library."""
    node = Nvidia(1)
    node.smi = None
    node.write(root)
    folder = root / "run/nvidia/driver/usr/lib64"
    folder.mkdir(parents=True)
    return folder


@pytest.mark.parametrize("option", ["--enter-host", "--chroot /proc/1/root"])
def test_nvml_is_read_on_a_host_without_python(tmp_path, python, option):
    folder = node_with_only_nvml(tmp_path / "root")
    compiler = [require("gcc"), "-shared", "-fPIC", "-DINIT=0", "-Wl,-soname,libnvidia-ml.so.1"]
    subprocess.run([*compiler, "-o", folder / "libnvidia-ml.so.1", ROOT / "tests/support/nodes/nvml.c"], check=True)
    script = f"{without_library_of(python)}; container {python} -I -S probe.py {option}"

    snapshot = snapshot_in(on_host(tmp_path, script, root=str(tmp_path / "root"), measure=0, ask=[]))

    (gpu,) = audit.read_facts(snapshot).gpus
    assert gpu.memory_mib == 81559
    (sampled,) = snapshot.evidence["extract"]["power nvml"].values()
    assert sampled["readings"][0][1] == 312.5


def test_a_library_that_the_containers_python_cannot_load_is_unknown(tmp_path):
    (node_with_only_nvml(tmp_path / "root") / "libnvidia-ml.so.1").write_text("for another C library")
    script = f"container {sys.executable} -I -S probe.py --enter-host"

    snapshot = snapshot_in(on_host(tmp_path, script, root=str(tmp_path / "root"), ask=[]))

    host = judge(snapshot, policy())
    assert worst(host, "gpu.responsive").status == "unknown"
    assert worst(host, "gpu.ecc").status == "unknown"
    assert "the container's Python cannot load NVML" in worst(host, "gpu.responsive").message


PROBE = f"{sys.executable} -I -S probe.py"
OWN_PROCESSES = "unshare --pid --fork --mount-proc"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (f"container {OWN_PROCESSES} {PROBE} --enter-host", "not the host's"),
        (
            f"cp /bin/bash pause; container {OWN_PROCESSES} ./pause -c 'unshare --mount {PROBE} --enter-host; exit'",
            "not the host's",
        ),
        (f"container setpriv --bounding-set -sys_admin {PROBE} --enter-host", "cannot enter the host: /proc/1/"),
        (f"container {PROBE} --chroot nowhere", "cannot enter nowhere"),
        (f"container {PROBE} --enter-host --chroot /", "usage:"),
        (f"container {PROBE} --enter-host --name", "usage:"),
    ],
    ids=["no hostPID", "shareProcessNamespace", "not privileged", "no folder", "both", "no name"],
)
def test_a_probe_that_cannot_enter_the_host_prints_no_snapshot(tmp_path, script, message):
    require("setpriv")
    run = on_host(tmp_path, script)
    assert (run.returncode, run.stdout) == (1, "")
    assert message in run.stderr
