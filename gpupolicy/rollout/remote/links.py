"""The host's own network interfaces and RDMA ports, from sysfs."""

import glob
import os
import re
from typing import Dict, Optional

from roles.gpupolicy.module_utils.gpupolicy_node.system import Json, read_text


def read(classes: str = "/sys/class") -> Dict[str, Json]:
    """Return each link by its name, with the fields of the controller's Link.

    What pods and virtual machines get is left out: virtual functions, and virtual interfaces with no NIC under them.
    """
    links = {}
    for folder in sorted(glob.glob(f"{classes}/net/*/")):
        if _rests_on_a_nic(folder):
            links[os.path.basename(folder.rstrip("/"))] = _interface(folder)
    for folder in sorted(glob.glob(f"{classes}/infiniband/*/ports/*")):
        nic, _, port = folder.rpartition("/ports/")
        if not _is_a_virtual_function(nic):
            links[f"{os.path.basename(nic)}/{port}"] = _rdma_port(nic, port)
    return links


def _value(folder: str, name: str) -> str:
    return read_text(glob.escape(os.path.join(folder, name)))


def _is_a_virtual_function(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, "device/physfn"))


def _is_physical(folder: str) -> bool:
    return "/devices/virtual/" not in os.path.realpath(folder)


def _rests_on_a_nic(folder: str) -> bool:
    """Say whether an interface is a NIC, or is a bond, a VLAN or a bridge over one."""
    if _is_physical(folder):
        return not _is_a_virtual_function(folder)
    return any(_rests_on_a_nic(lower) for lower in glob.glob(os.path.join(glob.escape(folder), "lower_*")))


def _device(folder: str, port: str) -> Optional[str]:
    """Return a name that survives the renaming of a link, such as "0000:3b:00.0 rdma 1"."""
    link = os.path.join(folder, "device")
    if not os.path.islink(link):
        return None
    return f"{os.path.basename(os.path.realpath(link))} {port}"


def _interface(folder: str) -> Json:
    """Read an interface. Its speed is in Mb/s, and is -1 or unreadable if the driver does not know it."""
    speed = _value(folder, "speed")
    gbps = None
    if speed.isdigit() and _is_physical(folder):  # a bridge has the speed of whatever is plugged into it
        gbps = int(speed) / 1000
    state = _value(folder, "operstate")
    is_up = state == "up" or (state == "unknown" and _value(folder, "carrier") == "1")
    return {"is_up": is_up, "gbps": gbps, "device": _device(folder, "net " + _value(folder, "dev_port"))}


def _rdma_port(nic: str, port: str) -> Json:
    """Read a port, whose state is like `4: ACTIVE` and whose rate is like `400 Gb/sec (4X NDR)`."""
    rate = re.match(r"\d+(?:\.\d+)?(?= Gb)", _value(nic, f"ports/{port}/rate"))
    gbps = None
    if rate:
        gbps = float(rate.group())
    return {
        "is_up": "ACTIVE" in _value(nic, f"ports/{port}/state"),
        "gbps": gbps,
        "device": _device(nic, f"rdma {port}"),
    }
