"""The kinds of single value that a policy holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from gpupolicy.model import hostlist, units
from gpupolicy.model.errors import did_you_mean
from gpupolicy.model.policy import Amount, Layout, OsRange
from gpupolicy.model.version import Range, Term
from gpupolicy.yamlschema.shapes import Many, Scalar

# An editor reads 550.120 as a number and off as a boolean, so the schema must allow for that.
_LOOSE = {"type": ["string", "number"]}
STRING = {"type": "string"}
_ANY = {"type": ["string", "number", "boolean"]}
_ON = dict.fromkeys(("enabled", "on", "true", "yes"), True) | dict.fromkeys(("disabled", "off", "false", "no"), False)
_MIG_PROFILE = r"(?:\dc\.)?\dg\.\d+gb(?:[+-][a-z.]+)?"
_OS_NAMES = {"redhat": "rhel", "alma": "almalinux", "amazon": "amzn", "suse": "sles"}


def choice(*words: str, aliases: Mapping[str, Any] | None = None) -> Scalar:
    meanings = {word.lower(): word for word in words} | dict(aliases or {})

    def parse(text: str) -> Any:
        if text.lower() not in meanings:
            raise ValueError(f"'{text}' is not one of {', '.join(words)}{did_you_mean(text, words)}")
        return meanings[text.lower()]

    any_case = "|".join("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in meanings)
    options: list[dict[str, Any]] = [{"enum": list(words)}, {"type": "string", "pattern": f"^({any_case})$"}]
    return Scalar(parse, {"anyOf": options + [{"type": "boolean"}] * ("off" in meanings)})


def integer(low: int, high: int = 10**9) -> Scalar:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,12}(?:\.0)?", text) or not low <= int(float(text)) <= high:
            raise ValueError(f"'{text}' is not a whole number from {low} to {high}")
        return int(float(text))

    return Scalar(parse, {"type": ["integer", "string"], "minimum": low, "maximum": high, "pattern": r"^[0-9]+(\.0)?$"})


def matching(pattern: str, what: str, convert: Callable[[str], Any] = str) -> Scalar:
    def parse(text: str) -> Any:
        if not re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII):
            raise ValueError(f"'{text}' is not {what}")
        return convert(text)

    return Scalar(parse, _LOOSE)


def _range(text: str, flavours: bool) -> str:
    for term in Range.parse(text).alternatives[0]:
        if term.version.flavour and not flavours and not term.version.prerelease:
            raise ValueError(f"'{term.version.text}' has more than numbers; leave out '{term.version.flavour}'")
        if "-" in term.version.text and not flavours and not term.version.prerelease:
            raise ValueError(f"'{term.version.text}' has a package revision; give the upstream version alone")
    if re.search(r"(?<![\d.-])\d+\.\d+-\d+\.\d", text):
        raise ValueError(f"'{text}' is not a kernel release; write a range as \">=6.5, <6.15\"")
    if re.fullmatch(r"\d+,\d+", text):
        raise ValueError(f"'{text}' has a comma in place of a point")
    return text


def versions(flavours: bool = False) -> Many:
    return Many(Scalar(lambda text: _range(text, flavours), _LOOSE), lambda texts: Range.parse(*texts))


def exact_version(flavours: bool = False) -> Scalar:
    def parse(text: str) -> str:
        if "," in text or (term := Term.parse(text)).prefix or term.operator != "==" or "*" in text:
            raise ValueError(f"'{text}' is a range, and this is what gets installed; give one version")
        return _range(term.version.text, flavours)

    return Scalar(parse, _LOOSE)


def _os(text: str) -> OsRange:
    found = re.fullmatch(r"([A-Za-z][A-Za-z_-]*[A-Za-z])(?:[\s-]*([\d<>=!].*?))?(?:\s+LTS)?", text, re.IGNORECASE)
    if not found:
        raise ValueError(
            f"'{text}' is not an ID from /etc/os-release and a version, such as 'ubuntu 24.04' or 'rhel 9.*'"
        )
    name = found[1].lower()
    if name == "ubuntu" and re.search(r"\d\.\d+\.[1-9]", text):
        raise ValueError(
            f"'{text}' has a point release, which os-release's VERSION_ID does not; write it as ubuntu 24.04"
        )
    return OsRange(text, _OS_NAMES.get(name, name), Range.parse(_range(found[2], False)) if found[2] else None)


def _amount(absolute: Callable[[str], float], most: float) -> Scalar:
    def parse(text: str) -> Amount:
        if not text.endswith("%"):
            return Amount(text, absolute(text), False)
        if units.percent(text) > most:
            raise ValueError(f"'{text}' is more than {most:g}%")
        return Amount(text, units.percent(text), True)

    return Scalar(parse, _LOOSE)


def _device(text: str) -> str:
    return text.lower() if re.fullmatch(r"[0-9a-fA-F]{4}:[0-9a-fA-F]{4}", text) else units.pci_address(text)


def _day(text: str) -> str:
    """Programs that rewrite YAML give a date the time of midnight."""
    found = re.fullmatch(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:[T ]00:00:00(?:\.0+)? ?(?:Z|\+00:00)?)?", text, re.ASCII)
    if not found:
        raise ValueError(f"'{text}' is not a date with the year first, such as 2027-01-31")
    try:
        return date(int(found[1]), int(found[3]), int(found[4])).isoformat()
    except ValueError:
        raise ValueError(f"'{text}' is not a day of the calendar") from None


def mig_profile(text: str) -> str:
    if not re.fullmatch(_MIG_PROFILE, text.lower()):
        raise ValueError(f"'{text}' is not a MIG profile, such as 1g.10gb")
    return text.lower()


def layout_of(counts: Mapping[str, int]) -> Layout:
    profiles = tuple(sorted(profile for profile, count in counts.items() for _ in range(count)))
    if not 1 <= len(profiles) <= 7:
        raise ValueError(f"a device holds 1 to 7 MIG instances, not {len(profiles)}")
    return Layout("mig", profiles)


_MODES = choice(
    *("disabled", "mig", "SPX", "DPX", "TPX", "QPX", "CPX"),
    aliases={word: "mig" if on else "disabled" for word, on in _ON.items()},
)


def _layout(text: str) -> Layout:
    if not re.search(r"\dg\.", text.lower()):
        return Layout(_MODES.parse(text))
    repeats, profile = re.fullmatch(r"(?s)(?:(\d)\s*[xX]\s*)?(.*)", text).groups()  # type: ignore[union-attr]
    return layout_of({mig_profile(profile): int(repeats or 1)})


def join_layouts(layouts: list[Layout]) -> Layout:
    if len(layouts) == 1:
        return layouts[0]
    if not all(layout.profiles for layout in layouts):
        raise ValueError("a list gives the MIG profiles of one device; a mode stands alone")
    profiles = [profile for layout in layouts for profile in layout.profiles]
    return layout_of({profile: profiles.count(profile) for profile in profiles})


def sysctl_name(text: str) -> str:
    """As sysctl does, a name whose first separator is a slash has its slashes and dots swapped."""
    if not re.fullmatch(r"[\w-]+(?:[./][\w:@-]+)+", text, re.ASCII):
        raise ValueError(f"'{text}' is not a sysctl name, such as kernel.numa_balancing")
    return text.translate({46: "/", 47: "."}) if re.match(r"[\w-]+/", text) else text


def unless(pattern: str, why: str, shape: Scalar) -> Scalar:
    """Refuses a spelling that would load, but mean something other than it seems to."""

    def parse(text: str) -> Any:
        if re.search(pattern, text):
            raise ValueError(f"'{text}' {why}")
        return shape.parse(text)

    return replace(shape, parse=parse)


def _seconds(text: str, least: float) -> float:
    if not least <= (seconds := units.seconds(text)) <= 30 * 86400:
        raise ValueError(f"'{text}' must be {'more than 0 and ' * bool(least)}at most 30d")
    return seconds


TEXT = Scalar(str, _ANY)
WORD = unless(r"\x00", "holds a null character", Scalar(str, _ANY, may_be_blank=True, verbatim=True))
PROSE = Scalar(str, _ANY, may_be_blank=True)
PATTERN = unless(
    r"^[!&]|[,\s](?![^\[]*\])", "is not one name or pattern; give a list, in which none can be negated", TEXT
)
HOST_PATTERN = Scalar(hostlist.check_pattern, _ANY)
NAME = matching(r"\w[\w.-]{0,99}", "a name of letters, digits, '.', '_' and '-'")
SWITCH = choice("enabled", "disabled", aliases=_ON)
OS = Scalar(_os, STRING)
DAY = Scalar(_day, STRING)
FIRMWARE = matching(r"\w[\w .:/()+\[\]-]*", "a firmware id; they have no order, so list each one that is allowed")
MODEL = unless(
    r"[,*|]|^[^A-Za-z0-9]*$", "is not one model; give whole words, and a list for several", Scalar(str, _LOOSE)
)
DEVICE = Scalar(_device, _LOOSE)
MODULE = matching(r"[\w-]+", "a kernel module's name", lambda text: text.lower().replace("-", "_"))
_ARGUMENT = matching(r'[\w.-]+(?:=(?:[^\s"]*|"[^"]*"))?', "one kernel argument", lambda text: text.replace('"', ""))
ARGUMENT = unless(r"=\*$", "has a wildcard; a bare name stands for any value", _ARGUMENT)
FORBIDDEN = unless(",", "has several values; forbid each in an entry of its own", ARGUMENT)
SYSCTL_VALUE = unless(
    r"^[<>]=?\s*\d",
    "is a bound, and a sysctl takes one value; use a site check",
    Scalar(lambda text: " ".join(text.split()), _ANY),
)
WATTS = Scalar(units.watts, _LOOSE)
CAP = _amount(units.watts, 200)
HOSTS = _amount(integer(1).parse, 100)
DURATION = Scalar(lambda text: _seconds(text, least=0), _LOOSE)
TIME_LIMIT = Scalar(lambda text: _seconds(text, least=0.001), _LOOSE)
RATE = unless(r"GB(?:/|ps)", "is in bytes; give the rate in Gb/s", Scalar(units.gigabits, _LOOSE))
LANES = matching(r"x?(?:1|2|4|8|16|32)x?", "a link width, such as 16", lambda text: int(text.lower().strip("x")))
GENERATION = matching(r"(?:gen ?)?[1-7]", "a PCIe generation, such as 5", lambda text: int(text[-1]))
FILE_MODE = matching(r"(?:0o?)?[0-7]{3}", "a file mode, such as 0660", lambda text: int(text[-3:], 8))
FINGERPRINT = matching(
    r"SHA256:[A-Za-z0-9+/]{43}", "a key's fingerprint, such as SHA256:47DEQ...", lambda text: f"SHA256{text[6:]}"
)
CONTROL = matching(r"[A-Z]{2}-\d{1,2}(?:\(\d{1,2}\))?", "a control, such as CM-6 or SI-7(1)", str.upper)
LAYOUT = Scalar(_layout, _ANY)
