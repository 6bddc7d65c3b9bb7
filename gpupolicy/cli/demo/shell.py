"""Runs the tour's commands in this process, in a folder of simulated files, and returns what they print."""

from __future__ import annotations

import io
import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import click

from gpupolicy.cli import import_command
from gpupolicy.cli.options import SITE_TABLES_VARIABLE
from gpupolicy.model.errors import InputError
from gpupolicy.model.report import EXIT_CODES


class _Recording(io.TextIOWrapper):
    """Stands for standard output. If it says that it is a terminal, a command wraps and colours for the real one."""

    def __init__(self, is_terminal: bool) -> None:
        self._written = io.BytesIO()
        self._is_terminal = is_terminal
        super().__init__(self._written, encoding="utf-8", write_through=True)

    def isatty(self) -> bool:
        return self._is_terminal

    def text(self) -> str:
        return self._written.getvalue().decode()


def check_empty(folder: str) -> None:
    """Raise InputError if a folder has files, because the tour could overwrite them."""
    with suppress(OSError):  # it is missing, or `among_tour_files` will say what is wrong with it
        if os.listdir(folder):
            raise InputError(f"{folder}: is not empty; give --files a new or an empty folder")


def has_temporary_folder() -> bool:
    """Say whether a temporary folder can be made. A read-only container may have no place for one."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        return False
    return True


@contextmanager
def among_tour_files(folder: str | None) -> Iterator[None]:
    """Write the tour's files and work in their folder. Without a folder, use a temporary one and delete it."""
    from gpupolicy.demo import tour_files
    from gpupolicy.storage import snapshots

    with ExitStack() as stack:
        folder = folder or stack.enter_context(tempfile.TemporaryDirectory(prefix="gpupolicy-demo-"))
        snapshots.prepare(folder)
        tour_files.write(Path(folder))

        # A descriptor leads back even to a folder that has been deleted, or that we may not list.
        start = os.open(".", os.O_PATH)
        stack.callback(os.close, start)
        stack.callback(os.chdir, start)
        os.chdir(folder)

        # The site's own tables are no part of the simulation.
        site_tables = os.environ.pop(SITE_TABLES_VARIABLE, None)
        if site_tables is not None:
            stack.callback(os.environ.update, {SITE_TABLES_VARIABLE: site_tables})
        yield


def run(command_line: str, is_terminal: bool = False) -> str:
    """Run a line such as `gpupolicy history fleet.db`, and return its standard output and then its standard error."""
    _program, name, *arguments = shlex.split(command_line)
    output = _Recording(is_terminal)
    notes = _Recording(is_terminal=False)
    command = import_command(name)
    with redirect_stdout(output), redirect_stderr(notes):
        try:
            with command.make_context(name, arguments) as context:
                command.invoke(context)
        except SystemExit as ended:
            if ended.code not in EXIT_CODES.values():
                raise
    return output.text() + notes.text()


def excerpt(output: str, patterns: Sequence[str]) -> list[str]:
    """Return the lines in which a pattern is found, each with the indented lines below it."""
    lines = []
    is_shown = False
    for line in output.splitlines():
        plain = click.unstyle(line)
        continues = is_shown and plain.startswith(" ")
        is_shown = continues or any(re.search(pattern, plain) for pattern in patterns)
        if is_shown:
            lines.append(line)
    return lines
