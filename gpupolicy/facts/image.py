"""The facts of an image that was not booted: its kernel and drivers are those that its first boot would load."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpupolicy.facts import drivers, first_boot, vendors
from gpupolicy.facts.devices import Bus
from gpupolicy.facts.vendors import Parser
from gpupolicy.knowledge import vendors as vendor_table
from gpupolicy.knowledge.vendors import Vendor
from gpupolicy.model.facts import Boot, Driver, Facts, Kernel, ModuleFile
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, known, lacks, then
from gpupolicy.model.snapshot import FIRST_BOOT_REVISION, Snapshot
from gpupolicy.model.version import is_version, version_key

_NO_DRIVER = Unread(Reason.NOT_INSTALLED, "", "the image holds no vendor's driver")


def as_it_would_boot(snapshot: Snapshot, bus: Bus, facts: Facts, expected: Sequence[Vendor]) -> Facts:
    """Return an image's facts, with the kernel and the drivers of its first boot.

    `expected` has the entries that the policy may be for. Without any, the image's packages and modules show them.
    """
    boot = _boot(facts.boot)
    kernel = replace(
        facts.kernel,
        release=_release(facts.boot, known(boot.images) or ()),
        args=then(boot.entry, lambda entry: entry.args),
    )
    facts = replace(facts, kernel=kernel, boot=boot, is_image=True)
    if snapshot.revision >= FIRST_BOOT_REVISION:
        facts = first_boot.predict(snapshot, facts)

    found = []
    for parser in _parsers_for(facts, expected):
        driver = _driver(parser, facts)
        if parser.enrich_driver:
            driver = parser.enrich_driver(snapshot, driver, bus, facts.packages)
        found.append(driver)
    return replace(facts, drivers=tuple(found), driver=drivers.main_driver(found, _NO_DRIVER))


def _boot(boot: Boot) -> Boot:
    """Allow for an empty /boot. It is often a partition of its own, which may not have been mounted."""
    if known(boot.images):
        return boot
    if not isinstance(boot.kernels, Unread):
        releases = [release for release in boot.kernels if is_version(release)]
        boot = replace(boot, images=tuple(sorted(releases, key=version_key, reverse=True)))
    if lacks(boot.entry, Reason.ABSENT):
        detail = "holds no kernel; if it is a partition, mount it too, or else give --kernel and --kernel-args"
        boot = replace(boot, entry=Unread(Reason.UNDETERMINED, "/boot", detail))
    return boot


def _release(boot: Boot, newest_first: Sequence[str]) -> Reading[str]:
    """Return the kernel that the boot loader chooses. If the image has no loader, return its newest kernel."""
    if not lacks(boot.entry, Reason.ABSENT):
        return then(boot.entry, lambda entry: entry.release)
    if newest_first:
        return newest_first[0]
    return Unread(Reason.ABSENT, "/boot", "holds no kernel")


def _parsers_for(facts: Facts, expected: Sequence[Vendor]) -> list[Parser]:
    """Return the parsers of the expected entries that the image has. If it has none, return the first one's."""
    present = _present(facts)
    if not expected:
        return present
    found = [parser for parser in present if parser.entry in expected]
    return found or [vendors.parser_of(expected[0])]


def _present(facts: Facts) -> list[Parser]:
    """Return the parsers of the entries whose packages or modules the image has, each once."""
    found = _with_packages(facts)
    modules = _indexed_modules(facts.boot)
    for parser in vendors.parsers():
        # A module that every stock kernel has says nothing about what the image is for.
        has_module = not parser.entry.in_stock_kernel and parser.entry.modules[0] in modules
        has_other_sign = parser.is_in_image is not None and parser.is_in_image(facts)
        if (has_module or has_other_sign) and parser not in found:
            found.append(parser)
    return found


def _with_packages(facts: Facts) -> list[Parser]:
    """Return the parsers of the entries whose packages the image has, in the order of the vendors.

    Among the entries of one vendor, a driver package says more than a user-space package, so its entry comes first.
    """
    installed = known(facts.packages) or {}

    def has_any(patterns: Sequence[str]) -> bool:
        return any(vendor_table.matches_any(package, patterns) for package in installed)

    with_driver = []
    with_user_space = []
    for parser in vendors.parsers():
        if has_any(parser.entry.packages.driver):
            with_driver.append(parser)
        elif has_any(parser.entry.packages.user_space):
            with_user_space.append(parser)
    names = vendor_table.names()
    return sorted(with_driver + with_user_space, key=lambda parser: names.index(parser.entry.name))


def _indexed_modules(boot: Boot) -> set[str]:
    """Return the modules that any of the installed kernels has."""
    modules: set[str] = set()
    kernels = known(boot.kernels) or {}
    for kernel in kernels.values():
        if not isinstance(kernel, Unread):
            modules |= kernel.modules
    return modules


def _driver(parser: Parser, facts: Facts) -> Driver:
    """Return what can be said about an image's driver in the same way for every vendor."""
    candidates = parser.entry.modules
    if parser.image_modules:
        candidates = parser.image_modules(known(facts.packages) or {})
    module, file = _first_on_disk(candidates, facts.kernel, facts.boot)

    source = f"/lib/modules/{known(facts.kernel.release)}"
    not_applicable = drivers.not_applicable(parser.entry.name)
    number: Reading[str]
    flavour: Reading[str]
    if file is None:
        number = flavour = Unread(Reason.NO_DRIVER, source, f"has no {module} module")
    elif isinstance(file, Unread):
        number = flavour = file
    else:
        flavour = file.flavour or not_applicable
        number = drivers.unversioned(source)
        if file.version:
            number = drivers.module_version(parser, file.version, file.path)
    return Driver(
        vendor=parser.entry.name,
        module=module,
        loaded=Unread(Reason.NEEDS_NODE, "", "it needs a running node"),
        version=number,
        flavour=flavour,
        release=not_applicable,
        on_disk=file,
        libraries=not_applicable,
        source=source,
    )


def _first_on_disk(modules: Sequence[str], kernel: Kernel, boot: Boot) -> tuple[str, Reading[ModuleFile | None]]:
    """Return the first of these modules that the kernel may have, and its file. If it has none, return the first."""
    for module in modules:
        file = attempt(drivers.on_disk, module, kernel, boot)
        if file is not None:
            return module, file
    return modules[0], None
