"""What the predictions share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from gpupolicy.model.facts import InstalledKernel
from gpupolicy.model.first_boot import FirstBoot, UnitAtBoot
from gpupolicy.model.reading import MissingError, Reading, Reason, Unread, lacks, need
from gpupolicy.rules.boot.entry import installed_kernel
from gpupolicy.rules.context import Context

T = TypeVar("T")


def first_boot(context: Context) -> FirstBoot:
    """Return what an image's files say about its first boot."""
    found = context.facts.first_boot
    assert found is not None, "only images are predicted"
    return found


def left_to_the_node(why: str) -> MissingError:
    """Return the error that skips a prediction, because only a running node can tell."""
    return MissingError(Unread(Reason.NEEDS_NODE, "", why))


def entry_of(context: Context, table: Reading[Mapping[str, Reading[T]]], name: str) -> T:
    """Return what the probe found for a name that the policy asks about."""
    return need(need(table).get(name, context.facts.stack.why_not_read(name)))


def kernel_at_boot(context: Context) -> InstalledKernel:
    """Return the modules of the kernel that boots."""
    release = context.facts.kernel.release
    if lacks(release, Reason.ABSENT, Reason.UNDETERMINED):
        raise left_to_the_node("the kernel is not known; give it with --kernel")
    return installed_kernel(context, need(release))


def unit_at_boot(context: Context, name: str) -> UnitAtBoot:
    """Return what the first boot does with a unit."""
    return entry_of(context, first_boot(context).units, name)


def starts(context: Context, unit: str) -> bool:
    """Say whether the first boot starts a unit."""
    return unit_at_boot(context, unit).state == "starts"


def has_kubelet(context: Context) -> bool:
    """Say whether the image has a kubelet that can start. Often it is enabled only when the node joins a cluster."""
    return unit_at_boot(context, "kubelet.service").state not in ("not-found", "masked")


def need_not_masked(context: Context, unit: str) -> None:
    """Skip the prediction if the unit of systemd that applies the files is masked."""
    if unit_at_boot(context, unit).state == "masked":
        raise left_to_the_node(f"{unit} is masked, so its files are not applied")


def need_no_script(context: Context, setting: str, label: str) -> None:
    """Skip the prediction if a script or a rule that runs at boot names the setting, and so may change it."""
    script = need(first_boot(context).mentions).get(setting)
    if script:
        raise left_to_the_node(f"{script} may change {label} at boot")
