"""Finds a column of hosts under a name that we do not know. Without it, their rows would count as one device's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from gpupolicy.energy.sources.power_log import cells as log_cells
from gpupolicy.energy.sources.power_log.cells import LogError
from gpupolicy.energy.sources.power_log.columns import Rows, values

if TYPE_CHECKING:
    from gpupolicy.energy.sources.power_log.layout import Layout

_HOSTS = re.compile(r"host|node|server|machine|station|worker", re.IGNORECASE)
# Such a column may take turns among the rows of one host.
_NOT_HOSTS = re.compile(
    r"gpu|device|card|uuid|bus|mig|pid|proc|job|pod|container|namespace|user|phase|stat|clocks|util|temp|memory|fan",
    re.IGNORECASE,
)


def refuse_unnamed_hosts(layout: Layout, unknown: Mapping[int, str]) -> None:
    """Refuses a log in which one of the `unknown` columns parts the rows into series that run at the same time."""
    rows, names = layout.table.rows, dict(unknown)
    model = layout.roles.get("model")
    if model is not None and not any(" " in row[model] for row in rows):  # unlike `NVIDIA H100`
        names[model] = "name"
    own_rows = layout.rows_of_first_device()
    for index, name in names.items():
        if len(set(values(rows, index))) < 2 or (_NOT_HOSTS.search(name) and not _HOSTS.search(name)):
            continue
        if _parts_rows(layout, own_rows, index, name):
            raise LogError(
                f"has a column '{name[:60]}' that may name hosts or GPUs; name all columns with --columns: "
                "hostname or index for this one, or x to leave it out"
            )


def _parts_rows(layout: Layout, own_rows: Rows, index: int, name: str) -> bool:
    are_numbers = all(map(log_cells.split, values(layout.table.rows, index)))
    cells = [row[index] for row in own_rows]
    if layout.uuids:
        return not are_numbers and _parts_uuids(layout, index)
    if not are_numbers:
        return _takes_turns(cells) or _starts_again(layout, own_rows, index)
    if not layout.identity or not _is_cycle(cells):  # without an identity, the rounds tell numbered GPUs apart
        return False
    first_round = own_rows[: len(set(cells))]
    if "instance" in name.lower() and len({row[layout.first_draw()] for row in first_round}) == 1:
        return False  # MIG instances repeat their device's power
    return _come_together(layout.times(own_rows))


def _parts_uuids(layout: Layout, index: int) -> bool:
    """Says whether several UUIDs have one index, and each has its own value in a column."""
    roles, rows = layout.roles, layout.table.rows
    if "index" not in roles:
        return False
    place = [roles[role] for role in ("host", "index") if role in roles]
    pairs = {(row[roles["uuid"]], row[index]) for row in rows if all(row[at] == rows[0][at] for at in place)}
    return 1 < len(pairs) == len({uuid for uuid, _ in pairs}) == len({cell for _, cell in pairs})


def _takes_turns(cells: Sequence[str]) -> bool:
    """Says whether a few values keep coming back, as in a, b, a, b or a, a, b, b, a, a."""
    runs = 1 + sum(before != after for before, after in pairwise(cells))
    return runs >= 2 * len(set(cells)) > 2 and runs >= len(cells) / 2


def _is_cycle(cells: Sequence[str]) -> bool:
    """Says whether values go as 1, 2, 3, 1, 2, 3, with a few rows lost."""
    period = len(set(cells))
    repeats = [before == after for before, after in zip(cells, cells[period:], strict=False)]
    return 1 < period <= len(repeats) and sum(repeats) >= 0.9 * len(repeats)


def _come_together(times: Sequence[float]) -> bool:
    """Says whether many rows follow the one above far sooner than the mean step."""
    steps = [after - before for before, after in pairwise(times)]
    short_s = sum(steps) / max(len(steps), 1) / 10
    return sum(step <= short_s for step in steps) >= len(steps) / 3


def _starts_again(layout: Layout, rows: Rows, index: int) -> bool:
    """Says whether the time goes back at most of the places where a column changes."""
    changes = [layout.times(pair) for pair in pairwise(rows) if pair[0][index] != pair[1][index]]
    return sum(len(times) == 2 and times[1] < times[0] for times in changes) > len(changes) / 2
