"""A GPU's section of `nvidia-smi nvlink -s` and `nvidia-smi nvlink -e`."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from gpupolicy.facts.values import malformed
from gpupolicy.knowledge.thresholds import NVLINK_COUNTERS
from gpupolicy.model.gpu import LinkError, Links
from gpupolicy.model.reading import Reading, Reason, Unread

STATUS = "nvidia-smi nvlink -s"
ERRORS = "nvidia-smi nvlink -e"
_LINK_STATE = re.compile(r"[\d.]+ GB/s|<inactive>|<sleep>", re.IGNORECASE)
_LINK_SPEED = re.compile(r"([\d.]+) GB/s\s*")
_COUNTER_LINE = re.compile(r"(?m)^\s*Link (\d{1,3}): ([^:\n]+): *(.*?)\s*$")
_COUNT = re.compile(r"\d{1,20}(?:e-\d{1,3})?")  # 12, or a bit error rate such as 15e-255
_NO_BIT_ERRORS = 1e-200  # a link without errors reports a rate such as 15e-255


# A section does not name its GPU, so all healthy GPUs of one model have the same text.
@lru_cache(maxsize=8)
def links(section: str) -> Reading[Links]:
    """Count the NVLinks in lines such as `Link 0: 26.562 GB/s` and `Link 1: <inactive>`."""
    states = re.findall(r"(?m)^\s*Link \d+: (.*)$", section)
    if not all(_LINK_STATE.match(state) for state in states):
        return malformed(STATUS, section.strip())
    if states or "all links are inactive" in section.lower():
        active = [state for state in states if _is_active(state)]
        return Links(active=len(active), inactive=len(states) - len(active), source=STATUS)
    if not section.strip() or "support" in section:
        return Unread(Reason.UNSUPPORTED, STATUS, "lists no link")
    return malformed(STATUS, section.strip())


def _is_active(link_state: str) -> bool:
    if "sleep" in link_state.lower():
        return True  # it is trained, and saves power
    speed = _LINK_SPEED.fullmatch(link_state)
    return speed is not None and float(speed[1]) > 0


def errors(section: Reading[str], found: Reading[Links]) -> Reading[tuple[LinkError, ...]]:
    """Return the counters that are not 0, from lines such as `Link 0: CRC Errors: 12`.

    `found` are the GPU's links. Counters that also grow on a healthy link, such as `FEC Errors - 0`, are left out.
    """
    if isinstance(found, Unread):
        return found
    if not found.active:
        return Unread(Reason.UNSUPPORTED, STATUS, "lists no active link")
    if isinstance(section, Unread):
        return section
    return _errors_in(section, found.active)


@lru_cache(maxsize=8)
def _errors_in(section: str, active_links: int) -> Reading[tuple[LinkError, ...]]:
    counted = []
    has_a_number = False
    counters_by_link: dict[str, int] = {}
    for link, label, text in _COUNTER_LINE.findall(section):
        counter = label.strip().lower()
        if counter not in NVLINK_COUNTERS:
            continue
        counters_by_link[link] = counters_by_link.get(link, 0) + 1
        if text.lower() in ("n/a", "not supported"):
            continue
        if not _COUNT.fullmatch(text):
            return malformed(ERRORS, f"{label}: {text}")
        has_a_number = True
        if float(text) > _NO_BIT_ERRORS:
            counted.append(LinkError(int(link), counter, float(text), ERRORS))
    is_whole = len(counters_by_link) >= active_links and len(set(counters_by_link.values())) == 1
    if is_whole and has_a_number:
        return tuple(counted)
    if any(_is_over_a_limit(error) for error in counted):
        return tuple(replace(error, others_unread=True) for error in counted)
    if is_whole or (not counters_by_link and "not supported" in section.lower()):
        return Unread(Reason.UNSUPPORTED, ERRORS, "the links have no counters")
    return Unread(Reason.TRUNCATED, ERRORS, f"does not have the counters of all {active_links} active links")


def _is_over_a_limit(error: LinkError) -> bool:
    """Say whether a counter shows a fault by itself, even if the output is cut short after it."""
    limit = NVLINK_COUNTERS[error.counter]
    return any(highest is not None and error.value > highest for highest in (limit.warn_over, limit.fail_over))
