"""Reads and writes saved evidence: snapshots, reports, archives and the files of other tools."""
