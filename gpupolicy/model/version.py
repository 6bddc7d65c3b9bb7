"""Versions and version ranges. They compare by numeric segment, and print as they were typed."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

_SEGMENT_LIMIT = 16
_LARGEST_SEGMENT = "9" * 18
_FLAVOUR = r"(?P<flavour>[\w*][\w.+~*-]*)"
# 580.178.04, v1.17.0~rc.2, 6.8.0-85-generic or 6.1.100+
_VERSION = re.compile(
    r"[vV]?(?P<numbers>[0-9]{1,18}(?:[.-][0-9]{1,18}){0,15})(?![0-9])" + rf"(?:[-._+~]?{_FLAVOUR}|\+)?"
)
# 580.*, 6.8.*-generic or *
_PREFIX = re.compile(r"[vV]?(?P<numbers>(?:[0-9]{1,18}[.-]){0,15})\*" + rf"(?:[-.]{_FLAVOUR})?")
# >=580.65, != 580.82.* or 580
_TERM = re.compile(r"(?P<operator>>=|<=|==|!=|>|<|=)?\s*(?P<version>\S+)")
_STAGES = ("dev", "alpha", "beta", "pre", "rc")  # of a pre-release, in their order
_WHOLE_NUMBER = r"[0-9]{1,18}(?![0-9*])"
# rc, rc2 or beta.1.1, at the start of a flavour
_PRERELEASE = re.compile(
    rf"(?P<stage>{'|'.join(_STAGES)})(?![a-z])(?P<numbers>[-._]?{_WHOLE_NUMBER}(?:\.{_WHOLE_NUMBER})*)?"
)
_MISTYPED_WILDCARD = re.compile(r"\*|[xX](?:$|[.-])")  # the flavour of 580* or 6.8.x-generic
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Version:
    """One version of a kernel, a driver or a package."""

    text: str
    segments: tuple[int, ...]
    flavour: str  # what follows the numbers: "generic", "el9_4.x86_64", "rc.1"

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str) -> Version:
        """Parse a version such as `6.8.0-85-generic`. Raises ValueError."""
        found = _VERSION.fullmatch(text.strip())
        if not found:
            raise ValueError(f"'{text}' is not a version")
        return Version(text, _segments(found["numbers"]), found["flavour"] or "")

    @property
    def prerelease(self) -> bool:
        """Say whether the flavour is that of a pre-release, such as rc.1."""
        return bool(_PRERELEASE.match(self.flavour.lower()))

    @property
    def key(self) -> tuple[int, ...]:
        """Return a key for ordering: 1.20 equals 1.20.0, and 1.20-beta.2 < 1.20-rc.1 < 1.20-rc.10 < 1.20."""
        return _key(self.segments, self.flavour)


@lru_cache(maxsize=4096)
def _key(segments: tuple[int, ...], flavour: str) -> tuple[int, ...]:
    release = segments + (0,) * (_SEGMENT_LIMIT - len(segments))
    found = _PRERELEASE.match(flavour.lower())
    if not found:
        return (*release, 0)
    stage = _STAGES.index(found["stage"]) - len(_STAGES)  # negative, so that it comes before the release
    return (*release, stage, *_segments(found["numbers"] or ""))


def _segments(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"[0-9]+", text))


def _dotted(segments: tuple[int, ...]) -> str:
    return ".".join(str(number) for number in segments)


def version_key(text: str) -> tuple[int, ...]:
    """Return the key by which a version is ordered. Raises ValueError."""
    return Version.parse(text).key


def is_version(text: str) -> bool:
    """Say whether `Version.parse` accepts the text."""
    return bool(_VERSION.fullmatch(text.strip()))


def without_epoch(package_version: str) -> str:
    """Return a dpkg or rpm version without its epoch: 28.2.2-1 for `5:28.2.2-1`."""
    return re.sub(r"^[0-9]+:", "", package_version)


def upstream(package_version: str) -> str:
    """Return a dpkg or rpm version without its epoch and revision: 28.2.2 for `5:28.2.2-1~ubuntu`."""
    version = without_epoch(package_version)
    return version.rpartition("-")[0] or version


def natural_order(text: str) -> list[tuple[int, int, str]]:
    """Return a sort key for any text, as rpm orders versions: runs of digits are numbers, and outrank letters."""
    key = []
    for part in re.findall(r"[0-9]{1,18}|[A-Za-z]+", text):
        if part.isdigit():
            key.append((1, int(part), ""))
        else:
            key.append((0, 0, part))
    return key


@dataclass(frozen=True)
class Term:
    """One bound, exact version or prefix."""

    operator: str
    version: Version
    prefix: bool

    @staticmethod
    def parse(text: str) -> Term:
        """Parse `>=580.65`, `580.178.04` or `6.8.*-generic`. Raises ValueError."""
        text = text.strip()
        found = _TERM.fullmatch(text)
        if not found:
            raise ValueError(f"'{text}' is not a version or a bound; join bounds with commas: '>=1.2, <2'")
        comparison = found["operator"]
        if comparison in (None, "="):
            comparison = "=="
        prefix = _PREFIX.fullmatch(found["version"])
        if not prefix:
            return Term(comparison, _parse_whole_version(found["version"]), prefix=False)
        if comparison not in ("==", "!="):
            raise ValueError(f"'{text}' mixes a bound with '*'; write one or the other")
        version = Version(found["version"], _segments(prefix["numbers"]), prefix["flavour"] or "")
        return Term(comparison, version, prefix=True)

    @property
    def meaning(self) -> str:
        """Return the term in one spelling: `>= v1.020.0` gives `>=1.20`. Stored hashes are made of it."""
        segments = self.version.segments
        if self.prefix:
            numbers = _dotted(segments) + ".*"
        else:
            while segments and segments[-1] == 0:
                segments = segments[:-1]
            numbers = _dotted(segments)
        return f"{self.operator}{numbers} {self.version.flavour.lower()}".rstrip()

    @property
    def open_key(self) -> tuple[int, ...] | None:
        """Return the start that the keys of all versions in `6.8.*` or `1.17.0-rc*` share. None for other terms."""
        if self.prefix:
            return self.version.segments
        if self.version.prerelease and self.version.flavour.endswith("*"):
            return self.version.key
        return None

    def accepts(self, version: Version) -> bool:
        """Say whether the version meets this term."""
        key = version.key
        wanted_key = self.open_key
        if wanted_key is None:
            wanted_key = self.version.key
        else:
            key = key[: len(wanted_key)]
        if self.operator == "!=":
            return not (self._flavour_fits(version) and key == wanted_key)
        return self._flavour_fits(version) and _OPERATORS[self.operator](key, wanted_key)

    def _flavour_fits(self, version: Version) -> bool:
        wanted = self.version.flavour.lower()
        if not wanted:
            return True
        flavour = version.flavour.lower()
        if self.version.prerelease and not self.prefix:
            if self.operator not in ("==", "!="):
                return True  # in a bound, a pre-release is a place in the order
            if _PRERELEASE.fullmatch(wanted) and _PRERELEASE.fullmatch(flavour):
                return True  # the keys tell rc.1 from rc.2, and rc1 is rc.1
        return fnmatchcase(flavour, wanted)


def _parse_whole_version(text: str) -> Version:
    """Parse a term's version, and refuse `570.86+` and `580.x`, which are meant as ranges."""
    version = Version.parse(text)
    if text.endswith("+") and not version.flavour:
        raise ValueError(f"'{text}' is not a version; write \">={text[:-1]}\"")
    if _MISTYPED_WILDCARD.match(version.flavour):
        raise ValueError(f"'{text}' is not a version; write a prefix as '{_dotted(version.segments)}.*'")
    return version


@dataclass(frozen=True)
class Range:
    """Alternatives, each of which is a set of terms that must all be met."""

    text: str
    alternatives: tuple[tuple[Term, ...], ...]

    @staticmethod
    def parse(*alternatives: str) -> Range:
        """Parse alternatives such as `>=580.65, <581` and `595.*`.

        Raises ValueError, also for a range that no version can meet, or that every version meets.
        """
        parsed = tuple(_parse_terms(text) for text in alternatives)
        for text, terms in zip(alternatives, parsed, strict=True):
            lowest, highest = _edges(terms)
            if lowest > highest:
                raise ValueError(f"no version can meet '{text}'; commas join bounds, and a list offers alternatives")
        result = Range(" or ".join(alternatives), parsed)
        if len(parsed) > 1 and result._accepts_everything():
            raise ValueError(f"every version meets '{result}'; a list offers alternatives, and commas join bounds")
        return result

    def accepts(self, text: str) -> bool:
        """Say whether a version meets all terms of one alternative. Raises ValueError if it is not a version."""
        version = Version.parse(text)
        for terms in self.alternatives:
            if all(term.accepts(version) for term in terms):
                return True
        return False

    def direction(self, text: str) -> str:
        """Return how a version outside the range must move: "upgrade", "downgrade", or "change" of flavour."""
        position = _Edge(version_key(text))
        edges = [_edges(terms) for terms in self.alternatives]
        if any(position < lowest for lowest, _ in edges):
            return "upgrade"
        if all(position > highest for _, highest in edges):
            return "downgrade"
        return "change"

    def _accepts_everything(self) -> bool:
        """Try each bound and a version just above it. That is enough, since acceptance changes only at a bound."""
        bounds = []
        prereleases = []
        for terms in self.alternatives:
            for term in terms:
                bounds.append(_dotted(term.version.segments) or "0")
                if term.version.prerelease and not term.prefix:
                    prereleases.append(term.version.text)
        bounds += prereleases
        samples = ["0", _LARGEST_SEGMENT, *bounds]
        for bound in bounds:
            if bound.count(".") < _SEGMENT_LIMIT - 1:
                samples.append(f"{bound}.{_LARGEST_SEGMENT}")
        return all(self.accepts(sample) for sample in samples)

    def __str__(self) -> str:
        return self.text


def _parse_terms(text: str) -> tuple[Term, ...]:
    return tuple(Term.parse(term) for term in text.split(","))


class _Edge(NamedTuple):
    """A place in the order of versions."""

    key: tuple[float, ...]
    offset: int = 0  # 1 is just above the key, and -1 just below it


_OFFSETS = {">": 1, "<": -1}


def _edges(terms: tuple[Term, ...]) -> tuple[_Edge, _Edge]:
    """Return the lowest and the highest place that all the terms allow."""
    lowest = _Edge((-1,))
    highest = _Edge((math.inf,))
    for term in terms:
        key: tuple[float, ...] = term.version.key
        offset = _OFFSETS.get(term.operator, 0)
        if term.operator in ("==", ">=", ">"):
            lowest = max(lowest, _Edge(key, offset))
        if term.operator in ("==", "<=", "<"):
            if term.open_key is not None:
                key = (*term.open_key, math.inf)
            highest = min(highest, _Edge(key, offset))
    return lowest, highest
