"""Predicts host.services and host.mounts."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, about, as_warning, fail, guarded, ok
from gpupolicy.rules.first_boot.common import (
    entry_of,
    first_boot,
    kernel_at_boot,
    left_to_the_node,
    need_no_script,
    starts,
    unit_at_boot,
)

# A unit's state: the end of the message, and the fix.
_UNIT_PROBLEMS = {
    "not-found": ("is not installed", "Install the package that has the unit, or correct its name in the policy."),
    "masked": ("is masked", "Run `systemctl unmask {unit}` and `systemctl enable {unit}` in the build."),
    "disabled": ("is not enabled", "Run `systemctl enable {unit}` in the build."),
    "blocked": ("does not start", "Correct this in the build. If the provisioner does so, waive the finding."),
}


def services(context: Context) -> Iterator[Finding]:
    """Check that the first boot starts each declared unit."""
    for name in context.policy.host.services:
        yield from about(name, guarded(check_unit, context, name))


def check_unit(context: Context, name: str) -> Iterator[Finding]:
    """Check that the first boot starts one unit."""
    unit = unit_at_boot(context, name)
    if unit.state == "starts" and unit.obstacle:
        raise left_to_the_node(f"{name} is enabled, but {unit.obstacle}")
    if unit.state == "starts":
        yield ok(f"{name} is started", source=unit.source)
        return
    if unit.state == "on-demand":
        raise left_to_the_node(f"{name} starts only on demand")
    if unit.state == "not-found" and not name.endswith((".service", ".socket", ".timer", ".target", ".path")):
        raise left_to_the_node(f"systemd can make a unit such as {name} without a file")
    if unit.state == "disabled":
        need_no_script(context, f"unit {name}", f"whether {name} runs")
    problem, fix = _UNIT_PROBLEMS[unit.state]
    message = f"{name} {problem}"
    if unit.obstacle:
        message += f": {unit.obstacle}"
    finding = fail(message, "started at boot", unit.state, unit.source, fix=fix.format(unit=name))
    if first_boot(context).is_provisioned and (unit.obstacle or "").startswith("it needs /"):
        finding = as_warning(finding)  # an overlay often brings a daemon's settings
    yield finding


def mounts(context: Context) -> Iterator[Finding]:
    """Check that the first boot mounts each declared path."""
    for path in context.policy.host.mounts:
        yield from about(path, guarded(_check_mount, context, path))


def _check_mount(context: Context, path: str) -> Iterator[Finding]:
    mount = entry_of(context, first_boot(context).mounts, path)
    if mount.state == "mounts" and mount.type == "lustre" and "lustre" not in kernel_at_boot(context).modules:
        message = f"{path} cannot be mounted, because the kernel has no module lustre"
        yield fail(message, "mounted", "no module", mount.source, fix="Install Lustre's client for this kernel.")
    elif mount.state == "mounts":
        yield ok(f"{path} is mounted, if its disk or server is there", source=mount.source)
    elif mount.state == "no-helper":
        message = f"{path} cannot be mounted without mount.{mount.type}"
        fix = f"Install the {mount.type} client's programs in the image."
        yield fail(message, "mounted", f"no mount.{mount.type}", mount.source, fix=fix)
    elif mount.state == "masked":
        yield fail(f"the mount unit of {path} is masked", "mounted", "masked", mount.source, fix="Unmask the unit.")
    elif mount.state == "on-demand" or mount.type == "gpfs":  # GPFS writes noauto, and its daemon mounts
        raise left_to_the_node(f"{path} is mounted only on demand")
    else:
        yield _not_mounted(context, path, mount.source)


def _not_mounted(context: Context, path: str, source: str) -> Finding:
    """Return a failure, or a warning if something outside the image can add the mount at boot."""
    need_no_script(context, f"mount {path}", f"whether {path} is mounted")
    if starts(context, "autofs.service"):
        raise left_to_the_node(f"autofs may mount {path}")
    fix = "Add a line without `noauto` to /etc/fstab, or enable a mount unit."
    message = f"nothing in the image mounts {path}"
    if first_boot(context).is_provisioned or starts(context, "cloud-init-local.service"):
        message += "; the provisioner or cloud-init must"
        return as_warning(fail(message, "mounted", "not mounted", source, fix=fix))
    return fail(message, "mounted", "not mounted", source, fix=fix)
