"""For a site's own tests."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike

from gpupolicy import audit, render
from gpupolicy.collector.source import Source
from gpupolicy.model.report import Report

Path = str | PathLike[str]


def assert_image_meets(image: Path, policy: Path, *, only: Sequence[str] = (), waivers: Sequence[Path] = ()) -> Report:
    """Fails, with the report as its message, unless this folder or tar file is compliant. Incomplete fails too."""
    __tracebackhide__ = True
    report = audit.evaluate(
        Source(image=str(image)),
        [audit.load_policy(str(policy))],
        only=[only] if isinstance(only, str) else only,
        waivers=audit.load_waivers([*map(str, waivers)]),
    )
    if report.verdict != "compliant":
        raise AssertionError(f"{image} is {report.verdict}:\n{render(report)}")
    return report
