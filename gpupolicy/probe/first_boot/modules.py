"""Reads what would load a kernel module: a list of modules, another module, or a device."""

import os
import re
from typing import Any, Dict, List, Sequence, Set

from .. import boot, systemd
from ..node import Node
from ..vendor_table import VendorTable

# The vendor, the device and the class in pci:v000010DEd*sv*sd*bc03sc02i00*
_PCI_ALIAS = re.compile(r"pci:v0000(\w{4})d(?:0000(\w{4})|\*).*?bc(\w\w|\*)")
_ACCELERATOR_CLASSES = ("03", "12")


def listed(node: Node, table: VendorTable) -> Dict[str, str]:
    """Return the modules that systemd-modules-load loads, each with the file that lists it."""
    found: Dict[str, str] = {}
    for path in systemd.files_in_order(node, systemd.folders("modules-load.d"), "*.conf"):
        # A line is one name. With a comment or an option after it, systemd finds no such module.
        for name in re.findall(r"(?m)^[ \t]*([\w-]+)[ \t\r]*$", node.read_if_present(path)):
            found.setdefault(table.loaded_name(name.replace("-", "_")), path)
    return found


def loaders(node: Node, table: VendorTable, release: str, asked: Sequence[str]) -> Dict[str, Dict[str, Any]]:
    """Return for each asked module the modules that need it, and the aliases through which the kernel asks for it."""
    folder = f"{boot.MODULES}/{release}"

    def name_of(path: str) -> str:
        return table.loaded_name(boot.module_name(path))

    users: Dict[str, List[str]] = {name: [] for name in asked}
    needed_files: Dict[str, List[str]] = {name: [] for name in asked}
    for line in boot.read_whole_lines(node, f"{folder}/modules.dep").splitlines():
        path, _, needed = line.partition(":")
        if name_of(path) in needed_files:
            needed_files[name_of(path)] = needed.split()
        for name in map(name_of, needed.split()):
            if name in users:
                users[name].append(name_of(path))

    aliases: Dict[str, List[str]] = {}
    index = ""
    if node.exists(f"{folder}/modules.alias"):
        index = boot.read_whole_lines(node, f"{folder}/modules.alias")
    for alias, module in re.findall(r"(?m)^alias (\S+) (\S+)", index):
        aliases.setdefault(module, []).append(alias)
    aliases = {name_of(module): found for module, found in aliases.items()}
    soft_users = node.read_if_present(f"{folder}/modules.softdep").replace("-", "_")
    soft_dependencies = set(" ".join(re.findall(r"(?m)^softdep \S+ (.*)", soft_users)).split())

    found = {}
    for name in asked:
        may_have_alias = not index or any(module in aliases for module in (name, *users[name]))
        found[name] = {
            "users": sorted(users[name]),
            "needs": [name_of(path) for path in needed_files[name]],
            "lacks": [name_of(path) for path in needed_files[name] if not node.exists(os.path.join(folder, path))],
            "on_request": may_have_alias or name in soft_dependencies,
            "accelerators": sorted(_accelerators(aliases.get(name, []))),
        }
    return found


def _accelerators(aliases: Sequence[str]) -> Set[str]:
    """Return the PCI ids that the aliases name. `10de:` stands for every accelerator of that vendor."""
    pci_ids = set()
    for alias in aliases:
        found = _PCI_ALIAS.match(alias)
        if not found:
            continue
        vendor, device, pci_class = found.groups("")
        if device or pci_class in _ACCELERATOR_CLASSES:
            pci_ids.add(f"{vendor}:{device}".lower())
    return pci_ids
