"""Finds the kernels, modules, firmware files and packages that were added, removed or changed between two bills."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from gpupolicy.model.bill import Bill, InstalledPackage, Part
from gpupolicy.model.comparison import NONE, PRESENT, Difference, ListedDifference, NotCompared
from gpupolicy.model.version import without_epoch

_Items = Mapping[str, str | None]  # a name: its value, or None if the item is there and its value was not read
# The parts of a bill that are lists, and the setting under which each is reported.
_SETTINGS: dict[Part, str] = {
    "kernels": "kernels",
    "modules": "modules",
    "firmware files": "firmware_files",
    "packages": "packages",
}


def differences(old_name: str, old: Bill, new_name: str, new: Bill) -> Iterator[Difference]:
    """Yield each item that differs, and each list that one side does not have in full."""
    lists: dict[Part, tuple[_Items, _Items]] = {
        "kernels": (dict.fromkeys(old.kernels, PRESENT), dict.fromkeys(new.kernels, PRESENT)),
        "modules": _modules(old, new),
        "firmware files": (_firmware_files(old), _firmware_files(new)),
        "packages": _packages(old, new),
    }
    for part, (old_items, new_items) in lists.items():
        setting = _SETTINGS[part]
        old_gap = old.why_partial(part)
        new_gap = new.why_partial(part)
        if old_gap or new_gap:
            problems = [f"{name}: {gap}" for name, gap in ((old_name, old_gap), (new_name, new_gap)) if gap]
            yield NotCompared(
                setting, None, _count(old_items, old_gap), _count(new_items, new_gap), "; ".join(problems)
            )
        for name in sorted(old_items.keys() | new_items.keys()):
            old_value = _value(name, old_items, old_gap)
            new_value = _value(name, new_items, new_gap)
            if old_value and new_value and old_value != new_value:
                yield ListedDifference(setting, name, old_value, new_value)


def _count(items: _Items, gap: str | None) -> str | None:
    if gap:
        return None
    return f"{len(items)} listed"


def _value(name: str, items: _Items, gap: str | None) -> str | None:
    """Return an item's value. Only a whole list shows that there is no such item."""
    if name in items:
        return items[name]
    if gap:
        return None
    return NONE


def _firmware_files(bill: Bill) -> _Items:
    return {file.path: PRESENT for file in bill.firmware_files}


def _modules(old: Bill, new: Bill) -> tuple[_Items, _Items]:
    """Return the modules of the kernel that each side runs, and those of each other kernel that both have."""
    old_items: dict[str, str | None] = {}
    new_items: dict[str, str | None] = {}
    releases = {*old.kernels, *new.kernels}
    if old.kernel and new.kernel:
        old_items |= _modules_of(old, old.kernel, "")
        new_items |= _modules_of(new, new.kernel, "")
        releases = set(old.kernels) & set(new.kernels)
        if old.kernel == new.kernel:
            releases.discard(old.kernel)
    for release in releases:
        old_items |= _modules_of(old, release, f" for {release}")
        new_items |= _modules_of(new, release, f" for {release}")
    return old_items, new_items


def _modules_of(bill: Bill, release: str, suffix: str) -> _Items:
    """Return the versions of one kernel's modules. A loaded module that has no file of its version is marked."""
    versions: dict[str, list[str]] = {}
    unread = []
    for module in bill.modules:
        if module.kernel != release:
            continue
        text = module.version or PRESENT
        if module.path is None:
            text += " (loaded)"
        versions.setdefault(module.name + suffix, []).append(text)
        if module.version_unread:
            unread.append(module.name + suffix)
    items: dict[str, str | None] = {name: ", ".join(sorted(set(texts))) for name, texts in versions.items()}
    if bill.why_partial("modules"):  # the file of a loaded module may be among what was not read
        items = {name: text and text.removesuffix(" (loaded)") for name, text in items.items()}
    return items | dict.fromkeys(unread)


def _packages(old: Bill, new: Bill) -> tuple[_Items, _Items]:
    """Return the versions of each package, with the architectures where those are not one and the same."""
    is_partial = bool(old.why_partial("packages") or new.why_partial("packages"))
    old_by_name = _by_name(old, is_partial)
    new_by_name = _by_name(new, is_partial)
    old_items = {}
    new_items = {}
    for name in old_by_name.keys() | new_by_name.keys():
        before = old_by_name.get(name, [])
        after = new_by_name.get(name, [])
        with_arch = len({package.arch for package in before + after}) > 1
        if before:
            old_items[name] = _versions(before, with_arch)
        if after:
            new_items[name] = _versions(after, with_arch)
    return old_items, new_items


def _by_name(bill: Bill, is_partial: bool) -> dict[str, list[InstalledPackage]]:
    """Group the packages. A partial list has no architectures and may have no epochs, so beside it none counts."""
    by_name: dict[str, list[InstalledPackage]] = {}
    for package in bill.packages:
        comparable = package
        if is_partial:
            comparable = replace(package, version=without_epoch(package.version), arch=None)
        by_name.setdefault(package.name, []).append(comparable)
    return by_name


def _versions(packages: list[InstalledPackage], with_arch: bool) -> str:
    texts = set()
    for package in packages:
        text = package.version
        if with_arch:
            text += f" {package.arch or 'without architecture'}"
        if package.state != "installed":
            text += f" ({package.state})"
        texts.add(text)
    return ", ".join(sorted(texts))
