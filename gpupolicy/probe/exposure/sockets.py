"""Lists the listening sockets of every network namespace, from the kernel's tables."""

import contextlib
import re
import socket
import struct
from typing import Iterator, List, NamedTuple, Sequence

from .processes import Process

_TCP_LISTEN = "0A"
_UNIX_ACCEPTS = "00010000"
_MAX_TCP_ROWS = 10000  # Linux lists the listeners first, so the rest of a long table is skipped
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"


class Listener(NamedTuple):
    """One listening socket."""

    inode: str
    address: str  # an IP address, or the path of a Unix socket
    port: int  # 0 for a Unix socket
    resident: Process  # a process in the socket's namespace. The socket's owner may be in another

    @property
    def is_wide(self) -> bool:
        """Say whether the socket listens beyond loopback, so that other hosts may reach it."""
        return bool(self.port) and not self.address.startswith("127.") and self.address != "::1"

    def describe(self) -> str:
        """Return `0.0.0.0:8888` or `[::]:8888`. The path of a Unix socket is withheld."""
        if not self.port:
            return "a Unix socket"
        if ":" in self.address:
            return f"[{self.address}]:{self.port}"
        return f"{self.address}:{self.port}"


def listeners(processes: Sequence[Process]) -> List[Listener]:
    """Return the listeners of every network namespace that one of the processes is in."""
    found = []
    namespaces_read = set()
    for process in processes:
        if not process.namespace or process.namespace in namespaces_read:
            continue
        # If the process has ended, the next one in its namespace is used.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += _listeners_around(process)
            namespaces_read.add(process.namespace)
    return found


def _listeners_around(resident: Process) -> List[Listener]:
    """Return all listeners in the network namespace of a process."""
    found = list(_tcp_listeners(resident, "tcp"))
    with contextlib.suppress(FileNotFoundError):  # a kernel without IPv6
        found += _tcp_listeners(resident, "tcp6")
    found += _unix_listeners(resident)
    return found


def _rows(resident: Process, table: str, columns: int) -> Iterator[List[str]]:
    """Yield the rows of a table in /proc/PID/net. The last column has the rest of the line."""
    with open(f"{resident.folder}/net/{table}", "rb") as file:
        file.readline()  # the heading
        for line in file:
            text = line.decode("utf-8", "surrogateescape").rstrip("\n")
            yield text.split(None, columns - 1)


def _tcp_listeners(resident: Process, table: str) -> Iterator[Listener]:
    """Parse rows such as `0: 0100007F:22B8 00000000:0000 0A 0:0 00:0 0 1000 0 31337 1`."""
    for number, row in enumerate(_rows(resident, table, columns=11)):
        if row[3] == _TCP_LISTEN:
            address, port = row[1].split(":")
            yield Listener(row[9], ip_address(address), int(port, 16), resident)
        elif number > _MAX_TCP_ROWS:
            return


def _unix_listeners(resident: Process) -> Iterator[Listener]:
    """Parse rows such as `0000: 00000002 00000000 00010000 0001 01 31337 /run/jupyter.sock`."""
    for row in _rows(resident, "unix", columns=8):
        has_path = len(row) == 8
        if has_path and row[3] == _UNIX_ACCEPTS:
            yield Listener(row[6], row[7], 0, resident)


def ip_address(text: str) -> str:
    """Turn `0100007F` into 127.0.0.1. Each 32-bit word is in the machine's own byte order."""
    packed = b""
    for start in range(0, len(text), 8):
        packed += struct.pack("=I", int(text[start : start + 8], 16))
    if packed.startswith(_IPV4_IN_IPV6):
        packed = packed[len(_IPV4_IN_IPV6) :]
    if len(packed) == 4:
        return socket.inet_ntop(socket.AF_INET, packed)
    return socket.inet_ntop(socket.AF_INET6, packed)


def own_ipv4_addresses(listener: Listener) -> List[str]:
    """Return the addresses of the listener's namespace, without loopback.

    In fib_trie, the line `|-- 192.0.2.10` is followed by `/32 host LOCAL`.
    """
    routes = listener.resident.read("net/fib_trie")
    addresses = re.findall(r"([\d.]+)\n\s+/32 host LOCAL", routes)
    return [address for address in addresses if not address.startswith("127.")]


def own_ipv6_addresses(listener: Listener) -> List[str]:
    """Return the global addresses of the listener's namespace.

    if_inet6 has lines such as `20010db8000000000000000000000001 02 40 00 80 eth0`.
    """
    addresses = re.findall(r"(?m)^(\w{32}) \w+ \w+ 00 ", listener.resident.read("net/if_inet6"))
    return [socket.inet_ntop(socket.AF_INET6, bytes.fromhex(address)) for address in addresses]
