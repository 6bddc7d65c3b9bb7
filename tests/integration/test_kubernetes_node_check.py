"""The agent's check against a real API server, with the manifest's own rights and admission policy.

The nodes are objects that the tests make. tests/system/test_kubernetes_gate.py has real kubelets.
"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import msgspec
import pytest

from gpupolicy.model.snapshot import Snapshot
from gpupolicy.nodecheck.hold_limit import LimitReached
from gpupolicy.nodecheck.kubernetes import api, claims, taints
from gpupolicy.nodecheck.kubernetes.api import STRATEGIC_PATCH, ApiError
from gpupolicy.nodecheck.kubernetes.node_check import NodeCheck
from tests.support.manifests import find, manifest, mounted
from tests.support.nodes import Nvidia
from tests.support.servers import api_server

STARTUP = {"key": "gpupolicy/startup", "effect": "NoSchedule"}
HOLD = {"key": "gpupolicy/noncompliant", "effect": "NoSchedule"}
THEIRS = {"key": "example.com/repair", "value": "dimm", "effect": "NoExecute", "timeAdded": "2026-12-01T06:00:00Z"}
POLICY = "gpus: {ecc: enabled}\nscheduler: kubernetes\npower: {node_budget: 4 kW, rack_budget: 40 kW}"
UNREAD = Snapshot("any", error="it did not answer within 40 s")
LEDGER = "/api/v1/namespaces/gpupolicy/configmaps/gpupolicy-claims"
NUMBERS = itertools.count()


@cache
def snapshot(**tags):
    node = Nvidia()
    for name, value in tags.items():
        node.tag(f"ecc_mode/{name}", value)
    return node.snapshot()


def healthy():
    return snapshot()


def broken():
    return snapshot(current_ecc="Disabled", pending_ecc="Disabled")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    with api_server.running(folder) as running:
        running.manifest = manifest(folder, "--taint", "--only", "gpu.ecc,scheduler,power", policy=POLICY)
        applied = running.kubectl("apply", "--validate=strict", "-f", "-", stdin=running.manifest)
        assert applied.stderr == ""
        running.settings, running.node_audit = mounted(running.manifest, folder / "config")
        wait_for_admission_policy(running)
        yield running


def wait_for_admission_policy(server):
    """The server takes a moment to put a new policy in force."""
    node = Node(server, "none")
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        try:
            node.api.patch(f"{node.path}?dryRun=All", {"spec": {"unschedulable": True}})
        except ApiError as error:
            if "gpupolicy may change" in str(error):
                return
        time.sleep(0.2)
    pytest.fail("the admission policy refuses nothing")


class Node:
    """A Node object with two GPUs, and its agent. Each pool is a cluster of its own to the limit."""

    def __init__(self, server, pool, taints=(), **settings):
        self.server = server
        self.name = f"gpu{next(NUMBERS)}.cluster"
        self.path = f"/api/v1/nodes/{self.name}"
        status = {"capacity": {"nvidia.com/gpu": "2"}, "conditions": [{"type": "Ready", "status": "True"}]}
        metadata = {"name": self.name, "labels": {"pool": pool}}
        server.admin.create("/api/v1/nodes", {"metadata": metadata, "status": status})
        server.admin.patch(self.path, {"spec": {"taints": list(taints)}})
        self.api = server.agent_client(self.name)
        self.settings = msgspec.structs.replace(server.settings, node_selector={"pool": pool})
        self.restart(**settings)

    def restart(self, **settings):
        self.settings = msgspec.structs.replace(self.settings, **settings)
        self.agent = NodeCheck(self.api, self.name, "gpupolicy")

    def run(self, snapshot):
        return self.agent.run(snapshot, self.settings, self.server.node_audit)

    def check(self, snapshot):
        outcome = self.run(snapshot)
        assert outcome.scheduler_error is None
        return outcome

    def read(self):
        return self.server.admin.get(self.path)

    def taints(self):
        return self.read()["spec"].get("taints", [])

    def condition(self):
        conditions = {entry["type"]: entry for entry in self.read()["status"]["conditions"]}
        assert conditions["Ready"]["status"] == "True"
        return conditions["GPUPolicyViolated"]

    def state(self):
        return self.condition()["status"], self.condition()["reason"]

    def events(self):
        found = self.server.admin.get(f"/api/v1/events?fieldSelector=involvedObject.name={self.name}")["items"]
        found.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return [f"{event['type']} {event['reason']}" for event in found]


@pytest.fixture
def add_node(server):
    pool = f"pool{next(NUMBERS)}"
    server.admin.patch(LEDGER, {"data": None})
    return lambda *taints, **settings: Node(server, pool, taints, **settings)


def test_only_a_pass_admits_a_new_node(add_node):
    node = add_node(THEIRS, STARTUP)

    assert node.check(UNREAD).standing == "new"
    assert node.state() == ("Unknown", "AuditIncomplete")
    assert "did not answer" in node.condition()["message"]
    assert node.check(broken()).standing == "new"
    assert node.state() == ("True", "NonCompliant")
    assert node.condition()["message"].startswith("FAIL gpu.ecc 0000:")
    assert node.taints() == [THEIRS, STARTUP]

    assert node.check(healthy()).standing == "in_service"
    assert node.state() == ("False", "Compliant")
    assert node.taints() == [THEIRS]
    assert node.events() == [
        "Warning AuditIncomplete",
        "Warning NonCompliant",
        "Normal Compliant",
        "Normal NodeAdmitted",
    ]
    assert "Removed the taint gpupolicy/startup" in node.server.kubectl("describe", "node", node.name).stdout


def test_only_a_failure_holds_a_node_back_and_only_a_pass_releases_it(add_node):
    node = add_node(THEIRS)
    steps = [
        (healthy(), [THEIRS]),
        (UNREAD, [THEIRS]),
        (broken(), [THEIRS, HOLD]),
        (broken(), [THEIRS, HOLD]),
        (UNREAD, [THEIRS, HOLD]),
        (healthy(), [THEIRS]),
    ]
    for evidence, expected in steps:
        node.check(evidence)
        assert node.taints() == expected
    assert [event.split()[1] for event in node.events()] == [
        *("Compliant", "AuditIncomplete", "NonCompliant", "NodeHeldBack"),
        *("AuditIncomplete", "Compliant", "NodeReleased"),
    ]


def test_without_the_option_a_failure_only_shows_and_a_held_node_is_given_back(add_node):
    node = add_node(HOLD, THEIRS, taint_failing=False)
    for _ in range(2):
        assert node.check(broken()).standing == "in_service"
        assert (node.taints(), node.state()) == ([THEIRS], ("True", "NonCompliant"))


def test_the_same_result_moves_only_the_heartbeat_also_after_a_restart(add_node):
    node = add_node()
    node.check(healthy())
    long_ago = dict.fromkeys(("lastTransitionTime", "lastHeartbeatTime"), "2020-01-01T00:00:00Z")
    patch = {"status": {"conditions": [{"type": "GPUPolicyViolated", **long_ago}]}}
    node.server.admin.patch(f"{node.path}/status", patch, STRATEGIC_PATCH)

    node.check(healthy())
    node.restart()
    node.check(healthy())

    assert node.condition()["lastTransitionTime"] == "2020-01-01T00:00:00Z"
    assert node.condition()["lastHeartbeatTime"] > "2026"
    assert node.events() == ["Normal Compliant"]


def test_an_agent_that_stops_leaves_no_pass_behind_and_keeps_a_failure(add_node):
    passing, failing = add_node(), add_node()
    for node, evidence in ((passing, healthy()), (failing, broken())):
        node.check(evidence)
        node.agent.withdraw_pass()
    assert (passing.state(), passing.taints()) == (("Unknown", "AgentStopped"), [])
    assert (failing.state(), failing.taints()) == (("True", "NonCompliant"), [HOLD])


def test_the_node_object_answers_scheduler_gpus(add_node):
    node = add_node()
    node.server.admin.patch(f"{node.path}/status", {"status": {"allocatable": {"nvidia.com/gpu": "1"}}})
    node.check(healthy())
    assert node.condition()["message"].startswith("FAIL scheduler.gpus: kubernetes offers 1 devices")


def test_a_taint_that_somebody_adds_during_a_check_is_kept(add_node, monkeypatch):
    node = add_node(STARTUP)
    remove = taints.remove

    def remove_too_late(*arguments):
        monkeypatch.undo()
        node.server.admin.patch(node.path, {"spec": {"taints": [STARTUP, THEIRS]}})
        return remove(*arguments)

    monkeypatch.setattr(taints, "remove", remove_too_late)
    node.check(healthy())
    assert node.taints() == [THEIRS]


def test_nodes_that_fail_all_at_once_stop_at_the_limit(add_node, monkeypatch):
    monkeypatch.setattr(api, "_PAGE_SIZE", 7)
    nodes = [add_node(max_held="20%") for _ in range(20)]
    for node in nodes:
        node.check(healthy())
    for _ in range(5):  # these do not raise the limit
        add_node(STARTUP).check(broken())
        add_node().check(UNREAD)

    with ThreadPoolExecutor(len(nodes)) as pool:
        list(pool.map(lambda node: node.check(broken()), nodes))

    held = [node for node in nodes if node.taints() == [HOLD]]
    left = [node for node in nodes if node.taints() == []]
    assert (len(held), len(left)) == (4, 16)
    assert {node.state() for node in left} == {("True", "HoldLimitReached")}
    assert left[0].condition()["message"].endswith("the limit is reached, with 4 held back and 4 allowed")
    assert left[0].events() == ["Normal Compliant", "Warning HoldLimitReached"]

    held[0].check(healthy())
    assert [node.check(broken()).standing for node in left[:2]] == ["held", "in_service"]


def test_the_claim_of_an_agent_that_died_counts_until_its_node_changes(add_node):
    dead, other = add_node(), add_node(max_held="1")
    claimed = dead.read()
    assert claims.claim(dead.api, claimed, "gpupolicy", dead.settings) is None
    assert other.check(broken()).limit_reached == LimitReached(held=1, allowed=1)

    dead.server.admin.patch(dead.path, {"metadata": {"labels": {"any": "change"}}})
    assert other.check(broken()).standing == "held"
    with pytest.raises(api.ConflictError):
        taints.add(dead.api, claimed, HOLD["key"])


def test_a_held_node_that_an_autoscaler_removes_keeps_its_place_for_a_day(add_node, monkeypatch):
    recovered, removed, other = (add_node(max_held="1") for _ in range(3))
    recovered.check(broken())
    recovered.check(healthy())
    recovered.server.kubectl("delete", "node", recovered.name)
    assert removed.check(broken()).standing == "held"

    removed.server.kubectl("delete", "node", removed.name)
    assert other.check(broken()).limit_reached == LimitReached(held=1, allowed=1)

    monkeypatch.setattr(claims, "PLACE_KEPT_S", 0)
    assert other.check(broken()).standing == "held"
    assert list(other.server.admin.get(LEDGER)["data"]) == [other.name]


def test_a_mistyped_start_up_taint_stays_and_is_named(add_node):
    mistyped = STARTUP | {"key": "gpupolicy/start-up"}
    node = add_node(mistyped, THEIRS)
    node.check(healthy())
    assert node.taints() == [mistyped, THEIRS]
    assert node.condition()["message"].endswith("the manifest does not name the taint gpupolicy/start-up, so it stays")


def test_a_node_is_not_held_back_if_the_limit_cannot_be_counted(add_node):
    node = add_node()
    node.agent = NodeCheck(node.api, node.name, "default")
    outcome = node.run(broken())
    assert "403 configmaps" in outcome.scheduler_error
    assert (node.taints(), node.state()) == ([], ("True", "NonCompliant"))


def test_a_refused_token_is_an_error_and_no_crash(add_node):
    node = add_node(STARTUP)
    node.api = node.server.client("expired", "no-token")
    node.restart()
    outcome = node.run(healthy())
    assert (outcome.standing, outcome.report.verdict) == (None, "incomplete")
    assert "401 Unauthorized" in outcome.scheduler_error
    assert node.taints() == [STARTUP]


@pytest.mark.parametrize(
    ("part", "change", "refusal"),
    [
        ("", {"spec": {"taints": []}}, "only its own taints"),
        ("", {"spec": {"taints": [THEIRS, {"key": "other", "effect": "NoSchedule"}]}}, "only its own taints"),
        ("", {"spec": {"taints": [THEIRS, HOLD | {"effect": "NoExecute"}]}}, "only its own taints"),
        ("", {"spec": {"unschedulable": True}}, "nothing but"),
        ("", {"metadata": {"labels": {"pool": None}}}, "nothing but"),
        ("/status", {"status": {"allocatable": {"nvidia.com/gpu": "8"}}}, "nothing but"),
        ("/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, "only its own condition"),
    ],
)
def test_the_server_lets_the_agent_change_only_what_is_ours(add_node, part, change, refusal):
    node = add_node(THEIRS)
    with pytest.raises(ApiError, match=refusal):
        node.api.patch(node.path + part, change)


def test_an_agent_cannot_change_another_node_or_its_own_policy_and_cannot_touch_pods(add_node):
    node, other = add_node(), add_node(STARTUP)
    with pytest.raises(ApiError, match="only the node that its pod runs on"):
        taints.remove(node.api, other.read(), ["gpupolicy/startup"])
    with pytest.raises(ApiError, match="403"):
        node.api.patch("/api/v1/namespaces/gpupolicy/configmaps/gpupolicy", {"data": {"policy.yaml": ""}})
    with pytest.raises(ApiError, match="403"):
        node.api.get("/api/v1/pods")
    with pytest.raises(ApiError, match="403"):
        node.api.create("/api/v1/namespaces/default/pods/any/eviction", {})


@pytest.mark.parametrize("comment", ["# Zürich: {{ x }} $(HOME) \U0001f600\n", "#\ttab \u00a0 \n\n\n", "  # no end"])
def test_the_server_stores_a_policy_as_it_was_written(server, tmp_path, comment):
    policy = f"---\ngpus: {{count: 8}}\n{comment}"
    text = manifest(tmp_path, "--node-selector", "a=1e3,y=n", policy=policy)
    stored = server.kubectl("apply", "--dry-run=server", "-o", "yaml", "-f", "-", stdin=text).stdout
    objects = {(entry["kind"], entry["metadata"]["name"]): entry for entry in msgspec.yaml.decode(stored)["items"]}
    assert objects["ConfigMap", "gpupolicy"]["data"] == find(text, "ConfigMap")["data"]
    assert objects["ConfigMap", "gpupolicy"]["data"]["policy.yaml"] == policy
    selector = objects["DaemonSet", "gpupolicy"]["spec"]["template"]["spec"]["nodeSelector"]
    assert selector == {"kubernetes.io/os": "linux", "a": "1e3", "y": "n"}
