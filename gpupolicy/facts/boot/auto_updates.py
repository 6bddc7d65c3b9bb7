"""Which kernel and driver packages unattended-upgrades or dnf-automatic may replace."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from gpupolicy.facts.vendors import Packages
from gpupolicy.knowledge import vendors
from gpupolicy.model import evidence
from gpupolicy.model.facts import AutoUpdates
from gpupolicy.model.reading import need
from gpupolicy.model.snapshot import Snapshot

# linux-image-generic or kernel-core. A Debian package with a release in its name never changes that release, so only
# the meta-package brings a new kernel.
_KERNEL_PACKAGE = re.compile(r"linux-image-(?!unsigned-)\D.*|kernel(?:-core|-64k|-uek)?")
# All but the name in a version lock, such as kernel-0:5.14.0-503.el9.* or 0:kernel-5.14.0-503.el9.*
_AROUND_LOCKED_NAME = re.compile(r"^\d+:|-(?:\d+:)?[\d*][^-]*-[^-]*$")


def parse(packages: Packages, snapshot: Snapshot) -> AutoUpdates | None:
    """Return the tool that installs updates by itself, or None if no tool does. Call it through `then`."""
    return _apt(snapshot, packages) or _dnf(snapshot, packages)


def _kernel_and_driver_packages(packages: Packages) -> list[str]:
    """Return the installed packages whose update changes the kernel or a driver, sorted by name."""
    driver_patterns: list[str] = []
    for entry in vendors.entries():
        driver_patterns += entry.packages.driver
    names = []
    for name in sorted(packages):
        if _KERNEL_PACKAGE.fullmatch(name) or vendors.matches_any(name, driver_patterns):
            names.append(name)
    return names


def _apt(snapshot: Snapshot, packages: Packages) -> AutoUpdates | None:
    """Return what unattended-upgrades may replace. `APT::Periodic::Unattended-Upgrade "1";` switches it on."""
    if "unattended-upgrades" not in packages:
        return None
    found = need(snapshot.extract(evidence.APT_UPDATES))
    interval = "0"
    enable = "1"
    source = ""
    blacklist = []
    for key, value, path in found["settings"]:  # the last value of a key counts
        if key.lower() == "apt::periodic::unattended-upgrade":
            interval = value
            source = path
        elif key.lower() == "apt::periodic::enable":
            enable = value
        elif "blacklist" in key.lower():
            blacklist.append(value)
    if interval == "0" or enable == "0" or found["masked"]:
        return None

    held = need(snapshot.extract(evidence.PACKAGES))["held"]
    exposed = []
    for name in _kernel_and_driver_packages(packages):
        if name not in held and not any(_blacklists(pattern, name) for pattern in blacklist):
            exposed.append(name)
    return AutoUpdates("unattended-upgrades", tuple(exposed), source)


def _blacklists(pattern: str, name: str) -> bool:
    """Say whether an entry of the blacklist covers a package. It is a regular expression, anchored at the start."""
    # The pattern comes from the node. One that nests repetition could run for ever, so it is not tried.
    if len(pattern) >= 100 or re.search(r"\)[*+{]", pattern) or pattern.count("*") >= 5:
        return False
    try:
        return bool(re.match(pattern, name))
    except re.error:
        return False


def _dnf(snapshot: Snapshot, packages: Packages) -> AutoUpdates | None:
    """Return what dnf-automatic may replace. Lines such as `exclude=kernel*, nvidia*` and version locks protect."""
    found = need(snapshot.extract(evidence.DNF_UPDATES))
    timer = _installing_timer(found)
    if timer is None:
        return None
    protected = " ".join(found["exclude"]).replace(",", " ").split()
    for lock in found["locked"]:
        protected.append(_AROUND_LOCKED_NAME.sub("", lock))
    exposed = []
    for name in _kernel_and_driver_packages(packages):
        if not any(fnmatchcase(name, pattern) for pattern in protected):
            exposed.append(name)
    return AutoUpdates("dnf-automatic", tuple(exposed), timer)


def _installing_timer(found: evidence.DnfUpdates) -> str | None:
    """Return the first enabled timer that installs updates. The plain timer does so only with `apply_updates=yes`."""
    applies = False
    for value in found["apply_updates"]:  # the last value counts
        applies = value.lower() in ("yes", "true", "1", "on")
    for timer in found["timers"]:
        if "install" in timer or (applies and timer.endswith("automatic.timer")):
            return timer
    return None
