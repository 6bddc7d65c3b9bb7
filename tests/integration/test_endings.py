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
from tests.support.helpers import cli, invoke
from tests.support.nodes import Nvidia

AS_OF = ("--as-of", "2026-12-25")
FAULT_IN_PLACE = "the fault is in place"
# `patch` raises an error if the name does not exist, so a renamed function cannot go unnoticed.
DEFINE_REPLACE = """
from unittest.mock import patch
def replace(name, replacement):
    patch(name, replacement).start()
"""


def with_fault(fault, *arguments):
    """Run the command line after a few lines of Python that break a part of it with `replace`."""
    program = [
        DEFINE_REPLACE,
        textwrap.dedent(fault),
        f"import sys; print({FAULT_IN_PLACE!r}, file=sys.stderr, flush=True)",
        "from gpupolicy.cli import main; main()",
    ]
    command = [sys.executable, "-c", "\n".join(program), *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert FAULT_IN_PLACE in run.stderr, f"the fault could not be injected:\n{run.stderr}"
    return run


def raising(name, error):
    """Return a fault that makes a function raise this error."""
    return f"def broken(*_, **__): raise {error}\nreplace({name!r}, broken)"


@pytest.fixture(scope="module")
def healthy():
    return Nvidia().snapshot()


@pytest.fixture
def node(tmp_path, healthy):
    path = str(tmp_path / "node.json")
    snapshots.save_as(healthy, path)
    return path


class Fleet:
    """Three hosts behind a stand-in for ssh, read one at a time. While `hang` exists, n2 does not answer."""

    def __init__(self, folder, snapshot):
        self.folder = folder
        self.out = folder / "out"
        (folder / "answer").write_text(frame.encode(snapshot.to_json()))
        (folder / "ssh").write_text(
            f"#!/bin/sh\ncd {folder}; cat >/dev/null\n"
            'case "$*" in *" n2 "*) while [ -e hang ]; do touch hanging; sleep 0.1; done;; esac\ncat answer\n'
        )
        (folder / "ssh").chmod(0o755)
        (folder / "hosts.ini").write_text(f"[g]\nn1\nn2\nn3\n[g:vars]\nansible_ssh_executable={folder}/ssh\nrack=r1")
        self.source = ("-i", folder / "hosts.ini", "--transport", "ssh", "--forks", "1", "--timeout", "600")

    def hanging(self, *arguments, **options):
        """Start a command, and return its process once it has saved n1 and waits for n2."""
        (self.folder / "hang").touch()
        command = [sys.executable, "-m", "gpupolicy", *arguments, *self.source]
        process = subprocess.Popen(command, text=True, **{"stdout": subprocess.PIPE, **options})
        while process.poll() is None and not (self.folder / "hanging").exists():
            time.sleep(0.05)
        while process.poll() is None and (self.out / pending.FOLDER / "n1.json.gz").exists():
            time.sleep(0.05)
        return process

    def answer(self):
        """Let n2 answer."""
        (self.folder / "hang").unlink(missing_ok=True)

    def errors(self):
        """Return the error in the saved snapshot of each host."""
        return [gpupolicy.load_snapshot(self.out / f"n{number}.json.gz").error for number in (1, 2, 3)]


@pytest.fixture
def fleet(tmp_path, healthy):
    """The fleet, with a snapshot of each host from the night before."""
    found = Fleet(tmp_path, healthy)
    assert invoke("collect", "-o", found.out, *found.source).returncode == 0
    yield found
    found.answer()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_hosts_that_a_collect_did_not_reach_say_so(fleet, number):
    process = fleet.hanging("collect", "-o", fleet.out)
    process.send_signal(number)
    assert process.communicate()[0] == f"Read 1 of 3 hosts into {fleet.out}\n"
    assert process.returncode == 3
    assert fleet.errors() == [None, answers.INTERRUPTED, answers.INTERRUPTED]
    assert not (fleet.out / pending.FOLDER).exists()
    assert invoke("audit", "--snapshots", fleet.out, *AS_OF).returncode == 3


SIGNAL_TWICE = """
    import signal
    from gpupolicy.collector.pending import Collection
    save = Collection.save
    def save_and_signal(*arguments):
        Collection.save = save
        save(*arguments)
        signal.raise_signal(signal.{first})
        signal.raise_signal(signal.{second})
    replace("gpupolicy.collector.pending.Collection.save", save_and_signal)
"""


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [("SIGTERM", "SIGHUP", 3), ("SIGHUP", "SIGINT", 130)],
    ids=["one request to end", "Ctrl-C ends it at once"],
)
def test_unreached_hosts_say_so_after_a_second_signal(fleet, first, second, status):
    (fleet.folder / "hang").touch()
    fault = SIGNAL_TWICE.format(first=first, second=second)
    run = with_fault(fault, "collect", "-o", fleet.out, *fleet.source)
    assert run.returncode == status
    assert fleet.errors() == [None, answers.INTERRUPTED, answers.INTERRUPTED]


def test_unreached_hosts_say_so_when_the_terminal_has_gone(fleet):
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


@pytest.fixture
def killed(fleet):
    """The fleet after a collect was killed while it waited for n2. n3 has no earlier snapshot."""
    (fleet.out / "n3.json.gz").unlink()
    process = fleet.hanging("collect", "-o", fleet.out)
    process.kill()
    process.communicate()
    fleet.answer()
    return fleet


@pytest.mark.parametrize("hosts", [(), ("--hosts", "n[1-3]")])
def test_an_audit_knows_the_hosts_that_a_killed_collect_did_not_reach(killed, hosts):
    run = invoke("audit", "--snapshots", killed.out, "--format", "json", *AS_OF, *hosts)
    errors = [host["error"] for host in json.loads(run.stdout)["hosts"]]
    assert run.returncode == 3
    assert errors == [None, pending.UNFINISHED, pending.UNFINISHED]


def test_a_killed_collect_leaves_marks_until_the_next_one(killed):
    marked = pending.unfinished([str(killed.out)], [])
    assert [snapshot.host for snapshot in marked.values()] == ["n2", "n3"]
    assert {snapshot.rack for snapshot in marked.values()} == {"r1"}
    assert {snapshot.error for snapshot in marked.values()} == {pending.UNFINISHED}

    assert invoke("collect", "-o", killed.out, *killed.source).returncode == 0
    assert sorted(os.listdir(killed.out)) == ["n1.json.gz", "n2.json.gz", "n3.json.gz"]


def test_a_mark_is_found_when_it_is_empty_and_by_any_path(killed):
    (killed.out / pending.FOLDER / "n3.json.gz").write_text("")  # as a full disk leaves a mark
    marked = pending.unfinished([str(killed.out)], [])
    assert [snapshot.host for snapshot in marked.values()] == ["n2", "n3"]

    files = [str(killed.out / "n1.json.gz"), str(killed.out / "n2.json.gz")]
    assert list(pending.unfinished(files, files)) == files[1:]
    assert pending.unfinished([str(killed.folder)], files) == marked


def test_a_collect_that_is_refused_changes_nothing(fleet):
    with open(fleet.folder / "hosts.ini", "a") as file:
        file.write("\nansible_password=x")
    assert invoke("collect", "-o", fleet.out, *fleet.source).returncode == 2
    assert fleet.errors() == [None] * 3
    assert len(os.listdir(fleet.out)) == 3


def test_a_collect_that_crashes_keeps_no_old_snapshot(fleet):
    fault = raising("gpupolicy.storage.answers.snapshot_of", "KeyError")
    run = with_fault(fault, "collect", "-o", fleet.out, *fleet.source)
    assert run.returncode == 70
    assert fleet.errors() == [answers.INTERRUPTED] * 3


@pytest.mark.parametrize("error", ["KeyError('\\x1b')", "MemoryError", "EOFError", "BrokenPipeError(32, 'pipe')"])
def test_a_crash_is_no_verdict(node, error):
    run = with_fault(raising("gpupolicy.audit.evaluate", error), "audit", "--snapshots", node)
    assert run.returncode == 70
    assert run.stdout == ""
    assert "is a bug" in run.stderr
    assert "in broken" in run.stderr


def test_a_rule_that_runs_out_of_memory_is_no_verdict(node):
    run = with_fault(raising("gpupolicy.audit.engine._condense", "MemoryError"), "audit", "--snapshots", node)
    assert run.returncode == 70
    assert "ran out of memory" in run.stderr


def test_a_crash_in_a_thread_is_no_verdict(tmp_path, healthy):
    inventory = Fleet(tmp_path, healthy).folder / "hosts.ini"
    run = with_fault(raising("gpupolicy.collector.playbook.run", "KeyError"), "audit", "-i", inventory)
    assert run.returncode == 70
    assert "is a bug" in run.stderr


KILL_THE_FIRST_WORKER = """
    import os, signal, time
    def assess(snapshot, **_):
        if snapshot.path.endswith("/0.json"):
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(600)
    replace("gpupolicy.audit.assessment.assess_host", assess)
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
def test_a_killed_worker_is_no_verdict(tmp_path, healthy, also):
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


DISK_FULL = "standard output: cannot write: no space left on device\n"


@pytest.mark.parametrize(
    ("line", "status", "error"),
    [
        ("--help >&PIPE", 0, ""),
        ("--version >&PIPE", 0, ""),
        ("audit --help >&PIPE", 0, ""),
        ("explain >&PIPE", 0, ""),
        ("audit --no-such-option 2>&PIPE", 2, ""),
        ("validate missing.yaml 2>&PIPE", 2, ""),
        ("validate missing.yaml 2>/dev/full", 2, ""),
        ("--help >/dev/full", 2, DISK_FULL),
        ("AUDIT >/dev/full", 2, DISK_FULL),
        ("AUDIT --save json 2>/dev/full", 0, ""),
        ("AUDIT --save json >&- 2>&-", 0, ""),
    ],
)
def test_a_stream_that_cannot_be_written(node, tmp_path, closed_pipe, line, status, error):
    line = line.replace("PIPE", str(closed_pipe)).replace("AUDIT", f"audit --snapshots {node} {' '.join(AS_OF)}")
    command = ["bash", "-c", f"{sys.executable} -m gpupolicy {line}"]
    run = subprocess.run(command, pass_fds=[closed_pipe], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == status
    assert run.stderr == error


def test_an_audit_ends_on_a_signal_while_its_earlier_report_hangs(node, tmp_path):
    os.mkfifo(tmp_path / "earlier.json")
    command = [sys.executable, "-m", "gpupolicy", "audit", "--snapshots", node, "--previous", tmp_path / "earlier.json"]
    audit = subprocess.Popen(command, stdout=subprocess.PIPE)
    with open(tmp_path / "earlier.json", "w"):  # which returns when the audit has opened it
        audit.terminate()
        audit.communicate(timeout=60)  # which also waits for the process that reads the report
    assert audit.returncode == 128 + signal.SIGTERM
