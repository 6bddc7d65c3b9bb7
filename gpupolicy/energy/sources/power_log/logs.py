"""Reads power logs in CSV, as nvidia-smi, dashboards and spreadsheets write them, and gives each file its host."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from gpupolicy.energy import identity
from gpupolicy.energy.meter import Settings
from gpupolicy.energy.observed import Observation
from gpupolicy.energy.sources.power_log import layout as log_layout
from gpupolicy.energy.sources.power_log import table as log_table
from gpupolicy.energy.sources.power_log.cells import LogError
from gpupolicy.energy.sources.power_log.reader import Reader

_PEEK_LINES = 100
_ROTATED = re.compile(r"(\.(?:csv|tsv|log|txt))[._-]\d[\d._-]*$", re.IGNORECASE)


def _peek(path: str, options: log_table.Options) -> tuple[float, frozenset[str]]:
    """Returns when a log begins, and its devices if it is one host's. A pipe can be read only once."""
    if not Path(path).is_file():
        return math.inf, frozenset()
    with log_table.open_lines(path) as lines:
        table = log_table.find_table(list(islice(lines, _PEEK_LINES)), options)
    if not table.rows:
        return math.inf, frozenset()
    try:
        layout = log_layout.of(table, options)
        moment = layout.moment(table.rows[0])[0]
    except (LogError, ValueError):  # reading it tells what is wrong
        return math.inf, frozenset()
    return moment, frozenset() if "host" in layout.roles else layout.uuids


def _names(files: Sequence[str]) -> dict[str, str]:
    """Each file's host. Rotated logs share theirs, and namesakes in different folders do not."""
    logs = {path: Path(_ROTATED.sub(r"\1", path.removesuffix(".gz"))) for path in files}
    stems = Counter(log.stem for log in set(logs.values()))
    return {path: log.stem if stems[log.stem] == 1 else str(log) for path, log in logs.items()}


def read(
    paths: Sequence[str],
    settings: Settings,
    columns: Sequence[str] | None = None,
    order: str | None = None,
    time_format: str | None = None,
    decimal_mark: str | None = None,
) -> Observation:
    """Returns what the logs show. A file is one host, named after it, unless it has a column of hosts."""
    options = log_table.Options(columns, order, time_format, decimal_mark)
    reader = Reader(settings, options)
    files = list({str(Path(path).resolve()): path for path in reversed(paths)}.values())[::-1]
    names, heads = _names(files), dict.fromkeys(files, (0.0, frozenset[str]()))
    if len(files) > 1:
        heads = {path: _peek(path, options) for path in files}
    by_uuids: dict[frozenset[str], str] = {}
    owners: dict[str, str] = {}  # logs of just the same devices are one host's, whatever their names
    for path in sorted(files, key=lambda path: heads[path][0]):
        name, uuids = names[path], heads[path][1]
        owner = owners.setdefault(name, by_uuids.get(uuids, name) if uuids else name)
        by_uuids.setdefault(uuids, owner)
        reader.read(path, owner)
    for name, owner in owners.items():
        if found := reader.hosts.get(owner):
            found.is_file = True
            if name != owner:
                found.aliases += (name,)
    for host in reader.hosts.values():  # each host's log has a window of its own
        meters = [device.meter for device in host.devices if device.meter]
        start = min(meter.first for meter in meters) if math.isinf(settings.since) else settings.since
        end = max(meter.last for meter in meters) if math.isinf(settings.until) else settings.until
        for device in host.devices:
            device.window = (min(start, end), end)
    return identity.settled(Observation(list(reader.hosts.values()), None, reader.has_zone, list(reader.notes)))
