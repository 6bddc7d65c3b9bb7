import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

import gpupolicy
from gpupolicy import audit
from gpupolicy.cli import main
from gpupolicy.collector.request import request_for

TODAY = date(2026, 12, 25)
ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the corpus and the simulator are not beside the checkout"
)
WORST_FIRST = ("fail", "warn", "unknown", "pass", "skipped")
# Tools that `--version` and exit code 0 cannot test: the arguments, and what a working one prints (None: it exits 0).
TRIALS = {
    "cosign": (["version"], None),
    "false": ([], r"\A\Z"),
    "ip": (["-V"], None),
    "kubectl": (["version", "--client"], None),
    "openssl": (["version"], None),
    "pdftohtml": (["-v"], "^pdftohtml version"),
    "python3.6": (["-c", "import sys; print(sys.version)"], r"^3\.6\."),
    "scontrol": (["--version"], r"^slurm|^scontrol: (error|fatal)"),
    "sleep": (["0"], None),
    "slurmctld": (["-V"], None),
    "srun": (["--version"], r"^slurm|^srun: (error|fatal)"),
    "ssh": (["-V"], None),
    "ssh-keygen": (["-?"], r"^usage: ssh-keygen"),
    "sshd": (["-?"], r"^usage: sshd"),
}


def policy(text="version: 1"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "test.yaml")
        path.write_text(text)
        return gpupolicy.load_policy(path)


def judge(snapshot, loaded, **options):
    """The one host's report."""
    host = gpupolicy.evaluate([snapshot], [loaded], **{"as_of": TODAY, **options}).hosts[0]
    assert not [result.message for result in host.results if "which is a bug" in result.message]
    return host


def audited(node, text="version: 1", **options):
    loaded = policy(text)
    host = judge(node.snapshot(**request_for([loaded])), loaded, **options)
    assert host.error is None
    return host


def results(host, rule):
    return [result for result in host.results if result.rule == rule]


def worst(host, rule):
    return min(results(host, rule), key=lambda result: WORST_FIRST.index(result.status))


def facts_of(node):
    return audit.read_facts(node.snapshot())


def invoke(*arguments, cwd=None, env=None, input=None):
    """Run a command in this process, and return what `cli` would. `env` is added to the environment."""
    words = [str(argument) for argument in arguments]
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    folder = os.getcwd()
    os.chdir(cwd or folder)
    try:
        result = CliRunner().invoke(main, words, input, env, catch_exceptions=False, prog_name="gpupolicy")
    finally:
        os.chdir(folder)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return subprocess.CompletedProcess(words, result.exit_code, result.stdout, result.stderr)


def cli(*arguments, **options):
    """Run a command in a new interpreter. That is slow: use `invoke` unless signals, pipes or workers matter."""
    command = [sys.executable, "-m", "gpupolicy", *map(str, arguments)]
    return subprocess.run(command, text=True, check=False, **{"capture_output": True, **options})


def lacking(what):
    """In CI a missing tool is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def works(path):
    """Says whether a program runs. A version manager's shim can be on the PATH and have no program behind it."""
    name = Path(path).name
    arguments, expected = TRIALS.get(name, (["--version"], None))
    try:
        run = subprocess.run(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"SLURM_CONF": os.devnull},  # without it, Slurm asks DNS for a controller
            timeout=60,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    if expected is None:
        return run.returncode == 0
    return bool(re.search(expected, run.stdout.decode(errors="replace"), re.MULTILINE))


@functools.cache
def _working_tool(tool, search_path):
    candidates = []
    if tool.startswith(("python3.6", "kube", "etcd", "cosign", "geckodriver")):
        candidates += map(str, ROOT.glob(f".tools/*/bin/{tool}"))
    for folder in [*search_path.split(os.pathsep), "/usr/sbin", "/sbin"]:
        candidates.append(shutil.which(tool, path=folder))
    return next((path for path in candidates if path and works(path)), None)


def require(tool):
    """Returns the path of the first copy of a tool that works. Those that `.ci/run` puts under .tools come first."""
    return _working_tool(tool, os.environ["PATH"]) or lacking(f"a working {tool}")


def validator(name, closed=True):
    """A closed one also refuses a field that the schema does not name."""

    def close(part):
        return part | {"additionalProperties": False} if closed and "required" in part else part

    return jsonschema.Draft7Validator(json.loads((ROOT / f"schemas/{name}.schema.json").read_text(), object_hook=close))
