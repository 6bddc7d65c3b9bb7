"""The versions that a fleet runs, each beside the matrix rows that allow it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpupolicy.model.host_summary import Inventory, checked
from gpupolicy.model.policy import Policy, Row
from gpupolicy.model.report import HostReport, MatrixRow, VersionSpread
from gpupolicy.model.version import natural_order
from gpupolicy.rules import matrix_match

_ALWAYS = ("os", "kernel", "driver")


def matrix(policy: Policy) -> tuple[MatrixRow, ...]:
    return tuple(
        MatrixRow(row.name, {name: text for name, text, _, _ in matrix_match.demands(row)}) for row in policy.matrix
    )


def _columns(inventory: Inventory) -> dict[str, Sequence[str | None]]:
    system, driver = inventory["os"], inventory["driver"]
    return {
        "os": [system["id"] and f"{system['id']} {system['version'] or ''}".strip()],
        "kernel": [inventory["kernel"]["release"]],
        "driver": [driver["version"]],
        "driver_release": [driver["release"]],
        "module": [driver["flavour"]],
        "firmware": [gpu["firmware"] for gpu in inventory["gpus"]],
        "bios": [inventory["bios"]],
        "nic_firmware": [nic["firmware"] for nic in inventory["nics"] or ()],
        **inventory["runtime"],
    }


def _allows(row: Row, column: str, value: str) -> bool | None:
    """None when the row does not have the column."""
    try:
        return next((accepts(value) for name, _, accepts, _ in matrix_match.demands(row) if name == column), None)
    except ValueError:  # a node chooses its text
        return False


def spread(policy: Policy, hosts: Sequence[HostReport]) -> Iterator[VersionSpread]:
    demanded = [name for row in matrix(policy) for name in row.columns]
    found: dict[str, dict[str | None, list[str]]] = {}
    for host in hosts:
        if host.policy == policy.name and (inventory := checked(host.inventory)):
            for column, values in (dict.fromkeys(demanded, ()) | _columns(inventory)).items():
                for value in dict.fromkeys(values or [None]):
                    found.setdefault(column, {}).setdefault(value, []).append(host.host)
    for column in dict.fromkeys(name for name in (*_ALWAYS, *found) if name in found):
        if set(found[column]) == {None} and column not in demanded:
            continue
        for value, names in sorted(found[column].items(), key=lambda one: (-len(one[1]), natural_order(one[0] or ""))):
            fitting = (row.name for row in policy.matrix if _allows(row, column, value or "") is not False)
            allowed = tuple(fitting) if value and column in demanded else None
            is_golden = bool(value and _allows(policy.golden.as_row(), column, value))
            yield VersionSpread(policy.name, column, value, tuple(names), allowed, is_golden)
