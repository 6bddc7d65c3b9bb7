"""Parses lspci's listings and its tree."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpupolicy.model.reading import Reading, Reason, Unread

_HEADING = re.compile(r"(?m)^((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) (.*)")
_NAMED_IDS = re.compile(r"[^:]*\[([0-9a-f]{4})\]: .*\[([0-9a-f]{4}):([0-9a-f]{4})\]")
# Where lspci is missing, nvidia-bug-report.sh prints a heading of its own above a dump of the configuration space.
_DUMPED_IDS = re.compile(r"([0-9a-f]{4})[0-9a-f]{2}: Vendor ([0-9a-f]{4}) Device ([0-9a-f]{4})")
_TREE_NODE = re.compile(
    r"-\[(?P<root>[0-9a-f]{4,8}:[0-9a-f]{2})\]"
    r"|-(?P<slot>[0-9a-f]{2}\.[0-7])(?:-\[(?:[0-9a-f]{4,8}:)?(?P<secondary>[0-9a-f]{2})[-0-9a-f]*\])?"
)


@dataclass(frozen=True)
class Function:
    """One PCI function. `details` are the lines under its heading, of which a short listing has none."""

    address: str
    pci_class: str
    vendor: str
    device: str
    heading: str
    details: str

    def find(self, pattern: str) -> str | None:
        """Return the pattern's group from the first line of the details that matches."""
        found = re.search(rf"(?m)^\s*{pattern}", self.details)
        if found:
            return found[1]
        return None

    def config_bytes(self, offset: int) -> str | None:
        """Return 16 bytes of the configuration space in hexadecimal, from a line such as `00: de 10 30 22 ...`."""
        row = self.find(rf"{offset:02x}:((?: [0-9a-f]{{2}}){{16}})")
        return row and row.replace(" ", "")

    @property
    def is_lost(self) -> bool:
        """A function that has left the bus reads as all ones."""
        return (
            self.config_bytes(0) == "ff" * 16 or "Unknown header type 7f" in self.details or "(rev ff)" in self.heading
        )


def stanzas(text: str) -> dict[str, tuple[str, str]]:
    """Return the heading and the details of each function, by its address with the domain."""
    parts = _HEADING.split(text)
    found = {}
    for address, heading, details in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if address.count(":") == 2:
            full_address = address
        else:
            full_address = f"0000:{address}"
        found[full_address] = (heading, details.strip("\n"))
    return found


def functions(text: str) -> Reading[list[Function]]:
    """Read `lspci -nn` with any other options.

    68:00.0 VGA compatible controller [0300]: NVIDIA Corporation GA102GL [RTX A6000] [10de:2230] (rev a1)
    """
    found = []
    for address, (heading, details) in stanzas(text).items():
        ids = _NAMED_IDS.match(heading[:500]) or _DUMPED_IDS.match(heading)
        if ids:
            found.append(Function(address, ids[1], ids[2], ids[3], heading, details))
        elif other := _without_ids(address, heading, details):
            found.append(other)
        else:
            return Unread(Reason.MALFORMED, "lspci", f"gives no ids for {address}, which may be an accelerator")
    return found or Unread(Reason.FAILED, "lspci", "listed nothing")


def _without_ids(address: str, heading: str, details: str) -> Function | None:
    """lspci shortens a long name, and with it the ids: `System peripheral [0880]: Intel ... Registers [8086...`."""
    pci_class = re.match(r"[^:]*\[([0-9a-f]{4})\]: ", heading)
    if not pci_class or pci_class[1].startswith(("03", "12")):
        return None
    if "]: Mellanox" in heading:
        vendor = "15b3"
    else:
        vendor = "0000"
    return Function(address, pci_class[1], vendor, "0000", heading, details)


def bridges_in_details(listed: list[Function]) -> dict[str, str]:
    """Return the bridge above each bus (`0000:65`), from lines such as `Bus: primary=64, secondary=65, ...`."""
    bridges = {}
    for function in listed:
        if not function.pci_class.startswith("0604") or function.is_lost:
            continue
        secondary = function.find(r"Bus: primary=\w+, secondary=([0-9a-f]{2})")
        if secondary is None and (row := function.config_bytes(0x10)):
            secondary = row[18:20]  # the register at 0x19
        if secondary not in (None, "00"):
            bridges[f"{function.address.partition(':')[0]}:{secondary}"] = function.address
    return bridges


def tree(text: str) -> dict[str, str | None]:
    r"""Reads `lspci -t`. Returns each function's address, with the bus below it if it is a bridge.

    -[0000:00]-+-00.0
               +-01.0-[01]----00.0
               \-1f.3
    """
    found: dict[str, str | None] = {}
    buses: list[tuple[int, str]] = []  # the column at which each open bus is drawn
    for line in text.splitlines():
        drawing = re.split(r"(?<=\.\d)  ", line, maxsplit=1)[0]  # with -v, a name follows
        for node in _TREE_NODE.finditer(drawing):
            while buses and buses[-1][0] >= node.start():
                buses.pop()
            if node["root"]:
                buses.append((node.start(), node["root"]))
            elif buses:
                bus = buses[-1][1]
                below = node["secondary"] and f"{bus.partition(':')[0]}:{node['secondary']}"
                found[f"{bus}:{node['slot']}"] = below
                if below:
                    buses.append((node.start(), below))
    return found
