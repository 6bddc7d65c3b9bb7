"""Runs a script among real servers, in namespaces of its own, and reads the audits that it made."""

import json
import shlex

from tests.support.helpers import ROOT, lacking, works
from tests.support.servers import inside

CERTIFICATE = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -keyout k.pem -out c.pem 2>/dev/null"
MOCK = ROOT / "tests/support/servers/mock_server.py"


def environment(name):
    """One of those that `.ci/run` installs."""
    folder = ROOT / ".tools" / name
    if not (folder / "installed").exists() or not works(folder / "bin/python"):
        lacking(f"`make .tools/{name}/installed`")
    return folder / "bin"


def run(script, folder, *tools):
    """The results of each `audit NAME`, by name."""
    inside("servers.sh", script, folder, ("ss", *tools))
    reports = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    return {name: report["hosts"][0]["results"] for name, report in reports.items() if "hosts" in report}


def verdicts(results, rule):
    return sorted(
        (r["status"], r["severity"] if r["status"] == "fail" else "", r["subject"] or "")
        for r in results
        if r["rule"] == rule
    )


def write(path, text):
    """A line of shell that writes a file."""
    return f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(text)} >{path}'
