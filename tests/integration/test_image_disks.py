"""How a disk's partitions are joined, and that nothing of a disk that cannot be read counts as absent."""

import json
import os
import struct

import pytest

from gpupolicy import InputError
from tests.support import image_formats as pack
from tests.support.helpers import invoke
from tests.support.image_formats import EFI, HOME, LINUX, ROOT_X86, USR_X86, XBOOTLDR, Part, texts_of, tree_of
from tests.support.packed_root import write_root

UUID = "3f2a9c1e-5b7d-4e88-9a10-c4d5e6f70812"
ROOT_FILES = {"/etc/os-release": "ID=test\n", "/usr/file": "usr"}


class Builder:
    """Makes small file systems and disks in a folder."""

    def __init__(self, folder):
        self.folder = folder

    def _new(self):
        return self.folder / f"n{len(list(self.folder.iterdir()))}x"

    def tree(self, files):
        return pack.write(self._new(), files)

    def ext4(self, files, *options):
        return pack.ext4(self.tree(files), self._new(), *options, mebibytes=3)

    def fat(self, files, *options):
        return pack.fat(self.tree(files), self._new(), *options)

    def root(self, fstab="", *options):
        return self.ext4({**ROOT_FILES, "/etc/fstab": fstab}, *options)

    def blank(self):
        path = self._new()
        path.write_bytes(bytes(pack.MIB))
        return path

    def encrypted(self):
        path = self._new()
        header = b"LUKS\xba\xbe\0\1".ljust(168, b"\0") + UUID.encode()
        path.write_bytes(header.ljust(2 * pack.MIB, b"\0"))
        return path

    def unclean(self, files, *options):
        path = self.ext4(files, *options)
        pack.run("debugfs", "-w", "-R", "feature needs_recovery", path)
        return path

    def disk(self, *parts, label="gpt"):
        return pack.disk(self._new(), parts, label)


@pytest.fixture
def make(tmp_path):
    return Builder(tmp_path)


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def test_each_way_in_which_fstab_names_a_partition(make):
    sources = {
        "uuid": f"UUID={UUID.upper()}",
        "quoted": f'UUID="{UUID}"',
        "label": r"LABEL=my\040data",
        "partuuid": "PARTUUID=0a0b0c0d-1111-4222-8333-444455556666",
        "partlabel": "PARTLABEL=daté",
        "link": f"/dev/disk/by-uuid/{UUID}",
        "sda": "/dev/sda12",
        "nvme": "/dev/nvme0n1p12",
    }
    fstab = "".join(f"{source} /mnt/{name} ext4 defaults 0 2\n" for name, source in sources.items())
    fstab += "/mnt/sda/inner /srv none bind\n#/dev/sda12 /mnt/comment ext4\n/dev/sda12 /mnt/later ext4 noauto\n"
    data = make.ext4({"/inner/file": "data"}, "-U", UUID, "-L", "my data")
    disk = make.disk(Part(1, make.root(fstab)), Part(12, data, fields=f"name=daté, uuid={sources['partuuid'][9:]}"))
    assert texts_of(disk, "/mnt") == {f"/mnt/{name}/inner/file": "data" for name in sources}
    assert texts_of(disk, "/srv") == {"/srv/file": "data"}


@pytest.mark.parametrize("form", ["raw", "qcow2"])
def test_logical_partitions_and_a_separate_usr_var_and_home(make, tmp_path, form):
    fstab = "/dev/vda5 /usr ext2\nPARTUUID=1a2b3c4d-06 /var ext4\n/dev/vda7 /home ext4\nUUID=ABCD-1234 /boot/efi vfat\n"
    disk = make.disk(
        Part(1, make.fat({"/EFI/BOOT/grub.cfg": "efi"}, "-i", "ABCD1234"), "ef"),
        Part(2, make.root(fstab), "83"),
        Part(5, make.ext4({"/lib/large": "x" * 400_000}, "-O", "^extent,^64bit,^has_journal"), "83"),
        Part(6, make.ext4({"/lib/file": "var"}, "-O", "inline_data"), "83"),
        Part(7, make.ext4({"/ana/file": "home"}, "-O", "meta_bg,^resize_inode"), "83"),
        label="dos",
    )
    if form == "qcow2":
        disk = pack.qcow2(disk, tmp_path / "qcow2")
    assert texts_of(disk) == {
        "/etc/os-release": "ID=test\n",
        "/etc/fstab": fstab,
        "/boot/efi/EFI/BOOT/grub.cfg": "efi",
        "/usr/lib/large": "x" * 400_000,
        "/var/lib/file": "var",
        "/home/ana/file": "home",
    }
    with pack.opened(disk) as node:
        assert node.read("/boot/efi/efi/boot/GRUB.CFG") == "efi"


def test_a_qcow2_is_converted_only_where_it_is_read(make, tmp_path):
    root = make.tree({**ROOT_FILES, "/opt/model": "weights " * 4_000_000, "/var/file": "after the weights"})
    disk = pack.qcow2(pack.ext4(root, tmp_path / "raw", mebibytes=48, kind="ext2"), tmp_path / "qcow2")
    with pack.opened(disk) as node:
        assert (node.read("/var/file"), node.size("/opt/model")) == ("after the weights", 32_000_000)
        assert sum(file.lstat().st_blocks * 512 for file in node.scratch.iterdir()) < 16_000_000
        assert node.read("/opt/model", 32_000_000) == (root / "opt/model").read_text()


def test_partitions_without_a_line_in_fstab_go_by_their_types(make, tmp_path):
    disk = make.disk(
        Part(1, make.fat({"/loader/loader.conf": "esp"}), EFI),
        Part(2, make.fat({"/vmlinuz": "boot"}), XBOOTLDR),
        Part(3, pack.erofs(make.tree({"/lib/file": "usr" * 9000}), tmp_path / "usr", "-zlz4"), USR_X86),
        Part(4, make.blank(), USR_X86, "name=_empty"),
        Part(5, pack.squashfs(make.tree({"/etc/file": "root"}), tmp_path / "root"), ROOT_X86),
        Part(6, make.ext4({"/ana/file": "not mounted"}), HOME, 'attrs="GUID:63"'),
    )
    expected = {"/efi/loader/loader.conf": "esp", "/boot/vmlinuz": "boot", "/usr/lib/file": "usr" * 9000}
    assert texts_of(pack.qcow2(disk, tmp_path / "qcow2")) == {"/etc/file": "root", **expected}


def test_the_efi_partition_takes_an_empty_boot(make, tmp_path):
    root = make.tree(ROOT_FILES)
    (root / "boot").mkdir()
    disk = make.disk(Part(1, make.fat({"/vmlinuz": "kernel"}), EFI), Part(2, pack.ext4(root, tmp_path / "root")))
    assert texts_of(disk, "/boot") == {"/boot/vmlinuz": "kernel"}


@pytest.mark.parametrize(
    ("source", "contents", "says"),
    [
        ("LABEL=home", lambda make: [], "LABEL=home is not in the image"),
        ("/dev/sdb2", lambda make: [make.ext4({})], "/dev/sdb2 is not in the image"),
        ("/dev/sda2", lambda make: [make.blank()], "partition 2 has no file system"),
        (f"UUID={UUID}", lambda make: [make.encrypted()], "partition 2 is encrypted"),
        ("/dev/mapper/home", lambda make: [make.encrypted()], "/dev/mapper/home is not in the image"),
        ("LABEL=home", lambda make: [make.unclean({}, "-L", "home")], "its journal needs recovery"),
        ("LABEL=home", lambda make: [make.ext4({}, "-L", "home"), make.fat({}, "-n", "home")], "fits both"),
    ],
)
def test_nothing_is_absent_below_a_partition_that_cannot_be_read(make, source, contents, says):
    others = [Part(number, content) for number, content in enumerate(contents(make), 2)]
    with pack.opened(make.disk(Part(1, make.root(f"{source} /home auto defaults\n")), *others)) as node:
        for read in (node.listdir, node.exists, node.read_if_present, node.glob):
            with pytest.raises(OSError, match=says):
                read("/home/ana")
        assert node.read("/usr/file") == "usr"


@pytest.mark.parametrize("point", ["/boot", "/var", "/home"])
def test_a_missing_partition_makes_rules_unknown_and_changes_no_other(tmp_path, point):
    def statuses(fstab, name):
        (root / "etc/fstab").write_text(fstab)
        audit = invoke("audit", "--image", pack.ext4(root, tmp_path / name), "--format", "json")
        return {result["rule"]: result["status"] for result in json.loads(audit.stdout)["hosts"][0]["results"]}

    root = write_root(tmp_path / "root")
    whole = statuses("", "whole")
    partial = statuses(f"LABEL=gone {point} ext4 defaults\n", "partial")
    assert {status for rule, status in partial.items() if status != whole[rule]} == {"unknown"}


@pytest.mark.parametrize(
    ("contents", "says"),
    [
        (lambda make: [make.root(), make.root()], "several root file systems: partition 1, partition 2"),
        (lambda make: [make.fat({}), make.ext4({"/data": ""})], "has no root file system"),
        (lambda make: [make.fat({}), make.encrypted()], "partition 2 is encrypted"),
        (lambda make: [make.root(), make.encrypted()], "partition 2 is encrypted, and may be the root"),
        (lambda make: [make.fat({}), make.unclean(ROOT_FILES)], "partition 2 .* journal needs recovery"),
        (lambda make: [make.root("/dev/sda2 / ext4\n"), make.blank()], "says that the root file system is partition 2"),
        (lambda make: [make.root("LABEL=usr /usr ext4\n")], "/usr cannot be read: LABEL=usr is not in the image"),
    ],
)
def test_a_disk_whose_root_is_in_doubt_is_refused(make, contents, says):
    with pytest.raises(InputError, match=says):
        tree_of(make.disk(*(Part(number, content, LINUX) for number, content in enumerate(contents(make), 1))))


def test_xfs_without_libguestfs_gives_its_package(make, monkeypatch):
    xfs = make.blank()
    os.truncate(xfs, 300 * pack.MIB)
    pack.run("mkfs.xfs", "-q", xfs)
    pack.hide_tool(monkeypatch, "guestfish")
    with pytest.raises(InputError, match=r"has xfs, and so needs guestfish .* `dnf install libguestfs libguestfs-xfs`"):
        tree_of(xfs)


@pytest.mark.parametrize("options", [("-O", "metadata_csum"), ("-O", "^metadata_csum")])
@pytest.mark.parametrize("damage", ["zap_block -f /etc 0", "clri /etc/os-release"])
def test_damage_after_which_debugfs_exits_with_0(make, options, damage):
    path = make.root("", *options)
    pack.run("debugfs", "-w", "-R", damage, path)
    with pytest.raises(InputError, match="is damaged"):
        tree_of(path)


def test_damage_that_only_the_probe_meets_refuses_the_image(make):
    path = make.ext4({**ROOT_FILES, "/root/.bash_history": "ls\n"})
    pack.run("debugfs", "-w", "-R", "zap_block -f /root 0", path)
    audit = invoke("audit", "--image", path)
    assert (audit.returncode, audit.stdout, "is damaged" in audit.stderr) == (2, "", True)


def test_a_broken_chain_of_logical_partitions_is_refused(make):
    disk = make.disk(Part(1, make.root(), "83"), Part(5, make.blank(), "83"), Part(6, make.blank(), "83"), label="dos")
    overwrite(disk, 6 * pack.MIB, bytes(512))
    with pytest.raises(InputError, match="chain of its logical partitions is broken"):
        tree_of(disk)


def test_a_disk_that_was_enlarged_is_read(make):
    disk = make.disk(Part(1, make.root()))
    os.truncate(disk, 64 * pack.MIB)
    assert texts_of(disk, "/usr") == {"/usr/file": "usr"}


@pytest.mark.parametrize(
    ("options", "says"),
    [("backing_file={},backing_fmt=raw", "names a backing file"), ("data_file={}", "in an external file")],
)
def test_a_qcow2_that_names_another_file_is_refused_before_qemu_sees_it(make, tmp_path, monkeypatch, options, says):
    pack.run("qemu-img", "create", "-f", "qcow2", "-o", options.format(make.root()), tmp_path / "qcow2", "3M")
    pack.hide_tool(monkeypatch, "qemu-img")
    with pytest.raises(InputError, match=says):
        tree_of(tmp_path / "qcow2")


def test_a_qcow2_that_lacks_a_few_bytes_or_is_encrypted_is_refused(make, tmp_path):
    disk = pack.qcow2(make.root(), tmp_path / "qcow2")
    os.truncate(disk, disk.stat().st_size - 512)
    with pytest.raises(InputError, match="is cut short"):
        tree_of(disk)
    overwrite(disk, 32, struct.pack(">I", 2))
    with pytest.raises(InputError, match="is encrypted"):
        tree_of(disk)


def test_other_disks_say_what_to_do(make, tmp_path):
    raw = make.root()
    pack.run("qemu-img", "convert", "-f", "raw", "-O", "vmdk", raw, tmp_path / "vmdk")
    with pytest.raises(InputError, match=r"is a VMDK disk.*qemu-img convert"):
        tree_of(tmp_path / "vmdk")
    with pytest.raises(InputError, match="if it is a disk, unpack it first"):
        tree_of(pack.compressed(raw, "zstd"))
