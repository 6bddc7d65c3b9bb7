"""boot.kernel_args and boot.matrix: whether the node will meet its policy after its next reboot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.model import kernel_args
from gpupolicy.model.facts import BootEntry
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, known, lacks, need
from gpupolicy.model.version import is_version
from gpupolicy.rules.base import rule
from gpupolicy.rules.boot.entry import LOADER_FILES, at_next_boot, module_file
from gpupolicy.rules.boot.module_options import check_module_options
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, as_warning, fail, ok, skip, warn
from gpupolicy.rules.kernel import check_arguments
from gpupolicy.rules.matrix import match

_IOMMU_ARGUMENTS = ("iommu", "intel_iommu", "amd_iommu", "iommu.passthrough")
_IOMMU_OFF = ("iommu=off", "intel_iommu=off", "amd_iommu=off")
# An IOMMU mode: the arguments that prevent it.
_AGAINST_IOMMU = {
    "passthrough": (*_IOMMU_OFF, "iommu=nopt", "iommu.passthrough=0"),
    "translated": (*_IOMMU_OFF, "iommu=pt", "iommu.passthrough=1"),
    "off": ("intel_iommu=on",),
}
_HUGEPAGE_ARGUMENTS = ("hugepages", "hugepagesz", "default_hugepagesz")


@rule(
    "boot.kernel_args",
    title="The next boot gets the policy's kernel arguments",
    why="A drop-in can override /etc/default/grub, and an edit does nothing until the configuration "
    "is regenerated. So the rule reads what the boot loader will really pass. It warns if the next "
    "boot loses an argument that sets the declared IOMMU mode or huge pages, or gives a declared module "
    "parameter another value. In an image, such a value fails.",
    fix="Add the arguments in a drop-in that sorts last and run `update-grub`, or use `grubby --update-kernel=ALL`.",
    reads=f"{LOADER_FILES}; modprobe.d",
    confirm="sudo grep -m1 'linux.*vmlinuz' /boot/grub/grub.cfg; sudo grubby --info=DEFAULT",
    controls=("CM-6",),
    keys=("kernel.args", "kernel.iommu", "kernel.hugepages", "kernel.modules.parameters"),
    on_request=True,
    images=True,
)
def arguments(context: Context) -> Iterator[Finding]:
    """Check the next boot's arguments against the declared arguments, IOMMU mode and huge pages."""
    entry = need(context.facts.boot.entry)
    if context.facts.is_image:
        need(context.facts.kernel.args)  # the user may have given the kernel without them
    yield from _check_declared_arguments(context, entry)
    yield from check_module_options(context, entry)
    if context.facts.is_image:
        yield from _check_against_iommu(context.policy.kernel.iommu, entry)
        why = "the policy names no argument, and only a running node shows which it depends on"
        yield skip(Reason.NEEDS_NODE, why)
    else:
        yield from _check_kept_arguments(context, entry)


def _check_declared_arguments(context: Context, entry: BootEntry) -> Iterator[Finding]:
    """Check `kernel.args`. What is already wrong in the running kernel follows from that rule."""
    declared = context.policy.kernel.args
    running = known(context.facts.kernel.args)
    expected_now = set()
    if running is not None:
        expected_now = {finding.expected for finding in check_arguments(declared, running, "", "")}
    boot = f"the next boot ({entry.release})"
    for finding in check_arguments(declared, entry.args, boot, entry.source):
        if finding.expected in expected_now:
            yield replace(finding, causes=("kernel.args",))
        else:
            yield finding


def _check_kept_arguments(context: Context, entry: BootEntry) -> Iterator[Finding]:
    """Check that the next boot keeps the arguments that now set the IOMMU mode and huge pages."""
    declared = context.policy.kernel
    names: list[str] = []
    if declared.iommu:
        names += _IOMMU_ARGUMENTS
    if declared.hugepages:
        names += _HUGEPAGE_ARGUMENTS
    if not names:
        return
    running = need(context.facts.kernel.args)
    lost = []
    for argument in running:
        if kernel_args.name_of(argument) not in names or argument in declared.args.require:
            continue
        is_kept = kernel_args.in_effect(entry.args, argument)
        if not is_kept and kernel_args.in_effect(running, argument):
            lost.append(argument)
    if lost:
        boot = f"the next boot ({entry.release})"
        message = f"{boot} changes arguments that set the IOMMU mode or the huge pages"
        yield warn(message, " ".join(lost), "changed or not given", entry.source)
    else:
        message = "the next boot keeps the arguments that set the IOMMU mode and the huge pages"
        yield ok(message, source=entry.source)


def _check_against_iommu(modes: tuple[str, ...], entry: BootEntry) -> Iterator[Finding]:
    """Check that an image has no argument that prevents every one of the allowed IOMMU modes."""
    if not modes:
        return
    for argument in _AGAINST_IOMMU[modes[0]]:
        prevents_all = all(argument in _AGAINST_IOMMU[mode] for mode in modes)
        if not prevents_all or not kernel_args.in_effect(entry.args, argument):
            continue
        message = f"the next boot ({entry.release}) has an argument against the IOMMU mode"
        finding = fail(message, " or ".join(modes), argument, entry.source, key="kernel.iommu")
        finding = replace(finding, causes=("kernel.iommu",))
        if argument.startswith(("intel_", "amd_")):
            finding = as_warning(finding)  # it does nothing on the other maker's CPUs
        yield finding


@rule(
    "boot.matrix",
    title="The next kernel and its module still fit a matrix row",
    why="After an update, a node can be compliant now and unsupported after its next reboot.",
    fix="Make a supported kernel the default, or install the driver of the row that the new kernel belongs to.",
    reads=f"{LOADER_FILES}; modinfo of that kernel's module; the other columns as they are now",
    confirm="modinfo -k RELEASE -F version nvidia",
    controls=("CM-2", "CM-2(2)", "CM-6", "SI-2", "SA-22"),
    keys=("matrix",),
    on_request=True,
    images=True,
)
def matrix(context: Context) -> Iterator[Finding]:
    """Compare the node, with the kernel and the module of its next boot, with the matrix."""
    current = match.matrix_columns(context)
    rows, note = match.rows_of(context)
    steps_now = match.nearest(rows, current).steps()

    def check(entry: BootEntry) -> Iterator[Finding]:
        columns = current | _module_columns(context, entry) | match.package_columns(context, entry.release)
        columns["kernel"] = match.single(entry.release, entry.source)
        nearest = match.nearest(rows, columns)
        boot = f"the next boot ({entry.release})"
        finding = match.finding_of(
            nearest,
            if_passed=f"{boot} fits row {nearest.row.name}{note}",
            if_failed=f"{boot} fits no row; the nearest is {nearest.row.name}{note}",
        )
        causes = []
        if nearest.must_install("driver") or nearest.must_install("module"):
            causes.append("boot.driver")
        if nearest.changes and nearest.steps() == steps_now:
            causes.append("matrix.supported")
        yield replace(finding, key=f"matrix.{nearest.index}", causes=tuple(causes))

    return at_next_boot(context, check)


def _module_columns(context: Context, entry: BootEntry) -> dict[str, match.Column]:
    """Return the `driver` and `module` columns as they will be after the next boot."""
    source = f"/lib/modules/{entry.release}"
    file = attempt(module_file, context, context.driver, entry.release)
    if lacks(file, Reason.OPERATOR):
        return {}  # the operator brings back the driver that runs now
    if file is None:
        return {"driver": match.Column((), source), "module": match.Column((), source)}
    if isinstance(file, Unread):
        return {"driver": match.single(file, source), "module": match.single(file, source)}

    not_stated = Unread(Reason.UNDETERMINED, source, "the module does not say")
    if not file.version and isinstance(context.driver.version, str):
        # The vendor's module runs now, and the next kernel has only its own.
        return {
            "driver": match.Column((), file.path),
            "module": match.single(not_stated, file.path),
        }
    version: Reading[str] = not_stated
    if file.version and is_version(file.version):
        version = file.version
    return {
        "driver": match.single(version, source),
        "module": match.single(file.flavour or not_stated, source),
    }
