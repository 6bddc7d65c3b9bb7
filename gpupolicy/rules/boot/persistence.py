"""boot.power_cap and boot.auto_updates: what keeps the node as it is, and what would change it unasked."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.facts import CapSetter
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.power_budgets import TOLERANCE_W
from gpupolicy.model.reading import Reason, known, need
from gpupolicy.model.units import pci_address, show_watts
from gpupolicy.rules.base import Context, Finding, each_gpu, fail, listing, ok, rule, skip
from gpupolicy.rules.power import cap_for


@rule(
    "boot.power_cap",
    title="Something applies the power cap again at boot",
    why="A cap is lost at every reboot, and on NVIDIA also when an idle driver unloads without persistence mode. "
    "This looks for a command that sets it; it cannot see a cap that a scheduler, an operator or the BMC applies.",
    fix="Enable a systemd unit that sets the limit on every device, such as `nvidia-smi -pl WATTS`, after "
    "nvidia-persistenced.",
    reads="enabled systemd units and the scripts that they name, rc.local, cron and udev rules",
    confirm="grep -rE 'power-limit|smi.* -pl|power1_cap' /etc/systemd/system",
    severity="medium",
    warning_only=True,
    keys=("power.cap",),
    vendors=("nvidia", "amd", "intel"),
)
def power_cap(context: Context) -> Iterator[Finding]:
    def judge(gpu: Gpu) -> Iterator[Finding]:
        wanted = cap_for(context, gpu) if context.policy.power.cap else need(gpu.power.limit_w)
        default = known(gpu.power.default_w) if context.policy.power.cap else need(gpu.power.default_w)
        if not wanted or (default is not None and default <= wanted + TOLERANCE_W):
            yield skip(Reason.UNSUPPORTED, "the default limit needs no cap")
            return
        setters = need(context.facts.boot.cap_setters)
        mine = [setter for setter in setters if _covers(setter, gpu, context.gpus.index(gpu))]
        expected = f"a command that sets {show_watts(wanted)}"
        if not setters:
            yield fail("nothing was found that applies the cap again at boot", expected, "none", "/etc/systemd/system")
        elif not mine:
            yield fail(
                "the command that applies caps at boot leaves this device out",
                expected,
                "other devices only",
                setters[0].source,
            )
        elif too_high := [setter for setter in mine if setter.watts and setter.watts > wanted + TOLERANCE_W]:
            yield fail(
                "the limit that is set at boot is too high",
                expected,
                show_watts(too_high[0].watts or 0),
                too_high[0].source,
            )
        elif gpu.vendor == "nvidia" and not need(gpu.persistence):
            yield fail(
                "without persistence mode the cap is lost when the device idles", "enabled", "disabled", gpu.source
            )
        else:
            yield ok("a command applies the cap at boot", mine[0].source, mine[0].source)

    return each_gpu(context, judge)


def _covers(setter: CapSetter, gpu: Gpu, position: int) -> bool:
    def names_it(selector: str) -> bool:
        try:
            return pci_address(selector) == gpu.address
        except ValueError:
            return selector in (str(position), gpu.uuid)  # the tools number devices in bus order

    return setter.devices is None or any(map(names_it, setter.devices))


@rule(
    "boot.auto_updates",
    title="Automatic updates cannot move the kernel or the driver",
    why="An unattended upgrade replaces the driver's libraries under running jobs, or brings a kernel that has no "
    "module.",
    fix="Hold the packages (`apt-mark hold`, `dnf versionlock`), or list them in "
    "Unattended-Upgrade::Package-Blacklist.",
    reads="apt.conf.d and dpkg's holds; dnf-automatic's timers, excludes and version locks",
    confirm="apt-config dump | grep -iE 'Unattended-Upgrade( |::Package)'; apt-mark showhold",
    severity="medium",
    warning_only=True,
    images=True,
)
def auto_updates(context: Context) -> Iterator[Finding]:
    updates = need(context.facts.boot.auto_updates)
    if updates is None:
        yield ok("automatic updates are off")
    elif updates.exposed:
        yield fail(
            f"{updates.tool} may replace the kernel or the driver",
            "held or excluded",
            listing(updates.exposed),
            updates.source,
        )
    else:
        yield ok(f"{updates.tool} is kept away from the kernel and the driver", source=updates.source)
