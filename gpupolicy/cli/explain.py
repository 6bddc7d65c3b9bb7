from __future__ import annotations

import click

from gpupolicy.cli import completion


@click.command("explain", short_help="Say what a rule reads, why it matters and how to fix it.")
@click.argument("rule", required=False, shell_complete=completion.rules)
def command(rule: str | None) -> None:
    """Say what a rule reads, why it matters and how to fix it. Without RULE, list the rules and shipped policies.

    \b
    Examples:
      gpupolicy explain
      gpupolicy explain boot.driver
      gpupolicy explain 'pcie.*'
    """
    from gpupolicy import audit
    from gpupolicy.audit import max_age
    from gpupolicy.cli.output import screen, write
    from gpupolicy.model.errors import InputError, did_you_mean
    from gpupolicy.policy.loader import shipped, shipped_smoke
    from gpupolicy.rules import RULES

    view = screen()
    if rule is None:
        lines = [line for r in RULES.values() for line in view.entry(r.id + "*" * r.on_request, r.title, 29)]
        lines += [
            "",
            "* Runs only when the policy asks for it.",
            "",
            *view.entry("Shipped policies:", ", ".join(shipped()), 18),
            *view.entry("To extend:", ", ".join(shipped_smoke()), 18),
        ]
        write("\n".join(lines) + "\n")
        return
    if rule == max_age.ID:
        text = max_age.TEXT
        lines = [*view.entry(rule, text.title, len(rule) + 2, ""), ""]
        lines += [*view.entry("Why", text.why, 10), *view.entry("Fix", text.fix, 10)]
        write("\n".join(lines) + "\n")
        return
    chosen = [found for found in RULES.values() if audit.selects(rule, found.id)]
    if not chosen:
        hint = (
            "; site and smoke rules are a policy's own, under `checks` and `smoke`"
            if rule.startswith(("site", "smoke"))
            else did_you_mean(rule, RULES)
        )
        raise InputError(f"there is no rule '{rule}'{hint or '; `gpupolicy explain` lists them'}")
    pages = [
        [
            *view.entry(found.id, found.title, len(found.id) + 2, ""),
            "",
            *(line for row in found.page() for line in view.entry(*row, 10)),
        ]
        for found in chosen
    ]
    write("\n\n".join(map("\n".join, pages)) + "\n")
