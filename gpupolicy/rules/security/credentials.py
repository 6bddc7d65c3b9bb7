"""security.credentials: what an image must not carry to its nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge.exposure import credential_kinds, keyed
from gpupolicy.model.exposure import ImageFile
from gpupolicy.model.reading import Reason, Unread, need
from gpupolicy.rules.base import Context, Finding, fail, guarded, missing, ok, rule, unsought, warn

_KEEP_A_TOKEN = "Remove the setting, so that Jupyter generates a token, or set a password."
_JUPYTER = {
    "open": (fail, "critical", "the image's Jupyter configuration turns authentication off", _KEEP_A_TOKEN),
    "open_on_6": (warn, "medium", "the Jupyter configuration turns authentication off for notebook 6", _KEEP_A_TOKEN),
    "token": (fail, "high", "the image holds a Jupyter token", "Remove it, so that Jupyter generates one."),
    "own_provider": (
        warn,
        "medium",
        "the Jupyter configuration replaces its authentication with a class that is not judged",
        "Audit a node on which this Jupyter runs.",
    ),
}


def _of(file: ImageFile, finding: Finding, severity: str, fix: str | None) -> Finding:
    return replace(finding, subject=file.path, source=file.path, severity=severity, fix=fix)


def _files(context: Context) -> Iterator[Finding]:
    found, kinds = need(context.facts.exposure.credentials), credential_kinds()
    for file in found.found:
        kind = kinds.get(file.kind, {"title": file.kind, "severity": "high"})
        yield _of(file, fail(f"the image holds {kind['title']}", "none", str(file)), kind["severity"], kind.get("fix"))
    allowed = context.policy.security.allow_ssh_keys
    for key in found.authorized_keys:
        if key.kind not in allowed:
            message = f"the image lets the SSH key {key.kind} log in"
            fix = "Remove the builder's key. List each intended one in security.allow_ssh_keys."
            yield _of(key, (fail if allowed else warn)(message, "a key that the policy lists", str(key)), "high", fix)
    yield from map(missing, found.gaps)
    yield from unsought([row["key"] for row in keyed("credentials")], found.sought, "credentials")
    yield ok("the image holds no known kind of credential, history or machine identity")


def _jupyter(context: Context) -> Iterator[Finding]:
    configuration = need(context.facts.exposure.jupyter_configuration)
    for file in configuration.found:
        if file.kind in _JUPYTER:
            finding, severity, message, fix = _JUPYTER[file.kind]
            yield _of(file, finding(message, "a generated token or a password", str(file)), severity, fix)
        else:
            why = "computes Jupyter's token, and is not run. Remove the setting: Jupyter reads JUPYTER_TOKEN itself"
            yield missing(Unread(Reason.UNDETERMINED, file.path, why), file.path)
    yield from map(missing, configuration.gaps)


@rule(
    "security.credentials",
    title="An image holds no credential or machine identity",
    why="Every node that boots the image gets a copy, and so does everyone who can download it. An image also fails "
    "when its Jupyter configuration turns authentication off. An authorised SSH key warns, and fails when the policy "
    "lists others. A running node is skipped, since it needs its own keys.",
    fix="Remove the file from the image, and rotate the secret.",
    reads="the files that the credential table lists, and Jupyter's configuration, which is never run. Only kind, "
    "path, owner and mode are kept",
    confirm="ls -l IMAGE/PATH",
    severity="critical",
    keys=("security.allow_ssh_keys",),
    images=True,
)
def credentials(context: Context) -> Iterator[Finding]:
    yield from guarded(lambda: _files(context))
    yield from guarded(lambda: _jupyter(context))
