"""Tells a service by a row of the service table, and which of its own ports to ask."""

import os
import re
from typing import Any, List, Mapping, Optional, Sequence, Set

from . import namespaces, request
from .candidate import Candidate, by_port
from .processes import Process
from .sockets import Listener

Row = Mapping[str, Any]


def _text(process: Process, source: str) -> str:
    """`arguments` or `environment`, an entry to a line; a file that an option names; or a file beside the program."""
    if source == "arguments":
        return " ".join(process.words())
    if source == "environment":
        return process.read("environ").replace("\0", "\n")
    if source.startswith("-"):
        return "".join(namespaces.read(process, path) for path in process.values(re.escape(source))[-1:])
    return namespaces.read(process, os.path.join(os.path.dirname(process.words()[0]), source))


def _shows(process: Process, clue: Mapping[str, str]) -> bool:
    return "in" not in clue or bool(re.search(clue["holds"], _text(process, clue["in"]), re.MULTILINE))


def _captured(process: Process, clue: Optional[Mapping[str, str]]) -> List[str]:
    """What the last group of the clue's pattern holds, at each place where it fits."""
    found = re.finditer(clue["holds"], _text(process, clue["in"]), re.MULTILINE) if clue else ()
    return [one.group(one.lastindex or 0) for one in found]


def _ports(port: Row, process: Process, held: Sequence[Listener], init: Set[str]) -> Set[int]:
    """Numbers only choose among the process's own listeners, so no file can send a request elsewhere."""
    own = {listener.port for listener in held}
    own -= _ports(port["besides"], process, held, init) if "besides" in port else set()
    if port.get("choice") in ("all", "any") or (port.get("choice") == "sole" and len(own) == 1):
        return own
    values = [value for option in port.get("options", ()) for value in process.values(re.escape(option))]
    numbers = [number for value in values for number in re.findall(r"(?:^|:)(\d{1,5})/?$", value)]
    numbers += [number for clue in port.get("read", ()) for number in _captured(process, clue)]
    chosen = {one for one in own if str(one) in numbers} or own & set(map(int, port.get("default", ())))
    return chosen | {one.port for one in held if port.get("activated") == "yes" and one.inode in init}


def _question(row: Row, process: Process) -> Optional[request.Question]:
    if "get" not in row and "send" not in row:
        return None
    prefix, host = ("".join(_captured(process, row.get(key))[-1:]) for key in ("prefix", "host"))
    text = request.get(row["get"], prefix, host) if "get" in row else row["send"]
    tls = True if "tls" in row and _shows(process, row["tls"]) else None
    return request.Question(text, row["answers"], tls, row.get("outside") == "yes")


def identify(
    row: Row, holder: Process, parent: Optional[Process], held: Sequence[Listener], init: Set[str]
) -> List[Candidate]:
    held = [listener for listener in held if listener.port]
    is_spawned = row.get("children") == "yes" and holder.runs(r"-c from multiprocessing\..*")
    process = parent if parent and is_spawned else holder
    if not held or not process.runs(row["process"]) or not _shows(process, row.get("only_if", {})):
        return []
    ports = _ports(row["port"], process, held, init)
    notes = ["worse"] if "worse" in row and _shows(process, row["worse"]) else []
    groups = by_port([listener for listener in held if listener.port in ports])
    if not groups:
        lost = row["port"].get("optional") != "yes"
        return [Candidate(row["name"], holder, group, None, "unplaced", notes) for group in by_port(held)[:lost]]
    means = next((clue["means"] for clue in row.get("clues", ()) if _shows(process, clue)), None)
    question = None if means else _question(row, process)
    return [
        Candidate(
            row["name"],
            holder,
            group,
            question,
            means or (None if question else "undecided"),
            notes,
            row["port"].get("choice") == "any",
        )
        if group[0].is_wide or row.get("loopback", "pass") != "pass"
        else Candidate(row["name"], holder, group, None, "loopback", notes)
        for group in (groups if question else groups[:1])
    ]
