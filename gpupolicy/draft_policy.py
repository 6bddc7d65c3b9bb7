"""Writes a first policy from a node's facts, for `gpupolicy init`.

A key is written only if its value was read, and is the same on every device.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reading, known
from gpupolicy.model.units import LOWEST_WATTS
from gpupolicy.model.version import Version, is_version
from gpupolicy.policy.values import FIRMWARE_PATTERN, IOMMU_MODE
from gpupolicy.yamlschema.scalars import spell_switch

_COMMENT_COLUMN = 38
# What can be written for the key `model`, such as "NVIDIA A100-SXM4-80GB".
_MODEL_NAME = re.compile(r"[A-Za-z0-9][\w /()\[\].+-]*", re.ASCII)


class _Entry(NamedTuple):
    """One line of the policy. An entry whose value is None or empty is left out."""

    key: str
    value: Any
    comment: str = ""


def draft(facts: Facts, name: str) -> str:
    """Return the text of a policy that this node meets."""
    matrix_title = _with_comment("matrix:", "a node must match one whole row")
    lines = [
        "# Written by `gpupolicy init` from one node. Read it, and loosen what may differ between nodes.",
        "version: 1",
        f"name: {_as_yaml(name)}",
    ]
    lines += _section("gpus:", _gpu_entries(facts))
    lines += _section(matrix_title, _row_entries(facts), is_list_item=True)
    lines += _section("kernel:", _kernel_entries(facts))
    lines += _section("rdma:", _rdma_entries(facts))
    lines += _section("power:", _power_entries(facts.gpus))
    return "\n".join(lines) + "\n"


def _section(title: str, entries: Sequence[_Entry], is_list_item: bool = False) -> list[str]:
    """Return an empty line, the title and the entries that have a value, or nothing if none has."""
    entries = [entry for entry in entries if entry.value not in (None, [], {})]
    if not entries:
        return []
    lines = ["", title]
    indent = "  - " if is_list_item else "  "
    for entry in entries:
        lines.append(_with_comment(f"{indent}{entry.key}: {_as_yaml(entry.value)}", entry.comment))
        indent = " " * len(indent)
    return lines


def _with_comment(text: str, comment: str) -> str:
    if not comment:
        return text
    return f"{text:<{_COMMENT_COLUMN}} # {comment}"


def _as_yaml(value: Any) -> str:
    """Return a value in YAML's flow style. Text comes from the node, so all but plain words is quoted."""
    if isinstance(value, list):
        items = ", ".join(_as_yaml(item) for item in value)
        return f"[{items}]"
    if isinstance(value, dict):
        pairs = ", ".join(f"{key}: {_as_yaml(item)}" for key, item in value.items())
        return "{" + pairs + "}"
    if isinstance(value, str) and re.fullmatch("[a-z]+", value) and value != "null":
        return value
    return json.dumps(value)


def _shared(readings: Iterable[Any]) -> Any:
    """Return the value that all the readings have, or None if they differ or one is unread."""
    distinct = {known(reading) for reading in readings}
    if len(distinct) != 1:
        return None
    return distinct.pop()


def _shared_switch(readings: Iterable[Any]) -> str | None:
    is_on = _shared(readings)
    if is_on is None:
        return None
    return spell_switch(is_on)


def _gpu_entries(facts: Facts) -> list[_Entry]:
    gpus = facts.gpus
    vendor = None
    if len(facts.drivers) == 1:
        vendor = facts.driver.vendor or None
    count = None
    if not facts.is_image:
        count = max(len(gpus), facts.driver.claimed_devices or 0)
    bound_driver = None
    if _shared(gpu.bound_driver for gpu in gpus) == "vfio-pci":
        bound_driver = "vfio-pci"
    return [
        _Entry("vendor", vendor),
        _Entry("model", _models(gpus)),
        _Entry("count", count),
        _Entry("bound_driver", bound_driver),
        _Entry("ecc", _shared_switch(gpu.ecc.enabled for gpu in gpus)),
        _Entry("partitioning", _partitioning(gpus)),
        _Entry("memory_partitioning", _shared(gpu.partitioning.memory_mode for gpu in gpus)),
        _Entry("persistence", _shared_switch(gpu.persistence for gpu in gpus)),
        _Entry("links", _shared(_active_links(gpu) for gpu in gpus) or None, "active, on each device"),
    ]


def _models(gpus: Sequence[Gpu]) -> list[str] | None:
    """Return the devices' names, or their PCI ids if a name is unread or cannot be written."""
    names = {known(gpu.model) or "" for gpu in gpus}
    if all(_MODEL_NAME.fullmatch(name) for name in names):
        return sorted(names)
    pci_ids = set()
    for gpu in gpus:
        if not gpu.pci_id:
            return None
        pci_ids.add(gpu.pci_id[:9])  # without the subsystem
    return sorted(pci_ids)


def _partitioning(gpus: Sequence[Gpu]) -> Any:
    """Return the MIG layout, such as `{1g.10gb: 7}`, or else the mode."""
    mode = _shared(gpu.partitioning.mode for gpu in gpus)
    profiles = _shared(gpu.partitioning.profiles for gpu in gpus)
    if mode == "mig" and profiles:
        return dict(Counter(profiles))
    return mode


def _active_links(gpu: Gpu) -> Reading[int] | None:
    links = known(gpu.links)
    if links is None:
        return None
    return links.active


def _row_entries(facts: Facts) -> list[_Entry]:
    driver = facts.driver
    release = known(facts.kernel.release)
    series = None
    if release:
        major, minor = Version.parse(release).key[:2]
        series = f"{major}.{minor}.*"
    return [
        _Entry("os", _operating_system(facts)),
        _Entry("kernel", series, f"it runs {release}"),
        _Entry(
            "driver", _bare_version(known(driver.version)), 'exact; a range such as ">=580.65, <581" allows updates'
        ),
        _Entry("driver_release", known(driver.release)),
        _Entry("module", known(driver.flavour)),
        _Entry("firmware", _firmware(facts.gpus), "add each build that you allow"),
        _Entry("runtime", _runtimes(facts)),
    ]


def _bare_version(text: str | None) -> str | None:
    """Return a version without a distribution's suffix, which a policy may not name. A pre-release stays whole."""
    if not text or not is_version(text):
        return None
    if Version.parse(text).prerelease:
        return text
    numbers = re.split(r"[^\d.]", text.lstrip("vV"))[0]
    return numbers.rstrip(".")


def _operating_system(facts: Facts) -> str | None:
    name = known(facts.os.id)
    version = _bare_version(known(facts.os.version))
    if name and version and re.fullmatch(r"[a-z][a-z_-]*[a-z]", name):
        return f"{name} {version}"
    return None


def _firmware(gpus: Sequence[Gpu]) -> list[str] | None:
    """Return the devices' firmware ids, or None if one is unread or cannot be written."""
    ids = set()
    for gpu in gpus:
        firmware = known(gpu.firmware)
        if not firmware or not re.fullmatch(FIRMWARE_PATTERN, firmware, re.ASCII):
            return None
        ids.add(firmware)
    return sorted(ids)


def _runtimes(facts: Facts) -> dict[str, Any]:
    """Return each installed runtime's version, or its list of versions if it has several."""
    runtimes: dict[str, Any] = {}
    for name, installed in facts.runtime.items():
        versions = [_bare_version(text) for text in known(installed) or ()]
        if not versions or not all(versions):
            continue
        if len(versions) == 1:
            runtimes[name] = versions[0]
        else:
            runtimes[name] = versions
    return runtimes


def _kernel_entries(facts: Facts) -> list[_Entry]:
    iommu = _shared(gpu.placement.iommu for gpu in facts.gpus)
    if iommu not in IOMMU_MODE.choices:
        iommu = None
    reserved = {}
    for size, count in (known(facts.kernel.hugepages) or {}).items():
        if known(count):
            reserved[size] = count
    return [_Entry("iommu", iommu), _Entry("hugepages", reserved)]


def _rdma_entries(facts: Facts) -> list[_Entry]:
    """Return the highest rate of an active port, and the number of active ports at that rate."""
    rates = []
    for nic in known(facts.nics) or ():
        for port in known(nic.ports) or ():
            if port.active is True:
                rates.append(known(port.rate_gbps) or 0)
    highest = max(rates, default=0)
    if not highest:
        return []
    return [
        _Entry("ports", rates.count(highest), "the fewest that must be active at this rate"),
        _Entry("rate", f"{highest:g} Gb/s"),
    ]


def _power_entries(gpus: Sequence[Gpu]) -> list[_Entry]:
    """Return a cap if someone has set a limit that is not the devices' default."""
    limit_w = _shared(gpu.power.limit_w for gpu in gpus)
    default_w = _shared(gpu.power.default_w for gpu in gpus)
    if not limit_w or limit_w < LOWEST_WATTS or limit_w == default_w:
        return []
    return [_Entry("cap", f"{limit_w:g} W", "the highest limit allowed")]
