"""One request to one listener. It goes to the socket's own address, carries no credential, and follows nothing."""

import contextlib
import os
import re
import socket
import stat
import struct
import time
from typing import Any, Dict, Mapping, NamedTuple, Optional, Sequence, Tuple

from ..node import ReadError
from . import namespaces, sockets
from .processes import Process
from .sockets import Listener

REPLY_LIMIT = 1 << 16
# Jupyter can be told to refuse the name localhost. It takes a loopback address whatever it is told.
_HOST = "127.0.0.1"
_GET = "GET {} HTTP/1.0\r\nHost: {}\r\nUser-Agent: gpupolicy\r\nConnection: close\r\n\r\n"
_WANTS_TLS = re.compile(r"(?s)\Z|\x15\x03|HTTP/1\.\d (?:400 .*HTTPS|30.*\nLocation: https://127\.0\.0\.1/)")
_WANTS_CERTIFICATE = ("TLSV13_ALERT_CERTIFICATE_REQUIRED", "SSLV3_ALERT_BAD_CERTIFICATE")


class Question(NamedTuple):
    text: str
    answers: Sequence[Mapping[str, str]]  # the first whose `status` and `holds` fit says what the reply `means`
    tls: Optional[bool] = None  # None: plain, unless the listener turns out to speak TLS
    from_outside: bool = False


def get(path: str, prefix: str = "", host: str = "") -> str:
    """Prefix and host are a user's text. They choose a path and a header for the user's own server, and no more."""
    names = [name for name in prefix.split("/") if name]
    if len(prefix) > 500 or {".", ".."} & set(names):
        names = []
    raw = "".join("/" + name for name in names).encode("utf-8", "replace")
    quoted = re.sub(rb"[^\w/.~@%:+,=!$&'()*;-]", lambda found: b"%%%02X" % found.group()[0], raw)
    return _GET.format(
        quoted.decode() + path, host.replace("*", "0") if re.fullmatch(r"[A-Za-z0-9*.:_-]{1,255}", host) else _HOST
    )


def is_shared(listener: Listener, process: Process) -> bool:
    """Whether the modes of a Unix socket and of its folders let other users connect."""
    if listener.address.startswith("@"):
        return True
    with namespaces.reach(process, listener.address) as handles:
        *folders, own = (os.fstat(handle).st_mode for handle in handles)
    if not stat.S_ISSOCK(own):
        raise ReadError("failed", "something else has taken its socket's path")
    return bool(own & 0o022) and all(mode & 0o011 for mode in folders)


def _connect_unix(connection: socket.socket, listener: Listener, process: Process) -> None:
    """The user can put another socket at the path, so nothing is sent until the kernel has named the peer."""
    if listener.address.startswith("@"):
        connection.connect(listener.address.replace("@", "\0", 1))
    else:
        with namespaces.reach(process, listener.address) as handles:
            if os.fstat(handles[-1]).st_uid != process.uid:
                raise ReadError("failed", "something else has taken its socket's path")
            connection.connect("/proc/self/fd/{}".format(handles[-1]))
    if struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0] != process.pid:
        raise ReadError("failed", "something else has taken its socket's path")


def _left(until: float) -> float:
    if time.monotonic() >= until:
        raise socket.timeout
    return until - time.monotonic()


def _connect(listener: Listener, process: Process, addresses: Sequence[str], until: float) -> Tuple[socket.socket, str]:
    for address in addresses:
        family = socket.AF_UNIX if not listener.port else socket.AF_INET6 if ":" in address else socket.AF_INET
        connection = socket.socket(family)
        try:
            connection.settimeout(_left(until))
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


def _addresses(listener: Listener, question: Question, owns_ipv4: bool) -> Sequence[str]:
    """A wildcard is reached over loopback. One of IPv6 often serves IPv4 too, which matters where ::1 is turned off."""
    if listener.address not in ("0.0.0.0", "::"):
        return [listener.address]
    families = [True] * (listener.address == "::") + [False] * (listener.address == "0.0.0.0" or owns_ipv4)
    outside = [one for ipv6 in families if question.from_outside for one in sockets.own_addresses(listener, ipv6)[:1]]
    return outside + ["::1" if ipv6 else "127.0.0.1" for ipv6 in families]


def _status(reply: str) -> Optional[str]:
    found = re.match(r"HTTP/1\.\d (\d{3})", reply)
    return found.group(1) if found else None


def meaning(reply: str, answers: Sequence[Mapping[str, str]]) -> Optional[str]:
    for answer in answers:
        if answer.get("status") in (None, _status(reply)) and re.search(answer.get("holds", ""), reply):
            return answer["means"]
    return None


def _is_whole(reply: str, question: Question) -> bool:
    if not _status(reply):
        return meaning(reply, question.answers) is not None
    head, ended, body = reply.partition("\r\n\r\n")
    length = re.search(r"(?im)^content-length: *(\d{1,12})", head)
    return bool(ended and length and len(body) >= int(length.group(1)))


def _exchange(connection: socket.socket, question: Question, until: float) -> str:
    reply = ""
    try:
        with contextlib.suppress(OSError):  # it may have said why it hung up, as TLS does about a certificate
            connection.sendall(question.text.encode())
        while len(reply) < REPLY_LIMIT and not _is_whole(reply, question):
            connection.settimeout(_left(until))
            chunk = connection.recv(REPLY_LIMIT - len(reply))
            if not chunk:
                break
            reply += chunk.decode("latin-1")
    except ConnectionResetError:
        pass
    except OSError:
        if not reply:
            raise
    return reply


def _over_tls(connection: socket.socket, question: Question, until: float) -> Optional[str]:
    """None when it demands a client certificate. Its own is not checked, as nothing secret is sent."""
    try:
        import ssl
    except ImportError:
        raise ReadError("failed", "it speaks TLS, and the node's Python lacks ssl") from None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with context.wrap_socket(connection) as secured:
            return _exchange(secured, question, until)
    except ssl.SSLError as error:
        if error.reason in _WANTS_CERTIFICATE:
            return None
        if "timed out" in str(error):
            raise socket.timeout from None
        raise ReadError("failed", "it took neither a plain nor a TLS request") from None


def ask(listener: Listener, process: Process, question: Question, owns_ipv4: bool, until: float) -> Dict[str, Any]:
    """Of the reply, only its meaning and its HTTP status are kept."""
    namespaces.enter_network(listener.resident)
    addresses = _addresses(listener, question, owns_ipv4)
    try:
        for tls in (False, True) if question.tls is None else (question.tls,):
            connection, address = _connect(listener, process, addresses, until)
            with connection:
                reply = (_over_tls if tls else _exchange)(connection, question, until)
            if reply is None:
                return {"means": "protected", "tls": True, "status": None}
            if not _WANTS_TLS.match(reply):
                break
    except socket.timeout:
        raise ReadError("timeout", "it did not answer in time") from None
    assert reply is not None
    means = meaning(reply, question.answers)
    if means == "open_locally":
        means = "open" if listener._replace(address=address).is_wide else "local"
    return {"means": means, "tls": tls, "status": _status(reply)}
