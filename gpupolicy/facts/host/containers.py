"""Docker, containerd and CDI."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from gpupolicy.model.facts import CdiSpec, Containers, Engine
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, need, then, unless_absent
from gpupolicy.model.snapshot import Snapshot

_DOCKER = "/etc/docker/daemon.json"
_ENGINES = {"docker": _DOCKER, "containerd": "/etc/containerd/config.toml"}
_DEFAULTS: dict[str, Any] = {"runtimes": {}, "present": [], "default": None, "options": []}


def parse(snapshot: Snapshot, runtimes: Mapping[str, Reading[tuple[str, ...]]]) -> Containers:
    engines = (attempt(_engine, snapshot, name, path, runtimes[name]) for name, path in _ENGINES.items())
    return Containers(
        engines=tuple(engine for engine in engines if engine is not None),
        cdi=(*_specs(snapshot, "/etc/cdi"), *_specs(snapshot, "/run/cdi")),
        has_hook=snapshot.extract("container hook"),
        has_char_links=then(snapshot.extract("device nodes"), _have_char_links),
    )


def _have_char_links(nodes: list[dict[str, Any]]) -> bool:
    return all(node["char_link"] for node in nodes if re.fullmatch(r"/dev/nvidia(?:ctl|\d+)", node["path"]))


def docker_unlimits_memlock(snapshot: Snapshot) -> Reading[bool]:
    return unless_absent(then(snapshot.extract(_DOCKER), lambda settings: settings["memlock"] == -1), False)


def _engine(snapshot: Snapshot, name: str, path: str, versions: Reading[tuple[str, ...]]) -> Engine | None:
    settings = snapshot.extract(path)
    if lacks(settings, Reason.ABSENT):
        if not need(versions):
            return None
        settings = _DEFAULTS
    settings = need(settings)
    default, options = settings["default"], " ".join(settings["options"])
    # Docker chooses the systemd driver by itself on cgroup v2.
    chooses = name == "docker" and not options and not snapshot.is_image
    return Engine(
        name=name,
        runtimes={
            binary: binary in settings["present"] for binary in settings["runtimes"].values() if "nvidia" in binary
        },
        default_runtime=default,
        default_is_defined=not default or "runc" in default or default in settings["runtimes"],
        systemd_cgroups=need(snapshot.extract("cgroup v2")) if chooses else "=systemd" in options,
        source=path,
    )


def _specs(snapshot: Snapshot, folder: str) -> list[Reading[CdiSpec]]:
    names = unless_absent(snapshot.names(folder), [])
    if isinstance(names, Unread):
        return [names]
    specs = (then(snapshot.extract(f"{folder}/{name}"), _spec, f"{folder}/{name}") for name in names)
    return [spec for spec in specs if spec is not None]


def _spec(found: dict[str, Any], source: str) -> CdiSpec | None:
    if not re.search(r"nvidia\.com|amd\.com|intel\.com|amazon\.com|google\.com", found["kind"]):
        return None
    versions = re.findall(r"/lib(?:cuda|nvidia-ml)\.so\.(\d+\.\d+(?:\.\d+)?)$", "\n".join(found["paths"]), re.MULTILINE)
    return CdiSpec(found["kind"], tuple(sorted(set(versions))), tuple(found["missing"]), source)
