"""Through ansible-runner, so that become, vault and jump hosts behave as the site has them."""

from __future__ import annotations

import json
import queue
import re
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpupolicy.collector import playbook
from gpupolicy.collector.inventory import ansible_program
from gpupolicy.collector.transports import payload
from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.storage.answers import OUTPUT_LIMIT, Answer


def _prepare(folder: Path, fleet: Fleet) -> None:
    task = {
        "gpupolicy_probe": {"python": "{{ ansible_python_interpreter | default('auto') }}"},
        "timeout": round(fleet.seconds),
    }
    play = {"hosts": "all", "gather_facts": False, "tasks": [task], **({"become": True} if fleet.become else {})}
    (folder / playbook.PLAYBOOK).write_text(json.dumps([play]))
    (folder / "action_plugins").symlink_to(Path(__file__).with_name("action_plugins"))
    (folder / "probe.py").write_bytes(fleet.script or payload.build(fleet.request))
    (folder / "small.py").write_bytes(fleet.script or payload.build(fleet.request, with_nvml=False))
    (folder / "settings.json").write_text(json.dumps({"search": payload.shell_line(), "limit": OUTPUT_LIMIT}))
    (folder / playbook.HOSTS).write_text(
        json.dumps({"all": {"hosts": dict.fromkeys(host.name for host in fleet.hosts)}})
    )
    (folder / "answers").mkdir()


def run(fleet: Fleet) -> Iterator[tuple[str, Answer]]:
    failures: queue.SimpleQueue[tuple[str, Answer]] = queue.SimpleQueue()
    complaints: list[str] = []

    def on_event(event: dict[str, Any]) -> None:
        data = event.get("event_data", {})
        if event["event"] in ("runner_on_failed", "runner_on_unreachable"):
            result = data.get("res") or {}
            slow = "timedout" in result or re.search(r"(?i)timed out after|expected time frame", str(result.get("msg")))
            trouble = (
                f"it did not answer within {fleet.seconds:g} s" if slow else f"Ansible: {str(result.get('msg'))[:300]}"
            )
            failures.put((data["host"], Answer(trouble=trouble)))

    ansible_program("ansible-playbook")  # its absence is told here, and not in the thread
    with tempfile.TemporaryDirectory(prefix="gpupolicy-") as name:
        folder = Path(name)
        _prepare(folder, fleet)
        names = [host.name for host in fleet.hosts]
        job = playbook.Job(folder, fleet.inventories, names, fleet.forks, fleet.stop, (), {"GPUPOLICY_RUN": name})
        thread = threading.Thread(target=lambda: complaints.extend(playbook.run(job, on_event)))
        thread.start()
        try:
            running = True
            while running:
                thread.join(0.05)
                running = thread.is_alive()
                for path in folder.glob("answers/*.json"):
                    saved = json.loads(path.read_text())
                    path.unlink()
                    yield saved["host"], Answer(**saved["answer"])
                while not failures.empty():
                    yield failures.get()
        finally:
            if thread.is_alive():
                fleet.stop.set()
                thread.join()
    if complaints and not fleet.stop.is_set():  # for the hosts that it never got to
        yield from ((host.name, Answer(trouble=f"Ansible: {complaints[-1]}")) for host in fleet.hosts)
