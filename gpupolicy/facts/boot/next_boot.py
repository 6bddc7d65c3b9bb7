"""The next boot: its kernel, what reapplies power caps, and what may update itself before then."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from gpupolicy.facts.boot import kernel_modules, loader
from gpupolicy.model.facts import AutoUpdates, Boot, CapSetter
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, need, then
from gpupolicy.model.snapshot import Snapshot

# A versioned Debian kernel package never changes release; the meta-package is what brings a new one.
_MOVES_THE_NODE = re.compile(
    r"linux-image-(?!unsigned-)\D.*|kernel(?:-core|-64k|-uek)?|amdgpu-dkms|aws-neuronx-dkms|intel-i915-dkms|cuda-drivers.*"
    r"|(?:kmod-)?nvidia-(?:open|driver|dkms|kernel|headless|latest|fabric-?manager).*|libnvidia-(?:compute|ml).*"
)


def parse(snapshot: Snapshot, packages: Reading[Mapping[str, str]]) -> Boot:
    return Boot(
        entry=attempt(loader.next_entry, snapshot),
        images=loader.images(snapshot),
        kernels=kernel_modules.installed(snapshot),
        blacklisted=kernel_modules.modprobe_rules(snapshot, "blacklist"),
        disabled=kernel_modules.modprobe_rules(snapshot, "disable"),
        cap_setters=then(snapshot.extract("cap setters"), _cap_setters),
        auto_updates=then(packages, lambda found: _apt(snapshot, found) or _dnf(snapshot, found)),
    )


def _cap_setters(found: dict[str, Any]) -> Reading[tuple[CapSetter, ...]]:
    if found["denied"] and not found["setters"]:
        return Unread(Reason.DENIED, found["denied"][0], "permission denied")
    return tuple(
        # "$" stands for a selector that a script computes, as in a loop over the devices.
        CapSetter(
            s["watts"], None if s["devices"] in (None, "$", "all") else tuple(s["devices"].split(",")), s["source"]
        )
        for s in found["setters"]
    )


def _apt(snapshot: Snapshot, packages: Mapping[str, str]) -> AutoUpdates | None:
    if "unattended-upgrades" not in packages:
        return None
    found = need(snapshot.extract("apt updates"))
    latest = {key.lower(): (value, path) for key, value, path in found["settings"]}
    interval, source = latest.get("apt::periodic::unattended-upgrade", ("0", ""))
    if interval == "0" or latest.get("apt::periodic::enable", ("1",))[0] == "0" or found["masked"]:
        return None
    patterns = [value for key, value, _ in found["settings"] if "blacklist" in key.lower()]
    held = need(snapshot.extract("packages"))["held"]
    exposed = (name for name in packages if _MOVES_THE_NODE.fullmatch(name) and name not in held)
    return AutoUpdates(
        "unattended-upgrades", tuple(sorted(n for n in exposed if not any(_starts(p, n) for p in patterns))), source
    )


def _starts(pattern: str, name: str) -> bool:
    """unattended-upgrades takes its blacklist as regular expressions, anchored at the start."""
    try:
        # The pattern comes from the node, so one that nests repetition, and could run for ever, is not tried.
        return (
            len(pattern) < 100
            and not re.search(r"\)[*+{]", pattern)
            and pattern.count("*") < 5
            and bool(re.match(pattern, name))
        )
    except re.error:
        return False


def _dnf(snapshot: Snapshot, packages: Mapping[str, str]) -> AutoUpdates | None:
    found = need(snapshot.extract("dnf updates"))
    applies = [value.lower() in ("yes", "true", "1", "on") for value in found["apply_updates"]][-1:] == [True]
    timers = [t for t in found["timers"] if "install" in t or (applies and t.endswith("automatic.timer"))]
    if not timers:
        return None
    patterns = " ".join(found["exclude"]).replace(",", " ").split()
    patterns += [re.sub(r"^\d+:|-(?:\d+:)?[\d*][^-]*-[^-]*$", "", lock) for lock in found["locked"]]
    exposed = (name for name in packages if _MOVES_THE_NODE.fullmatch(name))
    kept = tuple(sorted(name for name in exposed if not any(fnmatchcase(name, pattern) for pattern in patterns)))
    return AutoUpdates("dnf-automatic", kept, timers[0])
