"""The two ways to write the name of a kernel parameter: with dots, and as a path below /proc/sys."""

from __future__ import annotations

_SWAP = str.maketrans("./", "/.")


def swap_separators(name: str) -> str:
    """Return the dotted name for a path below /proc/sys, or the path for a dotted name.

    Dots become slashes and slashes become dots, as in sysctl(8), because a part of the name may contain a dot:
    net.ipv4.conf.eth0/100.rp_filter is the file net/ipv4/conf/eth0.100/rp_filter.
    """
    return name.translate(_SWAP)
