"""What a rule is, and the findings that it gives."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NoReturn, TypeVar

from gpupolicy.knowledge.vendors import names as vendor_names
from gpupolicy.model.facts import Driver, Facts, lost_devices
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.policy import Policy
from gpupolicy.model.reading import MissingError, Reason, Unread, need
from gpupolicy.model.report import Evidence, Status
from gpupolicy.rules.controls import OF_RULES

VENDORS = vendor_names()

T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    status: Status
    message: str
    expected: str | None = None
    observed: str | None = None
    subject: str | None = None
    fix: str | None = None
    source: str | None = None  # where `observed` was read
    evidence: tuple[Evidence, ...] = ()
    unread: Unread | None = None
    causes: tuple[str, ...] = ()  # rules that explain this finding, if they failed
    key: str | None = None  # the policy key behind it, where the rule has several
    severity: str | None = None  # where it is not the rule's


@dataclass(frozen=True)
class Context:
    facts: Facts
    policy: Policy
    today: date

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        """Never empty: a rule about every device must not hold because there is none."""
        if not self.facts.gpus:
            if not isinstance(self.facts.bus_scanned, Unread) or self.facts.bus_scanned.reason is Reason.NOT_IN_SOURCE:
                raise MissingError(Unread(Reason.NO_DEVICE, "", "there is no accelerator"))
            need(self.facts.bus_scanned)
        return self.facts.gpus

    @property
    def lost(self) -> set[str]:
        """The addresses of devices that left the bus, but for those that the policy ignores."""
        return lost_devices(self.facts) - set(self.policy.gpus.ignore)

    def check_host_drives_devices(self) -> None:
        if self.policy.gpus.bound_driver == "vfio-pci" and any(gpu.vendor != "google" for gpu in self.gpus):
            raise MissingError(Unread(Reason.PASSTHROUGH, "", "the devices are passed through to guests"))

    @property
    def drivers(self) -> tuple[Driver, ...]:
        if self.facts.is_image:
            return self.facts.drivers or self._without_driver()
        self.check_host_drives_devices()
        return self.facts.drivers if self.gpus else ()

    def _without_driver(self) -> NoReturn:
        if self.policy.gpus.count == 0:
            raise MissingError(Unread(Reason.NO_DEVICE, "", "the policy is for nodes without an accelerator"))
        raise MissingError(
            Unread(Reason.UNDETERMINED, "", "the image holds no vendor's driver, and the policy has no `gpus.vendor`")
        )

    @property
    def driver(self) -> Driver:
        """The one that the policy's versions are about."""
        return next((d for d in self.facts.drivers if d.vendor == self.policy.gpus.vendor), self.facts.driver)

    @property
    def intended_models(self) -> tuple[str, ...]:
        """What an image is to run on. A node has devices to speak for themselves."""
        policy = self.policy
        return policy.gpus.model or (policy.match.models if policy.match else ()) if self.facts.is_image else ()

    @property
    def sight(self) -> str:
        """To append to a claim about all processes."""
        return "; it ran in a PID namespace, and saw no process outside it" * self.facts.exposure.contained

    def gpus_of(self, driver: Driver) -> list[Gpu]:
        return [gpu for gpu in self.facts.gpus if gpu.vendor == driver.vendor]


Judge = Callable[[Context], Iterable[Finding]]


@dataclass(frozen=True)
class Rule:
    id: str
    judge: Judge
    title: str
    why: str
    fix: str
    reads: str
    confirm: str  # a command with which to check it by hand
    severity: str = "high"
    warning_only: bool = False
    keys: tuple[str, ...] = ()  # the policy keys that it enforces
    on_request: bool = False  # runs only when one of those is set
    vendors: tuple[str, ...] = VENDORS
    images: bool = False  # also judges an unbooted image
    consults: tuple[str, ...] = ()  # other rules' keys that can change its verdict
    controls: tuple[str, ...] = ()  # of NIST SP 800-53, towards which it is evidence

    def page(self) -> list[tuple[str, str]]:
        """The rule's text under headings, for `explain` and the docs."""
        keys = " or ".join(f"`{key}`" for key in self.keys)
        when = (
            f"When the policy sets {keys}."
            if self.on_request
            else "Always." + f" It also enforces {keys}." * bool(keys)
        )
        level = "Findings only warn." if self.warning_only else "Findings fail."
        return [
            ("Why", self.why),
            ("Reads", f"{self.reads}."),
            ("Confirm", f"`{self.confirm}`"),
            ("Fix", self.fix),
            ("Runs", f"{when} {level} Severity: {self.severity}. Vendors: {', '.join(self.vendors)}."),
            ("Images", "Judged." if self.images else "Skipped: it needs a running node."),
            ("Controls", f"Evidence towards NIST SP 800-53 {', '.join(self.controls)}."),
        ]


def rule(
    id: str,
    *,
    title: str,
    why: str,
    fix: str,
    reads: str,
    confirm: str,
    severity: str = "high",
    warning_only: bool = False,
    keys: tuple[str, ...] = (),
    on_request: bool = False,
    vendors: tuple[str, ...] = VENDORS,
    images: bool = False,
    consults: tuple[str, ...] = (),
) -> Callable[[Judge], Rule]:
    return lambda judge: Rule(
        id,
        judge,
        title,
        why,
        fix,
        reads,
        confirm,
        severity,
        warning_only,
        keys,
        on_request,
        vendors,
        images,
        consults,
        OF_RULES[id],
    )


def ok(message: str, observed: str | None = None, source: str | None = None) -> Finding:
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
    return replace(fail(message, expected, observed, source, fix=fix, subject=subject, key=key), status="warn")


def missing(unread: Unread, subject: str | None = None) -> Finding:
    """The engine decides whether this is unknown or skipped."""
    return Finding("unknown", str(unread), subject=subject, unread=unread)


def skip(reason: Reason, why: str) -> Finding:
    return missing(Unread(reason, "", why))


def unsought(wanted: Collection[str], sought: Collection[str], source: str) -> Iterator[Finding]:
    """A snapshot cannot speak of what a table gained after it was taken."""
    if names := [name for name in wanted if name not in sought]:
        yield missing(Unread(Reason.NOT_COLLECTED, source, f"the snapshot did not look for {listing(names)}"))


def guarded(findings: Callable[[], Iterable[Finding]], subject: str | None = None) -> Iterator[Finding]:
    """An unread value ends this part of a rule, keeps what it found so far, and lets the other parts go on."""
    try:
        for finding in findings():
            stays = not subject or finding.subject or finding.status == "pass"
            yield finding if stays else replace(finding, subject=subject)
    except MissingError as error:
        yield missing(error.unread, subject)


def demanded(findings: Callable[[], Iterable[Finding]], key: str) -> Iterator[Finding]:
    """A part of a rule that is there because the policy asks for it, and so is never skipped."""
    return (replace(finding, key=finding.key or key) for finding in guarded(findings))


def each(items: Iterable[T], judge: Callable[[T], Iterable[Finding]]) -> Iterator[Finding]:
    for item in items:
        yield from guarded(lambda: judge(item))  # noqa: B023


def each_gpu(context: Context, judge: Callable[[Gpu], Iterable[Finding]]) -> Iterator[Finding]:
    for gpu in context.gpus:
        yield from guarded(lambda: judge(gpu), gpu.subject)  # noqa: B023


def listing(items: Sequence[str], most: int = 4) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def state(on: bool) -> str:
    return "enabled" if on else "disabled"
