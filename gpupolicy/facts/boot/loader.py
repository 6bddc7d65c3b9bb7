"""Which kernel boots next, and with which arguments: GRUB, GRUB with boot loader entries, or systemd-boot."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from gpupolicy.facts.boot import grub, loader_entries
from gpupolicy.facts.boot.loader_entries import LoaderEntry
from gpupolicy.facts.host import kernel_arguments
from gpupolicy.facts.host.system import operating_system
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
    unless_absent,
)
from gpupolicy.model.snapshot import FIRST_BOOT_REVISION, Snapshot
from gpupolicy.model.version import is_version, natural_order

_PARTITIONS = ("/boot", "/efi", "/boot/efi")
_EFI_VENDORS = "/boot/efi/EFI"
# The systems whose folder on the EFI partition is not named after their id in os-release.
_EFI_VENDOR_OF_SYSTEM = {"rhel": "redhat", "ol": "redhat"}
# As GRUB names a file in /boot: on a partition of its own, in the root, in a btrfs subvolume or in a ZFS dataset.
_IN_BOOT = re.compile(r"(?:\(.*\))?(?:(?:/[^/]+)?/boot|/BOOT/[^/@]+@)?/(?:vmlinu|initr)[^/]*")
# By itself the kernel finds only plain devices and PARTUUID.
_ROOT_THAT_NEEDS_INITRAMFS = re.compile(r"(?:^| )root=(?:UUID=|LABEL=|/dev/mapper/|/dev/disk/)")
# The first releases of systemd-boot in which an id ends with .conf, and in which an entry can be `preferred`.
_FIRST_WITH_SUFFIX_IN_ID = 245
_FIRST_WITH_PREFERRED = 260


def images(snapshot: Snapshot) -> Reading[tuple[str, ...]]:
    """Return the releases of the kernel images in /boot, from the newest. Rescue images are left out."""
    names = snapshot.names("/boot")
    if isinstance(names, Unread):
        return names
    releases = []
    for name in names:
        release = _release_of(name)
        if release and "rescue" not in release:
            releases.append(release)
    return tuple(sorted(releases, key=natural_order, reverse=True))


def _release_of(path: str) -> str | None:
    """Return the release in the name of a kernel image, such as `/boot/vmlinuz-6.8.0-45-generic`."""
    found = re.fullmatch(r"(?:vmlinu[xz]|Image)-(.+?)(?:\.efi\.signed)?", posixpath.basename(path))
    if not found or not is_version(found[1]):
        return None
    return found[1]


def next_entry(snapshot: Snapshot) -> Reading[BootEntry]:
    """Return the entry that the boot loader starts next."""
    if _efi_variable(snapshot, "LoaderInfo").startswith("systemd-boot"):
        return _systemd_boot_entry(snapshot)

    is_efi = _is_efi(snapshot)
    obstacles = [Unread(Reason.ABSENT, "/boot", "has no GRUB or systemd-boot configuration")]
    efi_vendors = snapshot.names(_EFI_VENDORS)
    if isinstance(efi_vendors, Unread):
        obstacles.append(efi_vendors)
    if isinstance(efi_vendors, Unread) or not is_efi:
        efi_vendors = []

    for folder in _grub_folders(snapshot, efi_vendors):
        if not _has_grub_config(snapshot, folder):
            continue
        entry = _grub_entry(snapshot, folder, is_efi)
        if entry:
            return entry
        obstacles.append(Unread(Reason.MALFORMED, f"{folder}/grub.cfg", "has no menu entry"))

    why = most_telling(obstacles)
    if why.reason is Reason.ABSENT and _has_loader_entries(snapshot):
        return _systemd_boot_entry(snapshot)
    return why


def _efi_variable(snapshot: Snapshot, name: str) -> str:
    """Return the text of one of the loader's EFI variables, or "" if it is not set."""
    hexadecimal = need(unless_absent(snapshot.extract(evidence.efi_variable(name)), ""))
    return bytes.fromhex(hexadecimal).decode("utf-16-le", "replace").rstrip("\0")


def _is_efi(snapshot: Snapshot) -> bool:
    """Say whether the host boots through EFI. An image is taken to."""
    if snapshot.is_image:
        return True
    return bool(need(unless_absent(snapshot.names("/sys/firmware"), [])))  # the probe lists only `efi` there


def _has_loader_entries(snapshot: Snapshot) -> bool:
    if _reads_unified_images(snapshot) and _unified_kernel_images(snapshot):
        return True
    return any(known(snapshot.names(f"{partition}/loader/entries")) for partition in _PARTITIONS)


# GRUB


def _grub_folders(snapshot: Snapshot, efi_vendors: Sequence[str]) -> list[str]:
    """Return the folders that may have grub.cfg, in the order in which to try them.

    RHEL 8 keeps the real file on the EFI partition. Elsewhere that one is a stub, which only root may read.
    Another system's folder there may be a leftover, so it counts only when there is no other.
    """
    system = known(operating_system(snapshot).id) or ""
    own_folders = []
    other_folders = []
    for vendor in efi_vendors:
        if vendor.lower() in (system, _EFI_VENDOR_OF_SYSTEM.get(system)):
            own_folders.append(f"{_EFI_VENDORS}/{vendor}")
        else:
            other_folders.append(f"{_EFI_VENDORS}/{vendor}")
    own_folders += ["/boot/grub", "/boot/grub2"]
    if any(_has_grub_config(snapshot, folder) for folder in own_folders):
        return own_folders
    return other_folders


def _has_grub_config(snapshot: Snapshot, folder: str) -> bool:
    """Say whether the folder has a grub.cfg. A file that could not be read counts."""
    return not lacks(snapshot.raw(f"{folder}/grub.cfg"), Reason.ABSENT)


def _grub_entry(snapshot: Snapshot, folder: str, is_efi: bool) -> BootEntry | None:
    """Return the default entry of the folder's grub.cfg, or None if the file defines no entry."""
    config_path = f"{folder}/grub.cfg"
    config = need(snapshot.raw(config_path))
    grubenv = need(unless_absent(snapshot.raw(f"{folder}/grubenv"), ""))
    environment = grub.environment_block(grubenv)
    custom = need(unless_absent(snapshot.raw(f"{folder}/custom.cfg"), ""))

    def blscfg_menu() -> list[grub.Entry]:
        menu = []
        for loader_entry in _blscfg_entries(snapshot):
            entry_id = loader_entry.name.removesuffix(".conf")
            menu.append(script.imported(entry_id, loader_entry.path, loader_entry.values))
        return menu

    script = grub.Script(environment, custom, blscfg_menu, is_efi, numbers_first=folder == "/boot/grub")
    entry = script.next_entry(config, config_path)
    if entry is None:
        return None
    return _boot_entry(
        snapshot,
        kernel=entry.kernel,
        version=None,
        arguments=entry.arguments,
        has_initrd=bool(entry.initrds),
        missing_files=_missing_boot_files(snapshot, entry),
        source=entry.source or config_path,
    )


def _missing_boot_files(snapshot: Snapshot, entry: grub.Entry) -> list[str]:
    """Return the names of the entry's kernel and initrds that are absent from /boot, or empty."""
    paths = [entry.kernel or "", *entry.initrds]
    names = [posixpath.basename(path) for path in paths if _IN_BOOT.fullmatch(path)]
    if not names:
        return []
    present = set(need(snapshot.names("/boot")))
    empty = set(need(snapshot.extract(evidence.EMPTY_BOOT_FILES)))
    return [name for name in names if name not in present or name in empty]


def _blscfg_entries(snapshot: Snapshot) -> list[LoaderEntry]:
    """Return the boot loader entries in GRUB's order. The system's version is needed only if it changes the order."""
    entries = loader_entries.read(snapshot, ("/boot",), loader_entries.blscfg_values)
    rhel_8_order = loader_entries.blscfg_order(entries, rhel_8=True)
    later_order = loader_entries.blscfg_order(entries, rhel_8=False)
    if rhel_8_order == later_order:
        return rhel_8_order
    major_version = need(operating_system(snapshot).version).partition(".")[0]
    if major_version == "8":
        return rhel_8_order
    return later_order


# systemd-boot


def _systemd_boot_entry(snapshot: Snapshot) -> Reading[BootEntry]:
    """Return the first entry that systemd-boot's default matches and that it can start."""
    loader_version = _systemd_boot_version(snapshot)
    entries = loader_entries.systemd_order(loader_entries.read(snapshot, _PARTITIONS, loader_entries.systemd_values))
    unified_images = _unified_kernel_images(snapshot)
    for pattern in _default_patterns(snapshot, loader_version):
        unified = [name for name in unified_images if fnmatchcase(loader_entries.systemd_id(name), pattern)]
        if unified and _reads_unified_images(snapshot):
            has_rival = len(unified) > 1 or any(_matches(entry, pattern, loader_version) for entry in entries)
            return _unified_entry(snapshot, unified[0], has_rival)
        if unified:
            return Unread(Reason.UNDETERMINED, "systemd-boot", "may start a unified kernel image, which is not read")
        if pattern.startswith("auto-"):
            return Unread(Reason.UNDETERMINED, "systemd-boot", f"may start {pattern}, which is not a kernel")
        for entry in entries:
            if not _matches(entry, pattern, loader_version):
                continue
            boot_entry = _entry_if_kernel_exists(snapshot, entry)
            if boot_entry:
                return boot_entry
    reason = Reason.ABSENT
    if entries:
        reason = Reason.UNDETERMINED
    return Unread(reason, "systemd-boot", "has no entry that it can start")


def _systemd_boot_version(snapshot: Snapshot) -> int | None:
    """Return the major version in the EFI variable LoaderInfo, such as `systemd-boot 255.4-1ubuntu8`."""
    found = re.match(r"systemd-boot v?([0-9]{3})", _efi_variable(snapshot, "LoaderInfo"))
    if not found:
        return None
    return int(found[1])


def _unified_kernel_images(snapshot: Snapshot) -> list[str]:
    names: list[str] = []
    for partition in _PARTITIONS:
        names += need(unless_absent(snapshot.names(f"{partition}/EFI/Linux"), []))
    return names


def _reads_unified_images(snapshot: Snapshot) -> bool:
    return snapshot.is_image and snapshot.revision >= FIRST_BOOT_REVISION


def _unified_entry(snapshot: Snapshot, name: str, has_rival: bool) -> Reading[BootEntry]:
    """Return what a unified kernel image starts, unless the loader's default also matches another entry."""
    if has_rival:
        detail = "may start one of several entries, among them a unified kernel image; set `default` in loader.conf"
        return Unread(Reason.UNDETERMINED, "systemd-boot", detail)
    for path, inside in need(snapshot.extract(evidence.UNIFIED_KERNELS)).items():
        if posixpath.basename(path) == name and is_version(inside["release"]):
            return BootEntry(inside["release"], kernel_arguments.parse(inside["arguments"], snapshot), (), path)
    return Unread(Reason.UNDETERMINED, name, "names no kernel release; give --kernel and --kernel-args")


def _default_patterns(snapshot: Snapshot, loader_version: int | None) -> Iterator[str]:
    """Yield the patterns for the id of the next entry, in the order in which systemd-boot tries them."""
    settings = _loader_settings(snapshot)
    one_shot = _efi_variable(snapshot, "LoaderEntryOneShot")
    if one_shot:
        yield one_shot.lower()
    if _has_preferred_entry(snapshot, settings, loader_version):
        raise MissingError(Unread(Reason.UNDETERMINED, "systemd-boot", "has a preferred entry, which is not followed"))
    for default in (_efi_variable(snapshot, "LoaderEntryDefault"), settings.get("default", ""), "*"):
        pattern = default.lower()
        if pattern == "@saved":
            pattern = _efi_variable(snapshot, "LoaderEntryLastBooted").lower()
        if pattern:
            yield pattern


def _loader_settings(snapshot: Snapshot) -> dict[str, str]:
    """Return the settings of loader.conf, such as `default ubuntu-*`.

    systemd-boot reads only the EFI partition's file. That partition is /boot only where there is no other.
    """
    texts = []
    for partition in reversed(_PARTITIONS):
        text = snapshot.raw(f"{partition}/loader/loader.conf")
        if not lacks(text, Reason.ABSENT):
            texts.append(need(text))
    if not texts:
        return {}
    return loader_entries.systemd_values(texts[0])


def _has_preferred_entry(snapshot: Snapshot, settings: dict[str, str], loader_version: int | None) -> bool:
    if loader_version is None:
        return "preferred" in settings
    if loader_version < _FIRST_WITH_PREFERRED:
        return False
    return "preferred" in settings or bool(_efi_variable(snapshot, "LoaderEntryPreferred"))


def _matches(entry: LoaderEntry, pattern: str, loader_version: int | None) -> bool:
    entry_id = loader_entries.systemd_id(entry.name)
    if loader_version and loader_version < _FIRST_WITH_SUFFIX_IN_ID:
        entry_id = entry_id.removesuffix(".conf")
    return not entry_id.startswith("auto-") and fnmatchcase(entry_id, pattern)


def _entry_if_kernel_exists(snapshot: Snapshot, entry: LoaderEntry) -> BootEntry | None:
    """Return what the entry starts, or None if its kernel is absent. systemd-boot leaves such an entry out."""
    kernel = entry.values.get("linux")
    unusable = need(snapshot.extract(evidence.entry_files(entry.path)))
    if kernel in unusable["absent"]:
        return None
    return _boot_entry(
        snapshot,
        kernel=kernel,
        version=entry.values.get("version"),
        arguments=entry.values.get("options", ""),
        has_initrd=bool(entry.values.get("initrd")),
        missing_files=[posixpath.basename(path) for path in (*unusable["absent"], *unusable["empty"])],
        source=entry.path,
    )


# Either loader


def _boot_entry(
    snapshot: Snapshot,
    *,
    kernel: str | None,
    version: str | None,
    arguments: str,
    has_initrd: bool,
    missing_files: list[str],
    source: str,
) -> BootEntry:
    """Return the facts of the chosen entry. `version` is the release if the name of the kernel's file has none."""
    if kernel and posixpath.basename(kernel) == "vmlinuz":
        kernel = known(snapshot.link("/boot/vmlinuz")) or kernel
    release = _release_of(kernel or "") or version
    if not kernel or not release or not is_version(release):
        raise MissingError(Unread(Reason.UNDETERMINED, source, "its default entry names no kernel release"))
    if not has_initrd and _ROOT_THAT_NEEDS_INITRAMFS.search(arguments):
        missing_files = [*missing_files, "initramfs, which its root device needs"]
    return BootEntry(release, kernel_arguments.parse(arguments, snapshot), tuple(missing_files), source)
