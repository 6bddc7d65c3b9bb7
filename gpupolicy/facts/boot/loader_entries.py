"""Type #1 entries of the Boot Loader Specification, as GRUB's blscfg and as systemd-boot read and order them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gpupolicy.model.reading import need, unless_absent
from gpupolicy.model.snapshot import Snapshot

_RpmSortKey = list[tuple[int, int, str]]
_SystemdSortKey = list[tuple[tuple[bool, ...], int, str]]

_KEYS_THAT_NAME_A_PROGRAM = ("linux", "efi", "uki", "uki-url")
# In `linux+2-1.conf`, two tries are left and one is done.
_BOOT_COUNTER = re.compile(r"\+(?P<left>[0-9]{1,9})(?:-(?P<done>[0-9]{1,9}))?(?=\.(?:conf|efi)$)")
_SYSTEMD_SETTING = re.compile(r"(?m)^[ \t]*([\w-]+)[ \t]+(\S.*?)[ \t\r]*$")
_SYSTEMD_VERSION_PART = re.compile(r"[^0-9A-Za-z~^.-]*(~?)(-?)(\^?)(\.?)(?:([0-9]+)|([A-Za-z]*))")
# How rpm ranks the parts of a version, from the oldest. The empty part is the end of the version.
_RPM_RANK_OF_MARK = {"~": 0, "": 1, "+": 2}
_RPM_RANK_OF_LETTERS = 3
_RPM_RANK_OF_DIGITS = 4


@dataclass(frozen=True)
class LoaderEntry:
    """One file in loader/entries."""

    name: str  # of its file
    path: str
    values: dict[str, str]


def read(snapshot: Snapshot, partitions: Iterable[str], parse: Callable[[str], dict[str, str]]) -> list[LoaderEntry]:
    """Return the entries on these partitions that name something to start."""
    entries = []
    for partition in partitions:
        folder = f"{partition}/loader/entries"
        for name in need(unless_absent(snapshot.names(folder), [])):
            if name.startswith("."):
                continue
            path = f"{folder}/{name}"
            values = parse(need(snapshot.raw(path)))
            if any(key in values for key in _KEYS_THAT_NAME_A_PROGRAM):
                entries.append(LoaderEntry(name, path, values))
    return entries


# GRUB's blscfg


def blscfg_values(text: str) -> dict[str, str]:
    """Return an entry's settings as blscfg reads them, from lines such as `linux /vmlinuz-5.14.0-427.el9.x86_64`.

    blscfg stops at a line without a value, even an empty line. Only `initrd` adds up. Of other keys the first counts.
    """
    values: dict[str, str] = {}
    for indented_line in text.splitlines():
        line = indented_line.lstrip(" \t")
        if " " in line:
            key, _, value = line.partition(" ")
        else:
            key, _, value = line.partition("\t")
        if not value:
            break
        if key not in values:
            values[key] = value.lstrip(" \t")
        elif key == "initrd":
            values[key] += f" {value}"
    return values


def blscfg_order(entries: Sequence[LoaderEntry], rhel_8: bool) -> list[LoaderEntry]:
    """Return the entries in the order of blscfg's menu, which has the newest first.

    A file's name is compared as a package's name, version and release. RHEL 8 first compares the `version` keys.
    """
    compares_versions = rhel_8 and all("version" in entry.values for entry in entries)

    def sort_key(entry: LoaderEntry) -> list[list[_RpmSortKey]]:
        key = []
        if compares_versions:
            version_and_release = entry.values["version"].rsplit("-", 1)
            key.append([_rpm_sort_key(field, rhel_8) for field in version_and_release])
        name_version_and_release = entry.name.removesuffix(".conf").rsplit("-", 2)
        key.append([_rpm_sort_key(field, rhel_8) for field in name_version_and_release])
        return key

    return sorted(entries, key=sort_key, reverse=True)


def _rpm_sort_key(text: str, rhel_8: bool) -> _RpmSortKey:
    """Return a key that sorts versions such as `427.el9` from the oldest. On RHEL 8 a plus only separates parts."""
    if rhel_8:
        text = text.replace("+", ".")
    parts = re.findall(r"[0-9]+|[A-Za-z]+|[~+]", text)
    key = []
    for part in [*parts, ""]:
        if part.isdigit():
            number = part.lstrip("0")
            key.append((_RPM_RANK_OF_DIGITS, len(number), number))
        else:
            key.append((_RPM_RANK_OF_MARK.get(part, _RPM_RANK_OF_LETTERS), 0, part))
    return key


# systemd-boot


def systemd_values(text: str) -> dict[str, str]:
    """Return the settings of an entry or of loader.conf, from lines such as `options root=/dev/sda2 rw`.

    `options` and `initrd` add up. Of other keys the last counts.
    """
    values: dict[str, str] = {}
    for key, written in _SYSTEMD_SETTING.findall(text):
        value = written
        if written.startswith('"') and written.endswith('"'):
            value = written[1:-1]
        if key in values and key in ("options", "initrd"):
            values[key] += f" {value}"
        else:
            values[key] = value
    return values


def systemd_id(name: str) -> str:
    """Return an entry's id: its file's name in lower case, with the suffix and without the boot counter."""
    return _BOOT_COUNTER.sub("", name.lower())


def systemd_order(entries: Iterable[LoaderEntry]) -> list[LoaderEntry]:
    """Return the entries in the order of systemd-boot's menu.

    Entries with a `sort-key` come first: by that key, by machine id, and then from the newest version. The others
    follow from the newest id. An entry that has no tries left goes to the end.
    """
    # Sorting is stable, so the criterion that matters least is applied first.
    by_id = sorted(entries, key=_id_and_tries, reverse=True)
    with_sort_key = [entry for entry in by_id if "sort-key" in entry.values]
    without_sort_key = [entry for entry in by_id if "sort-key" not in entry.values]
    with_sort_key.sort(key=_declared_version, reverse=True)
    with_sort_key.sort(key=_sort_key_and_machine_id)
    return sorted(with_sort_key + without_sort_key, key=_has_no_tries_left)


def _id_and_tries(entry: LoaderEntry) -> tuple[_SystemdSortKey, int, int]:
    tries_left, tries_done = _boot_counter(entry)
    return systemd_version(systemd_id(entry.name)), tries_left, -tries_done


def _declared_version(entry: LoaderEntry) -> _SystemdSortKey:
    return systemd_version(entry.values.get("version", ""))


def _sort_key_and_machine_id(entry: LoaderEntry) -> tuple[str, str]:
    return entry.values["sort-key"], entry.values.get("machine-id", "")


def _has_no_tries_left(entry: LoaderEntry) -> bool:
    tries_left, _ = _boot_counter(entry)
    return tries_left == 0


def _boot_counter(entry: LoaderEntry) -> tuple[int, int]:
    """Return the tries that are left and those that are done. An entry without a counter has -1 left."""
    found = _BOOT_COUNTER.search(entry.name)
    if not found:
        return -1, 0
    return int(found["left"]), int(found["done"] or 0)


def systemd_version(text: str) -> _SystemdSortKey:
    """Return a key that sorts versions such as `6.8.0~rc1-2` as systemd does.

    From the oldest: a tilde, the end, a dash, a caret, a dot, letters, digits.
    """
    key: _SystemdSortKey = []
    for tilde, dash, caret, dot, digits, letters in _SYSTEMD_VERSION_PART.findall(text):
        is_end = not (dash or caret or dot or digits or letters)
        # False sorts before True, so each test puts one kind of part before all the kinds after it.
        rank = (not tilde, not is_end, not dash, not caret, not dot, bool(digits))
        number = digits.lstrip("0")
        key.append((rank, len(number), number + letters))
    return key
