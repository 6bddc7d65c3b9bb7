"""Writes the table of vendors into the roles' defaults, so that the roles also work without gpupolicy."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from gpupolicy.enforce import vendor_table

DEFAULTS = Path(__file__).parent.parent / "roles/gpupolicy/defaults/main/vendor_table.yml"
_HEADER = "---\n# Made by `make generate`, from vendors.yaml and devices.yaml in gpupolicy/knowledge.\n"


class IndentingDumper(yaml.SafeDumper):
    """Indents the items of a list below their key, as ansible-lint requires."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> Any:
        return super().increase_indent(flow, indentless=False)


def texts() -> dict[Path, str]:
    """Return the file of defaults that has the table."""
    variables = {"gpupolicy_vendor_table": vendor_table.for_nodes()}
    return {DEFAULTS: _HEADER + yaml.dump(variables, Dumper=IndentingDumper, sort_keys=False)}
