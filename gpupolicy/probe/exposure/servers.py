"""Finds the known servers among the listening sockets, and asks each whether it is open."""

import threading
import time
from functools import partial
from typing import Any, Callable, Dict, List, Optional, Sequence, Set, Tuple

from .. import accounts, commands
from ..node import Node, ReadError, failure
from ..vendor_table import VendorTable
from . import jupyter, owners, request, services, sockets
from .candidate import Candidate
from .processes import Process, ProcessList, list_processes
from .sockets import Listener

Gap = Dict[str, str]  # a reason why a server may have been missed
Task = Callable[[float], Any]  # it gets its deadline

_STEP_TIMEOUT_S = 5.0
_TASK_GRACE_S = 0.25
_MAX_LISTENING_PROCESSES = 2000


def find_servers(
    node: Node,
    table: VendorTable,
    process_list: ProcessList,
    rows: Sequence[services.Row],
    may_ask: Sequence[str],
) -> Dict[str, Any]:
    """Return each known server with its answer, and the reasons why others may have been missed.

    `rows` is the table of services. A request is sent only to the services named in `may_ask`.
    """
    listeners = sockets.listeners(process_list.processes)
    gaps = _visibility_gaps(node, table, process_list, listeners)
    candidates, unread = _find_candidates(node, process_list.processes, listeners, rows)
    tasks = [partial(_answer_of, candidate, listeners, may_ask) for candidate in candidates]
    answers = _run_together(node, tasks)
    servers = _describe_servers(node, candidates, answers)
    _name_directory_users(node, servers)
    return {
        "services": [row["key"] for row in rows],
        "gaps": gaps + unread,
        "contained": process_list.is_contained,
        "servers": servers,
    }


def _run_together(node: Node, tasks: Sequence[Task]) -> List[Any]:
    """Run the tasks, and return the value or the exception of each.

    Each task has a thread of its own, so that all tasks that stall cost only one timeout.
    """
    deadline = min(time.monotonic() + _STEP_TIMEOUT_S, node.deadline)
    outcomes: List[Any] = [ReadError("timeout", "it did not answer in time") for _ in tasks]

    def run(index: int) -> None:
        try:
            outcomes[index] = tasks[index](deadline)
        except Exception as error:
            outcomes[index] = error

    threads = []
    for index in range(len(tasks)):
        thread = threading.Thread(target=run, args=(index,), daemon=True)
        thread.start()
        threads.append(thread)
    for thread in threads:
        thread.join(max(0.0, deadline + _TASK_GRACE_S - time.monotonic()))
    return list(outcomes)  # a copy, which a late thread cannot change


# What cannot be seen.


def _visibility_gaps(
    node: Node,
    table: VendorTable,
    process_list: ProcessList,
    listeners: Sequence[Listener],
) -> List[Gap]:
    """Return a gap if a listener's process may be out of sight.

    On the host, a listener without a process is the kernel's, as NFS has. In a container, such a
    listener may be anyone's.
    """
    if process_list.denied:
        return [{"error": "denied", "detail": "other users' processes could not be looked into"}]
    unowned = _unowned_inodes(process_list.processes, listeners)
    if not unowned or not process_list.is_contained:
        return []
    # The listener's process may have started only after the first list was made.
    processes_now = list_processes(node, table).processes
    if unowned & _unowned_inodes(processes_now, sockets.listeners(processes_now)):
        detail = "a listener's process is not visible here; run it on the host"
        return [{"error": "undetermined", "detail": detail}]
    return []


def _unowned_inodes(processes: Sequence[Process], listeners: Sequence[Listener]) -> Set[str]:
    """Return the inodes of the TCP listeners that none of the processes has open."""
    inodes = {listener.inode for listener in listeners if listener.port}
    inodes.discard("0")
    for process in processes:
        inodes -= process.sockets
    return inodes


# Which listeners are known services.


def _find_candidates(
    node: Node,
    processes: Sequence[Process],
    listeners: Sequence[Listener],
    rows: Sequence[services.Row],
) -> Tuple[List[Candidate], List[Gap]]:
    """Return the listeners that are known services, and gaps for processes that were not read."""
    gaps = []
    listening = _listening_processes(processes, listeners)
    if len(listening) > _MAX_LISTENING_PROCESSES:
        listening = listening[:_MAX_LISTENING_PROCESSES]
        detail = f"more than {_MAX_LISTENING_PROCESSES} processes listen"
        gaps.append({"error": "truncated", "detail": detail})

    by_pid = {process.pid: process for process in processes}
    systemd_sockets = _sockets_of_systemd(processes)
    tasks = []
    for process, own_listeners in listening:
        parent = by_pid.get(process.parent_pid)
        tasks.append(partial(_identify, process, parent, own_listeners, rows, systemd_sockets))

    candidates: Dict[Tuple[str, str], Candidate] = {}
    for (process, _), outcome in zip(listening, _run_together(node, tasks)):
        if not isinstance(outcome, Exception):
            for candidate in outcome:
                # Workers share their parent's socket, and only the first process counts.
                candidates.setdefault((candidate.service, candidate.listeners[0].inode), candidate)
        elif not process.has_ended():
            detail = f"the files of process {process.pid}, which listens, could not be read"
            gaps.append({**failure(outcome), "detail": detail})
    return list(candidates.values()), gaps


def _listening_processes(
    processes: Sequence[Process],
    listeners: Sequence[Listener],
) -> List[Tuple[Process, List[Listener]]]:
    """Return each process that listens, with its own listeners."""
    by_inode = {listener.inode: listener for listener in listeners}
    listening = []
    for process in processes:
        own_listeners = [by_inode[inode] for inode in sorted(process.sockets) if inode in by_inode]
        if own_listeners:
            listening.append((process, own_listeners))
    return listening


def _sockets_of_systemd(processes: Sequence[Process]) -> Set[str]:
    inodes: Set[str] = set()
    for process in processes:
        if process.name == "systemd":
            inodes.update(process.sockets)
    return inodes


def _identify(
    process: Process,
    parent: Optional[Process],
    listeners: List[Listener],
    rows: Sequence[services.Row],
    systemd_sockets: Set[str],
    _deadline: float,
) -> List[Candidate]:
    """Return the candidates of one process: by the table of services, or else as Jupyter."""
    candidates = []
    for row in rows:
        candidates += services.identify(row, process, parent, listeners, systemd_sockets)
    if not candidates and (process.is_interpreter or process.runs(jupyter.COMMAND)):
        return jupyter.identify(process, listeners)
    return candidates


# What each service answers.


def _answer_of(
    candidate: Candidate,
    all_listeners: Sequence[Listener],
    may_ask: Sequence[str],
    deadline: float,
) -> Optional[Dict[str, Any]]:
    """Return what is known of a candidate, or ask it. Return None if it may not be asked."""
    listener = candidate.listeners[0]
    process = candidate.process
    if not listener.port and not request.is_shared(listener, process):
        return {"means": "private"}
    if candidate.question is None:
        return {"means": candidate.means}
    if candidate.service not in may_ask:
        return None
    owns_ipv4 = _owns_whole_port(process, listener, all_listeners)
    return request.ask(listener, process, candidate.question, owns_ipv4, deadline)


def _owns_whole_port(process: Process, listener: Listener, listeners: Sequence[Listener]) -> bool:
    """Say whether the process owns every listener on this port in the listener's namespace."""
    for other in listeners:
        is_same_port = other.resident is listener.resident and other.port == listener.port
        if is_same_port and other.inode not in process.sockets:
            return False
    return True


def _is_understood(answer: object) -> bool:
    return isinstance(answer, dict) and bool(answer["means"])


def _describe_servers(
    node: Node,
    candidates: Sequence[Candidate],
    answers: Sequence[Any],
) -> List[Dict[str, Any]]:
    """Return the record of each candidate that turned out to be a server."""
    understood = set()
    for candidate, answer in zip(candidates, answers):
        if _is_understood(answer):
            understood.add(candidate.process)

    servers = []
    for candidate, answer in zip(candidates, answers):
        if isinstance(answer, Exception) and candidate.process.has_ended():
            continue
        if candidate.is_guess and not _is_understood(answer) and candidate.process in understood:
            continue  # the service answered on another of the process's ports
        servers.append(_describe_server(node, candidate, answer))
    return servers


def _describe_server(node: Node, candidate: Candidate, answer: Any) -> Dict[str, Any]:
    if isinstance(answer, Exception):
        answer = failure(answer)
    widest = candidate.listeners[0]
    return {
        "service": candidate.service,
        "addresses": [listener.describe() for listener in candidate.listeners],
        "wide": widest.is_wide,
        "answer": answer,
        "notes": candidate.notes,
        **owners.describe(node, candidate.process, widest.resident.namespace),
    }


def _name_directory_users(node: Node, servers: Sequence[Dict[str, Any]]) -> None:
    """Fill in the users that /etc/passwd does not have. The directory service for them can hang."""
    uids = sorted({str(server["uid"]) for server in servers if not server["user"]})
    getent = commands.find(node, "getent")
    if not uids or not getent:
        return

    def run_getent(_deadline: float) -> commands.Result:
        return commands.execute(node, [node.real(getent), "passwd", *uids])

    result = _run_together(node, [run_getent])[0]
    if isinstance(result, Exception):
        return
    for server in servers:
        account = accounts.find_by_uid(result["stdout"], server["uid"])
        if account:
            server["user"] = account.name
