"""Reads what the next boot will find: the loader's files, the kernels and their driver modules."""

import os
import re
import stat
from typing import Any, Callable, Dict, List, Sequence

from . import boot_loader, commands, site_stack, systemd
from .arguments import ArgumentFilter, name_of, split
from .node import Node, ReadError, first_line
from .vendor_table import VendorTable

MODULES = "/lib/modules"
_INDEX_LIMIT = 32 << 20
_NETWORK_MODULES = re.compile(r"mlx5|ib_|efa$")
_SIGNATURE_TRAILER = b"~Module signature appended~\n"
_MODINFO_FIELD = re.compile(
    r"(?m)^(version|license|vermagic|intree|signer|sig_key|sig_id)"  # the fields that rules use
    r": *(.*?) *$"
)

PathTest = Callable[[str], bool]


def loader(node: Node, named: Sequence[str]) -> None:
    """Record the kernel images and the loader's files.

    `named` are the kernel arguments that a policy asks about.
    """
    argument_filter = ArgumentFilter(named)
    node.extract("kernel arguments asked", lambda _: argument_filter.asked)
    images = node.names("/boot", "vmlinu[xz]*", "initr*", "Image*")
    node.extract("empty boot files", _empty_boot_files, images)
    node.link("/boot/vmlinuz")
    boot_loader.collect(node, argument_filter)


def _empty_boot_files(node: Node, names: Sequence[str]) -> List[str]:
    return [name for name in names if not _has_content(node, f"/boot/{name}")]


def _has_content(node: Node, path: str) -> bool:
    return node.exists(path) and node.size(path) > 0


def kernels(
    node: Node,
    table: VendorTable,
    drivers: Sequence[str],
    required: Sequence[str],
    add_ons: Sequence[str] = (),
) -> None:
    """Record the modules of each installed kernel, and the rules that keep modules from loading.

    modinfo is run on the modules in `drivers`, and on those in `add_ons` unless they are the running kernel's. Those
    in `required` are only looked up in the index.
    """
    node.extract("modprobe.d", _modprobe_rules)
    for release in node.names(MODULES):
        node.start(_read_kernel, table, release, drivers, [*required, *add_ons], add_ons)


def _read_kernel(
    node: Node,
    table: VendorTable,
    release: str,
    drivers: Sequence[str],
    required: Sequence[str],
    add_ons: Sequence[str],
) -> None:
    folder = f"{MODULES}/{release}"

    def is_relevant(path: str) -> bool:
        name = module_name(path)
        if name in drivers or name in required or table.driver_module(name):
            return True
        return name.startswith(table.other_modules) or bool(_NETWORK_MODULES.match(name))

    node.extract(f"{folder}/modules.builtin", _built_in_modules, folder, is_relevant)
    paths = node.extract(f"{folder}/modules.dep", _loadable_modules, folder, is_relevant)
    for path in paths or []:
        name = module_name(path)
        if name in drivers or table.driver_module(name) in drivers:
            file = os.path.join(folder, path)
            node.extract(f"modinfo {file}", _modinfo, file)
    if not add_ons or not node.live or node.read_if_present("/proc/sys/kernel/osrelease").strip() == release:
        return
    for path in paths or []:
        file = os.path.join(folder, path)
        is_add_on = table.loaded_name(module_name(path)) in add_ons
        if is_add_on and f"modinfo {file}" not in node.evidence["extract"]:
            node.extract(f"modinfo {file}", _modinfo, file)


def out_of_tree_modules(node: Node, earlier: Sequence[str] = ()) -> List[str]:
    """Return the loaded modules that have the taint O, as in `lustre 1232896 2 - Live 0x0000000000000000 (OE)`.

    Live patches, with the taint K, belong to one kernel and are left out. The `earlier` modules count too: a rollout
    names those that were loaded before its hooks ran.
    """
    names = set(earlier)
    if node.live:
        for path in node.glob("/sys/module/*/taint"):
            taint = node.read_if_present(path)
            if "O" in taint and "K" not in taint:
                names.add(path.split("/")[3])
    if not names or node.exists("/proc/modules"):
        names.update(re.findall(r"(?m)^(\S+) .* \((?!\w*K)\w*O\w*[+-]?\)$", node.read("/proc/modules")))
    return sorted(names)


def module_name(path: str) -> str:
    """Return vfio_pci for kernel/drivers/vfio/pci/vfio-pci.ko.zst."""
    return os.path.basename(path).partition(".ko")[0].replace("-", "_")


def _built_in_modules(node: Node, folder: str, is_relevant: PathTest) -> List[str]:
    """Return the relevant lines of modules.builtin, such as `kernel/drivers/vfio/vfio.ko`."""
    paths = node.read(f"{folder}/modules.builtin").split()
    return [path for path in paths if is_relevant(path)]


def read_whole_lines(node: Node, path: str) -> str:
    """Return a file that a kernel's build or depmod wrote. Raise if its last line is cut short."""
    text = node.read(path, _INDEX_LIMIT)
    if text and not text.endswith("\n"):
        raise ReadError("truncated", f"{os.path.basename(path)} is cut short")
    return text


def _loadable_modules(node: Node, folder: str, is_relevant: PathTest) -> List[str]:
    """Return the relevant files in lines such as `updates/nvidia-uvm.ko: updates/nvidia.ko`."""
    index = read_whole_lines(node, f"{folder}/modules.dep")
    paths = []
    for path in re.findall(r"(?m)^([^:\n]+):", index):
        # The index can still list a file that was deleted or emptied.
        if is_relevant(path) and _has_content(node, os.path.join(folder, path)):
            paths.append(path)
    return paths


def modinfo_fields(text: str) -> Dict[str, str]:
    """Return the fields that rules use, from lines such as `version:        580.178.04`."""
    return dict(_MODINFO_FIELD.findall(text))


def _modinfo(node: Node, path: str) -> Dict[str, Any]:
    """Return what modinfo says about a module, and whether a signature is appended to its file."""
    has_trailer = _has_signature_trailer(node, path)
    tool = commands.reader(node, "modinfo")
    if not tool:
        raise ReadError("failed", "modinfo is not installed")
    result = commands.execute(node, [*tool, node.real(path)])
    info = modinfo_fields(result["stdout"])
    if result["status"] or "vermagic" not in info:
        raise ReadError("malformed", first_line(result["stderr"])[:200] or "is not a kernel module")
    return {**info, "signature_trailer": has_trailer}


def _has_signature_trailer(node: Node, path: str) -> bool:
    if not stat.S_ISREG(os.stat(node.real(path)).st_mode):
        raise ReadError("malformed", "is not a regular file")
    with open(node.real(path), "rb") as module:
        size = os.fstat(module.fileno()).st_size
        module.seek(max(0, size - len(_SIGNATURE_TRAILER)))
        return module.read() == _SIGNATURE_TRAILER


def _modprobe_rules(node: Node) -> List[List[str]]:
    """Return the verb, the module and the file of each rule that keeps a module from loading.

    `blacklist nouveau` has the verb blacklist, and `install nouveau /bin/false` the verb disable.
    """
    rules = []
    for path in _modprobe_files(node):
        for line in node.read_if_present(path).splitlines():
            words = line.split()
            if len(words) >= 2 and words[0] == "blacklist":
                rules.append(["blacklist", words[1], path])
            elif len(words) == 3 and words[0] == "install" and _does_nothing(words[2]):
                rules.append(["disable", words[1], path])
    return rules


def read_module_options(node: Node, table: VendorTable, named: site_stack.Parameters) -> None:
    """Record the value that modprobe.d gives each of these parameters."""
    for name in named:
        node.extract(f"module option {name}", _module_option, table, named, name)


def _module_option(node: Node, table: VendorTable, named: site_stack.Parameters, name: str) -> List[str]:
    """Return the value and the file of the last line such as `options nvidia-drm modeset=1`, if there is one."""
    found = []
    for path in _modprobe_files(node):
        text = node.read_if_present(path).replace("\\\n", "")
        for module, options in re.findall(r"(?m)^[ \t]*options[ \t]+(\S+)(.*)", text):
            for word, _ in split(options):
                if f"{table.loaded_name(name_of(module))}.{name_of(word)}" == name:
                    value = word.partition("=")[2] if "=" in word else "1"
                    found = [site_stack.kept_value(named, name, value), path]
    return found


def _does_nothing(program: str) -> bool:
    return os.path.basename(program) in ("false", "true")


def _modprobe_files(node: Node) -> List[str]:
    return systemd.files_in_order(node, systemd.folders("modprobe.d"), "*.conf")
