"""One root file system with a driver, credentials and awkward files, and the comparison of its images with it."""

import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.helpers import ROOT, require
from tests.support.image_formats import run, write
from tests.support.nodes import DRIVER, KERNEL, Nvidia

AWKWARD = "/opt/awkward"
POLICY = "{gpus: {model: H100}, matrix: [{driver: 580.*}], kernel: {args: {require: nokaslr}}}"
FSTAB = """\
# <file system> <mount point> <type> <options>
LABEL=cloudimg-rootfs / ext4 discard 0 1
LABEL=UEFI /boot/efi vfat umask=0077 0 1
LABEL=BOOT /boot ext4 defaults 0 2
tmpfs /tmp tmpfs defaults 0 0
/swap.img none swap sw 0 0
"""
# What a tool could take for a command, an option, a pattern, or a line of its own output.
NAMES = (
    "a b",
    'quote" ; quit',
    "line\n!touch ran",
    "-rf",
    "[x]*?",
    "x -> y",
    "<2>",
    "back\\x41",
    "é\udcff",
    "n" * 250,
)


@contextlib.contextmanager
def public_folder():
    """A temporary folder that every user may enter, unlike pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def write_root(root, fstab=FSTAB):
    node = Nvidia()
    node.put({f"/lib/modules/{KERNEL}/updates/nvidia.ko": _module(root.parent)})
    node.write(root)
    for name in ("proc", "sys", "dev", "run"):
        run("rm", "-rf", root / name)
    write(
        root,
        {
            "/etc/fstab": fstab,
            "/etc/passwd": "root:x:0:0::/root:/bin/sh\nana:x:100000:100000::/home/ana:/bin/sh\n",
            "/home/ana/.bash_history": "ls\n",
            "/boot/efi/EFI/ubuntu/grub.cfg": "configfile $prefix/grub.cfg\n",
        },
    )
    (root / "home/ana/.bash_history").chmod(0o600)
    _write_awkward_files(root / AWKWARD.lstrip("/"))
    if os.geteuid() == 0:
        os.chown(root / "home/ana/.bash_history", 100_000, 100_000)
        os.chown(root / AWKWARD.lstrip("/") / "a b", 1234, 1234)
    return root


def _module(folder):
    require("modinfo")
    fields = (f"version={DRIVER}", "license=Dual MIT/GPL", f"vermagic={KERNEL} SMP")
    source = ""
    for number, text in enumerate(fields):
        source += f'const char f{number}[] __attribute__((section(".modinfo"))) = "{text}";'
    run("gcc", "-c", "-x", "c", "-", "-o", folder / "module", input=source.encode())
    return (folder / "module").read_bytes()


def _write_awkward_files(folder):
    write(folder, {name: f"file {number}\n" for number, name in enumerate(NAMES)})
    write(folder, {"empty": "", "one block": "b" * 4096, "deep/er/text": "a line that packs well\n" * 3000})
    (folder / "random").write_bytes(random.Random(1).randbytes(70_001))
    (folder / "random").chmod(0o4750)
    with open(folder / "sparse", "wb") as file:
        for offset in range(0, 400_000, 40_000):  # more extents than fit into an inode
            file.seek(offset)
            file.write(b"island")
    os.link(folder / "random", folder / "hard link")
    (folder / "short link").symlink_to('x -> "y\n')
    (folder / "long link").symlink_to("/far" * 100)
    os.mkfifo(folder / "fifo")


def read_as_ordinary_user(root, images):
    """Return what the folder gives, and what each image gives, by the image's name."""
    policy = root.parent / "policy.yaml"
    policy.write_text(POLICY)
    for path in images.values():
        run("chmod", "-R", "a+rX", path)
    command = [sys.executable, "-m", "tests.support.read_images", policy, AWKWARD, root, *images.values()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    return found[str(root)], {name: found[str(path)] for name, path in images.items()}
