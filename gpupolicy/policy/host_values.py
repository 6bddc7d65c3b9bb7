"""The kinds of value in the `host` section and in `kernel.modules.parameters`."""

from __future__ import annotations

import re
from collections.abc import Callable

from gpupolicy.model import units
from gpupolicy.model.policy import Amount
from gpupolicy.policy import values
from gpupolicy.yamlschema.scalars import JSON_SCALAR, JSON_STRING, matching
from gpupolicy.yamlschema.shapes import Many, Scalar, Table

SERVICE_LIMIT = 100
MOUNT_LIMIT = 32  # each is asked by a process of its own
PARAMETER_LIMIT = 200  # of all modules together
LENGTH_LIMIT = 255  # of a unit's name, as in systemd.unit(5), and of a path or a parameter's value

# The types and the characters of systemd.unit(5). A leading dash would be an option of systemctl.
UNIT_TYPES = ("service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer", "slice", "scope")
_UNIT = re.compile(r"\w[\w:.\\-]*(?:@[\w:.\\@-]+)?", re.ASCII)


def check_length(text: str) -> None:
    """Raise ValueError if a name or a path is too long."""
    if len(text) > LENGTH_LIMIT:
        raise ValueError(f"'{text[:40]}...' is longer than {LENGTH_LIMIT} characters")


def _parse_unit(text: str) -> str:
    """Return a unit's whole name: slurmd.service for `slurmd`, and `fstrim.timer` as it is."""
    name, dot, unit_type = text.rpartition(".")
    if not dot or unit_type not in UNIT_TYPES:
        name, unit_type = text, "service"
    unit = f"{name}.{unit_type}"
    check_length(unit)
    if re.search(r"[*?\[]", text):
        raise ValueError(f"'{text}' is a pattern; give each unit by its name")
    if name.endswith("@"):
        raise ValueError(f"'{text}' is a template, which cannot run; give an instance, as in {name}0")
    if not _UNIT.fullmatch(name):
        raise ValueError(f"'{text}' is not the name of a systemd unit, such as slurmd or fstrim.timer")
    return unit


def _parse_mount_point(text: str) -> str:
    """Return an absolute path without doubled or final slashes: /scratch for `/scratch/`."""
    check_length(text)
    if not text.startswith("/") or not text.isprintable():
        raise ValueError(f"{text!r} is not an absolute path, such as /scratch")
    if "*" in text:
        raise ValueError(f"'{text}' is a pattern; give each mount point by its path")
    if re.search(r",\s*/", text):
        raise ValueError(f"'{text}' has several paths; give a list, as in [/home, /scratch]")
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError(f"'{text}' contains '..'; give the path itself")
    return "/" + "/".join(parts)


def at_most(limit: int) -> Callable[[list[str]], tuple[str, ...]]:
    """Return a function that drops the repeats from a list, and refuses a list that is too long."""

    def finish(items: list[str]) -> tuple[str, ...]:
        distinct = tuple(dict.fromkeys(items))
        if len(distinct) > limit:
            raise ValueError(f"has {len(distinct)} entries, and the limit is {limit}")
        return distinct

    return finish


def _parse_memory(text: str) -> Amount:
    return Amount(text, units.memory_mib(text), is_share=False)


def _parse_parameter_name(text: str) -> str:
    """Return a name such as `NVreg_EnableGpuFirmware`. The kernel takes a dash for an underscore, and minds case."""
    if not re.fullmatch(r"\w[\w-]{0,99}", text, re.ASCII):
        raise ValueError(f"'{text}' is not the name of a module's parameter, such as NVreg_EnableGpuFirmware")
    return text.replace("-", "_")


def _parse_parameter_value(text: str) -> str:
    check_length(text)
    if not text.isprintable():
        raise ValueError(f"{text!r} contains a control character")
    if re.match(r"[<>!]=?\s*\d", text):
        raise ValueError(f"'{text}' is a bound, and a parameter takes one value")
    return text


SERVICES = Many(Scalar(_parse_unit, JSON_STRING), at_most(SERVICE_LIMIT), may_be_empty=True)
MOUNTS = Many(Scalar(_parse_mount_point, JSON_STRING), at_most(MOUNT_LIMIT), may_be_empty=True)
MEMORY = Scalar(_parse_memory, JSON_STRING)
GOVERNORS = Many(matching(r"[a-z][\w-]{0,14}", "the name of a CPU governor, such as performance", str.lower))
MODULE_PARAMETERS = Table(
    values.MODULE.parse,
    Table(_parse_parameter_name, Scalar(_parse_parameter_value, JSON_SCALAR, may_be_blank=True), JSON_STRING),
    JSON_STRING,
)
