"""security.jupyter and security.services: servers that answer without authentication."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpupolicy.knowledge import exposure
from gpupolicy.model.errors import did_you_mean
from gpupolicy.model.exposure import Server
from gpupolicy.model.reading import Unread, need
from gpupolicy.model.report import Evidence
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, as_warning, fail, missing, not_collected, ok, warn

_EXPECTED = "authentication"
_SERVICES_PASS = "each known service demands authentication, or is local or allowed"
# What the probe noted about a notebook's token: the message and the fix.
_TOKEN_WARNINGS = {
    "token_in_arguments": (
        "a Jupyter token is in the arguments, which every user of the node can read",
        "Change the token. Pass it in JUPYTER_TOKEN_FILE, or let Jupyter generate one.",
    ),
    "weak_token": (
        "a Jupyter token is easy to guess",
        "Let Jupyter generate the token, or use at least 12 random characters.",
    ),
}


def _describe_listener(server: Server) -> str:
    return f"{server.owner} listens on {', '.join(server.addresses)}"


def _about_server(server: Server, finding: Finding, subject_prefix: str = "") -> Finding:
    """Add a server to a finding, as its subject and its evidence.

    A lesser finding gets a prefix, so that its waiver does not also accept the server being open.
    """
    evidence = [Evidence(server.source, _describe_listener(server))]
    if server.reply:
        evidence.append(Evidence("a request to that socket", server.reply))
    return replace(finding, subject=subject_prefix + server.subject, evidence=tuple(evidence))


def _access_unknown(server: Server, title: str, why: Unread) -> Finding:
    """Return the finding for a server of which it is not known whether it is open."""
    detail = f"{title} listens on {server.addresses[0]}, as {server.owner}: {why}"
    if "empty_token" in server.notes:
        detail += "; its token is empty, so it is suspected to be open"
    return _about_server(server, missing(Unread(why.reason, "", detail)))


def _nothing_else_listens(context: Context, what: str, found: Sequence[Server]) -> Finding:
    if found:
        return ok(f"no other {what} listens{context.pid_namespace_note}")
    return ok(f"no {what} listens{context.pid_namespace_note}")


@rule(
    "security.jupyter",
    title="No notebook server answers without authentication",
    why="A notebook without a token is a shell for anyone who can reach it. The severity is critical "
    "if it is open beyond loopback, and high if it is open on loopback. A token in the arguments, or "
    "a weak token, gives a warning. Firewalls are not evaluated.",
    fix="Stop the server. Remove the empty token from its arguments and configuration, or set a "
    "password with `jupyter server password`. If it was reachable, check what was run through it.",
    reads="the listening sockets of every network namespace, their processes' runtime files, and the "
    "reply to one request for api/status",
    confirm="ss -ltnp; curl -i http://127.0.0.1:PORT/api/status",
    controls=("AC-3", "AC-14", "IA-2", "CM-7", "CM-7(1)", "SC-7"),
    severity="critical",
)
def jupyter(context: Context) -> Iterator[Finding]:
    """Check each Jupyter server's authentication and token."""
    listeners = need(context.facts.exposure.listeners)
    notebooks = [server for server in listeners.servers if server.service == "jupyter"]
    for server in notebooks:
        yield _check_notebook(server)
        yield from _check_token(server)
    for gap in listeners.gaps:
        yield missing(gap)
    yield _nothing_else_listens(context, "Jupyter server", notebooks)


def _check_notebook(server: Server) -> Finding:
    observed = _describe_listener(server)
    if isinstance(server.access, Unread):
        return _access_unknown(server, "Jupyter", server.access)
    if server.access == "private":
        message = "a Jupyter server on a Unix socket is closed to other users by its mode"
        return ok(message, observed, server.source)
    if server.access != "open":
        return ok("each Jupyter server on the network demands authentication", observed, server.source)
    if server.wide:
        reach = "beyond loopback"
        severity = "critical"
    else:
        reach = "to every user of the node"
        severity = "high"
    message = f"Jupyter is open {reach}: it answers without a token or password"
    return _about_server(server, replace(fail(message, _EXPECTED, observed), severity=severity))


def _check_token(server: Server) -> Iterator[Finding]:
    for note, (message, fix) in _TOKEN_WARNINGS.items():
        if note in server.notes:
            finding = warn(message, "a strong, private token", _describe_listener(server), fix=fix)
            yield _about_server(server, replace(finding, severity="medium"), "token of ")


@rule(
    "security.services",
    title="No known service answers without authentication",
    why="Services such as Ray, Dask and the Docker API run code for anyone who can reach them. Others "
    "give away models or data. The service table gives each service's severity, and says how the "
    "service counts on loopback. A service of low severity only gives a warning. Firewalls are not "
    "evaluated.",
    fix="Turn the service's authentication on, or bind the service to loopback.",
    reads="the listening sockets of every network namespace, and the reply to one request to each "
    "socket of a known service's process",
    confirm="ss -ltnp",
    controls=("AC-3", "AC-14", "IA-2", "CM-7", "CM-7(1)", "SC-7"),
    severity="critical",
    keys=("security.allow_services",),
)
def services(context: Context) -> Iterator[Finding]:
    """Check each server of a known service, unless the policy allows that service."""
    listeners = need(context.facts.exposure.listeners)
    allowed = exposure.named(context.policy.security.allow_services)
    servers = [server for server in listeners.servers if server.service != "jupyter"]
    for server in servers:
        if server.service in allowed:
            yield ok(_SERVICES_PASS, f"{server.service}: allowed")
        else:
            yield _check_service(server)
    for gap in listeners.gaps:
        yield missing(gap)
    wanted = [row["key"] for row in exposure.keyed("services") if row["name"] not in allowed]
    yield from not_collected(wanted, listeners.sought, "listeners")
    yield from _check_allowed_names(allowed, listeners.sought)
    yield _nothing_else_listens(context, "known service", servers)


def _check_service(server: Server) -> Finding:
    default_row = {"title": server.service, "severity": "high", "loopback": "warn"}
    row = exposure.services().get(server.service) or default_row
    title = row["title"]
    if server.access == "protected":
        return ok(_SERVICES_PASS, f"{title}: protected")
    is_local = server.access == "local" or not server.wide
    if is_local and row.get("loopback", "pass") == "pass":
        return ok(_SERVICES_PASS, f"{title}: local")
    if isinstance(server.access, Unread):
        return _access_unknown(server, title, server.access)

    finding = _open_service_finding(server, row, is_local)
    name = row.get("service", server.service)
    fix = f"{row.get('fix', '')} If this is intended, add {name} to security.allow_services."
    subject_prefix = ""
    if server.access == "partial":
        subject_prefix = "some routes of "
    elif server.access == "local" and server.wide:
        subject_prefix = "local access to "
    return _about_server(server, replace(finding, fix=fix.strip()), subject_prefix)


def _open_service_finding(server: Server, row: Mapping[str, Any], is_local: bool) -> Finding:
    """Return how serious it is that a service is open, by its row in the service table."""
    title = row["title"]
    severity = row["severity"]
    if "worse" in server.notes and "worse" in row:
        severity = row["worse"]["severity"]
    # Without the process id and the container, the same service on many hosts reads as one finding.
    owner = server.owner
    observed = f"{owner.process} of user {owner.user} listens on {', '.join(server.addresses)}"

    if server.access == "partial":
        finding = warn(f"{title} demands a key on only some of its routes", _EXPECTED, observed)
        severity = "medium"
    elif not is_local:
        finding = fail(f"{title} is open beyond loopback", _EXPECTED, observed)
        if severity == "low":
            finding = as_warning(finding)
    elif row.get("loopback") == "fail":
        finding = fail(f"{title} is open to every user of the node", _EXPECTED, observed)
    else:
        finding = warn(f"{title} is open to local users", _EXPECTED, observed)
        severity = "medium"
    return replace(finding, severity=severity)


def _check_allowed_names(allowed: Iterable[str], sought: Iterable[str]) -> Iterator[Finding]:
    """Warn about each name in `security.allow_services` that is no known service."""
    known_names = set(sought)
    for name, row in exposure.services().items():
        known_names.add(name)
        if "service" in row:
            known_names.add(row["service"])
    for name in sorted(set(allowed) - known_names):
        message = f"security.allow_services names '{name}', which is not in the service table"
        if name == "jupyter":
            message += "; only a waiver accepts an open notebook"
        else:
            message += did_you_mean(name, known_names)
        finding = warn(message, "a known service", name, subject=name, fix="Correct the name.")
        yield replace(finding, severity="low")
