"""Whether NVIDIA's driver runs the CUDA toolkit that is installed on the host."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.knowledge import compatibility
from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import need
from gpupolicy.model.version import version_key
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, fail, ok, warn
from gpupolicy.rules.vendors.common import major_minor, unknown_pair


def check_cuda(context: Context, driver: Driver, cuda: str) -> Iterator[Finding]:
    """Check that the driver is new enough for a CUDA version."""
    lowest = compatibility.lowest_driver_for_cuda(cuda)
    version = need(driver.version)
    observed = f"CUDA {cuda} on driver {version}"
    if lowest and version_key(version) < version_key(lowest):
        expected = f"driver >={lowest}"
        major, minor = major_minor(cuda)
        compat_package = f"cuda-compat-{major}-{minor}"
        if compat_package in need(context.facts.packages):
            message = f"CUDA {cuda} works only through {compat_package}"
            yield warn(message, expected, observed, driver.source)
        else:
            yield fail(f"the driver is too old for CUDA {cuda}", expected, observed, driver.source)
    elif lowest or _driver_claims_support(driver, cuda):
        yield ok("the driver runs the host's CUDA", observed, driver.source)
    else:
        yield unknown_pair(f"CUDA {cuda}", observed, driver.source)


def _driver_claims_support(driver: Driver, cuda: str) -> bool:
    if not driver.max_cuda:
        return False
    return major_minor(cuda) <= major_minor(driver.max_cuda)
