"""Servers, signs of mining, and an image's credentials.

The node is not trusted, so each value is converted to its declared type here.
"""

from __future__ import annotations

from collections.abc import Iterable

from gpupolicy.model import evidence
from gpupolicy.model.exposure import (
    Credentials,
    Exposure,
    ImageFile,
    JupyterConfiguration,
    Listeners,
    Mining,
    Owner,
    Server,
    Suspect,
)
from gpupolicy.model.reading import Reading, Reason, Unread, then
from gpupolicy.model.snapshot import Snapshot, failure

_ACCESS = ("open", "protected", "partial", "local", "private", "loopback")
_UNDECIDED = {
    "unplaced": "none of its ports is the one that the table or its arguments name",
    "undecided": "nothing shows whether it demands authentication",
}
_ONLY_FOR_IMAGES = Unread(Reason.NEEDS_IMAGE, "", "it checks only images; a running node needs its keys and identity")


def parse(snapshot: Snapshot) -> Exposure:
    """Return what a running node's processes expose, or what an image's files do."""
    listeners = snapshot.extract(evidence.LISTENERS)
    credentials: Reading[Credentials] = _ONLY_FOR_IMAGES
    jupyter_configuration: Reading[JupyterConfiguration] = _ONLY_FOR_IMAGES
    if snapshot.kind != "live":
        credentials = then(snapshot.extract(evidence.CREDENTIALS), _credentials)
        jupyter_configuration = then(snapshot.extract(evidence.JUPYTER_CONFIGURATION), _jupyter_configuration)
    return Exposure(
        listeners=then(listeners, _listeners),
        mining=then(snapshot.extract(evidence.MINING), _mining),
        contained=not isinstance(listeners, Unread) and listeners["contained"] is True,
        credentials=credentials,
        jupyter_configuration=jupyter_configuration,
    )


def _texts(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(str(value) for value in values)


def _owner(process: evidence.Process) -> Owner:
    container = process["container"]
    if container:
        container = str(container)
    return Owner(
        pid=int(process["pid"]),
        process=str(process["process"]),
        user=str(process["user"] or process["uid"]),
        container=container,
    )


def _listeners(found: evidence.Listeners) -> Listeners:
    servers = []
    for server in found["servers"]:
        answer = server["answer"] or {}
        if answer.get("means") != "absent":  # "absent": its reply shows that it is not that service
            servers.append(_server(server))
    gaps = tuple(failure(gap, "/proc") for gap in found["gaps"])
    return Listeners(tuple(servers), frozenset(_texts(found["services"])), gaps)


def _server(server: evidence.Server) -> Server:
    addresses = server["addresses"]
    return Server(
        service=str(server["service"]),
        owner=_owner(server),
        addresses=(str(addresses[0]), *_texts(addresses[1:])),  # a server without an address is damaged evidence
        wide=bool(server["wide"]),
        access=_access(server["answer"]),
        reply=_reply(server["answer"]),
        notes=frozenset(_texts(server["notes"])),
    )


def _access(answer: evidence.Answer | None) -> Reading[str]:
    """Return who can use a server, from an answer such as `{"means": "open", "status": "200", "tls": false}`."""
    if answer is None:
        return Unread(Reason.NOT_COLLECTED, "", "it was not asked: requests were turned off for it")
    if "error" in answer:
        return failure(answer, "")
    means = answer["means"]
    if means in _ACCESS:
        return means
    if means in _UNDECIDED:
        return Unread(Reason.UNDETERMINED, "", _UNDECIDED[means])
    if answer.get("status"):
        return Unread(Reason.UNDETERMINED, "", f"HTTP {answer['status']} does not show if it is open")
    return Unread(Reason.UNDETERMINED, "", "its reply does not show if it is open")


def _reply(answer: evidence.Answer | None) -> str | None:
    """Describe the server's reply, as in `HTTP 200 over TLS`. Return None if no request was sent."""
    if not answer or "status" not in answer:
        return None
    reply = "a reply"
    if answer["status"]:
        reply = f"HTTP {answer['status']}"
    if answer["tls"]:
        reply += " over TLS"
    return reply


def _mining(found: evidence.Mining) -> Mining:
    suspects = tuple(Suspect(_owner(process), _texts(process["signs"])) for process in found["processes"])
    gaps: tuple[Unread, ...] = ()
    if found["denied"]:
        gaps = (Unread(Reason.DENIED, "/proc", "other users' processes could not be looked into"),)
    return Mining(suspects, frozenset(_texts(found["miners"])), gaps)


def _credentials(search: evidence.Credentials) -> Credentials:
    return Credentials(
        found=_found_files(search),
        authorized_keys=tuple(_file(key["fingerprint"], key) for key in search["keys"]),
        sought=frozenset(_texts(search["kinds"])),
        gaps=_gaps(search),
    )


def _jupyter_configuration(search: evidence.FileSearch) -> JupyterConfiguration:
    return JupyterConfiguration(_found_files(search), _gaps(search))


def _found_files(search: evidence.FileSearch) -> tuple[ImageFile, ...]:
    return tuple(_file(file["kind"], file) for file in search["found"])


def _file(kind: str, file: evidence.ImageFile) -> ImageFile:
    return ImageFile(str(kind), str(file["path"]), str(file["owner"]), int(file["mode"]))


def _gaps(search: evidence.FileSearch) -> tuple[Unread, ...]:
    return tuple(failure(gap, path) for path, gap in search["gaps"].items())
