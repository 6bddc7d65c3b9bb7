"""Tells an image from saved evidence, for a command that takes either at one place."""

from __future__ import annotations

import codecs
import os
import re

from gpupolicy.model.errors import InputError
from gpupolicy.storage import archives, unpack
from gpupolicy.storage.captures import bug_report_sections, documents, sosreport_files

IMAGE_PREFIX = "image:"
_LOOK_AHEAD = 1 << 16
_LAYER = re.compile(r"(?:/layer|^[0-9a-f]{64})\.tar(?:\.gz)?$")
_ZIP = b"PK"
_ZSTD = b"\x28\xb5\x2f\xfd"
# What a root file system or a saved container image has at its top. A sosreport has these files too.
_SIGNS_OF_AN_IMAGE = ("etc/os-release", "usr/lib/os-release", "usr/bin", "oci-layout", "manifest.json")
# No saved evidence has files here, so the rest of a large archive need not be read.
_ONLY_IN_AN_IMAGE = ("usr/bin/", "blobs/sha256/")


def image_path(argument: str) -> str | None:
    """Return the path of the image that an argument names, or None if it names a report or saved evidence.

    `image:PATH` is always an image, unless a file has that very name.
    """
    if argument.startswith(IMAGE_PREFIX) and not os.path.lexists(argument):
        path = argument.removeprefix(IMAGE_PREFIX)
        if not path:
            raise InputError(f"{IMAGE_PREFIX} needs a path after it, as in {IMAGE_PREFIX}rootfs.tar")
        return path
    if os.path.isdir(argument) and _is_image_folder(argument):
        return argument
    if os.path.isfile(argument) and _is_image_file(argument):  # a pipe can be read only once
        return argument
    return None


def _is_image_folder(folder: str) -> bool:
    if sosreport_files.is_sosreport(folder):
        return False
    signs = [name for name in _SIGNS_OF_AN_IMAGE if os.path.lexists(os.path.join(folder, name))]
    return _are_enough(signs, has_layers=os.path.exists(os.path.join(folder, "repositories")))


def _are_enough(signs: list[str], has_layers: bool) -> bool:
    """Say whether these signs show an image. Any program may write a manifest.json."""
    if signs == ["manifest.json"]:
        return has_layers
    return bool(signs)


def _is_image_file(path: str) -> bool:
    """Saved evidence is text, or an archive of text. So any other file is taken for an image."""
    try:
        with unpack.opened(path) as stream:
            start = stream.peek(_LOOK_AHEAD)
            if archives.is_archive(stream):
                return not start.startswith(_ZIP) and _is_image_archive(stream)
    except InputError:
        return _is_zstd(path)
    if b"\0" not in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    if start.startswith(b"0707"):  # the first member of a cpio archive may be any text
        return True
    text = start.replace(b"\0", b"").decode("latin-1")
    return bug_report_sections.START not in text and not documents.has_first_words(text)


def _is_zstd(path: str) -> bool:
    """Say whether a file is compressed with zstd, as only images may be."""
    try:
        with open(path, "rb") as file:
            return file.read(len(_ZSTD)) == _ZSTD
    except OSError:
        return False


def _is_image_archive(stream: unpack.Stream) -> bool:
    """Go by the names of a tar archive's members. Whoever reads a damaged archive next reports the damage."""
    signs = set()
    has_layers = False
    try:
        for member in archives.members(stream):
            if sosreport_files.MARKER in member.name.split("/")[:2]:
                return False
            if member.name.startswith(_ONLY_IN_AN_IMAGE):
                return True
            if member.name in _SIGNS_OF_AN_IMAGE:
                signs.add(member.name)
            has_layers = has_layers or bool(_LAYER.search(member.name))
    except (InputError, *archives.READ_ERRORS):
        pass
    return _are_enough(sorted(signs), has_layers)
