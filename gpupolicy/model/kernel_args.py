"""Kernel arguments, compared as the kernel reads them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from gpupolicy.model.reading import Reason, Unread

REDACTED = "REDACTED"  # stands for a value, or a whole word, that the probe withheld
# Each occurrence of these adds to the earlier ones. For any other name the last one wins.
_CUMULATIVE = (
    "pci",
    "console",
    "hugepages",
    "hugepagesz",
    "modprobe.blacklist",
    "rd.driver.blacklist",
    "memmap",
    "iommu",
    "intel_iommu",
    "amd_iommu",
)
# An option of a cumulative argument, and the later options that cancel it.
_UNDONE_BY = {
    "on": ("off",),
    "off": ("on",),
    "pt": ("nopt", "off"),
    "nopt": ("pt", "off"),
    "sm_on": ("sm_off", "off"),
}
_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')  # quiet, or acpi_osi="Windows 2020"


class Arguments(tuple[str, ...]):
    """A command line's words, some of which may be withheld.

    `asked` has the arguments that the probe was asked about. The probe kept every word that bears on them. `asked` is
    None in a snapshot of a release that withheld only what looked like a secret.
    """

    asked: frozenset[str] | None

    def __new__(cls, words: Iterable[str], asked: frozenset[str] | None = None) -> Arguments:
        arguments = super().__new__(cls, words)
        arguments.asked = asked
        return arguments


def split_arguments(line: str) -> tuple[str, ...]:
    """Return the kernel's words of a line such as `ro iommu=pt -- single`. What follows `--` is for init."""
    words = []
    for quoted in _WORD.findall(line):
        word = quoted.replace('"', "")
        if word == "--":
            break
        words.append(word)
    return tuple(words)


def name_of(argument: str) -> str:
    """Return the part before `=`. The kernel takes `-` and `_` in a name as the same."""
    return argument.partition("=")[0].replace("-", "_")


def named(arguments: Iterable[str], argument: str) -> list[str]:
    """Return the arguments that have the same name as this one."""
    name = name_of(argument)
    return [other for other in arguments if name_of(other) == name]


def values(arguments: Sequence[str], name: str) -> list[str]:
    """Return the comma-separated options of every argument with this name."""
    options = []
    for argument in named(arguments, name):
        options += _options(argument)
    return options


def modules_named(arguments: Sequence[str], name: str) -> list[str]:
    """Return the modules in an argument such as modprobe.blacklist=nouveau,nvidia-drm."""
    return [value.replace("-", "_") for value in values(arguments, name)]


def _options(argument: str) -> list[str]:
    return argument.partition("=")[2].split(",")


def mentions(arguments: Sequence[str], argument: str) -> bool:
    """Say whether the argument is given, even if a later one overrides it.

    A bare name stands for any value. `pci=bfsort` is found in `pci=realloc=off,bfsort`.
    """
    if "=" not in argument:
        return bool(named(arguments, argument))
    return set(_options(argument)) <= set(values(arguments, argument))


def in_effect(arguments: Sequence[str], argument: str) -> bool:
    """Say whether the argument is given, and no later argument overrides it."""
    occurrences = named(arguments, argument)
    if name_of(argument) not in _CUMULATIVE:
        return mentions(occurrences[-1:], argument)
    given = values(occurrences, argument)
    for option in _options(argument):
        if _is_overridden(option, given):
            return False
    return mentions(occurrences, argument)


def _is_overridden(option: str, given: Sequence[str]) -> bool:
    """Say whether a later option cancels this one, as `off` does `on`, and `realloc=on` does `realloc=off`."""
    name, has_value, _ = option.partition("=")
    for later in reversed(given):
        if later == option:
            return False
        if later in _UNDONE_BY.get(option, ()):
            return True
        if has_value and later.partition("=")[0] == name:
            return True
    return False


def asked_of(arguments: Sequence[str]) -> frozenset[str] | None:
    """Return what the probe was asked about these arguments, if that is recorded."""
    if isinstance(arguments, Arguments):
        return arguments.asked
    return None


def may_hide(arguments: Sequence[str], argument: str) -> bool:
    """Say whether something that was withheld could be this very argument."""
    hidden = [word for word in arguments if REDACTED in word]
    asked = asked_of(arguments) or frozenset()
    has_value = "=" in argument
    if has_value and argument in asked:  # the probe would have kept it
        return False
    if has_value and named(hidden, argument):
        return True
    for word in hidden:
        # The word's name was withheld too. The probe does that only to names that it was not asked about.
        if word.startswith(REDACTED) and ("=" in word) == has_value:
            return not named(asked, argument)
    return False


def is_undecided(arguments: Sequence[str], argument: str) -> bool:
    """Say whether `mentions` and `in_effect` depend on something that was withheld."""
    if "=" in argument:
        return may_hide(arguments, argument)
    if named(arguments, argument) or named(asked_of(arguments) or (), argument):
        return False
    return any(word.startswith(REDACTED) for word in arguments)


def withheld(source: str) -> Unread:
    """Return the reason to give when an answer depends on something that was withheld."""
    detail = "the argument was withheld, since it may be a secret; collect the snapshot again with this policy"
    return Unread(Reason.NOT_COLLECTED, source, detail)
