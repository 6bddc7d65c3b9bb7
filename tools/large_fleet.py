"""Many hosts with varied faults, and their reports, made from the demo's snapshots."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace

from gpupolicy import audit, demo, load_snapshot, render
from gpupolicy.model.report import Report
from gpupolicy.model.snapshot import Snapshot

POLICY = str(demo.FOLDER / "policies/h100.yaml")
_AUDITED = 20  # one for each place in the cycle of `troubled_snapshots`
_GPU_FATAL_ERRORS = r'3:00.0/aer_dev_fatal": "Undefined 0\nTOTAL_ERR_FATAL'  # the address of each GPU ends so
# Each of these maps a text in a demo's snapshot to what replaces it.
_IDENTITY = {"CHASSIS-": "@MARK@-", "<serial>1652923": "<serial>@MARK@", "-444444444444": "-44444@MARK@"}
_OLD_DRIVER = {"580.178.04": "535.54.03"}
_BROKEN_GPUS = {
    "<dram_uncorrectable>0": "<dram_uncorrectable>@MARK@",
    "<dram_correctable>0": "<dram_correctable>@MARK@",
    "<remapped_row_pending>No": "<remapped_row_pending>Yes",
    "<clocks_event_reason_hw_thermal_slowdown>Not Active": "<clocks_event_reason_hw_thermal_slowdown>Active",
    "<current_power_limit>500.00": "<current_power_limit>700.00",
    f"{_GPU_FATAL_ERRORS} 0": f"{_GPU_FATAL_ERRORS} @MARK@",
}


def _snapshots(count: int) -> Iterator[Snapshot]:
    """Every host has readings of its own, so that the page cannot store one host for all."""
    chance = random.Random(count)
    texts = {path.name[:5]: json.dumps(load_snapshot(path).to_json()) for path in (demo.FOLDER / "fleet").glob("gpu*")}
    for number in range(1, count + 1):
        name = chance.choices(sorted(texts), [80, 3, 3, 2, 6, 6])[0]
        text = texts[name].replace("<gpu_temp>41 C", f"<gpu_temp>{chance.randint(30, 75)} C")
        text = text.replace('"pid": 102', f'"pid": {number + 1000}').replace(
            "900000000 kB", f"{chance.randint(2, 9) * 10**8} kB"
        )
        snapshot = replace(Snapshot.from_json(json.loads(text)), host=f"gpu{number:04}")
        if number % 150 == 0:
            snapshot = Snapshot(snapshot.host, error="unreachable: No route to host")
        yield snapshot


def report(count: int) -> Report:
    """Return the report of `count` hosts."""
    policies = audit.load_policies([POLICY])
    return audit.evaluate(_snapshots(count), policies, as_of=demo.AS_OF, label="demo")


def _mark(number: int) -> str:
    """Return the digits that are in a host's name, serial numbers and error counts, and in no other host's."""
    return str(7_100_000 + number)


def _marked_snapshot(name: str, faults: Mapping[str, str]) -> str:
    """Return the text of a demo's snapshot with these faults, and with @MARK@ where a host has digits of its own."""
    snapshot = replace(load_snapshot(demo.FOLDER / f"fleet/{name}.json.gz"), host="gpu@MARK@")
    text = json.dumps(snapshot.to_json())
    for old, new in _IDENTITY.items():
        text = text.replace(old, new)
    for old, new in faults.items():
        if old not in text:
            raise ValueError(f"the demo's {name} no longer has {old!r}")
        text = text.replace(old, new)
    return text


def troubled_snapshots(count: int, all_broken: bool = False) -> Iterator[tuple[str, str]]:
    """Yield the name and the snapshot's text of hosts with eight H100s, of which no two are equal.

    Of 20 hosts, 8 are healthy, 3 have a fault of the demo, 5 have an old driver, and 4 have that driver and
    fail several rules on every GPU. With `all_broken`, every host is of the last kind.
    """
    kinds = [_marked_snapshot("gpu01", {**_OLD_DRIVER, **_BROKEN_GPUS})] * 4
    if not all_broken:
        kinds += [_marked_snapshot("gpu01", _OLD_DRIVER)] * 5
        kinds += [_marked_snapshot(name, {}) for name in ("gpu02", "gpu04", "gpu05")]
        kinds += [_marked_snapshot("gpu01", {})] * 8
    chance = random.Random(count)
    for number in range(count):
        text = kinds[number % len(kinds)].replace("@MARK@", _mark(number))
        text = text.replace("<gpu_temp>41 C", f"<gpu_temp>{chance.randint(30, 75)} C")
        text = text.replace("900000000 kB", f"{chance.randint(2 * 10**8, 9 * 10**8)} kB")
        yield f"gpu{_mark(number)}", text


def troubled_report(count: int, all_broken: bool = False) -> Iterator[str]:
    """Yield the lines of a JSON report of those hosts. Only a few are audited, and the others are marked copies."""
    snapshots = [Snapshot.from_json(json.loads(text)) for _, text in troubled_snapshots(_AUDITED, all_broken)]
    audited = audit.evaluate(snapshots, audit.load_policies([POLICY]), as_of=demo.AS_OF, label="demo")
    lines = render(audited, "json").splitlines()
    first = lines.index('  "hosts": [') + 1
    yield from lines[:first]
    for number in range(count):
        model = number % _AUDITED
        line = lines[first + model].removesuffix(",").replace(_mark(model), _mark(number))
        if number < count - 1:
            line += ","
        yield line
    yield from lines[first + _AUDITED :]
