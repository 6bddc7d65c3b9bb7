"""What a rule is, and the `@rule` decorator that makes one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from gpupolicy.knowledge.vendors import Vendor, entries, named
from gpupolicy.model.facts import Facts
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.rules.context import Context, vendor_of_driver, vendor_of_gpu
from gpupolicy.rules.findings import Finding

# The keys of all entries in knowledge/vendors.yaml. Rules name vendors by these keys.
VENDORS = tuple(vendor.key for vendor in entries())

Judge = Callable[[Context], Iterable[Finding]]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """One check, with the text that explains it."""

    id: str
    judge: Judge
    title: str  # what is true when the rule passes
    why: str
    fix: str
    reads: str  # where its evidence comes from
    confirm: str  # a command with which to check it by hand
    controls: tuple[str, ...]  # the controls of NIST SP 800-53 that it is evidence towards
    severity: str = "high"
    warning_only: bool = False  # a failure counts as a warning, unless the policy says otherwise
    keys: tuple[str, ...] = ()  # the policy keys that it enforces
    on_request: bool = False  # it runs only when one of those keys is set
    consults: tuple[str, ...] = ()  # other rules' keys that can change its verdict
    images: bool = False  # it also checks an unbooted image
    predicted_from: str = ""  # the files of an image from which rules/first_boot predicts its result
    # The first revision of snapshots that has the rule's evidence. Evidence that an older snapshot lacks makes
    # the rule unknown only if the policy asks for the rule.
    since: int = 1

    # A rule that needs a vendor's own table or logic names those vendors. The engine hides the
    # devices and drivers of all others from the rule, and gives the reason and the text below.
    vendors: tuple[str, ...] = VENDORS
    others_reason: Reason = Reason.NOT_COVERED
    others_text: str = "the rule does not cover {vendor}"

    # A rule that reads only vendor-neutral facts runs on every device, and the facts say why a
    # device has no such value. This field only tells the reader which vendors report the value.
    reported_by: tuple[str, ...] = VENDORS

    def covers(self, vendor_key: str) -> bool:
        """Say whether the rule has something to check on the nodes of an entry of the vendor table."""
        return vendor_key in self.vendors and vendor_key in self.reported_by

    def uncovered_vendors(self, facts: Facts) -> dict[str, Unread]:
        """Return the host's vendors that are not in `vendors`, each with why it is not checked."""
        if self.vendors == VENDORS:
            return {}
        present = [vendor_of_driver(driver) for driver in facts.drivers]
        present += [vendor_of_gpu(gpu) for gpu in facts.gpus]
        uncovered = {}
        for vendor in present:
            if vendor.key not in self.vendors:
                text = self.others_text.format(vendor=vendor_label(vendor))
                uncovered[vendor.key] = Unread(self.others_reason, "", text)
        return uncovered

    def page(self) -> list[tuple[str, str]]:
        """Return the rule's text under headings, for `gpupolicy explain` and the manual."""
        return [
            ("Why", self.why),
            ("Reads", f"{self.reads}."),
            ("Confirm", f"`{self.confirm}`"),
            ("Fix", self.fix),
            ("Runs", self._describe_when()),
            ("Images", self._describe_images()),
            ("Controls", f"Evidence towards NIST SP 800-53 {', '.join(self.controls)}."),
        ]

    def _describe_images(self) -> str:
        if self.predicted_from:
            return f"Predicted from {self.predicted_from}."
        if self.images:
            return "Checked."
        return "Skipped: it needs a running node."

    def _describe_when(self) -> str:
        keys = " or ".join(f"`{key}`" for key in self.keys)
        if self.on_request:
            when = f"When the policy sets {keys}."
        elif keys:
            when = f"Always. It also enforces {keys}."
        else:
            when = "Always."
        level = "Findings only warn." if self.warning_only else "Findings fail."
        vendors = [vendor_label(vendor) for vendor in entries() if self.covers(vendor.key)]
        return f"{when} {level} Severity: {self.severity}. Vendors: {', '.join(vendors)}."


def rule(rule_id: str, **fields: Any) -> Callable[[Judge], Rule]:
    """Return a decorator that turns a function into a Rule. `fields` are the fields of Rule."""

    def make_rule(judge: Judge) -> Rule:
        return Rule(id=rule_id, judge=judge, **fields)

    return make_rule


def all_vendors_but(*keys: str) -> tuple[str, ...]:
    """Return the keys of the vendor table without these."""
    return tuple(key for key in VENDORS if key not in keys)


def vendor_label(vendor: Vendor) -> str:
    """Return an entry's name for a reader: its vendor, or a further product line such as Gaudi."""
    if named(vendor.name) is vendor:
        return vendor.name
    return vendor.key.capitalize()
