"""boot.power_cap and boot.auto_updates: what keeps the node as it is, and what would change it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gpupolicy.knowledge.vendors import entries
from gpupolicy.model.facts import CapSetter
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.power_budgets import TOLERANCE_W
from gpupolicy.model.reading import Reason, known, lacks, need
from gpupolicy.model.units import pci_address, show_watts
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context, vendor_of_gpu
from gpupolicy.rules.findings import Finding, each_gpu, fail, listing, ok, skip
from gpupolicy.rules.power import cap_for
from gpupolicy.rules.vendors import gpu_traits


@rule(
    "boot.power_cap",
    title="Something applies the power cap again at boot",
    why="A cap is lost at every reboot. On NVIDIA it is also lost when an idle driver unloads without "
    "persistence mode. The rule looks for a command that sets the cap. It cannot see a cap that a "
    "scheduler, an operator or the BMC applies.",
    fix="Enable a systemd unit that sets the limit on every device, such as `nvidia-smi -pl WATTS`, "
    "after nvidia-persistenced.",
    reads="enabled systemd units and the scripts that they name, rc.local, cron and udev rules",
    confirm="grep -rE 'power-limit|smi.* -pl|power1_cap' /etc/systemd/system",
    controls=("CM-6",),
    severity="medium",
    warning_only=True,
    keys=("power.cap",),
    predicted_from="the same files as on a node, if the policy has `power.cap`",
    reported_by=tuple(vendor.key for vendor in entries() if vendor.power_cap),
)
def power_cap(context: Context) -> Iterator[Finding]:
    """Check that a command at boot sets each device's cap: the policy's, or else the current one."""
    return each_gpu(context, partial(_check_cap_at_boot, context))


def _check_cap_at_boot(context: Context, gpu: Gpu) -> Iterator[Finding]:
    if not vendor_of_gpu(gpu).power_cap:
        if lacks(gpu.power.limit_w, Reason.UNSUPPORTED):
            yield skip(Reason.UNSUPPORTED, "the device has no power limit that could be set")
        else:
            yield skip(Reason.NOT_COVERED, "gpupolicy does not know which commands set this device's cap")
        return
    cap = context.policy.power.cap
    if cap:
        wanted_w = cap_for(cap, gpu)
        default_w = known(gpu.power.default_w)
    else:
        wanted_w = need(gpu.power.limit_w)
        default_w = need(gpu.power.default_w)
    if not wanted_w or (default_w is not None and default_w <= wanted_w + TOLERANCE_W):
        yield skip(Reason.UNSUPPORTED, "the default limit needs no cap")
    else:
        yield _check_setters(context, gpu, wanted_w)


def _check_setters(context: Context, gpu: Gpu, wanted_w: float) -> Finding:
    """Return whether the commands that run at boot keep a device at or under a cap."""
    expected = f"a command that sets {show_watts(wanted_w)}"
    setters = need(context.facts.boot.cap_setters)
    if not setters:
        message = "nothing was found that applies the cap again at boot"
        return fail(message, expected, "none", "/etc/systemd/system")

    position = context.gpus.index(gpu)
    own_setters = [setter for setter in setters if _applies_to(setter, gpu, position)]
    if not own_setters:
        message = "the command that applies caps at boot leaves this device out"
        return fail(message, expected, "other devices only", setters[0].source)
    for setter in own_setters:
        if setter.watts and setter.watts > wanted_w + TOLERANCE_W:
            message = "the limit that is set at boot is too high"
            return fail(message, expected, show_watts(setter.watts), setter.source)
    if gpu_traits(gpu).cap_needs_persistence and not need(gpu.persistence):
        message = "without persistence mode the cap is lost when the device idles"
        fix = "Enable nvidia-persistenced. `enforce` does so if the policy has `gpus.persistence: enabled`."
        return fail(message, "enabled", "disabled", gpu.source, fix=fix)
    source = own_setters[0].source
    return ok("a command applies the cap at boot", source, source)


def _applies_to(setter: CapSetter, gpu: Gpu, position: int) -> bool:
    if setter.devices is None:
        return True
    return any(_names_device(selector, gpu, position) for selector in setter.devices)


def _names_device(selector: str, gpu: Gpu, position: int) -> bool:
    """Say whether a PCI address, a UUID or an index names a device. Indexes follow the bus order."""
    try:
        return pci_address(selector) == gpu.address
    except ValueError:
        return selector in (str(position), gpu.uuid)


@rule(
    "boot.auto_updates",
    title="Automatic updates cannot change the kernel or the driver",
    why="An unattended upgrade replaces the driver's libraries while jobs run, or installs a kernel "
    "that does not have the driver's module.",
    fix="Hold the packages (`apt-mark hold`, `dnf versionlock`), or list them in "
    "Unattended-Upgrade::Package-Blacklist.",
    reads="apt.conf.d and dpkg's holds; dnf-automatic's timers, excludes and version locks",
    confirm="apt-config dump | grep -iE 'Unattended-Upgrade( |::Package)'; apt-mark showhold",
    controls=("CM-3",),
    severity="medium",
    warning_only=True,
    images=True,
)
def auto_updates(context: Context) -> Iterator[Finding]:
    """Check that automatic updates are off, or leave out the kernel's and the driver's packages."""
    updates = need(context.facts.boot.auto_updates)
    if updates is None:
        yield ok("automatic updates are off")
    elif updates.exposed:
        message = f"{updates.tool} may replace the kernel or the driver"
        yield fail(message, "held or excluded", listing(updates.exposed), updates.source)
    else:
        yield ok(f"{updates.tool} is kept away from the kernel and the driver", source=updates.source)
