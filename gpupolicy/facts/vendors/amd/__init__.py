"""AMD's GPUs. gpupolicy.facts.vendors explains the names that this package exports."""

from gpupolicy.facts.vendors.amd.devices import enrich, identify
from gpupolicy.facts.vendors.amd.software import enrich_driver, runtimes

__all__ = ["enrich", "enrich_driver", "identify", "runtimes"]
