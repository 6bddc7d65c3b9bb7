"""Findings, the functions that make them, and the functions that run the parts of a rule.

A rule calls `need` for each value that it uses. If the value was not read, `need` raises
MissingError. `guarded`, `demanded`, `each` and `each_gpu` turn that error into a finding, so that
only one part of the rule stops.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

from gpupolicy.model.cve import Cve
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import MissingError, Reason, Unread
from gpupolicy.model.records import replace
from gpupolicy.model.report import Evidence, Status
from gpupolicy.rules.context import Context

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)
P = ParamSpec("P")


@dataclass(unsafe_hash=True)
class Finding:
    """One thing that a rule found. The engine turns it into a result.

    Change it only with `replace`. It is not frozen, because a host has hundreds, and a frozen class is slow to make.
    """

    status: Status
    message: str
    expected: str | None = None
    observed: str | None = None
    subject: str | None = None  # the device, file or setting that it is about
    fix: str | None = None  # where it says more than the rule's own fix
    source: str | None = None  # where `observed` was read
    evidence: tuple[Evidence, ...] = ()
    unread: Unread | None = None  # why a value is missing
    causes: tuple[str, ...] = ()  # rules that explain this finding, if they failed
    key: str | None = None  # the policy key behind it, where the rule has several
    severity: str | None = None  # where it is not the rule's
    cves: tuple[Cve, ...] = ()


def ok(message: str, observed: str | None = None, source: str | None = None) -> Finding:
    """Return a finding that passes."""
    return Finding("pass", message, observed=observed, source=source)


def fail(
    message: str,
    expected: str,
    observed: str,
    source: str | None = None,
    *,
    fix: str | None = None,
    subject: str | None = None,
    causes: tuple[str, ...] = (),
    key: str | None = None,
) -> Finding:
    """Return a finding that fails."""
    return Finding("fail", message, expected, observed, subject, fix, source, causes=causes, key=key)


def warn(
    message: str,
    expected: str,
    observed: str,
    source: str | None = None,
    *,
    fix: str | None = None,
    subject: str | None = None,
    key: str | None = None,
) -> Finding:
    """Return a finding that warns."""
    return Finding("warn", message, expected, observed, subject, fix, source, key=key)


def as_warning(finding: Finding) -> Finding:
    """Return a failure as a warning."""
    return replace(finding, status="warn")


def missing(unread: Unread, subject: str | None = None) -> Finding:
    """Return a finding for a value that was not read. The engine makes it unknown or skipped."""
    return Finding("unknown", str(unread), subject=subject, unread=unread)


def skip(reason: Reason, why: str) -> Finding:
    """Return a finding for a rule that cannot apply. It is unknown if the policy demands the rule."""
    return missing(Unread(reason, "", why))


def not_collected(wanted: Collection[str], sought: Collection[str], source: str) -> Iterator[Finding]:
    """Yield an unknown if a table has gained entries since the snapshot was taken."""
    names = [name for name in wanted if name not in sought]
    if names:
        detail = f"the snapshot did not look for {listing(names)}"
        yield missing(Unread(Reason.NOT_COLLECTED, source, detail))


def guarded(check: Callable[P, Iterable[Finding]], *args: P.args, **kwargs: P.kwargs) -> Iterator[Finding]:
    """Run one part of a rule. If a value is missing, keep the findings so far and add one for it."""
    try:
        yield from check(*args, **kwargs)
    except MissingError as error:
        yield missing(error.unread)


def demanded(key: str, check: Callable[P, Iterable[Finding]], *args: P.args, **kwargs: P.kwargs) -> Iterator[Finding]:
    """Run a part of a rule that a policy key asks for. Such a part is unknown, never skipped."""
    for finding in guarded(check, *args, **kwargs):
        yield replace(finding, key=finding.key or key)


def about(subject: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """Give a subject to each finding that does not pass and has no subject yet."""
    for finding in findings:
        if finding.subject or finding.status == "pass":
            yield finding
        else:
            yield replace(finding, subject=subject)


def each(items: Iterable[T], check: Callable[[T], Iterable[Finding]]) -> Iterator[Finding]:
    """Run a check on each item. A missing value stops the check of that item only."""
    for item in items:
        yield from guarded(check, item)


def each_gpu(context: Context, check: Callable[[Gpu], Iterable[Finding]]) -> Iterator[Finding]:
    """Run a check on each device, with the device as the subject of what does not pass."""
    for gpu in context.gpus:
        yield from about(gpu.subject, guarded(check, gpu))


def has_failure(findings: Iterable[Finding]) -> bool:
    """Say whether any of these findings fails."""
    return any(finding.status == "fail" for finding in findings)


def listing(items: Sequence[str], most: int = 4) -> str:
    """Return the first items as text, such as "a, b and 3 more"."""
    shown = ", ".join(items[:most])
    if len(items) > most:
        return f"{shown} and {len(items) - most} more"
    return shown


def show_enabled(is_enabled: bool) -> str:
    """Return "enabled" or "disabled"."""
    return "enabled" if is_enabled else "disabled"


def unique(items: Iterable[H]) -> list[H]:
    """Return the items without repeats, in their order."""
    return list(dict.fromkeys(items))
