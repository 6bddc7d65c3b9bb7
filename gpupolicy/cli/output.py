"""Writing results."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterable

import click

from gpupolicy.files import write_atomically
from gpupolicy.model.errors import InputError
from gpupolicy.model.to_json import plain
from gpupolicy.report.screen import Screen, escape_controls


def screen(path: str | None = None, verbose: bool = False) -> Screen:
    is_terminal = path in (None, "-") and sys.stdout.isatty()
    colour = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(min(shutil.get_terminal_size().columns, 120) if is_terminal else 100, colour, verbose)


def check_writable(path: str | None) -> None:
    """What can be told without touching the file."""
    if path is None or path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)):
        return
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path):
        raise InputError(f"{path}: cannot write: it is a folder")
    if not os.path.isdir(folder):
        raise InputError(f"{path}: cannot write: no such file or directory; the folder {folder} is missing")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write: permission denied, or a read-only file system, at {folder}")


def refuse_overwrite(path: str | None, *inputs: str | None) -> None:
    """Refuses an output that is one of the inputs."""
    if path and os.path.isfile(path) and os.path.realpath(path) in map(os.path.realpath, filter(None, inputs)):
        raise InputError(f"{path}: is read by this command, and would be overwritten")


def write(text: str | Iterable[str], path: str | None = None, encoding: str | None = None) -> None:
    """Files are UTF-8. Standard output has the locale's encoding, unless the format has one of its own."""
    pieces = [text] if isinstance(text, str) else text
    if path is None or path == "-":
        encoding = encoding or sys.stdout.encoding or "utf-8"
        sys.stdout.buffer.writelines(piece.encode(encoding, "backslashreplace") for piece in pieces)
        sys.stdout.buffer.flush()
        return
    try:
        write_atomically(path, (piece.encode("utf-8", "backslashreplace") for piece in pieces))
    except BrokenPipeError:
        pass  # `-o /dev/stdout | head` must not change the exit code
    except OSError as error:
        raise InputError(f"{path}: cannot write: {(error.strerror or '').lower()}") from None


def write_lines(lines: Iterable[str], path: str | None = None) -> None:
    write((f"{line}\n" for line in lines), path)


def write_json(document: object, path: str | None = None) -> None:
    write(json.dumps(plain(document), indent=2) + "\n", path)


def note(text: str) -> None:
    click.echo(escape_controls(text), err=True)


def ask(question: str) -> None:
    """A no ends the command as Ctrl-C does."""
    try:
        click.confirm(escape_controls(question), err=True, abort=True)
    except click.Abort:
        note("Nothing was changed.")
        raise KeyboardInterrupt from None
