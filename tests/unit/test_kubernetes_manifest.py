"""`gpupolicy kubernetes manifest`, and the parts of its pod that need no cluster."""

import itertools
import socket
import threading
import time
from dataclasses import replace

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpupolicy
from gpupolicy import audit
from gpupolicy.collector.transports import payload
from gpupolicy.nodecheck import decision, hold_limit
from gpupolicy.nodecheck.kubernetes import manifest as rendering
from gpupolicy.nodecheck.kubernetes import probe_socket, settings
from gpupolicy.nodecheck.kubernetes.pace import Pace
from gpupolicy.nodecheck.metrics import Outcome
from tests.support.helpers import ROOT, invoke, policy
from tests.support.manifests import find, manifest, mounted
from tests.support.nodes import Nvidia

WAIVERS = "waivers: [{rule: gpu.count, hosts: [gpu001], owner: ops, reason: A board is out., expires: 2999-01-01}]"
TABLE = "as_of: 2026-12-01\n"


def verbs(text):
    """Return every right that a manifest gives, by resource."""
    rights = {}
    for kind, name in (("ClusterRole", "gpupolicy"), ("Role", "gpupolicy-events"), ("Role", "gpupolicy-claims")):
        for rule in find(text, kind, name)["rules"]:
            rights.setdefault(rule["resources"][0], set()).update(rule["verbs"])
    return rights


def test_only_tainting_needs_the_list_of_nodes_and_the_claims(tmp_path):
    always = {"nodes": {"get", "patch"}, "nodes/status": {"patch"}, "events": {"create"}}
    assert verbs(manifest(tmp_path)) == always
    more = {"nodes": {"get", "patch", "list"}, "configmaps": {"get", "patch"}}
    assert verbs(manifest(tmp_path, "--taint")) == always | more


def test_the_privileged_container_has_no_token_and_no_port(tmp_path):
    pod = find(manifest(tmp_path), "DaemonSet")["spec"]["template"]["spec"]
    [privileged] = [container for container in pod["containers"] if container["securityContext"].get("privileged")]
    assert [mount["name"] for mount in privileged["volumeMounts"]] == ["config", "socket"]
    assert "ports" not in privileged
    assert pod["automountServiceAccountToken"] is False


def test_a_namespace_of_the_users_is_not_in_the_manifest_so_that_a_delete_leaves_it(tmp_path):
    assert find(manifest(tmp_path), "Namespace")
    text = manifest(tmp_path, "--namespace", "kube-system", "--image-pull-secret", "pull")
    assert "kind: Namespace" not in text
    assert 'namespace: "gpupolicy"' not in text
    assert find(text, "DaemonSet")["spec"]["template"]["spec"]["imagePullSecrets"] == [{"name": "pull"}]


def test_a_change_of_the_policy_or_of_an_option_needs_no_rolling_update(tmp_path):
    first = manifest(tmp_path)
    second = manifest(tmp_path, "--taint", "--interval=1m", policy="gpus: {count: 4}")
    assert find(first, "ConfigMap") != find(second, "ConfigMap")
    assert find(first, "DaemonSet") == find(second, "DaemonSet")


def test_the_pod_judges_as_an_audit_with_the_same_files_does(tmp_path):
    files = {
        "a/base.yaml": "extends: nvidia-h100\npower: {cap: 400 W}",
        "b/base.yaml": "kernel: {iommu: off}",
        "site/my policy.yaml": f"extends: [../a/base.yaml, {tmp_path}/b/base.yaml]\nmatch: {{vendors: [nvidia]}}",
        "site/settings.json.yaml": "extends: amd-mi300x",
        "settings.json": WAIVERS,
        "site-advisories.yaml": TABLE,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-16", newline="\r\n")
    options = ("-p", "site", "--waivers", "settings.json", "--knowledge", "site-advisories.yaml")
    done = invoke("kubernetes", "manifest", "--container-image", "x", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    mounted(done.stdout, tmp_path / "config")
    snapshot = Nvidia().snapshot()
    with settings.mounted(str(tmp_path / "config")) as (_, node_audit):
        report = node_audit.judge(snapshot, "gpu001")
    policies = audit.load_policies([str(tmp_path / "site")])
    waivers = gpupolicy.load_waivers(tmp_path / "settings.json")
    direct = gpupolicy.evaluate([replace(snapshot, host="gpu001")], policies, waivers=waivers)

    statuses = [(result.rule, result.status) for result in report.hosts[0].results]
    assert statuses == [(result.rule, result.status) for result in direct.hosts[0].results]
    assert {("gpu.count", "waived"), ("power.cap", "fail"), ("kernel.iommu", "fail")} <= set(statuses)
    assert report.hosts[0].policy == "my policy"
    assert [table.as_of for table in report.site_tables] == ["2026-12-01"]


def test_a_stored_manifest_still_loads(tmp_path):
    loaded, node_audit = mounted((ROOT / "tests/data/stored/1-node-check/manifest.yaml").read_text(), tmp_path)
    assert (loaded.taint_failing, loaded.max_held, loaded.interval_s) == (True, "5", 300)
    assert node_audit.judge(Nvidia(8).snapshot(), "gpu001").verdict == "compliant"


@hypothesis.settings(max_examples=40)
@given(st.text())
def test_any_text_stays_text_in_the_config_map(text):
    chosen = settings.Settings(interval_s=60)
    rendered = rendering.render(chosen, {"y": text, "z": f"{text}\n"}, "x", "gpupolicy", ())
    assert find(rendered, "ConfigMap")["data"] == {"y": text, "z": f"{text}\n"}


@pytest.mark.parametrize(
    ("options", "policy_text", "cause"),
    [
        ("--max-held 5", "", "--max-held needs --taint"),
        ("--taint --max-held 0.5", "", "not a whole number"),
        ("--taint --max-held 101%", "", "more than 100%"),
        ("--startup-taint node.kubernetes.io/not-ready", "", "nobody else's taint"),
        ("--startup-taint gpupolicy/noncompliant", "", "must differ"),
        ("--startup-taint gpupolicy/a']", "", "is not the key"),
        ("--namespace GPU", "", "is not a namespace's name"),
        ("--node-selector a!=b", "", "is not a label with its value"),
        ("--node-selector a=b,a=c", "", "no node has both"),
        ("--container-image $(x)", "", "is not the name of a container image"),
        ("--interval 1", "", "from 5 seconds"),
        ("--only gpu.nothing", "", "selects no rule"),
        ("--only power.budget", "power: {rack_budget: 40 kW}", "selects no rule"),
        ("-o policy.yaml", "", "would be overwritten"),
        ("", "match: {groups: [h100]}", "policy.yaml:2: match.groups"),
        ("", "scheduler: slurm", "policy.yaml:2: scheduler: this check can ask only kubernetes"),
    ],
)
def test_bad_input_is_refused(tmp_path, options, policy_text, cause):
    (tmp_path / "policy.yaml").write_text(f"version: 1\n{policy_text}")
    done = invoke(
        "kubernetes", "manifest", "-p", "policy.yaml", "--container-image", "x", *options.split(), cwd=tmp_path
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(("kib", "exit_code", "advice"), [(150, 0, "--server-side"), (600, 2, "at most 1 MiB")])
def test_large_files(tmp_path, kib, exit_code, advice):
    padding = f"# {'x' * 1021}\n" * kib
    (tmp_path / "policy.yaml").write_text(f"{padding}version: 1")
    (tmp_path / "waivers.yaml").write_text(padding + WAIVERS)
    options = ("-p", "policy.yaml", "--waivers", "waivers.yaml", "--container-image", "x")
    done = invoke("kubernetes", "manifest", *options, cwd=tmp_path)
    assert done.returncode == exit_code
    assert advice in done.stderr


def test_outside_a_pod_the_agent_says_where_it_belongs():
    done = invoke("kubernetes", "agent", "--node", "a", "--namespace", "b", env={"KUBERNETES_SERVICE_HOST": None})
    assert done.returncode == 2
    assert "runs only in the pod" in done.stderr


def test_a_probe_container_that_is_missing_makes_the_audit_incomplete(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(payload, "STARTUP_TIMEOUT_S", 0)
    assert "does not answer" in probe_socket.ask("probe.sock", "gpu001", 0.01).error


def test_a_probe_container_that_dies_makes_the_audit_incomplete(tmp_path, monkeypatch):
    def hang_up():
        with socket.socket(socket.AF_UNIX) as connection:
            while connection.connect_ex("probe.sock"):
                time.sleep(0.01)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "probe.sock").touch()  # as an earlier check leaves it
    threading.Thread(target=hang_up, daemon=True).start()
    assert "ended before it answered" in probe_socket.ask("probe.sock", "gpu001", None).error


def test_what_each_verdict_does():
    changes = {}
    for standing, verdict in itertools.product(("new", "in_service", "held"), gpupolicy.model.report.EXIT_CODES):
        wanted = decision.wanted_standing(standing, verdict)
        if wanted != standing:
            changes[standing, verdict] = wanted
    assert changes == {
        ("new", "compliant"): "in_service",
        ("held", "compliant"): "in_service",
        ("in_service", "noncompliant"): "held",
    }


@pytest.mark.parametrize(
    ("text", "nodes", "allowed"),
    [("10%", 500, 50), ("10%", 19, 1), ("10 %", 3, 1), ("29%", 100, 29), ("0%", 500, 0), ("0", 9, 0), ("7", 3, 7)],
)
def test_the_limit(text, nodes, allowed):
    assert hold_limit.parse(text).among(nodes) == allowed


@given(st.text("0123456789% .-", max_size=8))
def test_a_limit_is_refused_or_survives_the_settings_file(text):
    try:
        limit = hold_limit.parse(text)
    except ValueError as error:
        assert text in str(error)
        return
    assert hold_limit.parse(str(limit)) == limit


def test_the_wait_after_each_check():
    passed = gpupolicy.evaluate([Nvidia().snapshot()], [policy()], only="gpu.count")
    failed = gpupolicy.evaluate([Nvidia().snapshot()], [policy("gpus: {count: 8}")], only="gpu.count")
    unread = gpupolicy.evaluate([gpupolicy.Snapshot("a", error="no answer")])
    checks = [
        (0, Outcome(failed, "new"), 10),
        (240, Outcome(failed, "new"), 60),
        (86400, Outcome(failed, "new"), 600),
        (87000, Outcome(passed, "in_service"), 600),
        (87600, Outcome(failed, "in_service"), 60),
        (87660, Outcome(failed, "in_service"), 600),
        (88260, Outcome(unread, "in_service"), 10),
        (88340, Outcome(passed, None, scheduler_error="no answer"), 20),
    ]
    pace = Pace()
    assert [pace.wait_s(outcome, now, 600) for now, outcome, _ in checks] == [wait_s for _, _, wait_s in checks]
