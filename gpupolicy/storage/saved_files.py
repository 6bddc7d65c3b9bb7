"""Snapshots from saved files and archives, whichever tool wrote them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from gpupolicy.files import decode
from gpupolicy.model.errors import InputError
from gpupolicy.model.file_ref import FileRef
from gpupolicy.model.report import NotRead
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import archive_hosts, archives, folders, unpack
from gpupolicy.storage.captures import bug_report_sections, documents, must_gather, reader, sosreport, sosreport_files
from gpupolicy.storage.captures.reader import NotEvidenceError
from gpupolicy.storage.folders import Entry
from gpupolicy.storage.found import EmptyFileError, Found, excused, not_assessed

SIZE_LIMIT = 64 << 20
BUG_REPORT_LIMIT = 128 << 20
ARCHIVE_DEPTH_LIMIT = 2  # `sos collect` packs an archive for each node into one
_LOOK_AHEAD = 1 << 16
Request = Mapping[str, Any]


def load(path: str) -> Snapshot:
    """Return the one host of a file or a sosreport."""
    snapshots = read(folders.named(path), {}).snapshots
    if len(snapshots) != 1:
        raise InputError(f"{path}: holds {len(snapshots)} snapshots, and one is needed here")
    return snapshots[0]


def load_or_excuse(path: str) -> list[Snapshot]:
    """Return the hosts of a file, or one that is not assessed if the file cannot be used."""
    entry = folders.named(path)
    try:
        return read(entry, {}).snapshots
    except InputError as error:
        return [not_assessed(entry, error)]


def read(entry: Entry, request: Request) -> Found:
    """Return the hosts in a file.

    A bad file that the user named is bad input. If it was only found in a folder, only its host is not assessed.
    """
    try:
        if sosreport_files.is_sosreport(entry.path):
            found = Found([sosreport.read(sosreport_files.read_folder(entry.path), entry.host, request)])
            return _stored_in(found, FileRef(entry.path, None))
        with unpack.opened(entry.path) as stream:
            found = _read_stream(stream, entry, request, depth=0)
            # The file is still open, so a `collect` that replaces it meanwhile does not change the digest.
            return _stored_in(found, FileRef(entry.path, stream.stored_sha256()))
    except InputError as error:
        if entry.is_named:
            raise
        return excused(entry, error)


def _stored_in(found: Found, file: FileRef) -> Found:
    return replace(found, snapshots=[replace(snapshot, stored_in=file) for snapshot in found.snapshots])


def _read_stream(stream: unpack.Stream, entry: Entry, request: Request, depth: int) -> Found:
    if archives.is_archive(stream):
        if depth == ARCHIVE_DEPTH_LIMIT:
            raise InputError(f"{entry.path}: lies in {depth} other archives, which is the limit; unpack them")
        read_member = partial(_read_stream, request=request, depth=depth + 1)
        return archive_hosts.read(stream, entry, request, read_member)
    text = _text(stream)
    if os.path.basename(entry.path) == must_gather.NODE_LIST:
        return Found(expected=must_gather.nodes(text))
    snapshots, has_other_text = reader.read(text, reader.Origin(entry.path, entry.host, request))
    # A bug report that is cut short shows this itself. After a whole document, the next may have been lost.
    stops_in_bug_report = text.rfind(bug_report_sections.START) > text.rfind(bug_report_sections.END)
    if stream.is_cut and not stops_in_bug_report and not snapshots[-1].error:
        error = InputError(f"{entry.path}: is cut short")
        if len(snapshots) == 1 and bug_report_sections.END not in text:
            raise error
        snapshots.append(not_assessed(replace(entry, host=f"{entry.host}#{len(snapshots) + 1}"), error))
    if has_other_text:
        return Found(snapshots, [NotRead(entry.path, "a part of its text is no kind of evidence, and was passed over")])
    return Found(snapshots)


def _text(stream: unpack.Stream) -> str:
    start = stream.peek(_LOOK_AHEAD)
    if stream.is_cut and not start.strip(b"_\n"):
        raise InputError(f"{stream.path}: is cut short")
    if bug_report_sections.START.encode() in start:
        # It quotes logs and devices, whose bytes can be anything. What rules need is ASCII, and Latin-1 is compact.
        return stream.read_all(BUG_REPORT_LIMIT).decode("latin-1").replace("\r\n", "\n")
    try:
        text = decode(stream.read_all(SIZE_LIMIT), stream.path)
    except InputError as error:
        # An image or a long log that lies among the evidence is no host.
        if documents.has_first_words(start.replace(b"\0", b"").decode("latin-1")):
            raise
        raise NotEvidenceError(*error.problems) from None
    if not text or text.isspace():
        raise EmptyFileError(f"{stream.path}: is empty")
    return text
