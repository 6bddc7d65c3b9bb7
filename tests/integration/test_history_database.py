"""A history's file: writers at once, kills, full disks, other files, and versions."""

import gzip
import json
import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from gpupolicy import InputError, demo
from gpupolicy.history import database, pruning, schema
from gpupolicy.history.adding import add
from tests.support.helpers import ROOT, invoke, validator
from tests.support.histories import audit_on, daily, day, filled, history_of
from tests.support.servers import inside

STORED = ROOT / "tests/data/stored"
NODE = demo.FOLDER / "fleet/gpu02.json.gz"
FORK = multiprocessing.get_context("fork")
COMMANDS = (
    ("history",),
    ("history", "--prune-before=2026-01-01"),
    ("history", "--forget=*"),
    ("audit", "--snapshots", NODE, "--history"),
)


def run_sql(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def test_writers_at_once_lose_nothing_even_while_the_file_is_made(tmp_path):
    reports = daily(*["narrow", "sound", "xid 48", "no log"] * 6)
    start = FORK.Barrier(4)

    def write(own):
        start.wait()
        filled(tmp_path / "shared.db", own)

    writers = [FORK.Process(target=write, args=[reports[number::4]]) for number in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 4
    assert history_of(tmp_path / "shared.db") == history_of(tmp_path / "alone.db", reports)


def is_killed_at(statement_number, work):
    """Run `work` in a process that dies at this statement of SQL. Its changes reach the file before their commit."""
    connect = sqlite3.connect
    statements = []

    def count(statement):
        statements.append(statement)
        if len(statements) == statement_number:
            os.kill(os.getpid(), signal.SIGKILL)

    def doomed_connection(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA cache_size = 1")
        connection.set_trace_callback(count)
        return connection

    def doomed():
        sqlite3.connect = doomed_connection
        work()

    process = FORK.Process(target=doomed)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def test_a_kill_during_a_write_leaves_the_history_as_it_was(tmp_path):
    reports = daily("narrow", "xid 48", "sound", "narrow")
    late = reports.pop(1)
    path = filled(tmp_path / "history.db", reports)
    before = history_of(path)
    content = Path(path).read_bytes()
    half_written = 0
    statement = 1
    while is_killed_at(statement, lambda: add(path, late)):
        half_written += Path(path).read_bytes() != content
        assert history_of(path) == before
        statement += 5
    assert half_written > 0
    assert run_sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert history_of(path) == history_of(tmp_path / "whole.db", [*reports, late])


@pytest.mark.parametrize("statement", [1, 6, 14, 30])
def test_a_kill_while_the_file_is_made_does_not_stop_the_next_audit(tmp_path, statement):
    path = str(tmp_path / "history.db")
    reports = daily("narrow")
    assert is_killed_at(statement, lambda: add(path, reports[0]))
    assert history_of(path, reports) == history_of(tmp_path / "whole.db", reports)


def test_a_kill_during_a_prune_prunes_all_or_nothing(tmp_path):
    path = filled(tmp_path / "history.db", daily("narrow", "sound", "xid 48", "xid 48"))
    before = history_of(path)
    assert is_killed_at(12, lambda: pruning.prune(path, day(4)))
    assert history_of(path) == before


def test_a_full_disk_keeps_the_history_and_the_report_is_still_written(tmp_path):
    before = history_of(tmp_path / "history.db", daily("narrow"))
    size = os.path.getsize(tmp_path / "history.db") + 8192
    script = f"""
        mkdir small; mount -t tmpfs -o size={size} tmpfs small; cp history.db small/
        gpupolicy audit --snapshots {NODE} --history small/history.db >out 2>err || echo $? >status
        cp -a small kept
    """
    inside("servers.sh", script, tmp_path, ())
    assert (tmp_path / "status").read_text() == "2\n"
    assert "disk is full\nThe audit was not added to the history." in (tmp_path / "err").read_text()
    assert "NON-COMPLIANT" in (tmp_path / "out").read_text()
    assert history_of(tmp_path / "kept/history.db") == before


def test_a_history_on_a_read_only_file_system_can_be_read(tmp_path):
    (tmp_path / "archive").mkdir()
    filled(tmp_path / "archive/history.db", daily("narrow"))
    script = "mount --bind -o ro archive archive; gpupolicy history archive/history.db >out"
    inside("servers.sh", script, tmp_path, ())
    assert "pcie.link" in (tmp_path / "out").read_text()


def test_a_writer_gives_up_when_the_lock_is_held_too_long(tmp_path, monkeypatch):
    path = filled(tmp_path / "history.db", daily("narrow"))
    monkeypatch.setattr(database, "LOCK_WAIT_S", 0)
    monkeypatch.setattr(database, "_BUSY_TIMEOUT_S", 0)
    with database.writing(path), pytest.raises(InputError, match="another command has been using it"):
        add(path, audit_on(2, "sound"))


def another_programs(path):
    run_sql(path, "PRAGMA journal_mode = WAL", "CREATE TABLE hosts (name)")


def newer(path):
    filled(path, daily("narrow"))
    run_sql(path, f"PRAGMA user_version = {len(schema.MIGRATIONS) + 1}")


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (another_programs, "is another program's SQLite database"),
        (newer, "upgrade gpupolicy"),
        (lambda path: path.write_text("version: 1\n"), "is not a history"),
        (lambda path: path.write_bytes(NODE.read_bytes()), "is not a history"),
    ],
)
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[-1])
def test_a_file_that_is_not_ours_or_is_newer_is_refused_untouched(tmp_path, make, says, command):
    path = tmp_path / "file.db"
    make(path)
    before = (path.read_bytes(), path.stat().st_mtime_ns, tmp_path.stat().st_mtime_ns)
    run = invoke(*command, path)
    assert (run.returncode, run.stdout) == (2, "")
    assert says in run.stderr
    assert (path.read_bytes(), path.stat().st_mtime_ns, tmp_path.stat().st_mtime_ns) == before


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[-1])
def test_a_history_that_was_cut_short_is_refused(tmp_path, command):
    path = filled(tmp_path / "history.db", daily("narrow", "sound"))
    os.truncate(path, os.path.getsize(path) // 2)
    run = invoke(*command, path)
    assert run.returncode == 2
    assert "the history cannot be used: database disk image is malformed" in run.stderr


def test_adding_an_audit_again_changes_no_byte(tmp_path):
    reports = daily("narrow", "unreachable", "sound")
    path = tmp_path / "history.db"
    filled(path, reports)
    before = path.read_bytes()
    filled(path, reports)
    assert path.read_bytes() == before


def unpacked(folder, tmp_path):
    path = tmp_path / "history.db"
    path.write_bytes(gzip.decompress((folder / "history.db.gz").read_bytes()))
    return path


@pytest.mark.parametrize("sample", sorted(STORED.glob("*/history.db.gz")), ids=lambda path: path.parent.name)
def test_the_history_of_an_earlier_release_opens_whole_and_goes_on(sample, tmp_path):
    """history.json is what that release made of it."""
    path = unpacked(sample.parent, tmp_path)
    stored = json.loads((sample.parent / "history.json").read_text())
    validator("history", closed=False).validate(stored)
    now = json.loads(invoke("history", path, "--host=*", "--format=json").stdout)
    for name in ("findings", "hosts", "timeline", "repeat_offenders"):
        assert stored[name]
        for old, new in zip(stored[name], now[name], strict=True):
            assert old.items() <= new.items()

    findings = history_of(path, [audit_on(30, "sound")], hosts=("gpu1",), rules=("pcie.link",)).findings
    assert [finding.state for finding in findings] == ["fixed"]
    new = filled(tmp_path / "new.db", daily("sound"))
    tables = "SELECT sql FROM sqlite_master ORDER BY name"
    assert run_sql(path, tables) == run_sql(new, tables)


def test_a_later_version_is_reached_by_its_step_and_keeps_the_history(tmp_path, monkeypatch):
    path = unpacked(STORED / "1-history", tmp_path)
    before = history_of(path)
    steps = [*schema.MIGRATIONS, ("ALTER TABLE hosts ADD COLUMN rack TEXT", "UPDATE hosts SET rack = 'r1'")]
    monkeypatch.setattr(database, "MIGRATIONS", steps)
    assert history_of(path) == before
    assert run_sql(path, "PRAGMA user_version") == [(len(steps),)]
    assert run_sql(path, "SELECT DISTINCT rack FROM hosts") == [("r1",)]


def test_a_step_that_fails_leaves_the_file_at_its_version(tmp_path, monkeypatch):
    path = unpacked(STORED / "1-history", tmp_path)
    before = history_of(path)
    monkeypatch.setattr(database, "MIGRATIONS", [*schema.MIGRATIONS, ("DELETE FROM findings", "DROP TABLE missing")])
    with pytest.raises(InputError, match="no such table"):
        history_of(path)
    monkeypatch.undo()
    assert history_of(path) == before


def test_the_manual_describes_every_table_and_column(tmp_path):
    page = (ROOT / "docs/history-database.md").read_text()
    path = filled(tmp_path / "history.db", daily("narrow"))
    assert f"version {len(schema.MIGRATIONS)}" in page
    for (table,) in run_sql(path, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        [row] = [line for line in page.splitlines() if line.startswith(f"| `{table}` |")]
        columns = [column[1] for column in run_sql(path, f"PRAGMA table_info({table})")]
        assert [name for name in columns if f"`{name}`" not in row] == []
    query = page.split("```sql")[1].split("```")[0]
    assert ("gpu1", "pcie.link") in [row[:2] for row in run_sql(path, query)]
