"""From listening sockets to the known servers among them, and what each answers."""

import os
import threading
import time
from functools import partial
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Set, Tuple

from .. import commands
from ..node import Node, ReadError, failure
from ..vendor_table import VendorTable
from . import jupyter, owners, request, services, sockets
from .candidate import Candidate
from .processes import Census, Process, take
from .sockets import Listener

WAIT = 5.0
PROCESS_LIMIT = 2000


def _together(node: Node, tasks: Sequence[Callable[[float], Any]]) -> List[Any]:
    """Each in a thread of its own, so that all which stall cost one wait. A failure gives its exception."""
    until = min(time.monotonic() + WAIT, node.deadline)
    outcomes: List[Any] = [ReadError("timeout", "it did not answer in time")] * len(tasks)

    def run(index: int) -> None:
        try:
            outcomes[index] = tasks[index](until)
        except Exception as error:
            outcomes[index] = error

    threads = [threading.Thread(target=run, args=(index,), daemon=True) for index in range(len(tasks))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, until + 0.25 - time.monotonic()))
    return list(outcomes)


def _identify(
    process: Process,
    parent: Optional[Process],
    held: List[Listener],
    rows: Sequence[services.Row],
    init: Set[str],
    _: float,
) -> List[Candidate]:
    found = [candidate for row in rows for candidate in services.identify(row, process, parent, held, init)]
    if not found and (process.is_interpreter or process.runs(jupyter.COMMAND)):
        return jupyter.identify(process, held)
    return found


def _answer(
    candidate: Candidate, everyone: Sequence[Listener], may_ask: Sequence[str], until: float
) -> Optional[Dict[str, Any]]:
    listener, process = candidate.listeners[0], candidate.process
    if not listener.port and not request.is_shared(listener, process):
        return {"means": "private"}
    if candidate.question is None:
        return {"means": candidate.means} if candidate.means else None
    if candidate.service not in may_ask:
        return None
    rivals = [
        other
        for other in everyone
        if (other.resident, other.port) == (listener.resident, listener.port) and other.inode not in process.sockets
    ]
    return request.ask(listener, process, candidate.question, not rivals, until)


def _is_settled(answer: object) -> bool:
    return isinstance(answer, dict) and bool(answer["means"])


def _has_ended(process: Process) -> bool:
    return not os.path.exists(process.folder + "/exe")


def _unowned(census: Census, everyone: Sequence[Listener]) -> Set[str]:
    owned = {inode for process in census.processes for inode in process.sockets}
    return {listener.inode for listener in everyone if listener.port} - owned - {"0"}


def _strays(node: Node, table: VendorTable, census: Census, everyone: Sequence[Listener]) -> Iterator[Dict[str, str]]:
    """On the host, a listener without an owner is the kernel's, as NFS has. In a container it may be anyone's."""
    if census.denied:
        yield {"error": "denied", "detail": "other users' processes could not be looked into"}
        return
    strays = _unowned(census, everyone)
    if strays and census.is_contained:
        again = take(node, table)  # its process may only have started after the first count
        if strays & _unowned(again, sockets.listeners(again.processes)):
            yield {"error": "undetermined", "detail": "a listener's process is not visible here; run it on the host"}


def _name_users(node: Node, servers: Sequence[Dict[str, Any]]) -> None:
    """Those of a directory service, which can hang."""
    uids, getent = sorted({str(one["uid"]) for one in servers if not one["user"]}), commands.find(node, "getent")
    if uids and getent:
        (outcome,) = _together(node, [lambda _: commands.execute(node, [node.real(getent), "passwd", *uids])])
        for server in servers:
            for entry in owners.accounts(outcome["stdout"], server["uid"]) if isinstance(outcome, dict) else ():
                server["user"] = entry[0]


def survey(
    node: Node, table: VendorTable, census: Census, rows: Sequence[services.Row], may_ask: Sequence[str]
) -> Dict[str, Any]:
    everyone = sockets.listeners(census.processes)
    by_inode = {listener.inode: listener for listener in everyone}
    init = {inode for process in census.processes if process.name == "systemd" for inode in process.sockets}
    holders = [(p, [by_inode[inode] for inode in sorted(p.sockets) if inode in by_inode]) for p in census.processes]
    holders = [(process, held) for process, held in holders if held]
    gaps = list(_strays(node, table, census, everyone))
    if len(holders) > PROCESS_LIMIT:
        gaps.append({"error": "truncated", "detail": "more than {} processes listen".format(PROCESS_LIMIT)})
    candidates: Dict[Tuple[str, str], Candidate] = {}
    by_pid = {process.pid: process for process in census.processes}
    tasks = [
        partial(_identify, process, by_pid.get(process.parent), held, rows, init)
        for process, held in holders[:PROCESS_LIMIT]
    ]
    for (process, _), outcome in zip(holders, _together(node, tasks)):
        if not isinstance(outcome, Exception):
            for candidate in outcome:  # workers share their parent's socket
                candidates.setdefault((candidate.service, candidate.listeners[0].inode), candidate)
        elif not _has_ended(process):
            detail = "the files of process {}, which listens, could not be read".format(process.pid)
            gaps.append({**failure(outcome), "detail": detail})
    answers = _together(node, [partial(_answer, candidate, everyone, may_ask) for candidate in candidates.values()])
    settled = {c.process for c, answer in zip(candidates.values(), answers) if _is_settled(answer)}
    servers = [
        {
            "service": candidate.service,
            "addresses": [str(one) if one.port else "a Unix socket" for one in candidate.listeners],
            "wide": candidate.listeners[0].is_wide,
            "answer": failure(answer) if isinstance(answer, Exception) else answer,
            "notes": candidate.notes,
            **owners.describe(node, candidate.process, candidate.listeners[0].resident.namespace),
        }
        for candidate, answer in zip(candidates.values(), answers)
        if not (isinstance(answer, Exception) and _has_ended(candidate.process))
        if _is_settled(answer) or not (candidate.is_guess and candidate.process in settled)
    ]
    _name_users(node, servers)
    return {
        "services": [row["key"] for row in rows],
        "gaps": gaps,
        "contained": census.is_contained,
        "servers": servers,
    }
