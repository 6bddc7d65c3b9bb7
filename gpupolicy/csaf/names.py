"""The names by which NVIDIA's bulletins know products, platforms and optional parts."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpupolicy.knowledge.bulletins import DRIVER_COMPONENTS, NVIDIA_TOOLS

COMPONENTS = (*DRIVER_COMPONENTS, *NVIDIA_TOOLS)
# The kinds of product that are not in the table. The first two still show which driver branches exist.
DESKTOP = "desktop"
GAMING = "gaming"
OTHER = "other"

# Names are in lower case, and without the word NVIDIA.
_PRODUCTS = {
    "tesla": "driver",
    "guest driver": "vgpu_guest",
    "vgpu software (guest driver)": "vgpu_guest",
    "virtual gpu manager": "vgpu_manager",
    "vgpu software (virtual gpu manager)": "vgpu_manager",
    "container toolkit": "container_toolkit",
    "cuda toolkit": "cuda",
    "dcgm": "dcgm",
    "cloud gaming guest driver": GAMING,
    "cloud gaming virtual gpu manager": GAMING,
    "cloud gaming (guest driver)": GAMING,
    "cloud gaming (virtual gpu manager)": GAMING,
    "cloud gaming(virtual gpu manager)": GAMING,
    "dcgm exporter": OTHER,  # its versions are not those of DCGM
    "gpu operator": OTHER,
    "kubernetes device plugin": OTHER,
    "mig manager": OTHER,
    "nvjpeg": OTHER,
    "nvjpeg2000 library": OTHER,
    "nvtiff library": OTHER,
}
_DESKTOP_BRANDS = {"geforce", "nvs", "quadro", "rtx", "rtx pro", "studio"}

_LINUX_SYSTEMS = {
    "all",
    "linux",
    "linux x86_64",
    "red hat enterprise linux kvm",
    "red hat enterprise linux with kvm",
    "ubuntu",
}
_OTHER_SYSTEMS = re.compile(
    r"(?:microsoft )?(?:windows(?: server| \d+)?|azure local|azure stack hci)"
    r"|citrix hypervisor|xenserver|vmware vsphere|nutanix ahv"
)
# Linux, Linux(R580), Ubuntu(R580 vGPU 19), Linux(vGPU 19), Linux(R580 Gaming) or All(4.5)
_PLATFORM = re.compile(r"(?P<systems>[^()]+)(?:\((?P<detail>[^()]*)\))?")
_DETAIL = re.compile(
    r"(?:r(?P<branch>[1-9][0-9]{2}))? ?(?:vgpu(?: [0-9]{1,3})?|(?P<gaming>(?:cloud )?gaming))?"
    r"|(?P<series>[0-9]{1,4}(?:\.[0-9]{1,4})?)"
)

# What a title, or the name of an unknown product, may mention.
_MENTIONS = {
    r"display driver|gpu driver|\bvgpu\b|virtual gpu": DRIVER_COMPONENTS,
    r"container toolkit": ("container_toolkit",),
    r"cuda toolkit": ("cuda",),
    r"\bdcgm\b|data center gpu manager": ("dcgm",),
}

# The parts that a host may not have installed, each with the pattern that finds it in a description.
_OPTIONAL_PARTS = {
    "cuda": {
        "cuobjdump": r"cuobjdump",
        "nvdisasm": r"nvdisas?m",  # bulletin 5577 leaves out a letter
        "nvJPEG": r"nvjpeg",
        "Nsight Compute": r"nsight compute",
        "Nsight Systems": r"nsight systems",
        "Nsight Visual Studio": r"nsight visual studio",
    },
    "dcgm": {"DCGM Exporter": r"dcgm[ -]exporter"},
}


@dataclass(frozen=True)
class Platform:
    """Where a product runs."""

    is_linux: bool | None  # None: the name is not known
    branch: int | None = None  # of the driver
    series: str | None = None  # of a tool, such as 4.5
    is_gaming: bool = False


def simplified(text: str) -> str:
    """Return a text in lower case, with single spaces and without trademark signs."""
    return " ".join(re.sub("[®™]", "", text).lower().split())


def product_kind(name: str, platform: Platform) -> str | None:
    """Return the component that a product is, or DESKTOP, GAMING or OTHER. Return None if its name is not known."""
    name = simplified(name).replace("nvidia ", "")
    if {brand.strip() for brand in re.split("[,/]", name)} <= _DESKTOP_BRANDS:
        return DESKTOP
    kind = _PRODUCTS.get(name)
    if platform.is_gaming and kind in ("vgpu_guest", "vgpu_manager"):
        return GAMING
    return kind


def parse_platform(name: str) -> Platform:
    """Parse a platform such as `VMware vSphere, Ubuntu(R580 vGPU 19)` or `Windows and Linux`."""
    found = _PLATFORM.fullmatch(simplified(name))
    if not found:
        return Platform(is_linux=None)
    systems = {system.strip() for system in re.split(",| and ", found["systems"])}
    if all(_OTHER_SYSTEMS.fullmatch(system) for system in systems):
        return Platform(is_linux=False)
    detail = _DETAIL.fullmatch((found["detail"] or "").strip())
    if not detail:
        return Platform(is_linux=None)
    return Platform(
        is_linux=True if systems & _LINUX_SYSTEMS else None,
        branch=int(detail["branch"]) if detail["branch"] else None,
        series=detail["series"],
        is_gaming=bool(detail["gaming"]),
    )


def components_in(text: str) -> tuple[str, ...]:
    """Return the components that a title such as `NVIDIA CUDA Toolkit - May 2025` mentions."""
    text = simplified(text)
    mentioned: list[str] = []
    for pattern, components in _MENTIONS.items():
        if re.search(pattern, text):
            mentioned += components
    return tuple(mentioned)


def optional_part(component: str, description: str) -> str | None:
    """Return the optional part in which a description places its flaw, or None.

    Only the start counts, as in `... contains a vulnerability in cuobjdump, where`. The rest tells of the attack.
    """
    start = re.split(r"\bwhere\b|\. ", simplified(description), maxsplit=1)[0]
    parts = []
    for part, pattern in _OPTIONAL_PARTS.get(component, {}).items():
        if re.search(rf"\b{pattern}\b", start):
            parts.append(part)
    return " and ".join(parts) or None
