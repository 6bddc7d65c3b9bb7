"""A real Kubernetes cluster in namespaces of its own: the control plane, and nodes that each run a kubelet.

    node = cluster.add_node("gpu1", taints=["gpupolicy/startup:NoSchedule"])
    cluster.apply({"apiVersion": "v1", "kind": "Pod", ...})  # with `IMAGE`
    cluster.wait_for(lambda: cluster.get("pod", "a")["status"]["phase"] == "Running", "the pod to run")
    node.add_ecc_error()

RBAC, service accounts, admission policies, the scheduler and the usual controllers work. Pods have addresses, and
reach the API server. There is no DNS and no kube-proxy. There are no cgroups either: a pod's limits are not
enforced, and the end of a container with hostPID ends only its first process.

To an audit in its mount namespace, a node is the server `Nvidia()` of tests/support/nodes, with two H100. Its
processes, memory and CPUs are real, and it has no RDMA. The policy `baseline` passes there. `HEALTHY_RULES` is a
pattern for `--only` that is quick, and that does not depend on the machine that runs the tests.
"""

import itertools
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.helpers import require
from tests.support.lab import ROOT, run
from tests.support.lab.kubelet import FOLDER, images, start_in_namespaces
from tests.support.lab.kubelet.certificates import Authority
from tests.support.lab.kubelet.images import IMAGE
from tests.support.lab.kubelet.node import GATEWAY, Node
from tests.support.servers import need_root

__all__ = ["HEALTHY_RULES", "IMAGE", "Cluster"]

HEALTHY_RULES = "gpu.*"
_TOOLS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "etcd", "ip", "openssl")
_SERVER = f"https://{GATEWAY}"
_SERVICE_ADDRESS = "10.96.0.1"


class Cluster:
    """A cluster whose files and logs are in `folder`. It starts without a node."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.images = self.folder / "images"  # the archives that each node imports
        self.nodes = {}  # by name
        self._numbers = itertools.count(1)
        self._process = None

    def up(self, use_containerfile=False):
        """Start the control plane. `IMAGE` is assembled from the working tree, or built from the Containerfile."""
        need_root()
        folders = dict.fromkeys(os.path.dirname(require(tool)) for tool in _TOOLS)
        self._variables = {
            "PATH": os.pathsep.join([str(ROOT / ".venv/bin"), *folders, os.environ["PATH"]]),
            "KUBECONFIG": str(self.folder / "admin.kubeconfig"),
            "KUBECACHEDIR": str(self.folder / "cache"),
            "no_proxy": "*",
            "NO_PROXY": "*",
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        self._authority = Authority(self.folder)
        self._authority.sign("api", "/CN=kube-apiserver", f"subjectAltName=IP:{GATEWAY},IP:{_SERVICE_ADDRESS}")
        (self.folder / "admin.kubeconfig").write_text(self._authority.kubeconfig(_SERVER, "admin", "system:masters"))
        run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", self.folder / "accounts.key")

        command = ["unshare", "--net", "--pid", "--fork", "--kill-child", "bash", FOLDER / "control-plane.sh"]
        command += [GATEWAY, _SERVICE_ADDRESS]
        self._process, self._pid = start_in_namespaces(command, self.folder, "control-plane.log", self._variables)
        images.write_images(self.images, use_containerfile)
        self.wait_for(lambda: self.kubectl("get", "serviceaccount/default", "configmap/kube-root-ca.crt"), "its start")
        return self

    def down(self):
        """End every process of the cluster and of its nodes. Their mounts and networks go with them."""
        if self._process is None:
            return
        for process in [self._process, *(node.process for node in self.nodes.values() if node.process)]:
            process.stdin.close()
            process.wait()
        self._process = None
        run("rm", "-rf", self.images, self.folder / "etcd")  # pytest keeps the folders of earlier runs

    def add_node(self, name, taints=(), labels=None):
        """Start a node, and return it when it is ready. It registers with taints such as `key=value:NoSchedule`."""
        node = self.nodes[name] = Node(name, next(self._numbers), self.folder / "nodes" / name)
        kubeconfig = self._authority.kubeconfig(_SERVER, f"system:node:{name}", "system:nodes")
        node.up(self._pid, self.images, kubeconfig, self.folder / "ca.crt", taints, labels or {})
        self.run("ip", "route", "add", node.pod_network, "via", node.address)
        self.wait_for(lambda: _is_ready(self.get("node", name)), f"{name} to be ready")
        return node

    def add_nodes(self, *names, **options):
        """Start several nodes at once, as `add_node` does, and return them."""
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda name: self.add_node(name, **options), names))

    def command(self, *argv):
        """Return the command that runs a program of this machine in the cluster's network, as the cluster's admin.

        It carries KUBECONFIG, and a PATH with kubectl and gpupolicy. The program keeps the process id that is started.
        """
        variables = [f"{name}={value}" for name, value in self._variables.items()]
        return ["nsenter", f"--target={self._pid}", "--net", "env", *variables, *map(str, argv)]

    def run(self, *argv, stdin=None):
        """Run a program as `command` would, and return its output. If it fails, raise a RuntimeError."""
        return run(*self.command(*argv), input=stdin or "", cwd=ROOT)

    def kubectl(self, *words, stdin=None):
        """Run kubectl, and return its output. If it fails, raise a RuntimeError."""
        return self.run("kubectl", *words, stdin=stdin)

    def get(self, kind, *words):
        """Return what `kubectl get` prints as JSON: an object if `words` name one, or else a list with `items`."""
        return json.loads(self.kubectl("get", kind, *words, "--output=json"))

    def apply(self, *objects):
        """Create or change objects, which are dictionaries."""
        listing = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--validate=false", "--filename=-", stdin=json.dumps(listing))

    def wait_for(self, predicate, what, timeout_s=240):
        """Return the first true value of `predicate`. A failed command or a missing field counts as not yet."""
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                answer = predicate()
                if answer:
                    return answer
            except (RuntimeError, LookupError) as error:
                answer = error
            if time.monotonic() > deadline:
                print(self.describe())
                raise TimeoutError(f"gave up waiting for {what}. The last answer: {answer!r}")
            time.sleep(0.5)

    def describe(self):
        """Return the end of each log, and the cluster's nodes, pods and events."""
        parts = []
        for log in [*sorted(self.folder.glob("*.log")), *sorted(self.folder.glob("nodes/*/*.log"))]:
            lines = log.read_text(errors="replace").splitlines()[-10:]
            parts += [f"--- {log}", *(line[:400] for line in lines)]
        parts.append(self._whatever_it_prints("kubectl", "get", "nodes,pods,events", "--all-namespaces", "-o", "wide"))
        for node in self.nodes.values():
            if node.pid:
                parts.append(self._whatever_it_prints(*node.command("sh", "-c", "tail -v /var/log/pods/*/*/*.log")))
        return "\n".join(parts)

    def _whatever_it_prints(self, *argv):
        done = subprocess.run(self.command(*argv), capture_output=True, text=True, check=False)
        return done.stdout + done.stderr


def _is_ready(node):
    """Say whether a node is ready, and the controller has removed its own taints."""
    if any(taint["key"].startswith("node.kubernetes.io/") for taint in node["spec"].get("taints", ())):
        return False
    return any((each["type"], each["status"]) == ("Ready", "True") for each in node["status"]["conditions"])
