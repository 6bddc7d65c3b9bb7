"""Servers, signs of mining, and an image's credentials."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from gpupolicy.model import exposure as model
from gpupolicy.model.reading import Reading, Reason, Unread, then
from gpupolicy.model.snapshot import Snapshot, failure

T = TypeVar("T")
Record = Mapping[str, Any]
_ACCESS = ("open", "protected", "partial", "local", "private", "loopback")
_UNDECIDED = {
    "unplaced": "none of its ports is the one that the table or its arguments name",
    "undecided": "nothing shows whether it demands authentication",
}


def parse(snapshot: Snapshot) -> model.Exposure:
    def of_an_image(name: str, read: Callable[[Record], T]) -> Reading[T]:
        if snapshot.kind == "live":
            return Unread(Reason.NEEDS_IMAGE, "", "it judges images; a running node needs its keys and identity")
        return then(snapshot.extract(name), read)

    return model.Exposure(
        listeners=then(snapshot.extract("listeners"), _listeners),
        mining=then(snapshot.extract("mining"), _mining),
        contained=then(snapshot.extract("listeners"), lambda record: record["contained"]) is True,
        credentials=of_an_image("credentials", _credentials),
        jupyter_configuration=of_an_image("jupyter configuration", _jupyter_configuration),
    )


def _owner(record: Record) -> model.Owner:
    container = record["container"] and str(record["container"])
    return model.Owner(int(record["pid"]), str(record["process"]), str(record["user"] or record["uid"]), container)


def _access(answer: Record | None) -> Reading[str]:
    if answer is None:
        return Unread(Reason.NOT_COLLECTED, "", "it was not asked: requests were turned off for it")
    if "error" in answer:
        return failure(answer, "")
    if answer["means"] in _ACCESS:
        return str(answer["means"])
    reply = f"HTTP {answer['status']}" if answer.get("status") else "its reply"
    return Unread(Reason.UNDETERMINED, "", _UNDECIDED.get(answer["means"], f"{reply} does not show if it is open"))


def _server(record: Record) -> model.Server:
    answer = record["answer"] or {}
    reply = f"HTTP {answer['status']}" if answer.get("status") else "a reply" if "status" in answer else None
    return model.Server(
        service=str(record["service"]),
        owner=_owner(record),
        addresses=(str(record["addresses"][0]), *map(str, record["addresses"][1:])),
        wide=bool(record["wide"]),
        access=_access(record["answer"]),
        reply=reply and reply + " over TLS" * bool(answer["tls"]),
        notes=frozenset(map(str, record["notes"])),
    )


def _listeners(record: Record) -> model.Listeners:
    gaps = tuple(failure(gap, "/proc") for gap in record["gaps"])
    servers = (one for one in record["servers"] if (one["answer"] or {}).get("means") != "absent")
    return model.Listeners(tuple(map(_server, servers)), frozenset(map(str, record["services"])), gaps)


def _mining(record: Record) -> model.Mining:
    suspects = tuple(model.Suspect(_owner(one), tuple(map(str, one["signs"]))) for one in record["processes"])
    denied = Unread(Reason.DENIED, "/proc", "other users' processes could not be looked into")
    return model.Mining(suspects, frozenset(map(str, record["miners"])), (denied,) * bool(record["denied"]))


def _files(records: list[Record], kind: str = "kind") -> tuple[model.ImageFile, ...]:
    return tuple(model.ImageFile(str(r[kind]), str(r["path"]), str(r["owner"]), int(r["mode"])) for r in records)


def _gaps(record: Record) -> tuple[Unread, ...]:
    return tuple(failure(gap, path) for path, gap in record["gaps"].items())


def _credentials(record: Record) -> model.Credentials:
    kinds = frozenset(map(str, record["kinds"]))
    return model.Credentials(_files(record["found"]), _files(record["keys"], "fingerprint"), kinds, _gaps(record))


def _jupyter_configuration(record: Record) -> model.JupyterConfiguration:
    return model.JupyterConfiguration(_files(record["found"]), _gaps(record))
