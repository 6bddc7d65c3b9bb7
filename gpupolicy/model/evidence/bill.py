"""Evidence that the probe reads only for a bill of materials. It is new in revision 3."""

from typing import TypedDict

from gpupolicy.model.evidence.base import Key


class AllPackages(TypedDict):
    """Every package that has files on disk."""

    manager: str  # dpkg or rpm
    lines: str  # for each: name, version with its epoch, architecture, source package and state, with tabs between


class AddedModule(TypedDict):
    """A module's file that was not built with its kernel."""

    name: str  # under which it is loaded
    path: str
    version: str | None
    problem: str | None  # why the version was not read


ALL_PACKAGES = Key("all packages", AllPackages)
FIRMWARE_FILES = Key("firmware files", list[str])
LOADED_MODULE_VERSIONS = Key("loaded module versions", dict[str, str | None])  # only out-of-tree modules
RUNTIME_PROGRAMS = Key("runtime programs", list[str])  # those that an image has, such as containerd


def added_modules(release: str) -> Key[list[AddedModule]]:
    """Return the key of the modules that were added to a kernel."""
    return Key(f"added modules {release}", list[AddedModule])
