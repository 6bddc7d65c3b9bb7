"""The readers of cpio, tar, FAT and EROFS against the formats' own tools, and on bytes that were changed."""

import bz2
import contextlib
import functools
import gzip
import lzma
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupolicy import InputError
from gpupolicy.collector.transports.image.archives import streams
from gpupolicy.collector.transports.image.disks import fstab
from gpupolicy.collector.transports.image.disks.disk import Disk
from gpupolicy.collector.transports.image.errors import ImageError
from gpupolicy.collector.transports.image.volume_image import VolumeImage
from gpupolicy.collector.transports.image.volumes.fat import FatVolume
from gpupolicy.collector.transports.image.workspace import Workspace
from gpupolicy.storage.member_limits import LimitError
from tests.support import image_formats as pack

PACKERS = {
    "newc": pack.cpio,
    "odc": lambda root, path: pack.cpio(root, path, "odc"),
    "tar": pack.tar,
    "erofs": pack.erofs,
    "squashfs": pack.squashfs,
}
FAT_OPTIONS = {12: 1, 16: 3, 32: 34}  # the bits of a cluster's number, and MiB that need them
xz = functools.partial(lzma.compress, preset=0)


def random_files(generator, letters, count=25):
    """Return files in a few folders, whose sizes lie around those of blocks."""
    files = {}
    for number in range(count):
        name = "".join(generator.choices(letters, k=generator.choice([0, 3, 12, 13, 60]))) + str(number)
        size = generator.choice([0, 512, 4096, 8192]) + generator.choice([0, 0, 1, 3, 4063])
        folder = generator.choice(["/etc", "/etc/A long folder", "/usr"])
        files[f"{folder}/{name}{generator.choice(['', '.cfg', '.EFI'])}"] = generator.randbytes(size).hex()[:size]
    return files


def texts_of_fat(path):
    with contextlib.closing(Workspace()) as workspace:
        node = VolumeImage(FatVolume(Disk(path).whole(), workspace), workspace, 10)
        return {name: found["text"] for name, found in pack.walk(node, "") if "text" in found}


def changed(generator, data, end):
    """Return the data with a few of its bytes before `end` changed, mostly where it has any."""
    places = [place for place in range(end) if data[place]]
    copy = bytearray(data)
    for place in generator.sample(places, 3):
        copy[place] = generator.choice([0, 0xFF, generator.randrange(256)])
    return copy


@pytest.mark.parametrize("form", PACKERS)
def test_what_a_tool_packed_is_read_back(tmp_path, form):
    files = random_files(random.Random(form), "abXY -_é\n\\*", count=150 if form == "erofs" else 25)
    assert pack.texts_of(PACKERS[form](pack.write(tmp_path / "root", files), tmp_path / "image")) == files


@pytest.mark.parametrize("bits", FAT_OPTIONS)
def test_what_mtools_wrote_is_read_back(tmp_path, bits):
    files = random_files(random.Random(bits), "abXY_-+[]", count=60)
    root = pack.write(tmp_path / "root", {**files, "/etc/a deleted file": "x" * 3000})
    path = pack.fat(root, tmp_path / "image", "-F", bits, "-s", "1", "-n", "LABEL", mebibytes=FAT_OPTIONS[bits])
    pack.run("mdel", "-i", path, "::/etc/a deleted file")
    pack.run("mcopy", "-i", path, "-", "::/in pieces", input=b"0123456789" * 900)
    assert texts_of_fat(path) == {**files, "/in pieces": "0123456789" * 900}


@pytest.mark.parametrize("form", ["newc", "odc", "tar", "erofs", "fat"])
def test_changed_bytes_never_crash_a_reader(tmp_path, form):
    generator = random.Random(form)
    root = pack.write(tmp_path / "root", {"/etc/a long name.conf": "a", "/usr/lib/b": "b" * 600})
    read = pack.tree_of
    if form == "fat":
        data, read = pack.fat(root, tmp_path / "image", mebibytes=1).read_bytes(), texts_of_fat
    else:
        data = PACKERS[form](root, tmp_path / "image").read_bytes()
    refused = 0
    for _ in range(40):
        (tmp_path / "changed").write_bytes(changed(generator, data, min(len(data), 40_000)))
        try:
            read(tmp_path / "changed")
        except (InputError, ImageError, LimitError, OSError):
            refused += 1
    assert refused


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from([gzip.compress, bz2.compress, xz]), st.binary(), st.integers(0, 5))),
    st.integers(1, 50),
)
def test_compressed_parts_are_joined_however_they_arrive(parts, chunk_size):
    data = b"".join(compress(part) + bytes(padding) for compress, part, padding in parts)
    chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
    reader = streams.unpacked(streams.Reader(chunks), workspace=None)
    assert b"".join(reader.rest()) == b"".join(part for _, part, _ in parts)


@settings(max_examples=50)
@given(st.text(" \t\\#ab0é", min_size=1))
def test_any_label_and_folder_survive_fstabs_escapes(name):
    escaped = name.replace("\\", r"\134").replace(" ", r"\040").replace("\t", r"\011")
    [line] = fstab.parse(f"# a comment\nLABEL={escaped}\t/mnt/{escaped} ext4 ro,nofail 0 2\nnfs:/a /home nfs\n")
    assert line == fstab.Line(f"LABEL={name}", f"/mnt/{name}", ("ro", "nofail"))
