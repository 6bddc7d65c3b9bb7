"""Reads several power logs as one history, and decides which host each file belongs to."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gpupolicy.energy import identity
from gpupolicy.energy.meter import Settings
from gpupolicy.energy.observed import Observation, ObservedHost
from gpupolicy.energy.sources.power_log.detect import find_layout
from gpupolicy.energy.sources.power_log.errors import LogError
from gpupolicy.energy.sources.power_log.lines import open_lines
from gpupolicy.energy.sources.power_log.reader import Reader
from gpupolicy.energy.sources.power_log.table import Options, find_table

_PREVIEW_LINES = 100
# The end of gpu017.csv.1, or of gpu017.log-20260714
_ROTATED_SUFFIX = re.compile(r"(?P<suffix>\.(?:csv|tsv|log|txt))[._-]\d[\d._-]*$", re.IGNORECASE)


class _Preview(NamedTuple):
    """What a log's first lines show."""

    start: float = math.inf  # the time of its first row
    uuids: frozenset[str] = frozenset()  # its devices, if it is the log of one host


def read(
    paths: Sequence[str],
    settings: Settings,
    columns: Sequence[str] | None = None,
    order: str | None = None,
    time_format: str | None = None,
    decimal_mark: str | None = None,
) -> Observation:
    """Return what the logs show.

    A file is one host, which is named after the file, unless the file has a column of hosts.
    """
    options = Options(columns, order, time_format, decimal_mark)
    paths = _without_repeats(paths)
    names = _host_names(paths)
    if len(paths) > 1:
        previews = {path: _preview(path, options) for path in paths}
    else:
        previews = {path: _Preview() for path in paths}

    # Logs of exactly the same devices are of one host, whatever their names. The oldest names it.
    reader = Reader(settings, options)
    host_by_uuids: dict[frozenset[str], str] = {}
    host_by_name: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: previews[path].start):
        name = names[path]
        uuids = previews[path].uuids
        if name not in host_by_name:
            host_by_name[name] = host_by_uuids.get(uuids, name)
        if uuids:
            host_by_uuids.setdefault(uuids, host_by_name[name])
        reader.read(path, host_by_name[name])

    hosts = reader.devices.hosts
    for name, host_name in host_by_name.items():
        if host_name in hosts:
            hosts[host_name].is_file = True
            if name != host_name:
                hosts[host_name].aliases += (name,)
    for host in hosts.values():
        _set_window(host, settings)
    observation = Observation(list(hosts.values()), has_zone=reader.has_zone, notes=reader.notes())
    return identity.resolve_duplicates(observation)


def _without_repeats(paths: Sequence[str]) -> list[str]:
    """Return each file once, under the first path that was given for it."""
    by_real_path: dict[Path, str] = {}
    for path in paths:
        by_real_path.setdefault(Path(path).resolve(), path)
    return list(by_real_path.values())


def _host_names(paths: Sequence[str]) -> dict[str, str]:
    """Return the name of each file's host.

    Rotated logs, such as gpu017.csv and gpu017.csv.1.gz, are of one host. Files of one name in
    different folders are not, so their hosts are named by the whole path.
    """
    unrotated = {}
    for path in paths:
        unrotated[path] = Path(_ROTATED_SUFFIX.sub(r"\g<suffix>", path.removesuffix(".gz")))
    stem_counts = Counter(log.stem for log in set(unrotated.values()))

    names = {}
    for path, log in unrotated.items():
        if stem_counts[log.stem] == 1:
            names[path] = log.stem
        else:
            names[path] = str(log)
    return names


def _preview(path: str, options: Options) -> _Preview:
    """Return when a log begins, and its devices, as far as its first lines show them."""
    if not Path(path).is_file():  # a pipe can be read only once
        return _Preview()
    with open_lines(path) as lines:
        table = find_table(list(islice(lines, _PREVIEW_LINES)), options)
    if not table.rows:
        return _Preview()
    try:
        layout = find_layout(table, options)
        start, _ = layout.moment(table.rows[0])
    except (LogError, ValueError):  # reading the log will report what is wrong
        return _Preview()
    if "host" in layout.roles:
        return _Preview(start)
    return _Preview(start, layout.uuids)


def _set_window(host: ObservedHost, settings: Settings) -> None:
    """Give a host's devices the window of that host's log, unless the user gave its edges."""
    start = settings.since
    if math.isinf(start):
        start = min(meter.first for meter in host.meters())
    end = settings.until
    if math.isinf(end):
        end = max(meter.last for meter in host.meters())
    for device in host.devices:
        device.window = (min(start, end), end)
