"""The modules that each installed kernel has on disk."""

from __future__ import annotations

import posixpath
import re
from typing import Any

from gpupolicy.facts.values import version
from gpupolicy.model.facts import InstalledKernel, ModuleFile
from gpupolicy.model.reading import Reading, Reason, attempt, lacks, need, then, unless_absent
from gpupolicy.model.snapshot import Snapshot

MODULES = "/lib/modules"


def _name(path: str) -> str:
    """Debian calls its files nvidia-current.ko or nvidia-current-open.ko, and loads them through an alias."""
    name = posixpath.basename(path).partition(".ko")[0].replace("-", "_")
    return re.sub(r"^nvidia(?:_current|_tesla(?:_\d+)?)?(?:_open)?", "nvidia", name)


def builtin(snapshot: Snapshot, release: str) -> Reading[frozenset[str]]:
    paths: Reading[list[str]] = unless_absent(snapshot.extract(f"{MODULES}/{release}/modules.builtin"), [])
    if lacks(paths, Reason.NOT_COLLECTED) and release not in need(unless_absent(snapshot.names(MODULES), [])):
        return frozenset()
    return then(paths, lambda found: frozenset(map(_name, found)))


def installed(snapshot: Snapshot) -> Reading[dict[str, Reading[InstalledKernel]]]:
    return then(snapshot.names(MODULES), lambda releases: {r: attempt(_kernel, snapshot, r) for r in releases})


def _kernel(snapshot: Snapshot, release: str) -> InstalledKernel:
    # Without an index modprobe finds nothing, whatever files there are.
    paths: list[str] = need(unless_absent(snapshot.extract(f"{MODULES}/{release}/modules.dep"), []))
    files: dict[str, Reading[ModuleFile]] = {}
    for path in paths:
        file = posixpath.join(MODULES, release, path)
        files.setdefault(_name(path), then(snapshot.extract(f"modinfo {file}"), _file, file, release))
    return InstalledKernel(frozenset(files), need(builtin(snapshot, release)), files)


def _file(info: dict[str, Any], path: str, release: str) -> ModuleFile:
    magic = info["vermagic"].split() or [""]
    same_series = magic[0].split(".")[:2] == release.split(".")[:2]
    flavour = None
    if _name(path) == "nvidia":
        flavour = {"Dual MIT/GPL": "open", "NVIDIA": "proprietary"}.get(info.get("license", ""))
    number = (
        need(version(info["version"], path)) if _name(path) == "nvidia" and "version" in info else info.get("version")
    )
    signed = bool(info["signature_trailer"] or info.get("sig_id") or info.get("signer"))
    return ModuleFile(
        path=path,
        version=number or None,
        flavour=flavour,
        # With symbol versioning the kernel checks the symbols instead, which is how weak updates work.
        built_for=None if same_series and ("modversions" in magic or "/weak-updates/" in path) else magic[0],
        in_tree=info.get("intree") == "Y",
        signed=signed,
        signer=" ".join(filter(None, (info.get("signer"), info.get("sig_key")))) or None,
    )


def modprobe_rules(snapshot: Snapshot, verb: str) -> Reading[dict[str, str]]:
    rules = snapshot.extract("modprobe.d")
    return then(rules, lambda found: {module.replace("-", "_"): path for kind, module, path in found if kind == verb})
