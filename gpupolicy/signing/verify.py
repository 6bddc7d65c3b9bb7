"""Checks a file, and the folders that go with it, against a signed statement."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpupolicy.model.errors import InputError
from gpupolicy.model.file_ref import FileRef
from gpupolicy.signing import disk, envelope, keys
from gpupolicy.signing.matching import NamedFiles
from gpupolicy.signing.statement import Statement, from_payload


@dataclass
class FolderCheck:
    """How the files of `--inputs` compare with those that the statement names."""

    unchanged: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    missing: list[FileRef] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)  # the statement has no digest for them


@dataclass(frozen=True)
class Verification:
    """The outcome of `verify`."""

    path: str
    key: str  # its kind and fingerprint
    problem: str | None = None  # why the file is not verified
    statement: Statement | None = None  # only if the file is verified
    subject: FileRef | None = None  # the signed file that it is
    folders: FolderCheck | None = None

    @property
    def is_good(self) -> bool:
        """Say whether the key signed the file, and no file that was looked for is changed or missing."""
        if self.folders and (self.folders.changed or self.folders.missing):
            return False
        return self.problem is None


def verify(path: str, signature_path: str, key_path: str, inputs: Sequence[str] = ()) -> Verification:
    """Check the signature, then the file, and then the folders. The file is only hashed, and never parsed."""
    key = keys.load_public(key_path)
    key_text = keys.describe(key)
    digest = disk.digest_of(path)
    for folder in inputs:
        if not os.path.exists(folder):
            raise InputError(f"{folder}: no such file or directory")
    try:
        payload = envelope.verified_payload(signature_path, key)
    except envelope.BadSignatureError as error:
        return Verification(path, key_text, problem=str(error))
    statement = from_payload(payload, signature_path)

    subjects = NamedFiles(statement.subjects)
    subject = subjects.match(path, digest)
    if subject is None and subjects.namesakes(path):
        return Verification(path, key_text, problem=f"{path} is not as it was signed")
    if subject is None:
        return Verification(path, key_text, problem=f"{path} was changed, or {signature_path} does not cover it")
    folders = None
    if inputs:
        folders = _check_folders(inputs, statement, digest, own_files=(signature_path, key_path))
    return Verification(path, key_text, statement=statement, subject=subject, folders=folders)


def _check_folders(
    inputs: Sequence[str], statement: Statement, verified_digest: str, own_files: Sequence[str]
) -> FolderCheck:
    """Look in the folders for each signed file, and for each of the site's own inputs that has a digest."""
    wanted = list(statement.subjects)
    if statement.predicate.audit:
        wanted += [file for file in statement.predicate.audit.site_files() if file.sha256]
    named = NamedFiles(wanted)
    passed_over = {os.path.realpath(path) for path in own_files}
    accounted_for: set[str | None] = {verified_digest}
    check = FolderCheck()
    for path in dict.fromkeys(disk.files_below(inputs)):
        if os.path.realpath(path) in passed_over:
            continue
        if not os.path.isfile(path):  # a pipe, or a link that leads nowhere
            check.not_covered.append(path)
            continue
        digest = disk.digest_of(path)
        if named.match(path, digest):
            check.unchanged.append(path)
            accounted_for.add(digest)
        elif namesakes := named.namesakes(path):
            check.changed.append(path)
            accounted_for.update(file.sha256 for file in namesakes)
        else:
            check.not_covered.append(path)
    for file in wanted:
        if file.sha256 not in accounted_for:
            check.missing.append(file)
            accounted_for.add(file.sha256)
    return check
