"""Twelve made-up weeks of the H100 hosts. Their snapshots go through the real audit and into a real history.

A new driver reaches the hosts in two waves. One board of gpu01 fails twice. The faults that the fleet has today begin
in the last weeks.
"""

from __future__ import annotations

import json
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

from gpupolicy import audit
from gpupolicy.demo import AS_OF, FOLDER
from gpupolicy.history.adding import add
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import saved_files

LAST_WEEK = 12
WEEK_BETWEEN_THE_WAVES = 4

# Each host's state from a week on. A state is `sound`, `today`, or the name of a snapshot in past/.
_STORY = {
    "gpu01": {1: "old-driver", 3: "sound", 6: "memory-error", 7: "sound", 9: "off-the-bus", 10: "today"},
    "gpu02": {1: "old-driver", 3: "sound", 11: "today"},
    "gpu03": {1: "old-driver", 3: "sound", 11: "today"},
    "gpu04": {1: "old-driver", 5: "sound", 12: "today"},
    "gpu05": {1: "old-driver", 5: "sound", 8: "today"},
    "gpu06": {1: "old-driver", 5: "sound", 10: "today"},
}
_MODEL_HOST = "gpu01"  # its snapshots stand for the earlier states of every host


def snapshots_of(week: int) -> list[Snapshot]:
    """Return the snapshot of each host in a week."""
    return [replace(_snapshot(host, _state(host, week)), collected_at=_time_of(week)) for host in _STORY]


def write_history(path: Path) -> None:
    """Add each week's audit to the history in a file. A host is judged once in each of its states."""
    policies = audit.load_policies([str(FOLDER / "policies/h100.yaml")])
    waivers = audit.load_waivers([str(FOLDER / "waivers.yaml")])
    audits = {}
    for host, states in _STORY.items():
        for state in set(states.values()):
            audits[host, state] = audit.evaluate([_snapshot(host, state)], policies, as_of=AS_OF, waivers=waivers)

    for week in range(1, LAST_WEEK + 1):
        reports = [audits[host, _state(host, week)] for host in _STORY]
        hosts = tuple(replace(report.hosts[0], collected_at=_time_of(week)) for report in reports)
        add(str(path), replace(reports[0], hosts=hosts))


def _time_of(week: int) -> str:
    """Return when a week's snapshots were collected. That is never in the future, which a history would refuse."""
    yesterday = datetime.now(timezone.utc).date() - timedelta(days=1)
    last_day = min(AS_OF, yesterday)
    return f"{last_day - timedelta(weeks=LAST_WEEK - week)}T06:00:00Z"


def _state(host: str, week: int) -> str:
    latest_change = max(changed for changed in _STORY[host] if changed <= week)
    return _STORY[host][latest_change]


def _snapshot(host: str, state: str) -> Snapshot:
    if state == "today":
        return _load(FOLDER / f"fleet/{host}.json.gz")
    if state == "sound":
        model = _load(FOLDER / f"fleet/{_MODEL_HOST}.json.gz")
    else:
        model = _load(FOLDER / f"past/{state}.json.gz")
    renamed = json.dumps(model.to_json()).replace(_MODEL_HOST, host)
    return Snapshot.from_json(json.loads(renamed))


def _load(path: Path) -> Snapshot:
    return saved_files.load(str(path))
