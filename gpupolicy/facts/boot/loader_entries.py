"""Type #1 entries of the Boot Loader Specification, as GRUB's blscfg and as systemd-boot read and order them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gpupolicy.model.reading import need, unless_absent
from gpupolicy.model.snapshot import Snapshot

_COUNTER = re.compile(r"\+([0-9]{1,9})(?:-([0-9]{1,9}))?(?=\.(?:conf|efi)$)")


@dataclass(frozen=True)
class LoaderEntry:
    name: str  # of its file
    path: str
    values: dict[str, str]


def read(snapshot: Snapshot, partitions: Iterable[str], parse: Callable[[str], dict[str, str]]) -> list[LoaderEntry]:
    """Those that name something to start."""
    found = (
        LoaderEntry(name, f"{folder}/{name}", parse(need(snapshot.raw(f"{folder}/{name}"))))
        for folder in (f"{partition}/loader/entries" for partition in partitions)
        for name in need(unless_absent(snapshot.names(folder), []))
        if not name.startswith(".")
    )
    return [entry for entry in found if entry.values.keys() & {"linux", "efi", "uki", "uki-url"}]


def blscfg_values(text: str) -> dict[str, str]:
    """It stops at a line without a value, even an empty one. Only `initrd` adds up: of other keys the first counts."""
    values: dict[str, str] = {}
    for line in (line.lstrip(" \t") for line in text.splitlines()):
        key, _, value = line.partition(" " if " " in line else "\t")
        if not value:
            break
        if key == "initrd" and key in values:
            values[key] += f" {value}"
        values.setdefault(key, value.lstrip(" \t"))
    return values


def blscfg_order(entries: Sequence[LoaderEntry], rhel_8: bool) -> list[LoaderEntry]:
    """By file name, taken as a package's name, version and release. RHEL 8 first compares the `version` keys."""
    by_version = rhel_8 and all("version" in entry.values for entry in entries)

    def key(entry: LoaderEntry) -> list[list[list[tuple[int, int, str]]]]:
        splits = [entry.values["version"].rsplit("-", 1)] if by_version else []
        splits.append(entry.name.removesuffix(".conf").rsplit("-", 2))
        return [[_rpm_order(part.replace("+", ".") if rhel_8 else part) for part in parts] for parts in splits]

    return sorted(entries, key=key, reverse=True)


def _rpm_order(text: str) -> list[tuple[int, int, str]]:
    """From the oldest: a tilde, the end, a plus, letters, digits."""
    marks = {"~": 0, "": 1, "+": 2}
    return [
        (4, len(part.lstrip("0")), part.lstrip("0")) if part.isdigit() else (marks.get(part, 3), 0, part)
        for part in (*re.findall(r"[0-9]+|[A-Za-z]+|[~+]", text), "")
    ]


def systemd_values(text: str) -> dict[str, str]:
    """Of an entry or of loader.conf. `options` and `initrd` add up, and of other keys the last counts."""
    values: dict[str, str] = {}
    for key, written in re.findall(r"(?m)^[ \t]*([\w-]+)[ \t]+(\S.*?)[ \t\r]*$", text):
        value = written[1:-1] if written[0] == written[-1] == '"' else written
        values[key] = f"{values[key]} {value}" if key in values and key in ("options", "initrd") else value
    return values


def systemd_id(name: str) -> str:
    """A file's name in lower case, with its suffix and without its boot counter."""
    return _COUNTER.sub("", name.lower())


def systemd_order(entries: Iterable[LoaderEntry]) -> list[LoaderEntry]:
    def tries(entry: LoaderEntry) -> tuple[int, int]:
        found = _COUNTER.search(entry.name)
        return (int(found[1]), -int(found[2] or 0)) if found else (-1, 0)

    ordered = sorted(entries, key=lambda entry: (systemd_version(systemd_id(entry.name)), tries(entry)), reverse=True)
    keyed = [entry for entry in ordered if "sort-key" in entry.values]
    keyed.sort(key=lambda entry: systemd_version(entry.values.get("version", "")), reverse=True)
    keyed.sort(key=lambda entry: (entry.values["sort-key"], entry.values.get("machine-id", "")))
    others = [entry for entry in ordered if "sort-key" not in entry.values]
    return sorted(keyed + others, key=lambda entry: tries(entry)[0] == 0)


def systemd_version(text: str) -> list[tuple[tuple[bool, ...], int, str]]:
    """From the oldest: a tilde, the end, a dash, a caret, a dot, letters, digits."""
    return [
        (
            (not tilde, bool(dash + caret + dot + digits + letters), not dash, not caret, not dot, bool(digits)),
            len(digits.lstrip("0")),
            digits.lstrip("0") + letters,
        )
        for tilde, dash, caret, dot, digits, letters in re.findall(
            r"[^0-9A-Za-z~^.-]*(~?)(-?)(\^?)(\.?)(?:([0-9]+)|([A-Za-z]*))", text
        )
    ]
