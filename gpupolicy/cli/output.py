"""Writes results to standard output or a file, and notes and questions to standard error.

A path of None or `-` means standard output.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable
from itertools import chain

import click

from gpupolicy.files import write_atomically
from gpupolicy.model.errors import InputError
from gpupolicy.model.to_json import indented
from gpupolicy.report.screen import Screen, escape_controls

_FILE_WIDTH = 100
_MOST_TERMINAL_WIDTH = 120


def screen(path: str | None = None, verbose: bool = False) -> Screen:
    """Return the width and the colouring of text that is written to this path."""
    if path not in (None, "-") or not sys.stdout.isatty():
        return Screen(_FILE_WIDTH, False, verbose)
    width = min(shutil.get_terminal_size().columns, _MOST_TERMINAL_WIDTH)
    has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(width, has_colour, verbose)


def check_writable(path: str | None) -> None:
    """Raise InputError if it is clear, without touching the file, that it cannot be written."""
    if path is None or path == "-":
        return
    if os.path.isdir(path):
        raise InputError(f"{path}: cannot write: it is a folder")
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise InputError(f"{path}: cannot write: no such file or directory; the folder {folder} is missing")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write: permission denied, or a read-only file system, at {folder}")


def refuse_overwrite(path: str | None, *inputs: str | None) -> None:
    """Raise InputError if the output path is one of the files that the command reads."""
    if not path or not os.path.isfile(path):
        return
    for input_path in inputs:
        if input_path and os.path.realpath(input_path) == os.path.realpath(path):
            raise InputError(f"{path}: is read by this command, and would be overwritten")


def write(text: str | Iterable[str], path: str | None = None, encoding: str | None = None) -> None:
    """Write a text, or its pieces one after another.

    A file is always UTF-8. Standard output has the locale's encoding, unless `encoding` is given
    for a format that has an encoding of its own.
    """
    if isinstance(text, str):
        text = [text]
    if path is None or path == "-":
        encoding = encoding or sys.stdout.encoding or "utf-8"
        sys.stdout.buffer.writelines(piece.encode(encoding, "backslashreplace") for piece in text)
        sys.stdout.buffer.flush()
        return
    try:
        write_atomically(path, (piece.encode("utf-8", "backslashreplace") for piece in text))
    except BrokenPipeError:
        pass  # `-o /dev/stdout | head` must not change the exit code
    except OSError as error:
        raise InputError(f"{path}: cannot write: {(error.strerror or '').lower()}") from None


def write_lines(lines: Iterable[str], path: str | None = None) -> None:
    """Write each line with a line break after it."""
    write((f"{line}\n" for line in lines), path)


def write_json(document: object, path: str | None = None) -> None:
    """Write a document as indented JSON. It may contain dataclasses."""
    write(chain(indented(document), ["\n"]), path)


def note(text: str) -> None:
    """Print a line on standard error, with its control characters escaped."""
    click.echo(escape_controls(text), err=True)


def ask(question: str) -> None:
    """Ask the user to confirm. If the answer is no, end the command as Ctrl-C does."""
    try:
        click.confirm(escape_controls(question), err=True, abort=True)
    except click.Abort:
        note("Nothing was changed.")
        raise KeyboardInterrupt from None
