"""The evidence from one host, as the probe sent it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast, overload

from gpupolicy.model import evidence
from gpupolicy.model.evidence import Key
from gpupolicy.model.file_ref import FileRef
from gpupolicy.model.reading import Reading, Reason, Unread, lacks

T = TypeVar("T")

FORMAT = "gpupolicy.snapshot/1"
# The revision of a snapshot says how much its probe knew to read. probe/main.py has the same number.
#   1  The snapshot has no such field.
#   2  Adds error counters, IMEX, memory windows, IOMMU groups, serial numbers and the site's own stack.
#   3  Adds what the first boot of an image would do, more kinds of private keys, and the bill of materials.
REVISION = 3
FIRST_BOOT_REVISION = 3
TOO_OLD = Unread(Reason.OLDER_SNAPSHOT, "", "the check is newer than the snapshot; collect the host again")
_KINDS = ("live", "image", "capture")
_STORED_FIELDS = ("host", "kind", "collected_at", "privileged", "error", "groups", "rack", "rack_size", "evidence")
# The fields of a stored snapshot that may be null or missing, and their types otherwise.
_OPTIONAL_FIELDS = {
    "collected_at": str,
    "privileged": bool,
    "error": str,
    "rack": str,
    "rack_size": int,
    "origin": str,
    "revision": int,
}
_NO_RECORDS: Mapping[str, Any] = {}
_REASONS = {reason.value: reason for reason in Reason}
_DEFAULT_DETAILS = {Reason.ABSENT: "does not exist", Reason.DENIED: "permission denied"}
_EXTRACTS_OF_A_RUNNING_NODE = (
    evidence.BMC_FIRMWARE.name,
    evidence.CAP_SETTERS.name,
    evidence.CPU_GOVERNORS.name,
    evidence.DAEMONS.name,
    evidence.DEVICE_NODES.name,
    evidence.DISK_FREE.name,
    evidence.efi_variable("SecureBoot").name,
    evidence.INTERFACES.name,
    evidence.KERNEL_LOG.name,
    evidence.LISTENERS.name,
    evidence.MEMORY_WITHOUT_CPUS.name,
    evidence.MINING.name,
    evidence.OUT_OF_TREE_MODULES.name,
)


def failure(record: Mapping[str, object], source: str) -> Unread:
    """Return the `Unread` for the record of a failed read, such as `{"error": "denied"}`."""
    reason = _REASONS.get(str(record["error"]), Reason.FAILED)
    # A saved file's record can name the tool whose output stands for this read.
    source = str(record.get("source") or source)
    detail = str(record.get("detail") or _DEFAULT_DETAILS.get(reason, ""))
    return Unread(reason, source, detail)


@dataclass(frozen=True)
class Output:
    """The exit status and the output of a command."""

    status: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Snapshot:
    """The evidence from one host.

    `evidence` maps a kind (file, link, dir, command, extract) and a name to a value or to `{"error": reason}`. Each
    method that reads it returns the value, or an `Unread` that says why there is none.

    `kind` is `live`, `image` (not booted) or `capture`. A capture was made from a file that another tool wrote, and
    contains only what that file says.
    """

    host: str
    kind: str = "live"
    collected_at: str | None = None
    privileged: bool | None = None
    evidence: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    error: str | None = None  # why the host could not be read at all
    groups: tuple[str, ...] = ()  # from the inventory
    path: str | None = None  # the file that this was loaded from
    rack: str | None = None  # from the inventory
    rack_size: int | None = None  # how many hosts the whole inventory has in that rack
    origin: str | None = None  # the kind of file that a capture was made from, such as "nvidia-bug-report"
    revision: int = 1
    # The file on disk. If `path` is a member of an archive, this is the outermost archive.
    stored_in: FileRef | None = field(default=None, compare=False)

    @property
    def is_capture(self) -> bool:
        """Say whether this was made from a file that another tool wrote."""
        return self.kind == "capture"

    @property
    def is_tool_output(self) -> bool:
        """Say whether this is a capture without the PCI bus, so that only a vendor's tool knows the devices."""
        if not self.is_capture:
            return False
        bus = self.evidence.get("dir", {}).get("/sys/bus/pci/devices")
        return not isinstance(bus, list)

    @property
    def is_image(self) -> bool:
        """Say whether this was read from an image that was not booted."""
        return self.kind == "image"

    def predates(self, revision: int) -> Unread | None:
        """Return why evidence of this revision is missing, or None if the snapshot is that new.

        The engine skips a check that lacks evidence for this reason, unless the policy asks for the check.
        """
        if self.revision >= revision:
            return None
        return TOO_OLD

    def since(self, revision: int, reading: Reading[T]) -> Reading[T]:
        """Return a reading that the probe takes from this revision on.

        If an older snapshot lacks it, the reason is that of `predates`.
        """
        too_old = self.predates(revision)
        if too_old is not None and lacks(reading, Reason.NOT_COLLECTED):
            return too_old
        return reading

    def raw(self, path: str) -> Reading[str]:
        """Return the text of a file, as it was read."""
        return self._record("file", path, str)

    def text(self, path: str) -> Reading[str]:
        """Return the text of a file, without white space at either end."""
        record = self.evidence.get("file", _NO_RECORDS).get(path)
        if isinstance(record, str):
            return record.strip()
        return self._why_unusable(record, path)

    def word(self, path: str) -> Reading[str]:
        """Return the text of a one-line file that must not be empty."""
        text = self.text(path)
        if text == "":
            return Unread(Reason.MALFORMED, path, "is empty")
        return text

    def number(self, path: str, base: int = 10) -> Reading[int]:
        """Return the whole number that a file contains."""
        text = self.text(path)
        if isinstance(text, Unread):
            return text
        try:
            return int(text[:40], base)
        except ValueError:
            return Unread(Reason.MALFORMED, path, f"expected a number, found {text[:40]!r}")

    def link(self, path: str) -> Reading[str]:
        """Return the absolute path that a link leads to."""
        return self._record("link", path, str)

    def names(self, path: str) -> Reading[list[str]]:
        """Return the names in a folder. The probe may have kept only those that match a pattern."""
        return self._record("dir", path, list)

    @overload
    def extract(self, name: Key[T]) -> Reading[T]: ...

    @overload
    def extract(self, name: str) -> Any: ...

    def extract(self, name: Key[T] | str) -> object:
        """Return something that the probe reduced on the node. model/evidence/ has the keys and their types."""
        if isinstance(name, Key):
            name = name.name
        return self._record("extract", name, object)

    def output(self, name: str) -> Reading[Output]:
        """Return the exit status and the output of a command. Its name is its words, joined by spaces."""
        record = self._record("command", name, dict)
        if isinstance(record, Unread):
            return record
        command = cast("evidence.Command", record)
        return Output(command["status"], command["stdout"], command["stderr"])

    def stdout(self, name: str) -> Reading[str]:
        """Return the output of a command that must have succeeded."""
        output = self.output(name)
        if isinstance(output, Unread):
            return output
        if output.status == 0:
            return output.stdout
        message = output.stderr.strip() or output.stdout.strip()
        first_line = message.partition("\n")[0][:200]
        reason = Reason.FAILED
        if "permission" in (output.stderr + output.stdout).lower():
            reason = Reason.DENIED
        return Unread(reason, name, f"exit status {output.status}: {first_line}")

    def _record(self, kind: str, name: str, expected: type[T]) -> Reading[T]:
        """Return a record of the evidence if it has the expected type, or else why it cannot be used."""
        record = self.evidence.get(kind, _NO_RECORDS).get(name)
        is_failure = isinstance(record, dict) and "error" in record
        if is_failure or record is None or not isinstance(record, expected):
            return self._why_unusable(record, name)
        return record

    def _why_unusable(self, record: object, name: str) -> Unread:
        if record is None:
            return self._why_not_recorded(name)
        if isinstance(record, dict) and "error" in record:
            return failure(record, name)
        return Unread(Reason.MALFORMED, name, "the record is damaged")

    def _why_not_recorded(self, name: str) -> Unread:
        if self.is_capture:
            return Unread(Reason.NOT_IN_SOURCE, "", "the saved file does not say")
        if self.is_image and (name.startswith(("/proc/", "/sys/")) or name in _EXTRACTS_OF_A_RUNNING_NODE):
            return Unread(Reason.NEEDS_NODE, "", "it needs a running node")
        return Unread(Reason.NOT_COLLECTED, name, "was not collected")

    def to_json(self) -> dict[str, Any]:
        """Return the snapshot as the JSON document in which it is stored."""
        document: dict[str, Any] = {"format": FORMAT}
        for name in _STORED_FIELDS:
            document[name] = getattr(self, name)
        if self.origin:
            document["origin"] = self.origin
        if self.revision > 1:
            document["revision"] = self.revision
        return document

    @staticmethod
    def from_json(document: Mapping[str, Any], path: str | None = None) -> Snapshot:
        """Return the snapshot in a JSON document. Raise ValueError if the document is not a snapshot."""
        _check(document)
        return Snapshot(
            host=document["host"],
            kind=document["kind"],
            collected_at=document.get("collected_at"),
            privileged=document.get("privileged"),
            evidence=document["evidence"],
            error=document.get("error"),
            groups=tuple(str(group) for group in document.get("groups", ())),
            path=path,
            rack=document.get("rack"),
            rack_size=document.get("rack_size"),
            origin=document.get("origin"),
            revision=document.get("revision") or 1,
        )


def _check(document: Mapping[str, Any]) -> None:
    """Raise ValueError unless a document has a snapshot's fields. Its records are checked when they are read."""
    if document.get("format") != FORMAT:
        found = str(document.get("format"))[:40]
        raise ValueError(f"its format is {found!r}, and this release reads {FORMAT}")
    if not isinstance(document.get("host"), str) or not _is_evidence(document.get("evidence")):
        raise ValueError("it lacks a host name or evidence")
    if document.get("kind") not in _KINDS or not isinstance(document.get("groups", ()), list | tuple):
        raise ValueError("its header is damaged")
    for name, expected in _OPTIONAL_FIELDS.items():
        value = document.get(name)
        if value is not None and not isinstance(value, expected):
            raise ValueError("its header is damaged")


def _is_evidence(tables: object) -> bool:
    return isinstance(tables, dict) and all(isinstance(table, dict) for table in tables.values())
