"""The checks that only Intel's GPUs need."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import need
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, fail, ok

_BACK_END_PACKAGES = ("libze-intel-gpu", "intel-level-zero")


def check_level_zero(context: Context, driver: Driver, loader: str) -> Iterator[Finding]:
    """Check that the Level Zero loader has its GPU back end.

    No published table says which versions work together, so the versions are not compared.
    """
    for name, version in need(context.facts.packages).items():
        if name.startswith(_BACK_END_PACKAGES):
            yield ok("the Level Zero loader has its GPU back end", f"{loader} with {name} {version}")
            return
    message = "the Level Zero loader has no GPU back end"
    yield fail(message, "libze-intel-gpu1", "not installed", fix="Install libze-intel-gpu1.")
