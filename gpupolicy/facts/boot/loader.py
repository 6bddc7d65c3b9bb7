"""Which kernel boots next, and with which arguments: GRUB, GRUB with boot loader entries, or systemd-boot."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from gpupolicy.facts.boot import grub, loader_entries
from gpupolicy.facts.boot.loader_entries import LoaderEntry
from gpupolicy.facts.host import kernel_arguments
from gpupolicy.facts.host import system as host
from gpupolicy.model import evidence
from gpupolicy.model.facts import BootEntry
from gpupolicy.model.reading import (
    MissingError,
    Reading,
    Reason,
    Unread,
    known,
    lacks,
    most_telling,
    need,
    then,
    unless_absent,
)
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.version import is_version, natural_order

_PARTITIONS = ("/boot", "/efi", "/boot/efi")
# As GRUB names a file in /boot: on a partition of its own, in the root, in a btrfs subvolume or in a ZFS dataset.
_IN_BOOT = re.compile(r"(?:\(.*\))?(?:(?:/[^/]+)?/boot|/BOOT/[^/@]+@)?/(?:vmlinu|initr)[^/]*")


def images(snapshot: Snapshot) -> Reading[tuple[str, ...]]:
    releases = then(snapshot.names("/boot"), lambda names: filter(None, map(_release_of, names)))
    return then(
        releases, lambda found: tuple(sorted((r for r in found if "rescue" not in r), key=natural_order, reverse=True))
    )


def _release_of(path: str) -> str | None:
    found = re.fullmatch(r"(?:vmlinu[xz]|Image)-(.+?)(?:\.efi\.signed)?", posixpath.basename(path))
    return found[1] if found and is_version(found[1]) else None


def next_entry(snapshot: Snapshot) -> Reading[BootEntry]:
    if (_variable(snapshot, "LoaderInfo") or "").startswith("systemd-boot"):
        return _systemd_boot(snapshot)
    efi = snapshot.is_image or bool(need(unless_absent(snapshot.names("/sys/firmware"), [])))
    vendors = snapshot.names("/boot/efi/EFI")
    # RHEL 8 keeps the real file on the EFI partition. Elsewhere that one is a stub, which only root may read.
    # Another system's folder there may be a leftover, so it counts only when there is no other.
    system = known(host.operating_system(snapshot).id) or ""
    own = {system, {"rhel": "redhat", "ol": "redhat"}.get(system)}
    names = (known(vendors) or ()) if efi else ()
    folders = [*(f"/boot/efi/EFI/{name}" for name in names if name.lower() in own), "/boot/grub", "/boot/grub2"]
    if all(lacks(snapshot.raw(f"{folder}/grub.cfg"), Reason.ABSENT) for folder in folders):
        folders += [f"/boot/efi/EFI/{name}" for name in names if name.lower() not in own]
    obstacles = [Unread(Reason.ABSENT, "/boot", "has no GRUB or systemd-boot configuration")]
    obstacles += [vendors] if isinstance(vendors, Unread) else []
    for folder in folders:
        text = snapshot.raw(f"{folder}/grub.cfg")
        if lacks(text, Reason.ABSENT):
            continue
        if entry := _grub(snapshot, folder, need(text), efi):
            return entry
        obstacles.append(Unread(Reason.MALFORMED, f"{folder}/grub.cfg", "has no menu entry"))
    why = most_telling(obstacles)
    has_entries = any(known(snapshot.names(f"{partition}/loader/entries")) for partition in _PARTITIONS)
    return _systemd_boot(snapshot) if has_entries and why.reason is Reason.ABSENT else why


def _grub(snapshot: Snapshot, folder: str, text: str, efi: bool) -> BootEntry | None:
    def optional(name: str) -> str:
        return need(unless_absent(snapshot.raw(f"{folder}/{name}"), ""))

    def entries() -> list[grub.Entry]:
        found = _blscfg_entries(snapshot)
        return [script.imported(entry.name.removesuffix(".conf"), entry.path, entry.values) for entry in found]

    source, environment = f"{folder}/grub.cfg", grub.environment_block(optional("grubenv"))
    script = grub.Script(environment, optional("custom.cfg"), entries, efi, numbers_first=folder == "/boot/grub")
    entry = script.next_entry(text, source)
    if entry is None:
        return None
    names = [posixpath.basename(path) for path in (entry.kernel or "", *entry.initrds) if _IN_BOOT.fullmatch(path)]
    usable = (
        set(need(snapshot.names("/boot"))) - set(need(snapshot.extract(evidence.EMPTY_BOOT_FILES))) if names else set()
    )
    missing = [name for name in names if name not in usable]
    return _boot_entry(
        snapshot, entry.kernel, None, entry.arguments, bool(entry.initrds), missing, entry.source or source
    )


def _blscfg_entries(snapshot: Snapshot) -> list[LoaderEntry]:
    found = loader_entries.read(snapshot, ("/boot",), loader_entries.blscfg_values)
    old, new = (loader_entries.blscfg_order(found, rhel_8) for rhel_8 in (True, False))
    return old if old == new or need(host.operating_system(snapshot).version).partition(".")[0] == "8" else new


def _variable(snapshot: Snapshot, name: str) -> str | None:
    value = need(unless_absent(snapshot.extract(f"efi {name}"), ""))
    return bytes.fromhex(value).decode("utf-16-le", "replace").rstrip("\0") or None


def _systemd_boot(snapshot: Snapshot) -> Reading[BootEntry]:
    found = re.match(r"systemd-boot v?([0-9]{3})", _variable(snapshot, "LoaderInfo") or "")
    version = int(found[1]) if found else None
    entries = loader_entries.systemd_order(loader_entries.read(snapshot, _PARTITIONS, loader_entries.systemd_values))
    unified = [name for p in _PARTITIONS for name in need(unless_absent(snapshot.names(f"{p}/EFI/Linux"), []))]
    for pattern in _systemd_patterns(snapshot, version):
        if any(fnmatchcase(loader_entries.systemd_id(name), pattern) for name in unified):
            return Unread(Reason.UNDETERMINED, "systemd-boot", "may start a unified kernel image, which is not read")
        if pattern.startswith("auto-"):
            return Unread(Reason.UNDETERMINED, "systemd-boot", f"may start {pattern}, which is not a kernel")
        for entry in entries:
            name, get = loader_entries.systemd_id(entry.name), entry.values.get
            if version and version < 245:  # an id had no suffix then
                name = name.removesuffix(".conf")
            if name.startswith("auto-") or not fnmatchcase(name, pattern):
                continue
            files = need(snapshot.extract(f"files of {entry.path}"))
            if get("linux") not in files["absent"]:  # the loader leaves such an entry out
                missing = [posixpath.basename(path) for path in (*files["absent"], *files["empty"])]
                return _boot_entry(
                    snapshot, get("linux"), get("version"), get("options", ""), bool(get("initrd")), missing, entry.path
                )
    return Unread(Reason.UNDETERMINED if entries else Reason.ABSENT, "systemd-boot", "has no entry that it can start")


def _systemd_patterns(snapshot: Snapshot, version: int | None) -> Iterator[str]:
    """In the order in which they are tried."""
    # It reads only the EFI partition's file. That partition is /boot only where there is no other.
    texts = [need(unless_absent(snapshot.raw(f"{p}/loader/loader.conf"), None)) for p in reversed(_PARTITIONS)]
    settings = loader_entries.systemd_values(next((text for text in texts if text is not None), ""))
    if once := _variable(snapshot, "LoaderEntryOneShot"):
        yield once.lower()
    has_preferred = version is None or version >= 260
    if has_preferred and ("preferred" in settings or (version and _variable(snapshot, "LoaderEntryPreferred"))):
        raise MissingError(Unread(Reason.UNDETERMINED, "systemd-boot", "has a preferred entry, which is not followed"))
    for setting in filter(None, (_variable(snapshot, "LoaderEntryDefault"), settings.get("default"), "*")):
        if pattern := _variable(snapshot, "LoaderEntryLastBooted") if setting.lower() == "@saved" else setting:
            yield pattern.lower()


def _boot_entry(
    snapshot: Snapshot,
    kernel: str | None,
    version: str | None,
    arguments: str,
    has_initrd: bool,
    missing: list[str],
    source: str,
) -> BootEntry:
    if kernel and posixpath.basename(kernel) == "vmlinuz":
        kernel = known(snapshot.link("/boot/vmlinuz")) or kernel
    release = _release_of(kernel or "") or version
    if not kernel or not release or not is_version(release):
        raise MissingError(Unread(Reason.UNDETERMINED, source, "its default entry names no kernel release"))
    # By itself the kernel finds only plain devices and PARTUUID.
    if not has_initrd and re.search(r"(?:^| )root=(?:UUID=|LABEL=|/dev/mapper/|/dev/disk/)", arguments):
        missing = [*missing, "initramfs, which its root device needs"]
    return BootEntry(release, kernel_arguments.parse(arguments, snapshot), tuple(missing), source)
