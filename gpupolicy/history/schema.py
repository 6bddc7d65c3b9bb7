"""The tables of a history, as the steps that lead from an empty file to today's version.

A released step never changes. To change the tables, add a step, and a stored sample in tests/data/stored.
Times are seconds since 1970, in UTC.
"""

from __future__ import annotations

APPLICATION_ID = int.from_bytes(b"GPUH", "big")

_VERSION_1 = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE hosts (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    # What the audits said. Each distinct value is stored once, for all hosts and all days.
    "CREATE TABLE documents (id INTEGER PRIMARY KEY, sha256 BLOB NOT NULL UNIQUE, json TEXT NOT NULL)",
    """CREATE TABLE results (
        id INTEGER PRIMARY KEY REFERENCES documents,
        rule TEXT NOT NULL,
        subject TEXT,
        status TEXT NOT NULL,
        severity TEXT NOT NULL,
        message TEXT NOT NULL,
        observed TEXT
    )""",
    """CREATE TABLE states (
        id INTEGER PRIMARY KEY,
        audit_id INTEGER NOT NULL REFERENCES documents,
        software_id INTEGER NOT NULL REFERENCES documents,
        devices_id INTEGER NOT NULL REFERENCES documents,
        checks_id INTEGER NOT NULL REFERENCES documents,
        result_ids TEXT NOT NULL,
        UNIQUE (devices_id, audit_id, software_id, checks_id, result_ids)
    )""",
    """CREATE TABLE observations (
        host_id INTEGER NOT NULL REFERENCES hosts,
        at INTEGER NOT NULL,
        state_id INTEGER NOT NULL REFERENCES states,
        counters_id INTEGER NOT NULL REFERENCES documents,
        PRIMARY KEY (host_id, at, state_id, counters_id)
    ) WITHOUT ROWID""",
    # What follows from the observations.
    """CREATE TABLE spans (
        host_id INTEGER NOT NULL REFERENCES hosts,
        first_at INTEGER NOT NULL,
        last_at INTEGER NOT NULL,
        state_ids TEXT NOT NULL,
        verdict TEXT NOT NULL,
        has_gap INTEGER NOT NULL,
        error TEXT,
        PRIMARY KEY (host_id, first_at)
    ) WITHOUT ROWID""",
    """CREATE TABLE findings (
        id INTEGER PRIMARY KEY,
        host_id INTEGER NOT NULL REFERENCES hosts,
        first_seen INTEGER NOT NULL,
        fixed_at INTEGER,
        serial TEXT
    )""",
    "CREATE INDEX findings_of_host ON findings (host_id, fixed_at)",
    """CREATE TABLE sightings (
        finding_id INTEGER NOT NULL REFERENCES findings,
        at INTEGER NOT NULL,
        position INTEGER NOT NULL,
        state_id INTEGER NOT NULL REFERENCES states,
        result_id INTEGER NOT NULL REFERENCES results,
        PRIMARY KEY (finding_id, at, position)
    ) WITHOUT ROWID""",
    """CREATE TABLE doubts (
        finding_id INTEGER NOT NULL REFERENCES findings,
        at INTEGER NOT NULL,
        why TEXT NOT NULL,
        PRIMARY KEY (finding_id, at)
    ) WITHOUT ROWID""",
    """CREATE TRIGGER delete_finding AFTER DELETE ON findings BEGIN
        DELETE FROM sightings WHERE finding_id = old.id;
        DELETE FROM doubts WHERE finding_id = old.id;
    END""",
)

MIGRATIONS = [_VERSION_1]  # the statements that lead to version 1, to version 2, and so on
