"""Reads the settings of automatic updates.

apt's and dnf's files can contain a proxy's password, so only a few keys are kept.
"""

import os
import re
from typing import Any, Dict, Iterator, List, Tuple

from . import systemd
from .node import Node

_APT_KEPT_KEYS = re.compile(
    r"(?i)APT::Periodic::(?:Enable|Unattended-Upgrade)$"
    r"|Unattended-Upgrade::Package-Blacklist"
)
# apt ignores a file in apt.conf.d with any other kind of name, such as 50unattended.bak.
_APT_FILE_NAME = re.compile(r"[\w-]+|[\w.-]+\.conf")
# A quoted text, a comment of one of three kinds, a brace or semicolon, or a word.
_APT_TOKEN = re.compile(r'(?s)"[^"\n]*"|/\*.*?\*/|//[^\n]*|#[^\n]*|[{};]|[^\s{};"]+')

_DNF_CONF = "/etc/dnf/dnf.conf"
_DNF_AUTOMATIC_CONF = "/etc/dnf/automatic.conf"
_DNF_VERSION_LOCKS = "/etc/dnf/plugins/versionlock.list"
_DNF_TIMER = re.compile(r"dnf5?-automatic.*\.timer")


def collect(node: Node) -> None:
    """Record whether apt and dnf update packages by themselves, and which they leave alone."""
    node.extract("apt updates", _apt_updates)
    node.extract("dnf updates", _dnf_updates)


def _apt_updates(node: Node) -> Dict[str, Any]:
    """Return each kept setting as its key, value and file, in the order in which apt reads them."""
    settings = []
    for path in _apt_files(node):
        for key, value in _parse_apt_conf(node.read_if_present(path)):
            if _APT_KEPT_KEYS.match(key):
                settings.append([key, value, path])
    return {"settings": settings, "masked": systemd.is_masked(node, "apt-daily-upgrade.timer")}


def _apt_files(node: Node) -> List[str]:
    paths = []
    for path in node.glob("/etc/apt/apt.conf.d/*"):
        if _APT_FILE_NAME.fullmatch(os.path.basename(path)):
            paths.append(path)
    paths.append("/etc/apt/apt.conf")
    return paths


def _parse_apt_conf(text: str) -> Iterator[Tuple[str, str]]:
    """Yield the full key and the value of each setting.

    `APT { Periodic::Enable "1"; };` gives APT::Periodic::Enable and 1.
    """
    scope: List[str] = []  # the name before each brace that is still open
    words: List[str] = []  # of the current setting
    for token in _APT_TOKEN.findall(text):
        if token == "{":
            scope.append(words[0] if words else "")
            words = []
        elif token == "}":
            scope = scope[:-1]
            words = []
        elif token == ";":
            if words:
                key = "::".join(scope + words[:-1]).rstrip(":")
                yield key, words[-1].strip('"')
            words = []
        elif not token.startswith(("/*", "//", "#")):
            words.append(token)


def _dnf_updates(node: Node) -> Dict[str, Any]:
    locked = []
    for line in node.read_if_present(_DNF_VERSION_LOCKS).splitlines():
        if re.match(r"[\w*]", line):  # kernel-0:5.14.0-1.*
            locked.append(line.split()[0])
    timers = [unit for unit in systemd.enabled_units(node) if _DNF_TIMER.match(unit)]
    apply_updates = _dnf_values(node, _DNF_AUTOMATIC_CONF, "apply_updates")
    excluded = []
    for path in (_DNF_CONF, _DNF_AUTOMATIC_CONF):
        excluded += _dnf_values(node, path, "exclude", "excludepkgs")
    return {"timers": timers, "apply_updates": apply_updates, "exclude": excluded, "locked": locked}


def _dnf_values(node: Node, path: str, *keys: str) -> List[str]:
    """Return the values of these keys, from lines such as `exclude=kernel* nvidia*`.

    A value goes on in the indented lines below it.
    """
    pattern = r"(?m)^(?:" + "|".join(keys) + r")[ \t]*=(.*(?:\n[ \t]+[^=\n]*$)*)"
    values = []
    for value in re.findall(pattern, node.read_if_present(path)):
        without_comments = re.sub("#.*", "", value)
        values.append(" ".join(without_comments.split()))
    return values
