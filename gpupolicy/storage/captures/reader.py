"""Makes a snapshot of every host in one saved text, and a host that is not assessed of every damaged document."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gpupolicy.model.errors import InputError
from gpupolicy.model.hostlist import HOST_LIMIT
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.probe import redact
from gpupolicy.probe.pci import DEVICES
from gpupolicy.storage import answers
from gpupolicy.storage.captures import bug_report, documents, host_labels, json_documents, nvidia_smi
from gpupolicy.storage.captures.documents import Document
from gpupolicy.storage.captures.evidence import Evidence

KINDS = (
    "a gpupolicy snapshot, or the output of nvidia-bug-report.sh, sos report, `nvidia-smi -q`, `nvidia-smi -q -x`, "
    "`amd-smi static --json` or `rocm-smi --json`"
)
BROKEN_JSON_LIMIT = 100


class NotEvidenceError(InputError):
    """A file that is none of the kinds that are read, as opposed to a damaged one of those kinds."""


@dataclass(frozen=True)
class Origin:
    """Where a text came from. `request` says what the policies name, which is all that is kept of some files."""

    path: str
    host: str  # the name for a document that does not name its host
    request: Mapping[str, Any]


@dataclass
class _Contents:
    """The documents of one text."""

    documents: list[Document] = field(default_factory=list)
    has_other_text: bool = False
    first_problem: str = ""  # with JSON that is no evidence


def read(text: str, origin: Origin) -> tuple[list[Snapshot], bool]:
    """Return the hosts, and whether the text also has something else.

    Raises InputError if the text holds no document, or just one that cannot be used.
    """
    labelled = host_labels.split(text, documents.first_start(text))
    by_host = {label: _contents(output, origin) for label, output in labelled.outputs.items()}
    if any(label and contents.documents for label, contents in by_host.items()):
        has_other_text = any(one.has_other_text and (one.documents or not label) for label, one in by_host.items())
        return _of_labelled_hosts(by_host, labelled, origin), has_other_text
    contents = _contents(text, origin)
    found = contents.documents
    if not found:
        raise NotEvidenceError(origin.path + (contents.first_problem or f": is not {KINDS}"))
    if len(found) == 1 and found[0].kind != "frame":
        return [_snapshot(found[0], origin, is_alone=True)], contents.has_other_text
    return _of_each(found, origin), contents.has_other_text


def _contents(text: str, origin: Origin) -> _Contents:
    contents = _Contents()
    broken = 0
    for document in documents.find(text):
        if document.kind == "other":
            contents.has_other_text = True
            contents.first_problem = contents.first_problem or document.problem
        elif document.kind != "text" or "\nAttached Units" not in document.text:  # which describes enclosures
            contents.documents.append(document)
        if document.problem:
            broken += 1
        if len(contents.documents) > HOST_LIMIT or broken > BROKEN_JSON_LIMIT:
            problem = f"has more than {HOST_LIMIT} documents, or {BROKEN_JSON_LIMIT} that are not JSON"
            if contents.documents:
                raise InputError(f"{origin.path}: {problem}")
            raise NotEvidenceError(f"{origin.path}: {problem}")
    contents.documents = _with_lost_gpus_joined(contents.documents)
    return contents


def _with_lost_gpus_joined(found: list[Document]) -> list[Document]:
    """Beside a single report, a line about a GPU that the report lacks is from the same run of nvidia-smi."""
    reports = [document for document in found if document.kind != "lost_gpus"]
    lost = "\n".join(document.text for document in found if document.kind == "lost_gpus")
    if not lost or len(reports) != 1 or reports[0].kind not in ("xml", "text"):
        return found
    addresses = re.findall(r":\w\w:\w\w\.\d", lost.upper())
    if any(address in reports[0].text for address in addresses):
        return found
    return [replace(reports[0], lost_gpus=lost)]


def _of_labelled_hosts(
    by_host: Mapping[str, _Contents], labelled: host_labels.Labelled, origin: Origin
) -> list[Snapshot]:
    # A pod's other containers, such as one that prepares it, are no hosts.
    pods_with_evidence = {host_labels.pod_of(label) for label, contents in by_host.items() if contents.documents}
    snapshots = []
    for label, contents in by_host.items():
        failure = labelled.failures.get(label)
        if contents.documents:
            for snapshot in _of_each(contents.documents, replace(origin, host=label or origin.host)):
                if failure:
                    snapshots.append(_in_doubt(snapshot, failure))
                else:
                    snapshots.append(snapshot)
        elif label and host_labels.pod_of(label) not in pods_with_evidence:
            last_line = labelled.outputs[label].strip().strip("{}").strip().rpartition("\n")[2].strip()
            said = redact.output((last_line or failure or "it is empty")[:200])
            snapshots.append(Snapshot(label, error=f"its output is not evidence: {said}", path=origin.path))
    return snapshots


def _in_doubt(snapshot: Snapshot, failure: str) -> Snapshot:
    """A tool that failed or was stopped may have left devices out. Other documents show whether they are whole."""
    if not snapshot.is_tool_output:
        return snapshot
    evidence = Evidence()
    evidence.record("dir", DEVICES, Unread(Reason.FAILED, snapshot.origin or "", f"did not end well: {failure[:200]}"))
    evidence.add(snapshot.evidence)
    return replace(snapshot, evidence=evidence.tables)


def _of_each(found: list[Document], origin: Origin) -> list[Snapshot]:
    """Documents that name no host get a number. One that is damaged costs only its own host."""
    snapshots = []
    for number, document in enumerate(found, 1):
        own = origin
        if len(found) > 1 or document.kind == "frame":
            own = replace(origin, host=f"{origin.host}#{number}")
        try:
            snapshots.append(_snapshot(document, own, is_alone=len(found) == 1))
        except InputError as error:
            snapshots.append(Snapshot(own.host, error=str(error), path=origin.path))
    return snapshots


def _snapshot(document: Document, origin: Origin, is_alone: bool) -> Snapshot:
    path, host = origin.path, origin.host
    if document.kind == "frame":
        try:
            return replace(answers.unpack(document.text), path=path)
        except ValueError as error:
            raise InputError(f"its snapshot cannot be used: {error}") from None
    if document.kind == "json":
        return json_documents.read(document.value, host, path)
    if document.kind == "bug_report":
        return bug_report.read(document.text, host, path, origin.request, is_alone)
    if document.kind == "xml":
        return nvidia_smi.from_xml(document.text, host, path, document.lost_gpus)
    if document.kind == "text":
        return nvidia_smi.from_text(document.text, host, path, document.lost_gpus)
    if document.kind == "lost_gpus":
        return nvidia_smi.from_lost_gpus(document.text, host, path)
    if document.text.startswith("Attached GPUs"):
        raise InputError(f"{path}: holds a report of nvidia-smi without its first line, NVSMI LOG")
    if document.kind == "complaint":
        raise InputError(f"{path}: holds an error in place of a tool's output: {redact.output(document.text[:200])}")
    raise InputError(path + document.problem)
