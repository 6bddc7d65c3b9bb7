"""One root file system gives the same results in every format, and a cut or damaged image gives none."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest

from gpupolicy import InputError
from tests.support import image_formats as pack
from tests.support.helpers import invoke
from tests.support.image_formats import BIOS_BOOT, EFI, XBOOTLDR, Part, tree_of
from tests.support.packed_root import AWKWARD, NAMES, public_folder, read_as_ordinary_user, write_root


def ubuntu_disk(root, folder):
    """The layout of Ubuntu 24.04's cloud images."""
    rest, boot, efi = pack.split_off(root, folder, "boot", "boot/efi")
    (folder / "bios").write_bytes(bytes(pack.MIB))
    parts = [
        Part(14, folder / "bios", BIOS_BOOT),
        Part(15, pack.fat(efi, folder / "efi.img", "-n", "UEFI", "-F", "32", "-s", "1", mebibytes=34), EFI),
        Part(16, pack.ext4(boot, folder / "boot.img", "-L", "BOOT"), XBOOTLDR),
        Part(1, pack.ext4(rest, folder / "root.img", "-L", "cloudimg-rootfs", "-b", "4096", mebibytes=16)),
    ]
    return pack.disk(folder / "disk0", parts)


def pack_all(root, folder):
    """Return the images by format. Their names say nothing of it, and have what tools take for options."""
    raw = ubuntu_disk(root, folder / "ubuntu")
    tar = pack.tar(root, folder / "tar")
    cpio = pack.cpio(root, folder / "cpio")
    layout = pack.oci_layout(folder / "layout", {"node": [tar.read_bytes()]})
    early = pack.cpio(pack.write(folder / "early", {"/etc/fstab": "replaced later"}), folder / "early.cpio")
    (folder / "joined").write_bytes(early.read_bytes() + pack.compressed(cpio, "zstd").read_bytes())
    images = {
        "raw": raw,
        "qcow2": pack.qcow2(raw, folder / "qcow2"),
        "compressed qcow2": pack.qcow2(raw, folder / "qcow2c", "-c"),
        "squashfs": pack.squashfs(root, folder / "squashfs"),
        "erofs": pack.erofs(root, folder / "erofs", "-zlz4hc"),
        "tar": tar,
        "sparse tar with zstd": pack.compressed(pack.tar(root, folder / "pax", "--posix", "--sparse"), "zstd"),
        "cpio": cpio,
        "cpio with gzip": pack.compressed(cpio, "gzip"),
        "joined cpio": folder / "joined",
        "OCI folder": pack.skopeo(layout, "oci", folder / "oci", "--dest-compress-format", "zstd"),
        "OCI archive": pack.skopeo(layout, "oci-archive", folder / "oci-archive"),
        "docker archive": pack.skopeo(layout, "docker-archive", folder / "docker"),
    }
    images["docker archive with gzip"] = pack.compressed(images["docker archive"], "gzip")
    return {
        name: path.rename(folder / f"{number}?offset=1,a:b@@2") for number, (name, path) in enumerate(images.items())
    }


FORMATS = (
    "raw",
    "qcow2",
    "compressed qcow2",
    "squashfs",
    "erofs",
    "tar",
    "sparse tar with zstd",
    "cpio",
    "cpio with gzip",
    "joined cpio",
    "OCI archive",
    "docker archive",
    "docker archive with gzip",
)


@pytest.fixture(scope="module")
def packed():
    with public_folder() as folder:
        root = write_root(folder / "root")
        yield root, pack_all(root, folder)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The temporary folder of the audit, which must be empty afterwards."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


def test_every_format_gives_the_same_results_to_an_ordinary_user(packed):
    expected, found = read_as_ordinary_user(*packed)
    statuses = {result["rule"]: result["status"] for result in expected["results"]}
    assert [statuses[rule] for rule in ("boot.driver", "boot.kernel_args", "security.credentials")] == [
        "pass",
        "fail",
        "fail",
    ]
    assert {f"{AWKWARD}/{name}" for name in NAMES} < set(expected["tree"])
    for name, result in found.items():
        assert result["results"] == expected["results"], name
        assert result == expected, name


def test_a_cut_image_of_any_format_is_refused(packed, tmp_path, temporary):
    for name in FORMATS:
        data = packed[1][name].read_bytes()
        for size in (100, len(data) // 3 // 512 * 512, len(data) * 9 // 10):
            (tmp_path / "cut").write_bytes(data[:size])
            audit = invoke("audit", "--image", tmp_path / "cut")
            assert (audit.returncode, audit.stdout) == (2, ""), (name, size)
            assert "cut short" in audit.stderr or "damaged" in audit.stderr, (name, size)


def test_an_image_with_a_hole_is_refused_or_read_without_a_crash(packed, tmp_path, temporary):
    """Not every format has checksums. Where it has, the tree must be the true one."""
    generator = random.Random(1)
    expected = tree_of(packed[0], AWKWARD)
    for name in FORMATS[1:]:
        data = bytearray(packed[1][name].read_bytes())
        start = generator.randrange(len(data) - 3000)
        data[start : start + 3000] = generator.randbytes(3000)
        (tmp_path / "damaged").write_bytes(data)
        try:
            tree = tree_of(tmp_path / "damaged", AWKWARD)
        except InputError:
            continue
        if name not in ("qcow2", "erofs", "tar", "cpio"):
            assert tree == expected, name


@pytest.mark.parametrize(
    ("name", "tool", "packages"),
    [
        ("raw", "sfdisk", "`apt install fdisk` or `dnf install util-linux`"),
        ("raw", "debugfs", "`apt install e2fsprogs`"),
        ("qcow2", "qemu-img", "`apt install qemu-utils` or `dnf install qemu-img`"),
        ("squashfs", "unsquashfs", "`apt install squashfs-tools`"),
        ("erofs", "fsck.erofs", "`apt install erofs-utils`"),
        ("joined cpio", "zstd", "`apt install zstd`"),
    ],
)
def test_a_missing_tool_gives_its_package(packed, monkeypatch, name, tool, packages):
    pack.hide_tool(monkeypatch, tool)
    with pytest.raises(InputError) as raised:
        tree_of(packed[1][name], AWKWARD)
    assert f"needs {tool} on this machine: {packages}" in str(raised.value)


def wrap_tool(folder, tool, script):
    """Return an environment in which a script runs before the tool does."""
    wrapper = pack.write(folder, {tool: f'#!/bin/sh\n{script}\nexec {pack.find_program(tool)} "$@"\n'}) / tool
    wrapper.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_an_unsquashfs_that_cannot_print_a_file(packed, tmp_path, monkeypatch):
    pack.run("rdsquashfs", "--version")
    as_version_4_4 = 'case "$*" in *-cat*) echo "SYNTAX: unsquashfs [options] filesystem" >&2; exit 1;; esac'
    monkeypatch.setenv("PATH", wrap_tool(tmp_path, "unsquashfs", as_version_4_4)["PATH"])
    assert tree_of(packed[1]["squashfs"], AWKWARD) == tree_of(packed[0], AWKWARD)


def test_a_slow_tool_does_not_use_up_the_probes_time(packed, tmp_path):
    slow = f'case "$*" in *-cat*/modules.dep) sleep 4;; esac; echo >> {tmp_path}/calls'
    environment = wrap_tool(tmp_path / "bin", "unsquashfs", slow)
    options = ("--only", "boot.driver", "--timeout", "1")
    assert invoke("audit", "--image", packed[1]["squashfs"], *options, env=environment).returncode == 0
    assert (tmp_path / "calls").exists()


@pytest.mark.parametrize(
    ("number", "call"), [(signal.SIGINT, "*-llnumeric*"), (signal.SIGTERM, "*-cat*/modules.dep")], ids=["open", "probe"]
)
def test_a_signal_leaves_no_file_and_no_tool(packed, tmp_path, temporary, number, call):
    hang = f'case "$*" in {call}) echo $$ > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; exec sleep 100;; esac'
    environment = os.environ | wrap_tool(tmp_path / "bin", "unsquashfs", hang) | {"TMPDIR": str(temporary)}
    command = [sys.executable, "-m", "gpupolicy", "audit", "--image", packed[1]["squashfs"]]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as audit:
        while not (tmp_path / "pid").exists():
            assert audit.poll() is None
            time.sleep(0.02)
        assert list(temporary.iterdir())
        audit.send_signal(number)
        assert "Traceback" not in audit.communicate(timeout=60)[1]
    assert audit.returncode == 128 + number
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
