"""boot.kernel_args and boot.matrix: whether the node will still meet its policy after its next reboot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.model import kernel_args
from gpupolicy.model.facts import BootEntry
from gpupolicy.model.reading import Reason, Unread, attempt, known, lacks, need, then
from gpupolicy.model.version import is_version
from gpupolicy.rules import matrix_match
from gpupolicy.rules.base import Context, Finding, fail, ok, rule, skip, warn
from gpupolicy.rules.boot.driver import LOADER, at_next_boot, module_file
from gpupolicy.rules.kernel import judge_arguments

_IOMMU_ARGUMENTS = ("iommu", "intel_iommu", "amd_iommu", "iommu.passthrough")
_IOMMU_OFF = ("iommu=off", "intel_iommu=off", "amd_iommu=off")
_AGAINST_IOMMU = {
    "passthrough": (*_IOMMU_OFF, "iommu=nopt", "iommu.passthrough=0"),
    "translated": (*_IOMMU_OFF, "iommu=pt", "iommu.passthrough=1"),
    "off": ("intel_iommu=on",),
}
_HUGEPAGE_ARGUMENTS = ("hugepages", "hugepagesz", "default_hugepagesz")


@rule(
    "boot.kernel_args",
    title="The next boot gets the policy's kernel arguments",
    why="A drop-in can override /etc/default/grub, and an edit does nothing until the configuration is regenerated. "
    "So this reads what the loader will really pass. Losing an argument behind the declared IOMMU mode or huge "
    "pages warns.",
    fix="Add the arguments in a drop-in that sorts last and run `update-grub`, or use `grubby --update-kernel=ALL`.",
    reads=LOADER,
    confirm="sudo grep -m1 'linux.*vmlinuz' /boot/grub/grub.cfg; sudo grubby --info=DEFAULT",
    keys=("kernel.args", "kernel.iommu", "kernel.hugepages"),
    on_request=True,
    images=True,
)
def arguments(context: Context) -> Iterator[Finding]:
    entry = need(context.facts.boot.entry)
    now = attempt(lambda: {f.expected for f in judge_arguments(context, need(context.facts.kernel.args), "", "")})
    for finding in judge_arguments(context, entry.args, f"the next boot ({entry.release})", entry.source):
        yield replace(finding, causes=("kernel.args",) * (finding.expected in (known(now) or ())))
    declared = context.policy.kernel
    if context.facts.is_image:
        yield from _against_iommu(declared.iommu, entry)
        yield skip(Reason.NEEDS_NODE, "the policy names no argument, and only a running node shows which it depends on")
        return
    names = _IOMMU_ARGUMENTS * bool(declared.iommu) + _HUGEPAGE_ARGUMENTS * bool(declared.hugepages)
    running = need(context.facts.kernel.args) if names else ()
    lost = [a for a in running if kernel_args.name_of(a) in names and not kernel_args.in_effect(entry.args, a)]
    if lost := [
        argument
        for argument in lost
        if argument not in declared.args.require and kernel_args.in_effect(running, argument)
    ]:
        message = f"the next boot ({entry.release}) changes arguments behind the IOMMU mode or the huge pages"
        yield warn(message, " ".join(lost), "changed or not given", entry.source)
    elif names:
        yield ok("it keeps those behind the IOMMU mode and the huge pages", source=entry.source)


def _against_iommu(modes: tuple[str, ...], entry: BootEntry) -> Iterator[Finding]:
    """An argument for one maker's CPUs does nothing on another's, so it only warns."""
    for argument in _AGAINST_IOMMU[modes[0]] if modes else ():
        if all(argument in _AGAINST_IOMMU[mode] for mode in modes) and kernel_args.in_effect(entry.args, argument):
            message = f"the next boot ({entry.release}) has an argument against the IOMMU mode"
            judge = warn if "_iommu" in argument else fail
            yield judge(message, " or ".join(modes), argument, entry.source, key="kernel.iommu")


@rule(
    "boot.matrix",
    title="The next kernel and its module still fit a matrix row",
    why="An update can leave a node compliant now and unsupported after its next reboot.",
    fix="Make a supported kernel the default, or bring the driver to the row that the new kernel belongs to.",
    reads=f"{LOADER}; modinfo of that kernel's module; the other columns as they are now",
    confirm="modinfo -k RELEASE -F version nvidia",
    keys=("matrix",),
    on_request=True,
    images=True,
)
def matrix(context: Context) -> Iterator[Finding]:
    now = matrix_match.running(context)
    allowed, note = matrix_match.matrix_of(context)
    changes_now = matrix_match.nearest(allowed, now).changes

    def judge(entry: BootEntry) -> Iterator[Finding]:
        columns = {**now, "kernel": matrix_match.single(entry.release, entry.source), **_module_columns(context, entry)}
        found = matrix_match.nearest(allowed, columns)
        subject = f"the next boot ({entry.release})"
        broken = f"{subject} fits no row; the nearest is {found.row.name}"
        finding = matrix_match.verdict(found, f"{subject} fits row {found.row.name}{note}", broken + note)
        causes = ("boot.driver",) * any(
            change.verb == "install" and change.column in ("driver", "module") for change in found.changes
        )
        causes += ("matrix.supported",) * (list(map(str, found.changes)) == list(map(str, changes_now)))
        yield replace(finding, key=f"matrix.{found.index}", causes=causes if found.changes else ())

    return at_next_boot(context, judge)


def _module_columns(context: Context, entry: BootEntry) -> dict[str, matrix_match.Column]:
    file = attempt(module_file, context, context.driver, entry.release)
    if lacks(file, Reason.OPERATOR):
        return {}  # the operator brings back the driver that runs now
    source = f"/lib/modules/{entry.release}"
    if file is None:
        return dict.fromkeys(("driver", "module"), matrix_match.Column((), source))
    unsaid = Unread(Reason.UNDETERMINED, source, "the module does not say")
    if not isinstance(file, Unread) and not file.version and isinstance(context.driver.version, str):
        return {"driver": matrix_match.Column((), file.path), "module": matrix_match.single(unsaid, file.path)}
    version = then(file, lambda found: found.version if found.version and is_version(found.version) else unsaid)
    return {
        "driver": matrix_match.single(version, source),
        "module": matrix_match.single(then(file, lambda f: f.flavour or unsaid), source),
    }
