"""Works out from an image's files what its first boot would do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpupolicy.facts.first_boot import build, hugepages, iommu, provisioner, sysctl
from gpupolicy.model import evidence, kernel_args
from gpupolicy.model.facts import Facts
from gpupolicy.model.first_boot import FirstBoot, ModuleLoaders, MountAtBoot, Setting, UnitAtBoot
from gpupolicy.model.reading import Reason, Unread, attempt, known, lacks, need, then
from gpupolicy.model.snapshot import Snapshot

_NO_ARGUMENTS = Unread(Reason.NEEDS_NODE, "", "the kernel's arguments are not known; give them with --kernel-args")


def predict(snapshot: Snapshot, facts: Facts) -> Facts:
    """Return an image's facts with its first boot, and with the kernel and the arguments that the user gave."""
    given = need(snapshot.extract(evidence.GIVEN_BOOT))
    is_provisioned = given["release"] is not None or given["arguments"] is not None
    arguments_source = known(then(facts.boot.entry, lambda entry: entry.source)) or "/boot"
    if is_provisioned:
        facts = provisioner.with_given_boot(snapshot, facts, given)
        arguments_source = provisioner.ARGUMENTS_OPTION
    return replace(facts, first_boot=_first_boot(snapshot, facts, arguments_source, is_provisioned))


def _first_boot(snapshot: Snapshot, facts: Facts, arguments_source: str, is_provisioned: bool) -> FirstBoot:
    arguments = facts.kernel.args
    if lacks(arguments, Reason.ABSENT, Reason.UNDETERMINED):
        arguments = _NO_ARGUMENTS
    given = known(arguments) or ()
    kernel_build = attempt(build.parse, snapshot, facts.kernel.release)
    sysctls = attempt(sysctl.values, snapshot, given, arguments_source)
    nr_hugepages = then(sysctls, lambda values: values.get("vm.nr_hugepages"))
    starts = snapshot.extract(evidence.WHAT_STARTS)
    if isinstance(arguments, Unread) and arguments is not _NO_ARGUMENTS:
        starts = arguments  # the boot loader's files could not be read, and an argument can mask any unit
    return FirstBoot(
        arguments=arguments,
        arguments_source=arguments_source,
        is_provisioned=is_provisioned,
        iommu=attempt(iommu.modes, arguments, kernel_build),
        hugepages=attempt(hugepages.reserved, arguments, arguments_source, kernel_build, nr_hugepages),
        transparent_hugepages=attempt(hugepages.transparent, arguments, arguments_source, kernel_build),
        sysctl=sysctls,
        listed_modules=attempt(_listed_modules, snapshot, given, arguments_source),
        module_loaders=then(facts.kernel.release, _module_loaders, snapshot),
        units=then(starts, _units, given, arguments_source),
        mounts=then(starts, _mounts),
        mentions=then(starts, lambda found: found["mentions"]),
    )


def _listed_modules(snapshot: Snapshot, arguments: Sequence[str], source: str) -> dict[str, str]:
    listed = dict(need(snapshot.extract(evidence.LISTED_MODULES)))
    for argument in ("modules_load", "rd.modules_load", "rd.driver.pre", "rd.driver.post"):
        for name in kernel_args.modules_named(arguments, argument):
            listed.setdefault(name, source)
    return listed


def _module_loaders(release: str, snapshot: Snapshot) -> dict[str, ModuleLoaders]:
    found = need(snapshot.extract(evidence.module_loaders(release)))
    loaders = {}
    for name, entry in found.items():
        loaders[name] = ModuleLoaders(
            users=tuple(entry["users"]),
            needs=tuple(entry["needs"]),
            lacks=tuple(entry["lacks"]),
            on_request=entry["on_request"],
            accelerators=tuple(entry["accelerators"]),
        )
    return loaders


def _units(found: evidence.WhatStarts, arguments: Sequence[str], source: str) -> dict[str, UnitAtBoot]:
    """Return the units, with what the arguments `systemd.mask=` and `systemd.wants=` do to them."""
    masked = kernel_args.values(arguments, "systemd.mask")
    wanted = kernel_args.values(arguments, "systemd.wants")
    units = {}
    for name, entry in found["units"].items():
        unit = UnitAtBoot(entry["state"], entry["source"], entry.get("obstacle"))
        if entry.get("memlock"):
            value, path = entry["memlock"]
            unit = replace(unit, memlock=Setting(value, path))
        spellings = {name, name.removesuffix(".service")}
        if spellings.intersection(masked):
            unit = replace(unit, state="masked", source=source)
        elif spellings.intersection(wanted) and unit.state in ("disabled", "on-demand"):
            unit = replace(unit, state="starts", source=source)
        units[name] = unit
    return units


def _mounts(found: evidence.WhatStarts) -> dict[str, MountAtBoot]:
    return {path: MountAtBoot(item["state"], item["type"], item["source"]) for path, item in found["mounts"].items()}
