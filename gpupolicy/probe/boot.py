"""What the next boot will find: loader configuration, kernels and their driver modules."""

import os
import re
import stat
from typing import Any, Dict, List, Sequence

from . import boot_loader, commands
from .arguments import ArgumentFilter
from .node import Node, ReadError
from .vendor_table import VendorTable

_NETWORK_MODULES = re.compile(r"mlx5|ib_|efa$")
_MODPROBE = ("/etc/modprobe.d", "/usr/lib/modprobe.d", "/lib/modprobe.d")
_SIGNATURE = b"~Module signature appended~\n"
MODULES = "/lib/modules"


def loader(node: Node, named: Sequence[str]) -> None:
    """Read the kernel images and the loader's files. `named` are the kernel arguments that a policy asks about."""
    keep = ArgumentFilter(named)
    node.extract("kernel arguments asked", lambda _: keep.asked)
    images = node.names("/boot", "vmlinu[xz]*", "initr*", "Image*")
    node.extract("empty boot files", lambda _: [name for name in images if not _has_content(node, "/boot/" + name)])
    node.link("/boot/vmlinuz")
    boot_loader.collect(node, keep)


def _has_content(node: Node, path: str) -> bool:
    return node.exists(path) and node.size(path) > 0


def kernels(node: Node, table: VendorTable, drivers: Sequence[str], required: Sequence[str]) -> None:
    """`drivers` are looked into. `required` are only looked up in each kernel's index."""
    node.extract("modprobe.d", _modprobe_rules)
    for release in node.names(MODULES):
        node.start(_kernel, table, release, drivers, required)


def _module_name(path: str) -> str:
    return os.path.basename(path).partition(".ko")[0].replace("-", "_")


def _kernel(node: Node, table: VendorTable, release: str, wanted: Sequence[str], required: Sequence[str]) -> None:
    base = MODULES + "/" + release

    def relevant(path: str) -> bool:
        name = _module_name(path)
        if name in wanted or name in required or table.driver_module(name):
            return True
        return name.startswith(table.other_modules) or bool(_NETWORK_MODULES.match(name))

    def index(_: Node) -> List[str]:
        text = node.read(base + "/modules.dep", 32 << 20)
        if text and not text.endswith("\n"):
            raise ReadError("truncated", "is cut short")
        paths = filter(relevant, re.findall(r"(?m)^([^:\n]+):", text))
        # The index can outlive a file, or its contents.
        return [path for path in paths if node.exists(os.path.join(base, path)) and node.size(os.path.join(base, path))]

    node.extract(
        base + "/modules.builtin", lambda _: list(filter(relevant, node.read(base + "/modules.builtin").split()))
    )
    for path in node.extract(base + "/modules.dep", index) or []:
        name = _module_name(path)
        if name in wanted or table.driver_module(name) in wanted:
            file = os.path.join(base, path)
            node.extract("modinfo " + file, _modinfo, file)


def modinfo_fields(text: str) -> Dict[str, str]:
    """Return the fields that rules use, from lines such as `version:        580.178.04`."""
    return dict(re.findall(r"(?m)^(version|license|vermagic|intree|signer|sig_key|sig_id): *(.*?) *$", text))


def _modinfo(node: Node, path: str) -> Dict[str, Any]:
    if not stat.S_ISREG(os.stat(node.real(path)).st_mode):
        raise ReadError("malformed", "is not a regular file")
    with open(node.real(path), "rb") as module:
        module.seek(max(0, os.fstat(module.fileno()).st_size - len(_SIGNATURE)))
        trailer = module.read() == _SIGNATURE
    tool = commands.reader(node, "modinfo")
    if not tool:
        raise ReadError("failed", "modinfo is not installed")
    result = commands.execute(node, [*tool, node.real(path)])
    info = modinfo_fields(result["stdout"])
    if result["status"] or "vermagic" not in info:
        raise ReadError("malformed", result["stderr"].strip().partition("\n")[0][:200] or "is not a kernel module")
    return {**info, "signature_trailer": trailer}


def _modprobe_rules(node: Node) -> List[List[str]]:
    """Each is a verb, a module and the file. A file in /etc hides one of the same name further down."""
    files: Dict[str, str] = {}
    for path in (path for folder in _MODPROBE for path in node.glob(folder + "/*.conf")):
        files.setdefault(os.path.basename(path), path)
    rules = []
    for path in files.values():
        for words in (line.split() for line in node.read_if_present(path).splitlines()):
            if words[:1] == ["blacklist"] and words[1:]:
                rules.append(["blacklist", words[1], path])
            elif words[:1] == ["install"] and len(words) == 3 and os.path.basename(words[2]) in ("false", "true"):
                rules.append(["disable", words[1], path])
    return rules
