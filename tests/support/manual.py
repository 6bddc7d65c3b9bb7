"""Reads the examples in the manual, and compares the output that a page shows with the real output.

In a `console` block, a line that starts with `$ ` is a command, and the lines below it are its output. `...` in that
output means that something is left out. `$ echo $?` and a number give the exit code of the command before them.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass

import click

from gpupolicy.cli import main
from tests.support.helpers import ROOT, TODAY

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("roles/**/README.md"), *ROOT.glob("docs/*.md")])
TUTORIAL = ROOT / "docs/tutorial.md"
# Pages whose commands build on each other, and so run in order.
WALKS = [ROOT / "docs/signatures.md", ROOT / "docs/security-review.md"]

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The first line of a block that is a whole file: `# hosts.ini`
_FILE_NAME = re.compile(r"# (\S+\.\w+)\n")
# `sudo .venv/bin/gpupolicy audit  # a comment`, or `$(gpupolicy vars --roles-path)`
_INVOCATION = re.compile(r"(?:^ *(?:sudo )?(?:\.venv/bin/)?|\$\()gpupolicy ([^#>|)\n]+)", re.MULTILINE)
# Parts of the output that change with the day, with a comment in a policy, or with each new rule.
_CHANGING_PARTS = (
    r"sha256 [0-9a-f]{8}",
    r"collected \d{4}-\d\d-\d\d, [^;]*;",
    r"as of \d{4}-\d\d-\d\d",
    r"\d+ (rules|passed|skipped)",
)


@dataclass
class Command:
    """One command of a `console` block."""

    line: str
    output: str = ""
    exit_code: int = 0


@dataclass
class File:
    """A file that the reader is asked to write."""

    name: str
    text: str


def blocks(language, pages=PAGES):
    """Return the text of each code block in this language."""
    found = []
    for page in pages:
        for block_language, text in _BLOCK.findall(page.read_text()):
            if block_language == language:
                found.append(text)
    return found


def console_commands(block):
    """Return the commands of one `console` block."""
    commands = []
    for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        line, _, output = part.partition("\n")
        if line == "echo $?":
            commands[-1].exit_code = int(output)
        else:
            commands.append(Command(line, output))
    return commands


def invocations(text):
    """Return the arguments of each gpupolicy command in a shell script or in a help text."""
    joined = text.replace("\\\n", "")
    return [" ".join(arguments.split()) for arguments in _INVOCATION.findall(joined)]


def cli_commands(command=main, path=()):
    """Return gpupolicy and each of its subcommands, by path. A path looks like ("rollout", "plan")."""
    found = {path: command}
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            found |= cli_commands(command.get_command(None, name), (*path, name))
    return found


def on_a_fixed_day(words):
    """Return the arguments, with `--as-of` added to an audit. Otherwise a warning would appear as the tables age."""
    if words[0] == "audit" and "--as-of" not in words:
        return [*words, "--as-of", TODAY.isoformat()]
    return words


def assert_output_is_as_shown(shown, real):
    """Fail unless the real output is what the page shows. Line breaks and indentation do not count."""
    pieces = [re.escape(piece.strip()) for piece in _comparable(shown).split("...")]
    assert re.fullmatch(".*".join(pieces), _comparable(real)), f"The page shows:\n{shown}\nThe output is:\n{real}"


def _comparable(output):
    text = " ".join(output.split())
    for pattern in _CHANGING_PARTS:
        text = re.sub(pattern, "(changes)", text)
    return text


def tutorial_steps():
    """Return the tutorial's files and commands, in the order of the page."""
    steps = []
    for language, text in _BLOCK.findall(TUTORIAL.read_text()):
        file_name = _FILE_NAME.match(text)
        if language == "console":
            steps += console_commands(text)
        elif file_name:
            steps.append(File(file_name[1], text))
    return steps


def is_dry_run(step):
    """Say whether a step of the tutorial runs the roles. Such a step may run only against a container."""
    return isinstance(step, Command) and step.line.startswith("gpupolicy enforce")


class Reader:
    """Follows the tutorial's steps in a folder, and checks each exit code and each output."""

    def __init__(self, folder):
        self.folder = folder

    def follow(self, step):
        if isinstance(step, File):
            (self.folder / step.name).write_text(step.text)
        elif step.line.startswith("cd "):
            self.folder /= step.line.removeprefix("cd ")
        else:
            self._run(step)

    def _run(self, command):
        program, *arguments = shlex.split(command.line)
        if program == "gpupolicy":
            arguments = on_a_fixed_day(arguments)
        search_path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        done = subprocess.run(
            [program, *arguments],
            cwd=self.folder,
            env=os.environ | {"PATH": search_path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert done.returncode == command.exit_code, f"{command.line}\n{done.stdout}"
        assert_output_is_as_shown(command.output, done.stdout)
