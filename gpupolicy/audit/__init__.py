"""The audit: from policies and snapshots to a report. Other layers use the names listed here."""

from gpupolicy.audit.assessment import NotAssessedError, read_facts, with_facts
from gpupolicy.audit.loading import (
    load_policies,
    load_policy,
    load_report,
    load_waivers,
    site_tables,
)
from gpupolicy.audit.pipeline import evaluate, since
from gpupolicy.audit.selection import check_selection, probe_request, rules_of
from gpupolicy.audit.smoke import smoke_results
from gpupolicy.audit.smoke_findings import how_it_ended, last_lines, metric_of

__all__ = [
    "NotAssessedError",
    "check_selection",
    "evaluate",
    "how_it_ended",
    "last_lines",
    "load_policies",
    "load_policy",
    "load_report",
    "load_waivers",
    "metric_of",
    "probe_request",
    "read_facts",
    "rules_of",
    "since",
    "site_tables",
    "smoke_results",
    "with_facts",
]
