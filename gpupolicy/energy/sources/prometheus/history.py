"""A fleet's power history from Prometheus, a stretch of time at a time.

Raw samples are read where there are few enough. Beyond that the server thins them to one for each step, which keeps a
counter's total exact, and tells the steps that hold a reset or lack samples.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.energy import identity
from gpupolicy.energy.meter import MOST_W, Meter, Settings, longest_interval
from gpupolicy.energy.observed import Observation, ObservedDevice, ObservedHost
from gpupolicy.energy.sources.prometheus import exporters
from gpupolicy.energy.sources.prometheus.api import Server, TooMuchError, quoted
from gpupolicy.energy.sources.prometheus.exporters import Points
from gpupolicy.model.errors import InputError
from gpupolicy.model.units import pci_address

MOST_POINTS = 4_000_000  # of one metric, over the whole window
_POINTS_AT_ONCE = 200_000
_STEPS_AT_ONCE = 10_000  # the server refuses more than 11,000
_SCRAPE_S = 30  # assumed, for choosing between raw and thinned samples
_MARGIN_S = 3700  # so that the intervals across the window's edges are known
_ABOUT_SAMPLES = ("resets", "count", "fullest")
Key = tuple[str, str]


@dataclass
class _History:
    server: Server
    settings: Settings
    matchers: list[str]
    names: list[str] = field(default_factory=list)
    step: int = 0
    devices: dict[Key, ObservedDevice] = field(default_factory=dict)
    named: frozenset[str] = frozenset()  # the hosts that the user tells apart
    owners: dict[str, str] = field(default_factory=dict)  # for each host name, the one under which its devices count
    by_uuids: dict[frozenset[str], str] = field(default_factory=dict)
    serials: dict[Key, str] = field(default_factory=dict)  # the first that was seen at each index

    def selector(self, names: Sequence[str]) -> str:
        return "{" + ",".join([f"__name__=~{quoted('|'.join(names))}", *self.matchers]) + "}"

    def values(self, label: str, names: Sequence[str]) -> list[str]:
        query = {"match[]": self.selector(names), "start": self.settings.since, "end": self.settings.until}
        return [str(value) for value in self.server.ask(f"label/{label}/values", query) or ()]

    def _series(self, name: str, function: str, start: float, end: float) -> list[Any]:
        selector = self.selector([name])
        if not self.step:
            return list(
                self.server.ask("query", {"query": f"{selector}[{math.ceil(end - start) + 1}s]", "time": end})["result"]
            )
        outer, _, inner = function.rpartition(" ")
        reach = self.step + 2 * _SCRAPE_S * (inner == "resets")  # a reset may fall between two steps
        query = f"{outer or 'max'} by ({','.join(exporters.LABELS)}) ({inner}({selector}[{reach}s]))"
        return list(
            self.server.ask("query_range", {"query": query, "start": start, "end": end, "step": self.step})["result"]
        )

    def _device(self, key: Key, name: str, labels: Mapping[str, str]) -> ObservedDevice:
        if key not in self.devices:
            try:
                address = pci_address(labels.get("pci_bus_id", ""))
            except ValueError:
                address = None
            index, model = (
                exporters.label(labels, names) for names in (exporters.INDEX_LABELS, exporters.MODEL_LABELS)
            )
            meter = Meter(self.settings)
            meter.is_coarse = True  # an exporter repeats what it last read
            serial = exporters.serial_of(labels)
            uuid = exporters.label(labels, exporters.DEVICE_LABELS[:2]) or f"{serial} {index}" * (len(serial) >= 8)
            vendor = "nvidia" if name.startswith("DCGM") else "amd"
            title = address or (f"GPU {index}" if index else key[1])
            self.devices[key] = ObservedDevice(
                title, meter, uuid=identity.unique(uuid), address=address, vendor=vendor, model=model or None
            )
        return self.devices[key]

    def _own(self, series: Sequence[Mapping[str, str]]) -> None:
        """A new name with just the devices of another is that host again, as a second scraper or a pod names it."""
        uuids: dict[str, set[str]] = {}
        for labels in series:
            uuid = identity.unique(exporters.label(labels, exporters.DEVICE_LABELS[:2]))
            uuids.setdefault(exporters.host_of(labels), set()).update([uuid] if uuid else ())
        for host in (host for host in uuids if host not in self.owners):
            owner = self.by_uuids.setdefault(frozenset(uuids[host]), host) if uuids[host] else host
            is_apart = short(host) != short(owner) and {short(host), short(owner)} <= self.named
            self.owners[host] = host if is_apart else owner

    def _key(self, labels: Mapping[str, str], device: str) -> Key:
        host, serial = self.owners[exporters.host_of(labels)], exporters.serial_of(labels)
        is_another = serial and self.serials.setdefault((host, device), serial) != serial
        return host, f"{device} {serial}" if is_another else device

    def _fetch(self, start: float, end: float) -> dict[Key, dict[str, list[Points]]]:
        fetched = []
        for name, role, function in self._queries():
            metric = exporters.metric_of(name)
            assert metric
            for series in self._series(name, function, start, end):
                values = series["values"]
                if role in _ABOUT_SAMPLES:
                    points = [(float(moment), float(count)) for moment, count in values]
                else:
                    points = exporters.points_of(values, name, metric)
                fetched.append((name, role, series["metric"], points))
        self._own([labels for _, _, labels, _ in fetched])
        found: dict[Key, dict[str, list[Points]]] = {}
        for name, role, labels, points in fetched:
            if device := exporters.device_of(labels):
                self._device(key := self._key(labels, device), name, labels)
                if points:
                    found.setdefault(key, {}).setdefault(role, []).append(points)
        return found

    def _queries(self) -> Iterator[tuple[str, str, str]]:
        for name in self.names:
            role = getattr(exporters.metric_of(name), "role", "")
            yield name, role, {"energy": "last_over_time", "power": "avg_over_time"}.get(role, "max_over_time")
            if self.step and role == "energy":
                yield name, "resets", "resets"
            if self.step and role == "power":
                yield name, "peak", "max_over_time"
            if self.step and role in ("energy", "power"):
                yield name, "count", "sum count_over_time"
                yield name, "fullest", "count_over_time"

    def read(self, start: float, end: float, span: float) -> None:
        while start < end:
            stop = min(start + span, end)
            try:
                found = self._fetch(start, stop)
            except TooMuchError:
                if span <= 2 * max(self.step, _SCRAPE_S):
                    raise
                span = span // 2 // (self.step or 1) * (self.step or 1)
                continue
            for key, roles in found.items():
                self._feed(self.devices[key], {role: _joined(role, series) for role, series in roles.items()})
            start = stop

    def _thinned(self, meter: Meter, roles: Mapping[str, Points]) -> set[float]:
        """Tells the meter which steps are unsound, and gives those that lack samples."""
        fullest = roles.get("fullest", [])
        if not self.settings.max_gap_s:
            is_slow = sum(count == 1 for _, count in fullest) > max(
                2, len(fullest) / 2
            )  # scrapes are over a step apart
            meter.max_gap_s = max(1.5 * self.step, longest_interval(exporters.pace_of(fullest), 3) * is_slow)
        short_steps = set(exporters.short_steps(roles.get("count", []), fullest))
        meter.breaks |= {moment: "the counter was reset" for moment, count in roles.get("resets", ()) if count}
        meter.breaks |= dict.fromkeys(short_steps, "readings are missing")
        return short_steps

    def _feed(self, device: ObservedDevice, roles: Mapping[str, Points]) -> None:
        assert device.meter
        short_steps = self._thinned(device.meter, roles) if self.step else set()
        for moment, watts, joules, limit, load in exporters.readings(roles):
            # A step that lacks samples may end on an old count.
            device.meter.add(moment, watts, None if moment in short_steps else joules, limit, load)
        for moment, watts in roles.get("peak", roles.get("power", ())):
            if device.meter.tally.peak_w < watts <= MOST_W and self.settings.since < moment <= self.settings.until:
                device.meter.tally.peak_w = watts
        for role in ("default_w", "min_w", "max_w"):
            if role in roles and 0 < roles[role][-1][1] <= MOST_W:
                setattr(device, role, roles[role][-1][1])

    def only(self, hosts: Sequence[str]) -> None:
        """Leaves other hosts' series on the server, where one label names every host."""
        labels = {label: values for label in exporters.HOST_LABELS[:2] if (values := self.values(label, self.names))}
        if len(labels) == 1 and len(hosts) <= 200:
            ((label, values),) = labels.items()
            wanted = [value for value in values if short(value) in set(map(short, hosts))]
            pattern = "|".join(re.sub(r"[^\w-]", lambda found: f"\\x{{{ord(found[0]):x}}}", value) for value in wanted)
            self.matchers.append(f"{label}=~{quoted(pattern + '|')}")


def _joined(role: str, series: Sequence[Points]) -> Points:
    if role not in _ABOUT_SAMPLES:
        return exporters.joined(series)
    return list(dict(sorted(point for points in series for point in points)).items())  # the highest at each step


def short(host: str) -> str:
    """Without its domain."""
    return host if re.fullmatch(r"[\d.]+", host) else host.lower().partition(".")[0]


def _matcher(text: str) -> str:
    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name.strip(), re.ASCII):
        raise InputError(f"--label: '{text}' is not NAME=VALUE")
    return f"{name.strip()}={quoted(value)}"


def _hosts(history: _History) -> list[ObservedHost]:
    hosts: dict[str, ObservedHost] = {}
    for (host, _), device in history.devices.items():
        assert device.meter
        if device.meter.last == -math.inf and "MI250" in (device.model or ""):
            device.is_second_die = True
        elif (
            -math.inf < device.meter.last < history.settings.since
            or history.settings.until < device.meter.first < math.inf
        ):
            continue  # it was seen only in the margin
        hosts.setdefault(host, ObservedHost(host)).devices.append(device)
    for name, owner in history.owners.items():
        if name != owner and owner in hosts:
            hosts[owner].aliases += (name,)
    for uuids, owner in history.by_uuids.items():
        if (found := hosts.get(owner)) and any(short(alias) != short(owner) for alias in found.aliases):
            found.is_mixed = any(device.uuid not in uuids for device in found.devices)  # its boards may have moved
    return list(hosts.values())


def read(
    server: Server, settings: Settings, labels: Sequence[str] = (), hosts: Sequence[str] = (), step: float | None = None
) -> Observation:
    history = _History(server, settings, list(map(_matcher, labels)), named=frozenset(map(short, hosts)))
    try:
        known = history.values("__name__", [metric.pattern for metric in exporters.METRICS])
        history.names = [name for metric in exporters.METRICS for name in known if exporters.metric_of(name) is metric]
        if not history.names:
            return Observation(
                [],
                (settings.since, settings.until),
                notes=["The server has no power metric of DCGM's or AMD's exporter in this window."],
            )
        if hosts:
            history.only(hosts)
        count = sum(len(history.values(label, history.names)) for label in exporters.DEVICE_LABELS[:3])
        count = count or 8 * len(history.values("instance", history.names)) or 8
        pace = (settings.until - settings.since) * count / MOST_POINTS
        history.step = (
            math.ceil(step) if step is not None else 0 if pace <= _SCRAPE_S else 60 * max(2, math.ceil(pace / 60))
        )
        at_once = max(2, min(_POINTS_AT_ONCE // count, _STEPS_AT_ONCE if history.step else _POINTS_AT_ONCE))
        margin = 0 if history.step else _MARGIN_S
        history.read(
            settings.since - margin,
            settings.until + (history.step - 1 if history.step else margin),
            at_once * (history.step or _SCRAPE_S),
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{server.url}: its reply is not that of a Prometheus API: {error!r}"[:400]) from None
    notes = [f"Prometheus warns: {warning}" for warning in server.warnings]
    if history.step:
        notes.append(
            f"The server thinned the samples to one in {history.step} s. Shorter gaps may not show, a step with a "
            "reset or with missing samples is a gap, and the times at and above a cap rest on means over that step."
        )
    window = (settings.since, settings.until)
    return identity.settled(Observation(_hosts(history), window, notes=notes, is_partial=bool(server.warnings)))
