"""Assesses one host: parses its snapshot, chooses its policy and runs the rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from gpupolicy import knowledge
from gpupolicy.audit import engine, racks, trays, waivers
from gpupolicy.audit.criteria import Criteria
from gpupolicy.model.bill import Bill, Gap
from gpupolicy.model.facts import Facts
from gpupolicy.model.host_summary import summarize
from gpupolicy.model.policy import Policy
from gpupolicy.model.reading import MissingError
from gpupolicy.model.report import HostReport
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.policy import matching
from gpupolicy.policy.vendor import entries_of
from gpupolicy.rules.context import Context

T = TypeVar("T")

# Parsers raise these on evidence that has the wrong structure, which the probe never writes.
_DAMAGE = (
    MissingError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    AssertionError,
    RecursionError,
)


class NotAssessedError(Exception):
    """Nothing can be said about a host. The message says why."""


def warm_up() -> None:
    """Load the parsers and the tables. An audit of this machine does so while its probe runs."""
    from gpupolicy.facts import vendors

    vendors.parsers()
    for name in knowledge.TABLES:
        knowledge.table(name)


def read_facts(snapshot: Snapshot, policy: Policy | None = None) -> Facts:
    """Return the facts in a snapshot, or raise NotAssessedError.

    A policy says which devices to ignore, and which vendor an image is for.
    """
    from gpupolicy.facts import parse  # see `warm_up`

    if snapshot.error:
        raise NotAssessedError(snapshot.error)
    try:
        if policy is None:
            return parse(snapshot)
        return parse(snapshot, policy.gpus.ignore, entries_of(policy))
    except _DAMAGE as error:
        raise NotAssessedError(_describe_damage(error)) from error


def with_facts(work: Callable[[Snapshot, Facts], T], snapshot: Snapshot) -> tuple[str, T | None, str | None]:
    """Call `work` on a host's facts, and return the host's name, the result and the error.

    Either the result or the error is None.
    """
    try:
        return snapshot.host, work(snapshot, read_facts(snapshot)), None
    except NotAssessedError as error:
        return snapshot.host, None, str(error)
    except _DAMAGE as error:
        return snapshot.host, None, _describe_damage(error)


def _describe_damage(error: Exception) -> str:
    return f"its evidence is damaged: {error!r}"[:300]


def assess_host(snapshot: Snapshot, criteria: Criteria) -> HostReport:
    """Return one host's part of the report, with its waivers applied."""
    from gpupolicy.facts import counters  # see `warm_up`

    summary = None
    try:
        facts = read_facts(snapshot)
        summary = summarize(facts)
        policy = _policy_for(snapshot, facts, criteria.policies)
        if policy.gpus.ignore or snapshot.is_image:
            facts = read_facts(snapshot, policy)
            summary = summarize(facts)
        if policy.package_names:
            summary = summarize(facts, policy.package_names)
        error_counters = counters.parse(snapshot, facts)
    except (NotAssessedError, matching.NoPolicyError) as error:
        return replace(_empty_report(snapshot), error=str(error), inventory=summary)
    except _DAMAGE as error:
        return replace(_empty_report(snapshot), error=_describe_damage(error))

    if facts.guest is True:
        policy = policy.for_a_guest()
    cve_waivers = waivers.cve_subjects(criteria.waivers, snapshot.host)
    context = Context(facts, policy, criteria.today, snapshot_revision=snapshot.revision, cve_waivers=cve_waivers)
    # Smoke commands run later, on a second visit to the host.
    rules = [rule for rule in criteria.rules[policy.name] if not rule.id.startswith("smoke.")]
    results = engine.judge(rules, context)
    bill = None
    if criteria.with_bills or snapshot.is_image:
        bill = _bill(snapshot, facts)
    return replace(
        _empty_report(snapshot),
        policy=policy.name,
        inventory=summary,
        results=waivers.apply(criteria.waivers, [snapshot.host], results, criteria.today),
        provision=racks.provision_of(snapshot, context),
        tray=trays.tray_of(snapshot, context),
        bill=bill,
        counters=error_counters,
    )


def _bill(snapshot: Snapshot, facts: Facts) -> Bill:
    """Return a host's bill of materials. The verdict does not depend on whether it can be made."""
    from gpupolicy.facts import bill  # most audits start sooner without it

    try:
        return bill.parse(snapshot, facts)
    except _DAMAGE as error:
        return Bill(gaps=(Gap("host", _describe_damage(error)),))


def _policy_for(snapshot: Snapshot, facts: Facts, policies: Sequence[Policy]) -> Policy:
    """Return the host's policy. An image has no hardware to match, so it takes a lone policy."""
    if snapshot.is_image and len(policies) == 1:
        return policies[0]
    return matching.select(policies, snapshot.host, facts.gpus, snapshot.groups, facts)


def _empty_report(snapshot: Snapshot) -> HostReport:
    """Return a host's report with only what is known before its evidence is parsed."""
    return HostReport(
        host=snapshot.host,
        policy=None,
        error=None,
        privileged=snapshot.privileged,
        kind=snapshot.kind,
        collected_at=snapshot.collected_at,
        inventory=None,
        provision=racks.provision_of(snapshot, None),
        tray=trays.tray_of(snapshot, None),
        origin=snapshot.origin,
        snapshot=snapshot.stored_in,
    )
