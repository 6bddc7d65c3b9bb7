"""XFS, LVM and btrfs, which libguestfs reads. It boots a small system for each disk, and that is slow without KVM."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import image_formats as pack
from tests.support.helpers import cli
from tests.support.packed_root import public_folder, read_as_ordinary_user, write_root

pytestmark = pytest.mark.long

BOOT_UUID = "3f2a9c1e-5b7d-4e88-9a10-c4d5e6f70812"
FSTAB = f"""\
/dev/mapper/rocky-root / xfs defaults 0 0
UUID={BOOT_UUID} /boot xfs defaults 0 0
LABEL=EFI /boot/efi vfat umask=0077 0 2
/dev/mapper/rocky-var--data /var ext4 defaults 0 0
/dev/rocky/swap none swap defaults 0 0
LABEL=homes /home btrfs subvol=/@home 0 0
"""
# Rocky Linux's layout with LVM, and a btrfs subvolume besides.
BUILD = f"""
run
part-init /dev/sda gpt
part-add /dev/sda p 2048 206847
part-add /dev/sda p 206848 1026047
part-add /dev/sda p 1026048 1435647
part-add /dev/sda p 1435648 -2048
mkfs vfat /dev/sda1 label:EFI
mkfs xfs /dev/sda2
set-uuid /dev/sda2 {BOOT_UUID}
mkfs btrfs /dev/sda3 label:homes
mount /dev/sda3 /
btrfs-subvolume-create /@home
umount /
pvcreate /dev/sda4
vgcreate rocky /dev/sda4
lvcreate root rocky 400
lvcreate var-data rocky 64
lvcreate swap rocky 16
mkswap /dev/rocky/swap
mkfs xfs /dev/rocky/root
mkfs ext4 /dev/rocky/var-data
mount /dev/rocky/root /
mkdir /boot
mkdir /var
mkdir /home
mount /dev/sda2 /boot
mkdir /boot/efi
mount-options quiet /dev/sda1 /boot/efi
mount /dev/rocky/var-data /var
mount btrfsvol:/dev/sda3/@home /home
tar-in root.tar /
umount-all
"""


@pytest.fixture(scope="module")
def rocky():
    """The folder of a root file system, and its disk."""
    with public_folder() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIBGUESTFS_BACKEND_SETTINGS", "force_tcg")  # a /dev/kvm can be there and hang
        patch.setenv("LIBGUESTFS_CACHEDIR", str(folder / "cache"))
        (folder / "cache").mkdir()
        (folder / "cache").chmod(0o1777)
        root = write_root(folder / "root", FSTAB)
        pack.tar(root, folder / "root.tar", "--numeric-owner")
        pack.run("qemu-img", "create", "-f", "qcow2", folder / "disk", "1300M")
        pack.run("guestfish", "--format=qcow2", "-a", "disk", input=BUILD.encode(), cwd=folder, timeout=900)
        yield root, folder / "disk"


def processes_that_use(folder):
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if bytes(folder) in command_line.read_bytes():
                found.append(command_line.read_bytes())
        except OSError:  # it has ended
            continue
    return found


def test_xfs_lvm_and_btrfs_give_the_same_results_to_an_ordinary_user(rocky):
    root, disk = rocky
    expected, found = read_as_ordinary_user(root, {"rocky": disk})
    assert found["rocky"]["results"] == expected["results"]
    assert found["rocky"] == expected


def test_a_damaged_xfs_is_refused(rocky, tmp_path):
    with open(tmp_path / "xfs", "wb") as file:
        file.truncate(300 * pack.MIB)
    pack.run("mkfs.xfs", "-q", tmp_path / "xfs")
    os.truncate(tmp_path / "xfs", 200 * pack.MIB)
    audit = cli("audit", "--image", tmp_path / "xfs")
    assert (audit.returncode, audit.stdout) == (2, "")
    assert "its file system is damaged" in audit.stderr


def test_a_signal_stops_libguestfs_and_its_qemu(rocky, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("t")  # a socket's path must be short
    sockets_before = set(Path("/tmp").glob("libguestfs*"))
    command = [sys.executable, "-m", "gpupolicy", "audit", "--image", rocky[1]]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}) as audit:
        while not any(b"qemu-system" in process for process in processes_that_use(temporary)):
            assert audit.poll() is None
            time.sleep(0.2)
        audit.send_signal(signal.SIGTERM)
    assert audit.returncode == 128 + signal.SIGTERM
    for _ in range(50):  # qemu is not gpupolicy's own child, so its end cannot be waited for
        if processes_that_use(temporary):
            time.sleep(0.1)
    assert (processes_that_use(temporary), list(temporary.iterdir())) == ([], [])
    assert set(Path("/tmp").glob("libguestfs*")) <= sockets_before
