"""Predicts boot.power_cap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpupolicy.model.facts import CapSetter
from gpupolicy.model.power_budgets import TOLERANCE_W
from gpupolicy.model.reading import need
from gpupolicy.model.units import show_watts
from gpupolicy.rules.context import Context, vendor_of_driver
from gpupolicy.rules.findings import Finding, fail, listing, ok
from gpupolicy.rules.first_boot.common import left_to_the_node


def at_boot(context: Context) -> Iterator[Finding]:
    """Check that a command at boot sets the policy's cap on every device."""
    cap = context.policy.power.cap
    if not cap or (cap.is_share and cap.value >= 100):
        raise left_to_the_node("the policy has no cap, so only a node shows whether one must be applied")
    drivers = context.facts.drivers
    if drivers and not any(vendor_of_driver(driver).power_cap for driver in drivers):
        raise left_to_the_node("gpupolicy does not know which commands set this device's cap")

    expected = f"a command that sets {cap.text}"
    setters = need(context.facts.boot.cap_setters)
    if not setters:
        yield fail("nothing applies the cap at boot", expected, "none", "/etc/systemd/system")
        return
    for setter in setters:
        if setter.watts and not cap.is_share and setter.watts > cap.value + TOLERANCE_W:
            yield fail("the limit that is set at boot is too high", expected, show_watts(setter.watts), setter.source)
            return
    if cap.is_share and any(setter.watts for setter in setters):
        raise left_to_the_node(f"{setters[0].source} sets watts, and only a device shows its default limit")
    source = setters[0].source
    left_out = _left_out(setters, context.policy.gpus.count)
    if left_out:
        message = f"the command that applies caps at boot leaves out device {listing(left_out)}"
        yield fail(message, expected, "other devices only", source)
    else:
        yield ok("a command applies the cap at boot", source, source)


def _left_out(setters: Sequence[CapSetter], count: int | None) -> list[str]:
    """Return the indexes of the devices that no command selects."""
    selected: set[str] = set()
    for setter in setters:
        if setter.devices is None:
            return []
        selected.update(setter.devices)
    if count is None or not all(selector.isdigit() for selector in selected):
        raise left_to_the_node(f"{setters[0].source} caps only some devices, and a node may have others")
    return [str(index) for index in range(count) if str(index) not in selected]
