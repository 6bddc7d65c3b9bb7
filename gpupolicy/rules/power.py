"""The power.* rules: the limits in force, one for each physical device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from gpupolicy.knowledge.devices import is_second_die
from gpupolicy.model import power_budgets
from gpupolicy.model.energy import Budget
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.policy import Amount
from gpupolicy.model.reading import Reason, Unread, attempt, known, most_telling, need
from gpupolicy.model.report import Provision
from gpupolicy.model.units import count_of, show_watts
from gpupolicy.rules.base import all_vendors_but, rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, demanded, each_gpu, fail, listing, missing, ok

_REPORT_A_LIMIT = all_vendors_but("neuron", "tpu")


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
        yield fail("the power limit is over the cap", expected, show_watts(limit_w), source, fix=fix)


@rule(
    "power.budget",
    title="The limits add up to no more than the node's and the rack's budget",
    why="The devices may all draw their limits at once, so the power feed must be able to give the "
    "sum. The sum covers accelerator boards only. A rack is the hosts with the same `rack` in the "
    "inventory. A rack's result is unknown if one of its hosts is not assessed or is not in the run.",
    fix="Lower the devices' limits, or raise the budget if the feed allows it.",
    reads="the same limits as power.cap",
    confirm="nvidia-smi --query-gpu=enforced.power.limit --format=csv",
    controls=("CM-6",),
    keys=("power.node_budget", "power.rack_budget"),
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


def _limits_of(context: Context) -> _Limits:
    limits = []
    gaps = []
    for gpu in context.gpus:
        if is_second_die(gpu, context.gpus):
            continue
        if isinstance(gpu.power.limit_w, Unread):
            gaps.append(gpu.power.limit_w)
        else:
            limits.append(gpu.power.limit_w)
    scanned = context.facts.bus_scanned
    if isinstance(scanned, Unread) and scanned.reason is not Reason.NOT_IN_SOURCE:
        gaps.append(scanned)

    expected = max(context.policy.gpus.count or 0, context.driver.claimed_devices or 0)
    absent = max(expected - len(context.gpus), len(context.lost_addresses))
    gap = None
    if gaps:
        gap = most_telling(gaps)
    elif absent:
        gap = Unread(Reason.NOT_LISTED, "", f"the sum lacks {count_of(absent, 'device')}")
    return _Limits(sum(limits), 0 in limits, gap)


def _check_node_budget(context: Context, budget_w: float) -> Iterator[Finding]:
    limits = _limits_of(context)
    total = show_watts(limits.total_w)
    expected = f"at most {show_watts(budget_w)}"
    source = context.gpus[0].power.source
    causes = ("power.cap",)
    if limits.is_unbounded:
        yield fail("a device has no power limit", expected, "unbounded", source, causes=causes)
    elif round(limits.total_w, 2) > budget_w:
        if limits.gap is not None:
            total = f"at least {total}"
        message = "the limits add up to more than the node's budget"
        yield fail(message, expected, total, source, causes=causes)
    elif limits.gap is not None:
        yield missing(limits.gap)
    else:
        yield ok(f"the limits add up to {total} of {show_watts(budget_w)}", total, source)


def _check_share_of_rack(context: Context) -> Iterator[Finding]:
    limits = _limits_of(context)
    if context.facts.rack is None:
        detail = "the inventory gives the host no rack"
        yield missing(Unread(Reason.UNDETERMINED, "power.rack_budget", detail))
    elif limits.gap is not None:
        yield missing(limits.gap)
    else:
        message = "its limits were read for its rack, which has a result of its own"
        yield ok(message, show_watts(limits.total_w))


def provision(context: Context) -> Provision:
    """Return what a host's accelerators may draw at once, for its rack's sum."""
    rack_budget_w = context.policy.power.rack_budget
    limits = attempt(_limits_of, context)
    if isinstance(limits, Unread):
        if limits.reason is Reason.NO_DEVICE and context.policy.gpus.count == 0:
            return Provision(0, rack_budget_w=rack_budget_w)
        return Provision(0, str(limits), rack_budget_w=rack_budget_w)
    lacking = None
    if limits.is_unbounded:
        lacking = "a device has no power limit"
    elif limits.gap is not None:
        lacking = str(limits.gap)
    return Provision(limits.total_w, lacking, limits.is_unbounded, rack_budget_w=rack_budget_w)


def rack_finding(rack: Budget) -> Finding:
    """Return the power.budget finding about one rack."""
    expected = f"at most {show_watts(rack.budget_w or 0)}"
    total = show_watts(rack.provisioned_w or 0)
    source = f"the limits on {listing(rack.hosts, 20)}"
    if rack.status == "fail":
        if rack.unknown:
            total = f"at least {total}; {rack.unknown}"
        message = f"the limits in rack {rack.name} add up to more than its budget"
        finding = fail(message, expected, total, source)
    elif rack.status == "unknown":
        detail = f"its sum is not whole: {rack.unknown}"
        finding = missing(Unread(Reason.UNDETERMINED, f"rack {rack.name}", detail))
    else:
        message = f"the limits in rack {rack.name} are within its budget"
        finding = replace(ok(message, total, source), expected=expected)
    return replace(finding, subject=rack.name, key="power.rack_budget")
