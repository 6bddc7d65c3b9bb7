"""Finds a column of hosts that has a name that we do not know.

If such a column were ignored, the rows of several hosts would count as the rows of one device.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from gpupolicy.energy.sources.power_log.errors import LogError
from gpupolicy.energy.sources.power_log.layout import Layout, rows_like_first
from gpupolicy.energy.sources.power_log.lines import Rows, column_values
from gpupolicy.energy.sources.power_log.quantities import is_quantity
from gpupolicy.energy.sources.power_log.rounds import steps_between

_NAME_OF_HOSTS = re.compile(r"host|node|server|machine|station|worker", re.IGNORECASE)
# The values of such a column may take turns even among the rows of one host.
_NAME_OF_SOMETHING_ELSE = re.compile(
    r"gpu|device|card|uuid|bus|mig|pid|proc|job|pod|container|namespace|user|phase|stat"
    r"|clocks|util|temp|memory|fan",
    re.IGNORECASE,
)


def refuse_unnamed_hosts(layout: Layout, unknown: Mapping[int, str]) -> None:
    """Raise LogError if an `unknown` column splits the rows into series that run at the same time."""
    rows = layout.table.rows
    suspects = dict(unknown)
    # A column `name` is taken for the model, but `gpu017` does not look like `NVIDIA H100`.
    model_column = layout.roles.get("model")
    if model_column is not None and not any(" " in row[model_column] for row in rows):
        suspects[model_column] = "name"

    device_rows = layout.rows_of_first_device()
    for index, name in suspects.items():
        if len(set(column_values(rows, index))) < 2:
            continue
        if _NAME_OF_SOMETHING_ELSE.search(name) and not _NAME_OF_HOSTS.search(name):
            continue
        if _splits_rows(layout, device_rows, index, name):
            raise LogError(
                f"has a column '{name[:60]}' that may name hosts or GPUs; "
                "name all columns with --columns: "
                "hostname or index for this column, or x to leave it out"
            )


def _splits_rows(layout: Layout, device_rows: Rows, index: int, name: str) -> bool:
    """Say whether a column shows that `device_rows`, which seem to be of one device, are of several."""
    are_numbers = all(is_quantity(cell) for cell in column_values(layout.table.rows, index))
    cells = [row[index] for row in device_rows]
    if layout.uuids:
        return not are_numbers and _splits_uuids(layout, index)
    if not are_numbers:
        return _takes_turns(cells) or _time_starts_again(layout, device_rows, index)

    if not layout.identity:  # then the rounds tell numbered GPUs apart
        return False
    if not _is_cycle(cells):
        return False
    first_round = device_rows[: len(set(cells))]
    draws = {row[layout.first_draw_column()] for row in first_round}
    if "instance" in name.lower() and len(draws) == 1:  # MIG instances repeat their device's power
        return False
    return _come_together(layout.moments(device_rows))


def _splits_uuids(layout: Layout, index: int) -> bool:
    """Say whether several UUIDs have one GPU index, and each has its own value in the column."""
    roles = layout.roles
    if "index" not in roles:
        return False
    place_columns = [roles[role] for role in ("host", "index") if role in roles]
    pairs = set()
    uuids = set()
    cells = set()
    for row in rows_like_first(layout.table.rows, place_columns):
        uuid = row[roles["uuid"]]
        pairs.add((uuid, row[index]))
        uuids.add(uuid)
        cells.add(row[index])
    return len(pairs) > 1 and len(pairs) == len(uuids) == len(cells)


def _takes_turns(cells: Sequence[str]) -> bool:
    """Say whether a few values keep coming back, as in a, b, a, b or a, a, b, b, a, a."""
    distinct_count = len(set(cells))
    run_count = 1 + sum(before != after for before, after in pairwise(cells))
    return distinct_count > 1 and run_count >= 2 * distinct_count and run_count >= len(cells) / 2


def _is_cycle(cells: Sequence[str]) -> bool:
    """Say whether values go as 1, 2, 3, 1, 2, 3. A few rows may be lost."""
    period = len(set(cells))
    compared_count = len(cells) - period
    if not 1 < period <= compared_count:
        return False
    repeat_count = sum(cells[index] == cells[index + period] for index in range(compared_count))
    return repeat_count >= 0.9 * compared_count


def _come_together(moments: Sequence[float]) -> bool:
    """Say whether many rows follow the row above them far sooner than the mean step."""
    steps = steps_between(moments)
    mean_s = sum(steps) / max(len(steps), 1)
    short_count = sum(step <= mean_s / 10 for step in steps)
    return short_count >= len(steps) / 3


def _time_starts_again(layout: Layout, rows: Rows, index: int) -> bool:
    """Say whether the time goes back at most of the places where the column changes."""
    change_count = 0
    back_count = 0
    for before, after in pairwise(rows):
        if before[index] != after[index]:
            change_count += 1
            moments = layout.moments([before, after])
            if len(moments) == 2 and moments[1] < moments[0]:
                back_count += 1
    return back_count > change_count / 2
