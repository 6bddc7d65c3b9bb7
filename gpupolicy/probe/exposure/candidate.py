"""A listener that was identified as a known service."""

from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

from .processes import Process
from .request import Question
from .sockets import Listener


class Candidate(NamedTuple):
    service: str
    process: Process
    listeners: Sequence[Listener]  # on one port, the widest first
    question: Optional[Question]
    means: Optional[str]  # what is known without asking
    notes: Sequence[str]
    is_guess: bool = False  # one of several ports, of which not all speak the service's protocol


def _widest_first(listener: Listener) -> Tuple[bool, bool, str, int]:
    """Sorts listeners beyond loopback first, then IPv4 before IPv6, then by address and port."""
    return (not listener.is_wide, ":" in listener.address, listener.address, listener.port)


def by_port(held: Sequence[Listener]) -> List[List[Listener]]:
    """Groups the listeners by port. The first one names the finding, so the order must not change with a restart."""
    groups: Dict[Tuple[str, object], List[Listener]] = {}
    for listener in sorted(held, key=_widest_first):
        groups.setdefault((listener.resident.namespace, listener.port or listener.address), []).append(listener)
    return list(groups.values())
