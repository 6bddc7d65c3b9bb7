"""The listening sockets of every network namespace, from the kernel's tables."""

import contextlib
import itertools
import re
import socket
import struct
from typing import Dict, Iterator, List, NamedTuple, Sequence

from .processes import Process

_ACCEPTS = "00010000"
_MANY = 10000


class Listener(NamedTuple):
    inode: str
    address: str  # an IP address, or the path of a Unix socket
    port: int  # 0 for a Unix socket
    resident: Process  # one that lives in the socket's namespace, which its owner need not

    @property
    def is_wide(self) -> bool:
        return bool(self.port) and not self.address.startswith("127.") and self.address != "::1"

    def __str__(self) -> str:
        return ("[{}]:{}" if ":" in self.address else "{}:{}").format(self.address, self.port)


def ip_address(text: str) -> str:
    """The tables print each 32-bit word in the machine's own byte order."""
    packed = b"".join(struct.pack("=I", int(text[start : start + 8], 16)) for start in range(0, len(text), 8))
    if packed.startswith(bytes(10) + b"\xff\xff"):
        packed = packed[12:]
    return socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)


def _rows(process: Process, table: str) -> Iterator[List[str]]:
    with open("{}/net/{}".format(process.folder, table), "rb") as file:
        for line in itertools.islice(file, 1, None):
            yield line.decode("utf-8", "surrogateescape").rstrip("\n").split(None, 7 if table == "unix" else 10)


def _tcp(resident: Process, table: str) -> Iterator[Listener]:
    for number, row in enumerate(_rows(resident, table)):
        if row[3] == "0A":
            address, port = row[1].split(":")
            yield Listener(row[9], ip_address(address), int(port, 16), resident)
        elif number > _MANY:  # Linux lists the listeners first
            return


def _of_namespace(resident: Process) -> List[Listener]:
    found = list(_tcp(resident, "tcp"))
    with contextlib.suppress(FileNotFoundError):  # a kernel without IPv6
        found += _tcp(resident, "tcp6")
    rows = _rows(resident, "unix")
    return found + [Listener(row[6], row[7], 0, resident) for row in rows if len(row) == 8 and row[3] == _ACCEPTS]


def listeners(processes: Sequence[Process]) -> List[Listener]:
    by_namespace: Dict[str, List[Listener]] = {}
    for process in processes:
        if process.namespace and process.namespace not in by_namespace:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has ended, and the next will do
                by_namespace[process.namespace] = _of_namespace(process)
    return [listener for found in by_namespace.values() for listener in found]


def own_addresses(listener: Listener, ipv6: bool) -> List[str]:
    """Those of the listener's own namespace that are not loopback."""
    if ipv6:
        found = re.findall(r"(?m)^(\w{32}) \w+ \w+ 00 ", listener.resident.read("net/if_inet6"))
        return [socket.inet_ntop(socket.AF_INET6, bytes.fromhex(address)) for address in found]
    found = re.findall(r"([\d.]+)\n\s+/32 host LOCAL", listener.resident.read("net/fib_trie"))
    return [address for address in found if not address.startswith("127.")]
