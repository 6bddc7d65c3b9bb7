"""Tells the user what an import read, and what it could not read."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from gpupolicy.csaf.importer import Import
from gpupolicy.csaf.rows import Row

_LONGEST_QUOTE = 100
_WIDTH = 100


def lines(imported: Import, is_day_stated: bool) -> Iterator[str]:
    """Yield the summary. The counts and the day come last, where they stay on the screen."""
    yield from _unread_lines(imported)
    yield from _unscored_lines(imported)
    files = imported.files
    for heading, problems in (
        ("Files of other publishers", files.other_publishers),
        ("Files not read", files.not_read),
    ):
        if problems:
            yield f"{heading}:"
            yield from (f"  {problem}" for problem in problems)
            yield ""

    cves: set[str] = set()
    unread_rows = 0
    for bulletin in imported.bulletins:
        for row in bulletin.rows:
            cves.update(row.cves)
            unread_rows += bool(row.unread)
    yield f"Imported:  bulletins {len(imported.bulletins)}, CVEs {len(cves)}, unread rows {unread_rows}"
    yield (
        f"Left out:  bulletins of other products {imported.other_products}, JSON files that are not CSAF "
        f"{files.not_csaf}, files not read {len(files.not_read) + len(files.other_publishers)}"
    )
    yield from _coverage_lines(imported, is_day_stated)


def _coverage_lines(imported: Import, is_day_stated: bool) -> Iterator[str]:
    if is_day_stated:
        yield f"Covers:    bulletins up to {imported.as_of}, as --covers-until states"
    else:
        yield f"Covers:    bulletins up to {imported.as_of}"
    if not imported.why_not_whole:
        return
    note = f"This is not a whole copy: {imported.why_not_whole}."
    if not is_day_stated:
        note += " So the day is no later than that of the shipped table. To state another, give --covers-until."
    yield from textwrap.wrap(note, _WIDTH, initial_indent=" " * 11, subsequent_indent=" " * 11)


def _unread_lines(imported: Import) -> Iterator[str]:
    listed: list[str] = []
    for bulletin in imported.bulletins:
        for row in bulletin.rows:
            if row.unread:
                listed += _row_lines(bulletin.id, row)
    if listed:
        yield "Fixes that could not be read for certain. An audit warns of them:"
        yield from listed
        yield ""


def _unscored_lines(imported: Import) -> Iterator[str]:
    unscored: set[str] = set()
    for bulletin in imported.bulletins:
        for row in bulletin.rows:
            unscored.update(f"  {bulletin.id}, {cve}" for cve, score in row.cves.items() if score is None)
    if unscored:
        yield "CVEs without a CVSS 3 score. An audit only warns of them:"
        yield from sorted(unscored)
        yield ""


def _row_lines(bulletin_id: str, row: Row) -> Iterator[str]:
    subject = " ".join([row.component, *(f"R{branch}" for branch in row.branches)])
    quote = f": '{row.quote[:_LONGEST_QUOTE]}'" if row.quote else ""
    yield f"  {bulletin_id}, {subject}: {row.unread}{quote}"
    indent = " " * 6
    yield from textwrap.wrap(
        " ".join(row.cves), _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
