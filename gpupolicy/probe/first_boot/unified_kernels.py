"""Reads the release and the arguments inside unified kernel images, such as mkosi builds."""

import struct
from typing import BinaryIO, Dict, Sequence

from ..arguments import ArgumentFilter
from ..boot_loader import PARTITIONS
from ..node import Node, ReadError

_TEXT_LIMIT = 1 << 16


def read_all(node: Node, named: Sequence[str]) -> Dict[str, Dict[str, str]]:
    """Return the `release` and the `arguments` of each image, by its path. `named` are the arguments of a policy."""
    found = {}
    for partition in PARTITIONS:
        for path in node.glob(f"{partition}/EFI/Linux/*.efi"):
            if node.glob(f"{partition}/loader/addons/*.addon.efi") or node.glob(f"{path}.extra.d/*.addon.efi"):
                raise ReadError("undetermined", "has add-ons, which are not read; give --kernel and --kernel-args")
            with open(node.real(path), "rb") as file:
                texts = text_sections(file)
            arguments = ArgumentFilter(named).line(texts.get(".cmdline", ""))
            found[path] = {"release": texts.get(".uname", "")[:64], "arguments": arguments}
    return found


def text_sections(file: BinaryIO) -> Dict[str, str]:
    """Return the sections .uname and .cmdline of a PE file. Of several profiles, the first one boots."""
    (header_offset,) = struct.unpack("<60xI", file.read(64))
    file.seek(header_offset)
    signature, count, optional_size = struct.unpack("<4s2xH12xH2x", file.read(24))
    if signature != b"PE\0\0":
        raise ReadError("malformed", "a file in EFI/Linux is not a unified kernel image")
    file.seek(optional_size, 1)
    sections = [struct.unpack("<8sI4xII16x", file.read(40)) for _ in range(count)]

    texts = {}
    profiles = 0
    for padded_name, loaded_size, stored_size, offset in sections:
        name = padded_name.rstrip(b"\0").decode("ascii", "replace")
        if name == ".profile":
            profiles += 1
        if profiles > 1:
            break
        if name in (".uname", ".cmdline"):
            size = min(loaded_size, stored_size)
            file.seek(offset)
            content = file.read(min(size, _TEXT_LIMIT))
            if len(content) < size:
                raise ReadError("truncated", f"the section {name} of a unified kernel image is cut short or too long")
            texts[name] = content.partition(b"\0")[0].decode("utf-8", "replace").strip()
    return texts
