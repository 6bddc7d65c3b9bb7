"""power.*: the limits in force, one for each physical device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.model import power_budgets
from gpupolicy.model.energy import Budget
from gpupolicy.model.gpu import Gpu, is_second_die
from gpupolicy.model.reading import Reason, Unread, attempt, known, lacks, most_telling, need
from gpupolicy.model.report import Provision
from gpupolicy.model.units import count_of, show_watts
from gpupolicy.rules.base import Context, Finding, demanded, each_gpu, fail, listing, missing, ok, rule


def cap_for(context: Context, gpu: Gpu) -> float:
    cap = context.policy.power.cap
    assert cap
    return power_budgets.allowed_w(cap, need(gpu.power.default_w) if cap.is_share else None) or 0


@rule(
    "power.cap",
    title="Every power limit in force is at or under the cap",
    why="Caps go back to the default at a reboot or a driver reload, often on one device only. A limit of 0 means "
    "that there is none.",
    fix="Set the limit (`nvidia-smi -pl`, `amd-smi set --power-cap`, `xpu-smi config --powerlimit`), and apply it "
    "at every boot.",
    reads="the enforced limit in nvidia-smi -q -x; power1_cap or power1_max in hwmon",
    confirm="nvidia-smi --query-gpu=pci.bus_id,enforced.power.limit --format=csv",
    keys=("power.cap",),
    on_request=True,
    vendors=("nvidia", "amd", "intel"),
)
def cap(context: Context) -> Iterator[Finding]:
    def judge(gpu: Gpu) -> Iterator[Finding]:
        if is_second_die(gpu, context.gpus):
            return
        limit, allowed, source = need(gpu.power.limit_w), cap_for(context, gpu), gpu.power.source
        lowest = known(gpu.power.min_w) or 0
        fix = f"The device cannot go under {show_watts(lowest)}: raise the policy's cap." if lowest > allowed else None
        if limit == 0:
            yield fail("the power limit is switched off", f"at most {show_watts(allowed)}", "no limit", source)
        elif context.policy.power.cap and not power_budgets.within(limit, allowed, context.policy.power.cap):
            yield fail(
                "the power limit is over the cap", f"at most {show_watts(allowed)}", show_watts(limit), source, fix=fix
            )
        else:
            yield ok(f"every limit is at most {show_watts(allowed)}", show_watts(limit), source)

    return each_gpu(context, judge)


@rule(
    "power.budget",
    title="The limits add up to no more than the node's and the rack's budget",
    why="The limits are what the devices may draw at once, and so what the power feed must be able to give. "
    "The sum covers accelerator boards only. A rack is the hosts with the same `rack` in the inventory, and is "
    "unknown while one of them is not assessed or not in the run.",
    fix="Lower the devices' limits, or raise the budget if the feed allows it.",
    reads="the same limits as power.cap",
    confirm="nvidia-smi --query-gpu=enforced.power.limit --format=csv",
    keys=("power.node_budget", "power.rack_budget"),
    on_request=True,
    vendors=("nvidia", "amd", "intel"),
)
def budget(context: Context) -> Iterator[Finding]:
    if context.policy.power.node_budget is not None:
        yield from demanded(lambda: _node(context, context.policy.power.node_budget or 0), "power.node_budget")
    if context.policy.power.rack_budget is not None:
        yield from demanded(lambda: _share_of_a_rack(context), "power.rack_budget")


def _limits(context: Context) -> tuple[list[float], Unread | None]:
    """Those that were read, and why they are not all."""
    limits = [gpu.power.limit_w for gpu in context.gpus if not is_second_die(gpu, context.gpus)]
    scanned = [] if lacks(context.facts.bus_scanned, Reason.NOT_IN_SOURCE) else [context.facts.bus_scanned]
    unread = [gap for gap in (*limits, *scanned) if isinstance(gap, Unread)]
    expected = max(context.policy.gpus.count or 0, context.driver.claimed_devices or 0)
    if lost := max(expected - len(context.gpus), len(context.lost)):
        unread = unread or [Unread(Reason.NOT_LISTED, "", f"the sum lacks {count_of(lost, 'device')}")]
    return [limit for limit in limits if not isinstance(limit, Unread)], most_telling(unread) if unread else None


def provision(context: Context) -> Provision:
    found = attempt(_limits, context)
    if isinstance(found, Unread):
        is_bare = found.reason is Reason.NO_DEVICE and context.policy.gpus.count == 0
        return Provision(0, None if is_bare else str(found), rack_budget_w=context.policy.power.rack_budget)
    limits, gap = found
    why = "a device has no power limit" if 0 in limits else None if gap is None else str(gap)
    return Provision(sum(limits), why, 0 in limits, rack_budget_w=context.policy.power.rack_budget)


def _share_of_a_rack(context: Context) -> Iterator[Finding]:
    limits, gap = _limits(context)
    if context.facts.rack is None:
        yield missing(Unread(Reason.UNDETERMINED, "power.rack_budget", "the inventory gives the host no rack"))
    elif gap is not None:
        yield missing(gap)
    else:
        yield ok("its limits were read for its rack, which has a result of its own", show_watts(sum(limits)))


def _node(context: Context, allowed: float) -> Iterator[Finding]:
    limits, gap = _limits(context)
    total, expected, source = sum(limits), f"at most {show_watts(allowed)}", context.gpus[0].power.source
    if 0 in limits:
        yield fail("a device has no power limit", expected, "unbounded", source, causes=("power.cap",))
    elif round(total, 2) > allowed:
        observed = "at least " * (gap is not None) + show_watts(total)
        yield fail(
            "the limits add up to more than the node's budget", expected, observed, source, causes=("power.cap",)
        )
    elif gap is not None:
        yield missing(gap)
    else:
        yield ok(f"the limits add up to {show_watts(total)} of {show_watts(allowed)}", show_watts(total), source)


def of_a_rack(rack: Budget) -> Finding:
    expected, total = f"at most {show_watts(rack.budget_w or 0)}", show_watts(rack.provisioned_w or 0)
    hosts = f"the limits on {listing(rack.hosts, 20)}"
    if rack.status == "fail":
        observed = f"at least {total}; {rack.unknown}" if rack.unknown else total
        found = fail(f"the limits in rack {rack.name} add up to more than its budget", expected, observed, hosts)
    elif rack.status == "unknown":
        found = missing(Unread(Reason.UNDETERMINED, f"rack {rack.name}", f"its sum is not whole: {rack.unknown}"))
    else:
        found = replace(ok(f"the limits in rack {rack.name} are within its budget", total, hosts), expected=expected)
    return replace(found, subject=rack.name, key="power.rack_budget")
