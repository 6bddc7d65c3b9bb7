"""gpu.partitioning and gpu.persistence: whether each device is in the declared modes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from gpupolicy.model.gpu import Gpu, Partitioning
from gpupolicy.model.policy import Layout
from gpupolicy.model.reading import Reason, Unread, lacks, need
from gpupolicy.model.units import count_of
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, demanded, each_gpu, fail, ok, show_enabled, warn


@rule(
    "gpu.partitioning",
    title="Each accelerator is partitioned as declared",
    why="MIG layouts and AMD's partition modes decide what the scheduler can hand out, and a reset "
    "or reboot can undo them.",
    fix="Drain the node, then set the mode with `nvidia-smi -mig` and `nvidia-smi mig -cgi`, or with `amd-smi set`.",
    reads="nvidia-smi -q -x and -L; current_compute_partition and current_memory_partition in sysfs",
    confirm="nvidia-smi -L",
    controls=("CM-6", "SC-4", "SC-39"),
    keys=("gpus.partitioning", "gpus.memory_partitioning"),
    on_request=True,
    reported_by=("nvidia", "amd"),
)
def partitioning(context: Context) -> Iterator[Finding]:
    """Compare each device's compute and memory partitioning with the policy."""
    layout = context.policy.gpus.partitioning
    if layout:
        yield from demanded("gpus.partitioning", each_gpu, context, partial(_check_layout, layout))
    memory_mode = context.policy.gpus.memory_partitioning
    if memory_mode:
        check = partial(_check_memory_mode, memory_mode)
        yield from demanded("gpus.memory_partitioning", each_gpu, context, check)


def _check_layout(layout: Layout, gpu: Gpu) -> Iterator[Finding]:
    found = gpu.partitioning
    if layout.mode == "disabled" and lacks(found.mode, Reason.UNSUPPORTED):
        mode = "disabled"
    else:
        mode = need(found.mode)

    # SPX is AMD's mode with a single partition.
    if mode != layout.mode and (mode, layout.mode) != ("SPX", "disabled"):
        expected = _show_profiles(layout.profiles) or layout.mode
        yield fail(f"partitioning is {mode}", expected, mode, found.source)
    elif layout.profiles and not _has_profiles(found, layout.profiles):
        expected = _show_profiles(layout.profiles)
        yield fail("the MIG layout differs", expected, _show_instances(found), found.source)
    elif _changes_at_reset(found, mode):
        observed = f"{found.mode_after_reset} is pending"
        yield warn("the mode changes at the next reset", mode, observed, found.source)
    else:
        yield ok(f"partitioning is {_show_profiles(layout.profiles) or mode}", mode, found.source)


def _has_profiles(found: Partitioning, profiles: tuple[str, ...]) -> bool:
    """Say whether a device has these instances. A wrong number settles it without their profiles."""
    return need(found.instances) == len(profiles) and need(found.profiles) == profiles


def _changes_at_reset(found: Partitioning, mode: str) -> bool:
    if lacks(found.mode_after_reset, Reason.UNSUPPORTED, Reason.NOT_COVERED, Reason.NOT_IN_SOURCE):
        return False
    return need(found.mode_after_reset) != mode


def _show_profiles(profiles: Sequence[str]) -> str:
    """Return MIG profiles as text, such as "2 x 1g.10gb + 1 x 3g.40gb"."""
    counts = sorted(Counter(profiles).items())
    return " + ".join(f"{number} x {profile}" for profile, number in counts)


def _show_instances(found: Partitioning) -> str:
    if isinstance(found.profiles, Unread):
        return count_of(need(found.instances), "instance")
    return _show_profiles(found.profiles) or "no instance"


def _check_memory_mode(wanted: str, gpu: Gpu) -> Iterator[Finding]:
    mode = need(gpu.partitioning.memory_mode)
    source = gpu.partitioning.source.replace("compute", "memory")
    message = f"the memory mode is {mode}"
    if mode == wanted:
        yield ok(message, mode, source)
    else:
        yield fail(message, wanted, mode, source)


@rule(
    "gpu.persistence",
    title="Persistence mode is as declared",
    why="Without persistence mode the driver releases an idle GPU. Every job then starts more "
    "slowly, and power caps are lost.",
    fix="Enable and start nvidia-persistenced, with persistence mode on.",
    reads="nvidia-smi -q -x",
    confirm="nvidia-smi --query-gpu=pci.bus_id,persistence_mode --format=csv",
    controls=("CM-6",),
    severity="medium",
    keys=("gpus.persistence",),
    on_request=True,
    reported_by=("nvidia",),
)
def persistence(context: Context) -> Iterator[Finding]:
    """Compare each device's persistence mode with the policy."""
    return each_gpu(context, partial(_check_persistence, bool(context.policy.gpus.persistence)))


def _check_persistence(wanted: bool, gpu: Gpu) -> Iterator[Finding]:
    is_enabled = need(gpu.persistence)
    observed = show_enabled(is_enabled)
    message = f"persistence mode is {observed}"
    if is_enabled == wanted:
        yield ok(message, observed, gpu.source)
    elif wanted:
        yield fail(message, "enabled", observed, gpu.source)
    else:
        fix = "Stop nvidia-persistenced, or run `nvidia-smi -pm 0`."
        yield fail(message, "disabled", observed, gpu.source, fix=fix)
