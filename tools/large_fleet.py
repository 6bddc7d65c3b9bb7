"""A report of many hosts with varied faults, made from the demo's snapshots."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator
from dataclasses import replace

from gpupolicy import audit, demo, load_snapshot
from gpupolicy.model.report import Report
from gpupolicy.model.snapshot import Snapshot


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
    policies = audit.load_policies([str(demo.FOLDER / "policies/h100.yaml")])
    return audit.evaluate(_snapshots(count), policies, as_of=demo.AS_OF, label="demo")
