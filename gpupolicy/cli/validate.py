"""`gpupolicy validate`: check policies for mistakes."""

from __future__ import annotations

import json

import click

from gpupolicy.cli import completion


@click.command("validate", short_help="Check policies, and list every mistake.")
@click.argument("names", metavar="POLICY...", nargs=-1, shell_complete=completion.policies)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of policies, for an editor.")
def command(names: tuple[str, ...], schema: bool) -> None:
    """Check policies, and list every mistake with its file and line.

    POLICY is a policy file, a folder of them, or the name of a shipped policy.

    \b
    Examples:
      gpupolicy validate h100.yaml policies/
      gpupolicy validate --schema > policy.schema.json
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import write
    from gpupolicy.policy.keys import json_schema
    from gpupolicy.report.screen import escape_controls
    from gpupolicy.rules import RULES

    if (schema and names) or not (schema or names):
        raise click.UsageError("Give either policies or --schema.")
    if schema:
        write(json.dumps(json_schema(RULES), indent=2) + "\n")
        return
    for policy in audit.load_policies(names, distinct=False):
        rule_count = len(audit.rules_of(policy, ()))
        write(escape_controls(f"{policy.path}: valid ({policy.name}, {rule_count} rules)") + "\n")
