"""The objects of one run: a Job that only owns the others, a ConfigMap with the probe, and a pod for each Node."""

from __future__ import annotations

from dataclasses import dataclass

from gpupolicy.collector.transports.kubernetes.kubectl import Json

CONTAINER = "probe"
_RUN_LABEL = "gpupolicy/run"


@dataclass(frozen=True)
class RunObjects:
    """Builds the objects of the run with this id. All of them have the id as a label."""

    run_id: str
    image: str
    pod_lifetime_s: int

    @property
    def name(self) -> str:
        """The name of the Job and of the ConfigMap, and the start of each pod's name."""
        return f"gpupolicy-audit-{self.run_id}"

    @property
    def selector(self) -> str:
        """The label selector for the objects of this run, and of no other."""
        return f"{_RUN_LABEL}={self.run_id}"

    def job(self, lifetime_s: int) -> Json:
        """Return a Job that starts no pod. When its time is over, the cluster deletes it and all that it owns."""
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": self._metadata(self.name),
            "spec": {
                "parallelism": 0,
                "activeDeadlineSeconds": lifetime_s,
                "ttlSecondsAfterFinished": 0,
                "template": {"spec": self._pod_spec()},
            },
        }

    def config_map(self, script: bytes, job_uid: str) -> Json:
        """Return the ConfigMap with the probe. It is immutable, because every Node runs its contents as root."""
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": self._owned_metadata(self.name, job_uid),
            "immutable": True,
            "data": {"probe.py": script.decode()},
        }

    def pod(self, name: str, node_name: str, job_uid: str) -> Json:
        """Return the pod for one Node. It names its Node, so the scheduler and a cordon have no say."""
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self._owned_metadata(name, job_uid),
            "spec": {**self._pod_spec(), "nodeName": node_name},
        }

    def _metadata(self, name: str) -> Json:
        return {"name": name, "labels": {"app.kubernetes.io/name": "gpupolicy-audit", _RUN_LABEL: self.run_id}}

    def _owned_metadata(self, name: str, job_uid: str) -> Json:
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": job_uid}
        return {**self._metadata(name), "ownerReferences": [owner]}

    def _pod_spec(self) -> Json:
        # It requests no CPU and no memory, so that a full Node admits it too.
        container = {
            "name": CONTAINER,
            "image": self.image,
            "command": ["python3", "-I", "-S", "-B", "/probe/probe.py", "--enter-host"],
            "securityContext": {"privileged": True, "runAsUser": 0, "runAsGroup": 0, "readOnlyRootFilesystem": True},
            "volumeMounts": [{"name": "probe", "mountPath": "/probe", "readOnly": True}],
        }
        return {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": self.pod_lifetime_s,
            "terminationGracePeriodSeconds": 5,
            "hostPID": True,
            "hostNetwork": True,  # so it needs no address from the network plugin, and gets no service mesh's sidecar
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": [{"name": "probe", "configMap": {"name": self.name}}],
        }
