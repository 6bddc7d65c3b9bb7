"""Rewrites the files that are made from the code. A test fails when one of the text files is out of date."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpupolicy.knowledge import exposure
from gpupolicy.policy import waivers
from gpupolicy.policy.keys import json_schema, policy_shape
from gpupolicy.rules import RULES
from gpupolicy.rules.base import VENDORS, Rule
from gpupolicy.yamlschema.shapes import Many, Section
from tools import dashboard, demo_fleet, role_defaults, role_private_keys, role_readmes, schemas

ROOT = Path(__file__).parent.parent

RULES_INTRODUCTION = r"""# Rules

<!-- Made by `make generate` from gpupolicy/rules. -->

This page describes every built-in rule. `gpupolicy explain RULE` prints the same text, and
[Auditing](auditing.md#statuses) explains the statuses.

- A rule marked \* runs only if the policy asks for it.
- An x means that the rule covers this kind of accelerator. Without an x, the rule is skipped. If the policy asks for
  the rule anyway, its result is unknown.
- A policy can add rules of its own: [site checks](policies.md#site-checks), named `site.<id>`, and
  [smoke commands](gate.md#smoke-commands), named `smoke.<id>`.
"""

KEYS_INTRODUCTION = """# Policy keys

<!-- Made by `make generate` from gpupolicy/policy/keys.py. -->

This page lists every key of a policy, and [Policies](policies.md) explains how to write one. Every key is optional.
`gpus.count` means the key `count` under `gpus`, and `matrix[].os` means the key `os` in each item of the list `matrix`.
A list with one item needs no brackets.
"""


def _row(*cells: str) -> str:
    """Return one row of a Markdown table."""
    return "| " + " | ".join(cells) + " |"


def _table_head(*titles: str) -> list[str]:
    """Return the first two lines of a Markdown table."""
    return [_row(*titles), "|---" * len(titles) + "|"]


def _text(lines: list[str]) -> str:
    return "\n".join(lines) + "\n"


def _escape_markup(text: str) -> str:
    """Return the text with `<` and `*` escaped, except inside code spans."""
    parts = text.split("`")
    for index in range(0, len(parts), 2):
        parts[index] = parts[index].replace("<", "\\<").replace("*", "\\*")
    return "`".join(parts)


def rules_page() -> str:
    """Return docs/rules.md: a table of all rules, and then a section for each rule."""
    lines = [RULES_INTRODUCTION, *_table_head("Rule", "It passes when", *VENDORS)]
    for rule in RULES.values():
        lines.append(_rule_row(rule))
    for rule in RULES.values():
        lines += ["", f"## {rule.id}", "", f"{rule.title}.", ""]
        for heading, text in rule.page():
            lines.append(f"- **{heading}:** {_escape_markup(text)}")
    return _text(lines)


def _rule_row(rule: Rule) -> str:
    anchor = rule.id.replace(".", "")
    link = f"[`{rule.id}`](#{anchor})"
    if rule.on_request:
        link += "\\*"
    title = rule.title
    if rule.warning_only:
        title += " (only warns)"
    marks = ["x" if rule.covers(vendor) else "" for vendor in VENDORS]
    return _row(link, title, *marks)


def policy_keys_page() -> str:
    """Return docs/policy-keys.md."""
    head = _table_head("Key", "Type", "Meaning")
    return _text([KEYS_INTRODUCTION, *head, *_key_rows(policy_shape(RULES))])


def _key_rows(section: Section, prefix: str = "") -> Iterator[str]:
    """Yield a row for each key of a section, followed by the rows of the keys under it."""
    for key, (shape, meaning) in section.keys.items():
        name = prefix + key
        if isinstance(shape, Many):
            yield _row(f"`{name}`", "list", meaning)
            if isinstance(shape.item, Section):
                yield from _key_rows(shape.item, f"{name}[].")
            continue
        yield _row(f"`{name}`", "", meaning)
        # The row of `runtime` already names the keys under it.
        if isinstance(shape, Section) and key != "runtime":
            yield from _key_rows(shape, f"{name}.")


def security_page() -> str:
    """Return docs/security.md, with the table of services between its two marks."""
    lines = _table_head("Name", "Request", "Severity if open beyond loopback", "If open on loopback", "Tried with")
    for name, service in exposure.services().items():
        on_loopback = service.get("loopback", "pass")
        lines.append(_row(f"`{name}`", _request(service), service["severity"], on_loopback, _tried_with(service)))

    start, end = "<!-- services -->\n", "<!-- /services -->\n"
    before, _, rest = (ROOT / "docs/security.md").read_text().partition(start)
    _, _, after = rest.partition(end)
    return before + start + _text(lines) + end + after


def _request(service: dict[str, Any]) -> str:
    """Return what the probe sends to a service."""
    if "get" in service:
        return f"`{service['get']}`"
    if service.get("send") is None:
        return "None"
    if not service["send"]:
        return "A connection without data"
    return f"`{service['send'].split()[0]}`"


def _tried_with(service: dict[str, Any]) -> str:
    """Return only the versions from a text such as `Ray 2.61 in the tests; 2.49 once`."""
    if service["checked"] == "never run":
        return "Not tried"
    return str(service["checked"]).replace(" in the tests", "").replace(" once", "")


def json_schemas() -> dict[str, Any]:
    """Return the JSON Schema of each file format, by the format's name."""
    policy = json_schema(RULES)
    return {
        "policy": policy,
        "waivers": {
            "$schema": policy["$schema"],
            "title": "gpupolicy waivers, version 1",
            **waivers.shape(RULES).schema(),
        },
        "report": schemas.of_report(),
        "affected": schemas.of_affected(),
        "energy": schemas.of_energy(),
        "sweep": schemas.of_sweep(),
        "history": schemas.of_history(),
        "changes": schemas.of_changes(),
        "plan": schemas.of_plan(),
        "journal": schemas.of_journal(),
        "rollout": schemas.of_rollout(),
        "event": schemas.of_event(),
        "facts": schemas.of_facts(),
        "snapshot": schemas.of_snapshot(),
        "attestation": schemas.of_attestation(),
    }


def texts() -> dict[Path, str]:
    """Return what each generated text file should contain."""
    files = {
        ROOT / "docs/rules.md": rules_page(),
        ROOT / "docs/policy-keys.md": policy_keys_page(),
        ROOT / "docs/security.md": security_page(),
        dashboard.PATH: dashboard.text(),
        **role_defaults.texts(),
        **role_private_keys.texts(),
        **role_readmes.texts(),
    }
    for name, schema in json_schemas().items():
        files[ROOT / f"schemas/{name}.schema.json"] = json.dumps(schema, indent=2) + "\n"
    return files


def main() -> None:
    """Write the text files, and the demo's simulated evidence."""
    for path, text in texts().items():
        path.write_text(text)
    demo_fleet.write()


if __name__ == "__main__":
    main()
