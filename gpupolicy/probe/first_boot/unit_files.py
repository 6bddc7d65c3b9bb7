"""Finds and parses systemd's unit files and their drop-ins, as systemd.unit(5) describes them."""

import errno
import os
import re
from typing import Dict, Iterable, List, NamedTuple, Optional

from .. import systemd
from ..node import Node

# An empty assignment does not reset these.
DEPENDENCIES = ("Wants", "Requires", "BindsTo", "Upholds")


class Setting(NamedTuple):
    """One assignment, and the file that has it."""

    value: str
    path: str


Settings = Dict[str, List[Setting]]  # by section and key: "Service.ExecStart"


def parse_settings(node: Node, paths: Iterable[str]) -> Settings:
    """Parse files with lines such as `[Service]` and `LimitMEMLOCK=infinity`. An empty value resets its key."""
    settings: Settings = {}
    for path in paths:
        text = re.sub(r"(?m)^[ \t]*[#;].*\n?", "", node.read_if_present(path))
        section = ""
        for line in re.sub(r"\\\r?\n", " ", text).splitlines():
            key, is_assignment, value = (part.strip() for part in line.partition("="))
            if not is_assignment:
                if key.startswith("["):
                    section = key.strip("[]")
            elif value:
                settings.setdefault(f"{section}.{key}", []).append(Setting(value, path))
            elif key.startswith(("Condition", "Assert")):
                _reset_all(settings, re.sub(r"^(Condition|Assert).*", r"Unit.\1", key))
            elif key not in DEPENDENCIES and "Limit" not in key:
                settings.pop(f"{section}.{key}", None)
    return settings


def _reset_all(settings: Settings, prefix: str) -> None:
    for key in list(settings):
        if key.startswith(prefix):
            del settings[key]


class UnitFiles:
    """The unit files of an image."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._paths: Dict[str, List[str]] = {}  # a name in the unit folders: its paths, the strongest first
        self._settings: Dict[str, Settings] = {}
        folders = {node.resolve(folder): folder for folder in reversed(systemd.UNIT_FOLDERS)}
        for folder in sorted(folders.values(), key=systemd.UNIT_FOLDERS.index):
            for path in node.glob(f"{folder}/*"):
                self._paths.setdefault(os.path.basename(path), []).append(path)

    def names(self) -> List[str]:
        """Return the names of the units that can be enabled."""
        return sorted(
            name for name in self._paths if name.endswith((".service", ".socket", ".timer", ".path", ".mount"))
        )

    def file_of(self, unit: str) -> Optional[str]:
        """Return the path of a unit's file, or of its template."""
        for path in self._paths.get(unit, []) + self._paths.get(systemd.template_of(unit), []):
            if self._is_unit_file(path):
                return path
        return None

    def _is_unit_file(self, path: str) -> bool:
        """Say whether systemd can load a path. It ignores a folder, and a link that dangles or loops."""
        try:
            return self.node.exists(path) and not os.path.isdir(self.node.real(path))
        except OSError as error:
            if error.errno == errno.ELOOP:
                return False
            raise

    def init_script(self, unit: str) -> Optional[str]:
        """Return the SysV script of which systemd can make a service, such as /etc/init.d/lnet."""
        stem, kind = os.path.splitext(unit)
        path = f"/etc/init.d/{stem}"
        if kind == ".service" and self.node.exists(path):
            return path
        return None

    def is_installed(self, unit: str) -> bool:
        """Say whether a unit has a file or a SysV script."""
        return bool(self.file_of(unit) or self.init_script(unit))

    def is_wanted_by_a_device(self, unit: str) -> bool:
        """Say whether a unit is enabled to start when a device appears."""
        for name in self._paths:
            if name.endswith(".device.wants"):
                links = self.linked_to(os.path.splitext(name)[0])
                if unit in map(os.path.basename, links):
                    return True
        return False

    def is_masked(self, unit: str) -> bool:
        """Say whether a unit's file is a link to /dev/null, or is empty."""
        path = self.file_of(unit)
        return path is not None and not self.node.read(path)

    def real_name(self, unit: str) -> str:
        """Return the name that an alias stands for: ssh.service for sshd.service."""
        path = self.file_of(unit)
        if path is None or "@" in unit:
            return unit
        name = os.path.basename(self.node.resolve(path))
        if name not in self._paths:  # a link to /dev/null, or to a file outside the unit folders
            return unit
        return name

    def paths(self, unit: str) -> List[str]:
        """Return a unit's file and its drop-ins, in the order in which they apply."""
        path = self.file_of(unit)
        if path is None or self.is_masked(unit):
            return []
        stem, kind = os.path.splitext(unit)
        names = [unit, systemd.template_of(unit)]
        for dash in reversed(list(re.finditer("-", stem))):
            names.append(stem[: dash.end()] + kind)  # nvidia-.service.d applies to nvidia-imex.service
        names.append(kind.lstrip("."))
        folders = []
        for name in names:
            folders += self._paths.get(f"{name}.d", [])
        return [path, *systemd.files_in_order(self.node, folders, "*.conf")]

    def settings(self, unit: str) -> Settings:
        """Return the settings of a unit, with its drop-ins applied."""
        if unit not in self._settings:
            self._settings[unit] = parse_settings(self.node, self.paths(unit))
        return self._settings[unit]

    def words(self, unit: str, key: str) -> List[str]:
        """Return the words of a setting that is a list, such as `Install.WantedBy`."""
        found = []
        for setting in self.settings(unit).get(key, []):
            found += setting.value.split()
        return found

    def linked_to(self, unit: str) -> List[str]:
        """Return the links that make a unit start others, such as multi-user.target.wants/slurmd.service."""
        links = []
        for ending in ("wants", "requires", "upholds"):
            for folder in self._paths.get(f"{unit}.{ending}", []):
                links += self.node.glob(f"{folder}/*")
        # systemd ignores a copy of a file here, and takes a link to /dev/null as "not wanted".
        return [link for link in links if self._is_enabling_link(link)]

    def _is_enabling_link(self, path: str) -> bool:
        folder, name = os.path.split(path)
        try:
            return self.node.resolve(path) not in (os.path.join(self.node.resolve(folder), name), "/dev/null")
        except OSError as error:
            if error.errno == errno.ELOOP:
                return False
            raise
