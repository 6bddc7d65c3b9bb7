"""Decides what is kept of each value in GRUB's files: a path, an argument, a title, a variable.

What is kept of a variable depends on where the variable is used. `ValueFilter` learns those uses
while it filters, so grub_filter.py goes over the files until nothing more is learnt.
"""

import re
from enum import Enum
from typing import Dict, List, Set, Tuple

from . import arguments, grub_syntax
from .arguments import REDACTED, ArgumentFilter
from .grub_syntax import VARIABLE, UnclosedQuoteError

# Texts that are too short or too common to be a secret.
_NOT_SECRET = re.compile(r"-?\d{0,2}|y|n|true|false|efi|pc|--id")
_DEVICE_AND_PATH = re.compile(r"(?s)\A(\(.*\))?(.*)")  # (hd0,gpt2)/vmlinuz
_ORDINARY_PATH = re.compile(r"[\w./@+~^\\-]*")
_ORDINARY_VALUE = re.compile(r"[\w.,:=/+-]*")
_SPLITS_ARGUMENTS = re.compile(r"""[\s;"']""")


class Use(Enum):
    """Where a variable's value ends up. Of several uses, the first in this order counts most."""

    DEFAULT = "names the default entry"
    VALUE = "is a part of the value of an argument that is kept"
    PATH = "is a part of a file's path"
    OPTIONS = "is pasted into a loader entry's options, and then read as script"
    ARGUMENTS = "consists of whole kernel arguments"
    COMPARED = "is compared with other text"
    TESTED = "is only tested for being empty"


class NotFollowedError(Exception):
    """Withholding a value would change what the statement does."""


def local_path(text: str) -> str:
    """Return a local path such as `(hd0,gpt2)/vmlinuz-6.8.0`, without the name of its device.

    A network address is withheld, because it may be secret.
    """
    device, path = _DEVICE_AND_PATH.findall(text)[0]
    if device.startswith(("(http", "(tftp")):
        return REDACTED
    if not _ORDINARY_PATH.fullmatch(VARIABLE.sub("", path)):
        return REDACTED
    if device:
        return f"({REDACTED}){path}"
    return str(path)


class ValueFilter:
    """Returns what is kept of a value for each use, and notes that use for the variables in it.

    A method raises NotFollowedError if it cannot withhold a value and keep its effect.
    """

    def __init__(self, defined: Dict[str, List[str]], argument_filter: ArgumentFilter) -> None:
        self.defined = defined  # every value that any file gives to each variable
        self._argument_filter = argument_filter
        self._uses: Dict[str, Set[Use]] = {
            "default": {Use.DEFAULT},
            "blsdir": {Use.PATH},
            "default_kernelopts": {Use.OPTIONS},
        }
        self._shown: Set[str] = set()  # texts that are kept for another use, and so need no alias
        self._aliases: Dict[str, str] = {}
        self._has_named_default = False

    def progress(self) -> Tuple[int, int, bool]:
        """Return a value that changes whenever something new is learnt."""
        use_count = sum(len(uses) for uses in self._uses.values())
        return use_count, len(self._shown), self._has_named_default

    def start_pass(self) -> None:
        """Forget the aliases, so that the next pass over the files numbers them from 1."""
        self._aliases = {}

    def is_used(self, name: str) -> bool:
        """Say whether a variable is known to play a part in the choice of the next boot."""
        return name in self._uses

    def _note_use(self, text: str, use: Use) -> str:
        """Note this use for each variable in the text, and return the text."""
        for name in VARIABLE.findall(text):
            self._uses.setdefault(name, set()).add(use)
        return text

    # Variables.

    def assigned(self, name: str, value: str) -> str:
        """Return what is kept of a value that is given to a variable that `is_used`."""
        uses = [use for use in Use if use in self._uses[name]]
        if uses[0] is Use.COMPARED:
            return self.compared(value)
        if uses[0] is Use.TESTED:
            return self.tested(value)

        results = set()
        for use in uses:
            if use not in (Use.COMPARED, Use.TESTED):
                results.add(self._for_use(use, value))
        if len(results) > 1:
            raise NotFollowedError
        kept = results.pop()
        if kept == value:
            self._shown.add(value.lstrip("x"))
        if Use.COMPARED not in uses:
            return kept
        if kept != value:
            raise NotFollowedError
        return self.compared(kept)

    def _for_use(self, use: Use, value: str) -> str:
        if use is Use.DEFAULT:
            return self._default_entry(value)
        if use is Use.PATH:
            return " ".join(self.path(word) for word in value.split())
        if use is Use.ARGUMENTS:
            return " ".join(arguments.quote(word) for word in self.kernel_arguments(value))
        if use is Use.OPTIONS:
            try:
                return self.entry_options(value)
            except UnclosedQuoteError:
                return "'"
        if not _ORDINARY_VALUE.fullmatch(VARIABLE.sub("", value)) or "://" in value:
            raise NotFollowedError
        return self._note_use(value, use)

    # The names of menu entries.

    def _default_entry(self, value: str) -> str:
        """Keep a value such as `Advanced options>Linux 6.8`, which names an entry at each level.

        From now on, the entries with those names keep them.
        """
        for level in re.findall(r"(?:>>|[^>])+", value):
            if VARIABLE.fullmatch(level):
                continue
            if VARIABLE.search(level):
                raise NotFollowedError
            self._shown.add(level.replace(">>", ">").lstrip("x"))
            words = level.split()
            if words:
                self._shown.add(words[0].lstrip("x"))
            if not level.strip().isdigit():
                self._has_named_default = True
        return self._note_use(value, Use.DEFAULT)

    def entry_name(self, word: str) -> str:
        """Return what is kept of a menu entry's title or id."""
        try:
            return self.compared(word)
        except NotFollowedError:
            if self._has_named_default:
                raise
            return REDACTED  # entries are only chosen by number, so the name does not matter

    # Paths.

    def path(self, word: str) -> str:
        """Return what is kept of the path of a kernel or an initrd."""
        return self._note_use(local_path(word), Use.PATH)

    def grub_file(self, word: str) -> str:
        """Return what is kept of a file that a script tests or reads.

        All that matters is whether the file is grubenv or custom.cfg.
        """
        if VARIABLE.fullmatch(word):
            return self.path(word)
        known_name = re.search(r"/?(?:grubenv|custom\.cfg)\Z", word)
        if known_name:
            return REDACTED + known_name.group()
        return REDACTED

    # Tests.

    def alias(self, text: str) -> str:
        """Return REDACTED with a number, which is the same for equal texts.

        A leading x stays, for tests such as `[ x$answer = xyes ]`.
        """
        rest = text.lstrip("x")
        if rest in self._shown or _NOT_SECRET.fullmatch(rest):
            return text
        alias = self._aliases.setdefault(rest, f"{REDACTED}{len(self._aliases) + 1}")
        if len(rest.split()) > 1:  # outside quotes it must still split into words
            alias += " " + REDACTED
        leading_x = text[: len(text) - len(rest)]
        return leading_x + alias

    def compared(self, word: str) -> str:
        """Return what is kept of a word that is compared with another."""
        if VARIABLE.fullmatch(word.lstrip("x")):
            return self._note_use(word, Use.COMPARED)
        if VARIABLE.search(word):
            raise NotFollowedError
        return self.alias(word)

    def tested(self, word: str) -> str:
        """Return what is kept of a word that is only tested for being empty."""
        text = VARIABLE.sub("", word)
        variables = "".join(found.group() for found in VARIABLE.finditer(word))
        return self.alias(text) + self._note_use(variables, Use.TESTED)

    # Kernel arguments.

    def entry_words(self, text: str) -> List[str]:
        """Return the words that blscfg gets from an entry's value, which it reads as script."""
        tokens = grub_syntax.statements(f"linux {text}")[0]
        return grub_syntax.words(tokens[1:], self.defined)

    def entry_options(self, text: str) -> str:
        """Return what is kept of arguments that blscfg reads as script, where a `;` ends them."""
        # Any other variable is filled in only when that script runs.
        pasted = set(VARIABLE.findall(text))
        line = grub_syntax.kernel_command_line(self.entry_words(text))
        kept = []
        for word, continues in arguments.split(line):
            use = Use.ARGUMENTS
            if pasted.issuperset(VARIABLE.findall(word)):
                use = Use.OPTIONS
            kept.append(grub_syntax.quote(self._argument(word, continues, use)))
        if grub_syntax.ends_statement(text):
            return " ".join(kept) + ";"
        return " ".join(kept)

    def kernel_arguments(self, line: str) -> List[str]:
        """Return what is kept of each argument on a kernel's command line."""
        kept = []
        for word, continues in arguments.split(line):
            kept.append(self._argument(word, continues, Use.ARGUMENTS))
        return kept

    def _argument(self, word: str, continues: bool, use: Use) -> str:
        """Return what is kept of one argument. `use` applies if the argument is one variable."""
        if not VARIABLE.search(word):
            return self._argument_filter.word(word, continues)
        if VARIABLE.fullmatch(word):
            return self._note_use(word, use)
        name, equals_sign, _ = word.partition("=")
        if not equals_sign or VARIABLE.search(name):
            raise NotFollowedError

        # The value has variables, as in root=UUID=$uuid. Try whether an ordinary value is kept.
        example = VARIABLE.sub("0", word)
        kept = self._argument_filter.word(example, continues)
        if kept == example:
            return self._note_use(word, Use.VALUE)
        if self._argument_filter.needs_value(name):
            raise NotFollowedError
        if any(self._may_split(variable) for variable in VARIABLE.findall(word)):
            raise NotFollowedError
        return kept

    def _may_split(self, name: str) -> bool:
        """Say whether a variable may bring further arguments with it, or cut them off."""
        values = self.defined.get(name, ())
        return any(_SPLITS_ARGUMENTS.search(value) or VARIABLE.search(value) for value in values)
