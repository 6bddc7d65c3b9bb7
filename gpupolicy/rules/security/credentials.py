"""security.credentials: what an image must not carry to its nodes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from gpupolicy.knowledge.exposure import Row, credential_kinds, is_shipped, keyed
from gpupolicy.model.exposure import ImageFile
from gpupolicy.model.reading import Reason, Unread, need
from gpupolicy.model.snapshot import TOO_OLD
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, as_warning, fail, guarded, missing, not_collected, ok

_KEEP_A_TOKEN = "Remove the setting, so that Jupyter generates a token, or set a password."
# What the probe made of a Jupyter configuration file: the finding about that file.
_JUPYTER_FINDINGS = {
    "open": Finding(
        "fail",
        "the image's Jupyter configuration turns authentication off",
        severity="critical",
        fix=_KEEP_A_TOKEN,
    ),
    "open_on_6": Finding(
        "warn",
        "the Jupyter configuration turns authentication off for notebook 6",
        severity="medium",
        fix=_KEEP_A_TOKEN,
    ),
    "token": Finding(
        "fail",
        "the image contains a Jupyter token",
        severity="high",
        fix="Remove the token, so that Jupyter generates one.",
    ),
    "own_provider": Finding(
        "warn",
        "the Jupyter configuration replaces its authentication with a class that is not checked",
        severity="medium",
        fix="Audit a node on which this Jupyter runs.",
    ),
}


@rule(
    "security.credentials",
    title="An image contains no credential or machine identity",
    why="Every node that boots the image gets a copy, and so does everyone who can download the "
    "image. This includes the private keys that a build leaves behind, such as DKMS's key for signing modules. "
    "A service's key that installing its package makes only warns. An image also fails if its Jupyter "
    "configuration turns authentication off. An authorised SSH key gives a warning, or fails if the policy lists "
    "other keys. A running node is skipped, because it needs its own keys.",
    fix="Remove the file from the image, and rotate the secret.",
    reads="the files that the credential table lists, and Jupyter's configuration, which is never "
    "run. Only kind, path, owner and mode are kept",
    confirm="ls -l IMAGE/PATH",
    controls=("IA-5", "IA-5(6)", "IA-5(7)", "SC-12"),
    severity="critical",
    keys=("security.allow_ssh_keys",),
    images=True,
)
def credentials(context: Context) -> Iterator[Finding]:
    """Check an image's files and its Jupyter configuration."""
    yield from guarded(_check_files, context)
    yield from guarded(_check_jupyter, context)


def _check_files(context: Context) -> Iterator[Finding]:
    search = need(context.facts.exposure.credentials)
    for file in search.found:
        yield _credential_finding(file, _kind_of(file, search.sought))
    allowed_keys = context.policy.security.allow_ssh_keys
    for key in search.authorized_keys:
        if key.kind not in allowed_keys:
            yield _ssh_key_finding(key, policy_lists_keys=bool(allowed_keys))
    for gap in search.gaps:
        yield missing(gap)
    yield from _check_kinds_sought(search.sought, context.snapshot_revision)


def _check_kinds_sought(sought: Collection[str], snapshot_revision: int) -> Iterator[Finding]:
    """Yield the pass, and what the snapshot did not look for. Shipped kinds that are newer than it are skipped."""
    wanted = []
    has_newer_kinds = False
    for kind in keyed("credentials"):
        is_newer = is_shipped(kind) and int(kind.get("since", 1)) > snapshot_revision
        if is_newer and kind["key"] not in sought:
            has_newer_kinds = True
        else:
            wanted.append(kind["key"])
    yield from not_collected(wanted, sought, "credentials")
    message = "the image contains no known kind of credential, history or machine identity"
    if has_newer_kinds:
        yield missing(TOO_OLD)
        message += " (kinds that are newer than the snapshot were skipped; collect the image again)"
    yield ok(message)


def _kind_of(file: ImageFile, sought: Collection[str]) -> Row:
    """Return the table's row for a file. If a site's row has a shipped row's name, prefer the one that fails."""
    rows = [row for row in keyed("credentials") if row["name"] == file.kind and row["key"] in sought]
    for row in rows:
        if row.get("status") != "warn":
            return row
    if rows:
        return rows[0]
    return credential_kinds().get(file.kind, {"title": file.kind, "severity": "high"})


def _credential_finding(file: ImageFile, kind: Row) -> Finding:
    message = f"the image contains {kind['title']}"
    finding = fail(message, "none", str(file), file.path, subject=file.path, fix=_fix(kind))
    if kind.get("status") == "warn":
        finding = as_warning(finding)
    return replace(finding, severity=kind["severity"])


def _fix(kind: Row) -> str | None:
    """Return the kind's fix, followed by what the seal role does with such a key."""
    if "seal" not in kind or not is_shipped(kind):
        return kind.get("fix")
    seal = kind["seal"]
    if seal["action"] == "remove":
        return f"{kind['fix']} The seal role can remove it. {seal['note']}"
    return f"{kind['fix']} The seal role keeps it, unless gpupolicy_seal_remove_keys has {kind['name']}. {seal['note']}"


def _ssh_key_finding(key: ImageFile, policy_lists_keys: bool) -> Finding:
    finding = fail(
        f"the image lets the SSH key {key.kind} log in",
        "a key that the policy lists",
        str(key),
        key.path,
        subject=key.path,
        fix="Remove the builder's key. List each intended key in security.allow_ssh_keys.",
    )
    if not policy_lists_keys:
        finding = as_warning(finding)
    return replace(finding, severity="high")


def _check_jupyter(context: Context) -> Iterator[Finding]:
    configuration = need(context.facts.exposure.jupyter_configuration)
    for file in configuration.found:
        if file.kind in _JUPYTER_FINDINGS:
            yield replace(
                _JUPYTER_FINDINGS[file.kind],
                expected="a generated token or a password",
                observed=str(file),
                subject=file.path,
                source=file.path,
            )
        else:
            detail = "computes Jupyter's token, and is not run. Remove the setting: Jupyter reads JUPYTER_TOKEN itself"
            yield missing(Unread(Reason.UNDETERMINED, file.path, detail), file.path)
    for gap in configuration.gaps:
        yield missing(gap)
