"""Small inputs that would take gigabytes are refused under a cap on memory."""

import gzip
import json
import os
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from gpupolicy import InputError
from gpupolicy.collector.transports.image import limits
from gpupolicy.collector.transports.image.archives import tar
from gpupolicy.probe.node import ReadError
from gpupolicy.storage import member_limits
from tests.support import image_formats as pack
from tests.support.helpers import ROOT, invoke
from tests.support.image_formats import layer, tree_of

GIB = 1 << 30
DEEP = "a/" * 2000
CAPPED = """
import json, resource, sys
from tests.support.helpers import invoke

resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))
runs = [invoke("audit", *arguments) for arguments in json.loads(sys.argv[1])]
json.dump([[run.returncode, run.stderr] for run in runs], sys.stdout)
"""


def header(kind, size):
    info = tarfile.TarInfo("etc/file")
    info.type, info.size = kind, size
    return info.tobuf(tarfile.GNU_FORMAT)


def followed_by_2_gib(start):
    return gzip.compress(start) + gzip.compress(b"a" * (1 << 20)) * 2048


def cpio_header(mode, size, name_size):
    return b"070701" + b"%08x" * 13 % (1, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, name_size, 0)


def endless_sparse_map():
    info = tarfile.TarInfo("etc/file")
    info.size = 2 * GIB
    info.pax_headers = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0", "GNU.sparse.realsize": "1"}
    return gzip.compress(info.tobuf(tarfile.PAX_FORMAT) + b"999999999\n") + gzip.compress(b"1\n" * (1 << 19)) * 2048


def zip_with_millions_of_members():
    records = (b"PK\1\2" + bytes(42)) * 20_000
    end = struct.pack("<4s4xHHIIH", b"PK\5\6", 1, 1, 100 * len(records), 30, 0)
    return gzip.compress(b"PK\3\4" + bytes(26)) + gzip.compress(records) * 100 + gzip.compress(end)


def bad_tars():
    """Return archives that must be refused as images and as saved files, each with a part of the message."""
    global_headers = [tarfile.TarInfo.create_pax_global_header({f"key{number}": "x"}) for number in range(100)]
    return [
        (gzip.compress(layer(*[(f"{number}/{DEEP}", None) for number in range(300)])), "more than 128 levels"),
        (layer(("n" * 5000, "")), "path of more than 4096 characters"),
        (layer(("etc/link", Path("t" * 5000))), "link of more than 4096 characters"),
        (followed_by_2_gib(header(tarfile.GNUTYPE_LONGNAME, 2 * GIB)), "header of more than 256 KiB"),
        (followed_by_2_gib(header(tarfile.GNUTYPE_LONGLINK, 2 * GIB)), "header of more than 256 KiB"),
        (followed_by_2_gib(header(tarfile.XHDTYPE, 2 * GIB)), "header of more than 256 KiB"),
        (endless_sparse_map(), "header of more than 256 KiB"),
        (header(tarfile.GNUTYPE_LONGNAME, 0) * 2000, "too many headers"),
        (b"".join(fields + header(tarfile.REGTYPE, 0) for fields in global_headers), "in its global headers"),
        (header(tarfile.REGTYPE, 0) + header(tarfile.REGTYPE, -512) + layer(), "damaged"),
    ]


def test_bytes_whose_signed_sum_is_zero_are_no_tar_header():
    assert not tar.is_tar(b"\x80\x80".ljust(512, b"\0"))
    assert tar.is_tar(layer(("etc/file", "")))


def bad_images(folder):
    deep = pack.write(folder / "deep", {"a/" * 200 + "file": "", "etc/file": ""})
    many_folders = layer(*[(f"{number}/{'a/' * 126}file", "") for number in range(4000)])
    deeper_through_links = layer(("b", Path("a/" * 100)), ("b/" + "a/" * 100 + "file", ""))
    return [
        (followed_by_2_gib(cpio_header(0o100644, 0, 2 * GIB)), "path of more than 4096 characters"),
        (followed_by_2_gib(cpio_header(0o120777, 2 * GIB, 2) + b"a\0"), "link of more than 4096 characters"),
        (pack.cpio(deep, folder / "cpio").read_bytes(), "more than 128 levels"),
        (pack.squashfs(deep, folder / "squashfs").read_bytes(), "more than 128 levels"),
        (many_folders, "more than 500000 folders"),
        (deeper_through_links, "more than 128 levels"),
        (layer(("etc", Path("etc")), ("etc/file", "")), "a loop of links"),
    ]


def test_they_are_refused_under_a_memory_cap(tmp_path):
    cases = []
    for data, says in bad_tars():
        cases += [("--image", data, says), ("--snapshots", data, says)]
    cases += [("--image", data, says) for data, says in bad_images(tmp_path)]
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr(f"{DEEP}file", "")
    cases.append(("--snapshots", (tmp_path / "zip").read_bytes(), "more than 128 levels"))
    cases.append(("--snapshots", zip_with_millions_of_members(), "index of more than 32 MiB"))

    commands = []
    for number, (option, data, _) in enumerate(cases):
        (tmp_path / str(number)).write_bytes(data)
        commands.append([option, str(tmp_path / str(number))])
    output = subprocess.check_output([sys.executable, "-c", CAPPED, json.dumps(commands)], cwd=ROOT)
    for (option, _, says), (status, message) in zip(cases, json.loads(output), strict=True):
        assert status == 2 and says in message, (option, says, message)


def test_a_layer_has_the_same_limits(tmp_path):
    with pytest.raises(InputError, match="more than 128 levels"):
        tree_of(pack.oci_layout(tmp_path, {"node": [layer((DEEP, None))]}))


@pytest.mark.parametrize("packer", [pack.ext4, pack.erofs])
def test_a_file_system_is_not_followed_too_deep(tmp_path, packer):
    root = pack.write(tmp_path / "root", {"etc/" + "a/" * 130 + "file": ""})
    with pack.opened(packer(root, tmp_path / "image")) as node, pytest.raises(OSError, match="more than 128 levels"):
        node.read("/etc/" + "a/" * 130 + "file")


@pytest.mark.parametrize(
    ("module", "name", "says"),
    [
        (limits, "MEMBER_LIMIT", "more than 2 members"),
        (limits, "COPIED_LIMIT", "the files that the rules need"),
        (member_limits, "NAMES_LIMIT", "paths and links of more than"),
    ],
)
def test_the_limits_for_a_whole_image(tmp_path, monkeypatch, module, name, says):
    (tmp_path / "tar").write_bytes(layer(("etc/os-release", "ID=test\n"), ("etc/a", ""), ("etc/b", "")))
    monkeypatch.setattr(module, name, 2)
    audit = invoke("audit", "--image", tmp_path / "tar")
    assert audit.returncode == 2 and says in audit.stderr


def test_a_huge_sparse_file_is_not_copied(tmp_path):
    root = pack.write(tmp_path / "root", {"/etc/large": ""})
    os.truncate(root / "etc/large", 100 * GIB)
    with pack.opened(pack.tar(root, tmp_path / "tar", "--sparse")) as node:
        assert node.size("/etc/large") == 100 * GIB
        with pytest.raises(ReadError, match="is larger than"):
            node.read("/etc/large")
        with pytest.raises(OSError, match="more than 8 GiB"):
            node.real("/etc/large")
