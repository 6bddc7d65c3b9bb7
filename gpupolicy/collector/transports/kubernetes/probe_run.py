"""One run of the probe on a cluster: makes the objects, reads each pod's log, and removes the objects."""

from __future__ import annotations

import json
import math
import secrets
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from gpupolicy.collector.transports import payload
from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.collector.transports.kubernetes import kubectl, nodes
from gpupolicy.collector.transports.kubernetes.kubectl import Json, KubectlError
from gpupolicy.collector.transports.kubernetes.objects import CONTAINER, RunObjects
from gpupolicy.collector.transports.kubernetes.pod_status import START_TIMEOUT_S, Outcome, PodWatch
from gpupolicy.model.errors import InputError
from gpupolicy.storage.answers import Answer

_PODS_PER_CALL = 50
_POLL_INTERVAL_S = 1.0
_POLL_ATTEMPTS = 5  # failed listings in a row, after which the remaining pods are given up
_SPARE_LIFETIME_S = 120  # how much longer than its time limits a pod may live, and the Job than a pod
_SECONDS_PER_POD = 1  # what each pod adds to the time for making, reading and removing all of them
# Advice, by a part of kubectl's message. The first that matches is given.
_ADVICE = {
    "violates PodSecurity": "The probe's pods are privileged. Give a --namespace that has the label "
    "pod-security.kubernetes.io/enforce=privileged.",
    "(NotFound): namespaces": "Create the namespace, or give another with --namespace.",
    "cannot create resource": "In the namespace, you need the rights to create and delete jobs, configmaps and pods, "
    "to get and list pods, and to get pods/log. --namespace chooses the namespace.",
}
_GENERAL_ADVICE = "Give a --namespace in which you may run privileged pods with hostPID and hostNetwork."


class ProbeRun:
    """Runs the probe on a fleet's Nodes, and calls `deliver` with each host's name and answer."""

    def __init__(self, fleet: Fleet, deliver: Callable[[tuple[str, Answer]], None]) -> None:
        self._fleet = fleet
        self._deliver = deliver
        pod_lifetime_s = math.ceil(START_TIMEOUT_S + fleet.seconds + _SPARE_LIFETIME_S)
        self._objects = RunObjects(secrets.token_hex(5), fleet.container_image, pod_lifetime_s)
        self._namespace = fleet.namespace  # without one, kubectl chooses it when the Job is made
        self._hosts: dict[str, str] = {}  # by the pod's name
        self._waiting: dict[str, PodWatch] = {}  # by the pod's name
        self._to_delete: list[list[str]] = []  # the arguments for each `kubectl delete`

    def run(self) -> None:
        """Do the whole run. If no pod can be made, raise InputError before any answer is delivered."""
        try:
            node_names, obstacles = nodes.assign(self._fleet.hosts, nodes.list_nodes(self._fleet.stop))
            if node_names:
                obstacles.update(self._create_all(node_names))
            for host, obstacle in obstacles.items():
                self._deliver((host, Answer(trouble=obstacle)))
            self._read_pods()
        except InputError:
            if not self._fleet.stop.is_set():
                raise
        finally:
            self._clean_up()

    def _create_all(self, node_names: Mapping[str, str]) -> dict[str, str]:
        """Make the objects for these Nodes, which are given by host. Return why each refused host has no pod."""
        objects = self._objects
        lifetime_s = objects.pod_lifetime_s + _SPARE_LIFETIME_S + _SECONDS_PER_POD * len(node_names)
        job = self._create_one(objects.job(lifetime_s))["metadata"]
        self._namespace = job["namespace"]
        self._to_delete.append([f"job/{objects.name}"])
        self._create_one(objects.config_map(payload.build(self._fleet.request), job["uid"]))
        self._to_delete.append([f"configmap/{objects.name}"])

        pods = []
        for number, (host, node_name) in enumerate(node_names.items()):
            name = f"{objects.name}-{number}"
            self._hosts[name] = host
            pods.append(objects.pod(name, node_name, job["uid"]))
        refusals: dict[str, str] = {}
        # Without --force, the pod of a kubelet that has died would stay. A live kubelet still stops its container.
        self._to_delete.append(["pods", f"--selector={objects.selector}", "--force", "--grace-period=0"])
        for start in range(0, len(pods), _PODS_PER_CALL):
            if self._fleet.stop.is_set():
                break
            refusals.update(self._create_pods(pods[start : start + _PODS_PER_CALL]))
        if refusals and not self._waiting:
            self._to_delete.pop()  # a pod that was made without our knowing goes with the Job
            raise _refused("Pod", next(iter(refusals.values())))
        return {host: f"its pod was refused: {cause}" for host, cause in refusals.items()}

    def _create_one(self, document: Json) -> Json:
        try:
            return kubectl.parse(self._create(document, "json"))
        except KubectlError as error:
            raise _refused(document["kind"], str(error)) from None

    def _create_pods(self, pods: Sequence[Json]) -> dict[str, str]:
        """Make these pods in one call, which goes on after a refusal. Return the cause of each refusal, by host."""
        answer = self._create({"apiVersion": "v1", "kind": "List", "items": pods}, "name")
        created = answer.stdout.split()
        refusals = {}
        for pod in pods:
            name = pod["metadata"]["name"]
            if f"pod/{name}" in created:
                self._waiting[name] = PodWatch(time.monotonic(), self._fleet.seconds)
            else:
                cause = kubectl.failure(answer, name) or "kubectl did not make it"
                refusals[self._hosts[name]] = self._without_number(cause, name)
        return refusals

    def _create(self, document: Json, output: str) -> Answer:
        """Run `kubectl create` to its end even after a signal. Otherwise an object could appear after the clean-up."""
        arguments = ["create", "--filename=-", "--validate=false", f"--output={output}"]
        return kubectl.call(self._in_namespace(arguments), stdin=json.dumps(document).encode())

    def _read_pods(self) -> None:
        """Deliver an answer for each pod as it ends. Logs are fetched while the other pods are waited for."""
        reads: list[Future[None]] = []
        failures = 0
        with ThreadPoolExecutor(self._fleet.forks) as pool:
            while self._waiting and not self._fleet.stop.wait(_POLL_INTERVAL_S):
                try:
                    outcomes = self._poll()
                    failures = 0
                except KubectlError as error:
                    failures += 1
                    if failures < _POLL_ATTEMPTS:
                        continue
                    outcomes = dict.fromkeys(self._waiting, Outcome(f"its pod cannot be watched: {error}"))
                for name, outcome in outcomes.items():
                    del self._waiting[name]
                    reads.append(pool.submit(self._read_pod, name, outcome))
        for read in reads:
            read.result()

    def _poll(self) -> dict[str, Outcome]:
        """List the run's pods, and return the outcome of each one that is no longer worth waiting for."""
        now = time.monotonic()  # before the listing, so that a slow listing is not held against a pod
        arguments = self._in_namespace(["pods", f"--selector={self._objects.selector}"])
        pods = {pod["metadata"]["name"]: pod for pod in kubectl.items(arguments, self._fleet.stop)}
        outcomes = {}
        for name, watch in self._waiting.items():
            outcome = watch.outcome(pods.get(name), now)
            if outcome:
                outcomes[name] = outcome
        return outcomes

    def _read_pod(self, name: str, outcome: Outcome) -> None:
        """Deliver the answer of one pod, with its log if it has one."""
        log = ""
        trouble = outcome.trouble
        if outcome.has_log:
            arguments = self._in_namespace(["logs", name, f"--container={CONTAINER}"])
            answer = kubectl.call(arguments, self._fleet.stop)
            log = answer.stdout
            cause = kubectl.failure(answer)
            if cause and not trouble:
                trouble = f"its pod's log cannot be read: {cause}"
        if trouble:
            trouble = self._without_number(trouble, name)
        self._deliver((self._hosts[name], Answer(log, status=outcome.exit_code, trouble=trouble)))

    def _clean_up(self) -> None:
        """Delete what was made. The Job goes first: once it is gone, the cluster removes the rest in any case."""
        timeout_s = kubectl.TIMEOUT_S + _SECONDS_PER_POD * len(self._hosts)
        calls = []
        for targets in self._to_delete:
            calls.append(self._in_namespace(["delete", *targets, "--ignore-not-found", "--wait=false"]))
        for position, arguments in enumerate(calls):
            cause = kubectl.failure(kubectl.call(arguments, timeout_s=timeout_s))
            if cause:
                by_hand = "; ".join(shlex.join(["kubectl", *words]) for words in calls[position:])
                self._fleet.note(f"The probe's objects could not all be removed from the cluster: {cause}")
                self._fleet.note(f"To remove them now, run: {by_hand}")
                return

    def _in_namespace(self, arguments: list[str]) -> list[str]:
        if self._namespace is None:
            return arguments
        return [*arguments, f"--namespace={self._namespace}"]

    def _without_number(self, message: str, pod_name: str) -> str:
        """Remove the pod's own number from a message, so that hosts with the same trouble fold together."""
        return message.replace(pod_name, f"{self._objects.name}-N")


def _refused(kind: str, cause: str) -> InputError:
    """Return the error for a run that could make no pod at all."""
    problem = f"--transport kubernetes: cannot create a {kind}: {cause}"
    for sign, advice in _ADVICE.items():
        if sign in cause:
            return InputError(problem, advice)
    return InputError(problem, _GENERAL_ADVICE)
