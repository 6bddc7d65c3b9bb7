"""The power.* rules: the limits in force, one for each physical device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from gpupolicy.knowledge.devices import can_be_capped, is_second_die
from gpupolicy.model import fitting_cap, power_budgets
from gpupolicy.model.budget import Budget
from gpupolicy.model.facts import ignored_with_limit
from gpupolicy.model.gpu import IGNORED, Gpu
from gpupolicy.model.policy import Amount
from gpupolicy.model.reading import Reason, Unread, attempt, known, most_telling, need
from gpupolicy.model.report import LimitRange, Provision
from gpupolicy.model.units import count_of, show_watts
from gpupolicy.rules.base import all_vendors_but, rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, demanded, each_gpu, fail, listing, missing, ok

_REPORT_A_LIMIT = all_vendors_but("neuron", "tpu")
_SET_ON_THE_HYPERVISOR = "A vGPU guest cannot set the limit: set it on the hypervisor."


def cap_for(cap: Amount, gpu: Gpu) -> float:
    """Return the policy's cap for a device in watts. A percentage is of the default limit."""
    default_w = None
    if cap.is_share:
        default_w = need(gpu.power.default_w)
    return power_budgets.allowed_w(cap, default_w) or 0


@rule(
    "power.cap",
    title="Every power limit in force is at or under the cap",
    why="A power limit goes back to the default at a reboot or a driver reload, often on one device "
    "only. A limit of 0 means that the device has no limit.",
    fix="Set the limit with the vendor's tool, such as `nvidia-smi -pl`, `amd-smi set --power-cap` or "
    "`xpu-smi config --powerlimit`. Apply it at every boot.",
    reads="the enforced limit in nvidia-smi -q -x; power1_cap or power1_max in hwmon; "
    "the sum of a Gaudi's supplies in hl-smi -q",
    confirm="nvidia-smi --query-gpu=pci.bus_id,enforced.power.limit --format=csv",
    controls=("CM-6",),
    keys=("power.cap",),
    on_request=True,
    reported_by=_REPORT_A_LIMIT,
)
def cap(context: Context) -> Iterator[Finding]:
    """Compare each device's power limit with the policy's cap."""
    return each_gpu(context, partial(_check_limit, context))


def _check_limit(context: Context, gpu: Gpu) -> Iterator[Finding]:
    if is_second_die(gpu, context.gpus):
        return
    limit_w = need(gpu.power.limit_w)
    declared = context.policy.power.cap
    assert declared, "the rule runs only on request"
    allowed_w = cap_for(declared, gpu)
    expected = f"at most {show_watts(allowed_w)}"
    source = gpu.power.source
    if limit_w == 0:
        yield fail("the power limit is switched off", expected, "no limit", source)
    elif power_budgets.within(limit_w, allowed_w, declared):
        yield ok(f"every limit is {expected}", show_watts(limit_w), source)
    else:
        fix = None
        lowest_w = known(gpu.power.min_w) or 0
        if lowest_w > allowed_w:
            fix = f"The device cannot go under {show_watts(lowest_w)}: raise the policy's cap."
        elif gpu.is_vgpu_guest:
            fix = _SET_ON_THE_HYPERVISOR
        yield fail("the power limit is over the cap", expected, show_watts(limit_w), source, fix=fix)


@rule(
    "power.floor",
    title="Every power limit in force is at or over the floor",
    why="A device that was left at a low limit, as after a test or a repair, works without an error. "
    "It only runs slowly, and holds back every job that it is part of. The rule judges the limit that the "
    "device enforces, which the BMC can hold under the limit that was set.",
    fix="Raise the limit with the vendor's tool, such as `nvidia-smi -pl`, `amd-smi set --power-cap` or "
    "`xpu-smi config --powerlimit`. If the limit stays low, look for a limit in the BMC and for a failed "
    "power supply.",
    reads="the same limits as power.cap",
    confirm="nvidia-smi --query-gpu=pci.bus_id,enforced.power.limit,power.limit,power.default_limit --format=csv",
    controls=("CM-6",),
    severity="medium",
    keys=("power.floor",),
    on_request=True,
    reported_by=_REPORT_A_LIMIT,
)
def floor(context: Context) -> Iterator[Finding]:
    """Compare each device's power limit with the policy's floor."""
    return each_gpu(context, partial(_check_floor, context))


def _check_floor(context: Context, gpu: Gpu) -> Iterator[Finding]:
    if is_second_die(gpu, context.gpus):
        return
    limit_w = need(gpu.power.limit_w)
    declared = context.policy.power.floor
    assert declared, "the rule runs only on request"
    source = gpu.power.source
    default_w = None
    if declared.is_share:
        default_w = need(gpu.power.default_w)
    floor_w = power_budgets.lowest_allowed_w(declared, default_w)
    if floor_w is None:
        yield missing(Unread(Reason.UNDETERMINED, source, "the default limit reads as 0"))
        return

    expected = f"at least {show_watts(floor_w)}"
    highest_w = known(gpu.power.max_w)
    if limit_w == 0 and highest_w:  # a device with a highest limit always has some limit
        yield missing(Unread(Reason.UNDETERMINED, source, "the limit reads as 0"))
    elif limit_w == 0:
        yield ok("a limit that is switched off holds nothing back", "no limit", source)
    elif limit_w >= floor_w:
        yield ok(f"every limit is {expected}", show_watts(limit_w), source)
    else:
        fix = _why_floor_is_out_of_reach(context, gpu, floor_w)
        yield fail("the power limit is under the floor", expected, show_watts(limit_w), source, fix=fix)


def _why_floor_is_out_of_reach(context: Context, gpu: Gpu, floor_w: float) -> str | None:
    """Return a fix for a floor that this host cannot give the device."""
    highest_w = known(gpu.power.max_w)
    if highest_w and highest_w < floor_w:
        return f"The device cannot go over {show_watts(highest_w)}: lower the policy's floor."
    declared_cap = context.policy.power.cap
    if declared_cap:  # the loader cannot compare watts with a percentage
        cap_w = power_budgets.allowed_w(declared_cap, known(gpu.power.default_w))
        if cap_w and cap_w < floor_w:
            return f"On this device the policy's floor is above its cap of {show_watts(cap_w)}: change one of them."
    if gpu.is_vgpu_guest:
        return _SET_ON_THE_HYPERVISOR
    return None


@rule(
    "power.budget",
    title="The limits add up to no more than the node's and the rack's budget",
    why="The devices may all draw their limits at once, so the power feed must be able to give the "
    "sum. The sum covers the accelerator boards, and each host's `power.host_overhead`. A rack is the hosts "
    "with the same `rack` in the inventory. "
    "A rack's result is unknown if one of its hosts is not assessed or is not in the run. "
    "A failure names the highest cap that would fit, or says why there is none.",
    fix="If the result names a cap that fits, set that cap. If no cap fits, put fewer devices on the feed, "
    "or raise the budget if the feed allows it.",
    reads="the same limits as power.cap",
    confirm="nvidia-smi --query-gpu=enforced.power.limit --format=csv",
    controls=("CM-6",),
    keys=("power.node_budget", "power.rack_budget"),
    consults=("power.host_overhead", "power.floor"),
    on_request=True,
    reported_by=_REPORT_A_LIMIT,
)
def budget(context: Context) -> Iterator[Finding]:
    """Check the node's budget, and that the node's limits are known for its rack's budget."""
    declared = context.policy.power
    if declared.node_budget is not None:
        yield from demanded("power.node_budget", _check_node_budget, context, declared.node_budget)
    if declared.rack_budget is not None:
        yield from demanded("power.rack_budget", _check_share_of_rack, context)


@dataclass(frozen=True)
class _Limits:
    """The power limits of a node that were read."""

    total_w: float
    is_unbounded: bool  # a device's limit is switched off
    gap: Unread | None  # why the total may lack a device
    ranges: tuple[LimitRange, ...] | None  # None if there is a gap


def _limits_of(context: Context) -> _Limits:
    limits = []
    ranges = []
    gaps = []
    for gpu in context.gpus:
        if is_second_die(gpu, context.gpus):
            continue
        if isinstance(gpu.power.limit_w, Unread):
            gaps.append(gpu.power.limit_w)
        else:
            limits.append(gpu.power.limit_w)
            ranges.append(_range_of(gpu, context.policy.power.floor))
    scanned = context.facts.bus_scanned
    if isinstance(scanned, Unread) and scanned.reason is not Reason.NOT_IN_SOURCE:
        gaps.append(scanned)

    left_out = _devices_left_out(context)
    if left_out and not gaps:
        gaps.append(Unread(Reason.NOT_LISTED, "", left_out))
    if gaps:
        return _Limits(sum(limits), 0 in limits, most_telling(gaps), None)
    return _Limits(sum(limits), 0 in limits, None, tuple(ranges))


def _devices_left_out(context: Context) -> str | None:
    """Return which devices the sum lacks: those that are missing, or else those that the policy ignores."""
    ignored_count = sum(1 for device in context.facts.other_devices if device.why == IGNORED)
    claimed = context.driver.claimed_devices or 0  # the driver counts the ignored devices too
    expected = max(context.policy.gpus.count or 0, claimed - ignored_count)
    absent = max(expected - len(context.gpus), len(context.lost_addresses))
    if absent:
        return f"the sum lacks {count_of(absent, 'device')}"
    drawing_count = max(ignored_with_limit(context.facts), claimed - len(context.gpus))
    if drawing_count:
        return power_budgets.why_ignored_devices_matter(drawing_count)
    return None


def _range_of(gpu: Gpu, declared_floor: Amount | None) -> LimitRange:
    power = gpu.power
    return fitting_cap.limit_range(
        need(power.limit_w),
        known(power.min_w),
        known(power.max_w),
        power_budgets.lowest_allowed_w(declared_floor, known(power.default_w)),
        can_be_capped(gpu),
    )


def _check_node_budget(context: Context, budget_w: float) -> Iterator[Finding]:
    limits = _limits_of(context)
    overhead_w = context.policy.power.host_overhead or 0
    total = power_budgets.show_sum(limits.total_w, overhead_w)
    parts = power_budgets.what_adds_up(overhead_w)
    source = context.gpus[0].power.source

    if limits.is_unbounded or round(limits.total_w + overhead_w, 2) > budget_w:
        message = f"the {parts} add up to more than the node's budget"
        if limits.is_unbounded:
            message = "a device has no power limit"
            total = "unbounded"
        elif limits.gap is not None:
            total = f"at least {total}"
        fit = fitting_cap.highest_cap(limits.ranges, overhead_w, budget_w)
        causes: tuple[str, ...] = ()
        if _cap_fits(context, budget_w - overhead_w):
            causes = ("power.cap",)
        yield fail(message, _expected(budget_w, fit.advice), total, source, causes=causes)
    elif limits.gap is not None:
        yield missing(limits.gap)
    else:
        total_w = limits.total_w + overhead_w
        yield ok(f"the {parts} add up to {show_watts(total_w)} of {show_watts(budget_w)}", total, source)


def _cap_fits(context: Context, boards_budget_w: float) -> bool:
    """Say whether the node would keep to its budget if every device kept to the policy's cap."""
    declared = context.policy.power.cap
    if declared is None:
        return False
    total_w = 0.0
    for gpu in context.gpus:
        if is_second_die(gpu, context.gpus):
            continue
        allowed_w = power_budgets.allowed_w(declared, known(gpu.power.default_w))
        if allowed_w is None:
            return False
        total_w += allowed_w
    return round(total_w, 2) <= boards_budget_w


def _expected(budget_w: float, advice: str | None) -> str:
    """Return what a budget expects, with the cap that would fit if it failed.

    The cap is not in the message, whose words tell one fault from another in a history. Nor is it
    in the fix, since views show one fix for hosts whose results are otherwise alike.
    """
    expected = f"at most {show_watts(budget_w)}"
    if advice:
        return f"{expected}; {advice}"
    return expected


def _check_share_of_rack(context: Context) -> Iterator[Finding]:
    limits = _limits_of(context)
    if context.facts.rack is None:
        detail = "the inventory gives the host no rack"
        yield missing(Unread(Reason.UNDETERMINED, "power.rack_budget", detail))
    elif limits.gap is not None:
        yield missing(limits.gap)
    else:
        message = "its limits were read for its rack, which has a result of its own"
        yield ok(message, power_budgets.show_sum(limits.total_w, context.policy.power.host_overhead))


def provision(context: Context) -> Provision:
    """Return what a host may draw at once, for its rack's sum."""
    power = context.policy.power
    declared = Provision(0, rack_budget_w=power.rack_budget, overhead_w=power.host_overhead or 0)
    limits = attempt(_limits_of, context)
    if isinstance(limits, Unread):
        ignored_count = ignored_with_limit(context.facts)
        if ignored_count:
            return replace(declared, lacking=power_budgets.why_ignored_devices_matter(ignored_count))
        if limits.reason is Reason.NO_DEVICE and context.policy.gpus.count == 0:
            return replace(declared, ranges=())
        return replace(declared, lacking=str(limits))
    lacking = None
    if limits.is_unbounded:
        lacking = "a device has no power limit"
    elif limits.gap is not None:
        lacking = str(limits.gap)
    return replace(
        declared, watts=limits.total_w, lacking=lacking, is_unbounded=limits.is_unbounded, ranges=limits.ranges
    )


def rack_finding(rack: Budget) -> Finding:
    """Return the power.budget finding about one rack."""
    expected = _expected(rack.budget_w or 0, rack.advice)
    total = power_budgets.show_sum(rack.provisioned_w or 0, rack.overhead_w)
    if rack.without_overhead:
        total += f"; no power.host_overhead is declared for {listing(rack.without_overhead, 20)}"
    parts = power_budgets.what_adds_up(rack.overhead_w)
    source = f"the limits on {listing(rack.hosts, 20)}"
    if rack.status == "fail":
        if rack.unknown:
            total = f"at least {total}; {rack.unknown}"
        message = f"the {parts} in rack {rack.name} add up to more than its budget"
        finding = fail(message, expected, total, source)
    elif rack.status == "unknown":
        detail = f"its sum is not whole: {rack.unknown}"
        finding = missing(Unread(Reason.UNDETERMINED, f"rack {rack.name}", detail))
    else:
        message = f"the {parts} in rack {rack.name} are within its budget"
        finding = replace(ok(message, total, source), expected=expected)
    return replace(finding, subject=rack.name, key="power.rack_budget")
