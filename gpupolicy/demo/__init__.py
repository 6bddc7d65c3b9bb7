"""A simulated fleet, kept as snapshots, and its policies. `make generate` rewrites the snapshots."""

from __future__ import annotations

from datetime import date
from pathlib import Path

from gpupolicy import audit
from gpupolicy.collector.source import Source
from gpupolicy.model.energy import EnergyReport, Factors
from gpupolicy.model.report import Report, Scope

FOLDER = Path(__file__).parent
AS_OF = date(2026, 12, 25)  # fixed, so that the findings do not change as driver branches age


def run() -> Report:
    """Audit the simulated fleet, and return the report."""
    policies = audit.load_policies([str(FOLDER / "policies")])
    waivers = audit.load_waivers([str(FOLDER / "waivers.yaml")])
    source = Source(snapshots=(str(FOLDER / "fleet"),), hosts="gpu[01-07],mi01,arc01,trn01,tpu01", bill=True)
    return audit.evaluate(source, policies, as_of=AS_OF, label="demo", waivers=waivers)


def energy() -> EnergyReport:
    """Return the energy report of a simulated week."""
    from gpupolicy.demo import week
    from gpupolicy.energy import pipeline

    policy = audit.load_policy(str(FOLDER / "racks.yaml"))
    observed = pipeline.of_history(week.observation(), named=(), policies=[policy])
    factors = Factors(pue=1.3, price_per_kwh=0.12, carbon_g_per_kwh=369)
    return pipeline.report(observed, Scope("demo"), factors, week.WHAT_IF_W)
