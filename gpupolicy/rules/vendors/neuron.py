"""The checks that only AWS Trainium and Inferentia need."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.knowledge import compatibility
from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import need
from gpupolicy.model.version import Version
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, fail, ok, warn
from gpupolicy.rules.vendors.common import major_minor, unknown_pair


def check_runtime(context: Context, driver: Driver, runtime: str) -> Iterator[Finding]:
    """Check that the driver is as new as the one that was released with the Neuron runtime."""
    paired = compatibility.neuron_driver_for(runtime)
    version = need(driver.version)
    observed = f"runtime {runtime} on driver {version}"
    if not paired:
        yield unknown_pair(f"Neuron runtime {runtime}", observed, driver.source)
        return
    if major_minor(version) >= major_minor(paired):
        yield ok("the driver is as new as the runtime's release", observed, driver.source)
        return
    message = "the driver is older than the one that was released with the runtime"
    major, minor = Version.parse(paired).segments
    if major_minor(version) == (major, minor - 1):
        # The driver is one release behind in the middle of any upgrade.
        yield warn(message, f"driver >={paired}", observed, driver.source)
    else:
        yield fail(message, f"driver >={paired}", observed, driver.source)
