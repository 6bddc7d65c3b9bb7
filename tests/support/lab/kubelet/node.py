"""A node of the lab's cluster: a real kubelet, containerd and runc on a simulated GPU server."""

import json
import shutil
import subprocess

import yaml

from tests.support.helpers import lacking, require
from tests.support.lab import run
from tests.support.lab.kubelet import FOLDER, images, start_in_namespaces
from tests.support.nodes.nvidia import SMI, Nvidia

GATEWAY = "10.9.0.1"
_CNI_PLUGINS = "/usr/lib/cni"
_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# The simulated machine's copies of these would break the programs that really run.
_KEPT_FROM_DEBIAN = ("/etc/passwd", "/etc/group", "/usr/bin/stat", "/usr/bin/readlink")
# The kubelet sets these if they differ. It is shown copies, so that it leaves the real kernel alone.
_KUBELET_SYSCTLS = {"vm/overcommit_memory": 1, "kernel/panic": 10, "kernel/panic_on_oops": 1}
# Only an audit reads this. The containerd that runs has containerd.toml.
_NVIDIA_RUNTIME = """version = 2
[plugins."io.containerd.grpc.v1.cri".containerd]
default_runtime_name = "nvidia"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia.options]
BinaryName = "/usr/bin/nvidia-container-runtime"
"""


class Node:
    """One node. `address` is its own, and its pods have addresses in `pod_network`."""

    def __init__(self, name, number, folder):
        self.name = name
        self.folder = folder
        self.address = f"10.9.0.{10 + number}"
        self.pod_network = f"10.244.{number}.0/24"
        self.process = None
        self.pid = None  # of its first process

    def up(self, cluster_pid, image_folder, kubeconfig, authority_file, taints, labels):
        """Start it inside the cluster's PID namespace, with which it ends."""
        if not shutil.which("ptp", path=_CNI_PLUGINS):
            lacking("containernetworking-plugins")
        (self.folder / "cni").mkdir(parents=True)
        (self.folder / "kubeconfig").write_text(kubeconfig)
        shutil.copy(authority_file, self.folder / "ca.crt")
        settings = yaml.safe_load((FOLDER / "kubelet.yaml").read_text())
        settings["registerWithTaints"] = [_parse_taint(taint) for taint in taints]
        (self.folder / "kubelet.json").write_text(json.dumps(settings))
        addresses = {"type": "host-local", "subnet": self.pod_network, "routes": [{"dst": "0.0.0.0/0"}]}
        network = {"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": addresses}
        (self.folder / "cni/pods.conf").write_text(json.dumps(network))
        self._machine().write(self.folder / "machine")

        command = ["nsenter", f"--target={cluster_pid}", "--pid"]
        command += ["unshare", "--mount", "--net", "--pid", "--uts", "--ipc", "--fork", "bash", FOLDER / "node.sh"]
        command += [self.name, images.debian_root(), require("kubelet"), _CNI_PLUGINS, image_folder]
        command += [f"/proc/{cluster_pid}/ns/net", self.address, GATEWAY]
        command.append("--node-labels=" + ",".join(f"{key}={value}" for key, value in labels.items()))
        self.process, self.pid = start_in_namespaces(command, self.folder, "node.log", {"PATH": _PATH})

    def _machine(self):
        machine = Nvidia(name=self.name)
        machine.put(dict.fromkeys(_KEPT_FROM_DEBIAN))
        machine.put({f"/proc/sys/{name}": value for name, value in _KUBELET_SYSCTLS.items()})
        machine.put({"/etc/containerd/config.toml": _NVIDIA_RUNTIME})
        machine.remove("/sys/class/infiniband/")  # with these, `rdma.memlock` would judge the real machine's limit
        return machine

    def command(self, *argv):
        """Return the command that runs a program on the node, as root."""
        namespaces = ("--mount", "--net", "--pid", "--uts", "--ipc")
        return ["nsenter", f"--target={self.pid}", *namespaces, "env", "-i", f"PATH={_PATH}", *map(str, argv)]

    def sh(self, script):
        """Run a shell script on the node, and return its output."""
        return run(*self.command("sh", "-ec", script), stdin=subprocess.DEVNULL)

    def write(self, path, text, mode="644"):
        """Write a file on the node. A reader sees either the old file or the new one."""
        script = 'mkdir -p "$(dirname "$0")"; cat >"$0.new"; chmod "$1" "$0.new"; mv "$0.new" "$0"'
        run(*self.command("sh", "-ec", script, path, mode), input=text)

    def disable_ecc(self):
        """Turn ECC off on the first GPU. `gpu.ecc` then fails if the policy says `gpus: {ecc: enabled}`."""
        machine = self._machine()
        machine.tag("ecc_mode/current_ecc", "Disabled", only=0)
        machine.tag("ecc_mode/pending_ecc", "Disabled", only=0)
        self._show_gpus(machine)

    def add_ecc_error(self):
        """Give the first GPU an uncorrectable memory error. `gpu.ecc` then fails with any policy."""
        machine = self._machine()
        machine.tag("ecc_errors/volatile/dram_uncorrectable", "1", only=0)
        self._show_gpus(machine)

    def _show_gpus(self, machine):
        self.write("/etc/lab/smi.xml", machine.xml())
        self._replace_smi(f'[ "$*" = "-q -x" ] && exec cat /etc/lab/smi.xml\nexec /lab/machine{SMI} "$@"')

    def garble_smi(self):
        """Make nvidia-smi print what cannot be read, so that an audit is incomplete at once."""
        self._replace_smi("echo '<?xml version=\"1.0\" ?><nvidia_smi_log><gpu'")

    def hang_smi(self):
        """Make nvidia-smi hang, so that an audit takes its whole timeout."""
        self._replace_smi("exec sleep 3600")

    def mend(self):
        """Undo any of the faults above."""
        self._replace_smi(f'exec /lab/machine{SMI} "$@"')

    def _replace_smi(self, script):
        self.write(SMI, f"#!/bin/sh\n{script}\n", mode="755")


def _parse_taint(text):
    """Parse `gpupolicy/startup:NoSchedule` or `key=value:NoExecute`."""
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}
