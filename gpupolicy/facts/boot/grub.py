"""Follows grub.cfg to the entry that boots next.

Distributions set `default` under conditions (a one-time entry, a boot counter), so the script is run, not searched.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from gpupolicy.model.reading import MissingError, Reason, Unread

_TOKEN = re.compile(r"""\#[^\n]*|[;\n]|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;"'\\])+|["']""", re.DOTALL)
_PIECE = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^"'\\]+)""", re.DOTALL)
_VARIABLE = r"\$(?:\{(\w+)\}|(\w+))"
_FILE_TESTS = ("-e", "-f", "-s", "-d")
_LINUX = ("linux", "linuxefi", "linux16")
_LONGEST = 65536
# The probe writes this in place of a statement, or of a grubenv, that it could not pass on without its secrets.
_NOT_FOLLOWED = "not_followed"
_WITHHELD = "builds a name or a kernel argument from variables whose values were withheld"

Statement = list[str]


@dataclass
class Entry:
    names: tuple[str, ...]  # its title and id
    body: Iterable[Statement] = ()
    source: str | None = None  # its own file, if it has one
    is_submenu: bool = False
    is_doubtful: bool = False  # a test made at boot decides whether the menu has it
    kernel: str | None = None
    arguments: str = ""
    initrds: tuple[str, ...] = ()


class _UndeterminedError(Exception):
    """Only the running loader could tell."""


def environment_block(text: str) -> dict[str, str]:
    """grubenv, where a backslash escapes the next character."""
    settings = re.findall(r"(?ms)^(\w+)=((?:\\.|[^\\\n])*)\n", text)
    return {name: re.sub(r"(?s)\\(.)", r"\1", value) for name, value in settings}


def _statements(text: str) -> Iterator[Statement]:
    words: Statement = []
    for token in [*_TOKEN.findall(text.replace("\\\n", "")), "\n"]:
        if token in ("'", '"'):
            raise ValueError("a quotation is not closed")
        if token in ("\n", ";", "{", "}") or (token in ("then", "else") and not words):
            if words:
                yield words
            if token in ("{", "}", "else"):
                yield [token]
            words = []
        elif not token.startswith("#"):
            words.append(token)


class Script:
    """With `numbers_first` a default that starts with a number is a position. Red Hat's GRUB tries names first."""

    def __init__(
        self,
        environment: dict[str, str],
        custom: str,
        bls: Callable[[], list[Entry]],
        efi: bool,
        numbers_first: bool = False,
    ) -> None:
        self.variables = {"grub_platform": "efi" if efi else "pc"}
        self.exported = {"grub_platform"}
        self.environment, self.custom, self.bls, self.numbers_first = environment, custom, bls, numbers_first

    def next_entry(self, text: str, source: str) -> Entry | None:
        """None when the file defines no entry, as with the stub that only points to the real file."""
        try:
            menu = self._run(list(_statements(text)), Entry(()))
            if not menu:
                return None
            entry = self._select(menu, self.variables.get("default", ""))
            self._run(entry.body, entry)
        except _UndeterminedError as error:
            raise MissingError(Unread(Reason.UNDETERMINED, source, str(error))) from None
        except (ValueError, RecursionError) as error:
            raise MissingError(Unread(Reason.MALFORMED, source, str(error))) from None
        return entry

    def imported(self, name: str, source: str, values: dict[str, str]) -> Entry:
        """blscfg fills in a loader entry's variables and makes a script of it, where a bare `;` ends the arguments."""
        options = values.get("options", self.variables.get("default_kernelopts", ""))
        options = re.sub(r"(?<!\\)\$(\w*)", lambda found: f"{self._value(found[1])} ", options)[:_LONGEST]
        text = f"linux {values['linux']} {options}\ninitrd {values.get('initrd', '')}" if "linux" in values else ""
        # It is parsed only once it is chosen, so that a fault in another entry does not count.
        return Entry((name, values.get("title", values.get("linux", ""))), _statements(text), source)

    def _value(self, name: str) -> str:
        return self.variables.get(name, "y" if name.startswith("feature_") else "")

    def _words(self, statement: Statement) -> list[str]:
        """Outside quotes a variable's value is split into words, even where it is assigned."""

        def quoted(found: re.Match[str]) -> str:
            return found[1] or self._value(found[2] or found[3])

        def bare(found: re.Match[str]) -> str:
            return "\0".join(self._value(found[1] or found[2]).split())

        words = []
        for token in statement:
            text = "".join(
                single + escaped + re.sub(rf'\\([$"\\])|{_VARIABLE}', quoted, double) + re.sub(_VARIABLE, bare, plain)
                for single, double, escaped, plain in _PIECE.findall(token)
            )[:_LONGEST]
            words += text.split("\0") if text or re.search("[\"']", token) else []
        return words

    def _select(self, menu: list[Entry], default: str) -> Entry:
        """A name that is not at this level of the menu falls back to the first entry. `>>` stands for a `>`."""
        path = re.fullmatch(r"(?s)((?:>>|[^>])*)>?(.*)", default)
        assert path
        name = path[1].replace(">>", ">")
        number = (re.match if self.numbers_first else re.fullmatch)(r"\s*([0-9]{1,18})", name)
        entry = next((e for e in menu if name and name in e.names and not (number and self.numbers_first)), None)
        position = int(number[1]) if number else 0
        if any(e.is_doubtful for e in ([entry] if entry else menu[: position + 1])):
            raise _UndeterminedError("its default depends on an entry that a test made at boot may leave out")
        entry = entry or menu[position if position < len(menu) else 0]
        if not entry.is_submenu:
            return entry
        self.variables = {name: value for name, value in self.variables.items() if name in self.exported}
        self.variables["default"] = path[2]
        children = self._run(entry.body, entry)
        if not children:
            raise ValueError("its default is an empty submenu")
        return self._select(children, self.variables.get("default", ""))

    def _run(self, statements: Iterable[Statement], entry: Entry) -> list[Entry]:
        menu: list[Entry] = []
        branches: list[list[bool]] = []  # for each open `if`: running, one branch was taken, the test was a guess
        stream = iter(statements)
        for statement in stream:
            head = statement[0]
            if head in ("if", "elif", "else", "fi"):
                self._branch(branches, statement)
                continue
            body = _block(stream) if head in ("menuentry", "submenu", "function") else []
            if not all(running or guess for running, _, guess in branches):
                continue
            if head == _NOT_FOLLOWED:
                raise _UndeterminedError(_WITHHELD)
            words, is_guess = self._words(statement), any(guess for _, _, guess in branches)
            assigned = re.fullmatch(r"(?s)(\w+)=(.*)", "".join(words[head == "set" :][:1]))
            if is_guess and (head in _LINUX or (assigned and assigned[1] == "default")):
                raise _UndeterminedError("chooses what to start by a test made at boot")
            if is_guess and head in ("menuentry", "submenu", "blscfg"):
                menu += (replace(one, is_doubtful=True) for one in self._command(words, body, entry))
            elif all(running for running, _, _ in branches):
                if assigned:
                    self.variables[assigned[1]] = assigned[2]
                else:
                    menu += self._command(words, body, entry)
        if branches:
            raise ValueError("it is cut short: an `if` is not closed")
        return menu

    def _branch(self, branches: list[list[bool]], statement: Statement) -> None:
        head = statement[0]
        if head == "if":
            branches.append([False, False, False])
        if not branches:
            raise ValueError(f"`{head}` has no `if`")
        if head == "fi":
            branches.pop()
            return
        _, taken, guessed = branches[-1]
        asks_status = any("$?" in token or "${?}" in token for token in statement)
        outcome = head == "else" or (None if asks_status else self._test(self._words(statement[1:])))
        running = not taken and outcome is not False
        branches[-1] = [running, taken or running, guessed or (not taken and outcome is None)]

    def _test(self, words: list[str]) -> bool | None:
        """None for what only the running loader could tell, which is then taken as true."""
        if words[:1] != ["["] or words[-1] != "]":
            return None
        words = words[1:-1]
        for joint, combine in (("-o", any), ("-a", all)):
            if joint in words:
                at = words.index(joint)
                sides = [self._test(["[", *side, "]"]) for side in (words[:at], words[at + 1 :])]
                return (
                    combine(side is not False for side in sides)
                    if None not in sides or (joint == "-o") in sides
                    else None
                )
        if len(words) == 3 and words[1] in ("=", "==", "!="):
            return (words[0] == words[2]) != (words[1] == "!=")
        if words[:1] in (["-n"], ["-z"]):
            return any(words[1:]) == (words[0] == "-n")
        if words[:1] and words[0] in _FILE_TESTS and words[-1].endswith(("grubenv", "custom.cfg")):
            return True
        return any(words) if len(words) < 2 else None

    def _command(self, words: list[str], body: list[Statement], entry: Entry) -> list[Entry]:
        head = words[0] if words else ""
        if head in ("menuentry", "submenu"):
            ids = [word for before, word in pairwise(words) if before == "--id"]
            ids += [word[5:] for word in words if word.startswith("--id=")]
            return [Entry((*words[1:2], *ids), body, is_submenu=head == "submenu")]
        if head == "blscfg":
            if not self.variables.get("blsdir", "/loader/entries").rstrip("/").endswith("/loader/entries"):
                raise _UndeterminedError("takes its entries from the folder in `blsdir`, which is not read")
            self.numbers_first = False  # this is Red Hat's, whose ids start with a machine id
            return self.bls()
        if head == "source" and words[-1].endswith("custom.cfg"):
            custom, self.custom = self.custom, ""
            return self._run(list(_statements(custom)), entry)
        if head == "load_env":
            self._load_environment(words[1:])
        elif head == "export":
            self.exported.update(words[1:])
        elif head in _LINUX and words[1:]:
            entry.kernel = words[1]
            entry.arguments = " ".join(f'"{word}"' if " " in word else word for word in words[2:])
        elif head in ("initrd", "initrdefi", "initrd16"):
            entry.initrds = tuple(words[1:])
        return []

    def _load_environment(self, words: list[str]) -> None:
        """Its arguments are a file, and the only variables to take from it."""
        if _NOT_FOLLOWED in self.environment:
            raise _UndeterminedError(_WITHHELD)
        files = [word for before, word in pairwise(words) if before in ("-f", "--file")]
        files += [word.removeprefix("--file=") for word in words if word.startswith("--file=")]
        if not all(file.endswith("/grubenv") for file in files):
            raise _UndeterminedError("keeps variables outside grubenv, where they are not read")
        wanted = [word for word in words if not word.startswith("-") and word not in files]
        self.variables |= {name: value for name, value in self.environment.items() if name in wanted or not wanted}


def _block(stream: Iterator[Statement]) -> list[Statement]:
    body: list[Statement] = []
    depth = 0
    for statement in stream:
        depth += (statement == ["{"]) - (statement == ["}"])
        if depth == 0:
            return body[1:]
        body.append(statement)
    raise ValueError("it is cut short: a `{` is not closed")
