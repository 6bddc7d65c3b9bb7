"""What a role asks of the package transaction, and what a package manager answers."""

import re
from typing import Callable, Dict, Iterable, List, NamedTuple, Optional, Sequence, Set

from ..system import matches_any

Versions = Dict[str, List[str]]  # by name, newest first
HEADER = "# Written by gpupolicy.\n"
_PRERELEASE = r"[^-]*~(rc|alpha|beta|pre|dev)"  # 3.1.0~rc1-1 is no build of 3.1.0


class Repository(NamedTuple):
    """A signed repository that a role adds, unless the host has it already."""

    name: str
    url: str
    key: str  # the address of its public key, or a path on the host
    fingerprint: str = ""
    suite: str = "/"  # only for apt
    components: str = ""  # only for apt
    role: str = ""  # the role whose variables give its address and its key


class PackageSet(NamedTuple):
    """Packages that are installed at one version."""

    install: Sequence[str] = ()  # names, or alternatives such as "a|b"
    optional: Sequence[str] = ()  # the same, but left out where no repository has them
    version: str = ""  # a regular expression for the start of a version without its epoch. apt's pins use it too
    label: str = ""  # that version, for messages
    builds: Sequence[str] = ()  # if given, only these whole versions count, and the earlier ones are preferred
    family: Sequence[str] = ()  # patterns for the installed packages that move to the version too
    rivals: Sequence[str] = ()  # patterns for the members of the family that make way instead, if they conflict
    is_pinned: bool = True
    advice: str = ""  # what to do if no repository has the packages

    def matching(self, versions: Sequence[str]) -> List[str]:
        """Return those of a package's versions that belong to this set, with the best first."""
        if self.builds:
            return [build for build in self.builds if build in versions]
        found = [version for version in versions if re.match(self.version, without_epoch(version))]
        if not self.version or re.match(_PRERELEASE, self.label):
            return found
        return [version for version in found if not re.match(_PRERELEASE, version)]

    def patterns(self) -> List[str]:
        """Return every name and pattern that this set mentions."""
        names: Set[str] = set()
        for entry in [*self.install, *self.optional, *self.family]:
            names.update(entry.split("|"))
        return sorted(names)

    def pinned(self, installed: Versions) -> Dict[str, str]:
        """Return the version of each installed package that this set keeps where it is."""
        if not self.version or not self.is_pinned:
            return {}
        patterns = self.patterns()
        found = {}
        for name, versions in installed.items():
            if matches_any(name, patterns) and self.matching(versions):
                found[name] = self.matching(versions)[0]
        return found


class Build(NamedTuple):
    """One version of a package."""

    name: str
    version: str
    distribution: str = ""  # "Ubuntu" or "Debian", if that distribution built it
    depends: str = ""  # as in a Debian control file


class Catalog:
    """What is installed, and what the repositories offer."""

    installed: Versions
    warnings = ""  # about repositories that could not be read

    def offered(self, names: Iterable[str]) -> Versions:
        """Return the versions that the repositories have of these packages."""
        raise NotImplementedError

    def builds(self, names: Iterable[str]) -> List[Build]:
        """Return the installed and the offered versions of these packages, each package's newest first."""
        raise NotImplementedError


class Choice(NamedTuple):
    """The part of a request that depends on what the repositories offer."""

    sets: Sequence[PackageSet]
    unwanted: Sequence[str] = ()  # installed packages that must go if anything is installed
    notes: Sequence[str] = ()  # what was chosen, for the operator
    replaced: Sequence[str] = ()  # installed packages that go in any case, and before anything is installed


class Request(NamedTuple):
    """What one role asks of the transaction."""

    sets: Sequence[PackageSet] = ()
    repositories: Sequence[Repository] = ()
    removable: Sequence[str] = ()  # patterns for the packages that the transaction may remove
    choose: Optional[Callable[[Catalog], Choice]] = None  # is called once the repositories have been read


class Transaction(NamedTuple):
    """What a simulation would install and remove, and the commands that do it."""

    installs: Dict[str, str]
    removes: List[str]
    commands: List[List[str]]


class Package(NamedTuple):
    """A package of which the host has some files or all."""

    name: str
    version: str
    is_complete: bool  # a transaction that failed or was cut short leaves packages that are not


def without_epoch(version: str) -> str:
    """Return 595.91.07-1 for 3:595.91.07-1."""
    return re.sub(r"^\d+:", "", version)


def literal(text: str) -> str:
    """Return a regular expression for a version's text, which Python and apt read alike."""
    return re.sub(r"[.+]", r"[\g<0>]", text).replace("^", r"\^")


def release_pattern(version: str) -> str:
    """Return a regular expression for every build of a release: 1.20 is 1.20-1 and 1.20.0-1, but not 1.20.1-1."""
    return literal(re.sub(r"(\.0)+$", "", version)) + "([.]0)*([-+~]|$)"


def release_set(version: str, install: Sequence[str], family: Sequence[str] = ()) -> PackageSet:
    """Return the set of these packages at any build of a release."""
    return PackageSet(install=install, family=family, version=release_pattern(version), label=version)


def with_header(text: str) -> str:
    """Return a file's content. It stays empty, which means that the file is not wanted, if there is no text."""
    if not text:
        return ""
    return HEADER + text
