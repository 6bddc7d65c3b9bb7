"""security.advisories: versions against the vendors' bulletins."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from gpupolicy.knowledge import dates, devices, releases
from gpupolicy.knowledge.releases import Bulletin
from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import Reason, known, lacks, need
from gpupolicy.model.version import Version, version_key
from gpupolicy.rules.base import Context, Finding, each, fail, guarded, listing, ok, rule, skip, warn
from gpupolicy.rules.driver_upgrade import GUEST_ADVICE, branch_move, is_vgpu_guest

MAX_AGE_DAYS = 120  # NVIDIA publishes a driver bulletin about once a quarter


@rule(
    "security.advisories",
    title="The driver and the container toolkit carry every known fix",
    why="Several of these flaws let a container become root on the host. The loaded module is judged, not the package. "
    "A branch that the latest bulletin leaves out has no fix, and an ended branch never passes. A bulletin whose "
    f"severity is not known warns, and so does a table that is over {MAX_AGE_DAYS} days old. A vGPU guest is "
    "judged by the bulletins' rows for guests.",
    fix="Upgrade to the version that the finding names, and reboot if it is the driver.",
    reads="the loaded module's version, the packages, and the advisory table",
    confirm="cat /proc/driver/nvidia/version; nvidia-ctk --version",
    severity="critical",
    vendors=("nvidia", "amd"),
    images=True,
)
def advisories(context: Context) -> Iterator[Finding]:
    def judge(driver: Driver) -> Iterator[Finding]:
        if driver.vendor == "nvidia":
            yield from guarded(lambda: _nvidia_driver(context, driver))
            yield from each(("container_toolkit", "dcgm"), lambda name: _installed(context, name))
        elif driver.vendor == "amd":
            yield from _amd(context, driver)
        else:
            yield skip(Reason.NOT_COVERED, f"the advisory table does not cover {driver.vendor}")

    findings = list(each(context.drivers, judge))
    yield from findings
    age = (context.today - date.fromisoformat(dates()["advisories"])).days
    if age > MAX_AGE_DAYS and any(finding.unread is None for finding in findings):
        stale = warn(
            "the advisory table is old, so later bulletins are not known",
            f"at most {MAX_AGE_DAYS} days old",
            f"up to {dates()['advisories']}, which is {age} days ago",
            subject="advisory table",
            fix="Upgrade gpupolicy, or give a newer advisories.yaml with --knowledge.",
        )
        yield replace(stale, severity="medium")


def _holds() -> str:
    return f"no bulletin up to {dates()['advisories']} applies"


def _nvidia_driver(context: Context, driver: Driver) -> Iterator[Finding]:
    version = need(driver.version)
    number = Version.parse(version).segments[0]
    bulletins, latest, name = releases.driver_bulletins(), releases.latest_driver_bulletins(), "driver"
    is_guest = is_vgpu_guest(context)
    if is_guest:
        bulletins, latest = releases.for_vgpu_guest(bulletins), releases.for_vgpu_guest(latest)
        name = "vGPU guest driver"
    fixes = {bulletin: fixed for bulletin in reversed(bulletins) if (fixed := bulletin.fix_in(version))}
    unfixed = [bulletin for bulletin in latest if bulletin not in fixes]
    ended = releases.nvidia_branch(number).has_ended(context.today)
    lacking = [str(bulletin) for bulletin, fixed in fixes.items() if version_key(version) < version_key(fixed)]
    move = branch_move(context)
    floor = max(fixes.values(), key=version_key, default=None)
    if unfixed and not releases.postdates_bulletins(number):
        message = f"{name} branch R{number} has no fix for {unfixed[-1]}"
        yield fail(message, move.expected, version, driver.source, subject="driver", fix=move.fix)
    elif lacking:
        if ended:
            fix = move.fix
        elif is_guest:
            fix = f"Upgrade the vGPU guest driver to {floor} or later in its branch. {GUEST_ADVICE}"
        else:
            fix = f"Upgrade the driver to {floor} or later, and reboot."
        message = f"the {name} lacks the fix for {listing(lacking, 2)}"
        yield fail(message, f">={floor}", version, driver.source, subject="driver", fix=fix)
    elif ended:
        message = f"{name} branch R{number} has ended, so later flaws stay open; {releases.dispute(number) or _holds()}"
        yield warn(message, move.expected, version, driver.source, subject="driver", fix=move.fix)
    else:
        yield ok(_holds(), f"driver {version}", driver.source)


def _installed(context: Context, name: str) -> Iterator[Finding]:
    for version in need(context.facts.runtime[name]):
        yield _against(releases.component_bulletins(name), name, version)


def _against(bulletins: list[Bulletin], name: str, version: str) -> Finding:
    fixes = {b: b.fix_in(version, 2) or max(b.fixed, key=version_key) for b in reversed(bulletins)}
    lacking = [bulletin for bulletin, fixed in fixes.items() if version_key(version) < version_key(fixed)]
    serious = [bulletin for bulletin in lacking if bulletin.status == "fail"]
    if not lacking:
        return ok(_holds(), f"{name} {version}")
    floor = max((fixes[bulletin] for bulletin in serious or lacking), key=version_key)
    message = f"{name} lacks the fix for {listing([*map(str, serious or lacking)], 2)}"
    fix = f"Upgrade {name} to {floor} or later."
    return (fail if serious else warn)(
        message, f">={floor}", version, "the installed packages and files", subject=name, fix=fix
    )


def _amd(context: Context, driver: Driver) -> Iterator[Finding]:
    names = [
        (device.model if (device := devices.lookup(gpu.pci_id)) else None) or known(gpu.model) or ""
        for gpu in context.gpus_of(driver)
    ]

    if context.facts.is_image:  # it could boot on any of them
        names = [f"Instinct {model}" for model in context.policy.gpus.model] or ["Instinct MI210 MI300X"]

    def relevant(component: str) -> list[Bulletin]:
        return [
            b for b in releases.component_bulletins(component) if any(m in name for m in b.models for name in names)
        ]

    def rocm() -> Iterator[Finding]:
        return (_against(relevant("rocm"), "rocm", version) for version in need(context.facts.runtime["rocm"]))

    def kernel_side() -> Iterator[Finding]:
        if lacks(driver.release, Reason.NOT_INSTALLED):
            message = "the kernel's own amdgpu cannot be compared with AMD's bulletins"
            yield warn(
                message,
                "amdgpu-dkms",
                "the in-tree module",
                subject="driver_release",
                fix="Follow the distribution's kernel advisories.",
            )
            return
        # Before 7.0 the driver was numbered, and fixed, as a part of ROCm.
        older = [bulletin for bulletin in relevant("rocm") if version_key(bulletin.fixed[0]) <= version_key("7.0")]
        yield _against(older + relevant("amdgpu"), "driver_release", need(driver.release))

    if not relevant("amdgpu"):
        yield skip(Reason.NOT_COVERED, "the advisory table covers only AMD's Instinct devices")
        return
    yield from guarded(rocm)
    yield from guarded(kernel_side)
