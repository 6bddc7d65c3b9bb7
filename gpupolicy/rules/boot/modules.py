"""boot.modules: whether the out-of-tree modules in use, such as Lustre and OFED, will load after the next reboot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from gpupolicy.model.facts import BootEntry, Driver, InstalledKernel
from gpupolicy.model.reading import Unread, attempt, known, need
from gpupolicy.model.report import Result
from gpupolicy.model.site_stack import OutOfTreeModule
from gpupolicy.rules.base import rule
from gpupolicy.rules.boot.entry import LOADER_FILES, at_next_boot, installed_kernel
from gpupolicy.rules.context import Context, vendor_of_driver
from gpupolicy.rules.findings import Finding, fail, listing, missing, ok

# The subject of the finding about modules that the running kernel does not have on disk either.
FROM_ELSEWHERE = "modules from elsewhere"
_NAMES_SHOWN = 40
_OUT_OF_TREE = "the out-of-tree "


@rule(
    "boot.modules",
    title="The kernel that boots next has every out-of-tree module that is loaded now",
    why="Lustre, OFED, GPFS and other add-on modules are built for one kernel. After a kernel update without them, "
    "the node comes back without its file systems, or with the kernel's own network driver. The rule leaves the "
    "accelerators' driver to boot.driver. While it has a finding, neither a rollout nor "
    "`enforce --reboot` reboots the host.",
    fix="Before any reboot, install or build the modules for that kernel (`dkms autoinstall -k RELEASE`), "
    "or make the running kernel the default.",
    reads=f"/proc/modules and /sys/module/<name>/taint; {LOADER_FILES}; modules.dep and modinfo of that kernel",
    confirm="grep -l O /sys/module/*/taint; modinfo -k RELEASE -n MODULE",
    controls=("CM-2", "CM-6"),
    consults=("kernel.modules.require",),
    warning_only=True,
    since=2,
)
def modules(context: Context) -> Iterator[Finding]:
    """Look for each loaded out-of-tree module in the next kernel."""
    loaded = need(context.facts.boot.out_of_tree_modules)
    left_out = _left_to_others(context, loaded)
    names = [module.name for module in loaded if module.name not in left_out]
    if names:
        yield from at_next_boot(context, partial(_check_kernel, context, names))
    elif loaded:
        yield ok("the only out-of-tree modules are those of the accelerators' driver", source="/proc/modules")
    else:
        yield ok("no out-of-tree module is loaded", source="/proc/modules")


def _checked_drivers(context: Context) -> tuple[Driver, ...]:
    """Return the drivers that boot.driver checks on this host."""
    return known(attempt(lambda: context.drivers)) or ()


def _family(driver: Driver) -> tuple[str, ...]:
    """Return how the names of a driver's modules and of their add-ons start."""
    vendor = vendor_of_driver(driver)
    return (*vendor.modules, *vendor.other_modules)


def _left_to_others(context: Context, loaded: Sequence[OutOfTreeModule]) -> set[str]:
    """Return the modules that an operator loads or boot.driver checks, and those that only these modules use."""
    names: set[str] = set()
    for driver in _checked_drivers(context):
        for module in vendor_of_driver(driver).modules:
            names.update((module, f"{module}_uvm"))
    for driver in context.facts.drivers:
        if context.job.operator_owns(driver):
            names.update(module.name for module in loaded if module.name.startswith(_family(driver)))
    while True:
        helpers = {module.name for module in loaded if module.users and names.issuperset(module.users)}
        if helpers <= names:
            return names
        names |= helpers


def _reported_by_boot_driver(context: Context, name: str, kernel: InstalledKernel) -> bool:
    """Say whether boot.driver reports that the next kernel lacks a module, or lacks the driver that it belongs to."""
    for driver in _checked_drivers(context):
        if context.job.operator_owns(driver):
            continue
        if known(driver.module) in kernel.modules:
            if name in context.policy.kernel.modules.require:
                return True
        elif name.startswith(_family(driver)):
            return True
    return False


def _check_kernel(context: Context, names: Sequence[str], entry: BootEntry) -> Iterator[Finding]:
    running_release = need(context.facts.kernel.release)
    running = installed_kernel(context, running_release)
    kernel = installed_kernel(context, entry.release)
    lost = []
    from_elsewhere = []
    replaced = []
    misbuilt = []
    for name in names:
        if name in kernel.builtin:
            continue
        # If the running kernel was uninstalled, nothing shows where its modules came from.
        is_from_elsewhere = name not in running.modules and running_release in (known(context.facts.boot.images) or ())
        if name not in kernel.modules:
            if is_from_elsewhere:
                from_elsewhere.append(name)
            elif not _reported_by_boot_driver(context, name, kernel):
                lost.append(name)
        elif name in kernel.own_modules and name in running.modules - running.own_modules:
            replaced.append(name)
        elif entry.release != running_release and name not in kernel.own_modules:
            file = kernel.files[name]
            if isinstance(file, Unread):
                yield missing(file, name)
            elif file.built_for not in (None, entry.release):
                misbuilt.append(name)

    opening = f"the next boot is {entry.release}, which"
    source = f"/lib/modules/{entry.release}/modules.dep"
    if lost:
        yield fail(f"{opening} lacks {listing(lost)}", _all_of(lost), "none", source)
    if replaced:
        message = f"{opening} has only the kernel's own {listing(replaced)}"
        yield fail(message, _OUT_OF_TREE + _all_of(replaced), "the kernel's own", source)
    if misbuilt:
        message = f"{opening} has {listing(misbuilt)} only as built for another kernel"
        yield fail(message, f"{_all_of(misbuilt)} for {entry.release}", "built for another kernel", source)
    if from_elsewhere:
        yield _from_elsewhere(opening, from_elsewhere, source)
    if not (lost or replaced or misbuilt or from_elsewhere):
        present = [name for name in names if name in kernel.modules | kernel.builtin]
        if present:
            yield ok(f"{opening} has {listing(present)}", entry.release, source)
        else:
            yield ok("boot.driver checks every out-of-tree module that is loaded", source="/proc/modules")


def modules_named(result: Result) -> list[str]:
    """Return the modules that one of this rule's findings says the next kernel lacks."""
    if result.subject == FROM_ELSEWHERE:  # they are expected to come back
        return []
    names = (result.expected or "").removeprefix(_OUT_OF_TREE)
    return [item.split()[0] for item in names.split(", ") if item]


def _all_of(names: Sequence[str]) -> str:
    return listing(names, _NAMES_SHOWN)


def _from_elsewhere(opening: str, names: Sequence[str], source: str) -> Finding:
    return fail(
        f"{opening} lacks {listing(names)}; the running kernel has no such file either",
        "in /lib/modules",
        f"no {_all_of(names)}",
        source,
        subject=FROM_ELSEWHERE,
        fix="If a package was removed, install it again. If a container or a script loads these modules at every "
        "boot, make sure that it supports that kernel, and waive this finding.",
    )
