"""Recognises a service by its row in the table of services, and chooses which ports to ask.

A clue in a row names a text of the process under `in`, and a pattern for that text under `holds`.
"""

import os
import re
from typing import Any, List, Mapping, Optional, Sequence, Set

from . import namespaces, request
from .candidate import Candidate, group_by_port
from .processes import Process
from .sockets import Listener

Row = Mapping[str, Any]
Clue = Mapping[str, str]

_SPAWNED_WORKER = r"-c from multiprocessing\..*"
_PORT_IN_VALUE = re.compile(r"(?:^|:)(\d{1,5})/?$")  # 8265, or tcp://0.0.0.0:8786


def identify(
    row: Row,
    owner: Process,
    parent: Optional[Process],
    listeners: Sequence[Listener],
    systemd_sockets: Set[str],
) -> List[Candidate]:
    """Return the candidates among the `listeners` of `owner`, if it is this row's service."""
    on_tcp = [listener for listener in listeners if listener.port]
    if not on_tcp:
        return []
    process = owner  # the one whose command line says what the service is
    if parent and row.get("children") == "yes" and owner.runs(_SPAWNED_WORKER):
        process = parent
    if not process.runs(row["process"]) or not _shows(process, row.get("only_if", {})):
        return []

    ports = _service_ports(row["port"], process, on_tcp, systemd_sockets)
    notes = []
    if "worse" in row and _shows(process, row["worse"]):
        notes.append("worse")
    groups = group_by_port([listener for listener in on_tcp if listener.port in ports])
    if not groups:
        if row["port"].get("optional") == "yes":
            return []
        return [Candidate(row["name"], owner, group_by_port(on_tcp)[0], notes, means="unplaced")]

    question = None
    means = _meaning_of_clues(row, process)
    if not means:
        question = _question(row, process)
    if not question:
        means = means or "undecided"
        groups = groups[:1]  # without a request, all of its ports would give the same finding

    is_guess = row["port"].get("choice") == "any"
    candidates = []
    for group in groups:
        if not group[0].is_wide and row.get("loopback", "pass") == "pass":
            candidate = Candidate(row["name"], owner, group, notes, means="loopback")
        else:
            candidate = Candidate(row["name"], owner, group, notes, question, means, is_guess)
        candidates.append(candidate)
    return candidates


def _text_of(process: Process, source: str) -> str:
    """Return the text that a clue's `in` names.

    That is `arguments`, or `environment` with one variable on each line, or an option such as
    `--config` whose value is a file, or the path of a file beside the program.
    """
    if source == "arguments":
        return " ".join(process.words())
    if source == "environment":
        return process.read("environ").replace("\0", "\n")
    if source.startswith("-"):
        paths = process.option_values(re.escape(source))
        if not paths:
            return ""
        return namespaces.read(process, paths[-1])
    program_folder = os.path.dirname(process.words()[0])
    return namespaces.read(process, os.path.join(program_folder, source))


def _shows(process: Process, clue: Clue) -> bool:
    """Say whether the process shows the clue. A clue without `in` applies to every process."""
    if "in" not in clue:
        return True
    return bool(re.search(clue["holds"], _text_of(process, clue["in"]), re.MULTILINE))


def _captures(process: Process, clue: Clue) -> List[str]:
    """Return the text of the pattern's last group, at each place where the clue matches."""
    matches = re.finditer(clue["holds"], _text_of(process, clue["in"]), re.MULTILINE)
    return [match.group(match.lastindex or 0) for match in matches]


def _last_capture(process: Process, clue: Optional[Clue]) -> str:
    if not clue:
        return ""
    captures = _captures(process, clue)
    if not captures:
        return ""
    return captures[-1]


def _meaning_of_clues(row: Row, process: Process) -> Optional[str]:
    """Return what the first clue that the process shows means, such as `open`."""
    for clue in row.get("clues", ()):
        if _shows(process, clue):
            return str(clue["means"])
    return None


def _service_ports(
    rule: Row,
    process: Process,
    listeners: Sequence[Listener],
    systemd_sockets: Set[str],
) -> Set[int]:
    """Return the ports that a row's `port` chooses.

    Numbers only choose among the process's own listeners, so no file can send a request elsewhere.
    """
    own = {listener.port for listener in listeners}
    if "besides" in rule:
        own -= _service_ports(rule["besides"], process, listeners, systemd_sockets)
    choice = rule.get("choice")
    if choice in ("all", "any") or (choice == "sole" and len(own) == 1):
        return own

    configured = _configured_ports(rule, process)
    chosen = {port for port in own if str(port) in configured}
    if not chosen:
        chosen = own & {int(port) for port in rule.get("default", ())}
    if rule.get("activated") == "yes":
        for listener in listeners:
            if listener.inode in systemd_sockets:
                chosen.add(listener.port)
    return chosen


def _configured_ports(rule: Row, process: Process) -> List[str]:
    """Return the port numbers that the process's options and files give."""
    numbers = []
    for option in rule.get("options", ()):
        for value in process.option_values(re.escape(option)):
            numbers += _PORT_IN_VALUE.findall(value)
    for clue in rule.get("read", ()):
        numbers += _captures(process, clue)
    return numbers


def _question(row: Row, process: Process) -> Optional[request.Question]:
    """Return the request for this service, or None if the row has none."""
    if "get" in row:
        prefix = _last_capture(process, row.get("prefix"))
        host = _last_capture(process, row.get("host"))
        text = request.http_get(row["get"], prefix, host)
    elif "send" in row:
        text = row["send"]
    else:
        return None
    needs_tls = "tls" in row and _shows(process, row["tls"])
    from_outside = row.get("outside") == "yes"
    return request.Question(text, row["answers"], needs_tls, from_outside)
