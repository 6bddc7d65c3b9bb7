"""Turns each of a policy's own checks into a rule."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.policy import DEFAULT_CONTROL, Check, Policy
from gpupolicy.rules.base import Rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, each_gpu, fail, ok
from gpupolicy.rules.site.arguments import need_arguments


def site_rules(policy: Policy) -> list[Rule]:
    """Return a rule for each of the policy's checks."""
    return [_site_rule(check) for check in policy.checks]


def _site_rule(check: Check) -> Rule:
    return Rule(
        id=f"site.{check.id}",
        judge=partial(_run_check, check),
        title=check.assertion,
        why=check.why or "The policy asks for it.",
        fix=check.fix or "Change the node so that it meets the check, or change the check.",
        reads="the facts that the expression names",
        confirm="gpupolicy facts --format json",
        controls=check.controls or (DEFAULT_CONTROL,),
        severity=check.severity,
        keys=(f"checks.{check.id}",),
        on_request=True,
        images=check.each == "host",
    )


def _run_check(check: Check, context: Context) -> Iterator[Finding]:
    if check.each == "gpu":
        return each_gpu(context, partial(_evaluate, check, context.facts))
    return _evaluate(check, context.facts, None)


def _evaluate(check: Check, facts: Facts, gpu: Gpu | None) -> Iterator[Finding]:
    # Jinja2 is slow to import, and most policies have no check.
    from gpupolicy.policy import expressions

    need_arguments(check.assertion, facts)
    if expressions.evaluate(check.assertion, facts, gpu):
        yield ok(f"{check.assertion} is true")
        return
    observed = expressions.observed(check.assertion, facts, gpu) or "false"
    message = check.why or "the site's check is false"
    yield fail(message, check.assertion, observed, "gpupolicy facts")
