"""Runs `promtool test rules` on the product's real metrics. Every alert that a case does not name must be quiet."""

import re
import subprocess
from dataclasses import dataclass

import pytest
import yaml

from gpupolicy.rules.security.advisories import MAX_AGE_DAYS
from tests.support import metrics
from tests.support.helpers import invoke, require
from tests.support.metrics import HOUR, LIMIT, agent, audit, no_textfile, silent_agent, slurm, textfile, waiver

RULES = metrics.alert_rules()
LAST_MINUTE = 150


@dataclass
class During:
    """A target that is there from one minute to another."""

    target: dict
    first: int = 0
    last: int = LAST_MINUTE


def alert(name, summary, **labels):
    return f"GPUPolicy{name}", summary, labels


def cap_fails(host):
    return alert("RuleFails", f"power.cap fails on {host}", host=host, rule="power.cap", rule_severity="high")


def incomplete(host):
    return alert("AuditIncomplete", f"The audit of {host} has been incomplete for 2 hours", host=host)


def held_back(host):
    return alert("NodeHeldBack", f"{host} failed its audit and gets no new jobs", host=host)


def waiting(host):
    return alert("NewNodeWaiting", f"{host} has waited 30 minutes for its first pass", host=host)


def stale(instance):
    return alert("AuditStale", f"The audit from {instance} is stale", job="node", instance=instance)


def agent_down(node):
    summary = f"The agent on {node} is down, or has finished no audit"
    return alert("AgentDown", summary, job="gpupolicy", instance=f"pod-{node}", node=node)


def vanished(instance):
    return alert("MetricsVanished", f"{instance} no longer has gpupolicy's metrics", job="node", instance=instance)


def hosts(prefix, count, kind):
    return {f"{prefix}{number}": kind for number in range(count)}


def kubernetes_node(name):
    return {f'kube_node_info{{job="kube-state-metrics",node="{name}"}}': 1}


CASES = []


def case(function):
    """Register a function that returns the targets, and the alerts that fire at some minutes."""
    CASES.append(function)
    return function


@case
def a_healthy_fleet_of_all_three_kinds():
    targets = [agent(audit(k1="good")), slurm(audit(s1="good")), textfile(audit(k1="good", c1="good"))]
    return [*targets, no_textfile("login"), kubernetes_node("k1"), kubernetes_node("cpu1")], {LAST_MINUTE: []}


@case
def a_failing_host_that_is_reported_twice_has_one_alert():
    return [agent(audit(a="hot")), textfile(audit(a="hot", b="good"))], {10: [], LAST_MINUTE: [cap_fails("a")]}


@case
def a_pass_in_one_report_hides_nothing_in_another():
    targets = [agent(audit(a="good")), agent(audit(b="hot")), textfile(audit(a="hot", b="down"))]
    return targets, {LAST_MINUTE: [cap_fails("a"), cap_fails("b"), incomplete("b")]}


@case
def a_repair_ends_the_alerts():
    targets = [During(agent(audit(a="hot"), standing="held"), last=20), During(agent(audit(a="good")), first=21)]
    return targets, {20: [cap_fails("a"), held_back("a")], 27: []}


@case
def a_replaced_pod_neither_ends_nor_doubles_an_alert():
    report = audit(a="hot")
    targets = [
        During(agent(report, "old", standing="held"), last=20),
        During(silent_agent("a", up=1), first=22, last=23),
        During(agent(report, standing="held"), first=24),
        kubernetes_node("a"),
    ]
    return targets, {minute: [cap_fails("a"), held_back("a")] for minute in (20, 23, 24, 60)}


@case
def a_policy_that_fails_everywhere_pages_once():
    fleet = hosts("n", 20, "hot")
    targets = [textfile(audit(**fleet)), agent(audit(n0="hot"))]
    widely = alert("RuleFailsWidely", "power.cap fails on 20 nodes", rule="power.cap")
    return targets, {5: [], 16: [widely]}


@case
def four_hosts_that_are_reported_twice_are_not_many():
    report = audit(**hosts("n", 4, "hot"))
    return [textfile(report), textfile(report, "admin2")], {20: [cap_fails(f"n{number}") for number in range(4)]}


@case
def a_tenth_of_the_hosts_is_not_many():
    report = audit(**hosts("n", 5, "hot"), **hosts("ok", 45, "good"))
    return [textfile(report)], {20: [cap_fails(f"n{number}") for number in range(5)]}


@case
def a_racks_rule_fails():
    rule = metrics.RACK_FAILS.rule
    fails = alert("RuleFails", f"{rule} fails on (fleet)", host="(fleet)", rule=rule, rule_severity="high")
    return [textfile(audit(a="good", rack=[metrics.RACK_FAILS]))], {LAST_MINUTE: [fails]}


@case
def a_racks_rule_is_unknown():
    return [textfile(audit(a="good", rack=[metrics.RACK_UNKNOWN]))], {LAST_MINUTE: [incomplete("(fleet)")]}


@case
def a_waiver_does_not_repair_hardware():
    report = audit(a="narrow", waivers=[waiver("pcie.link", "a", 30)])
    return [slurm(report), textfile(report)], {20: [alert("HardwareFaulty", "a has faulty hardware", host="a")]}


@case
def an_unknown_rule_and_an_unreachable_host():
    targets = [agent(audit(a="blind")), textfile(audit(a="blind", b="down", c="good"))]
    return targets, {110: [], 125: [incomplete("a"), incomplete("b")]}


@case
def the_hold_limit_pages_once():
    targets = [agent(audit(a="hot"), limit_reached=LIMIT), slurm(audit(b="hot"), limit_reached=LIMIT)]
    targets += [agent(audit(a="hot"), "twice", limit_reached=LIMIT), agent(audit(c="good"))]
    return targets, {
        7: [],
        9: [alert("HoldLimitReached", "The hold limit is reached. Failing nodes that still get jobs: 2")],
    }


@case
def one_new_node_passes_and_one_waits():
    targets = [
        During(agent(audit(a="blind"), standing="new"), last=20),
        During(agent(audit(a="good")), first=21),
        slurm(audit(b="blind"), standing="new"),
    ]
    return targets, {25: [], 35: [waiting("b")]}


@case
def many_new_nodes_fail_while_they_are_set_up():
    targets = []
    for host in hosts("n", 6, "hot"):
        targets.append(During(agent(audit(**{host: "hot"}), standing="new"), last=20))
        targets.append(During(agent(audit(**{host: "good"})), first=21))
    return targets, {20: [], 24: [], 35: []}


@case
def the_scheduler_cannot_be_asked():
    fails = alert("SchedulerUpdateFails", "The check on a cannot update its scheduler", host="a")
    return [agent(audit(a="good"), standing=None, scheduler_error="HTTP 403")], {10: [], 20: [fails]}


@case
def an_agents_interval_decides_what_is_stale():
    targets = [
        agent(audit(a="good", age_s=1260)),
        agent(audit(b="good", age_s=1140)),
        agent(audit(c="good", age_s=5 * HOUR), interval_s=6 * HOUR),
    ]
    late = alert("AuditStale", "The audit from a is stale", job="gpupolicy", instance="pod-a", node="a")
    return targets, {10: [late]}


@case
def without_an_interval_three_hours_are_stale():
    targets = [
        slurm(audit(a="good", age_s=3 * HOUR + 60)),
        slurm(audit(b="good", age_s=3 * HOUR - 60)),
        textfile(audit(**hosts("n", 3, "good"), age_s=4 * HOUR)),
    ]
    return targets, {10: [stale("a"), stale("admin")]}


@case
def a_fresh_audit_of_old_snapshots_is_stale():
    return [textfile(audit(a="good", b="good", evidence_age_s=4 * HOUR))], {10: [stale("admin")]}


@case
def an_agent_that_is_down_or_empty_or_both_by_turns():
    targets = [agent(audit(ok="good")), silent_agent("a", up=0), silent_agent("b", up=1)]
    for minute in range(0, 30, 5):
        targets.append(During(silent_agent("c", up=minute % 2), minute, minute + 4))
    return targets, {10: [], 20: [agent_down("a"), agent_down("b"), agent_down("c")]}


@case
def a_node_loses_its_agent():
    targets = [agent(audit(ok="good")), During(agent(audit(a="good")), last=10), kubernetes_node("a")]
    return targets, {20: [], 60: [alert("AgentMissing", "a is still in the cluster, but its agent is gone", node="a")]}


@case
def an_autoscaler_removes_nodes():
    targets = [
        agent(audit(ok="good")),
        During(agent(audit(a="good")), last=10),
        During(silent_agent("a", up=0), first=11, last=15),
        During(kubernetes_node("a"), last=16),
        During(slurm(audit(b="good")), last=10),
        During(textfile(audit(c="good", d="good")), last=10),
        During(textfile(audit(c="good")), first=11),
    ]
    return targets, {15: [], 35: [], LAST_MINUTE: []}


@case
def a_file_is_deleted_and_an_exporter_is_down():
    targets = [
        agent(audit(ok="good")),
        During(slurm(audit(a="good")), last=10),
        During(no_textfile("a"), first=11),
        During(textfile(audit(b="good", c="good")), last=10),
        During(no_textfile("admin", up=0), first=11),
    ]
    return targets, {30: [], LAST_MINUTE: [vanished("a"), vanished("admin")]}


@case
def there_are_no_metrics():
    return [no_textfile("login")], {20: [], 35: [alert("NoMetrics", "Prometheus has no metrics of gpupolicy")]}


@case
def a_waiver_on_many_hosts_expires_soon():
    soon = [waiver("power.cap", "n*", 5)]
    targets = [agent(audit(n1="hot", waivers=soon)), agent(audit(n2="hot", waivers=soon))]
    targets.append(
        textfile(audit(a="hot", b="hot", waivers=[waiver("power.cap", "a", 8), waiver("power.cap", "b", -1)]))
    )
    summary = "The waiver of power.cap on n* expires within 7 days"
    expires = alert("WaiverExpiresSoon", summary, rule="power.cap", hosts="n*", owner="ops")
    return targets, {20: [expires, cap_fails("b")]}


@case
def the_advisories_are_old_when_the_audit_warns():
    days = MAX_AGE_DAYS + 1
    targets = [agent(audit(a="good", table_age_days=days)), textfile(audit(b="good", table_age_days=days))]
    old = alert("AdvisoriesOld", f"The table of security bulletins is {days} days old")
    return [*targets, agent(audit(c="good"))], {20: [old]}


@case
def one_vendors_later_table_does_not_renew_anothers_bulletins():
    days = MAX_AGE_DAYS + 1
    old = alert("AdvisoriesOld", f"The table of security bulletins is {days} days old")
    return [agent(metrics.with_bulletins(audit(a="good"), nvidia=days, amd=10))], {20: [old]}


@case
def the_old_bulletins_of_a_vendor_that_no_host_has_do_not_count():
    return [agent(metrics.with_bulletins(audit(a="good"), nvidia=10, amd=MAX_AGE_DAYS + 1))], {20: []}


@case
def the_advisories_are_just_young_enough():
    return [agent(audit(a="good", table_age_days=MAX_AGE_DAYS))], {20: []}


def input_series(targets, minutes):
    """Return promtool's series, with a sample for each minute. A series that ends is marked stale, as a scrape does."""
    values = {}
    for target in targets:
        during = target if isinstance(target, During) else During(target)
        for series, value in during.target.items():
            row = values.setdefault(series, ["stale"] * (minutes + 1))
            step = 60 if metrics.moves_with_the_clock(series) else 0
            for minute in range(during.first, min(during.last, minutes) + 1):
                row[minute] = str(value + step * minute)
    return [{"series": series, "values": " ".join(row)} for series, row in values.items()]


def expected_alert(name, summary, labels):
    rule = RULES[name]
    template = rule["annotations"]["description"]
    description = re.sub(r"\{\{ \$labels\.(\w+) \}\}", lambda found: labels[found[1]], template)
    return {"exp_labels": labels | rule["labels"], "exp_annotations": {"summary": summary, "description": description}}


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_exactly_these_alerts_fire(function, tmp_path):
    targets, firing = function()
    checks = []
    for minute, alerts in firing.items():
        assert {name for name, _, _ in alerts} <= set(RULES)
        for name in RULES:
            expected = [expected_alert(*one) for one in alerts if one[0] == name]
            checks.append({"eval_time": f"{minute}m", "alertname": name, "exp_alerts": expected})
    test = {"interval": "1m", "input_series": input_series(targets, max(firing)), "alert_rule_test": checks}
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(metrics.RULE_FILE)], "tests": [test]}))

    command = [require("promtool"), "test", "rules", "test.yml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_fires_in_some_case():
    fired = set()
    for function in CASES:
        for alerts in function()[1].values():
            fired.update(name for name, _, _ in alerts)
    assert fired == set(RULES)


def test_only_alerts_about_many_nodes_are_critical():
    critical = {name for name, rule in RULES.items() if rule["labels"]["severity"] == "critical"}
    assert critical == {"GPUPolicyRuleFailsWidely", "GPUPolicyHoldLimitReached"}


def test_promtool_accepts_the_printed_rules(tmp_path):
    assert invoke("monitoring", "alerts", "-o", tmp_path / "rules.yml").returncode == 0
    output = subprocess.check_output([require("promtool"), "check", "rules", "--lint-fatal", tmp_path / "rules.yml"])
    assert f"{len(RULES)} rules found" in output.decode()


def test_the_prometheus_rule_has_the_same_rules():
    resource = yaml.safe_load(invoke("monitoring", "alerts", "--format", "kubernetes").stdout)
    assert resource["kind"] == "PrometheusRule"
    assert resource["spec"] == yaml.safe_load(metrics.RULE_FILE.read_text())


def test_a_file_that_cannot_be_written_is_bad_input(tmp_path):
    done = invoke("monitoring", "alerts", "-o", tmp_path / "missing/rules.yml")
    assert done.returncode == 2
    assert "cannot write" in done.stderr
