"""Finds the scripts and rules that name a setting, and so may change it at boot. No script is run or followed."""

import re
from typing import Any, Dict, Iterator, Mapping, Sequence, Tuple

from .. import host, startup, systemd
from ..node import Node

# Files with settings that a stock service applies at boot, or when a device appears.
_SETTINGS_FILES = (
    "/etc/beegfs/beegfs-mounts.conf",
    "/etc/cloud/cloud.cfg",
    "/etc/cloud/cloud.cfg.d/*.cfg",
    "/etc/dracut.conf.d/*.conf",
    "/etc/initramfs-tools/modules",
    "/etc/rdma/modules/*.conf",
    "/etc/sysfs.conf",
    "/etc/sysfs.d/*.conf",
    "/etc/tuned/*/tuned.conf",
    "/etc/tuned/profiles/*/tuned.conf",
    "/etc/tuned/tuned-main.conf",
    "/etc/ufw/sysctl.conf",
    "/var/lib/cloud/scripts/per-*/*",
)
# A command that loads another file of values, or the setting with which tuned's profile wins over sysctl.d.
_MAY_SET_ANY_SYSCTL = r"\bsysctl(?:\s+-\w+){0,4}\s+(?:-\w*p|--load)|^\s*reapply_sysctl\s*=\s*(?:0|[Ff]alse|no)"
_STARTS_A_UNIT = re.compile(r"SYSTEMD_WANTS|systemctl(?:\s+[\w=-]+){0,4}?\s+(?:(?:re)?start|--now)\b")


def find(node: Node, service_files: Sequence[str], units: Sequence[str], request: Mapping[str, Any]) -> Dict[str, str]:
    """Return the first file that names each setting, by keys such as `module nvidia_peermem` and `mount /scratch`."""
    patterns = {"hugepages": "nr_hugepages|hugeadm", "transparent_hugepages": "transparent_hugepage/enabled|hugeadm"}
    for path in (*host.SYSCTLS, *request.get("sysctls", ())):
        name = "[./]".join(map(re.escape, re.split("[./]", path)))
        patterns[f"sysctl {path}"] = rf"\b{name}\b|{_MAY_SET_ANY_SYSCTL}"
    for module in request.get("modules", ()):
        patterns[f"module {module}"] = _whole_word("[-_]".join(map(re.escape, module.split("_"))))
    for name in request.get("module_parameters", ()):
        patterns[f"parameter {name}"] = r"\b" + re.escape(name.partition(".")[2]) + r"\b"
    for path in request.get("mounts", ()):
        patterns[f"mount {path}"] = r"(?:\bmount\b.{0,300}|^[\s\[-]*|, ?)" + _whole_word(re.escape(path))
    for unit in units:
        name = re.escape(re.sub(r"\.service$", "", unit)) + r"(?:\.service)?"
        patterns[f"unit {unit}"] = _whole_word(name)

    expressions = {key: re.compile(pattern) for key, pattern in patterns.items()}
    found: Dict[str, str] = {}
    for path, line in _lines(node, service_files):
        starts_a_unit = _STARTS_A_UNIT.search(line[: startup.MAX_LINE_LENGTH])
        for key, expression in expressions.items():
            if key.startswith("unit ") and not starts_a_unit:
                continue
            if expression.search(line[: startup.MAX_LINE_LENGTH]):
                found.setdefault(key, path)
    return found


def _whole_word(pattern: str) -> str:
    return r"(?<![\w/.-])" + pattern + r"(?![\w/.-])"


def _lines(node: Node, service_files: Sequence[str]) -> Iterator[Tuple[str, str]]:
    """Yield the file and the text of each command and setting that may apply at boot."""
    paths = list(startup.startup_files(node, service_files))
    paths += systemd.files_in_order(node, systemd.folders("udev/rules.d"), "*.rules")
    for pattern in _SETTINGS_FILES:
        paths += node.glob(pattern)
    for path in dict.fromkeys(paths):
        yield from startup.commands_run_by(node, path, lambda text: True)

    for path in systemd.files_in_order(node, systemd.folders("tmpfiles.d"), "*.conf"):
        for line in re.findall(r"(?m)^[ \t]*w.*", node.read_if_present(path)):
            yield path, line
    for path in node.glob("/etc/modprobe.d/*.conf") + node.glob("/lib/modprobe.d/*.conf"):
        for line in re.findall(r"(?m)^[ \t]*(?:softdep|install)[ \t]+\S+(.*)", node.read_if_present(path)):
            yield path, line
