"""A signal, a closed pipe or a crash must not look like a verdict, or leave an old snapshot as current."""

import json
import os
import pty
import signal
import subprocess
import sys
import textwrap
import time

import pytest

import gpupolicy
from gpupolicy.collector import pending
from gpupolicy.probe import frame
from gpupolicy.storage import answers, snapshots
from tests.support.helpers import cli
from tests.support.nodes import Nvidia

AS_OF = ("--as-of", "2026-12-25")


@pytest.fixture(scope="module")
def healthy():
    return Nvidia().snapshot()


@pytest.fixture
def node(tmp_path, healthy):
    snapshots.save_as(healthy, path := str(tmp_path / "node.json"))
    return path


class Fleet:
    """Three hosts behind a stand-in for ssh, read one at a time. While `hang` exists, n2 does not answer."""

    def __init__(self, folder, snapshot):
        self.folder, self.out = folder, folder / "out"
        (folder / "answer").write_text(frame.encode(snapshot.to_json()))
        (folder / "ssh").write_text(
            f"#!/bin/sh\ncd {folder}; cat >/dev/null\n"
            'case "$*" in *" n2 "*) while [ -e hang ]; do touch hanging; sleep 0.1; done;; esac\ncat answer\n'
        )
        (folder / "ssh").chmod(0o755)
        (folder / "hosts.ini").write_text(f"[g]\nn1\nn2\nn3\n[g:vars]\nansible_ssh_executable={folder}/ssh\nrack=r1")
        self.source = ("-i", folder / "hosts.ini", "--transport", "ssh", "--forks", "1", "--timeout", "600")

    def hanging(self, *arguments, **options):
        """Starts a command, and returns once it waits for n2."""
        (self.folder / "hang").touch()
        command = [sys.executable, "-m", "gpupolicy", *arguments, *self.source]
        process = subprocess.Popen(command, text=True, **{"stdout": subprocess.PIPE, **options})
        while process.poll() is None and not (self.folder / "hanging").exists():
            time.sleep(0.05)
        while process.poll() is None and (self.out / pending.FOLDER / "n1.json.gz").exists():
            time.sleep(0.05)
        return process

    def answer(self):
        (self.folder / "hang").unlink(missing_ok=True)

    def errors(self):
        return [gpupolicy.load_snapshot(self.out / f"n{number}.json.gz").error for number in (1, 2, 3)]


@pytest.fixture
def fleet(tmp_path, healthy):
    """With a snapshot of each host from the night before."""
    found = Fleet(tmp_path, healthy)
    assert cli("collect", "-o", found.out, *found.source).returncode == 0
    yield found
    found.answer()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_hosts_that_a_collect_did_not_reach_say_so(fleet, number):
    process = fleet.hanging("collect", "-o", fleet.out)
    process.send_signal(number)
    assert process.communicate()[0] == (f"Read 1 of 3 hosts into {fleet.out}\n")
    assert process.returncode == 3
    assert fleet.errors() == [None, answers.INTERRUPTED, answers.INTERRUPTED]
    assert not (fleet.out / pending.FOLDER).exists()
    assert cli("audit", "--snapshots", fleet.out, *AS_OF).returncode == 3


@pytest.mark.parametrize("numbers", [(signal.SIGTERM, signal.SIGHUP), (signal.SIGHUP, signal.SIGINT)])
def test_so_they_do_after_a_second_signal(fleet, numbers):
    process = fleet.hanging("collect", "-o", fleet.out)
    for number in numbers:
        process.send_signal(number)
    process.communicate(timeout=120)
    assert process.returncode in (3, 128 + numbers[1])  # by how far the command had come
    assert fleet.errors() == [None, answers.INTERRUPTED, answers.INTERRUPTED]


def test_so_they_do_when_the_terminal_has_gone(fleet):
    terminal, device = pty.openpty()
    process = fleet.hanging("collect", "-o", fleet.out, stdout=device, stderr=device)
    os.close(terminal)
    os.close(device)
    process.send_signal(signal.SIGHUP)
    assert process.wait() == 3
    assert fleet.errors() == [None, answers.INTERRUPTED, answers.INTERRUPTED]


def test_under_nohup_a_hang_up_stops_nothing(fleet):
    process = fleet.hanging("collect", "-o", fleet.out, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    fleet.answer()
    process.communicate()
    assert process.returncode == 0
    assert fleet.errors() == [None] * 3


def test_an_audit_that_is_told_to_end_reports_what_it_has(fleet):
    process = fleet.hanging("audit", "--format", "json", *AS_OF)
    process.terminate()
    errors = {host["host"]: host["error"] for host in json.loads(process.communicate()[0])["hosts"]}
    assert process.returncode == 3
    assert errors["n2"] == answers.INTERRUPTED
    assert errors["n3"] == answers.INTERRUPTED


def test_a_killed_collect_leaves_marks_until_the_next_one(fleet):
    (fleet.out / "n3.json.gz").unlink()
    process = fleet.hanging("collect", "-o", fleet.out)
    process.kill()
    process.communicate()
    fleet.answer()
    for more in ((), ("--hosts", "n[1-3]")):
        run = cli("audit", "--snapshots", fleet.out, "--format", "json", *AS_OF, *more)
        errors = [host["error"] for host in json.loads(run.stdout)["hosts"]]
        assert run.returncode == 3
        assert errors == [None, pending.UNFINISHED, pending.UNFINISHED]
    marked = pending.unfinished([str(fleet.out)], [])
    assert [(one.host, one.rack, one.error) for one in marked.values()] == [
        (host, "r1", pending.UNFINISHED) for host in ("n2", "n3")
    ]
    (fleet.out / pending.FOLDER / "n3.json.gz").write_text("")  # as a full disk leaves a mark
    marked = pending.unfinished([str(fleet.out)], [])
    assert [one.host for one in marked.values()] == ["n2", "n3"]
    named = [str(fleet.out / "n1.json.gz"), str(fleet.out / "n2.json.gz")]
    assert list(pending.unfinished(named, named)) == named[1:]
    assert pending.unfinished([str(fleet.folder)], named) == marked
    assert cli("collect", "-o", fleet.out, *fleet.source).returncode == 0
    assert sorted(os.listdir(fleet.out)) == ["n1.json.gz", "n2.json.gz", "n3.json.gz"]


def test_a_collect_that_is_refused_changes_nothing(fleet):
    with open(fleet.folder / "hosts.ini", "a") as file:
        file.write("\nansible_password=x")
    assert cli("collect", "-o", fleet.out, *fleet.source).returncode == 2
    assert fleet.errors() == [None] * 3
    assert len(os.listdir(fleet.out)) == 3


def with_fault(fault, *arguments):
    """Runs the command line after a few lines of Python that break a part of it."""
    program = f"{textwrap.dedent(fault)}\nfrom gpupolicy.cli import main\nmain()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


def raising(module, function, error):
    return f"import {module}\ndef broken(*_, **__): raise {error}\n{module}.{function} = broken"


def test_a_collect_that_crashes_keeps_no_old_snapshot(fleet):
    fault = raising("gpupolicy.storage.answers", "snapshot_of", "KeyError")
    run = with_fault(fault, "collect", "-o", fleet.out, *fleet.source)
    assert run.returncode == 70
    assert fleet.errors() == [answers.INTERRUPTED] * 3


@pytest.mark.parametrize("error", ["KeyError('\\x1b')", "MemoryError", "EOFError", "BrokenPipeError(32, 'pipe')"])
def test_a_crash_is_no_verdict(node, error):
    run = with_fault(raising("gpupolicy.audit", "evaluate", error), "audit", "--snapshots", node)
    assert run.returncode == 70
    assert run.stdout == ""
    assert "is a bug" in run.stderr
    assert "in broken" in run.stderr


def test_nor_is_a_rule_that_runs_out_of_memory(node):
    run = with_fault(raising("gpupolicy.audit.engine", "_condense", "MemoryError"), "audit", "--snapshots", node)
    assert run.returncode == 70
    assert "ran out of memory" in run.stderr


def test_nor_is_a_crash_in_a_thread():
    run = with_fault(raising("gpupolicy.collector.playbook", "run", "KeyError"), "audit", "--hosts", "never-contacted")
    assert run.returncode == 70
    assert "is a bug" in run.stderr


KILL_THE_FIRST_WORKER = """
    import os, signal, time
    from gpupolicy import audit
    def assess(snapshot, **_):
        if snapshot.path.endswith("/0.json"):
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(600)
    audit.pipeline._assess = assess
"""
# A worker that has only just been forked can lose the signal in the same way.
IGNORE_SIGTERM = """
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
"""
# The main thread then learns of the death while the pool's thread is still marking the other batches as failed.
SLOW_DOWN_THE_POOL = """
    from concurrent.futures import Future
    set_exception = Future.set_exception
    def set_exception_slowly(future, error):
        set_exception(future, error)
        time.sleep(0.2)
    Future.set_exception = set_exception_slowly
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core has no pool")
@pytest.mark.parametrize("also", ["", IGNORE_SIGTERM, SLOW_DOWN_THE_POOL], ids=["alone", "lost-sigterm", "slow-pool"])
def test_nor_is_a_killed_worker(tmp_path, healthy, also):
    for number in range(80):
        snapshots.save_as(healthy, str(tmp_path / f"{number}.json"))
    run = with_fault(KILL_THE_FIRST_WORKER + also, "audit", "--snapshots", tmp_path, "--forks", "2")
    assert run.returncode == 70
    assert "worker process was killed" in run.stderr


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_every_file_is_saved_though_nobody_reads_the_output(node, tmp_path, closed_pipe):
    streams = {"capture_output": False, "stdout": closed_pipe, "stderr": closed_pipe}
    run = cli("audit", "--snapshots", node, *AS_OF, "--save", "json,html,csv", cwd=tmp_path, **streams)
    assert run.returncode == 0
    assert sorted(os.listdir(tmp_path / "reports")) == ["audit.csv", "audit.html", "audit.json"]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--help >&PIPE", 0),
        ("--version >&PIPE", 0),
        ("audit --help >&PIPE", 0),
        ("explain >&PIPE", 0),
        ("audit --no-such-option 2>&PIPE", 2),
        ("validate missing.yaml 2>&PIPE", 2),
        ("validate missing.yaml 2>/dev/full", 2),
        ("--help >/dev/full", 2),
        ("AUDIT >/dev/full", 2),
        ("AUDIT --save json 2>/dev/full", 0),
        ("AUDIT --save json >&- 2>&-", 0),
    ],
)
def test_a_stream_that_cannot_be_written(node, tmp_path, closed_pipe, line, status):
    line = line.replace("PIPE", str(closed_pipe)).replace("AUDIT", f"audit --snapshots {node} {' '.join(AS_OF)}")
    command = ["bash", "-c", f"{sys.executable} -m gpupolicy {line}"]
    run = subprocess.run(command, pass_fds=[closed_pipe], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == status
    assert run.stderr == ("standard output: cannot write: no space left on device\n" if " >/dev/full" in line else "")
