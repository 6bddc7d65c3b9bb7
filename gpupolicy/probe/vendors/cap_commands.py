"""Recognises a shell command that sets a power limit, such as `nvidia-smi -i 0,1 -pl 500`."""

import re
from typing import NamedTuple, Optional

from ..arguments import REDACTED

# A tool, its option, and the watts if they are a plain number: amd-smi set --power-cap ppt0 500
_WITH_TOOL = (
    r"(?:nvidia-smi\b.*?\s(?:-pl|--power-limit)"
    r"|amd-smi\b.*?\s(?:--power-cap|-o)"
    r"|rocm-smi\b.*?\s--setpoweroverdrive"
    r"|xpu-smi\b.*?\s--powerlimit"
    r"|gpupolicy-power-cap\.py)"
    r"[=\s]+(?:ppt\d\s+)?[\"']?(?P<watts>\d+(?:\.\d+)?(?![\d.%]))?"
)
# A write to sysfs, by a shell or by a udev rule: echo 500000000 > hwmon/hwmon1/power1_cap
_WITH_SYSFS = (
    r"(?:echo\s+[\"']?(?P<microwatts>\d+))?"
    r"[^>]*(?:>|\btee\b|ATTR\{)"
    r"[^>]*power[12]_(?:cap|max)\b"
)
_SETS_CAP = re.compile(f"{_WITH_TOOL}|{_WITH_SYSFS}")
_DEVICE_OPTION = re.compile(r"\s(?:-i|--id|-g|--gpu|-d|--device)[=\s]+[\"']?([\w:.,$-]+)")
# all, 0,1, GPU-5a1b2c3d-1111 or 0000:19:00.0
_DEVICE_LIST = re.compile(r"(?:(?:all|(?:GPU-|MIG-|0x)?[0-9a-fA-F:.-]+)(?:,|$))+")


class CapCommand(NamedTuple):
    """All that is kept of a command. The rest of it may be secret."""

    watts: Optional[float]  # None if a script computes them
    devices: Optional[str]  # None if the command selects none, and `$` if a script computes them


def may_set_cap(text: str) -> bool:
    """Say quickly whether a command or a whole script is worth parsing."""
    return "-smi" in text or "power" in text


def parse(command: str) -> Optional[CapCommand]:
    """Return the watts and devices of `nvidia-smi -i 0,1 -pl 500`, or None for another command."""
    if not may_set_cap(command):
        return None
    found = _SETS_CAP.search(command)
    if not found:
        return None
    watts = None
    if found.group("watts"):
        watts = float(found.group("watts"))
    elif found.group("microwatts") and int(found.group("microwatts")):
        watts = int(found.group("microwatts")) / 1e6
    return CapCommand(watts, _selected_devices(command[found.start() :]))


def _selected_devices(command: str) -> Optional[str]:
    """Return the devices that the first command of a pipeline selects.

    Later commands may have options of the same names, such as curl's `-d`.
    """
    first_command = re.split(r"\||\s[#&]", command)[0]
    option = _DEVICE_OPTION.search(first_command)
    if not option:
        return None
    devices = option.group(1)
    if "$" in devices:
        return "$"
    if _DEVICE_LIST.fullmatch(devices):
        return devices
    return REDACTED
