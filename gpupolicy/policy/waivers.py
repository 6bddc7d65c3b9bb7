"""Loads waiver files, with every mistake reported at once."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from gpupolicy.model import units
from gpupolicy.model.errors import InputError
from gpupolicy.model.waiver import Waiver
from gpupolicy.policy.keys import FORMAT_VERSION, rule_name
from gpupolicy.yamlschema import scalars as s
from gpupolicy.yamlschema.checked_file import read_checked
from gpupolicy.yamlschema.shapes import Many, Scalar, Section


def _subject(text: str) -> str:
    """A PCI address is spelt as results spell it."""
    return units.pci_address(text) if re.fullmatch(r"(?i)(?:[0-9a-f]{4,8}:)?\w\w:\w\w(?:\.\d)?", text) else text


def shape(rule_ids: Collection[str]) -> Section:
    keys = {
        "rule": (
            Scalar(lambda text: rule_name(text.lower() if text.lower() in rule_ids else text, rule_ids), s.STRING),
            "One rule's id.",
        ),
        "hosts": (Many(s.HOST_PATTERN), 'Names or patterns, such as `gpu[001-064]`. `"*"` is every host.'),
        "subject": (Scalar(_subject, s.TEXT.json), "One device, listener or file, as the finding names it."),
        "owner": (s.TEXT, "Who answers for it."),
        "reason": (s.TEXT, "Why the finding is accepted."),
        "ticket": (s.TEXT, "Where it is tracked."),
        "expires": (s.DAY, "The last day on which it holds, in UTC."),
    }
    one = Section(Waiver, keys, ("rule", "hosts", "owner", "reason", "expires"), nullable=False)
    return Section(
        dict,
        {
            "version": (FORMAT_VERSION, "The format's version: 1, which is the default."),
            "waivers": (Many(one, may_be_empty=True, may_be_blank=True), "The waivers."),
        },
        ("waivers",),
    )


def load(paths: Sequence[str], rule_ids: Collection[str]) -> list[Waiver]:
    waivers: list[Waiver] = []
    problems: list[str] = []
    for path in dict.fromkeys(paths):
        try:
            values, origins, _ = read_checked(path, shape(rule_ids))
        except InputError as error:
            problems += error.problems
            continue
        waivers += [
            replace(waiver, file=path, line=origins[f"waivers.{index}"].line)
            for index, waiver in enumerate(values["waivers"])
        ]
    if problems:
        raise InputError(*problems)
    return waivers
