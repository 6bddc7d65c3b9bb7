"""The parts of the lab's Kubernetes cluster. Tests use them through `tests.support.lab.cluster`."""

import subprocess
from pathlib import Path

FOLDER = Path(__file__).parent


def start_in_namespaces(command, folder, log_name, environment):
    """Start a script of this folder, and return its process and the id that it prints when it has set itself up."""
    with open(folder / log_name, "w") as log:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    with process.stdout:
        line = process.stdout.readline()
    if not line:
        process.stdin.close()
        raise RuntimeError(f"{command} ended with {process.wait()}:\n{(folder / log_name).read_text()}")
    return process, int(line)
