"""The options of `--transport kubernetes`, and what it makes of a Node's and a pod's status."""

import signal
import threading
import time

import pytest

from gpupolicy.collector.inventory import Host
from gpupolicy.collector.transports import kubernetes
from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.collector.transports.kubernetes import kubectl, nodes
from gpupolicy.collector.transports.kubernetes.pod_status import Outcome, PodWatch
from gpupolicy.storage.answers import Answer
from tests.support.helpers import invoke


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["audit", "--namespace", "a"], "--namespace needs --transport kubernetes"),
        (["facts", "--hosts", "a", "--transport", "ssh", "--node-selector", "a=b"], "--node-selector needs"),
        (["outliers", "--container-image", "a"], "--container-image needs"),
        (["audit", "--transport", "kubernetes", "--snapshots", "a"], "does not go with --snapshots"),
        (["audit", "--transport", "kubernetes", "--node-selector", " "], "is not a label selector"),
        (["audit", "--transport", "kubernetes", "--namespace", "A/b"], "--namespace: 'A/b' is not"),
        (["audit", "--transport", "kubernetes", "--container-image", "a b"], "--container-image: 'a b' is not"),
        (["audit", "--transport", "kubernetes"], "cannot run kubectl"),
        (["enforce", "-p", "baseline", "--transport", "kubernetes"], "enforce runs through Ansible"),
    ],
)
def test_bad_options_are_refused(tmp_path, words, message):
    done = invoke(*words, env={"PATH": str(tmp_path)})
    assert done.returncode == 2
    assert message in done.stderr


def pod(**state):
    return {"status": {"startTime": "2026-12-25T00:00:00Z", "containerStatuses": [{"name": "probe", "state": state}]}}


@pytest.mark.parametrize(
    ("listed", "limit_s", "outcome"),
    [
        ({"status": {"phase": "Pending"}}, 60, Outcome("its kubelet did not take the pod within 60 s")),
        (
            pod(waiting={"reason": "ContainerCreating"}),
            180,
            Outcome("its pod did not start within 180 s: ContainerCreating"),
        ),
        (pod(running={}), 40, Outcome("it did not answer within 40 s", has_log=True)),
    ],
)
def test_a_pod_is_waited_for_until_its_time_is_over(listed, limit_s, outcome):
    watch = PodWatch(created_at=0, run_timeout_s=40)
    assert watch.outcome(listed, 0) is None
    assert watch.outcome(listed, limit_s) is None
    assert watch.outcome(listed, limit_s + 1) == outcome


def test_a_slow_pull_is_not_taken_from_the_probes_time():
    watch = PodWatch(created_at=0, run_timeout_s=40)
    assert watch.outcome(pod(running={}), 170) is None
    assert watch.outcome(pod(running={}), 200) is None


@pytest.mark.parametrize(
    ("terminated", "outcome"),
    [
        ({"reason": "Error", "exitCode": 1}, Outcome(None, True, 1)),
        ({"reason": "OOMKilled", "exitCode": 137}, Outcome("its probe was stopped: OOMKilled", True, 137)),
        (
            {"reason": "StartError", "message": "no\npython3"},
            Outcome("its pod could not start: StartError: no python3"),
        ),
    ],
)
def test_a_pod_that_failed(terminated, outcome):
    assert PodWatch(0, 40).outcome(pod(terminated=terminated), 1) == outcome


def test_a_node_gets_one_pod_and_only_if_its_kubelet_has_reported():
    status = {"conditions": [{"type": "Ready", "status": "True"}], "addresses": [{"address": "192.0.2.1"}]}
    listed = {"a": {"metadata": {}, "status": status}, "new": {"metadata": {}}}
    assert nodes.assign([Host("a.site"), Host("192.0.2.1"), Host("new")], listed) == (
        {"a.site": "a"},
        {"192.0.2.1": "it is the same Node as a.site", "new": "its Node is NotReady: its kubelet has never reported"},
    )


def test_each_refused_object_gets_its_own_error_whole():
    stderr = (
        "Warning: something else\n"
        'Error from server: error when creating "STDIN": admission webhook denied the request:\n\nno hostPID\n'
        'Error from server (Forbidden): error when creating "STDIN": pods "b" is forbidden: exceeded quota\n'
    )
    answer = Answer(stderr=stderr, status=1)
    assert (
        kubectl.failure(answer, "a") == "kubectl: Error from server: admission webhook denied the request: no hostPID"
    )
    assert kubectl.failure(answer, "b").endswith('pods "b" is forbidden: exceeded quota')


def test_a_run_without_answers_ends_although_a_signal_is_handled_late(monkeypatch):
    rescues = []

    class InterruptedRun:
        def __init__(self, fleet, deliver):
            rescues.append(threading.Timer(10, deliver, [("only a run that hangs gets this", Answer())]))

        def run(self):
            rescues[0].start()
            time.sleep(0.03)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            time.sleep(0.3)

    monkeypatch.setattr(kubernetes, "ProbeRun", InterruptedRun)
    previous = signal.signal(signal.SIGUSR1, lambda *_: time.sleep(0.15))
    try:
        assert list(kubernetes.run(Fleet([], {}))) == []
    finally:
        rescues[0].cancel()
        signal.signal(signal.SIGUSR1, previous)
