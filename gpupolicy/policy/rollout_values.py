"""The kinds of value in a smoke command's `metric`, in `rollout.window` and in `rollout.ignore`."""

from __future__ import annotations

import re
from collections.abc import Callable

from gpupolicy.model import units, window
from gpupolicy.policy.host_values import UNIT_TYPES, at_most, check_length
from gpupolicy.yamlschema.scalars import JSON_SCALAR, JSON_STRING, JSON_STRING_OR_NUMBER
from gpupolicy.yamlschema.shapes import Many, Scalar

PATTERN_LIMIT = 1000  # characters in a metric's pattern
WINDOW_LIMIT = 20
IGNORE_LIMIT = 200  # patterns of each kind


def _check_metric_pattern(text: str) -> str:
    """Return a regular expression that has one group, for the number."""
    if len(text) > PATTERN_LIMIT:
        raise ValueError(f"is longer than {PATTERN_LIMIT} characters")
    try:
        groups = re.compile(text).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"'{text}' is not a regular expression: {error}") from None
    if groups != 1:
        raise ValueError(f"'{text}' has {groups} groups; put one around the number, as in 'busbw (\\S+)'")
    return text


def _parse_drop(text: str) -> float:
    percent = units.percent(text)
    if percent >= 100:
        raise ValueError(f"'{text}' must be less than 100%")
    return percent


def _unit_pattern(text: str) -> str:
    """Return backup.service for `backup`. A pattern that ends with a wildcard stands for every type of unit."""
    if text.endswith("*") or text.rpartition(".")[2] in UNIT_TYPES:
        return text
    return f"{text}.service"


def _mount_pattern(text: str) -> str:
    if not text.startswith(("/", "*")):
        raise ValueError(f"'{text}' is not an absolute path, such as /scratch or /mnt/*")
    return text.rstrip("/") or "/"


def _module_pattern(text: str) -> str:
    return text.removesuffix(".ko").replace("-", "_")


def _patterns(stored_form: Callable[[str], str]) -> Many:
    """Return a list of names in which * and ? are wildcards. A policy that extends another adds its own."""

    def parse(text: str) -> str:
        check_length(text)
        if "," in text or not text.isprintable():
            raise ValueError(f"{text!r} is not one name or pattern; give a list")
        return stored_form(text)

    return Many(Scalar(parse, JSON_SCALAR), at_most(IGNORE_LIMIT), may_be_empty=True, adds=True)


METRIC_PATTERN = Scalar(_check_metric_pattern, JSON_STRING, verbatim=True)
METRIC_NUMBER = Scalar(units.number, JSON_STRING_OR_NUMBER)
METRIC_DROP = Scalar(_parse_drop, JSON_STRING)
WINDOWS = Many(Scalar(window.checked, JSON_STRING), at_most(WINDOW_LIMIT))
UNIT_PATTERNS = _patterns(_unit_pattern)
MOUNT_PATTERNS = _patterns(_mount_pattern)
MODULE_PATTERNS = _patterns(_module_pattern)
LINK_PATTERNS = _patterns(str)
