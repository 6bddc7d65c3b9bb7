"""Runs the probe through ansible-runner, so that become, vault and jump hosts behave as the site has set them."""

from __future__ import annotations

import json
import queue
import re
import tempfile
import threading
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from gpupolicy.collector import playbook
from gpupolicy.collector.inventory import ansible_program
from gpupolicy.collector.transports import payload
from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.storage.answers import OUTPUT_LIMIT, Answer

# Older versions of Ansible report a task's timeout only in their message.
_TIMEOUT_MESSAGE = re.compile(r"(?i)timed out after|expected time frame")


def run(fleet: Fleet) -> Iterator[tuple[str, Answer]]:
    """Run the probe on each host, and yield each host's name and answer as it arrives."""
    ansible_program("ansible-playbook")  # if it is missing, raise here and not in the thread
    failures: queue.SimpleQueue[tuple[str, Answer]] = queue.SimpleQueue()
    playbook_errors: list[str] = []

    def on_event(event: dict[str, Any]) -> None:
        if event["event"] in ("runner_on_failed", "runner_on_unreachable"):
            data = event["event_data"]
            failures.put((data["host"], _failure(data.get("res") or {}, fleet.seconds)))

    def run_playbook(job: playbook.Job) -> None:
        playbook_errors.extend(playbook.run(job, on_event))

    with tempfile.TemporaryDirectory(prefix="gpupolicy-") as folder_name:
        folder = Path(folder_name)
        _prepare(folder, fleet)
        names = [host.name for host in fleet.hosts]
        environment = {"GPUPOLICY_RUN": folder_name}
        job = playbook.Job(folder, fleet.inventories, names, fleet.forks, fleet.stop, (), environment)
        thread = threading.Thread(target=run_playbook, args=(job,))
        thread.start()
        try:
            is_running = True
            while is_running:
                thread.join(0.05)
                is_running = thread.is_alive()
                yield from _take_answers(folder)
                while not failures.empty():
                    yield failures.get()
        finally:
            if thread.is_alive():
                fleet.stop.set()
                thread.join()

    if playbook_errors and not fleet.stop.is_set():
        for host in fleet.hosts:  # only a host's first answer counts, so this reaches those that have none
            yield host.name, Answer(trouble=f"Ansible: {playbook_errors[-1]}")


def warm_up() -> None:
    """Import ansible-runner and pack the probe now. Both are slow, and `run` then finds them cached."""
    import_module("ansible_runner")
    payload.build({})
    payload.build({}, with_nvml=False)


def _prepare(folder: Path, fleet: Fleet) -> None:
    """Write the playbook, and the files that action_plugins/gpupolicy_probe.py reads."""
    task = {
        "gpupolicy_probe": {"python": "{{ ansible_python_interpreter | default('auto') }}"},
        "timeout": round(fleet.seconds),
    }
    play = {"hosts": "all", "gather_facts": False, "tasks": [task]}
    if fleet.become:
        play["become"] = True
    hosts = {"all": {"hosts": {host.name: None for host in fleet.hosts}}}
    settings = {"search": payload.shell_line(), "limit": OUTPUT_LIMIT}

    (folder / playbook.PLAYBOOK).write_text(json.dumps([play]))
    (folder / playbook.HOSTS).write_text(json.dumps(hosts))
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "probe.py").write_bytes(fleet.script or payload.build(fleet.request))
    (folder / "small.py").write_bytes(fleet.script or payload.build(fleet.request, with_nvml=False))
    (folder / "action_plugins").symlink_to(Path(__file__).with_name("action_plugins"))
    (folder / "answers").mkdir()


def _take_answers(folder: Path) -> Iterator[tuple[str, Answer]]:
    """Yield the answers that the action plugin has saved so far, and delete their files."""
    for path in folder.glob("answers/*.json"):
        saved = json.loads(path.read_text())
        path.unlink()
        yield saved["host"], Answer(**saved["answer"])


def _failure(result: Mapping[str, Any], timeout_s: float) -> Answer:
    """Return the answer for a host whose task failed or that Ansible could not reach."""
    message = str(result.get("msg"))
    if "timedout" in result or _TIMEOUT_MESSAGE.search(message):
        return Answer(trouble=f"it did not answer within {timeout_s:g} s")
    return Answer(trouble=f"Ansible: {message[:300]}")
