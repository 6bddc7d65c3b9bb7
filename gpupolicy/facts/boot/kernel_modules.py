"""The modules that each installed kernel has on disk."""

from __future__ import annotations

import posixpath
import re
from functools import lru_cache

from gpupolicy.facts import vendors
from gpupolicy.knowledge import vendors as vendor_table
from gpupolicy.model import evidence
from gpupolicy.model.facts import InstalledKernel, ModuleFile
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, need, then, unless_absent
from gpupolicy.model.site_stack import OutOfTreeModule
from gpupolicy.model.snapshot import Snapshot

MODULES = "/lib/modules"
# Where a kernel's own modules are. Ubuntu also puts others below kernel/, as in kernel/zfs and kernel/nvidia-580.
_IN_SOURCE_TREE = re.compile(r"kernel/(?:arch|block|crypto|drivers|fs|kernel|lib|mm|net|security|sound|virt)/")


def builtin(release: str, snapshot: Snapshot) -> Reading[frozenset[str]]:
    """Return the modules that are built into a kernel. Call it through `attempt` or `then`."""
    paths = unless_absent(snapshot.extract(evidence.builtin_modules(release)), [])
    if lacks(paths, Reason.NOT_COLLECTED):
        releases = need(unless_absent(snapshot.names(MODULES), []))
        if release not in releases:  # the kernel has no folder, so there was nothing to collect
            return frozenset()
    if isinstance(paths, Unread):
        return paths
    return frozenset(_module_name(path) for path in paths)


def installed(snapshot: Snapshot) -> Reading[dict[str, Reading[InstalledKernel]]]:
    """Return each kernel that has a folder in /lib/modules, by its release."""
    releases = snapshot.names(MODULES)
    if isinstance(releases, Unread):
        return releases
    return {release: attempt(_kernel, snapshot, release) for release in releases}


def out_of_tree(snapshot: Snapshot) -> tuple[OutOfTreeModule, ...]:
    """Return the loaded out-of-tree modules. Their users are in lines such as `lnet 704512 2 lustre,ptlrpc, Live`."""
    names = need(snapshot.since(2, snapshot.extract(evidence.OUT_OF_TREE_MODULES)))
    users = dict(re.findall(r"(?m)^(\S+) \d+ \S+ (\S+) ", need(unless_absent(snapshot.raw("/proc/modules"), ""))))
    return tuple(OutOfTreeModule(name, tuple(re.findall(r"(?:^|(?<=,))\w+", users.get(name, "")))) for name in names)


def modprobe_rules(snapshot: Snapshot, verb: str) -> Reading[dict[str, str]]:
    """Return the modules that modprobe.d has a rule for, each with the rule's file. `verb` is blacklist or disable."""
    rules = snapshot.extract(evidence.MODPROBE_RULES)
    if isinstance(rules, Unread):
        return rules
    files = {}
    for rule_verb, module, path in rules:
        if rule_verb == verb:
            files[module.replace("-", "_")] = path
    return files


@lru_cache(maxsize=1024)
def _module_name(path: str) -> str:
    """Return the name under which a file is loaded: nvidia_uvm for `updates/dkms/nvidia-current-uvm.ko.zst`.

    A distribution may give a driver's files other names, and load them through aliases.
    """
    name = posixpath.basename(path).partition(".ko")[0].replace("-", "_")
    for entry in vendor_table.entries():
        for module, aliases in entry.module_aliases.items():
            name = re.sub(f"^(?:{aliases})", module, name)
    return name


def _kernel(snapshot: Snapshot, release: str) -> InstalledKernel:
    # Without an index modprobe finds nothing, whatever files there are.
    indexed = need(unless_absent(snapshot.extract(evidence.indexed_modules(release)), []))
    files: dict[str, Reading[ModuleFile]] = {}
    for relative_path in indexed:
        path = posixpath.join(MODULES, release, relative_path)
        file = then(snapshot.extract(evidence.modinfo(path)), _file, path, release)
        files.setdefault(_module_name(path), file)
    own = {_module_name(path) for path in indexed if _IN_SOURCE_TREE.match(path)}
    own -= {_module_name(path) for path in indexed if not _IN_SOURCE_TREE.match(path)}
    return InstalledKernel(frozenset(files), need(builtin(release, snapshot)), files, frozenset(own))


def _file(modinfo: evidence.Modinfo, path: str, release: str) -> ModuleFile:
    """Return a module's file, as modinfo describes it."""
    signer = [text for text in (modinfo.get("signer"), modinfo.get("sig_key")) if text]
    file = ModuleFile(
        path=path,
        version=modinfo.get("version") or None,
        flavour=None,
        built_for=_built_for(modinfo["vermagic"], path, release),
        in_tree=modinfo.get("intree") == "Y",
        signed=bool(modinfo["signature_trailer"] or modinfo.get("sig_id") or modinfo.get("signer")),
        signer=" ".join(signer) or None,
    )
    for parser in vendors.parsers():
        if parser.enrich_module and _module_name(path) in parser.entry.modules:
            return parser.enrich_module(file, modinfo)
    return file


def _built_for(vermagic: str, path: str, release: str) -> str | None:
    """Return the only kernel release that can load a module, or None if others can too.

    `vermagic` is a text such as `6.8.0-85-generic SMP preempt mod_unload modversions`.
    """
    words = vermagic.split() or [""]
    built_on = words[0]
    same_series = built_on.split(".")[:2] == release.split(".")[:2]
    # With symbol versioning, the kernel checks the symbols instead. That is how weak updates work.
    if same_series and ("modversions" in words or "/weak-updates/" in path):
        return None
    return built_on
