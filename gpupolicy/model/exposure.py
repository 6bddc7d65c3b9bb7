"""Facts about servers, miners and an image's credentials. None of them holds a secret."""

from __future__ import annotations

from dataclasses import dataclass

from gpupolicy.model.reading import Reading, Unread


@dataclass(frozen=True)
class Owner:
    """The process behind a server or a suspected miner."""

    pid: int
    process: str
    user: str
    container: str | None  # with its kind: "container web", "pod ml/trainer", "network namespace blue"

    def __str__(self) -> str:
        text = f"{self.process} (process {self.pid}) of user {self.user}"
        if self.container:
            text += f" in {self.container}"
        return text


@dataclass(frozen=True)
class Server:
    """A listener of a known service.

    `access` is open, protected, partial (some routes are), local (it serves loopback alone), private (a Unix socket
    that only its user can reach), or loopback (bound there, and not asked).
    """

    service: str
    owner: Owner
    addresses: tuple[str, ...]  # the widest first
    wide: bool  # it listens beyond loopback
    access: Reading[str]
    reply: str | None  # what decided `access`, when a request did
    notes: frozenset[str]

    @property
    def subject(self) -> str:
        """Return what a finding calls the server: its widest address, and its container."""
        if self.owner.container:
            return f"{self.addresses[0]} in {self.owner.container}"
        return self.addresses[0]

    @property
    def source(self) -> str:
        """Return the folder in which the listener was found."""
        return f"/proc/{self.owner.pid}/net"


@dataclass(frozen=True)
class Listeners:
    """The servers that were found on a node."""

    servers: tuple[Server, ...]
    sought: frozenset[str]  # the services that the probe knew
    gaps: tuple[Unread, ...]  # why `servers` may be short


@dataclass(frozen=True)
class Suspect:
    """A process that shows signs of mining."""

    owner: Owner
    signs: tuple[str, ...]


@dataclass(frozen=True)
class Mining:
    """The suspected miners on a node."""

    suspects: tuple[Suspect, ...]
    sought: frozenset[str]
    gaps: tuple[Unread, ...]


@dataclass(frozen=True)
class ImageFile:
    """A file in an image that a rule reports."""

    kind: str  # for an authorised key, its fingerprint
    path: str
    owner: str
    mode: int

    def __str__(self) -> str:
        return f"{self.path}, owner {self.owner}, mode {self.mode:04o}"


@dataclass(frozen=True)
class Credentials:
    """The credentials that were left in an image."""

    found: tuple[ImageFile, ...]
    authorized_keys: tuple[ImageFile, ...]
    sought: frozenset[str]
    gaps: tuple[Unread, ...]


@dataclass(frozen=True)
class JupyterConfiguration:
    """An image's Jupyter configuration files that a rule reports."""

    found: tuple[ImageFile, ...]
    gaps: tuple[Unread, ...]


@dataclass(frozen=True)
class Exposure:
    """Everything that the security rules know about servers, miners and credentials."""

    listeners: Reading[Listeners]
    mining: Reading[Mining]
    contained: bool  # the probe ran in a PID namespace, and saw no process outside it
    credentials: Reading[Credentials]
    jupyter_configuration: Reading[JupyterConfiguration]
