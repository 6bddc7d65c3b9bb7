"""Shell completion for the values that click cannot list by itself."""

from __future__ import annotations

import glob
import os

import click


def policies(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    """Return the YAML files and the shipped policies that start with what was typed.

    A shell offers either our words or its own file names, never both, so we list the files too.
    """
    from gpupolicy.policy.search import shipped

    start = glob.escape(typed)
    files = sorted(glob.glob(f"{start}*.y*ml"))
    files_in_folders = sorted(glob.glob(os.path.join(f"{start}*", "*.y*ml")))
    names = [name for name in shipped() if name.startswith(typed)]
    return files + files_in_folders + names


def rules(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    """Return the rule ids that start with what was typed."""
    from gpupolicy.rules import RULES

    return [rule for rule in RULES if rule.startswith(typed)]
