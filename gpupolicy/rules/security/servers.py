"""security.jupyter and security.services: servers that answer without authentication."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge.exposure import keyed, named
from gpupolicy.knowledge.exposure import services as known_services
from gpupolicy.model.errors import did_you_mean
from gpupolicy.model.exposure import Server
from gpupolicy.model.reading import Unread, need
from gpupolicy.model.report import Evidence
from gpupolicy.rules.base import Context, Finding, fail, missing, ok, rule, unsought, warn

_WANTED = "authentication"
_WELL = "each known service demands authentication, or is local or allowed"
_NOTES = {
    "token_in_arguments": (
        "a Jupyter token is in the arguments, which every user of the node can read",
        "Pass it in JUPYTER_TOKEN_FILE, or let Jupyter generate one, and change it.",
    ),
    "weak_token": (
        "a Jupyter token is easy to guess",
        "Let Jupyter generate the token, or use at least 12 random characters.",
    ),
}


def _about(server: Server, finding: Finding, aspect: str = "") -> Finding:
    """A lesser finding has a subject of its own, so that its waiver does not accept the server being open."""
    evidence = [Evidence(server.source, f"{server.owner} listens on {', '.join(server.addresses)}")]
    evidence += [Evidence("a request to that socket", server.reply)] * bool(server.reply)
    return replace(finding, subject=aspect + server.subject, evidence=tuple(evidence))


def _unsettled(server: Server, title: str, why: Unread) -> Finding:
    suspicion = "; its token is empty, so it is suspected to be open" * ("empty_token" in server.notes)
    detail = f"{title} listens on {server.addresses[0]}, as {server.owner}: {why}{suspicion}"
    return _about(server, missing(Unread(why.reason, "", detail)))


def _notebook(server: Server) -> Iterator[Finding]:
    seen = f"{server.owner} listens on {', '.join(server.addresses)}"
    if isinstance(server.access, Unread):
        yield _unsettled(server, "Jupyter", server.access)
    elif server.access == "open":
        who = "beyond loopback" if server.wide else "to every user of the node"
        found = fail(f"Jupyter is open {who}: it answers without a token or password", _WANTED, seen)
        yield _about(server, replace(found, severity="critical" if server.wide else "high"))
    elif server.access == "private":
        yield ok("a Jupyter server on a Unix socket is closed to other users by its mode", seen, server.source)
    else:
        yield ok("each Jupyter server on the network demands authentication", seen, server.source)
    for note, (message, fix) in _NOTES.items():
        if note in server.notes:
            yield _about(
                server, replace(warn(message, "a strong, private token", seen, fix=fix), severity="medium"), "token of "
            )


@rule(
    "security.jupyter",
    title="No notebook server answers without authentication",
    why="A notebook without a token is a shell for anyone who can reach it. Open beyond loopback is critical, and open "
    "on loopback is high. A token in the arguments, or a weak one, warns. Firewalls are not evaluated.",
    fix="Stop the server. Remove the empty token from its arguments and configuration, or set a password with "
    "`jupyter server password`. If it was reachable, check what was run through it.",
    reads="the listening sockets of every network namespace, their processes' runtime files, and the reply to one "
    "request for api/status",
    confirm="ss -ltnp; curl -i http://127.0.0.1:PORT/api/status",
    severity="critical",
)
def jupyter(context: Context) -> Iterator[Finding]:
    listeners = need(context.facts.exposure.listeners)
    notebooks = [server for server in listeners.servers if server.service == "jupyter"]
    for server in notebooks:
        yield from _notebook(server)
    yield from map(missing, listeners.gaps)
    yield ok(("no other" if notebooks else "no") + f" Jupyter server listens{context.sight}")


def _service(server: Server) -> Finding:
    row = known_services().get(server.service) or {"title": server.service, "severity": "high", "loopback": "warn"}
    title, access = row["title"], server.access
    # Without the process id and the container, so that the same service on many hosts reads as one story.
    seen = f"{server.owner.process} of user {server.owner.user} listens on {', '.join(server.addresses)}"
    on_loopback = row.get("loopback", "pass")
    if access == "protected":
        return ok(_WELL, f"{title}: protected")
    if (access == "local" or not server.wide) and on_loopback == "pass":
        return ok(_WELL, f"{title}: local")
    if isinstance(access, Unread):
        return _unsettled(server, title, access)
    severity = row["worse"]["severity"] if "worse" in server.notes and "worse" in row else row["severity"]
    if access == "partial":
        found, severity = warn(f"{title} demands a key on only some of its routes", _WANTED, seen), "medium"
    elif server.wide and access != "local":
        found = (warn if severity == "low" else fail)(f"{title} is open beyond loopback", _WANTED, seen)
    elif on_loopback == "fail":
        found = fail(f"{title} is open to every user of the node", _WANTED, seen)
    else:
        found, severity = warn(f"{title} is open to local users", _WANTED, seen), "medium"
    exempt = f"If this is intended, add {row.get('service', server.service)} to security.allow_services."
    aspect = {"partial": "some routes of ", "local": "local access to " * server.wide}.get(access, "")
    return _about(server, replace(found, severity=severity, fix=f"{row.get('fix', '')} {exempt}".strip()), aspect)


@rule(
    "security.services",
    title="No known service answers without authentication",
    why="Ray, Dask, the Docker API and their like run code for whoever can reach them, and others give away models or "
    "data. The service table gives each one's severity, and says how it counts on loopback. One of low severity only "
    "warns. Firewalls are not evaluated.",
    fix="Turn the service's authentication on, or bind it to loopback.",
    reads="the listening sockets of every network namespace, and the reply to one request to each that a known "
    "service's process holds",
    confirm="ss -ltnp",
    severity="critical",
    keys=("security.allow_services",),
)
def services(context: Context) -> Iterator[Finding]:
    listeners, rows = need(context.facts.exposure.listeners), known_services()
    exempt = named(context.policy.security.allow_services)
    found = [server for server in listeners.servers if server.service != "jupyter"]
    for server in found:
        if server.service in exempt:
            yield ok(_WELL, f"{server.service}: allowed")
        else:
            yield _service(server)
    yield from map(missing, listeners.gaps)
    yield from unsought(
        [row["key"] for row in keyed("services") if row["name"] not in exempt], listeners.sought, "listeners"
    )
    names = {*rows, *listeners.sought, *(row["service"] for row in rows.values() if "service" in row)}
    for name in sorted(exempt - names):
        hint = "; only a waiver accepts an open notebook" if name == "jupyter" else did_you_mean(name, names)
        message = f"security.allow_services names '{name}', which is not in the service table{hint}"
        yield replace(warn(message, "a known service", name, subject=name, fix="Correct the name."), severity="low")
    yield ok(("no other" if found else "no") + f" known service listens{context.sight}")
