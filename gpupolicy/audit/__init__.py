"""The audit: from policies and snapshots to a report. Other layers use the names listed here."""

from gpupolicy.audit.pipeline import (
    NotAssessedError,
    evaluate,
    load_policies,
    load_policy,
    load_report,
    load_waivers,
    read_facts,
    rules_of,
    selects,
    since,
    site_tables,
    smoke_results,
    with_facts,
)

__all__ = [
    "NotAssessedError",
    "evaluate",
    "load_policies",
    "load_policy",
    "load_report",
    "load_waivers",
    "read_facts",
    "rules_of",
    "selects",
    "since",
    "site_tables",
    "smoke_results",
    "with_facts",
]
