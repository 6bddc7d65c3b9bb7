"""The installed packages, and the versions of each runtime."""

from __future__ import annotations

import re
from functools import cache

from gpupolicy.facts import vendors
from gpupolicy.facts.values import every, search, version
from gpupolicy.facts.vendors import Packages, Runtime, Versions
from gpupolicy.knowledge import vendors as vendor_table
from gpupolicy.model import evidence
from gpupolicy.model.facts import RUNTIMES, Package, Selection
from gpupolicy.model.reading import MissingError, Reading, Reason, Unread, attempt, need, unless_absent
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.version import is_version, upstream, version_key, without_epoch

# The container engines belong to no vendor.
_ENGINES = {"containerd": Runtime(tool="containerd"), "docker": Runtime(tool="dockerd")}
_ENGINE_PACKAGES = {
    "containerd": r"containerd(?:\.io)?|moby-containerd",
    "docker": r"docker(?:-ce|\.io)?|moby-engine",
}
# "Docker version 27.3.1, build 41ca978" or "containerd github.com/containerd/containerd v2.0.0-rc.5 05ee43a"
_VERSION_IN_OUTPUT = r"\sv?(\d+\.\d+\.\d+(?:[-~](?:rc|beta|alpha)[.\d]*)?)"


def packages(snapshot: Snapshot) -> Reading[Packages]:
    """Return the upstream version of each package. Of one that rpm has twice, such as the kernel, it is the newest."""
    found = snapshot.extract(evidence.PACKAGES)
    if isinstance(found, Unread):
        return found
    installed = [(name, upstream(text)) for name, text in found["installed"]]
    installed.sort(key=_oldest_first)
    return Selection(dict(installed), found["asked"])


def package_details(snapshot: Snapshot) -> Reading[Selection[Package]]:
    """Return each package's whole versions, and whether its installation is finished."""
    found = snapshot.extract(evidence.PACKAGES)
    if isinstance(found, Unread):
        return found
    unfinished = found.get("unfinished", {})
    usual_state: Reading[str] = "installed"
    if found["manager"] == "dpkg" and "unfinished" not in found:
        detail = "the snapshot does not say whether dpkg finished the installation; collect again"
        usual_state = Unread(Reason.NOT_COLLECTED, "", detail)

    versions: dict[str, set[str]] = {name: set() for name in unfinished}
    for name, text in found["installed"]:
        versions.setdefault(name, set()).add(without_epoch(text))
    details = {}
    for name in sorted(versions):
        details[name] = Package(tuple(sorted(versions[name])), unfinished.get(name, usual_state))
    return Selection(details, found["asked"])


def _oldest_first(package: tuple[str, str]) -> tuple[int, ...]:
    _, text = package
    if not is_version(text):
        return ()
    return version_key(text)


def runtimes(snapshot: Snapshot, installed: Reading[Packages]) -> dict[str, Reading[Versions]]:
    """Return the versions of each runtime, oldest first. A runtime that is not installed has none."""
    return {name: attempt(_versions, snapshot, installed, name) for name in RUNTIMES}


def program_of(name: str) -> str | None:
    """Return the program that tells a runtime's version, if it has one."""
    return _runtime(name).tool


@cache
def _runtime(name: str) -> Runtime:
    """Return how to find a runtime's versions beyond its packages."""
    for parser in vendors.parsers():
        if parser.runtimes and name in parser.runtimes():
            return parser.runtimes()[name]
    return _ENGINES.get(name, Runtime())


@cache
def _package_pattern(name: str) -> re.Pattern[str] | None:
    """Return the pattern for a runtime's packages, or None if the runtime does not come in packages."""
    patterns = dict(_ENGINE_PACKAGES)
    for entry in vendor_table.entries():
        patterns.update(entry.runtimes)
    if name not in patterns:
        return None
    return re.compile(patterns[name])


def _versions(snapshot: Snapshot, installed: Reading[Packages], name: str) -> Reading[Versions]:
    """Return one runtime's versions.

    What a job would use comes before what is packaged, because installers and operators bypass the packages.
    """
    if snapshot.is_capture:
        packaged = need(_packaged(installed, name))
        if not packaged:
            detail = "the saved file does not show what was installed without a package"
            return Unread(Reason.NOT_IN_SOURCE, "", detail)
        return _distinct(packaged, name)

    runtime = _runtime(name)
    found: Versions = ()
    if runtime.in_use:
        found = runtime.in_use(snapshot)
    if runtime.tool:  # an operator's toolkit and the host's can both be in use
        found += _of_tool_and_packages(snapshot, runtime.tool, _packaged(installed, name))
    elif not found:
        found = need(_packaged(installed, name))
    return _distinct(found, name)


def _of_tool_and_packages(snapshot: Snapshot, tool: str, packaged: Reading[Versions]) -> Versions:
    """Return the version that a tool reports, and those of its packages.

    Both count, because a library such as libnvidia-container can lag behind its tool. That the tool fails matters
    only where there is no package.
    """
    command = f"{tool} --version"
    reported = search(snapshot.stdout(command), _VERSION_IN_OUTPUT, command)
    if isinstance(reported, str):
        return (reported, *need(unless_absent(packaged, ())))
    versions = need(packaged)
    if not versions and reported.reason is not Reason.ABSENT:
        raise MissingError(reported)
    return versions


def _packaged(installed: Reading[Packages], name: str) -> Reading[Versions]:
    """Return the versions that a runtime's installed packages show."""
    pattern = _package_pattern(name)
    if pattern is None:
        return ()
    if isinstance(installed, Unread):
        return installed
    own = {package: text for package, text in installed.items() if pattern.fullmatch(package)}
    from_packages = _runtime(name).from_packages
    if from_packages:
        return from_packages(own)
    return tuple(own.values())


def _distinct(found: Versions, name: str) -> Versions:
    """Return each version once, oldest first."""
    checked = need(every(version(text, name) for text in found))
    by_key = {version_key(text): text for text in checked}
    return tuple(by_key[key] for key in sorted(by_key))
