"""Audits whose findings have CVEs, from tables that are later than any shipped bulletin."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import gpupolicy
from gpupolicy import Waiver
from gpupolicy.model.report import Result
from tests.support.helpers import TODAY
from tests.support.reports import snapshot
from tests.support.site_tables import site

RULE = "security.advisories"
OLD, PARTLY_FIXED, FIXED = "580.900.01", "580.910.01", "580.990.01"
WORST, SECOND, THIRD, MILD = "CVE-2099-0001", "CVE-2099-0002", "CVE-2099-0003", "CVE-2099-0004"
FURTHER, UNREAD = "CVE-2099-0005", "CVE-2099-0006"

_HEAD = "as_of: {day}\nvendor: nvidia\nbulletins:\n"
_BULLETIN = "  - {{id: NVIDIA {number}, published: {day}, revision: {revision}, newest_branch: 580, rows: [{rows}]}}\n"


def _table(day, number, *rows, revision="1.0"):
    return (_HEAD + _BULLETIN).format(day=day, number=number, revision=revision, rows=", ".join(rows))


def _row(fixed, cves):
    return f"{{component: driver, fixed: [{fixed}], cves: {{{cves}}}}}"


TABLES = {
    "first": _table(
        "2026-12-18",
        9001,
        _row("580.920.01", f"{WORST}: 9.1, {SECOND}: 8.8, {MILD}: 4.4"),
        _row(PARTLY_FIXED, f"{THIRD}: 7.1"),
    ),
    "further": _table("2026-12-19", 9002, _row("580.920.01", f"{FURTHER}: 7.0")),
    "unread": _table("2026-12-20", 9003, f"{{component: driver, unread: it is prose, cves: {{{UNREAD}: 7.8}}}}"),
    "read": _table("2026-12-21", 9003, _row("580.920.01", f"{UNREAD}: 7.8"), revision="2.0"),
}


@cache
def _snapshot(driver):
    return snapshot("node", driver=driver)


def waiver(subject, expires="2027-01-31"):
    return Waiver(RULE, ("*",), "ops", "A test.", expires, subject=subject)


def audit(*drivers, **options):
    """Return `whole_audit` without the shipped table's CVEs, which change from one release to the next."""

    def change(result):
        own = tuple(cve for cve in result.cves if cve.id.startswith("CVE-2099-"))
        if result.cves and not own:
            return Result(RULE, "pass", "critical", "no bulletin applies")
        return replace(result, cves=own)

    return with_results(whole_audit(*drivers, **options), change)


@cache
def whole_audit(*drivers, tables=("first",), waivers=()):
    """Return the report of the hosts n1, n2 and so on, which run these drivers."""
    snapshots = [replace(_snapshot(driver), host=f"n{number}") for number, driver in enumerate(drivers, 1)]
    files = {f"advisories-{name}": TABLES[name] for name in tables}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if files:
            stack.enter_context(site(Path(folder), **files))
        return gpupolicy.evaluate(snapshots, as_of=TODAY, waivers=waivers, only=[RULE, "gpu.count"])


def with_results(report, change):
    """Return the report with what `change` makes of each result. A result for which it gives None is left out."""
    hosts = []
    for host in report.hosts:
        results = [change(result) for result in host.results]
        hosts.append(replace(host, results=tuple(filter(None, results))))
    return replace(report, hosts=tuple(hosts))


def of_an_earlier_release(report):
    """Return the report as a release wrote it that knew one CVE of each bulletin, and named it in the message."""

    def change(result):
        if not result.cves:
            return result
        if result.subject != "driver":
            return None
        return replace(result, cves=(), message=f"the driver lacks the fix for {THIRD} (NVIDIA 9001)")

    return replace(with_results(report, change), bulletins_until={})
