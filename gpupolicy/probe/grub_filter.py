"""Rewrites GRUB's files so that they choose the same boot, and say nothing else.

The same boot is the same entry, with the same arguments of those that are kept. Commands that play
no part in that choice are dropped, and grub_values.py decides what is kept of each value. A
statement that cannot be rewritten faithfully becomes `not_followed`, which makes the next boot
unknown if it runs.
"""

import re
from typing import Dict, Iterable, List, Mapping, Optional, Tuple

from . import grub_syntax
from .arguments import REDACTED, ArgumentFilter
from .grub_syntax import VARIABLE, UnclosedQuoteError
from .grub_values import NotFollowedError, ValueFilter, local_path
from .node import ReadError

Tokens = List[str]  # of one statement
Environment = List[Tuple[str, str]]  # the names and values in grubenv

NOT_FOLLOWED = "not_followed"
_MAX_PASSES = 30  # one for each step in a chain of variables
_COMPARISONS = ("=", "==", "!=")
_FILE_TESTS = ("-e", "-f", "-s", "-d")
_OPERATORS = ("[", "]", "-a", "-o", "-n", "-z", *_COMPARISONS, *_FILE_TESTS)
_LOAD_COMMAND = re.compile(r"(linux|initrd)(?:efi|16)?")


class GrubFilter:
    """Rewrites all files together, because one file's variables are used in another."""

    def __init__(
        self,
        scripts: Mapping[str, str],
        environments: Mapping[str, str],
        argument_filter: ArgumentFilter,
    ) -> None:
        """Parse the texts of the scripts and of the environment blocks, which are given by path."""
        self._scripts: Dict[str, Optional[List[Tokens]]] = {}
        statements: List[Tokens] = []
        for path, text in scripts.items():
            self._scripts[path] = grub_syntax.parse_script(text)
            statements += self._scripts[path] or []
        self._environments: Dict[str, Environment] = {}
        for path, text in environments.items():
            self._environments[path] = grub_syntax.parse_environment(text)

        self.reads_entries = any(tokens[0] == "blscfg" for tokens in statements)
        self._defined = _values_by_variable(statements, self._environments.values())
        self._keep = ValueFilter(self._defined, argument_filter)

    def rewrite(self, entries: Mapping[str, str]) -> Dict[str, str]:
        """Return every file's new text by its path. `entries` are those that `blscfg` reads."""
        for _ in range(_MAX_PASSES):
            before = self._keep.progress()
            self._keep.start_pass()
            files = self._rewrite_once(entries)
            if self._keep.progress() == before:
                return files
        raise ReadError("undetermined", "its variables refer to each other in too many steps")

    def _rewrite_once(self, entries: Mapping[str, str]) -> Dict[str, str]:
        files = {}
        for path, script in self._scripts.items():
            files[path] = self._script(script)
        for path, text in entries.items():
            files[path] = self._entry(grub_syntax.without_marks(text))
        for path, environment in self._environments.items():
            try:
                files[path] = self._environment(environment)
            except NotFollowedError:
                files[path] = f"{NOT_FOLLOWED}=1\n"
        return files

    # grubenv and loader entries.

    def _environment(self, environment: Environment) -> str:
        """Return the lines of grubenv, such as `saved_entry=1>2`, whose variables are used."""
        text = ""
        for name, value in environment:
            if self._keep.is_used(name):
                kept = VARIABLE.sub(r"${\1}", self._keep.assigned(name, value))
                escaped = re.sub(r"([\\\n])", r"\\\1", kept)
                text += f"{name}={escaped}\n"
        return text

    def _entry(self, text: str) -> str:
        """Rewrite a loader entry, which has lines such as `options $kernelopts quiet`."""
        kept = ""
        for line in text.splitlines():
            stripped = line.lstrip(" \t")
            if stripped.startswith("#"):
                continue
            separator = " " if " " in stripped else "\t"
            key, _, value = stripped.partition(separator)
            if not value:
                break  # as blscfg does
            try:
                new_value = self._entry_value(key, value.lstrip(" \t"))
            except UnclosedQuoteError:
                new_value = "'"
            except NotFollowedError:
                new_value = f"{REDACTED} ; {NOT_FOLLOWED}"
            if new_value:
                kept += f"{key} {new_value}\n"
        return kept

    def _entry_value(self, key: str, value: str) -> str:
        """Return what is kept of one value in an entry. An empty text drops the line."""
        if key == "title":
            return self._keep.alias(value)
        if key in ("linux", "initrd"):
            return grub_syntax.write(self._paths(self._keep.entry_words(value)))
        if key == "options":
            pasted = re.sub(r"(?<!\\)\$(\w*)", self._paste_variable, value)
            return VARIABLE.sub(r"$\1", self._keep.entry_options(pasted)) or ";"
        if key == "version":
            return local_path(value.strip())
        if key in ("efi", "uki", "uki-url"):
            return REDACTED
        return ""

    def _paste_variable(self, reference: "re.Match[str]") -> str:
        """Return what stands for a `$name` in options. blscfg fills it in, and adds a space."""
        name = reference.group(1)
        if name in self._defined:
            return grub_syntax.mark(name) + " "
        return " "

    # Scripts.

    def _script(self, script: Optional[List[Tokens]]) -> str:
        if script is None:
            return "'\n"  # still a quotation that is not closed
        lines = []
        for tokens in script:
            try:
                lines.append(self._statement(tokens))
            except NotFollowedError:
                lines += _not_followed(tokens[0])
        return "".join(f"{line}\n" for line in lines if line)

    def _statement(self, tokens: Tokens) -> str:
        """Return the line for one statement. An empty text drops the statement."""
        keyword = tokens[0]
        if keyword in ("{", "}", "else", "fi"):
            return keyword
        if keyword == "function":
            return f"function {REDACTED}"
        if keyword in ("if", "elif"):
            return f"{keyword} {grub_syntax.write(self._condition(tokens[1:]))}; then"

        words = grub_syntax.words(tokens, self._defined)
        if not words:
            return ""
        assignment = grub_syntax.assignment(words)
        if not assignment:
            return grub_syntax.write(self._command(self._command_name(words[0]), words[1:]))
        name, value = assignment
        if not self._keep.is_used(name):
            return ""
        return grub_syntax.write(["set", f"{name}={self._keep.assigned(name, value)}"])

    def _command_name(self, word: str) -> str:
        """Return a command's name, with `linux` for `linuxefi` and `linux16`, which do the same.

        A variable in its place is followed only if it chooses between such spellings.
        """
        variable = VARIABLE.fullmatch(word)
        if variable:
            spellings = self._defined.get(variable.group(1), [])
            names = {_LOAD_COMMAND.sub(r"\1", spelling) for spelling in spellings}
            if names not in ({"linux"}, {"initrd"}):
                raise NotFollowedError
            return names.pop()
        if VARIABLE.search(word):
            raise NotFollowedError
        return _LOAD_COMMAND.sub(r"\1", word)

    def _command(self, name: str, words: List[str]) -> List[str]:
        """Return the words that are kept of a command, or none if it does not matter."""
        if name in ("menuentry", "submenu"):
            return [name, *self._title_and_id(words)]
        if name == "linux" and words:
            kernel = self._keep.path(words[0])
            line = grub_syntax.kernel_command_line(words[1:])
            return [name, kernel, *self._keep.kernel_arguments(line)]
        if name == "initrd":
            return [name, *self._paths(words)]
        if name == "export":
            used = [word for word in words if self._keep.is_used(word)]
            return [name, *used]
        if name == "load_env":
            return [name, *self._load_env_arguments(words)]
        if name == "source" and words:
            return [name, self._keep.grub_file(words[-1])]
        if name == "blscfg":
            return [name]
        return []

    def _paths(self, words: List[str]) -> List[str]:
        return [self._keep.path(word) for word in words]

    def _title_and_id(self, words: List[str]) -> List[str]:
        """Reduce the words of `menuentry 'Linux' --class os $menuentry_id_option 'linux-1'`."""
        kept = []
        for index, word in enumerate(words):
            if word.startswith("--id="):
                kept.append("--id=" + self._keep.entry_name(word[len("--id=") :]))
            elif index == 0 or _may_be_id_option(word) or _may_be_id_option(words[index - 1]):
                kept.append(self._keep.entry_name(word))
        return kept

    def _load_env_arguments(self, words: List[str]) -> List[str]:
        """Reduce the words of `load_env -f $prefix/grubenv saved_entry`."""
        kept = []
        previous = ""
        for word in words:
            if previous in ("-f", "--file"):
                kept += ["-f", self._keep.grub_file(word)]
            elif word.startswith("--file="):
                kept += ["-f", self._keep.grub_file(word[len("--file=") :])]
            elif VARIABLE.search(word):
                raise NotFollowedError
            elif self._keep.is_used(word):
                kept.append(word)
            elif not word.startswith("-"):
                kept.append(REDACTED)
            previous = word
        return kept

    def _condition(self, tokens: Tokens) -> List[str]:
        """Reduce a condition such as `[ "$saved" = one -o -s $prefix/grubenv ]`.

        Only the running loader can answer any condition but `[ ... ]`, or one that uses `$?`.
        """
        words = grub_syntax.words(tokens, self._defined)
        uses_status = any("$?" in token or "${?}" in token for token in tokens)
        if not words or words[0] != "[" or uses_status:
            return [REDACTED]
        kept = []
        for index, word in enumerate(words):
            if word in _OPERATORS:
                kept.append(word)
            elif _word_at(words, index - 1) in _FILE_TESTS:
                kept.append(self._keep.grub_file(word))
            elif _is_compared_with_text(words, index):
                kept.append(self._keep.compared(word))
            else:
                kept.append(self._keep.tested(word))
        return kept


def _values_by_variable(
    statements: List[Tokens],
    environments: Iterable[Environment],
) -> Dict[str, List[str]]:
    """Return every value that any file gives to each variable."""
    values: Dict[str, List[str]] = {"grub_platform": ["efi", "pc"]}
    for environment in environments:
        for name, value in environment:
            values.setdefault(name, []).append(value)
    # All names come first, because a value can use a variable that is set further down.
    for tokens in statements:
        assignment = grub_syntax.assignment(grub_syntax.words(tokens[:2], ()))
        if assignment:
            values.setdefault(assignment[0], [])
    for tokens in statements:
        assignment = grub_syntax.assignment(grub_syntax.words(tokens[:2], values))
        if assignment:
            name, value = assignment
            values.setdefault(name, []).append(value)
    return values


def _may_be_id_option(word: str) -> bool:
    """Say whether a word is `--id`, or a variable such as `$menuentry_id_option`."""
    return word == "--id" or bool(VARIABLE.fullmatch(word))


def _word_at(words: List[str], index: int) -> str:
    if 0 <= index < len(words):
        return words[index]
    return ""


def _is_compared_with_text(words: List[str], index: int) -> bool:
    """Say whether a word is compared with more than "" or x, as it is not in `[ x$a = x ]`."""
    for side in (-1, 1):
        operator = _word_at(words, index + side)
        other = _word_at(words, index + 2 * side)
        if operator in _COMPARISONS and other.lstrip("x"):
            return True
    return False


def _not_followed(keyword: str) -> List[str]:
    """Return the lines for a statement that is not followed. They open the same block as it did."""
    if keyword == "if":
        return [NOT_FOLLOWED, f"if {REDACTED}; then"]
    if keyword == "elif":
        return [f"elif {REDACTED}; then", NOT_FOLLOWED]
    if keyword in ("menuentry", "submenu"):
        return [NOT_FOLLOWED, f"{keyword} {REDACTED}"]
    return [NOT_FOLLOWED]
