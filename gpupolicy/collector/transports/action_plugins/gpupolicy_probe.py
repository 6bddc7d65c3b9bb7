"""An Ansible action that pipes the probe into a host's Python, and saves the answer on the controller.

No module is sent, so the node's Python can be older than Ansible supports and nothing is written there. The answer
goes to a file, because ansible-runner silently empties a large result.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import resource
import shlex
import signal
import threading
import time
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase


def _end_children() -> None:
    """Stop this worker's child processes. Ansible leaves ssh running when a task is cut short."""
    for listing in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in listing.read_text().split():
                os.kill(int(child), signal.SIGTERM)


def _end_with(parent: int) -> None:
    """End this worker when its parent ends. It has a session of its own, so it would outlive a cancelled playbook."""
    while os.getppid() == parent:
        time.sleep(0.2)
    _end_children()
    os._exit(1)


class ActionModule(ActionBase):  # type: ignore[misc]
    """The action `gpupolicy_probe`. transports/ansible.py prepares the folder that GPUPOLICY_RUN names."""

    TRANSFERS_FILES = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        """Run the probe on the task's host, and save what came back in the folder `answers`."""
        folder = Path(os.environ["GPUPOLICY_RUN"])
        host = (task_vars or {})["inventory_hostname"]
        settings = json.loads((folder / "settings.json").read_text())
        # Ansible keeps all that a host prints in this worker's memory.
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, hard))
        threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
        try:
            answer = self._probe(folder, settings)
            if len(answer["stdout"]) + len(answer["stderr"]) > settings["limit"]:
                raise MemoryError
        except MemoryError:
            answer = {"trouble": f"it sent more than the limit of {settings['limit'] >> 20} MiB"}
        except AnsibleConnectionFailure as error:
            answer = {"stderr": str(error), "status": 255}
        except AnsibleError as error:
            answer = {"stderr": str(error), "status": None}
        finally:
            _end_children()
        path = folder / "answers" / hashlib.sha256(host.encode()).hexdigest()
        path.write_text(json.dumps({"host": host, "answer": answer}))
        path.rename(path.with_suffix(".json"))
        return {"changed": False}

    def _send(self, line: str, script: bytes) -> Any:
        try:
            return self._low_level_execute_command(line, in_data=script)
        except AnsibleConnectionFailure as error:
            # Ansible drops what ssh said when it ends during the sending. With nothing to send, the cause shows.
            if "Broken pipe" in str(error):
                again = self._low_level_execute_command(f"{{ {line}; }} </dev/null")
                if again["rc"]:
                    return again
            raise

    def _probe(self, folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
        python = self._task.args.get("python") or "auto"
        if python.startswith("auto"):
            line = settings["search"]
        else:
            line = f"exec {shlex.join(shlex.split(python))} -I -S -B -"
        become = self._connection.become
        needs_terminal = become and (become.require_tty or become.name == "su")
        result = None
        if not needs_terminal:
            result = self._send(line, (folder / "probe.py").read_bytes())
        if result is None or (become and result["rc"] and "tty" in result["stderr"]):
            # A terminal cannot carry the script, so a smaller one, without NVML, goes on the command line.
            small = shlex.quote((folder / "small.py").read_text())
            result = self._low_level_execute_command(f"printf %s {small} | {{ {line}; }}")
        return {"stdout": result["stdout"], "stderr": result["stderr"], "status": result["rc"]}
