"""A listener that was identified as a known service, and that may be open."""

from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

from .processes import Process
from .request import Question
from .sockets import Listener


class Candidate(NamedTuple):
    """One port of a service, with the question to send to it or with what is already known."""

    service: str
    process: Process
    listeners: Sequence[Listener]  # on one port, the widest first
    notes: Sequence[str]
    question: Optional[Question] = None
    means: Optional[str] = None  # what is known without asking, such as `open`
    is_guess: bool = False  # one of several ports, of which not all speak the service's protocol


def group_by_port(listeners: Sequence[Listener]) -> List[List[Listener]]:
    """Group the listeners that are on the same port of the same network namespace.

    The first listener names the finding, so the order must not change when the server restarts.
    """
    groups: Dict[Tuple[str, object], List[Listener]] = {}
    for listener in sorted(listeners, key=_widest_first):
        port_or_path = listener.port or listener.address
        groups.setdefault((listener.resident.namespace, port_or_path), []).append(listener)
    return list(groups.values())


def _widest_first(listener: Listener) -> Tuple[bool, bool, str, int]:
    """Sort listeners beyond loopback first, then IPv4 before IPv6, then by address and port."""
    return (not listener.is_wide, ":" in listener.address, listener.address, listener.port)
