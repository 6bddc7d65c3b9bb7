"""A first policy, written from a node's facts. A key is there only if it was read, and is the same on every device."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gpupolicy.model.facts import Facts
from gpupolicy.model.reading import known, then
from gpupolicy.model.version import Version, is_version

Line = tuple[str, Any, str]  # the key, its value or None, and a comment
_FIRMWARE = re.compile(r"\w[\w .:/()+\[\]-]*", re.ASCII)


def _shared(values: Iterable[Any]) -> Any:
    distinct = set(map(known, values))
    return distinct.pop() if len(distinct) == 1 else None


def _switch(value: bool | None) -> str | None:
    return None if value is None else "enabled" if value else "disabled"


def _ids(values: Iterable[Any]) -> list[str] | None:
    found: list[Any] = list(map(known, values))
    return sorted(set(found)) if found and all(text and _FIRMWARE.fullmatch(text) for text in found) else None


def _number(text: str | None) -> str | None:
    """Without a distribution's suffix, which a policy may not name."""
    if not text or not is_version(text):
        return None
    return text if Version.parse(text).prerelease else re.split(r"[^\d.]", text.lstrip("vV"))[0].rstrip(".")


def _yaml(value: Any) -> str:
    """All text is quoted, except plain words: it comes from the node."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, str) and re.fullmatch(r"(?!null$)[a-z]+", value) else json.dumps(value)


def _section(title: str, lines: Sequence[Line], first_indent: str = "  ") -> Iterator[str]:
    kept = [(key, value, comment) for key, value, comment in lines if value not in (None, [], {})]
    yield from ["", title] * bool(kept)
    for number, (key, value, comment) in enumerate(kept):
        text = f"{' ' * len(first_indent) if number else first_indent}{key}: {_yaml(value)}"
        yield f"{text:<38} # {comment}" if comment else text


def _gpus(facts: Facts) -> list[Line]:
    gpus = facts.gpus
    mode, profiles = _shared(g.partitioning.mode for g in gpus), _shared(g.partitioning.profiles for g in gpus)
    names = [known(gpu.model) for gpu in gpus]
    by_name = all(name and re.fullmatch(r"[A-Za-z0-9][\w /()\[\].+-]*", name, re.ASCII) for name in names)
    models = sorted({name or "" for name in names} if by_name else {(gpu.pci_id or "")[:9] for gpu in gpus})
    passthrough = _shared(gpu.bound_driver for gpu in gpus) == "vfio-pci"
    return [
        ("vendor", facts.driver.vendor or None if len(facts.drivers) == 1 else None, ""),
        ("model", models if all(models) else None, ""),
        ("count", None if facts.is_image else max(len(gpus), facts.driver.claimed_devices or 0), ""),
        ("bound_driver", "vfio-pci" if passthrough else None, ""),
        ("ecc", _switch(_shared(gpu.ecc.enabled for gpu in gpus)), ""),
        ("partitioning", dict(Counter(profiles)) if mode == "mig" and profiles else mode, ""),
        ("memory_partitioning", _shared(gpu.partitioning.memory_mode for gpu in gpus), ""),
        ("persistence", _switch(_shared(gpu.persistence for gpu in gpus)), ""),
        (
            "links",
            _shared(then(gpu.links, lambda links: links.active) for gpu in gpus) or None,
            "active, on each device",
        ),
    ]


def _row(facts: Facts) -> list[Line]:
    driver, release = facts.driver, known(facts.kernel.release)
    system = (known(facts.os.id), _number(known(facts.os.version)))
    runtimes = {name: [_number(text) for text in known(found) or ()] for name, found in facts.runtime.items()}
    series = release and "{}.{}.*".format(*Version.parse(release).key)
    return [
        (
            "os",
            " ".join(map(str, system))
            if all(system) and re.fullmatch(r"[a-z][a-z_-]*[a-z]", system[0] or "")
            else None,
            "",
        ),
        ("kernel", series, f"it runs {release}"),
        ("driver", _number(known(driver.version)), 'exact; a range such as ">=580.65, <581" allows updates'),
        ("driver_release", known(driver.release), ""),
        ("module", known(driver.flavour), ""),
        ("firmware", _ids(gpu.firmware for gpu in facts.gpus), "add each build that you allow"),
        (
            "runtime",
            {name: found[0] if len(found) == 1 else found for name, found in runtimes.items() if found and all(found)},
            "",
        ),
    ]


def draft(facts: Facts, name: str) -> str:
    gpus = facts.gpus
    pages = {size: known(count) for size, count in (known(facts.kernel.hugepages) or {}).items() if known(count)}
    iommu = _shared(gpu.placement.iommu for gpu in gpus)
    ports = [port for nic in known(facts.nics) or () for port in known(nic.ports) or () if port.active is True]
    rate = max((known(port.rate_gbps) or 0 for port in ports), default=0)
    limit, default = _shared(gpu.power.limit_w for gpu in gpus), _shared(gpu.power.default_w for gpu in gpus)
    kernel: list[Line] = [
        ("iommu", iommu if iommu in ("off", "passthrough", "translated") else None, ""),
        ("hugepages", pages, ""),
    ]
    rdma: list[Line] = [
        ("ports", sum(port.rate_gbps == rate for port in ports), "the fewest that must be active at this rate"),
        ("rate", f"{rate:g} Gb/s", ""),
    ]
    lines = [
        "# Written by `gpupolicy init` from one node. Read it, and loosen what may differ between nodes.",
        "version: 1",
        f"name: {_yaml(name)}",
        *_section("gpus:", _gpus(facts)),
        *_section("matrix:                                # a node must match one whole row", _row(facts), "  - "),
        *_section("kernel:", kernel),
        *_section("rdma:", rdma if rate else []),
        *_section(
            "power:",
            [
                (
                    "cap",
                    f"{limit:g} W" if limit and limit >= 10 and limit != default else None,
                    "the highest limit allowed",
                )
            ],
        ),
    ]
    return "\n".join(lines) + "\n"
