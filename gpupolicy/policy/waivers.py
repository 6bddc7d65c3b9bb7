"""Loads waiver files, and reports all their mistakes at once."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from gpupolicy.model import units
from gpupolicy.model.cve import spelt_as_usual
from gpupolicy.model.errors import InputError
from gpupolicy.model.waiver import Waiver
from gpupolicy.policy.keys import FORMAT_VERSION, check_rule_id
from gpupolicy.policy.values import HOST_PATTERN
from gpupolicy.yamlschema.checked_file import read_checked
from gpupolicy.yamlschema.scalars import DAY, JSON_SCALAR, JSON_STRING, TEXT
from gpupolicy.yamlschema.shapes import Key, Many, Scalar, Section

# 0000:3b:00.0 or 3B:00. It is loose, so that a mistyped address is refused and not taken for another subject.
_LIKE_A_PCI_ADDRESS = re.compile(r"(?:[0-9a-f]{4,8}:)?\w\w:\w\w(?:\.\d)?", re.IGNORECASE)
_LIKE_A_CVE = re.compile(r"CVE-[\d*-]+")


def _parse_subject(text: str) -> str:
    """Return the subject, with a PCI address such as `3B:00.0` or a CVE spelt as results spell it."""
    if _LIKE_A_CVE.fullmatch(spelt_as_usual(text)):
        return spelt_as_usual(text)
    if _LIKE_A_PCI_ADDRESS.fullmatch(text):
        return units.pci_address(text)
    return text


def shape(rule_ids: Collection[str]) -> Section:
    """Return the shape of a waivers file. `rule_ids` are the built-in rules."""

    def parse_rule(text: str) -> str:
        if text.lower() in rule_ids:
            return text.lower()
        return check_rule_id(text, rule_ids)

    keys = {
        "rule": Key(Scalar(parse_rule, JSON_STRING), "The id of one rule."),
        "hosts": Key(Many(HOST_PATTERN), 'Host names or patterns, such as `gpu[001-064]`. `"*"` is every host.'),
        "subject": Key(
            Scalar(_parse_subject, JSON_SCALAR), "One device, listener, file or CVE, as the finding names it."
        ),
        "owner": Key(TEXT, "Who is responsible for the waiver."),
        "reason": Key(TEXT, "Why the finding is accepted."),
        "ticket": Key(TEXT, "The ticket that tracks the finding."),
        "expires": Key(DAY, "The last day on which the waiver applies, in UTC."),
    }
    waiver = Section(Waiver, keys, required=("rule", "hosts", "owner", "reason", "expires"), nullable=False)
    waivers = Key(Many(waiver, may_be_empty=True, may_be_blank=True), "The waivers.")
    return Section(dict, {"version": FORMAT_VERSION, "waivers": waivers}, required=("waivers",))


def load(paths: Sequence[str], rule_ids: Collection[str]) -> list[Waiver]:
    """Return the waivers of these files. A path that is given twice is read once. Raises InputError."""
    waivers: list[Waiver] = []
    problems: list[str] = []
    for path in dict.fromkeys(paths):
        try:
            file = read_checked(path, shape(rule_ids))
        except InputError as error:
            problems += error.problems
            continue
        for index, waiver in enumerate(file.value["waivers"]):
            line = file.origins[f"waivers.{index}"].line
            waivers.append(replace(waiver, file=path, line=line, file_sha256=file.sha256))
    if problems:
        raise InputError(*problems)
    return waivers
