"""host.services and host.mounts: the units and file systems without which the site's jobs cannot run."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.reading import Reason, Unread, lacks, need
from gpupolicy.model.site_stack import Mount, SiteStack
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, about, fail, guarded, missing, ok, warn

ANSWER_S = 15  # probe/mounts.py has the same number
_RUNNING = ("active", "reloading", "refreshing")
# A unit's state: the end of the message, and the fix.
_UNIT_PROBLEMS = {
    "not-found": ("is not installed", "Install the package that has the unit, or correct its name in the policy."),
    "masked": ("is masked", "Run `systemctl unmask {unit}`, and then `systemctl enable --now {unit}`."),
    "failed": ("has failed", "Read `journalctl -b -u {unit}`, remove the cause, and restart the unit."),
    "activating": ("is still starting, or keeps restarting", "Read `journalctl -b -u {unit}`."),
    "inactive": (
        "is not running",
        "Run `systemctl enable --now {unit}`. If a socket or a timer starts it, name that unit in the policy.",
    ),
}
_MOUNT_TABLE = "/proc/mounts"
_DISK_TYPES = ("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs")


@rule(
    "host.services",
    title="The declared systemd units are active",
    why="A node whose storage client or scheduler daemon has failed looks healthy, and fails every job. A name "
    "without a type is a service. A oneshot service also passes if it ran in this boot and succeeded.",
    fix="Read the unit's log, remove the cause, and start the unit.",
    reads="`systemctl is-active`, and `systemctl show` for an inactive unit",
    confirm="systemctl status UNIT",
    controls=("CM-6", "CA-7"),
    keys=("host.services",),
    predicted_from="systemd's unit files, links and presets",
    on_request=True,
)
def services(context: Context) -> Iterator[Finding]:
    """Check that each declared unit is active."""
    for name in context.policy.host.services:
        yield from about(name, guarded(_check_unit, context.facts.stack, name))


def _check_unit(stack: SiteStack, name: str) -> Iterator[Finding]:
    state = need(stack.units.get(name, stack.why_not_read(name))).state
    source = f"systemctl is-active {name}"
    if state in _RUNNING:
        yield ok(f"{name} is active", source=source)
    elif state == "finished":
        yield ok(f"{name} ran and succeeded", source=source)
    else:
        problem, fix = _UNIT_PROBLEMS.get(state, (f"is {state}", "Read `systemctl status {unit}`."))
        yield fail(f"{name} {problem}", "active", state, source, fix=fix.format(unit=name))


@rule(
    "host.mounts",
    title="The declared file systems are mounted, and answer",
    why="Without its mount, a job writes to the root disk or finds no data. On a hung mount it waits for ever. "
    f"A mount that gives no answer in {ANSWER_S} s, or an error, fails. So does one that is read-only although "
    "/etc/fstab does not say so. A link may also lead to a folder on a network file system. An automount that is "
    "not mounted at the moment is unknown, because an audit mounts nothing.",
    fix="Check the file server and the network, and mount the file system again.",
    reads="/proc/mounts and /etc/fstab, without sources and options; `stat` in a process that can be abandoned",
    confirm=f"findmnt PATH; timeout -s KILL {ANSWER_S} stat -f PATH",
    controls=("CM-6", "CA-7"),
    keys=("host.mounts",),
    predicted_from="/etc/fstab and mount units",
    on_request=True,
)
def mounts(context: Context) -> Iterator[Finding]:
    """Check that each declared path is on a file system of its own, which answers."""
    for path in context.policy.host.mounts:
        yield from about(path, guarded(_check_mount, context.facts.stack, path))


def _check_mount(stack: SiteStack, path: str) -> Iterator[Finding]:
    mount = need(stack.mounts.get(path, stack.why_not_read(path)))
    is_link = mount.path != path
    name = path
    if is_link:
        name = f"{path}, which leads to {mount.path},"

    if mount.hung:
        fix = f"Check the file server and the network. If they are well, run `umount -l {path}` and mount it again."
        yield fail(f"{name} is hung: it {mount.problem}", "an answer", "hung", f"stat -f {path}", fix=fix)
    elif mount.type == "autofs":
        detail = "is an automount that is not mounted now, and an audit mounts nothing; use it, and audit again"
        yield missing(Unread(Reason.UNDETERMINED, path, detail))
    elif mount.point == mount.path or (is_link and mount.is_shared):
        yield _check_answer(mount, name)
    else:
        if lacks(mount.problem, Reason.DENIED):
            need(mount.problem)  # it may be a link that could not be followed
        yield _not_mounted(mount, name)


def _not_mounted(mount: Mount, name: str) -> Finding:
    observed = f"a folder on {mount.point}"
    if isinstance(mount.problem, str):
        observed = mount.problem.lower()
    fix = f"Run `mount {mount.path}`, and find out why that did not happen at boot."
    if mount.point != "/":
        fix += f" If the folder is meant to be on {mount.point}, name that path in the policy."
    return fail(f"{name} is not mounted", "mounted", observed, _MOUNT_TABLE, fix=fix)


def _check_answer(mount: Mount, name: str) -> Finding:
    if isinstance(mount.problem, str):
        message = f"{name} is mounted, but answers with an error: {mount.problem.lower()}"
        return fail(message, "an answer", mount.problem, f"stat -f {mount.path}")
    if mount.read_only:
        fix = "Look for I/O errors in `dmesg`, repair the file system, and mount it again."
        if mount.fstab == "rw":
            message = f"{name} is read-only, although /etc/fstab mounts it for writing"
            return fail(message, "rw", "ro", _MOUNT_TABLE, fix=fix)
        if mount.fstab is None and mount.type in _DISK_TYPES:
            return warn(f"{name} is read-only, as a disk is after errors", "rw", "ro", _MOUNT_TABLE, fix=fix)
    need(mount.problem)
    kind = mount.type
    if mount.read_only:
        kind += ", read-only"
    return ok(f"{name} is mounted ({kind}) and answers", source=_MOUNT_TABLE)
