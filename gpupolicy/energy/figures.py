"""One device's figures, each with its method, window and coverage, and what is worth pointing out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timezone

from gpupolicy.energy.observed import Observation, ObservedDevice
from gpupolicy.energy.tally import GAPS_KEPT, OVER
from gpupolicy.model.energy import Compliance, Device, Gap, Measured, Method
from gpupolicy.model.policy import Amount
from gpupolicy.model.power_budgets import allowed_w, within
from gpupolicy.model.units import show_watts

_SLIGHT = 0.02
_ENOUGH = 0.5  # of the window, for a history to vouch for a limit


def moment(seconds: float, has_zone: bool) -> str:
    text = datetime.fromtimestamp(seconds, timezone.utc).replace(tzinfo=None).isoformat(timespec="milliseconds")
    return text.removesuffix(".000") + "Z" * has_zone


def window_of(device: ObservedDevice, observation: Observation) -> tuple[float, float] | None:
    return device.window or observation.window


def _is_miscounting(device: ObservedDevice) -> bool:
    """Over many intervals, samples cannot be off by half. Some counters are."""
    tally = device.meter.tally if device.meter else None
    if not tally or tally.compared < 8 or not tally.compared_samples_j:
        return False
    return not 0.5 <= tally.compared_counter_j / tally.compared_samples_j <= 2


def _is_coarse(device: ObservedDevice) -> bool:
    """Without samples, a counter that lags shows leaps of power that never were."""
    meter = device.meter
    return bool(meter and meter.is_coarse and meter.tally.unsampled_s > _SLIGHT * meter.tally.seconds)


def measured(device: ObservedDevice, observation: Observation) -> Measured:
    meter, window = device.meter, window_of(device, observation)
    if not device.is_available or device.is_second_die:
        return Measured(method="not available", reason=device.reason or "its board is counted on its other die")
    start, end = (moment(edge, observation.has_zone) for edge in window) if window else (None, None)
    tally = meter and meter.finish()
    if not (meter and tally and window and tally.joules >= 0.001):
        why = "it reported no power" if tally and tally.seconds else "it has no two readings in a row in the window"
        why = tally.gaps[0][2] if tally and tally.gaps and "counter" in tally.gaps[0][2] else why
        if tally and not tally.seconds and any(gap[2] == "a reading is missing" for gap in tally.gaps):
            why = "its readings give no power"
        return Measured(start=start, end=end, reason=device.reason or why)
    joules, counted = tally.joules, tally.counter_s / tally.seconds
    if _is_miscounting(device):
        joules, counted = joules - tally.compared_counter_j + tally.compared_samples_j, 0
    method: Method = "samples" if counted < _SLIGHT else "counter" if counted > 1 - _SLIGHT else "counter and samples"
    pace = 1.5 * (meter.usual_s or 0)  # less than this at an edge is where the readings happen to fall
    before, after = (
        [(a, b, "no readings")] * (b - a > pace) for a, b in ((window[0], meter.first), (meter.last, window[1]))
    )
    gaps = [*before, *tally.gaps, *after][:GAPS_KEPT]
    return Measured(
        energy_j=round(joules, 3),
        seconds=round(tally.seconds, 3),
        mean_w=round(joules / tally.seconds, 3),
        peak_w=round(max(tally.peak_w, 0 if meter.is_coarse else tally.unsampled_peak_w), 3) or None
        if device.is_resolved
        else None,
        method=method,
        coverage=round(min(1.0, tally.seconds / (window[1] - window[0])), 6),
        start=start,
        end=end,
        interval_s=meter.usual_s and round(meter.usual_s, 3),
        gaps=tuple(Gap(moment(a, observation.has_zone), moment(b, observation.has_zone), why) for a, b, why in gaps),
        gap_count=tally.gap_count + len(before) + len(after),
    )


def limit_of(device: ObservedDevice) -> float | None:
    read = device.meter.highest_limit_w if device.meter else None
    return device.limit_w if read is None else read


def doubt(device: ObservedDevice, found: Measured) -> str | None:
    """Why the limit that was read does not bound the device's draw over the window."""
    limit, tally = limit_of(device), device.meter.tally if device.meter else None
    if not (limit and tally):
        return None
    if tally.overdrawn_w > OVER * limit or (found.mean_w or 0) > OVER * limit:
        return "drew more than its limit"
    is_short = device.limit_w is None and (
        tally.limited_known_s < 0.99 * tally.seconds or (found.coverage or 0) < _ENOUGH
    )
    return "has a limit that is known for only a part of the window" if is_short or device.is_limit_partial else None


def _cap(device: ObservedDevice, found: Device, cap: Amount) -> tuple[Compliance, str | None]:
    limit, declared = found.limit_w, found.declared_w
    if limit == 0 or (limit and declared and not within(limit, declared, cap)):
        return "fail", None
    if declared and device.meter:
        mean = (found.mean_w or 0) * ((found.seconds or 0) >= 60)
        if max(mean, device.meter.tally.overdrawn_w) > OVER * declared:
            return "fail", f"it kept drawing over a tenth more than the declared cap of {show_watts(declared)}"
    if not (limit and declared):
        return "unknown", "the source does not give its limit or its default"
    why = doubt(device, found)
    return ("unknown", f"it {why}") if why else ("pass", None)


def figures(device: ObservedDevice, observation: Observation, cap: Amount | None, what_if_w: float | None) -> Device:
    base, limit = measured(device, observation), limit_of(device)
    declared = allowed_w(cap, device.default_w) if cap and not device.is_second_die else None
    found = Device(
        **vars(base),
        **{
            name: getattr(device, name)
            for name in ("name", "address", "model", "default_w", "min_w", "max_w", "survives_reboot")
        },
        declared_w=declared,
        limit_w=limit,
        headroom_w=round(device.default_w - limit, 3) if device.default_w and limit else None,
    )
    if cap and not device.is_second_die:
        status, why = _cap(device, found, cap)
        found = replace(found, cap=status, cap_reason=why)
    if what_if_w and not device.is_second_die and (limit is not None or device.max_w or base.energy_j):
        found = replace(found, what_if_w=min(max(what_if_w, device.min_w or 0), device.max_w or what_if_w))
    if device.meter and base.energy_j is not None and device.is_resolved:
        tally = device.meter.tally
        is_fine = not _is_coarse(device)
        found = replace(
            found,
            at_cap_s=round(tally.at_cap_s, 3) if tally.limited_known_s and is_fine else None,
            idle_s=round(tally.idle_s, 3) if tally.load_known_s else None,
            idle_j=round(tally.idle_j, 3) if tally.load_known_s else None,
            what_if_limited_s=round(tally.above_what_if_s, 3) if what_if_w and is_fine else None,
        )
    return replace(found, notes=tuple(_notes(found, device, what_if_w)))


def _notes(found: Device, device: ObservedDevice, what_if_w: float | None) -> Iterator[str]:
    """Without the device's own readings, so that many devices share one note."""
    limit = found.limit_w
    if found.survives_reboot is False:
        yield "its cap would not survive a reboot"
    if what_if_w and found.what_if_w not in (None, what_if_w):
        yield f"the what-if cap is outside its range, so it provisions {show_watts(found.what_if_w or 0)}"
    if not (found.seconds and found.mean_w and device.meter):
        return
    if device.is_package:
        yield "its counter covers the package, and not the whole board"
    if _is_coarse(device):
        yield "it lacks power samples, and its counter is too coarse to show a peak or the time at a cap"
    if found.cap == "pass" and device.limit_w is None and (found.coverage or 0) < 0.95:
        yield "its cap is judged for the measured time only"
    if _is_miscounting(device):
        yield "its counter disagrees with its power samples, so the samples were used"
    elif device.meter.distrusted_s > 0.1 * found.seconds:
        yield "its counter stood still or leapt, and was not used there"
    ceiling = limit or found.declared_w
    if ceiling and found.mean_w > 1.05 * ceiling:
        yield f"its mean draw is above {'its limit' if limit else 'the declared cap'} of {show_watts(ceiling)}"
    elif (
        limit
        and found.at_cap_s == 0
        and ((found.headroom_w or 0) > 0 or (found.default_w is None and found.declared_w))
    ):
        yield f"its cap of {show_watts(limit)} never engaged in the measured time"
    if found.idle_s and found.idle_j:
        share, is_high = found.idle_s / found.seconds, ceiling and found.idle_j / found.idle_s >= 0.2 * ceiling
        if share >= 0.5:
            yield "it drew power while idle for over half of the measured time"
        elif share >= 0.1 and is_high:
            yield "it drew over a fifth of its limit while idle"
