"""Packages, and the version of each runtime."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from gpupolicy.facts.values import every, json_document, malformed, search, version
from gpupolicy.model.facts import RUNTIMES, Selection
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, need, then, unless_absent
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.version import is_version, upstream, version_key

Versions = tuple[str, ...]
_PACKAGES = {
    "cuda": r"cuda-toolkit-\d+-\d+|cuda-cudart-\d+-\d+|nvidia-cuda-toolkit",
    "rocm": r"rocm-core(?:[\d.]+)?|amdrocm(?:-core(?:-sdk)?)?(?:[\d.]+)?",
    "level_zero": r"libze1|level-zero|oneapi-level-zero",
    "neuron": r"aws-neuronx-runtime-lib",
    "nccl": r"libnccl2?",
    "dcgm": r"datacenter-gpu-manager(?:-\d+-core|-\d+-cuda\d+)?",
    "container_toolkit": r"nvidia-container-toolkit(?:-base)?|libnvidia-container1",
    "containerd": r"containerd(?:\.io)?|moby-containerd",
    "docker": r"docker(?:-ce|\.io)?|moby-engine",
}
_TOOLS = {"container_toolkit": "nvidia-ctk", "containerd": "containerd", "docker": "dockerd"}


def packages(snapshot: Snapshot) -> Reading[Mapping[str, str]]:
    """Upstream versions. Of a package that rpm has twice, such as the kernel, the newest."""

    def newest_last(pair: tuple[str, str]) -> tuple[int, ...]:
        return version_key(pair[1]) if is_version(pair[1]) else ()

    installed = then(snapshot.extract("packages"), lambda found: [(n, upstream(v)) for n, v in found["installed"]])
    return then(
        installed, lambda pairs: Selection(dict(sorted(pairs, key=newest_last)), snapshot.extract("packages")["asked"])
    )


def runtimes(snapshot: Snapshot, installed: Reading[Mapping[str, str]]) -> dict[str, Reading[Versions]]:
    return {name: attempt(_runtime, snapshot, installed, name) for name in RUNTIMES}


def _runtime(snapshot: Snapshot, installed: Reading[Mapping[str, str]], name: str) -> Reading[Versions]:
    """What a job would use comes before what is packaged, since installers and operators bypass the packages."""
    if snapshot.is_capture:
        found = _packaged(installed, name) if name in _PACKAGES else ()
        if not found:
            return Unread(Reason.NOT_IN_SOURCE, "", "the saved file does not show what was installed without a package")
        return _distinct(found, name)
    found = _IN_USE[name](snapshot) if name in _IN_USE else ()
    if name in _TOOLS:  # an operator's toolkit and the host's can both be in use
        command = f"{_TOOLS[name]} --version"
        said = search(snapshot.stdout(command), r"\sv?(\d+\.\d+\.\d+(?:[-~](?:rc|beta|alpha)[.\d]*)?)", command)
        packaged = attempt(_packaged, installed, name)
        # libnvidia-container can lag behind nvidia-ctk, so both count. A failing tool matters only without a package.
        if isinstance(said, str):
            found += (said, *(packaged if isinstance(packaged, tuple) else need(unless_absent(packaged, ()))))
        else:
            found += need(packaged) or tuple(filter(None, [need(unless_absent(said, None))]))
    elif not found and name in _PACKAGES:
        found = _packaged(installed, name)
    return _distinct(found, name)


def _distinct(found: Versions, name: str) -> Versions:
    """Returns each version once, oldest first."""
    checked = need(every(version(text, name) for text in found))
    return tuple(sorted({version_key(text): text for text in checked}.values(), key=version_key))


def _packaged(installed: Reading[Mapping[str, str]], name: str) -> Versions:
    found = {package: text for package, text in need(installed).items() if re.fullmatch(_PACKAGES[name], package)}
    if name == "cuda":  # a component's third number is its own build, not the toolkit's update
        toolkits = [text for package, text in found.items() if package.startswith("cuda-toolkit")]
        return tuple(toolkits or (".".join(text.split(".")[:2]) for text in found.values()))
    return tuple(".".join(text.split(".")[:3]) if name == "rocm" else text for text in found.values())


def _cuda(snapshot: Snapshot) -> Versions:
    path = "/usr/local/cuda/version.json"
    document = json_document(snapshot.text(path), path)
    if not lacks(document, Reason.ABSENT):
        try:
            return (str(need(document)["cuda"]["version"]),)
        except (KeyError, TypeError):
            return (need(malformed(path, "it: there is no cuda.version")),)
    path = "/usr/local/cuda/version.txt"
    number = unless_absent(search(snapshot.text(path), r"CUDA Version (\S+)", path), None)
    folder = need(unless_absent(snapshot.link("/usr/local/cuda"), ""))
    return tuple(filter(None, [need(number)])) or tuple(re.findall(r"/cuda-(\d+\.\d+)$", folder))


def _rocm(snapshot: Snapshot) -> Versions:
    for path in ("/opt/rocm/.info/version", "/opt/rocm/core/.info/version"):
        if number := need(unless_absent(search(snapshot.text(path), r"\A(\d+\.\d+\.\d+)", path), None)):
            return (number,)
    return ()


def _libtpu(snapshot: Snapshot) -> Versions:
    return tuple(re.sub(r".*-([^-]+)\.dist-info", r"\1", path) for path in need(snapshot.extract("libtpu")))


def _operator_toolkit(snapshot: Snapshot) -> Versions:
    names = need(unless_absent(snapshot.names("/usr/local/nvidia/toolkit"), []))
    return tuple(name.partition(".so.")[2] for name in names)


_IN_USE: dict[str, Callable[[Snapshot], Versions]] = {
    "cuda": _cuda,
    "rocm": _rocm,
    "libtpu": _libtpu,
    "container_toolkit": _operator_toolkit,
}
