"""Every key of a policy. The JSON Schema and the key table in the docs are made from this."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from gpupolicy.knowledge import vendors
from gpupolicy.model import policy as model
from gpupolicy.model import units
from gpupolicy.model.errors import did_you_mean
from gpupolicy.model.facts import RUNTIMES
from gpupolicy.model.report import SEVERITIES
from gpupolicy.yamlschema import scalars as s
from gpupolicy.yamlschema.shapes import Many, Scalar, Section, Shape, Table, WordOr

_VENDOR = s.choice(*vendors.names())
_FLAVOUR = s.choice("open", "proprietary")
_ARGV = Many(s.WORD)


def _runtimes(shape: Shape) -> Section:
    return Section(dict, {name: (shape, f"The {name} version.") for name in RUNTIMES})


def _demands(require: tuple[Shape, str], forbid: tuple[Shape, str]) -> Section:
    keys = {"require": require, "forbid": forbid}
    return Section(
        model.Demands, {key: (Many(item, may_be_empty=True, adds=True), text) for key, (item, text) in keys.items()}
    )


def _expression(text: str) -> str:
    from gpupolicy.policy.expressions import validate

    validate(text)
    return text


def _check(**keys: Any) -> model.Check:
    return model.Check(assertion=keys.pop("assert", ""), **keys)


def _format_version(text: str) -> int:
    if text not in ("1", "1.0"):
        raise ValueError(f"this release reads version 1, not '{text}'")
    return 1


def rule_name(text: str, rule_ids: Collection[str]) -> str:
    if text not in rule_ids and not text.startswith(("site.", "smoke.")):
        raise ValueError(f"unknown rule '{text}'{did_you_mean(text, rule_ids)}")
    return text


FORMAT_VERSION = Scalar(_format_version, {"enum": [1, "1"]})
_MATCH = {
    "models": (Many(s.MODEL), "An accelerator is one of these models or PCI ids."),
    "vendors": (Many(_VENDOR), "An accelerator is from one of these vendors."),
    "groups": (Many(s.PATTERN), "The host is in one of these inventory groups."),
    "hosts": (Many(s.HOST_PATTERN), "The host's name fits one of these patterns, such as `gpu*` or `gpu[001-064]`."),
}
_PCIE = {
    "width": (s.LANES, "The fewest lanes on each device's path."),
    "generation": (s.GENERATION, "The lowest generation that each device's path must be able to run at."),
    "acs": (s.SWITCH, "Access Control Services on the bridges above accelerators and RDMA NICs."),
}
_XIDS = {
    "ignore": (Many(s.integer(1), may_be_empty=True), "Xid or SXid codes that are never a finding."),
    "fail": (Many(s.integer(1), may_be_empty=True), "Xid or SXid codes that always fail."),
}
_PARTITIONING = WordOr(
    Many(s.LAYOUT, s.join_layouts), Table(s.mig_profile, s.integer(0, 7), {"type": "string"}), s.layout_of
)
_GPUS = {
    "vendor": (_VENDOR, "nvidia, amd, intel, aws or google."),
    "model": (Many(s.MODEL), "Whole words of the model's name, or a PCI id such as `10de:2330`."),
    "count": (s.integer(0, 4096), "Physical accelerators. 0 allows a node without any."),
    "ignore": (Many(s.DEVICE, may_be_empty=True), "PCI addresses or ids to leave out, such as a display card's."),
    "bound_driver": (s.NAME, "The PCI driver that must hold the devices, if not the vendor's: `vfio-pci`."),
    "ecc": (s.SWITCH, "enabled or disabled."),
    "partitioning": (_PARTITIONING, "disabled, mig, a MIG layout such as `{1g.10gb: 7}`, or SPX, DPX, TPX, QPX, CPX."),
    "memory_partitioning": (s.choice("NPS1", "NPS2", "NPS4", "NPS8"), "AMD's memory mode: NPS1, NPS2, NPS4 or NPS8."),
    "persistence": (s.SWITCH, "NVIDIA's persistence mode: enabled or disabled."),
    "links": (s.integer(0, 1024), "The fewest active NVLinks, or xGMI peers, of each device."),
    "pcie": (Section(model.Pcie, _PCIE), "Demands on the PCIe paths."),
    "xids": (Section(model.Xids, _XIDS), "Overrides of the Xid table."),
}
_ROW = {
    "name": (s.TEXT, "What findings call the row."),
    "os": (Many(s.OS), "`ID` from os-release and a range of `VERSION_ID`: `ubuntu 24.04`, `rhel 9.*`."),
    "kernel": (s.versions(flavours=True), "The kernel release. A flavour is matched when given: `6.8.*-generic`."),
    "driver": (s.versions(), "The loaded module's version."),
    "driver_release": (s.versions(), "AMD's driver release, such as 30.10.1, from the packages."),
    "module": (Many(_FLAVOUR), "NVIDIA's module flavour: open or proprietary."),
    "firmware": (Many(s.FIRMWARE), "Allowed accelerator firmware (VBIOS) ids. Every device must have one of them."),
    "bios": (Many(s.FIRMWARE), "Allowed BIOS versions."),
    "nic_firmware": (Many(s.FIRMWARE), "Allowed firmware of every RDMA NIC."),
    "runtime": (_runtimes(s.versions()), f"A range for any of {', '.join(RUNTIMES)}."),
}
_GOLDEN = {
    "kernel": (s.exact_version(flavours=True), "One kernel release."),
    "driver": (s.exact_version(), "One driver version."),
    "driver_release": (s.exact_version(), "One AMD driver release."),
    "module": (_FLAVOUR, "open or proprietary."),
    "runtime": (_runtimes(s.exact_version()), "One version for any of the matrix's runtimes."),
}
_IOMMU = s.choice("off", "passthrough", "translated", aliases={"pt": "passthrough", "disabled": "off", "false": "off"})
_PAGES = Table(lambda text: units.page_name(units.page_kib(text)), s.integer(0), {"pattern": "^[0-9]+ ?[A-Za-z]*$"})
_KERNEL = {
    "iommu": (Many(_IOMMU), "The devices' effective mode: off, passthrough or translated."),
    "hugepages": (_PAGES, "Reserved pages by size: `{2M: 4096, 1G: 0}`."),
    "transparent_hugepages": (Many(s.choice("always", "madvise", "never")), "always, madvise or never."),
    "args": (
        _demands(
            (s.ARGUMENT, "Arguments that must be in effect."),
            (s.FORBIDDEN, "Arguments that must not be given. A bare name forbids any value."),
        ),
        "The kernel command line, now and at the next boot.",
    ),
    "sysctl": (
        Table(s.sysctl_name, s.SYSCTL_VALUE, {"type": "string"}),
        "Values in force: `{kernel.numa_balancing: 0}`.",
    ),
    "modules": (
        _demands((s.MODULE, "Modules that must be loaded."), (s.MODULE, "Modules that must not be loaded.")),
        "Kernel modules.",
    ),
}
_RDMA = {
    "ports": (s.integer(0, 4096), "The fewest active ports. With `rate`, only those at that rate or more count."),
    "rate": (s.RATE, "In Gb/s. Without `ports`, every active port must reach it."),
    "firmware": (Many(s.FIRMWARE), "Allowed firmware of every RDMA NIC."),
}
_POWER = {
    "cap": (s.CAP, "The highest limit allowed on a device: `500 W`, or `70%` of its default."),
    "node_budget": (s.WATTS, "The most that a node's limits may add up to: `4.2 kW`."),
    "rack_budget": (s.WATTS, "The same for the hosts that share a `rack` in the inventory."),
}
_PERMISSIONS = {
    "mode": (s.FILE_MODE, "The widest mode allowed, such as 0660."),
    "group": (s.NAME, "The owning group, by name or number."),
}
_SECURITY = {
    "secure_boot": (s.SWITCH, "enabled or disabled."),
    "device_permissions": (Section(model.DevicePermissions, _PERMISSIONS), "The accelerators' nodes in /dev."),
    "allow_services": (Many(s.NAME, may_be_empty=True), "Services that may be open: `[dcgm-exporter]`."),
    "requests": (
        s.SWITCH,
        "disabled keeps the probe from sending any request. A server that it finds is then unknown.",
    ),
    "allow_ssh_keys": (
        Many(s.FINGERPRINT),
        "The only keys that an image may authorise, as `ssh-keygen -l` prints them.",
    ),
}
_CHECK = {
    "id": (s.NAME, "Results are reported as `site.<id>`."),
    "each": (s.choice("host", "gpu"), "host (the default) or gpu."),
    "assert": (Scalar(_expression, {"type": ["string", "boolean"]}), "A Jinja2 expression over the facts."),
    "why": (s.PROSE, "Why it matters."),
    "fix": (s.PROSE, "What to do when it fails."),
    "severity": (s.choice(*SEVERITIES), "critical, high, medium (the default) or low."),
    "controls": (Many(s.CONTROL), "The NIST SP 800-53 controls that it is evidence towards. The default is CM-6."),
}
_SMOKE = {
    "id": (s.NAME, "Results are reported as `smoke.<id>`."),
    "run": (_ARGV, "The program and its arguments. No shell reads them."),
    "timeout": (s.TIME_LIMIT, "After this it is stopped, and fails. The default is 5m."),
}
_DRAIN_COMMANDS = {
    "drain": (_ARGV, "The command that drains `{host}`, and returns when it is empty."),
    "release": (_ARGV, "The command that releases `{host}`."),
}
_DRAIN = WordOr(
    s.choice("slurm", "kubernetes", "none"), Section(model.DrainCommands, _DRAIN_COMMANDS, ("drain", "release"))
)
ROLLOUT = {
    "canary": (s.integer(0), "Canaries for each hardware class. The default is 1."),
    "waves": (Many(s.HOSTS), "Each wave's size, in hosts or as a share. The last repeats. The default is 10%, 50%."),
    "max_unavailable": (s.HOSTS, "The most hosts out of service at once, in hosts or as a share. The default is 1."),
    "soak": (s.DURATION, "How long the canaries run jobs before they are audited again. The default is 0."),
    "pause": (s.SWITCH, "enabled stops after the canaries, until `rollout resume`."),
    "drain": (_DRAIN, "slurm, kubernetes, none, or `{drain: [argv], release: [argv]}`. The default is `scheduler`."),
    "evict": (s.choice("services", "all"), "The pods to evict: services (the default), or all, which ends jobs."),
    "daemons": (Many(s.TEXT, may_be_empty=True), "Processes that hold accelerators on an empty node, by name."),
    "drain_timeout": (s.TIME_LIMIT, "A host that is not empty by then is skipped. The default is 4h."),
    "reboot_timeout": (s.TIME_LIMIT, "A host that is not back by then has failed. The default is 30m."),
    "services_timeout": (s.TIME_LIMIT, "So has one whose services are not up this much later. The default is 10m."),
}


def policy_shape(rule_ids: Collection[str]) -> Section:
    level = s.choice("off", "warn", "fail", aliases={"false": "off"})
    rules = Table(
        lambda text: rule_name(text, rule_ids),
        level,
        {"anyOf": [{"enum": sorted(rule_ids)}, {"pattern": r"^(site|smoke)\."}]},
    )
    checks = Many(Section(_check, _CHECK, ("id",)), may_be_empty=True, key="id")
    smoke = Many(
        Section(lambda run=(), **keys: model.Smoke(run=run, **keys), _SMOKE, ("id",)), may_be_empty=True, key="id"
    )
    return Section(
        dict,
        {
            "version": (FORMAT_VERSION, "The format's version: 1, which is the default."),
            "name": (s.TEXT, "What reports call the policy. The default is the file's name."),
            "description": (s.PROSE, "Free text."),
            "extends": (
                Many(s.TEXT, may_be_empty=True),
                "Policies to build on: shipped names, or paths from this file.",
            ),
            "match": (Section(model.Match, _MATCH), "Which hosts the policy is for. Every key given must fit."),
            "gpus": (Section(model.Gpus, _GPUS), "The accelerators."),
            "matrix": (Many(Section(model.Row, _ROW)), "Supported combinations. A node must match one whole row."),
            "golden": (Section(model.Golden, _GOLDEN), "The versions that nodes should run. They must fit a row."),
            "kernel": (Section(model.KernelSettings, _KERNEL), "Kernel settings."),
            "rdma": (Section(model.Rdma, _RDMA), "InfiniBand, RoCE and EFA."),
            "power": (Section(model.PowerLimits, _POWER), "Power limits."),
            "security": (Section(model.Security, _SECURITY), "Security settings."),
            "scheduler": (
                Many(s.choice("slurm", "kubernetes")),
                "slurm or kubernetes: it must offer exactly the healthy devices.",
            ),
            "rules": (rules, "How a rule's findings count: `{driver.lifecycle: fail}`. off, warn or fail."),
            "checks": (checks, "The site's own rules."),
            "smoke": (smoke, "Test commands, which run on the node with `audit --smoke` and in a rollout."),
            "rollout": (
                Section(model.Rollout, ROLLOUT),
                "How `gpupolicy rollout` moves hosts to the policy.",
            ),
        },
    )


def json_schema(rule_ids: Collection[str]) -> dict[str, Any]:
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "gpupolicy policy, version 1"}
    return header | policy_shape(rule_ids).schema()
