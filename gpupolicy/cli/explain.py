"""`gpupolicy explain`: describe rules."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gpupolicy.cli import completion
from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.model.rule_patterns import selects

if TYPE_CHECKING:
    from collections.abc import Iterable

    from gpupolicy.report.screen import Screen

# How many columns the label at the start of a line takes.
_RULE_ID_WIDTH = 29
_POLICIES_WIDTH = 18
_HEADING_WIDTH = 10


@click.command("explain", short_help="Show what a rule reads, why it matters and how to fix a failure.")
@click.argument("rule", required=False, shell_complete=completion.rules)
def command(rule: str | None) -> None:
    """Show what a rule reads, why it matters and how to fix a failure.

    RULE is a rule id or a pattern. Without RULE, all rules and shipped policies are listed.

    \b
    Examples:
      gpupolicy explain
      gpupolicy explain boot.driver
      gpupolicy explain 'pcie.*'
    """
    from gpupolicy.cli.output import screen, write_lines

    if rule is None:
        write_lines(_overview(screen()))
    else:
        write_lines(_pages(rule, screen()))


def _overview(screen: Screen) -> list[str]:
    """Return the lines that list every rule and every shipped policy."""
    from gpupolicy.policy.search import shipped, shipped_smoke
    from gpupolicy.rules import RULES

    lines: list[str] = []
    for rule in RULES.values():
        label = rule.id
        if rule.on_request:
            label += "*"
        lines += screen.entry(label, rule.title, _RULE_ID_WIDTH)
    lines += ["", "* Runs only when the policy asks for it.", ""]
    lines += screen.entry("Shipped policies:", ", ".join(shipped()), _POLICIES_WIDTH)
    lines += screen.entry("To extend:", ", ".join(shipped_smoke()), _POLICIES_WIDTH)
    return lines


def _pages(pattern: str, screen: Screen) -> list[str]:
    """Return the lines that describe each rule that the pattern selects."""
    from gpupolicy.audit import max_age
    from gpupolicy.rules import RULES

    if pattern == max_age.ID:  # --max-age reports under this id, which is not in RULES
        text = max_age.TEXT
        return _page(max_age.ID, text.title, [("Why", text.why), ("Fix", text.fix)], screen)

    lines: list[str] = []
    for rule in RULES.values():
        if selects(pattern, rule.id):
            if lines:
                lines.append("")
            lines += _page(rule.id, rule.title, rule.page(), screen)
    if lines:
        return lines

    if pattern.startswith(("site", "smoke")):
        hint = "; a policy defines its own site and smoke rules, under `checks` and `smoke`"
    else:
        hint = did_you_mean(pattern, RULES) or "; `gpupolicy explain` lists the rules"
    raise InputError(f"there is no rule '{pattern}'{hint}")


def _page(rule_id: str, title: str, sections: Iterable[tuple[str, str]], screen: Screen) -> list[str]:
    """Return the lines that describe one rule."""
    lines = list(screen.entry(rule_id, title, len(rule_id) + 2, ""))
    lines.append("")
    for heading, text in sections:
        lines += screen.entry(heading, text, _HEADING_WIDTH)
    return lines
