"""Finds the parts of one host that were replaced or moved, by their serial numbers and UUIDs.

A part counts as swapped only if both sides recorded what it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gpupolicy.model.comparison import Swap
from gpupolicy.model.host_summary import GpuSummary, Inventory, chassis_serial, typed_summary
from gpupolicy.model.report import HostReport

_NAME_THEIR_HOST = ("nvidia-bug-report", "sosreport")


@dataclass(frozen=True)
class Machine:
    """What one side of a comparison knows of its host."""

    name: str
    inventory: Inventory
    kind: str  # live, image or capture
    origin: str | None


def swaps_between(old: HostReport, new: HostReport) -> list[Swap]:
    """Return the parts that changed between two audits of a host."""
    machines = []
    for host in (old, new):
        inventory = typed_summary(host.inventory)
        if not inventory:
            return []
        machines.append(Machine(host.host, inventory, host.kind, host.origin))
    return swaps(*machines)


def swaps(old: Machine, new: Machine) -> list[Swap]:
    """Return the chassis and the boards that changed. Two different hosts have none."""
    if not _is_one_host(old, new):
        return []
    found = []
    old_chassis = chassis_serial(old.inventory)
    new_chassis = chassis_serial(new.inventory)
    if old_chassis and new_chassis and old_chassis != new_chassis:
        note = "the server or its mainboard was replaced"
        found.append(Swap("chassis.serial", None, old_chassis, new_chassis, note))
    found += _board_swaps(_boards(old), _boards(new))
    return found


def names_its_host(kind: str, origin: str | None) -> bool:
    """Say whether evidence has its host's name. A vendor tool's saved output is called after its file."""
    return kind != "capture" or origin in _NAME_THEIR_HOST


def _is_one_host(old: Machine, new: Machine) -> bool:
    """Say whether both sides show the same host.

    A saved file may be named anything, so there a shared part counts too. A vendor tool's output has no host name.
    """
    if "capture" not in (old.kind, new.kind):
        return old.name == new.name
    names_are_hosts = all(names_its_host(side.kind, side.origin) for side in (old, new))
    if names_are_hosts and old.name == new.name:
        return True
    old_chassis = chassis_serial(old.inventory)
    new_chassis = chassis_serial(new.inventory)
    if old_chassis and new_chassis:
        return old_chassis == new_chassis
    old_boards = _boards(old)
    return any(_address_in(old_boards, board) for board in _boards(new).values())


def _boards(machine: Machine) -> dict[str, GpuSummary]:
    return {gpu["address"]: gpu for gpu in machine.inventory["gpus"] if gpu["address"]}


def _board_swaps(old: dict[str, GpuSummary], new: dict[str, GpuSummary]) -> Iterator[Swap]:
    # A board of another model can come up at another address than the board that it replaces.
    removed = [board for address, board in old.items() if address not in new and not _address_in(new, board)]
    for address, board in new.items():
        before = old.get(address)
        if before and _is_same_board(before, board):
            continue
        came_from = _address_in(old, board)
        if came_from and before:
            yield from _other_board(before, board, f"this board was at {came_from}")
        if came_from and (not before or _is_same_board(before, board) is None):
            name = board.get("serial") or board.get("uuid")
            yield Swap("gpus.address", name, came_from, address, "the board has another address")
        elif not came_from and before:
            yield from _other_board(before, board, "the board was replaced")
        elif not came_from and removed:
            before = removed.pop(0)
            yield from _other_board(before, board, f"the board replaces the one at {before['address']}")


def _other_board(old: GpuSummary, new: GpuSummary, note: str) -> Iterator[Swap]:
    """Yield one difference if the boards are known to differ. It is about the serial number, or else the UUID."""
    has_other_uuid = _agree(old, new, "uuid") is False
    if _agree(old, new, "serial") is False:
        if has_other_uuid:
            note += f"; the UUID was {old['uuid']} and is {new['uuid']}"
        yield Swap("gpus.serial", new["address"], old["serial"], new["serial"], note)
    elif has_other_uuid:
        yield Swap("gpus.uuid", new["address"], old["uuid"], new["uuid"], note)


def _address_in(boards: dict[str, GpuSummary], board: GpuSummary) -> str | None:
    """Return the address that a board has on the other side."""
    for address, other in boards.items():
        if _is_same_board(other, board):
            return address
    return None


def _is_same_board(old: GpuSummary, new: GpuSummary) -> bool | None:
    """Say whether two devices are one, or return None if that is not known. Two GPUs can share a serial number."""
    answers = {_agree(old, new, "serial"), _agree(old, new, "uuid")} - {None}
    if not answers:
        return None
    return all(answers)


def _agree(old: GpuSummary, new: GpuSummary, field: Literal["serial", "uuid"]) -> bool | None:
    """Say whether two devices have the same value, or return None if one has none."""
    old_value = old.get(field)
    new_value = new.get(field)
    if not old_value or not new_value:
        return None
    # amd-smi writes 0x7E1A where sysfs has 7e1a.
    return old_value.lower().removeprefix("0x").lstrip("0") == new_value.lower().removeprefix("0x").lstrip("0")
