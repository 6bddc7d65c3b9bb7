"""Checks a file, and the folders that go with it, against a signed statement."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from gpupolicy.model.errors import InputError
from gpupolicy.model.file_ref import FileRef
from gpupolicy.signing import disk, envelope, keys
from gpupolicy.signing.folders import FolderCheck, check_folders
from gpupolicy.signing.matching import NamedFiles
from gpupolicy.signing.statement import Statement, from_payload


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
    if os.path.isdir(path):
        raise InputError(f"{path}: is a folder; name the report in it, and give the folder to --inputs")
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
        folders = check_folders(inputs, statement, path, subject, own_files=(signature_path, key_path))
    return Verification(path, key_text, statement=statement, subject=subject, folders=folders)
