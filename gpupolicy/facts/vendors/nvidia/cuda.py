"""The versions of CUDA and of NVIDIA's container toolkit."""

from __future__ import annotations

import re

from gpupolicy.facts.values import json_document, malformed, search
from gpupolicy.facts.vendors import Packages, Runtime, Versions
from gpupolicy.model.reading import MissingError, Reason, lacks, need, unless_absent
from gpupolicy.model.snapshot import Snapshot

_CUDA = "/usr/local/cuda"
_OPERATOR_TOOLKIT = "/usr/local/nvidia/toolkit"


def runtimes() -> dict[str, Runtime]:
    """Return how to find the versions of CUDA and of the container toolkit."""
    return {
        "cuda": Runtime(in_use=_cuda_in_use, from_packages=_cuda_of_packages),
        "container_toolkit": Runtime(in_use=_toolkit_of_the_operator, tool="nvidia-ctk"),
    }


def _cuda_in_use(snapshot: Snapshot) -> Versions:
    """Return the version of /usr/local/cuda, from the first of three places that has it.

    version.json   {"cuda": {"name": "CUDA SDK", "version": "13.0.1"}}
    version.txt    CUDA Version 10.2.89
    the link       /usr/local/cuda-12.4
    """
    path = f"{_CUDA}/version.json"
    document = json_document(snapshot.text(path), path)
    if not lacks(document, Reason.ABSENT):
        try:
            return (str(need(document)["cuda"]["version"]),)
        except (KeyError, TypeError):
            raise MissingError(malformed(path, "it: there is no cuda.version")) from None

    target = need(unless_absent(snapshot.link(_CUDA), ""))
    path = f"{_CUDA}/version.txt"
    number = search(snapshot.text(path), r"CUDA Version (\S+)", path)
    if not lacks(number, Reason.ABSENT):
        return (need(number),)
    return tuple(re.findall(r"/cuda-(\d+\.\d+)$", target))


def _cuda_of_packages(packages: Packages) -> Versions:
    """Return the versions of the toolkit's packages, or else the first two numbers of its components' versions.

    A component's third number is its own build, and not the toolkit's update.
    """
    toolkits = tuple(text for name, text in packages.items() if name.startswith("cuda-toolkit"))
    if toolkits:
        return toolkits
    return tuple(".".join(text.split(".")[:2]) for text in packages.values())


def _toolkit_of_the_operator(snapshot: Snapshot) -> Versions:
    """Return the versions that the GPU Operator installed, from names such as `libnvidia-container.so.1.17.8`."""
    names = need(unless_absent(snapshot.names(_OPERATOR_TOOLKIT), []))
    return tuple(name.partition(".so.")[2] for name in names)
