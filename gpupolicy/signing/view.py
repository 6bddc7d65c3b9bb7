"""What `sign` and `verify` print."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from gpupolicy.model.units import count_of
from gpupolicy.report.phrases import days_by_vendor, distinct, first_few
from gpupolicy.report.screen import Screen
from gpupolicy.signing.folders import FolderCheck
from gpupolicy.signing.matching import NamedFiles
from gpupolicy.signing.predicate import Audit
from gpupolicy.signing.statement import Statement
from gpupolicy.signing.verify import Verification

Row = tuple[str, str]  # a label and its text
_INDENT = 14
_MOST_NAMES = 8
_DIGITS = 8
_VERDICTS = {"compliant": "compliant", "noncompliant": "NON-COMPLIANT", "incomplete": "INCOMPLETE"}
_MEANING = "A good signature shows who signed these bytes. It does not mean that the hosts are compliant."


def of_signing(statement: Statement, key: str, output: str, screen: Screen) -> list[str]:
    """Return the lines that say what was signed, and what the statement cannot name."""
    rows = [("key", key), ("covers", _names([file.path for file in statement.subjects], screen))]
    rows += [("not known", gap) for gap in statement.predicate.not_known]
    rows += [("WARNING", warning) for warning in _warnings_about_inputs(statement, screen)]
    return screen.entry("SIGNED", f"the signature is in {output}", _INDENT) + _lines(rows, screen)


def _warnings_about_inputs(statement: Statement, screen: Screen) -> Iterator[str]:
    """Name the audit's inputs that are covered with other content, or are left out although others are covered."""
    covered = NamedFiles(statement.subjects)
    changed = []
    absent = []
    for file in statement.uncovered_inputs():
        if namesakes := covered.namesakes(file.path):
            changed += [namesake.path for namesake in namesakes]
        else:
            absent.append(file.path)
    if changed:
        names = _names(distinct(changed), screen)
        yield f"not as the audit read them: {names}. `verify --inputs` will fail; restore them or audit again, and sign"
    if 0 < len(absent) < len(statement.inputs()):
        names = _names(absent, screen)
        yield f"read by the audit, and not among the covered files: {names}. `verify --inputs` needs them too"


def of_verification(verification: Verification, screen: Screen) -> list[str]:
    """Return the lines that say what was verified. Nothing from the statement is shown for a file that was not."""
    statement = verification.statement
    rows = [("key", verification.key)]
    if statement is None:
        return _headline(verification, screen) + _lines(rows, screen)
    rows.append(("signed", f"{statement.predicate.signed_at}, by the signer's clock"))
    rows.append(("covers", _names([file.path for file in statement.subjects], screen)))
    if statement.predicate.audit:
        rows += _audit_rows(statement.predicate.audit, statement.subjects[0].path, screen)
    rows += [("not known", gap) for gap in statement.predicate.not_known]
    rows += _folder_rows(verification.folders, screen)
    return [*_headline(verification, screen), *_lines(rows, screen), "", *screen.entry("", _MEANING, 0)]


def _headline(verification: Verification, screen: Screen) -> list[str]:
    if verification.subject is None:
        return screen.entry("NOT VERIFIED", verification.problem or "", _INDENT, "fail")
    text = f"{verification.path} is as it was signed"
    if os.path.basename(verification.subject.path) != os.path.basename(verification.path):
        text += f", under the name {verification.subject.path}"
    if not verification.is_good:
        text += ", but other files are changed or missing"
    if verification.folders and verification.folders.not_covered:
        text += f"; {count_of(len(verification.folders.not_covered), 'file')} not covered"
    if not verification.is_good:
        return screen.entry("NOT VERIFIED", text, _INDENT, "fail")
    return screen.entry("VERIFIED", text, _INDENT, "pass")


def _audit_rows(audit: Audit, report_name: str, screen: Screen) -> Iterator[Row]:
    yield "verdict", f"{_VERDICTS[audit.verdict]}, in {report_name}"
    yield "audited", f"{audit.started_at}, as of {audit.as_of}, by gpupolicy {audit.tool_version}"
    yield "scope", _scope(audit)
    for policy in audit.policies:
        text = f"{policy.name}: {_file(policy.file.path, policy.file.sha256)}"
        if policy.extends:
            text += ", which extends " + ", ".join(_file(file.path, file.sha256) for file in policy.extends)
        yield "policy", text
    yield "waivers", _names([_file(file.path, file.sha256) for file in audit.waivers], screen) or "none"
    tables = [f"{_file(table.path, table.sha256)} of {table.as_of}" for table in audit.site_tables]
    if audit.shipped_tables:
        tables.insert(0, f"{len(audit.shipped_tables)} of the release")
    if tables:
        yield "tables", _names(tables, screen)
    if days := days_by_vendor(audit.bulletins_until):
        yield "bulletins", f"known up to {days}"
    snapshots = dict.fromkeys(host.snapshot for host in audit.hosts if host.snapshot)
    if snapshots:
        yield "snapshots", _names([_file(file.path, file.sha256) for file in snapshots], screen)


def _scope(audit: Audit) -> str:
    text = f"{count_of(len(audit.hosts), 'host')}, source {audit.scope.source}"
    if audit.scope.limit:
        text += f", limited to {audit.scope.limit}"
    if audit.scope.only:
        text += f", only the rules {', '.join(audit.scope.only)}"
    return text


def _folder_rows(check: FolderCheck | None, screen: Screen) -> Iterator[Row]:
    if check is None:
        yield "other files", "not checked; --inputs DIR checks them"
        return
    yield "unchanged", count_of(len(check.unchanged), "file")
    missing = [_with_digest(file.path, file.sha256) for file in check.missing]
    for label, paths in (("CHANGED", check.changed), ("MISSING", missing), ("not covered", check.not_covered)):
        if paths:
            yield label, _names(paths, screen)


def _file(path: str, sha256: str | None) -> str:
    """Return `h100.yaml (sha256 3f0c91aa)`."""
    if sha256 is None:
        return path
    return _with_digest(os.path.basename(path), sha256)


def _with_digest(name: str, sha256: str | None) -> str:
    if sha256 is None:
        return name
    return f"{name} (sha256 {sha256[:_DIGITS]})"


def _names(names: Sequence[str], screen: Screen) -> str:
    return first_few(names, screen.limit(_MOST_NAMES))


def _lines(rows: Sequence[Row], screen: Screen) -> list[str]:
    lines = []
    for label, text in rows:
        lines += screen.entry(label, text, _INDENT)
    return lines
