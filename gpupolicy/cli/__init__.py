"""The command line: arguments in, exit code out.

Each command has a file of its own, which is imported only when it is needed. A command imports the
engine inside its function, so that `--help` and shell completion start quickly.
"""

from __future__ import annotations

import atexit
import gc
from importlib import import_module
from itertools import chain
from typing import Any

import click

from gpupolicy import __version__
from gpupolicy.cli import exits, streams
from gpupolicy.model.errors import did_you_mean

# The commands by job, in the order in which `--help` and docs/commands.md show them.
COMMAND_GROUPS = {
    "Start here": ("demo", "audit"),
    "Write a policy": ("init", "validate", "waivers", "explain", "schema"),
    "Look into a fleet": ("collect", "facts", "diff", "outliers", "history", "advisories", "probe"),
    "Hand over the results": ("report", "ticket", "sign", "verify"),
    "Build and change nodes": ("enforce", "rollout", "molecule", "vars"),
    "Guard a running cluster": ("kubernetes", "slurm", "monitoring"),
    "Save energy": ("energy", "sweep"),
}
_COMMANDS = tuple(chain.from_iterable(COMMAND_GROUPS.values()))
_USER_ADVICE = "Set ansible_user in the inventory, or User in ~/.ssh/config."
_BECOME_PASSWORD_ADVICE = "Put ansible_become_password in a vault."
_VAULT_ADVICE = "Set the variable ANSIBLE_VAULT_PASSWORD_FILE."
# Options that other tools have. Suggesting our nearest spelling would be the wrong advice.
_ADVICE_FOR_OPTION = {
    "--root": "For an unbooted root file system, give --image.",
    "--tag": "To check one family of rules, give --only, as in --only security.",
    "--from-host": "This machine is read unless another source is given.",
    "--dry-run": "`enforce --check` and `rollout plan` change nothing.",
    "-l": "Give --limit.",
    "-b": "Give --become.",
    "-u": _USER_ADVICE,
    "--user": _USER_ADVICE,
    "-K": _BECOME_PASSWORD_ADVICE,
    "--ask-become-pass": _BECOME_PASSWORD_ADVICE,
    "--ask-vault-pass": _VAULT_ADVICE,
    "--vault-password-file": _VAULT_ADVICE,
}


def import_command(name: str) -> click.Command:
    """Import and return the command of this name."""
    command: click.Command = import_module(f"gpupolicy.cli.{name}").command
    return command


class _Commands(click.Group):
    """Imports each command on demand, and keeps a crash from looking like a verdict.

    Exceptions are caught in `parse_args` and `invoke` as well as in `main`, because click's own
    handling lies between them, and it would exit with 1.
    """

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands' names, in the order in which `--help` shows them."""
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return a command, or return None if there is none of that name."""
        if cmd_name not in _COMMANDS:
            return None
        return import_command(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write each command's summary under the heading of its job."""
        for heading, names in COMMAND_GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, import_command(name).get_short_help_str()) for name in names])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Return the command that the first argument names. For a misspelt name, suggest the nearest."""
        name = args[0]
        if name not in _COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            ending = did_you_mean(name, _COMMANDS) or "."
            ctx.fail(f"No such command '{name}'{ending}")
        return super().resolve_command(ctx, args)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Run the program, with standard streams that survive the loss of their reader."""
        streams.install()
        with exits.without_false_verdict():
            return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the options that come before the command's name, and return the other arguments."""
        with exits.without_false_verdict():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and add advice to a common usage error."""
        # Each host makes thousands of short-lived objects and hardly a cycle, so collect seldom.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)  # spares the last collection, which would visit every object
        exits.exit_on_signals()
        try:
            with exits.without_false_verdict():
                return super().invoke(ctx)
        except click.UsageError as error:
            raise _with_advice(error) from None


def _with_advice(error: click.UsageError) -> click.UsageError:
    """Return the error with advice added, if it is one of the common mistakes."""
    if isinstance(error, click.NoSuchOption) and error.option_name in _ADVICE_FOR_OPTION:
        advice = _ADVICE_FOR_OPTION[error.option_name]
        return click.UsageError(f"No such option '{error.option_name}'. {advice}", error.ctx)

    if error.ctx is None or "unexpected extra argument" not in error.message:
        return error
    flags: set[str] = set()
    for param in error.ctx.command.params:
        flags.update(param.opts)
    if "--snapshots" not in flags:
        return error
    if "-p" in flags:
        advice = "A policy follows -p, an inventory follows -i, and saved evidence follows --snapshots."
    else:
        advice = "An inventory follows -i, and saved evidence follows --snapshots."
    if "--csv" in flags:
        advice += " A power log follows --csv."
    advice += " For several files, repeat the option or give their folder."
    return click.UsageError(f"{error.message}. {advice}", error.ctx)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="gpupolicy")
def main() -> None:
    """Audit, build and roll out accelerator nodes from one YAML policy.

    \b
    Exit codes: 0 compliant, 1 non-compliant, 2 bad input, 3 incomplete,
    70 a crash.

    \b
    Examples:
      gpupolicy demo
      sudo gpupolicy audit -p nvidia-h100
      gpupolicy audit --help
      eval "$(_GPUPOLICY_COMPLETE=bash_source gpupolicy)"    # shell completion
    """
