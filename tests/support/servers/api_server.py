"""A real Kubernetes API server with RBAC, in a network namespace that the test joins. No kubelet or controller runs."""

import contextlib
import ctypes
import json
import os
import shutil
import subprocess

from gpupolicy.nodecheck.kubernetes.api import Api
from tests.support.servers import KUBERNETES, command_inside

_CLONE_NEWNET = 0x40000000


class ApiServer:
    def __init__(self, folder):
        self.folder = folder
        self.admin = self.client("admin", (folder / "tokens.csv").read_text().partition(",")[0])

    def client(self, name, token):
        """Return the product's client, with the two files that a pod would have."""
        folder = self.folder / f"client-{name}"
        folder.mkdir(exist_ok=True)
        (folder / "token").write_text(token)
        shutil.copy(self.folder / "certs/apiserver.crt", folder / "ca.crt")
        return Api("127.0.0.1", 6443, str(folder))

    def agent_client(self, node):
        """Return a client with a token of the agent's service account, bound to a node as a pod's token is."""
        request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Node", "name": node}}}
        answer = self.admin.create("/api/v1/namespaces/gpupolicy/serviceaccounts/gpupolicy/token", request)
        return self.client(node, answer["status"]["token"])

    def kubectl(self, *words, stdin=None):
        _, environment = command_inside("kubernetes.sh", "", KUBERNETES)
        command = ["kubectl", f"--kubeconfig={self.folder}/kubeconfig", f"--cache-dir={self.folder}/cache", *words]
        done = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--output=json").stdout)


def _join_network(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def running(folder):
    """Start the server. This thread, and the threads and programs that it starts, have only the server's network."""
    command, environment = command_inside("kubernetes.sh", "echo started; read -r _", KUBERNETES)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes) as server:
        assert "started\n" in server.stdout
        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{server.pid}/ns/net") as theirs:
            _join_network(theirs)
            try:
                yield ApiServer(folder)
            finally:
                _join_network(ours)
