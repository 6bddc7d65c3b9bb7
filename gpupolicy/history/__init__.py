"""A SQLite file that remembers audits. docs/history-database.md describes its tables.

`adding.py` adds a report, `reading.py` answers a query, and `pruning.py` forgets. Import the one that you need:
a query must start quickly.
"""
