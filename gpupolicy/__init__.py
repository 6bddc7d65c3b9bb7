"""The public API: load a policy, collect, evaluate, render. Everything below this package is private.

Imports are deferred so that the command line starts quickly.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence
    from contextlib import AbstractContextManager
    from datetime import date, timedelta
    from os import PathLike

    from gpupolicy.model.policy import Policy
    from gpupolicy.model.report import Report
    from gpupolicy.model.snapshot import Snapshot
    from gpupolicy.model.waiver import Waiver

__all__ = [
    "InputError",
    "Policy",
    "Report",
    "Snapshot",
    "Waiver",
    "__version__",
    "collect",
    "evaluate",
    "load_policy",
    "load_report",
    "load_snapshot",
    "load_waivers",
    "render",
    "site_tables",
]
__version__ = "0.1.0"
_MODULE_OF_CLASS = {"Policy": "policy", "Report": "report", "Snapshot": "snapshot", "Waiver": "waiver"}


def _public_class(name: str) -> object:
    """Return a public class, whose module is imported only now."""
    if name not in _MODULE_OF_CLASS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"gpupolicy.model.{_MODULE_OF_CLASS[name]}"), name)


if not TYPE_CHECKING:  # a type checker that sees `__getattr__` accepts any misspelt name
    __getattr__ = _public_class


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_policy(source: str | PathLike[str]) -> Policy:
    """Load a policy file or a shipped policy. Raises `InputError`, which lists every mistake."""
    from gpupolicy import audit

    return audit.load_policy(str(source))


def load_snapshot(path: str | PathLike[str]) -> Snapshot:
    """Load a snapshot, a bug report, a sosreport, or the saved output of nvidia-smi, amd-smi or rocm-smi."""
    from gpupolicy.storage import saved_files

    return saved_files.load(str(path))


def load_report(path: str | PathLike[str]) -> Report:
    """Load a JSON report, of this release or an earlier one."""
    from gpupolicy.storage import reports

    return reports.with_plain_inventories(reports.load(str(path)))


def load_waivers(path: str | PathLike[str]) -> list[Waiver]:
    """Load a file of waivers, for `evaluate`. Raises `InputError`, which lists every mistake."""
    from gpupolicy import audit

    return audit.load_waivers([str(path)])


def site_tables(*paths: str | PathLike[str]) -> AbstractContextManager[None]:
    """Within `with site_tables(...)`, `collect` and `evaluate` know what these files or folders add to the tables."""
    from gpupolicy import audit

    return audit.site_tables([*map(str, paths)])


def collect(policies: Sequence[Policy] = (), *, timeout: float | None = None) -> Snapshot:
    """Read this machine, with whatever extra evidence `policies` need. Changes nothing."""
    from gpupolicy import audit
    from gpupolicy.collector.source import Source, each_host

    policies = policies or audit.load_policies(())
    return next(each_host(Source(timeout=timeout, bill=True), policies, lambda snapshot: snapshot))


def evaluate(
    snapshots: Sequence[Snapshot],
    policies: Sequence[Policy] = (),
    *,
    only: Sequence[str] = (),
    as_of: date | None = None,
    waivers: Sequence[Waiver] = (),
    max_age: str | timedelta | None = None,
) -> Report:
    """Judge snapshots against policies, or against `baseline` when none is given.

    With `max_age`, such as "7d", a host whose evidence is older or has no date cannot be compliant.
    """
    from gpupolicy import audit

    return audit.evaluate(
        snapshots,
        policies or audit.load_policies(()),
        only=[only] if isinstance(only, str) else only,
        as_of=as_of,
        waivers=waivers,
        max_age=max_age,
    )


def render(report: Report, format: str = "terminal") -> str:
    """Turn a report into text.

    The formats are terminal, json, html, junit, sarif, csv, markdown, prometheus, line, oscal and cyclonedx.
    """
    from gpupolicy.report import pieces

    return "".join(pieces(report, format))
