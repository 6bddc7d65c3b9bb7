"""The patterns with which a user names rules, as in `--only pcie,gpu.ecc`."""

from __future__ import annotations

from fnmatch import fnmatchcase


def selects(pattern: str, rule_id: str) -> bool:
    """Say whether a shell pattern, or a family's name such as `pcie`, selects a rule."""
    pattern = pattern.lower()
    return fnmatchcase(rule_id.lower(), pattern) or rule_id.startswith(f"{pattern}.")
