"""Writes the credential table's kinds of key into the seal role, so that the role also works without gpupolicy."""

from __future__ import annotations

from pathlib import Path

import yaml

from gpupolicy.knowledge import exposure, shipped
from tools.role_defaults import IndentingDumper

VARIABLES = Path(__file__).parent.parent / "roles/seal/vars/main/private_keys.yml"
_HEADER = "---\n# Made by `make generate`, from credentials.yaml in gpupolicy/knowledge.\n"
_FIELDS = ("name", "title", "paths", "named_in", "holds", "format", "seal")


class _Dumper(IndentingDumper):
    """Writes a repeated value out again, and a text of several lines as a block."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        if "\n" in value:
            style = "|"
        return super().represent_scalar(tag, value, style)


def texts() -> dict[Path, str]:
    """Return the file of variables that has each kind with a `seal` field, and the formats."""
    kinds = []
    formats = {}
    for kind in shipped("credentials")["kinds"]:
        if "seal" in kind:
            kinds.append({field: kind[field] for field in _FIELDS if field in kind})
        if "format" in kind:
            formats[kind["format"]] = exposure.with_format(kind)["holds_bytes"]
    variables = {"__seal_key_formats": formats, "__seal_key_kinds": kinds}
    return {VARIABLES: _HEADER + yaml.dump(variables, Dumper=_Dumper, sort_keys=False, width=100)}
