"""Reads the runtimes in containerd's configuration, and in the files that it imports."""

import os
from typing import Any, Dict, Iterator, List, Optional

from . import toml
from .node import Node, ReadError

CONFIG = "/etc/containerd/config.toml"
_MAX_FILES = 1000
_PLUGIN = "io.containerd.cri.v1.runtime"
_PLUGIN_BEFORE_VERSION_3 = ("cri", "io.containerd.grpc.v1.cri")


class Settings:
    """Each runtime's program and cgroup driver by its name, and the name of the default runtime."""

    def __init__(self) -> None:
        self.binaries: Dict[str, str] = {}
        self.systemd_cgroups: Dict[str, bool] = {}
        self.default: Optional[str] = None

    def update(self, table: toml.Table) -> None:
        """Take the values of the table `[plugins."io.containerd.cri.v1.runtime".containerd]`."""
        self.default = _get(table, "default_runtime_name", str, self.default)
        for name, runtime in _get(table, "runtimes", dict, {}).items():
            if not isinstance(runtime, dict):
                raise ReadError("malformed", "has a runtime that is not a table")
            options = _get(runtime, "options", dict, {})
            earlier_binary = self.binaries.get(name, "")
            self.binaries[name] = _get(options, "BinaryName", str, earlier_binary)
            earlier_cgroup = self.systemd_cgroups.get(name, False)
            self.systemd_cgroups[name] = _get(options, "SystemdCgroup", bool, earlier_cgroup)


def read(node: Node) -> Settings:
    """Return the settings of all files. A file that is imported later wins."""
    settings = Settings()
    for document in _documents(node):
        names = [_PLUGIN]
        if _get(document, "version", int, 1) < 3:
            names = [*_PLUGIN_BEFORE_VERSION_3, _PLUGIN]
        plugins = _get(document, "plugins", dict, {})
        for name in names:
            plugin = _get(plugins, name, dict, {})
            settings.update(_get(plugin, "containerd", dict, {}))
    return settings


def _documents(node: Node) -> Iterator[toml.Table]:
    """Yield the main file, then its imports, then theirs. Each is read once."""
    paths = [CONFIG]
    for path in paths:  # the list grows
        document = _load(node, path)
        yield document
        for imported in _imports(node, path, document):
            if imported not in paths:
                paths.append(imported)
        if len(paths) > _MAX_FILES:
            raise ReadError("truncated", f"imports more than {_MAX_FILES} files")


def _load(node: Node, path: str) -> toml.Table:
    text = node.read(path, encoding="utf-8-sig")
    try:
        return toml.loads(text)
    except ReadError as error:
        if path == CONFIG:
            raise
        raise ReadError(error.reason, f"imports {path}, which {error}") from None


def _imports(node: Node, path: str, document: toml.Table) -> List[str]:
    """Return the files that a line such as `imports = ["conf.d/*.toml"]` names."""
    paths = []
    for name in _get(document, "imports", list, []):
        pattern = os.path.normpath(os.path.join(os.path.dirname(path), name))
        matches = [pattern]
        if "*" in pattern:
            matches = node.glob(pattern)
        for match in matches:
            if not node.exists(match):
                raise ReadError("malformed", f"imports {match}, which does not exist")
            paths.append(match)
    return paths


def _get(table: toml.Table, key: str, expected_type: type, default: Any) -> Any:
    """Look up a key as containerd does: in upper or lower case, and only with the right type."""
    values = [value for name, value in table.items() if name.lower() == key.lower()]
    if not values:
        return default
    if len(values) > 1 or not isinstance(values[0], expected_type):
        raise ReadError("malformed", f"gives {key} twice, or as the wrong type of value")
    return values[0]
