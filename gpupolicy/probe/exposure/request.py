"""Sends one request to one listener.

The request goes to the socket's own address, carries no credential, and follows no redirect.
"""

import contextlib
import os
import re
import socket
import stat
import struct
import time
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from ..node import ReadError
from . import namespaces, sockets
from .processes import Process
from .sockets import Listener

_REPLY_LIMIT = 1 << 16
_MAX_PREFIX_LENGTH = 500
# Jupyter can be told to refuse the name localhost. It takes a loopback address whatever it is told.
_DEFAULT_HOST = "127.0.0.1"
_HOST_NAME = re.compile(r"[A-Za-z0-9*.:_-]{1,255}")
_UNSAFE_IN_PATH = re.compile(rb"[^\w/.~@%:+,=!$&'()*;-]")
# How a server that wants TLS answers plain text: with nothing, a TLS alert, an error or a redirect.
_WANTS_TLS = re.compile(
    r"(?s)\Z|\x15\x03"
    r"|HTTP/1\.\d (?:400 .*HTTPS|30.*\nLocation: https://127\.0\.0\.1/)"
)
_WANTS_CERTIFICATE = ("TLSV13_ALERT_CERTIFICATE_REQUIRED", "SSLV3_ALERT_BAD_CERTIFICATE")
_PATH_WAS_TAKEN = "something else has taken its socket's path"


class Question(NamedTuple):
    """What to send to a service, and how to interpret its reply."""

    text: str
    # The first answer whose `status` and `holds` match the reply says what the reply `means`.
    answers: Sequence[Mapping[str, str]]
    needs_tls: bool = False  # if not, TLS is tried only when the listener turns out to want it
    from_outside: bool = False  # prefer an address of the node that is not loopback


def http_get(path: str, prefix: str = "", host: str = "") -> str:
    """Return the text of a GET request.

    `prefix` and `host` are a user's text. They choose a path and a header for the user's own
    server, and cannot change the request in any other way.
    """
    if not _HOST_NAME.fullmatch(host):
        host = _DEFAULT_HOST
    return (
        f"GET {_safe_prefix(prefix)}{path} HTTP/1.0\r\n"
        f"Host: {host.replace('*', '0')}\r\n"
        "User-Agent: gpupolicy\r\n"
        "Connection: close\r\n"
        "\r\n"
    )


def _safe_prefix(prefix: str) -> str:
    """Turn `nb/a b/` into `/nb/a%20b`. A prefix that is very long or has `.` or `..` is dropped."""
    names = [name for name in prefix.split("/") if name]
    if len(prefix) > _MAX_PREFIX_LENGTH or "." in names or ".." in names:
        return ""
    raw = "".join(f"/{name}" for name in names).encode("utf-8", "replace")
    return _UNSAFE_IN_PATH.sub(_percent_encoded, raw).decode()


def _percent_encoded(byte: "re.Match[bytes]") -> bytes:
    return b"%%%02X" % ord(byte.group())


def is_shared(listener: Listener, process: Process) -> bool:
    """Say whether the modes of a Unix socket and of its folders let other users connect."""
    if listener.address.startswith("@"):  # an abstract socket has no mode
        return True
    with namespaces.path_handles(process, listener.address) as handles:
        modes = [os.fstat(handle).st_mode for handle in handles]
    socket_mode = modes.pop()
    if not stat.S_ISSOCK(socket_mode):
        raise ReadError("failed", _PATH_WAS_TAKEN)
    if not socket_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return False
    return all(folder_mode & (stat.S_IXGRP | stat.S_IXOTH) for folder_mode in modes)


def ask(
    listener: Listener,
    process: Process,
    question: Question,
    owns_ipv4: bool,
    deadline: float,
) -> Dict[str, Any]:
    """Send the question, and return what the reply means. Of its text, only the status is kept.

    `owns_ipv4` says that no other process listens on the same port. The calling thread is left in
    the listener's network namespace.
    """
    namespaces.enter_network(listener.resident)
    addresses = _addresses_of(listener, question, owns_ipv4)

    def send(with_tls: bool) -> Tuple[Optional[str], str]:
        connection, address = _connect(listener, process, addresses, deadline)
        with connection:
            if with_tls:
                return _exchange_over_tls(connection, question, deadline), address
            return _exchange(connection, question, deadline), address

    uses_tls = question.needs_tls
    try:
        reply, address = send(uses_tls)
        if not uses_tls and _WANTS_TLS.match(reply or ""):
            uses_tls = True
            reply, address = send(uses_tls)
    except socket.timeout:
        raise ReadError("timeout", "it did not answer in time") from None

    if reply is None:
        return {"means": "protected", "tls": True, "status": None}
    means = _meaning(reply, question.answers)
    if means == "open_locally":
        means = "open" if listener._replace(address=address).is_wide else "local"
    return {"means": means, "tls": uses_tls, "status": _http_status(reply)}


def _addresses_of(listener: Listener, question: Question, owns_ipv4: bool) -> List[str]:
    """Return the addresses at which to try a listener. A wildcard is reached over loopback.

    IPv6's wildcard often serves IPv4 too, which matters where ::1 is turned off.
    """
    if listener.address not in ("0.0.0.0", "::"):
        return [listener.address]
    outside = []
    loopback = []
    if listener.address == "::":
        loopback.append("::1")
        if question.from_outside:
            outside += sockets.own_ipv6_addresses(listener)[:1]
    if listener.address == "0.0.0.0" or owns_ipv4:
        loopback.append("127.0.0.1")
        if question.from_outside:
            outside += sockets.own_ipv4_addresses(listener)[:1]
    return outside + loopback


def _seconds_until(deadline: float) -> float:
    if time.monotonic() >= deadline:
        raise socket.timeout
    return deadline - time.monotonic()


def _family_of(listener: Listener, address: str) -> socket.AddressFamily:
    if not listener.port:
        return socket.AF_UNIX
    if ":" in address:
        return socket.AF_INET6
    return socket.AF_INET


def _connect(
    listener: Listener,
    process: Process,
    addresses: Sequence[str],
    deadline: float,
) -> Tuple[socket.socket, str]:
    """Return a connection to the first address that accepts one, and that address."""
    for address in addresses:
        connection = socket.socket(_family_of(listener, address))
        try:
            connection.settimeout(_seconds_until(deadline))
            if listener.port:
                connection.connect((address, listener.port))
            else:
                _connect_unix(connection, listener, process)
            return connection, address
        except Exception:
            connection.close()
            if address == addresses[-1]:
                raise
    raise ReadError("failed", "it has no address")


def _connect_unix(connection: socket.socket, listener: Listener, process: Process) -> None:
    """Connect to a Unix socket, and raise unless the peer is the process.

    The user can put another socket at the path. So nothing is sent until the kernel names the peer.
    """
    if listener.address.startswith("@"):
        connection.connect(listener.address.replace("@", "\0", 1))
    else:
        with namespaces.path_handles(process, listener.address) as handles:
            if os.fstat(handles[-1]).st_uid != process.uid:
                raise ReadError("failed", _PATH_WAS_TAKEN)
            connection.connect(f"/proc/self/fd/{handles[-1]}")
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    peer_pid, _uid, _gid = struct.unpack("3i", credentials)
    if peer_pid != process.pid:
        raise ReadError("failed", _PATH_WAS_TAKEN)


def _exchange(connection: socket.socket, question: Question, deadline: float) -> str:
    """Send the question, and return as much of the reply as comes before the deadline."""
    reply = ""
    try:
        # If sending fails, the server may still have said why, as TLS does about a certificate.
        with contextlib.suppress(OSError):
            connection.sendall(question.text.encode())
        while len(reply) < _REPLY_LIMIT and not _is_complete(reply, question):
            connection.settimeout(_seconds_until(deadline))
            chunk = connection.recv(_REPLY_LIMIT - len(reply))
            if not chunk:
                break
            reply += chunk.decode("latin-1")
    except ConnectionResetError:
        pass
    except OSError:
        if not reply:
            raise
    return reply


def _exchange_over_tls(
    connection: socket.socket,
    question: Question,
    deadline: float,
) -> Optional[str]:
    """Return the reply, or None if the server demands a client certificate.

    The server's own certificate is not checked, because nothing secret is sent.
    """
    try:
        import ssl
    except ImportError:
        raise ReadError("failed", "it speaks TLS, and the node's Python lacks ssl") from None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    try:
        with context.wrap_socket(connection) as secured:
            return _exchange(secured, question, deadline)
    except ssl.SSLError as error:
        if error.reason in _WANTS_CERTIFICATE:
            return None
        if "timed out" in str(error):
            raise socket.timeout from None
        raise ReadError("failed", "it took neither a plain nor a TLS request") from None


def _http_status(reply: str) -> Optional[str]:
    """Return the status in `HTTP/1.1 403 Forbidden`, or None if the reply is not HTTP."""
    found = re.match(r"HTTP/1\.\d (\d{3})", reply)
    if not found:
        return None
    return found.group(1)


def _meaning(reply: str, answers: Sequence[Mapping[str, str]]) -> Optional[str]:
    """Return what the first matching answer means, such as `open`, or None if none matches."""
    status = _http_status(reply)
    for answer in answers:
        if answer.get("status") in (None, status) and re.search(answer.get("holds", ""), reply):
            return answer["means"]
    return None


def _is_complete(reply: str, question: Question) -> bool:
    """Say whether there is no need to wait for more of the reply."""
    if not _http_status(reply):
        return _meaning(reply, question.answers) is not None
    headers, blank_line, body = reply.partition("\r\n\r\n")
    length = re.search(r"(?im)^content-length: *(\d{1,12})", headers)
    if not blank_line or not length:
        return False
    return len(body) >= int(length.group(1))
