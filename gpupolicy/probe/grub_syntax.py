"""Takes GRUB's files apart into words, and writes words back.

A token is a word as the script spells it. A word is the text without quotes and escapes. In a
word, control characters mark each variable, and show whether it stood in double quotes.
"""

import re
from typing import Container, List, Optional, Tuple

_BARE_START = "\x01"
_QUOTED_START = "\x02"
_END = "\x03"
VARIABLE = re.compile("[\x01\x02](\\w+)\x03")  # a marked variable. The group is its name

# A comment, the end of a statement, a word with its quotes, or a quote that is never closed.
_TOKEN = re.compile(
    r"""\#[^\n]*|[;\n]|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;"'\\])+|["']""",
    re.DOTALL,
)
# A part of a token: 'single quotes', "double quotes", an escaped character, or plain text.
_TOKEN_PART = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^"'\\]+)""", re.DOTALL)
# \$, ${name} or $name
_ESCAPE_OR_VARIABLE = re.compile(r'\\([$"\\])|\$\{(\w+)\}|\$(\w+)')
_NEEDS_NO_QUOTES = re.compile("[\\w=,./:@+()\\[\\]!\x01-\x03-]+")
_ASSIGNMENT = re.compile(r"(?s)(\w+)=(.*)")
# A line of grubenv. A backslash lets the value go on in the next line.
_ENVIRONMENT_LINE = re.compile(r"(?ms)^(\w+)=((?:\\.|[^\\\n])*)\n")


class UnclosedQuoteError(ValueError):
    """The script ends inside a quotation."""


def without_marks(text: str) -> str:
    """Replace the control characters that mark variables, so that a file cannot supply them."""
    return re.sub("[\x01-\x03]", "?", text)


def mark(name: str) -> str:
    """Return the word that stands for an unquoted `$name`."""
    return _BARE_START + name + _END


def parse_script(text: str) -> Optional[List[List[str]]]:
    """Return the statements of a file such as grub.cfg, or None if a quotation is not closed."""
    without_comments = re.sub(r"(?m)^[ \t]*#.*\n?", "", without_marks(text))
    try:
        return statements(without_comments)
    except UnclosedQuoteError:
        return None


def parse_environment(text: str) -> List[Tuple[str, str]]:
    """Return the name and value in each of grubenv's lines, such as `saved_entry=1>2`.

    GRUB takes nothing from a file that does not start with its header.
    """
    if not text.startswith("# GRUB Environment Block\n"):
        return []
    settings = []
    for name, value in _ENVIRONMENT_LINE.findall(without_marks(text)):
        settings.append((name, re.sub(r"(?s)\\(.)", r"\1", value)))
    return settings


def statements(text: str) -> List[List[str]]:
    """Split `if [ "$a" ]; then set b=1; fi` into the tokens of each statement."""
    found: List[List[str]] = [[]]
    for token in _TOKEN.findall(text.replace("\\\n", "")):
        if token in ("'", '"'):
            raise UnclosedQuoteError
        starts_statement = not found[-1]
        if token in ("{", "}") or (token == "else" and starts_statement):
            found += [[token], []]
        elif token in ("\n", ";") or (token == "then" and starts_statement):
            found.append([])
        elif not token.startswith("#"):
            found[-1].append(token)
    return [tokens for tokens in found if tokens]


def ends_statement(text: str) -> bool:
    """Say whether a `;`, a brace or a comment in the text cuts off what follows it."""
    tokens = _TOKEN.findall(text)
    return any(token in (";", "\n", "{", "}") or token.startswith("#") for token in tokens)


def assignment(statement: List[str]) -> Optional[Tuple[str, str]]:
    """Return the name and value in the words of `set a=b` or `a=b`, or None for other words."""
    if statement and statement[0] == "set":
        statement = statement[1:]
    if not statement:
        return None
    found = _ASSIGNMENT.fullmatch(statement[0])
    if not found:
        return None
    return found.group(1), found.group(2)


def words(tokens: List[str], defined: Container[str]) -> List[str]:
    """Return the words for these tokens.

    A variable that is not `defined` is empty. Its name may be the tail of a password with a `$`.
    """
    found = []
    for token in tokens:
        word = ""
        for single_quoted, double_quoted, escaped, plain in _TOKEN_PART.findall(token):
            # Only one of the four is not empty.
            word += single_quoted + escaped
            word += _mark_variables(double_quoted, _QUOTED_START, defined)
            word += _mark_variables(plain, _BARE_START, defined)
        if word or "'" in token or '"' in token:
            found.append(word)
    return found


def _mark_variables(text: str, start_mark: str, defined: Container[str]) -> str:
    def replacement(found: "re.Match[str]") -> str:
        if found.group(1):
            return found.group(1)
        name = found.group(2) or found.group(3)
        if name in defined or name.startswith("feature_"):
            return start_mark + name + _END
        return ""

    return _ESCAPE_OR_VARIABLE.sub(replacement, text)


def quote(text: str) -> str:
    """Quote text so that GRUB takes it as it is. Marks pass through."""
    if _NEEDS_NO_QUOTES.fullmatch(text):
        return text
    # blscfg fills in a `$name` even between single quotes, unless a backslash stands before it.
    return "'" + re.sub(r"['$]", r"'\\\g<0>'", text) + "'"


def write(statement: List[str]) -> str:
    """Return the words as one line of a script."""
    return " ".join(_token_for(word) for word in statement)


def _token_for(word: str) -> str:
    token = ""
    for part in re.split("([\x01\x02]\\w+\x03)", word):
        if part.startswith(_BARE_START):
            token += "${" + part[1:-1] + "}"
        elif part.startswith(_QUOTED_START):
            token += '"${' + part[1:-1] + '}"'
        elif part:
            token += quote(part)
    return token or "''"


def kernel_command_line(arguments: List[str]) -> str:
    """Join words as GRUB does for the kernel.

    A word with a space goes in quotes, and the quotes inside that word are escaped.
    """
    parts = []
    for word in arguments:
        if " " in word:
            parts.append('"' + word.replace('"', '\\"') + '"')
        else:
            parts.append(word)
    return " ".join(parts)
