"""Parses a snapshot into a bill of materials. Whatever could not be read becomes a gap in the bill."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

import msgspec

from gpupolicy.facts.boot.kernel_modules import MODULES
from gpupolicy.facts.host import software
from gpupolicy.model import evidence
from gpupolicy.model.bill import Bill, FirmwareFile, Gap, InstalledPackage, KernelModule, Part, RuntimeVersion
from gpupolicy.model.facts import Facts
from gpupolicy.model.reading import Reading, Reason, Unread, known, lacks, then, unless_absent
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.version import natural_order

T = TypeVar("T")

PACKAGE_LIMIT = 100_000
_RPM_KEY = "gpg-pubkey"  # rpm keeps each key that it trusts as a package of this name
_VERSION_FOLDER = re.compile(r"/(\d+(?:\.\d+)+)/[^/]+$")
_NOT_LISTED = "the snapshot has no such list; `gpupolicy collect` of this release reads it"
# There is no such firmware, or it is not the host's own.
_NO_FIRMWARE = (Reason.UNSUPPORTED, Reason.NO_DEVICE, Reason.GUEST)


def parse(snapshot: Snapshot, facts: Facts) -> Bill:
    """Return the software of a host or an image. Each reader below adds its gaps to the list that it gets."""
    gaps: list[Gap] = []
    _note_unread(gaps, "os", facts.os.id)
    _note_unread(gaps, "os", facts.os.version)
    manager, packages = _packages(snapshot, gaps)
    kernels = _kernels(snapshot, facts, gaps)
    modules = _modules_on_disk(snapshot, kernels, gaps)
    if not facts.is_image:
        modules = _with_loaded(modules, _loaded_versions(snapshot, facts, gaps), known(facts.kernel.release))
        gaps += _device_firmware_gaps(facts)
    firmware_files = _firmware_files(snapshot, gaps)
    runtimes = _runtimes(snapshot, facts, gaps)
    return Bill(
        os_id=known(facts.os.id),
        os_version=known(facts.os.version),
        manager=manager,
        packages=packages,
        kernel=known(facts.kernel.release),
        kernels=kernels,
        modules=tuple(modules),
        firmware_files=firmware_files,
        runtimes=runtimes,
        gaps=tuple(dict.fromkeys(gaps)),
    )


def _note_unread(gaps: list[Gap], part: Part, reading: object) -> None:
    if isinstance(reading, Unread):
        gaps.append(Gap(part, str(reading)))


def _extract(snapshot: Snapshot, key: evidence.Key[T]) -> Reading[T]:
    """Return an extract with its type checked. No rule reads it, so damage to it must not cost the host its verdict."""
    found = snapshot.extract(key)
    if not snapshot.is_capture and key.name not in snapshot.evidence.get("extract", {}):
        return Unread(Reason.NOT_COLLECTED, "", _NOT_LISTED)
    if isinstance(found, Unread):
        return found
    try:
        return msgspec.convert(found, key.shape)
    except (msgspec.ValidationError, ValueError):
        return Unread(Reason.MALFORMED, key.name, "the record is damaged")


def _packages(snapshot: Snapshot, gaps: list[Gap]) -> tuple[str | None, tuple[InstalledPackage, ...]]:
    """Return the package manager and every package, or else the few packages that any snapshot has."""
    listed = _extract(snapshot, evidence.ALL_PACKAGES)
    packages = then(listed, lambda found: packages_in(found["lines"]))
    if not isinstance(listed, Unread) and not isinstance(packages, Unread):
        return listed["manager"], packages

    selected = _extract(snapshot, evidence.PACKAGES)
    if isinstance(selected, Unread):
        _note_unread(gaps, "packages", packages)
        return None, ()
    gaps.append(Gap("packages", f"only those of the kernel, the drivers and the runtimes are listed: {packages}"))
    states = selected.get("unfinished", {})
    few = []
    for name, version in sorted(set(selected["installed"])):
        few.append(InstalledPackage(name, version, state=states.get(name, "installed")))
    return selected["manager"], tuple(few)


@lru_cache(maxsize=8)
def packages_in(lines: str) -> Reading[tuple[InstalledPackage, ...]]:
    """Return the packages in lines such as `libc6<tab>2.36-9<tab>amd64<tab>glibc<tab>installed`."""
    if lines.count("\n") >= PACKAGE_LIMIT:
        return Unread(Reason.TRUNCATED, evidence.ALL_PACKAGES.name, f"there are more than {PACKAGE_LIMIT}")
    packages = []
    for line in sorted(set(lines.split("\n"))):
        columns = line.split("\t")
        if len(columns) != 5 or not columns[0] or not columns[1]:
            return Unread(Reason.MALFORMED, evidence.ALL_PACKAGES.name, f"{line[:60]!r} is not a package")
        name, version, arch, source, state = columns
        if name != _RPM_KEY:
            packages.append(InstalledPackage(name, version, arch or None, source or None, state))
    return tuple(packages)


def _kernels(snapshot: Snapshot, facts: Facts, gaps: list[Gap]) -> tuple[str, ...]:
    """Return the kernel that runs, those in /boot, and those that have modules. An image may have none."""
    in_boot = unless_absent(facts.boot.images, ())
    folders = unless_absent(snapshot.names(MODULES), ())
    _note_unread(gaps, "kernels", in_boot)
    _note_unread(gaps, "kernels", folders)
    if not facts.is_image:
        _note_unread(gaps, "kernels", facts.kernel.release)

    releases = set(known(in_boot) or ())
    for release in known(folders) or ():
        # A kernel that was removed can leave its folder behind, without an index.
        if not lacks(snapshot.extract(evidence.indexed_modules(release)), Reason.ABSENT):
            releases.add(release)
    if not isinstance(facts.kernel.release, Unread):
        releases.add(facts.kernel.release)
    return tuple(sorted(releases, key=natural_order))


def _modules_on_disk(snapshot: Snapshot, kernels: tuple[str, ...], gaps: list[Gap]) -> list[KernelModule]:
    folders = unless_absent(snapshot.names(MODULES), ())
    if isinstance(folders, Unread):
        _note_unread(gaps, "modules", folders)
        return []
    modules = []
    for release in kernels:
        if release not in folders:
            gaps.append(Gap("modules", f"{MODULES}/{release}: does not exist"))
            continue
        added = _extract(snapshot, evidence.added_modules(release))
        if lacks(added, Reason.ABSENT):
            added = Unread(Reason.ABSENT, f"{MODULES}/{release}", "has no modules.dep")
        if isinstance(added, Unread):
            _note_unread(gaps, "modules", added)
            continue
        for file in added:
            if file["problem"]:
                gaps.append(Gap("modules", f"{file['path']}: {file['problem']}"))
            is_unread = bool(file["problem"])
            modules.append(KernelModule(file["name"], file["version"], release, file["path"], version_unread=is_unread))
    return modules


def _loaded_versions(snapshot: Snapshot, facts: Facts, gaps: list[Gap]) -> dict[str, str | None]:
    """Return the versions of the loaded out-of-tree modules. Even a bug report knows that of the driver."""
    listed = _extract(snapshot, evidence.LOADED_MODULE_VERSIONS)
    _note_unread(gaps, "modules", listed)
    versions = dict(known(listed) or {})
    for driver in facts.drivers:
        module = known(driver.module)
        version = known(driver.version)
        file = known(driver.on_disk)
        if file and file.in_tree:
            continue
        if module and version and not versions.get(module):
            versions[module] = known(snapshot.word(f"/sys/module/{module}/version")) or version
    return versions


def _with_loaded(on_disk: list[KernelModule], loaded: dict[str, str | None], release: str | None) -> list[KernelModule]:
    """Mark the files that are loaded, and add the loaded modules that have no file of their version."""
    without_file = dict(loaded)
    modules = []
    for module in on_disk:
        if module.kernel == release and module.name in loaded and loaded[module.name] in (None, module.version):
            without_file.pop(module.name, None)
            modules.append(replace(module, loaded=True))
        else:
            modules.append(module)
    for name in sorted(without_file):
        modules.append(KernelModule(name, without_file[name], release, loaded=True))
    return modules


def _firmware_files(snapshot: Snapshot, gaps: list[Gap]) -> tuple[FirmwareFile, ...]:
    paths = _extract(snapshot, evidence.FIRMWARE_FILES)
    _note_unread(gaps, "firmware files", paths)
    files = []
    for path in sorted(set(known(paths) or ())):
        folder = _VERSION_FOLDER.search(path)
        files.append(FirmwareFile(path, folder[1] if folder else None))
    return tuple(files)


def _device_firmware_gaps(facts: Facts) -> Iterator[Gap]:
    """Yield a gap for each firmware that the node has and that was not read.

    Firmware that the kernel does not show, as that of a BMC without its driver, cannot be told from none.
    """
    readings: list[tuple[str, object]] = [
        ("the PCI bus", facts.bus_scanned),
        ("the BIOS", unless_absent(facts.bios, None)),
        ("the BMC", unless_absent(facts.bmc, None)),
        ("the NICs", facts.nics),
    ]
    for gpu in facts.gpus:
        readings.append(("an accelerator", gpu.firmware))
    for nic in known(facts.nics) or ():
        readings.append(("a NIC", nic.firmware))
    for device, reading in readings:
        if isinstance(reading, Unread) and reading.reason not in _NO_FIRMWARE:
            yield Gap("device firmware", f"{device}: {reading}")


def runtime_versions(snapshot: Snapshot, facts: Facts) -> dict[str, Reading[tuple[str, ...]]]:
    """Return each runtime's versions. That of a program which an image has without a package is unread."""
    versions = dict(facts.runtime)
    if not facts.is_image:
        return versions
    programs = known(_extract(snapshot, evidence.RUNTIME_PROGRAMS)) or ()
    for name in facts.runtime:
        program = software.program_of(name)
        if versions[name] == () and program and program in programs:
            detail = "is installed without a package, and no program of an image is run"
            versions[name] = Unread(Reason.UNDETERMINED, program, detail)
    return versions


def _runtimes(snapshot: Snapshot, facts: Facts, gaps: list[Gap]) -> tuple[RuntimeVersion, ...]:
    runtimes = []
    for name, versions in runtime_versions(snapshot, facts).items():
        _note_unread(gaps, "runtimes", versions)
        for version in known(versions) or ():
            runtimes.append(RuntimeVersion(name, version))
    return tuple(runtimes)
