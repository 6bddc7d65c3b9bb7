"""Rewrites the files that derive from the code. A test fails when a text among them is out of date."""

from __future__ import annotations

import gzip
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from gpupolicy import demo
from gpupolicy.knowledge import exposure
from gpupolicy.policy import waivers
from gpupolicy.policy.keys import json_schema, policy_shape
from gpupolicy.rules import RULES
from gpupolicy.rules.base import VENDORS
from gpupolicy.yamlschema.shapes import Many, Section
from tools import schemas
from tools.demo_fleet import fleet

ROOT = Path(__file__).parent.parent
NOTE = "<!-- Made by `make generate` from {}. -->"


def _escaped(text: str) -> str:
    """Outside code spans, angle brackets and asterisks would be markup."""
    parts = text.split("`")
    parts[::2] = [part.replace("<", "\\<").replace("*", "\\*") for part in parts[::2]]
    return "`".join(parts)


def rule_pages() -> Iterator[str]:
    yield from ("# Rules", "", NOTE.format("gpupolicy/rules"), "")
    yield "`gpupolicy explain RULE` prints the same text. [Auditing](auditing.md) explains the statuses."
    yield "A rule marked \\* runs only when the policy asks for it. Where a vendor has no mark the rule is skipped, or"
    yield "unknown if the policy demands it. A policy's own are `site.<id>` and `smoke.<id>`."
    yield from ("", f"| Rule | Holds when | {' | '.join(VENDORS)} |", "|---|---|" + ":-:|" * len(VENDORS))
    for rule in RULES.values():
        marks = " | ".join("x" if vendor in rule.vendors else " " for vendor in VENDORS)
        name = f"[`{rule.id}`](#{rule.id.replace('.', '')})" + "\\*" * rule.on_request
        yield f"| {name} | {rule.title}{' (warning)' * rule.warning_only} | {marks} |"
    for rule in RULES.values():
        yield from ("", f"## {rule.id}", "", f"{rule.title}.", "")
        yield from (f"- **{heading}:** {_escaped(text)}" for heading, text in rule.page())


def _keys(section: Section, prefix: str = "") -> Iterator[str]:
    for key, (shape, text) in section.keys.items():
        inner = shape.item if isinstance(shape, Many) else shape
        kind = "list" if isinstance(shape, Many) else ""
        yield f"| `{prefix}{key}` | {kind} | {text} |"
        if isinstance(inner, Section) and key != "runtime":
            yield from _keys(inner, f"{prefix}{key}{'[]' * bool(kind)}.")


def key_table() -> Iterator[str]:
    yield from ("# Policy keys", "", NOTE.format("gpupolicy/policy/keys.py"), "")
    yield "Every key is optional, and a list of one item needs no brackets. See [Policies](policies.md)."
    yield from ("", "| Key | | Meaning |", "|---|---|---|", *_keys(policy_shape(RULES)))


def role_tables() -> Iterator[str]:
    yield from ("# Role variables", "", NOTE.format("the roles' argument specs and defaults"), "")
    yield "See [Enforcing](enforcing.md). Where a default is computed, the role's `defaults/main.yml` has it."
    for role in sorted((ROOT / "roles").iterdir()):
        spec = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
        yield from ("", f"## {role.name}", "", f"{spec['short_description']}.", "")
        yield from ("| Variable | Default | Meaning |", "|---|---|---|")
        for name, value in yaml.safe_load((role / "defaults/main.yml").read_text()).items():
            option, text = spec["options"][name], json.dumps(value)
            default = "" if value in ("", [], {}) else "computed" if "{" in text else f"`{text}`"
            choices = ", ".join(filter(None, option.get("choices", ())))
            yield f"| `{name}` | {default} | {option['description']}{f' One of {choices}.' * bool(choices)} |"


def service_table() -> Iterator[str]:
    yield from ("| Name | Request | Open beyond loopback | On loopback | Run against |", "|---|---|---|---|---|")
    for name, row in exposure.services().items():
        request = (
            f"`{row['get']}`" if "get" in row else {None: "None", "": "A connection"}.get(row.get("send"), "`PING`")
        )
        yield f"| `{name}` | {request} | {row['severity']} | {row.get('loopback', 'pass')} | {row['checked']} |"


def _within(path: Path, name: str, lines: Iterable[str]) -> str:
    """The page, with these lines between its two marks."""
    before, start, rest = path.read_text().partition(f"<!-- {name} -->\n")
    return before + start + "".join(f"{line}\n" for line in lines) + rest[rest.index(f"<!-- /{name} -->") :]


def texts() -> dict[Path, str]:
    policy = json_schema(RULES)
    formats = {
        "policy": policy,
        "waivers": {
            "$schema": policy["$schema"],
            "title": "gpupolicy waivers, version 1",
            **waivers.shape(RULES).schema(),
        },
        "report": schemas.of_report(),
        "energy": schemas.of_energy(),
        "changes": schemas.of_changes(),
        "plan": schemas.of_plan(),
        "journal": schemas.of_journal(),
        "rollout": schemas.of_rollout(),
        "facts": schemas.of_facts(),
        "snapshot": schemas.of_snapshot(),
    }
    return {
        ROOT / "docs/rules.md": "\n".join(rule_pages()) + "\n",
        ROOT / "docs/policy-keys.md": "\n".join(key_table()) + "\n",
        ROOT / "docs/role-variables.md": "\n".join(role_tables()) + "\n",
        ROOT / "docs/security.md": _within(ROOT / "docs/security.md", "services", service_table()),
        **{
            ROOT / f"schemas/{name}.schema.json": json.dumps(schema, indent=2) + "\n"
            for name, schema in formats.items()
        },
    }


def main() -> None:
    for path, text in texts().items():
        path.write_text(text)
    for name, node in fleet().items():
        document = json.dumps(node.snapshot().to_json(), sort_keys=True)
        (demo.FOLDER / "fleet" / f"{name}.json.gz").write_bytes(gzip.compress(document.encode(), mtime=0))


if __name__ == "__main__":
    main()
