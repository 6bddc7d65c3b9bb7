"""Host names with ranges, as Slurm and Ansible write them: expanding, matching and folding.

Slurm writes gpu[001-064,100]. Ansible writes gpu[001:064], gpu[01:10:2] and rack[a:c]. A name may have several
brackets. In both, the first number of a range gives the padding. A pattern may also have the shell's wildcards.
"""

from __future__ import annotations

import math
import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product

HOST_LIMIT = 100_000
NAME_LIMIT = 253  # characters, as in DNS
_DIGIT_LIMIT = 18
_NUMBER = f"[0-9]{{1,{_DIGIT_LIMIT}}}"
_SLURM_SPAN = re.compile(f"(?P<first>{_NUMBER})(?:-(?P<last>{_NUMBER}))?")  # 7 or 001-064
_STEP = f"(?::(?P<step>{_NUMBER}))?"
_ANSIBLE_NUMBERS = re.compile(f"(?P<first>{_NUMBER})?:(?P<last>{_NUMBER}){_STEP}")  # 01:10:2 or :5
_ANSIBLE_LETTERS = re.compile(f"(?P<first>[A-Za-z]):(?P<last>[A-Za-z]){_STEP}")  # a:c
_HOST_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]*")
_LIST_ITEM = re.compile(r"(?:\[[^\[\]]*\]|[^,\s])+")  # gpu[1,3] or head, in `gpu[1,3],head`
# A bracket, which as in the shell may start with "]"; a wildcard; or plain text.
_TOKEN = re.compile(r"\[!?\]?[^\]]*\]|\*+|\?|[^\[*?]+")
# Inside a bracket, signs of a range or a mistyped one: ^0, 1..5, a:c, or a character that is not printable ASCII.
_SIGN_OF_A_RANGE = re.compile(r"^\^|\.\.|\w:|:\w|[^\w -~]")
_CHARACTER_SET = re.compile(r"-?(?:\d-\d|[A-Za-z]-[A-Za-z]|[\w.,])+-?")  # 0-9a-f or a-z0-9_-
# The last number before the domain, and the text around it: r2n, 10 and -ib.example.org in r2n10-ib.example.org.
_NUMBERED_NAME = re.compile(r"([^.]*?)([0-9]{1,9})([^0-9.]*(?:\..*)?)", re.DOTALL)


@dataclass(frozen=True)
class _Span:
    """One entry of a bracket, such as 001-064 or a:c."""

    values: range
    width: int = 1
    is_letters: bool = False  # the values are places in a-z, then A-Z

    def spell(self, value: int) -> str:
        """Return one of the values as it is written in a host's name."""
        if self.is_letters:
            return string.ascii_letters[value]
        return str(value).zfill(self.width)

    def contains(self, text: str) -> bool:
        """Say whether this lower-case text is one of the span's values."""
        if self.is_letters:
            return any(self.spell(value).lower() == text for value in self.values)
        if not text.isascii() or not text.isdigit():
            return False
        return int(text) in self.values and self.spell(int(text)) == text


@dataclass(frozen=True)
class _Wildcard:
    """The shell's `*`, `?` or set of characters, such as [!a-c]."""

    text: str


_Part = str | _Wildcard | tuple[_Span, ...]


def _parse_span(text: str) -> _Span:
    """Parse one entry of a bracket: `7`, `001-064`, `01:10:2` or `a:c`."""
    slurm = _SLURM_SPAN.fullmatch(text)
    if slurm:
        first = slurm["first"]
        last = slurm["last"] or first
        return _Span(_rising(text, int(first), int(last)), width=len(first))
    numbers = _ANSIBLE_NUMBERS.fullmatch(text)
    if numbers:
        first = numbers["first"] or "0"
        values = _rising(text, int(first), int(numbers["last"]), int(numbers["step"] or 1))
        return _Span(values, width=len(first))
    letters = _ANSIBLE_LETTERS.fullmatch(text)
    if letters:
        place = string.ascii_letters.index
        values = _rising(text, place(letters["first"]), place(letters["last"]), int(letters["step"] or 1))
        return _Span(values, is_letters=True)
    if re.search(f"[0-9]{{{_DIGIT_LIMIT + 1}}}", text):
        raise ValueError(f"'[{text}]' has a number of more than {_DIGIT_LIMIT} digits, which is the limit")
    raise ValueError(f"'[{text}]' is not a rising range, such as [001-064,100], [01:10:2] or [a:c]")


def _rising(text: str, first: int, last: int, step: int = 1) -> range:
    """Return the values from `first` to `last`, or raise ValueError about the span `text`."""
    if last < first:
        raise ValueError(f"'[{text}]' runs backwards; write a rising range")
    if step == 0:
        raise ValueError(f"'[{text}]' has a step of 0")
    return range(first, last + 1, step)


def _is_character_set(inside: str) -> bool:
    """Say whether a bracket is the shell's, as [a-f0-9] and [!0] are, and not a range or a mistyped one."""
    if inside.startswith("!"):
        return True
    if not inside.strip() or _SIGN_OF_A_RANGE.search(inside):
        return False
    if not re.search(r"\d", inside):
        return True
    if re.fullmatch(r"[\d\s,-]+", inside):
        return bool(re.fullmatch(r"-\d-\d|\d-\d-", inside))  # a digit or a hyphen
    if re.search(r"\d\d-|-\d\d", inside):  # a set has single characters around a hyphen
        return False
    return bool(_CHARACTER_SET.fullmatch(inside))


def _parse_bracket(inside: str, wildcards: bool) -> _Part:
    """Parse what is inside a bracket: ranges such as `001-064,100`, or a set of characters such as `a-f`."""
    if not wildcards or not _is_character_set(inside):
        return tuple(_parse_span(entry.strip()) for entry in inside.split(","))
    for first, last in re.findall(r"(\w)-(\w)", inside.lower()):
        if last < first:
            raise ValueError(f"'[{inside}]' runs backwards; write a rising range")
    return _Wildcard(f"[{inside}]")


@lru_cache(maxsize=4096)
def _parse(name: str, wildcards: bool) -> tuple[_Part, ...]:
    """Split a name such as `r[1-2]n[01:10:2]` into text, ranges and, where they are allowed, wildcards."""
    parts: list[_Part] = []
    position = 0
    while position < len(name):
        found = _TOKEN.match(name, position)
        if not found:
            raise ValueError(f"'{name}' has a '[' that is not closed")
        token = found[0]
        position = found.end()
        if token.startswith("["):
            parts.append(_parse_bracket(token[1:-1], wildcards))
        elif wildcards and token[0] in "*?":
            parts.append(_Wildcard(token[0]))
        elif "]" in token and "[[]" not in name:  # the shell writes a plain "[" as "[[]"
            raise ValueError(f"'{name}' has a ']' that closes nothing")
        else:
            parts.append(token)
    return tuple(parts)


def count(name: str) -> int:
    """Return how many hosts one name with ranges stands for, without listing them. Raises ValueError."""
    sizes = []
    length = 0
    for part in _parse(name, wildcards=False):
        if isinstance(part, tuple):
            sizes.append(sum(len(span.values) for span in part))
            length += max(len(span.spell(span.values[-1])) for span in part)
        else:
            length += len(str(part))
    if length > NAME_LIMIT:
        raise ValueError(f"'{name}' gives a name of more than {NAME_LIMIT} characters, which is the limit")
    return math.prod(sizes)


def expand_name(name: str) -> Iterator[str]:
    """Yield the hosts that one name with ranges stands for. Check its `count` first."""
    choices = []
    for part in _parse(name, wildcards=False):
        if isinstance(part, tuple):
            choices.append(_spellings(part))
        else:
            choices.append([str(part)])
    return map("".join, product(*choices))


def _spellings(spans: tuple[_Span, ...]) -> list[str]:
    texts = []
    for span in spans:
        for value in span.values:
            texts.append(span.spell(value))
    return texts


def expand(text: str) -> list[str]:
    """Return the hosts of a list such as `gpu[001-500,900],head`, each once and in its order. Raises ValueError."""
    items = split_list(text)
    if not items:
        raise ValueError("selects no host")
    if sum(count(item) for item in items) > HOST_LIMIT:
        raise ValueError(f"'{text}' names more than {HOST_LIMIT} hosts, which is the limit")
    names: list[str] = []
    for item in items:
        names += expand_name(item)
    for name in names:
        if not _HOST_NAME.fullmatch(name):
            raise ValueError(f"'{name}' is not a host name")
    return list(dict.fromkeys(names))


def split_list(text: str) -> list[str]:
    """Return the items of a list such as `gpu[1,3],head*`, without expanding them."""
    return _LIST_ITEM.findall(text)


def check_pattern(pattern: str) -> str:
    """Return the pattern, or raise ValueError if it is not one well-formed pattern."""
    parts = _parse(pattern, wildcards=True)
    outside_brackets = "".join(part for part in parts if isinstance(part, str))
    if pattern.startswith(("!", "&")) or re.search(r"[,\s]", outside_brackets):
        raise ValueError(f"'{pattern}' is not one name or pattern; give a list, in which none can be negated")
    return pattern


def matches(host: str, pattern: str) -> bool:
    """Say whether the host fits a pattern such as `gpu[001-064]*`, in any letter case, with or without its domain."""
    parts = _parse(pattern, wildcards=True)
    name = host.lower()
    ends = {0}  # the places in the name up to which the parts so far can match
    for part in parts:
        ends = _match_part(part, name, ends)
        if not ends:
            return False
    return len(name) in ends or name.find(".") in ends


def _match_part(part: _Part, name: str, starts: set[int]) -> set[int]:
    """Return the places in the name at which the part can end, if it begins at one of `starts`."""
    if isinstance(part, str):
        text = part.lower()
        return {start + len(text) for start in starts if name.startswith(text, start)}
    if isinstance(part, _Wildcard):
        if part.text == "*":
            return set(range(min(starts), len(name) + 1))
        return {start + 1 for start in starts if fnmatchcase(name[start : start + 1], part.text.lower())}
    ends = set()
    for start in starts:
        for end in range(start + 1, min(start + _DIGIT_LIMIT, len(name)) + 1):
            if any(span.contains(name[start:end]) for span in part):
                ends.add(end)
            if not name[start:end].isdigit():
                break
    return ends


def fold_names(names: Iterable[str]) -> str:
    """Fold gpu001, gpu002, gpu003 and gpu007 into gpu[001-003,007]."""
    numbered: dict[tuple[str, str, int], list[str]] = {}  # by prefix, suffix and number of digits
    folded = []
    for name in sorted(set(names)):
        found = _NUMBERED_NAME.fullmatch(name)
        if found:
            prefix, number, suffix = found.groups()
            numbered.setdefault((prefix, suffix, len(number)), []).append(number)
        else:
            folded.append(name)
    for (prefix, suffix, _), numbers in numbered.items():
        if len(numbers) == 1:
            folded.append(f"{prefix}{numbers[0]}{suffix}")
        else:
            folded.append(f"{prefix}[{_fold_numbers(numbers)}]{suffix}")
    return ", ".join(sorted(folded))


def _fold_numbers(numbers: list[str]) -> str:
    """Fold the rising numbers 01, 02, 03 and 07 into 01-03,07."""
    runs: list[list[str]] = []
    for number in numbers:
        if runs and int(number) == int(runs[-1][-1]) + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    spans = []
    for run in runs:
        if len(run) == 1:
            spans.append(run[0])
        else:
            spans.append(f"{run[0]}-{run[-1]}")
    return ",".join(spans)
