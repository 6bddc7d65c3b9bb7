"""Follows grub.cfg to the entry that boots next.

Distributions set `default` under conditions (a one-time entry, a boot counter), so the script is run, not searched.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from gpupolicy.facts.boot import grub_syntax
from gpupolicy.facts.boot.grub_syntax import Statement
from gpupolicy.model.reading import MissingError, Reason, Unread

_LINUX_COMMANDS = ("linux", "linuxefi", "linux16")
_INITRD_COMMANDS = ("initrd", "initrdefi", "initrd16")
_POSITION = re.compile(r"\s*([0-9]{1,18})")
# The probe writes this in place of a statement, or of a grubenv, that it could not pass on without its secrets.
_NOT_FOLLOWED = "not_followed"
_WITHHELD = "builds a name or a kernel argument from variables whose values were withheld"


@dataclass
class Entry:
    """A menu entry or a submenu. Running its body fills in `kernel`, `arguments` and `initrds`."""

    names: tuple[str, ...]  # its title and id
    body: Iterable[Statement] = ()
    source: str | None = None  # its own file, if it has one
    is_submenu: bool = False
    is_doubtful: bool = False  # a test made at boot decides whether the menu has it
    kernel: str | None = None
    arguments: str = ""
    initrds: tuple[str, ...] = ()


@dataclass
class _OpenIf:
    """An `if` whose `fi` has not come yet."""

    is_running: bool = False  # the current branch is the one that was taken
    has_taken_branch: bool = False
    is_guess: bool = False  # only the running loader could tell which branch it takes

    def enter_branch(self, outcome: bool | None) -> None:
        """Move to the next branch. An outcome of None is taken as true, and makes the rest of the `if` a guess."""
        if self.has_taken_branch:
            self.is_running = False
            return
        self.is_running = outcome is not False
        self.has_taken_branch = self.is_running
        self.is_guess = outcome is None


class _UndeterminedError(Exception):
    """Only the running loader could tell."""


def environment_block(text: str) -> dict[str, str]:
    """Return the variables of grubenv, from lines such as `saved_entry=0`. A backslash escapes the next character."""
    variables = {}
    for name, value in re.findall(r"(?ms)^(\w+)=((?:\\.|[^\\\n])*)\n", text):
        variables[name] = re.sub(r"(?s)\\(.)", r"\1", value)
    return variables


class Script:
    """One run of grub.cfg.

    `environment` has the variables of grubenv, `custom` is the text of custom.cfg, and `bls` returns the entries
    that `blscfg` adds. With `numbers_first`, a default that starts with a number is a position in the menu. Red Hat's
    GRUB tries names first.
    """

    def __init__(
        self,
        environment: dict[str, str],
        custom: str,
        bls: Callable[[], list[Entry]],
        efi: bool,
        numbers_first: bool = False,
    ) -> None:
        self.environment = environment
        self.custom = custom
        self.bls = bls
        self.numbers_first = numbers_first
        self.variables = {"grub_platform": "pc"}
        if efi:
            self.variables["grub_platform"] = "efi"
        self.exported = {"grub_platform"}

    def next_entry(self, text: str, source: str) -> Entry | None:
        """Run the script, and return its default entry, such as `menuentry 'Ubuntu' { linux /vmlinuz-6.8.0 ro }`.

        Return None if the file defines no entry, as with the stub that only points to the real file.
        """
        try:
            menu = self._run_text(text, Entry(names=()))
            if not menu:
                return None
            entry = self._default_entry(menu)
            self._run(entry.body, entry)
        except _UndeterminedError as error:
            raise MissingError(Unread(Reason.UNDETERMINED, source, str(error))) from None
        except (ValueError, RecursionError) as error:
            raise MissingError(Unread(Reason.MALFORMED, source, str(error))) from None
        return entry

    def imported(self, name: str, source: str, values: dict[str, str]) -> Entry:
        """Return the menu entry that blscfg makes of a boot loader entry.

        blscfg fills in the variables and writes a script, in which a bare `;` ends the kernel's arguments.
        """
        kernel = values.get("linux", "")
        text = ""
        if "linux" in values:
            options = values.get("options", self.variables.get("default_kernelopts", ""))
            options = grub_syntax.expand_entry_options(options, self.variables)
            text = f"linux {kernel} {options}\ninitrd {values.get('initrd', '')}"
        title = values.get("title", kernel)
        # The body is a generator. It is parsed only once it is chosen, so a fault in another entry does not count.
        return Entry(names=(name, title), body=grub_syntax.statements(text), source=source)

    # Choosing from the menu

    def _default_entry(self, menu: list[Entry]) -> Entry:
        """Return the entry that `default` names, which may be inside submenus."""
        name, rest_of_path = _split_menu_path(self.variables.get("default", ""))
        entry = self._find_in_menu(menu, name)
        if not entry.is_submenu:
            return entry
        # A submenu sees only the exported variables.
        self.variables = {key: value for key, value in self.variables.items() if key in self.exported}
        self.variables["default"] = rest_of_path
        submenu = self._run(entry.body, entry)
        if not submenu:
            raise ValueError("its default is an empty submenu")
        return self._default_entry(submenu)

    def _find_in_menu(self, menu: list[Entry], name: str) -> Entry:
        """Return the entry with this title, id or position. If this level of the menu has none, return the first."""
        if self.numbers_first:
            number = _POSITION.match(name)
        else:
            number = _POSITION.fullmatch(name)

        is_position = self.numbers_first and number is not None
        if name and not is_position:
            for entry in menu:
                if name in entry.names:
                    _raise_if_doubtful([entry])
                    return entry

        position = 0
        if number:
            position = int(number[1])
        _raise_if_doubtful(menu[: position + 1])  # without an earlier entry, the later ones move up
        if position < len(menu):
            return menu[position]
        return menu[0]

    # Running statements

    def _run_text(self, text: str, entry: Entry) -> list[Entry]:
        """Parse the whole text, run it, and return the menu that it defines."""
        return self._run(list(grub_syntax.statements(text)), entry)

    def _run(self, statements: Iterable[Statement], entry: Entry) -> list[Entry]:
        """Run statements, and return the menu that they define. `linux` and `initrd` are recorded in `entry`."""
        menu: list[Entry] = []
        open_ifs: list[_OpenIf] = []
        stream = iter(statements)
        for statement in stream:
            keyword = statement[0]
            if keyword in ("if", "elif", "else", "fi"):
                self._follow_branch(open_ifs, statement)
                continue
            body = []
            if keyword in ("menuentry", "submenu", "function"):
                body = grub_syntax.take_block(stream)
            may_run = all(open_if.is_running or open_if.is_guess for open_if in open_ifs)
            if may_run:
                menu += self._run_statement(statement, body, entry, open_ifs)
        if open_ifs:
            raise ValueError("it is cut short: an `if` is not closed")
        return menu

    def _follow_branch(self, open_ifs: list[_OpenIf], statement: Statement) -> None:
        """Update `open_ifs` for an `if`, `elif`, `else` or `fi`."""
        keyword = statement[0]
        if keyword == "if":
            open_ifs.append(_OpenIf())
        if not open_ifs:
            raise ValueError(f"`{keyword}` has no `if`")
        if keyword == "fi":
            open_ifs.pop()
        elif keyword == "else":
            open_ifs[-1].enter_branch(True)
        else:
            open_ifs[-1].enter_branch(grub_syntax.evaluate_condition(statement[1:], self.variables))

    def _run_statement(
        self, statement: Statement, body: list[Statement], entry: Entry, open_ifs: list[_OpenIf]
    ) -> list[Entry]:
        """Run a statement that GRUB may reach, and return the entries that it adds to the menu."""
        keyword = statement[0]
        if keyword == _NOT_FOLLOWED:
            raise _UndeterminedError(_WITHHELD)
        words = grub_syntax.expand(statement, self.variables)
        assignment = _assignment(keyword, words)

        if any(open_if.is_guess for open_if in open_ifs):
            if keyword in _LINUX_COMMANDS or "default" in assignment:
                raise _UndeterminedError("chooses what to start by a test made at boot")
            if keyword in ("menuentry", "submenu", "blscfg"):
                return [replace(added, is_doubtful=True) for added in self._run_command(words, body, entry)]

        if not all(open_if.is_running for open_if in open_ifs):
            return []
        if assignment:
            self.variables.update(assignment)
            return []
        return self._run_command(words, body, entry)

    def _run_command(self, words: list[str], body: list[Statement], entry: Entry) -> list[Entry]:
        """Run a command, and return the entries that it adds. A command that cannot affect the boot is ignored."""
        if not words:
            return []
        command, *arguments = words
        if command in ("menuentry", "submenu"):
            return [Entry(_title_and_ids(words), body, is_submenu=command == "submenu")]
        if command == "blscfg":
            return self._run_blscfg()
        if command == "source" and words[-1].endswith("custom.cfg"):
            text = self.custom
            self.custom = ""  # so that a file that sources itself comes to an end
            return self._run_text(text, entry)

        if command == "load_env":
            self._load_environment(arguments)
        elif command == "export":
            self.exported.update(arguments)
        elif command in _LINUX_COMMANDS and arguments:
            entry.kernel = arguments[0]
            entry.arguments = _command_line(arguments[1:])
        elif command in _INITRD_COMMANDS:
            entry.initrds = tuple(arguments)
        return []

    def _run_blscfg(self) -> list[Entry]:
        folder = self.variables.get("blsdir", "/loader/entries")
        if not folder.rstrip("/").endswith("/loader/entries"):
            raise _UndeterminedError("takes its entries from the folder in `blsdir`, which is not read")
        self.numbers_first = False  # this is Red Hat's GRUB, whose ids start with a machine id
        return self.bls()

    def _load_environment(self, arguments: list[str]) -> None:
        """Run `load_env -f ${prefix}/grubenv saved_entry`. If it names variables, only those are loaded."""
        if _NOT_FOLLOWED in self.environment:
            raise _UndeterminedError(_WITHHELD)
        files = _option_values(arguments, "--file", short_option="-f")
        if not all(file.endswith("/grubenv") for file in files):
            raise _UndeterminedError("keeps variables outside grubenv, where they are not read")
        wanted = [word for word in arguments if not word.startswith("-") and word not in files]
        for name, value in self.environment.items():
            if not wanted or name in wanted:
                self.variables[name] = value


def _split_menu_path(path: str) -> tuple[str, str]:
    """Return the first name and the rest of a path such as `Advanced options>Ubuntu`. `>>` stands for a `>`."""
    found = re.fullmatch(r"(?s)((?:>>|[^>])*)>?(.*)", path)
    assert found
    return found[1].replace(">>", ">"), found[2]


def _raise_if_doubtful(entries: list[Entry]) -> None:
    if any(entry.is_doubtful for entry in entries):
        raise _UndeterminedError("its default depends on an entry that a test made at boot may leave out")


def _assignment(keyword: str, words: list[str]) -> dict[str, str]:
    """Return the variable that `set default=0` or `default=0` assigns, or nothing for another statement."""
    if keyword == "set":
        words = words[1:]
    if not words:
        return {}
    found = re.fullmatch(r"(?s)(\w+)=(.*)", words[0])
    if not found:
        return {}
    return {found[1]: found[2]}


def _title_and_ids(words: list[str]) -> tuple[str, ...]:
    """Return the names in `menuentry Ubuntu --class os --id gnulinux-simple`."""
    title = words[1:2]
    return tuple(title + _option_values(words, "--id"))


def _option_values(words: list[str], option: str, short_option: str | None = None) -> list[str]:
    """Return the values of an option, written as `--file NAME`, `-f NAME` or `--file=NAME`."""
    values = [word for before, word in pairwise(words) if before in (option, short_option)]
    values += [word.removeprefix(f"{option}=") for word in words if word.startswith(f"{option}=")]
    return values


def _command_line(arguments: list[str]) -> str:
    """Return the kernel's command line. GRUB puts quotes around an argument that contains a space."""
    written = []
    for argument in arguments:
        if " " in argument:
            written.append(f'"{argument}"')
        else:
            written.append(argument)
    return " ".join(written)
