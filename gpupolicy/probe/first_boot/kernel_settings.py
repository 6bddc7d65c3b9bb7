"""Reads the values that sysctl.d sets, and the defaults that a kernel was built with."""

import fnmatch
import re
from typing import Dict, List, Sequence

from .. import boot, systemd
from ..node import Node, ReadError, is_pattern

_OPTIONS = re.compile(
    r"(?m)^CONFIG_(X86|ARM64|ARM64_\d+K_PAGES|INTEL_IOMMU|INTEL_IOMMU_DEFAULT_ON|AMD_IOMMU|IOMMU_DEFAULT_PASSTHROUGH"
    r"|TRANSPARENT_HUGEPAGE(?:_ALWAYS|_MADVISE)?)=y$"
)


def config(node: Node, release: str) -> List[str]:
    """Return the options that rules use, from lines such as `CONFIG_INTEL_IOMMU_DEFAULT_ON=y`."""
    for path in (f"/boot/config-{release}", f"{boot.MODULES}/{release}/config"):
        if node.exists(path):
            options = _OPTIONS.findall(boot.read_whole_lines(node, path))
            if not {"X86", "ARM64"}.intersection(options):
                raise ReadError("absent", f"{path} is not of an x86 or arm64 kernel")
            return sorted(options)
    raise ReadError("absent", f"the image has no /boot/config-{release}")


def sysctls(node: Node, asked: Sequence[str]) -> Dict[str, List[str]]:
    """Return the value and the file that systemd-sysctl gives each asked path. A path that it does not set has [].

    The last line that names a key wins. A line with a wildcard sets only the keys that no line names: sysctl.d(5).
    """
    named: Dict[str, List[str]] = {}
    by_pattern: Dict[str, List[str]] = {}
    for path in systemd.files_in_order(node, systemd.folders("sysctl.d"), "*.conf"):
        for line in node.read_if_present(path).splitlines():
            key, is_assignment, value = (part.strip() for part in line.partition("="))
            if key.startswith(("#", ";")) or not (is_assignment or key.startswith("-")):
                continue
            key = _as_path(key.lstrip("-"))
            if not is_assignment:
                named[key] = []
            elif is_pattern(key) or "?" in key:
                for match in _matching(asked, key):
                    by_pattern[match] = [value, path]
            else:
                named[key] = [value, path]
    return {key: named.get(key, by_pattern.get(key, [])) for key in asked}


def _as_path(key: str) -> str:
    """Return vm/swappiness for vm.swappiness. A key whose first separator is a slash is a path already."""
    if re.match(r"[^./]*\.", key):
        key = key.translate(str.maketrans("./", "/."))
    return key.strip("/")


def _matching(paths: Sequence[str], pattern: str) -> List[str]:
    """Return the paths that a pattern matches. A wildcard does not match a slash."""
    return [path for path in paths if path.count("/") == pattern.count("/") and fnmatch.fnmatchcase(path, pattern)]
