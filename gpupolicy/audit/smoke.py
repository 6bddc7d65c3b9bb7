"""smoke.<id>: the policy's own commands. They are judged from a second visit, once the host's policy is known."""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.audit import engine
from gpupolicy.model.policy import Policy, Smoke
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.model.report import Evidence, Result
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.rules.base import Finding, Rule, missing


def smoke_rules(policy: Policy) -> list[Rule]:
    return [
        Rule(
            id=f"smoke.{smoke.id}",
            judge=lambda _: (),
            title=f"The smoke command {smoke.id} succeeds",
            why="Versions and settings can all be right on a node that cannot run a job.",
            fix="Read the command's output, and run it by hand on the node.",
            reads="the command's exit status and the end of its output",
            confirm=f"gpupolicy audit -p POLICY --smoke --only smoke.{smoke.id}",
            keys=(f"smoke.{smoke.id}",),
            on_request=True,
            controls=("CM-3",),
        )
        for smoke in policy.smoke
    ]


def to_run(policy: Policy, rules: Sequence[Rule]) -> list[Smoke]:
    selected = {rule.id for rule in rules if policy.rules.get(rule.id) != "off"}
    return [smoke for smoke in policy.smoke if f"smoke.{smoke.id}" in selected]


def results(policy: Policy, rules: Sequence[Rule], snapshot: Snapshot) -> tuple[Result, ...]:
    findings = {f"smoke.{smoke.id}": _finding(smoke, snapshot) for smoke in to_run(policy, rules)}
    return tuple(
        engine.result_of(rule, findings.get(rule.id) or engine.turned_off(rule), policy)
        for rule in rules
        if rule.id.startswith("smoke.")
    )


def _finding(smoke: Smoke, snapshot: Snapshot) -> Finding:
    ran = Unread(Reason.FAILED, "", snapshot.error) if snapshot.error else snapshot.extract(f"smoke {smoke.id}")
    if isinstance(ran, Unread):
        return missing(ran)
    if not isinstance(ran, dict) or type(ran.get("status", "")) not in (int, type(None)):
        return missing(Unread(Reason.MALFORMED, "", "the record is damaged"))
    status, output = ran["status"], str(ran.get("output") or "")
    evidence = (Evidence("its output", output or None),)
    if status == 0:
        return Finding(
            "pass", "it succeeded", observed=f"exit status 0 after {ran.get('seconds')} s", evidence=evidence
        )
    if status is None:
        message = f"it was stopped after {smoke.timeout:g} s"
    else:
        message = f"it ended with exit status {status}" if status > 0 else f"it was ended by signal {-status}"
    last = " | ".join(line.strip() for line in output.splitlines()[-3:] if line.strip())
    expected = f"exit status 0 within {smoke.timeout:g} s"
    return Finding("fail", message, expected, last[-400:] or "no output", evidence=evidence)
