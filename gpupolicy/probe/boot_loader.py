"""Reads the boot loader's files, and reduces them to what chooses the next kernel and arguments."""

import re
from typing import Any, Dict, List, Tuple

from . import host
from .arguments import REDACTED, ArgumentFilter
from .grub_filter import GrubFilter
from .grub_values import local_path
from .node import Node, ReadError, failure

Texts = Dict[str, str]  # the text of each file by its path, before secrets are removed

_ENTRY_VARIABLES = ("LoaderEntryDefault", "LoaderEntryOneShot", "LoaderEntryLastBooted")
_LOADER_GUID = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
_SYSTEMD_BOOT = "systemd-boot".encode("utf-16-le").hex()
PARTITIONS = ("/boot", "/efi", "/boot/efi")
# The path in `linux /vmlinuz-6.8.0` or in `initrd "/initrd.img"`.
_LOADED_FILE = re.compile(r'(?m)^[ \t]*(?:linux|initrd)[ \t]+"?([^\s"]+)')


def collect(node: Node, argument_filter: ArgumentFilter) -> None:
    """Record the EFI variables and the files of GRUB and of systemd-boot, without their secrets."""
    is_systemd_boot = _read_efi_variables(node).startswith(_SYSTEMD_BOOT)
    scripts, environments = _read_grub_files(node)
    entries = _read_entries(node)

    # The two loaders read the same entry in different ways, so each has its own filter.
    grub = GrubFilter(scripts, environments, argument_filter)
    grub_entries = {}
    for path, text in entries.items():
        if grub.reads_entries and not is_systemd_boot and path.startswith("/boot/loader/"):
            grub_entries[path] = text
        else:
            node.evidence["file"][path] = _reduce_systemd_entry(text, argument_filter)
    try:
        rewritten = grub.rewrite(grub_entries)
    except ReadError as error:
        for path in [*scripts, *environments, *grub_entries]:
            node.evidence["file"][path] = failure(error)
    else:
        node.evidence["file"].update(sorted(rewritten.items()))


def _read_efi_variables(node: Node) -> str:
    """Record the loader's variables, and return its name in hexadecimal if it gives one."""
    loader_info = _read_efi_variable(node, "LoaderInfo")
    for name in _ENTRY_VARIABLES:
        _read_efi_variable(node, name)
    if not loader_info:
        return ""
    _read_efi_variable(node, "LoaderEntryPreferred")
    return str(loader_info)


def _read_efi_variable(node: Node, name: str) -> Any:
    return node.extract(f"efi {name}", host.efi_variable, f"{name}-{_LOADER_GUID}")


def _read_into(node: Node, path: str, texts: Texts) -> bool:
    """Read a file into `texts`, and say whether that worked.

    Only a failure is recorded, because the text must be reduced first.
    """
    node.expect("file", path)
    try:
        texts[path] = node.read(path)
    except (OSError, ReadError) as error:
        node.evidence["file"][path] = failure(error)
    return path in texts


def _read_grub_files(node: Node) -> Tuple[Texts, Texts]:
    """Return GRUB's scripts and its environment blocks."""
    folders = ["/boot/grub", "/boot/grub2"]
    for name in node.names("/boot/efi/EFI"):
        folders.append(f"/boot/efi/EFI/{name}")
    scripts: Texts = {}
    environments: Texts = {}
    for folder in folders:
        if _read_into(node, f"{folder}/grub.cfg", scripts):
            _read_into(node, f"{folder}/grubenv", environments)
            _read_into(node, f"{folder}/custom.cfg", scripts)
    return scripts, environments


def _read_entries(node: Node) -> Texts:
    """Return the loader entries of every partition, and record what else is beside them."""
    entries: Texts = {}
    for partition in PARTITIONS:
        node.file(f"{partition}/loader/loader.conf", _reduce_loader_conf)
        node.names(f"{partition}/EFI/Linux", "*.efi")
        for name in node.names(f"{partition}/loader/entries", "*.conf"):
            path = f"{partition}/loader/entries/{name}"
            if _read_into(node, path, entries):
                node.extract(f"files of {path}", _unusable_files, partition, entries[path])
    return entries


def _unusable_files(node: Node, partition: str, entry: str) -> Dict[str, List[str]]:
    """Return the kernels and initrds that an entry names and that are absent or empty.

    An entry's paths start at its partition. They start at the root if the entry was written while
    the partition was a plain folder.
    """
    absent = []
    empty = []
    for name in _LOADED_FILE.findall(entry):
        path = "/" + name.replace("\\", "/").lstrip("/")
        places = [partition + path]
        if path.startswith(partition + "/"):
            places.append(path)
        sizes = [node.size(place) for place in places if node.exists(place)]
        if not sizes:
            absent.append(local_path(name))
        elif not any(sizes):
            empty.append(local_path(name))
    return {"absent": absent, "empty": empty}


def _systemd_settings(text: str) -> List[Tuple[str, str]]:
    """Return the key and value of each line such as `title "Debian 12"`, as systemd-boot does."""
    settings = []
    for key, value in re.findall(r"(?m)^[ \t]*([\w-]+)[ \t]+(\S.*)", text):
        unquoted = re.sub(r'^"(.*)"$', r"\1", value.rstrip())
        settings.append((key, unquoted))
    return settings


def _reduce_loader_conf(text: str) -> str:
    """Return the lines of loader.conf that choose an entry, such as `default debian-*`."""
    kept = ""
    for key, value in _systemd_settings(text):
        if key == "default":
            kept += f'default "{value}"\n'
        elif key == "preferred":
            kept += f"preferred {REDACTED}\n"
    return kept


def _reduce_systemd_entry(text: str, argument_filter: ArgumentFilter) -> str:
    """Return an entry's lines that give its kernel, its arguments and its place in the menu."""
    kept = ""
    options = []
    for key, value in _systemd_settings(text):
        if key == "options":
            options.append(value)
        elif key in ("linux", "initrd", "version", "sort-key", "machine-id"):
            first_word = value.partition(" ")[0]
            kept += f'{key} "{local_path(first_word)}"\n'
        elif key in ("efi", "uki", "uki-url"):
            kept += f"{key} {REDACTED}\n"
    if options:
        arguments = argument_filter.line(" ".join(options))
        kept += f'options "{arguments}"\n'
    return kept
