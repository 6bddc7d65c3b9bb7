"""Seeded properties of a history, on random audits of a small fleet."""

import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from gpupolicy.compare.reports import changes
from gpupolicy.history import pruning
from gpupolicy.model.report import FINDING_STATUSES
from tests.support.histories import CAPPED, DRIVERS, LOOSENED, NODES, at, audit_on, day, filled, history_of

HOSTS = ("gpu1", "gpu2", "gpu3")
KINDS = (*NODES, *DRIVERS, "unreachable", "sound", "sound")
DAYS = 14
UNUSUAL = (
    {"text": LOOSENED},
    {"only": ("gpu", "power")},
    {"waived": (("power.cap", None), ("security.advisories", "CVE-2026-4*"))},
)
seeds = pytest.mark.parametrize("seed", range(6))


def random_audits(chance, judged_twice=True):
    """Return the audits in the order of their days. Most hosts stay as they were, and some are left out."""
    kinds = dict.fromkeys(HOSTS, "sound")
    audits = []
    for number in range(1, DAYS + 1):
        for host in HOSTS:
            if chance.random() < 0.4:
                kinds[host] = chance.choice(KINDS)
        present = {host: kind for host, kind in kinds.items() if host == "gpu1" or chance.random() < 0.85}
        options = chance.choice(UNUSUAL) if chance.random() < 0.25 else {"text": CAPPED}
        audits.append(audit_on(number, present, **options))
        if judged_twice and chance.random() < 0.2:
            audits.append(audit_on(number, present, **chance.choice(UNUSUAL)))
    return audits


def whole(path, audits=(), **selection):
    return history_of(path, audits, hosts=("*",), **selection)


@seeds
def test_any_order_of_the_same_audits_gives_the_same_history(seed, tmp_path):
    chance = random.Random(seed)
    audits = random_audits(chance)
    in_order = whole(tmp_path / "in-order.db", audits)
    assert {"fixed", "open"} <= {finding.state for finding in in_order.findings}
    assert whole(tmp_path / "backwards.db", audits[::-1]) == in_order
    with_repeats = audits + chance.sample(audits, 4)
    chance.shuffle(with_repeats)
    assert whole(tmp_path / "shuffled.db", with_repeats) == in_order
    with closing(sqlite3.connect(tmp_path / "shuffled.db")) as database:
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []


@seeds
def test_a_past_day_is_shown_as_it_was_known_then(seed, tmp_path):
    chance = random.Random(seed)
    audits = random_audits(chance)
    last = chance.randint(1, DAYS - 1)
    earlier = [audit for audit in audits if audit.started_at <= at(last)]
    then = whole(tmp_path / "history.db", earlier, until=day(last))
    assert whole(tmp_path / "history.db", audits[len(earlier) :], until=day(last)) == then


@seeds
def test_a_finding_is_fixed_by_the_first_audit_for_which_diff_says_so(seed, tmp_path):
    audits = {audit.started_at: audit for audit in random_audits(random.Random(seed), judged_twice=False)}
    findings = whole(tmp_path / "history.db", audits.values()).findings
    for finding in findings:
        fixed_at = None
        for moment, audit in audits.items():
            if moment <= finding.last_seen:
                continue
            fixed = [change for change in changes(audits[finding.last_seen], audit) if change.state == "fixed"]
            if (finding.host, finding.subject, finding.message) in [(c.host, c.subject, c.message) for c in fixed]:
                fixed_at = moment
                break
        assert finding.fixed_at == fixed_at, finding

    for moment, audit in audits.items():
        for host in audit.hosts:
            reported = [result.rule for result in host.results if result.status in FINDING_STATUSES]
            known = [
                one.rule for one in findings if one.host == host.host and one.first_seen <= moment <= one.last_seen
            ]
            assert all(known.count(rule) >= reported.count(rule) for rule in reported)


@seeds
def test_pruning_changes_nothing_from_its_day_on(seed, tmp_path):
    chance = random.Random(seed)
    audits = random_audits(chance)
    cut = chance.randint(2, DAYS - 3)
    later = [audit for audit in audits if audit.started_at >= at(cut) and chance.random() < 0.4]
    path = filled(tmp_path / "pruned.db", [audit for audit in audits if not any(audit is one for one in later)])
    pruning.prune(path, day(cut))
    pruned = history_of(path, later[::-1], since=day(cut))
    kept = history_of(tmp_path / "kept.db", audits, since=day(cut))
    assert pruned.pruned_before == day(cut)
    assert (pruned.hosts, pruned.trend) == (kept.hosts, kept.trend)
    # A board that has given no serial number since the cut may have lost it.
    assert [replace(one, serial=None) for one in pruned.findings] == [
        replace(one, serial=None) for one in kept.findings
    ]
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
