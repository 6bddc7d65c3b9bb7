"""`gpupolicy --help` and docs/commands.md list every command once, under the same headings."""

import pkgutil
import re
from importlib import import_module

import click

from gpupolicy import cli
from tests.support.helpers import ROOT

GROUPS = {heading: list(names) for heading, names in cli.COMMAND_GROUPS.items()}


def help_at_80_columns():
    return cli.main.get_help(click.Context(cli.main, info_name="gpupolicy", terminal_width=78))  # click keeps 2 free


def test_every_command_is_in_exactly_one_group():
    modules = [module.name for module in pkgutil.iter_modules(cli.__path__)]
    commands = [name for name in modules if hasattr(import_module(f"gpupolicy.cli.{name}"), "command")]
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(commands)


def test_the_help_has_one_line_for_each_command_below_its_heading():
    shown = {}
    for section in help_at_80_columns().split("\n\n")[-len(GROUPS) :]:
        heading, *lines = section.splitlines()
        shown[heading.removesuffix(":")] = [line.split()[0] for line in lines]
    assert shown == GROUPS


def test_the_help_fits_80_columns_and_cuts_no_summary():
    _usage, *lines = help_at_80_columns().splitlines()
    assert [line for line in lines if len(line) > 80 or line.endswith("...")] == []


def test_the_manual_has_the_same_groups():
    listing = (ROOT / "docs/commands.md").read_text().partition("\n## Commands\n")[2].partition("\n## ")[0]
    listed = {}
    for section in listing.split("\n### ")[1:]:
        names = re.findall(r"(?m)^\| \[`gpupolicy (\w+)", section)
        listed[section.partition("\n")[0]] = list(dict.fromkeys(names))
    assert listed == GROUPS
