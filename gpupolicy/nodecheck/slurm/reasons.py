"""The drain reasons that the check writes, and who holds a node according to its state and reason.

A reason of ours is `gpupolicy: FAIL gpu.ecc 0000:23:00.0: ECC is disabled (held 5d0c1e)`. The digits are a checksum of
the rest, so a reason that somebody has edited is no longer ours.
"""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass
from typing import Literal, cast

from gpupolicy.rollout.slurm_nodes import Node, state_flags

# pending: drained for a moment, until it is clear whether the node fits the limit.
Kind = Literal["new", "held", "pending"]

LEFT_DOWN = "gpupolicy: no longer drained, but Slurm had set it DOWN"
_LONGEST_FINDING = 200
# What slurmctld sets as a reason, or appends to one after " : ", when a node is away.
_SLURMS_OWN = (
    "(?:Not responding|Node unexpectedly rebooted|ResumeTimeout reached|reboot (?:requested|issued|complete|timed out))"
)
_OUR_REASON = re.compile(rf"(([^()]*) \((new|held|pending) [0-9a-f]{{6}}\))((?: : {_SLURMS_OWN})*)")
_NOBODYS_REASON = re.compile(rf"(?:{_SLURMS_OWN}|{re.escape(LEFT_DOWN)})?(?: : {_SLURMS_OWN})*")


@dataclass(frozen=True)
class OurReason:
    """A reason that the check wrote."""

    kind: Kind
    finding: str
    is_extended: bool  # Slurm has appended to it, which also gave it a new time


def write(kind: Kind, finding: str) -> str:
    """Return the reason for a finding, in one line of characters that scontrol and sinfo leave as they are."""
    words = re.sub(r'[^ -~]|["|()@]', " ", finding).split()
    text = " ".join(words)[:_LONGEST_FINDING].strip()
    checksum = zlib.crc32(f"{kind} {text}".encode()) & 0xFFFFFF
    return f"{text} ({kind} {checksum:06x})"


def _read(reason: str) -> OurReason | None:
    found = _OUR_REASON.fullmatch(reason)
    if not found:
        return None
    written, finding, kind, appended = found.groups()
    ours = OurReason(cast(Kind, kind), finding, bool(appended))
    if write(ours.kind, finding) != written:
        return None
    return ours


def our_drain(node: Node) -> OurReason | None:
    """Return the reason of a node that the check has drained, or None for any other node."""
    if "DRAIN" not in state_flags(node):
        return None
    return _read(node.get("Reason", ""))


def is_held_by_another(node: Node) -> bool:
    """Say whether an administrator, a rollout or another tool keeps jobs off the node.

    A node that Slurm has set DOWN is not held: Slurm may return it to service as soon as slurmd registers. After
    `scontrol reboot` it does so whatever the reason is.
    """
    flags = state_flags(node)
    reason = node.get("Reason", "")
    if flags & {"FAIL", "FUTURE"} or node.get("NextState") == "DOWN":
        return True
    if _read(reason):
        return False
    if "DRAIN" in flags:
        return True
    if "DOWN" in flags and "REBOOT_ISSUED" not in flags:
        return not _NOBODYS_REASON.fullmatch(reason)
    return False
