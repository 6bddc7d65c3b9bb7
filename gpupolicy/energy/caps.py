"""Checks a device's power limit and its draw against the cap that the policy declares."""

from __future__ import annotations

from gpupolicy.energy.observed import ObservedDevice
from gpupolicy.energy.tally import OVERDRAW_FACTOR, Tally
from gpupolicy.model import power_budgets
from gpupolicy.model.budget import Compliance
from gpupolicy.model.energy import Device
from gpupolicy.model.policy import Amount
from gpupolicy.model.units import show_watts

# A history vouches for a limit only if it covers this share of the window.
_LEAST_COVERAGE = 0.5
# The mean over a shorter time may be above a cap that is in force.
_LEAST_SECONDS_FOR_A_MEAN = 60


def highest_limit(observed: ObservedDevice) -> float | None:
    """Return the highest power limit in the device's readings, or else the limit that it has now."""
    if observed.meter and observed.meter.highest_limit_w is not None:
        return observed.meter.highest_limit_w
    return observed.limit_w


def lowest_limit(observed: ObservedDevice) -> float | None:
    """Return the lowest power limit in the device's readings, or else the limit that it has now. 0 is no limit."""
    if observed.meter and observed.meter.limit_periods:
        return min((period.watts for period in observed.meter.limit_periods if period.watts), default=None)
    return observed.limit_w


def doubt_about_limit(observed: ObservedDevice, device: Device) -> str | None:
    """Return why the limit may not have bounded the device's draw over the whole window.

    The text follows a subject, as in "a device drew more than its limit".
    """
    if not device.limit_w or observed.meter is None:
        return None
    tally = observed.meter.tally
    if max(tally.overdrawn_w, device.mean_w or 0) > OVERDRAW_FACTOR * device.limit_w:
        return "drew more than its limit"

    is_partial = observed.is_limit_partial
    if observed.limit_w is None:  # only the readings tell its limit
        has_readings_without_limit = tally.limit_known_s < 0.99 * tally.seconds
        if has_readings_without_limit or (device.coverage or 0) < _LEAST_COVERAGE:
            is_partial = True
    if is_partial:
        return "has a limit that is known for only a part of the window"
    return None


def check(observed: ObservedDevice, device: Device, cap: Amount) -> tuple[Compliance, str | None]:
    """Return whether the device keeps to the cap, and the reason if its limit does not show that."""
    limit_w = device.limit_w
    declared_w = device.declared_w
    if limit_w == 0:  # the limit is switched off
        return "fail", None
    if limit_w and declared_w and not power_budgets.within(limit_w, declared_w, cap):
        return "fail", None

    if declared_w and observed.meter:
        sustained_w = _sustained_draw_w(observed.meter.tally, device)
        if sustained_w > OVERDRAW_FACTOR * declared_w:
            declared = show_watts(declared_w)
            return "fail", f"it kept drawing over a tenth more than the declared cap of {declared}"

    if not limit_w or not declared_w:
        return "unknown", "the source does not give its limit or its default"
    doubt = doubt_about_limit(observed, device)
    if doubt:
        return "unknown", f"it {doubt}"
    return "pass", None


def _sustained_draw_w(tally: Tally, device: Device) -> float:
    """Return the highest draw that lasted too long to be a spike."""
    if (device.seconds or 0) < _LEAST_SECONDS_FOR_A_MEAN:
        return tally.overdrawn_w
    return max(device.mean_w or 0, tally.overdrawn_w)
