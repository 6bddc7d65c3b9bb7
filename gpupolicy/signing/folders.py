"""Compares the files of `verify --inputs` with those that a statement names."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from gpupolicy.model.file_ref import FileRef
from gpupolicy.signing import disk
from gpupolicy.signing.matching import NamedFiles
from gpupolicy.signing.statement import Statement

Digests = Mapping[str, str | None]  # by path. A pipe, or a link that leads nowhere, has None


@dataclass
class FolderCheck:
    """How the files of `--inputs` compare with those that the statement names."""

    unchanged: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    missing: list[FileRef] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)  # the statement says nothing about them


def check_folders(
    inputs: Sequence[str], statement: Statement, verified_path: str, verified: FileRef, own_files: Sequence[str]
) -> FolderCheck:
    """Look for each covered file, and for each input of the audit. `own_files` are the signature and the key."""
    digests = _digests_below(inputs, own_files)
    report_folder = _report_folder(digests, statement.subjects[0], verified_path, verified)
    signed_paths = _signed_paths(statement.subjects, report_folder, inputs)
    check = FolderCheck()
    _check_at_signed_paths(signed_paths, check)

    taken = {os.path.abspath(path) for path in signed_paths.values()}
    others = {path: digest for path, digest in digests.items() if os.path.abspath(path) not in taken}
    may_have_moved = [file for file in statement.subjects if file not in signed_paths]
    uncovered_inputs = statement.uncovered_inputs()
    not_found = _check_by_name_and_digest([*may_have_moved, *uncovered_inputs], others, check)
    check.missing += [file for file in may_have_moved if file in not_found and file != verified]

    covered = NamedFiles(signed_paths)
    unchanged_digests = {others.get(path) for path in check.unchanged}
    for file in uncovered_inputs:
        if file not in not_found or file.sha256 in unchanged_digests:
            continue
        if namesakes := covered.namesakes(file.path):  # it was changed between the audit and the signing
            check.changed += [signed_paths[namesake] for namesake in namesakes]
        else:
            check.missing.append(FileRef(os.path.basename(file.path), file.sha256))
    changed = dict.fromkeys(check.changed)
    check.changed = list(changed)
    check.unchanged = [path for path in check.unchanged if path not in changed]
    return check


def _digests_below(inputs: Sequence[str], own_files: Sequence[str]) -> Digests:
    """Return the digest of each file once, also if one of the folders holds another."""
    passed_over = {os.path.realpath(path) for path in own_files}
    paths = {os.path.abspath(path): path for path in disk.files_below(inputs)}
    return {path: _digest_if_file(path) for path in paths.values() if os.path.realpath(path) not in passed_over}


def _digest_if_file(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    return disk.digest_of(path)


def _report_folder(digests: Digests, report: FileRef, verified_path: str, verified: FileRef) -> str | None:
    """Return the folder at which the signed paths start, or None if `--inputs` does not have it.

    That is the verified file's folder, if the file was signed beside the report and still has its name.
    Otherwise it is the topmost folder that has the report, best under the report's own name.
    """
    if os.path.basename(verified_path) == verified.path:
        real_folder = os.path.realpath(os.path.dirname(verified_path))
        for path in digests:
            folder, name = os.path.split(path)
            if name == verified.path and os.path.realpath(folder) == real_folder:
                return folder
    copies = [path for path, digest in digests.items() if digest == report.sha256]
    candidates = [path for path in copies if os.path.basename(path) == report.path] or copies
    if not candidates:
        return None
    return os.path.dirname(min(candidates, key=lambda path: os.path.abspath(path).count(os.sep)))


def _signed_paths(subjects: Sequence[FileRef], report_folder: str | None, inputs: Sequence[str]) -> dict[FileRef, str]:
    """Return the path at which each covered file must be, if that path is in a folder of `--inputs`."""
    if report_folder is None:
        return {}
    folders = [os.path.abspath(path) for path in inputs if os.path.isdir(path)]
    paths = {}
    for file in subjects:
        path = os.path.normpath(os.path.join(report_folder, file.path))
        if any(PurePath(os.path.abspath(path)).is_relative_to(folder) for folder in folders):
            paths[file] = path
    return paths


def _check_at_signed_paths(signed_paths: Mapping[FileRef, str], check: FolderCheck) -> None:
    for file, path in signed_paths.items():
        if not os.path.lexists(path):
            check.missing.append(file)
        elif _digest_if_file(path) == file.sha256:
            check.unchanged.append(path)
        else:
            check.changed.append(path)


def _check_by_name_and_digest(wanted: Sequence[FileRef], digests: Digests, check: FolderCheck) -> set[FileRef]:
    """Look for files that may have been moved or renamed, and return those that are not there.

    A wanted file is found once, so a further copy of it is not covered.
    """
    named = NamedFiles(wanted)
    not_found = set(wanted)
    copies = []
    for path, digest in digests.items():
        namesakes = named.namesakes(path)
        match = named.match(path, digest)
        if match is None and namesakes:
            check.changed.append(path)
            not_found.difference_update(namesakes)
        elif match is None:
            check.not_covered.append(path)
        elif namesakes and match in not_found:
            check.unchanged.append(path)
            not_found.remove(match)
        else:
            copies.append(path)

    renamed: dict[str | None, list[FileRef]] = {}
    for file in dict.fromkeys(wanted):
        if file in not_found:
            renamed.setdefault(file.sha256, []).append(file)
    for path in copies:
        if files := renamed.get(digests[path]):
            check.unchanged.append(path)
            not_found.remove(files.pop())
        else:
            check.not_covered.append(path)
    return not_found
