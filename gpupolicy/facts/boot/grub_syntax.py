"""GRUB's script language: statements, blocks, quotes, variables and tests. grub.py runs a script with these."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

Statement = list[str]  # its tokens, with their quotes and variables as they were written
Variables = Mapping[str, str]

# A script can double a variable on each line, so an expanded text is cut at this length.
_MAX_EXPANDED_LENGTH = 65536
_TOKEN = re.compile(
    r"""
      \#[^\n]*                                          # a comment
    | [;\n]                                             # the end of a statement
    | (?: "(?:\\.|[^"\\])*" | '[^']*' | \\. | [^\s;"'\\] )+   # a word, of which parts may be quoted or escaped
    | ["']                                              # a quote that is not closed
    """,
    re.DOTALL | re.VERBOSE,
)
_PART_OF_TOKEN = re.compile(
    r"""
      '([^']*)'             # in single quotes
    | "((?:\\.|[^"\\])*)"   # in double quotes
    | \\(.)                 # one escaped character
    | ([^"'\\]+)            # unquoted
    """,
    re.DOTALL | re.VERBOSE,
)
_VARIABLE = re.compile(r"\$(?:\{(?P<braced>\w+)\}|(?P<bare>\w+))")
_ESCAPE_OR_VARIABLE = re.compile(r'\\(?P<escaped>[$"\\])|' + _VARIABLE.pattern)
_VARIABLE_IN_LOADER_ENTRY = re.compile(r"(?<!\\)\$(\w*)")
_WORD_BREAK = "\0"
_FILE_TESTS = ("-e", "-f", "-s", "-d")


def statements(text: str) -> Iterator[Statement]:
    """Yield the statements of a script, such as `if [ "${next_entry}" ] ; then set default="${next_entry}" ; fi`.

    `{`, `}` and `else` are statements of their own. `then` and comments are dropped.
    """
    tokens = _TOKEN.findall(text.replace("\\\n", ""))
    statement: Statement = []
    for token in [*tokens, "\n"]:
        if token in ("'", '"'):
            raise ValueError("a quotation is not closed")
        is_keyword = token in ("then", "else") and not statement
        if is_keyword or token in ("\n", ";", "{", "}"):
            if statement:
                yield statement
            if token in ("{", "}", "else"):
                yield [token]
            statement = []
        elif not token.startswith("#"):
            statement.append(token)


def take_block(stream: Iterator[Statement]) -> list[Statement]:
    """Take a `{ ... }` from the stream, and return the statements between the braces."""
    block: list[Statement] = []
    depth = 0
    for statement in stream:
        if statement == ["{"]:
            depth += 1
        elif statement == ["}"]:
            depth -= 1
        if depth == 0:
            return block[1:]  # without the opening brace
        block.append(statement)
    raise ValueError("it is cut short: a `{` is not closed")


def expand(statement: Statement, variables: Variables) -> list[str]:
    """Return the words of a statement such as `linux /vmlinuz root="$root" $extra`, without quotes and variables.

    Outside quotes a variable's value is split into words, even where it is assigned.
    """
    words = []
    for token in statement:
        text = _expand_token(token, variables)
        has_quotes = '"' in token or "'" in token
        if text or has_quotes:  # "" is an empty word, and an unquoted empty variable is no word
            words += text.split(_WORD_BREAK)
    return words


def _expand_token(token: str, variables: Variables) -> str:
    """Return a token's text, with `_WORD_BREAK` between the words of an unquoted variable."""

    def in_double_quotes(found: re.Match[str]) -> str:
        if found["escaped"]:
            return found["escaped"]
        return _value(found["braced"] or found["bare"], variables)

    def outside_quotes(found: re.Match[str]) -> str:
        value = _value(found["braced"] or found["bare"], variables)
        return _WORD_BREAK.join(value.split())

    parts = []
    for single_quoted, double_quoted, escaped, unquoted in _PART_OF_TOKEN.findall(token):
        if double_quoted:
            parts.append(_ESCAPE_OR_VARIABLE.sub(in_double_quotes, double_quoted))
        elif unquoted:
            parts.append(_VARIABLE.sub(outside_quotes, unquoted))
        else:
            parts.append(single_quoted or escaped)
    return "".join(parts)[:_MAX_EXPANDED_LENGTH]


def expand_entry_options(options: str, variables: Variables) -> str:
    """Return a loader entry's options, such as `$kernelopts $tuned_params`, with the variables filled in.

    blscfg puts a space after each value.
    """

    def value_and_space(found: re.Match[str]) -> str:
        return _value(found[1], variables) + " "

    return _VARIABLE_IN_LOADER_ENTRY.sub(value_and_space, options)[:_MAX_EXPANDED_LENGTH]


def _value(name: str, variables: Variables) -> str:
    """Return a variable's value. GRUB is taken to have every feature that a script asks about."""
    if name in variables:
        return variables[name]
    if name.startswith("feature_"):
        return "y"
    return ""


def evaluate_condition(tokens: Statement, variables: Variables) -> bool | None:
    """Return the outcome of a condition such as `[ "${boot_once}" = true ]`, or None if only GRUB could tell."""
    if any("$?" in token or "${?}" in token for token in tokens):  # the exit status of a command
        return None
    words = expand(tokens, variables)
    if not words or words[0] != "[" or words[-1] != "]":
        return None
    return _evaluate_test(words[1:-1])


def _evaluate_test(words: list[str]) -> bool | None:
    """Return the outcome of the words between `[` and `]`, or None if only GRUB could tell."""
    # One true side decides an `or`, and one false side decides an `and`. `or` binds less tightly.
    for operator, deciding_outcome in (("-o", True), ("-a", False)):
        if operator not in words:
            continue
        position = words.index(operator)
        sides = (_evaluate_test(words[:position]), _evaluate_test(words[position + 1 :]))
        if deciding_outcome in sides:
            return deciding_outcome
        if None in sides:
            return None
        return not deciding_outcome
    return _evaluate_simple_test(words)


def _evaluate_simple_test(words: list[str]) -> bool | None:
    if not words:
        return False
    if len(words) == 3 and words[1] in ("=", "=="):
        return words[0] == words[2]
    if len(words) == 3 and words[1] == "!=":
        return words[0] != words[2]
    if words[0] == "-n":
        return any(words[1:])
    if words[0] == "-z":
        return not any(words[1:])
    # These two files are taken to exist. One that is absent is read as empty.
    if words[0] in _FILE_TESTS and words[-1].endswith(("grubenv", "custom.cfg")):
        return True
    if len(words) == 1:
        return words[0] != ""
    return None
