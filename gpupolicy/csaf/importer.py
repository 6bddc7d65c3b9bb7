"""Reads every source, keeps the newest revision of each bulletin, and decides up to which day the table is whole."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NoReturn

from gpupolicy.csaf import bulletin, schema
from gpupolicy.csaf.rows import ImportedBulletin, Row, merged
from gpupolicy.csaf.sources import JsonFile, json_files
from gpupolicy.files import decode
from gpupolicy.knowledge import shipped
from gpupolicy.model.errors import InputError
from gpupolicy.model.version import natural_order, version_key

_MOST_PROBLEMS_IN_AN_ERROR = 20


@dataclass
class Files:
    """What became of the JSON files."""

    bulletins: list[ImportedBulletin] = field(default_factory=list)  # one for each file, of any product
    not_csaf: int = 0
    other_publishers: list[str] = field(default_factory=list)  # a line for each file
    not_read: list[str] = field(default_factory=list)  # a line for each file
    may_hide_a_bulletin: bool = False  # a file was not read, and no row says so


@dataclass(frozen=True)
class Import:
    """The content of the table, and what the user should know about it."""

    bulletins: list[ImportedBulletin]  # those of covered components, oldest first
    other_products: int  # the number of bulletins that were left out
    as_of: date
    why_not_whole: str | None  # if the input is not a whole copy of NVIDIA's bulletins
    files: Files


def import_bulletins(sources: Sequence[str], today: date, covers_until: date | None = None) -> Import:
    """Read these paths and URLs. Raises InputError for a source that is bad, or if no bulletin can be read."""
    files = Files()
    for source in dict.fromkeys(sources):
        for file in json_files(source):
            _add_file(files, file, today)
    days = [found.published for found in files.bulletins if found.was_read]
    if not days:
        problems = [*files.not_read, *files.other_publishers][:_MOST_PROBLEMS_IN_AN_ERROR]
        raise InputError(*problems, "found no CSAF file of NVIDIA's that can be read")

    bulletins = _newest_revisions(files.bulletins)
    covered = [found for found in bulletins if found.is_covered]
    as_of = min(max(days), today)
    why_not_whole = _why_not_whole(bulletins, files)
    if why_not_whole:
        as_of = min(as_of, date.fromisoformat(_shipped_table()["as_of"]))
    return Import(covered, len(bulletins) - len(covered), covers_until or as_of, why_not_whole, files)


def _add_file(files: Files, file: JsonFile, today: date) -> None:
    try:
        content = _parse_json(file)
    except InputError as error:
        if file.is_named:
            raise
        files.not_read.append(str(error))
        files.may_hide_a_bulletin = True
        return

    if not bulletin.is_csaf(content):
        if file.is_named:
            raise InputError(f"{file.name}: is JSON, but not CSAF; a bulletin's CSAF file has a name such as 5821.json")
        files.not_csaf += 1
    elif publisher := bulletin.other_publisher(content):
        problem = f"{file.name}: is published by {publisher[:100]}, and only NVIDIA's bulletins are read"
        if file.is_named:
            raise InputError(problem)
        files.other_publishers.append(problem)
    else:
        _add_document(files, file, content, today)


def _add_document(files: Files, file: JsonFile, content: dict[str, Any], today: date) -> None:
    published = bulletin.publication_day(content, today)
    detail = ""
    if not file.fits_checksum():
        reason = "does not match its .sha256 file"
    elif mistake := schema.first_mistake(content):
        reason = "is not valid CSAF 2.0"
        detail = f": {mistake}"
    elif not bulletin.text_at(content, "publisher", "namespace"):
        reason = "names no publisher"
    elif not published:
        reason = "has no release date in the past"
    else:
        files.bulletins.append(bulletin.read(content, published))
        return

    files.not_read.append(f"{file.name}: {reason}{detail}")
    if placeholder := bulletin.unreadable(content, file.name, f"the file {reason}", today):
        files.bulletins.append(placeholder)
    else:
        files.may_hide_a_bulletin = True


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _parse_json(file: JsonFile) -> Any:
    if file.problem:
        raise InputError(file.problem)
    text = decode(file.data, file.name)
    if not text.strip():
        raise InputError(f"{file.name}: is empty")
    if text.lstrip().startswith("<"):
        raise InputError(f"{file.name}: is a web page or XML, and not JSON; give the raw file, or an archive")
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        raise InputError(f"{file.name}:{error.lineno}: is cut short or is not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{file.name}: is nested too deeply, or has a number that JSON cannot have") from None


def _newest_revisions(found: Sequence[ImportedBulletin]) -> list[ImportedBulletin]:
    """Return one bulletin for each id, oldest first."""
    by_id = defaultdict(list)
    for one in found:
        by_id[one.id].append(one)
    bulletins = [_joined(_current(revisions)) for revisions in by_id.values()]
    return sorted(bulletins, key=lambda one: (one.published, natural_order(one.id), one.id))


def _revision_key(one: ImportedBulletin) -> tuple[int, ...]:
    return version_key(one.revision or "0")


def _current(revisions: Sequence[ImportedBulletin]) -> list[ImportedBulletin]:
    """Return the files of the highest revision that was read, and those that were not read and may be as new."""
    highest = max((_revision_key(one) for one in revisions if one.was_read), default=())
    current = []
    for one in revisions:
        if _revision_key(one) >= highest or one.revision is None:
            current.append(one)
    return current


def _joined(revisions: Sequence[ImportedBulletin]) -> ImportedBulletin:
    """Return several files of one bulletin as one. Their rows add up."""
    rows: list[Row] = []
    other_cves: set[str] = set()
    for one in revisions:
        rows += one.rows
        other_cves.update(one.other_cves)
    # The revision is one that was read, so that a readable copy of a higher one can still replace it.
    leading = max(revisions, key=lambda one: (one.was_read, _revision_key(one), one.published))
    return replace(
        leading,
        rows=merged(rows),
        newest_branch=max(filter(None, [one.newest_branch for one in revisions]), default=None),
        other_cves=tuple(sorted(other_cves, key=natural_order)),
        is_covered=any(one.is_covered for one in revisions),
    )


def _shipped_table() -> Any:
    return shipped("advisories_nvidia")


def _why_not_whole(bulletins: Sequence[ImportedBulletin], files: Files) -> str | None:
    lacking = {entry["id"] for entry in _shipped_table()["bulletins"]} - {one.id for one in bulletins}
    if lacking:
        return f"the input lacks {len(lacking)} of the shipped bulletins, such as {max(lacking)}"
    if files.may_hide_a_bulletin:
        return "a file that was not read may be a bulletin"
    return None
