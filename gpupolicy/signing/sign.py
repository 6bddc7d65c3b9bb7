"""Makes the statement for a report and for the further files that its signature covers."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

from gpupolicy.model import snapshot
from gpupolicy.model.errors import InputError
from gpupolicy.model.file_ref import FileRef
from gpupolicy.model.report import Report
from gpupolicy.model.units import timestamp
from gpupolicy.signing import disk, envelope, predicate
from gpupolicy.signing.statement import Statement
from gpupolicy.storage import reports, stored_json

# A key that only the JSON of OSCAL, CycloneDX and SARIF has.
_KEYS_OF_OTHER_FORMATS = {"assessment-results", "bomFormat", "runs"}


def further_files(also: Sequence[str], key_path: str, output: str) -> list[str]:
    """Return the files that `--also` stands for. An earlier signature that is about to be replaced is left out."""
    real_output = os.path.realpath(output)
    real_key = os.path.realpath(key_path)
    files = []
    for path in disk.files_below(also):
        real_path = os.path.realpath(path)
        if real_path == real_key:
            raise InputError(f"{path}: is the private key; keep it apart from the files that you hand over")
        if real_path != real_output or not envelope.is_envelope(path):
            files.append(path)
    return files


def refuse_private_keys(paths: Sequence[str]) -> None:
    """Raise InputError if a file that is about to be covered holds a private key, whichever key that is."""
    for path in paths:
        if disk.holds_private_key(path):
            raise InputError(f"{path}: holds a private key; keep it apart from the files that you hand over")


def statement_for(report_path: str, further: Sequence[str]) -> Statement:
    """Return the statement about a report, in any format, and about further files."""
    if os.path.isdir(report_path):
        raise InputError(f"{report_path}: is a folder; name the report in it, and give the folder to --also")
    digest = disk.digest_of(report_path)
    report = _load(report_path)
    if disk.digest_of(report_path) != digest:
        raise InputError(f"{report_path}: changed while it was read")

    subjects = {os.path.basename(report_path): digest}
    for path in further:
        name = os.path.relpath(path, os.path.dirname(report_path) or ".")
        if name not in subjects:
            subjects[name] = disk.digest_of(path)
    files = tuple(FileRef(name, sha256) for name, sha256 in subjects.items())
    return Statement(files, predicate.of_report(report, timestamp(time.time())))


def _load(path: str) -> Report | None:
    """Return an audit's JSON report, or None for a report in another format. Refuse what is clearly no report."""
    report = reports.load_if_report(path)
    if report is None and _is_clearly_no_report(path):
        raise InputError(
            f"{path}: is not a report; `gpupolicy audit --format json` writes one, and --also covers any other file"
        )
    return report


def _is_clearly_no_report(path: str) -> bool:
    """Say whether a file is JSON that gpupolicy did not write as a result, or is named as JSON or YAML and is not."""
    document = stored_json.load_object(path, reports.SIZE_LIMIT, only={"format"})
    if document is None:
        return path.lower().endswith((".json", ".json.gz", ".yaml", ".yml"))
    kind = str(document.get("format"))
    if kind.startswith("gpupolicy."):
        return kind == snapshot.FORMAT
    return not _KEYS_OF_OTHER_FORMATS.intersection(document)
