"""The in-toto statement that is signed: the files as its subjects, and the predicate."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from gpupolicy.model.errors import InputError
from gpupolicy.model.file_ref import FileRef
from gpupolicy.model.to_json import compact
from gpupolicy.signing.matching import NamedFiles
from gpupolicy.signing.predicate import FORMAT, Predicate

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:gpupolicy:attestation:v1"


@dataclass(frozen=True)
class Statement:
    """What a signature covers."""

    subjects: tuple[FileRef, ...]  # the report first. Their paths start at the report's folder
    predicate: Predicate

    def inputs(self) -> list[FileRef]:
        """Return the audit's inputs that have a digest and do not come with the release."""
        if self.predicate.audit is None:
            return []
        return [file for file in self.predicate.audit.site_files() if file.sha256]

    def uncovered_inputs(self) -> list[FileRef]:
        """Return the inputs that are not among the covered files as the audit read them."""
        covered = NamedFiles(self.subjects)
        return [file for file in self.inputs() if not covered.match(file.path, file.sha256)]


@dataclass(frozen=True)
class _StoredSubject:
    name: str
    digest: Mapping[str, str]


def to_payload(statement: Statement) -> bytes:
    """Return a statement as the JSON that in-toto specifies."""
    document = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": file.path, "digest": {"sha256": file.sha256}} for file in statement.subjects],
        "predicateType": PREDICATE_TYPE,
        "predicate": {"format": FORMAT, **vars(statement.predicate)},
    }
    return compact(document).encode()


def from_payload(payload: bytes, path: str) -> Statement:
    """Return the statement in the payload of the envelope at `path`. Fields of a later release are ignored."""
    try:
        document = json.loads(payload)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise InputError(f"{path}: its payload is not an in-toto statement")
    for key, needed in (("_type", STATEMENT_TYPE), ("predicateType", PREDICATE_TYPE)):
        if document.get(key) != needed:
            found = str(document.get(key))[:80]
            raise InputError(f"{path}: the statement's {key} is {found!r}, and this release reads {needed}")
    try:
        subjects = msgspec.convert(document.get("subject"), list[_StoredSubject])
        predicate = msgspec.convert(document.get("predicate"), Predicate)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{path}: the statement is damaged: {error}") from None
    if not subjects or not all(subject.digest.get("sha256") for subject in subjects):
        raise InputError(f"{path}: the statement is damaged: it needs subjects, each with a sha256")
    return Statement(tuple(FileRef(subject.name, subject.digest["sha256"]) for subject in subjects), predicate)
