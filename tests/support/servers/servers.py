"""Runs a script among real servers, in namespaces of its own, and reads the audits that it made."""

import json
import shlex

from tests.support.helpers import ROOT, lacking, works
from tests.support.servers import inside

CERTIFICATE = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -keyout k.pem -out c.pem 2>/dev/null"
MOCK = ROOT / "tests/support/servers/mock_server.py"


def environment(name):
    """Return the bin folder of a Python environment that `.ci/run` installs under .tools."""
    folder = ROOT / ".tools" / name
    if not (folder / "installed").exists() or not works(folder / "bin/python"):
        lacking(f"`make .tools/{name}/installed`")
    return folder / "bin"


def run(script, folder, *tools):
    """Run a script with the helpers of servers.sh, and return the results of each `audit NAME` by name."""
    inside("servers.sh", script, folder, ("ss", *tools))
    results = {}
    for path in folder.glob("*.json"):
        report = json.loads(path.read_text())
        if "hosts" in report:
            results[path.stem] = report["hosts"][0]["results"]
    return results


def of_rule(results, rule):
    """Return one rule's results."""
    return [result for result in results if result["rule"] == rule]


def verdicts(results, rule):
    """Return the status, the severity and the subject of each result. Only a failure has a severity here."""
    found = []
    for result in of_rule(results, rule):
        severity = result["severity"] if result["status"] == "fail" else ""
        found.append((result["status"], severity, result["subject"] or ""))
    return sorted(found)


def write(path, text):
    """Return a line of shell that writes a file."""
    return f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(text)} >{path}'


def start_jupyter(command, setup="", environment_name="servers", wrapper=""):
    """Return lines of shell that run `setup`, start a Jupyter server, and wait until it is ready."""
    if "--allow-root" not in command:
        command += " --no-browser --allow-root"
    return (
        f"{setup}\n"
        f"PATH={environment(environment_name)}:$PATH {wrapper} {command} >jupyter.log 2>&1 &\n"
        "eventually grep -q 'Use Control-C' jupyter.log\n"
    )
