"""The JSON Schemas of what gpupolicy writes, from the model's types."""

from __future__ import annotations

import dataclasses
import enum
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from gpupolicy.model import affected, changes, energy, history, report, rollout, snapshot, sweep
from gpupolicy.model.bill import Bill
from gpupolicy.model.evidence_age import EvidenceAge
from gpupolicy.model.facts import Facts
from gpupolicy.model.host_summary import Inventory
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.report import hardware
from gpupolicy.signing import predicate

Schema = dict[str, Any]
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null", Unread: "null"}
# Fields with a default may be missing, since the format's first files lack some. Not so in these.
_ALWAYS_WHOLE = ("Result", "Waiver", "WaiverUse")
# The facts that the first release did not print, by their class. Its documents must still fit the schema.
_LATER_FACTS = {
    "Facts": ("bmc", "chassis", "hardware_errors", "package_details", "stack"),
    "Boot": ("out_of_tree_modules",),
    "Containers": ("char_majors", "gpu_nodes", "kubelet"),
    "Gpu": (
        "clocks",
        "compute_mode",
        "corrected",
        "domain",
        "license_status",
        "link_errors",
        "serial",
        "slowdown_s",
        "wear",
    ),
    "Placement": ("iommu_group", "slot", "windows_mib"),
    "RdmaPort": ("counted_for_s", "errors"),
}


class _Definitions(dict[str, Schema]):
    """The `definitions` of one schema, by the name of the class. It grows as types are described."""

    def of(self, kind: Any) -> Schema:
        """Return the schema of a type. A class is added to the definitions, and referred to."""
        origin = get_origin(kind)
        arguments = get_args(kind)
        if kind is Any:
            return {}
        if kind in _SCALARS:
            return {"type": _SCALARS[kind]}
        if origin in (typing.Union, types.UnionType):
            options = []
            for argument in arguments:
                option = self.of(argument)
                if option not in options:
                    options.append(option)
            return {"anyOf": options}
        if origin is Literal:
            return {"enum": list(arguments)}
        if origin in (tuple, list, frozenset, Sequence):
            return {"type": "array", "items": self.of(arguments[0])}
        if origin in (Mapping, dict):
            return {"type": "object", "additionalProperties": self.of(arguments[1])}
        if kind.__name__ not in self:
            self[kind.__name__] = {}  # so that a class can refer to itself
            if issubclass(kind, enum.Enum):
                self[kind.__name__] = {"enum": [member.value for member in kind]}
            else:
                self[kind.__name__] = self.record(kind)
        return {"$ref": f"#/definitions/{kind.__name__}"}

    def record(self, kind: Any) -> Schema:
        """Return the schema of a dataclass or a TypedDict."""
        optional = list(getattr(kind, "__optional_keys__", ()))
        if dataclasses.is_dataclass(kind) and kind.__name__ not in _ALWAYS_WHOLE:
            for field in dataclasses.fields(kind):
                if field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING:
                    optional.append(field.name)
        hints = typing.get_type_hints(kind)
        return _object({name: self.of(hint) for name, hint in hints.items()}, optional)


def _object(properties: Mapping[str, Schema], optional: typing.Collection[str] = ()) -> Schema:
    return {
        "type": "object",
        "properties": dict(properties),
        "required": [name for name in properties if name not in optional],
    }


def _document(name: str, body: Schema, definitions: _Definitions) -> Schema:
    body["properties"] = {"format": {"const": name}, **body["properties"]}
    body["required"] = ["format", *body["required"]]
    about = "Unread values are null. Later releases may add fields, and rename none."
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": name,
        "description": about,
        **body,
        "definitions": definitions,
    }


def of_report() -> Schema:
    """Return the schema of an audit report."""
    known = _Definitions()
    body = known.record(report.Report)
    for record in (body, known["HostReport"]):
        record["properties"]["verdict"] = known.of(report.Verdict)
        record["required"].append("verdict")
    body["properties"] |= {"headline": known.of(str), "evidence_age": known.of(EvidenceAge | None)}
    known["HostReport"]["properties"] |= {"age_s": known.of(int | None), "hardware": known.of(hardware.State)}
    known["HostReport"]["properties"]["inventory"] = known.of(Inventory | None)
    known["Result"]["properties"]["severity"] = known.of(report.Severity)
    for name in ("predicted", "cves", "since"):  # the reports of earlier releases lack them
        known["Result"]["required"].remove(name)
    for name in ("Waiver", "WaiverUse"):
        known[name]["required"].remove("file_sha256")
    # Hosts share their bills, so the file lists each bill once.
    del known["HostReport"]["properties"]["bill"]
    known["HostReport"]["properties"]["bill_index"] = known.of(int)
    body["properties"]["bills"] = known.of(list[Bill])
    return _document(report.FORMAT, body, known)


def of_affected() -> Schema:
    """Return the schema of the output of `gpupolicy advisories affected`."""
    known = _Definitions()
    return _document(affected.FORMAT, known.record(affected.Affected), known)


def of_attestation() -> Schema:
    """Return the schema of the predicate of the statement that `gpupolicy sign` signs."""
    known = _Definitions()
    return _document(predicate.FORMAT, known.record(predicate.Predicate), known)


def of_energy() -> Schema:
    """Return the schema of an energy report."""
    known = _Definitions()
    return _document(energy.FORMAT, known.record(energy.EnergyReport), known)


def of_sweep() -> Schema:
    """Return the schema of a sweep's report."""
    known = _Definitions()
    return _document(sweep.FORMAT, known.record(sweep.SweepReport), known)


def of_history() -> Schema:
    """Return the schema of the output of `gpupolicy history`."""
    known = _Definitions()
    return _document(history.FORMAT, known.record(history.History), known)


def of_changes() -> Schema:
    """Return the schema of what `enforce` changed or would change."""
    known = _Definitions()
    return _document(changes.FORMAT, known.record(changes.Changes), known)


def of_plan() -> Schema:
    """Return the schema of a rollout's plan."""
    known = _Definitions()
    return _document(rollout.PLAN_FORMAT, known.record(rollout.Plan), known)


def of_rollout() -> Schema:
    """Return the schema of a rollout's status."""
    known = _Definitions()
    return _document(rollout.STATUS_FORMAT, known.record(rollout.Status), known)


def of_event() -> Schema:
    """Return the schema of what a rollout's notify hook gets."""
    known = _Definitions()
    return _document(rollout.NOTIFICATION_FORMAT, known.record(rollout.Notification), known)


def of_journal() -> Schema:
    """Return the schema of one line of a journal: the first, or any other."""
    known = _Definitions()
    first = _document(rollout.JOURNAL_FORMAT, _object(dict.fromkeys(("plan", "plan_sha256"), known.of(str))), known)
    header = {key: first.pop(key) for key in ("type", "properties", "required")}
    return first | {"anyOf": [header, known.record(rollout.Entry)]}


def of_facts() -> Schema:
    """Return the schema of the output of `gpupolicy facts`."""
    known = _Definitions()
    host = {"host": str, "error": str | None, "facts": Facts | None, "unread": dict[str, Reason]}
    hosts = {"type": "array", "items": _object({name: known.of(kind) for name, kind in host.items()})}
    for class_name, names in _LATER_FACTS.items():
        for name in names:
            known[class_name]["required"].remove(name)
    return _document("gpupolicy.facts/1", _object({"hosts": hosts}), known)


def of_snapshot() -> Schema:
    """Return the schema of a snapshot."""
    known = _Definitions()
    known["Failure"] = _object(
        {"error": known.of(Reason), "detail": known.of(str), "source": known.of(str)}, ["detail", "source"]
    )
    values = {"file": str, "link": str, "dir": list[str], "command": snapshot.Output, "extract": Any}
    tables = {
        name: {"type": "object", "additionalProperties": {"anyOf": [{"$ref": "#/definitions/Failure"}, known.of(kind)]}}
        for name, kind in values.items()
    }
    header = {
        "host": str,
        "kind": Literal["live", "image", "capture"],
        "collected_at": str | None,
        "privileged": bool | None,
        "error": str | None,
        "groups": list[str],
        "rack": str | None,
        "rack_size": int | None,
        "origin": str | None,
        "revision": int,
    }
    properties = {**{name: known.of(kind) for name, kind in header.items()}, "evidence": _object(tables, tables)}
    optional = ["error", "groups", "rack", "rack_size", "origin", "revision"]
    return _document(snapshot.FORMAT, _object(properties, optional), known)
