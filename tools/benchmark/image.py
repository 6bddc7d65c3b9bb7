"""A disk of 10 GB with 6 GB in 100,000 files, raw and as qcow2, beside debugfs unpacking all of it."""

from __future__ import annotations

import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support import image_formats as pack
from tests.support.packed_root import write_root
from tools.benchmark.measure import GPUPOLICY, cost, medians, megabytes, show

DISK_MIB = 10 * 1024
SMALL_FILES = 100_000
LARGE_FILES = 50
LARGE_FILE_MIB = 100
NEEDED_BYTES = 20 << 30


def _fill(root: Path) -> None:
    """Add many small files and a few large ones, as CUDA and Python's packages bring."""
    generator = random.Random(1)
    noise = generator.randbytes(pack.MIB)
    for number in range(SMALL_FILES):
        folder = root / f"usr/lib/python3/dist-packages/package{number // 1000}/part{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_bytes(noise[: generator.randrange(16_000)])
    for number in range(LARGE_FILES):
        (root / f"usr/lib/libkernels{number}.so").write_bytes(noise * LARGE_FILE_MIB)


def _build(folder: Path) -> tuple[Path, int]:
    """Return a raw disk in the layout of Ubuntu's cloud images, and the offset of its root file system."""
    parts = folder / "parts"
    rest, boot, efi = pack.split_off(write_root(folder / "root"), parts, "boot", "boot/efi")
    _fill(rest)
    system = pack.ext4(rest, parts / "root.img", "-L", "cloudimg-rootfs", mebibytes=DISK_MIB - 1024)
    shutil.rmtree(rest)
    partitions = [
        pack.Part(1, system),
        pack.Part(15, pack.fat(efi, parts / "efi.img", "-n", "UEFI", "-F", "32", mebibytes=106), pack.EFI),
        pack.Part(16, pack.ext4(boot, parts / "boot.img", "-L", "BOOT", mebibytes=914), pack.XBOOTLDR),
    ]
    disk = pack.disk(folder / "disk.raw", partitions)
    shutil.rmtree(parts)
    return disk, pack.MIB


def _drop_from_cache(*paths: Path) -> None:
    """Let the next command read the files from the storage device."""
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if shutil.disk_usage(folder).free < NEEDED_BYTES:
            sys.exit(f"this part needs {NEEDED_BYTES >> 30} GiB in {folder.parent}; set TMPDIR")
        raw, offset = _build(folder)
        qcow2 = pack.qcow2(raw, folder / "disk.qcow2")
        audits = {disk.name: [GPUPOLICY, "audit", "--image", str(disk), *arguments] for disk in (raw, qcow2)}
        _drop_from_cache(raw, qcow2)
        ours = medians(audits, 3, after_each=lambda: _drop_from_cache(raw, qcow2))
        (folder / "unpacked").mkdir()
        debugfs = pack.find_program("debugfs") or "debugfs"
        unpacking = cost([debugfs, "-R", f"rdump / {folder}/unpacked", f"{raw}?offset={offset}"])
        met = [show("debugfs unpacking everything, seconds", unpacking.wall)]
        for (disk, audit), spent in zip(audits.items(), ours, strict=True):
            met.append(show(f"{disk} against unpacking it", spent.wall / unpacking.wall))
            met.append(show(f"{disk}, seconds", spent.wall, 60))
            met.append(show(f"{disk}, memory, MB", megabytes(audit), 300))
        return met
