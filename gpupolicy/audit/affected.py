"""Finds the hosts of a source that have one CVE."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timezone
from functools import partial

from gpupolicy import knowledge
from gpupolicy.audit.assessment import with_facts
from gpupolicy.collector.source import Source, each_host, numbering
from gpupolicy.knowledge import advisories
from gpupolicy.model.affected import Affected, HostAnswer
from gpupolicy.model.cve import severity_of_score
from gpupolicy.model.errors import InputError
from gpupolicy.model.facts import Facts
from gpupolicy.model.policy import Policy
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.version import natural_order
from gpupolicy.rules.context import Context
from gpupolicy.rules.cves import one_host


def find_affected(cve: str, source: Source) -> Affected:
    """Return what a CVE means for each host. Raises InputError if the table does not have the CVE."""
    bulletins = advisories.bulletins_with(cve)
    if not bulletins:
        raise InputError(
            f"{cve} is not in the table, so nothing can be said of it. The table has NVIDIA's driver, container "
            f"toolkit, CUDA and DCGM up to {knowledge.bulletins_until()['nvidia']}, and AMD's Instinct up to "
            f"{knowledge.bulletins_until()['amd']}. `gpupolicy advisories import` adds NVIDIA's later bulletins"
        )

    distinct_name = numbering()
    hosts = []
    for answer in each_host(source, (), partial(_answer_of_host, cve)):
        hosts.append(replace(answer, host=distinct_name(answer.host)))
    hosts.sort(key=lambda answer: natural_order(answer.host))

    score = advisories.score_of(cve)
    return Affected(
        cve=cve,
        score=score,
        severity=severity_of_score(score),
        bulletins=tuple(dict.fromkeys(bulletin.id for bulletin in bulletins)),
        bulletins_until=knowledge.bulletins_until(),
        hosts=tuple(hosts),
        not_read=tuple(source.not_read),
    )


def _answer_of_host(cve: str, snapshot: Snapshot) -> HostAnswer:
    def answer_from_facts(snapshot: Snapshot, facts: Facts) -> HostAnswer:
        context = Context(facts, Policy(""), datetime.now(timezone.utc).date(), snapshot_revision=snapshot.revision)
        return one_host.answer(cve, snapshot.host, context)

    host, answer, error = with_facts(answer_from_facts, snapshot)
    if answer is None:
        answer = HostAnswer(host, "unknown", note=f"not assessed: {error}")
    return replace(answer, collected_at=snapshot.collected_at)
