"""Checks that the alert rules, the dashboard and docs/monitoring.md agree with the metrics that the product writes."""

import json
import re
import subprocess
from functools import cache

import pytest
import yaml

import gpupolicy
from tests.support import manual, metrics, reports
from tests.support.helpers import ROOT, invoke, require
from tools import dashboard

PAGE = ROOT / "docs/monitoring.md"
FILES = {block.partition("\n")[0].removeprefix("# "): block for block in manual.blocks("yml", [PAGE])}
# What Prometheus, the page's scrape configuration and the rules' own label_replace add.
OTHER_LABELS = {"job", "instance", "node", "alertname", "alertstate", "rule_severity"}


@cache
def written():
    """Return the labels of each metric that the product writes, each with the values that it had."""
    waivers = [metrics.waiver("power.cap", "b", 5)]
    report = metrics.audit(a="narrow", b="hot", c="blind", waivers=waivers, rack=[metrics.RACK_FAILS])
    report = reports.with_since(metrics.with_bulletins(report, nvidia=10), a="2026-11-03T06:00:00Z")
    text = metrics.node_check(report, interval_s=300) + gpupolicy.render(reports.replay(), "prometheus")
    found = {}
    for name, labels, _ in metrics.samples(text):
        values = found.setdefault(name, {})
        for label, value in re.findall(r'(\w+)="([^"]*)"', labels):
            values.setdefault(label, set()).add(value)
    return found


def queries():
    """Return each query of the rules and the dashboard. A rule's query is followed by its annotations."""
    found = {}
    for name, rule in metrics.alert_rules().items():
        found[name] = " ".join([rule["expr"], *rule["annotations"].values()])
    document = json.loads(dashboard.PATH.read_text())
    for panel in document["panels"]:
        found[panel["title"]] = " ".join(target["expr"] for target in panel["targets"])
    for variable in document["templating"]["list"]:
        label_values = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"])
        if label_values:
            found[variable["name"]] = f"{label_values[1]} by ({label_values[2]})"
    return found


@pytest.mark.parametrize(("name", "query"), queries().items(), ids=list(queries()))
def test_a_query_names_only_what_the_product_writes(name, query):
    known_labels = set(OTHER_LABELS)
    for metric, selector in re.findall(r"(gpupolicy_\w+)(\{[^}]*\})?", query):
        labels = written()[metric]
        known_labels.update(labels)
        for label, operator, value in re.findall(r'(\w+)(=~|!=|=)"([^"]*)"', selector):
            assert label in labels, metric
            if operator == "=":
                assert value in labels[label], metric

    named = set(re.findall(r"\$labels\.(\w+)", query))
    for label_list in re.findall(r"\b(?:by|without|on|ignoring) \(([^)]*)\)", query):
        named.update(label_list.split(", "))
    assert named <= known_labels, name


def test_the_page_lists_every_metric_with_its_labels():
    listed = {}
    for name, labels in re.findall(r"(?m)^\| `([a-z_]+)` \|([^|]*)\|", PAGE.read_text()):
        listed[f"gpupolicy_{name}"] = set(re.findall(r"\w+", labels))
    assert listed == {name: set(labels) for name, labels in written().items()}


def test_the_page_lists_every_alert_with_its_severity_and_its_wait():
    rows = re.findall(r"(?m)^\| `([A-Z]\w+)` \| (\w+) \|.*\| (\w+) \|$", PAGE.read_text())
    listed = {f"GPUPolicy{name}": (severity, wait) for name, severity, wait in rows}
    assert listed == {name: (rule["labels"]["severity"], rule["for"]) for name, rule in metrics.alert_rules().items()}


def test_promtool_accepts_the_pages_files(tmp_path):
    """Debian builds Prometheus without Kubernetes discovery, so that part is left out."""
    config = yaml.safe_load(FILES["prometheus.yml"])
    del config["scrape_configs"][0]["kubernetes_sd_configs"]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    (tmp_path / "site.rules.yml").write_text(FILES["site.rules.yml"])
    invoke("monitoring", "alerts", "-o", "gpupolicy.rules.yml", cwd=tmp_path)
    for arguments in (["config", "prometheus.yml"], ["rules", "site.rules.yml"]):
        assert subprocess.call([require("promtool"), "check", *arguments], cwd=tmp_path) == 0


def test_the_page_scrapes_the_port_of_the_manifests_pods():
    manifest = invoke("kubernetes", "manifest", "-p", "nvidia-h100", "--container-image", "gpupolicy:1").stdout
    [daemon_set] = [document for document in yaml.safe_load_all(manifest) if document["kind"] == "DaemonSet"]
    pod = daemon_set["spec"]["template"]
    [port] = [port for container in pod["spec"]["containers"] for port in container.get("ports", ())]
    labels = pod["metadata"]["labels"]
    [job] = yaml.safe_load(FILES["prometheus.yml"])["scrape_configs"]
    monitor = yaml.safe_load(FILES["podmonitor.yml"])

    assert f"port {port['containerPort']}" in PAGE.read_text()
    assert job["kubernetes_sd_configs"][0]["namespaces"]["names"] == [daemon_set["metadata"]["namespace"]]
    assert job["relabel_configs"][0]["regex"] == f"{labels['app.kubernetes.io/name']};{port['name']}"
    assert monitor["metadata"]["namespace"] == daemon_set["metadata"]["namespace"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert monitor["spec"]["podMetricsEndpoints"][0]["port"] == port["name"]
    assert labels[monitor["spec"]["jobLabel"]] == job["job_name"] == "gpupolicy"
