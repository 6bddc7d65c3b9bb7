"""Tells two faults apart that have the same rule and subject, such as two Xids on one GPU.

A fault is known by what its message says, without the quantities: counts, temperatures and versions move while the
fault stays. Only fields that every release has written are used, so stored reports can be compared too.
Findings that list their CVEs are compared by those, in compare/advisories.py.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpupolicy.model.report import FINDING_STATUSES, Result

# These rules give a finding for each kind of logged or counted event, so one subject often has several.
EVENT_RULES = frozenset({"gpu.kernel_errors", "host.hardware_errors", "fabric.errors", "rdma.errors"})
# How the ids of the rules start that make one judgement of a host, whatever their message says.
_ONE_FAULT = ("matrix.supported", "boot.matrix", "site.", "smoke.")
# These rules have one message for several faults, and `observed` names the fault.
NAMED_BY_OBSERVED = ("gpu.throttling", "fabric.errors", "rdma.errors")

_EVENT_CODE = re.compile(r"S?Xid \d+")
_CVE = re.compile(r"CVE-\d+-\d+")  # for two reports of releases that named CVEs only in the message
_UNLISTED = re.compile(r" and (\d{1,9}) more\b")
_NAME = (
    r"\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.\d"  # 0000:19:00.0
    r"|\b(?:bank|channel|controller|cpu|dimm|link|nvlink|port|socket) [a-z]?\d+\b"  # port 1, DIMM A1
    r"|\b(?!gen\d)[a-z][a-z_]+#?\d[\w#]*(?:/\d+)?"  # mlx5_0/1, nvme0, but not Gen4 or x8
)
_QUANTITY = r"\d(?:[\w.+~-]*\w)?"  # 3, 87.5, 6.8.0-45-generic
_NAME_OR_QUANTITY = re.compile(rf"({_NAME})|{_QUANTITY}", re.IGNORECASE)
_COUNTED_NOUN = re.compile(r"\b(?<=N )((?:[\w-]+ ){0,3}?(?:error|event|link|page|time))s?\b")  # N uncorrected errors
_WORD = re.compile(rf"{_NAME}|\w+", re.IGNORECASE)
# Words that come and go with a count or with the length of a list.
_FILLERS = frozenset({"a", "an", "and", "are", "has", "have", "is", "more", "once", "time", "was", "were"})


def event_name(result: Result) -> str | None:
    """Return a lasting name for a logged or counted event, such as "Xid 48". Other results have none."""
    if result.rule not in EVENT_RULES or result.status not in FINDING_STATUSES:
        return None
    code = _EVENT_CODE.match(result.message)
    if code:
        return code[0]
    first_clause = _without_quantities(result.message.partition(";")[0])
    return _COUNTED_NOUN.sub(r"\1s", first_clause)


def kind_of(rule: str, message: str, observed: str | None = None) -> frozenset[str]:
    """Return what tells a fault from the others of its rule and subject. It is equal in two audits of one fault."""
    if rule.startswith(_ONE_FAULT):
        return frozenset()
    code = _EVENT_CODE.match(message)
    if code:
        return frozenset([code[0]])
    advisories = _CVE.findall(message)
    if advisories:
        return frozenset(advisories)
    return frozenset(_words(_fault_text(rule, message, observed)))


def _fault_text(rule: str, message: str, observed: str | None) -> str:
    if rule in NAMED_BY_OBSERVED:
        return f"{message} {observed}"
    return message


def _without_quantities(message: str) -> str:
    return _NAME_OR_QUANTITY.sub(lambda found: found[1] or "N", message)


def _words(message: str) -> list[str]:
    """Return "mlx5_0", "counted", "N", "error" for "mlx5_0 counted 3 errors"."""
    words = []
    for word in _WORD.findall(_without_quantities(message)):
        singular = word.removesuffix("s")
        if word not in _FILLERS and singular not in _FILLERS:
            words.append(singular)
    return words


def match(old: Sequence[Result], new: Sequence[Result]) -> dict[int, int]:
    """Return, by their indexes, the old finding that each new finding continues. A new fault is left out.

    All the findings have the same rule and subject.
    """
    matched: dict[int, int] = {}
    for is_same in (_is_unchanged, _is_same_kind, _has_shrunk, _is_reworded):
        for new_index, new_result in enumerate(new):
            for old_index, old_result in enumerate(old):
                is_free = new_index not in matched and old_index not in matched.values()
                if is_free and is_same(old_result, new_result):
                    matched[new_index] = old_index
    return matched


def _kind(result: Result) -> frozenset[str]:
    return kind_of(result.rule, result.message, result.observed)


def _is_unchanged(old: Result, new: Result) -> bool:
    return old.status == new.status and _is_same_kind(old, new)


def _is_same_kind(old: Result, new: Result) -> bool:
    return _kind(old) == _kind(new) and _unlisted(new) <= _unlisted(old)


def _has_shrunk(old: Result, new: Result) -> bool:
    """Say whether the new finding names only a part of what the old one did, as one port that is down of two."""
    if _unlisted(new) > _unlisted(old):
        return False
    added = _kind(new) - _kind(old)
    if _unlisted(new) < _unlisted(old):  # a name may have been among those that the old list left out
        return all(re.search(r"\d", word) for word in added)
    return not added


def _is_reworded(old: Result, new: Result) -> bool:
    """Say whether two findings rest on the same evidence. A later release may describe it in other words."""
    if not old.evidence or _CVE.search(old.message):  # one version lacks the fixes of many advisories
        return False
    return (old.expected, old.evidence) == (new.expected, new.evidence)


def _unlisted(result: Result) -> int:
    """Return 3 for a message whose list ends with "and 3 more"."""
    text = _fault_text(result.rule, result.message, result.observed)
    return sum(int(count) for count in _UNLISTED.findall(text))
