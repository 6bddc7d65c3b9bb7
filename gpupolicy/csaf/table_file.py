"""Writes an import as an advisories table. The same bulletins always give the same text."""

from __future__ import annotations

import json
import tempfile
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpupolicy.csaf.importer import Import
from gpupolicy.csaf.rows import ImportedBulletin, Row
from gpupolicy.knowledge import site_tables
from gpupolicy.model.errors import InputError

_WIDTH = 116
_HEADER = """\
# Made by `gpupolicy advisories import` from NVIDIA's CSAF files. To change it, run that command again.
# `fixed` has the first fixed version of each branch. `unread` says why a fix could not be read for certain.
# Each CVE has its CVSS base score. `other_cves` are those of Windows and of other products."""


def check_name(path: str) -> None:
    """Raise InputError if --knowledge would not take a file of this name for an advisories table."""
    if site_tables.tables_named_in(path) != ["advisories"]:
        raise InputError(
            f"{path}: --knowledge knows a table by its file name, which must contain 'advisories' and the name of no "
            "other table, as in nvidia-advisories.yaml"
        )


def render(imported: Import) -> str:
    """Return the table's text. Raises InputError if --knowledge could not load it, as when it is too large."""
    count = len(imported.bulletins) + imported.other_products
    lines = [
        _HEADER,
        f"as_of: {imported.as_of}",
        "vendor: nvidia",
        "sources:",
        f"  - NVIDIA Product Security's CSAF files ({count} in all, {len(imported.bulletins)} for these components)",
        "bulletins:" if imported.bulletins else "bulletins: []",
    ]
    for bulletin in imported.bulletins:
        lines += _bulletin_lines(bulletin)
    text = "\n".join(lines) + "\n"
    _check_that_it_loads(text)
    return text


def _check_that_it_loads(text: str) -> None:
    with tempfile.TemporaryDirectory(prefix="gpupolicy-") as folder:
        path = Path(folder, "advisories.yaml")
        path.write_text(text, "utf-8")
        try:
            site_tables.load([str(path)])
        except InputError as error:
            problem = error.problems[0].removeprefix(str(path))
            raise InputError(f"nothing was written, because --knowledge would refuse the table{problem}") from None


def _flow_list(values: Iterable[object]) -> str:
    return f"[{', '.join(str(value) for value in values)}]"


def _bulletin_lines(bulletin: ImportedBulletin) -> Iterator[str]:
    yield ""
    yield f"  - id: {bulletin.id}"
    yield f"    published: {bulletin.published}"
    if bulletin.revision:
        yield f"    revision: {bulletin.revision}"
    if bulletin.newest_branch:
        yield f"    newest_branch: {bulletin.newest_branch}"
    yield "    rows:" if bulletin.rows else "    rows: []"
    for row in bulletin.rows:
        yield from _row_lines(row)
    if bulletin.other_cves:
        line = f"    other_cves: {_flow_list(bulletin.other_cves)}"
        yield from textwrap.wrap(line, _WIDTH, subsequent_indent=" " * 17, break_on_hyphens=False)


def _row_lines(row: Row) -> Iterator[str]:
    yield f"      - component: {row.component}"
    if row.part:
        yield f"        part: {row.part}"
    if row.fixed:
        yield f"        fixed: {_flow_list(row.fixed)}"
    if row.branches:
        yield f"        branches: {_flow_list(row.branches)}"
    if row.unread:
        yield f"        unread: {json.dumps(row.unread)}"
    if row.omitted:
        yield "        omitted: yes"
    if row.cves:
        yield "        cves:"
    for cve, score in row.cves.items():
        yield f"          {cve}: {'unknown' if score is None else format(score, '.1f')}"
