"""gpu.*: whether each device is well."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge.kernel_errors import Meaning, classify
from gpupolicy.model.facts import Event
from gpupolicy.model.gpu import Gpu, Sensor
from gpupolicy.model.reading import Reason, Unread, known, lacks, need
from gpupolicy.model.report import Evidence
from gpupolicy.model.units import count_of
from gpupolicy.rules.base import (
    Context,
    Finding,
    demanded,
    each,
    each_gpu,
    fail,
    guarded,
    listing,
    missing,
    ok,
    rule,
    skip,
    state,
    warn,
)


@rule(
    "gpu.responsive",
    title="No accelerator is lost, hung or waiting for a reset",
    why="A wedged device takes jobs and fails them. A vendor tool that hangs is the usual first sign, so it counts "
    "as one.",
    fix="Drain the node and reset the device or reboot. If it recurs, open a hardware ticket.",
    reads="PCI configuration space, live sysfs values, and the vendor's tool under a deadline",
    confirm="timeout 30 nvidia-smi -q | grep -iE 'lost|reset|recovery'",
    severity="critical",
)
def responsive(context: Context) -> Iterator[Finding]:
    def judge(gpu: Gpu) -> Iterator[Finding]:
        if gpu.vendor == "nvidia" and lacks(gpu.health, Reason.UNSUPPORTED):
            need(Unread(Reason.UNDETERMINED, gpu.source, "gives no live value, which every working GPU does"))
        health = need(gpu.health)
        if health.fault:
            yield fail(
                f"the device {health.fault}",
                "answers, and asks for no reset",
                health.fault.partition(":")[0],
                health.source,
            )
        else:
            yield ok("every device answers", source=health.source)

    return each_gpu(context, judge)


@rule(
    "gpu.ecc",
    title="ECC is as declared, with no uncorrectable error since the driver loaded",
    why="An uncorrectable error has already corrupted or killed a job. Errors from earlier in the device's life "
    "are stated, and do not fail: `gpu.memory_repair` judges whether they were repaired.",
    fix="Drain the node and reset the device, so that it retires the bad memory. If errors recur, have it replaced.",
    reads="nvidia-smi -q -x; ras/*_err_count or ras/aca_* in sysfs; Neuron's ECC counters; the mode alone from xpu-smi",
    confirm="nvidia-smi -q -d ECC; grep . /sys/class/drm/card*/device/ras/{*_err_count,aca_*}",
    severity="critical",
    keys=("gpus.ecc",),
    vendors=("nvidia", "amd", "intel", "aws"),
)
def ecc(context: Context) -> Iterator[Finding]:
    wanted = context.policy.gpus.ecc

    def mode(gpu: Gpu) -> Iterator[Finding]:
        found, expected = gpu.ecc, state(bool(wanted))
        fix = "Drain the node, set the mode (`nvidia-smi -e 1` or `-e 0`) and reboot."
        enabled = False if gpu.vendor == "nvidia" and lacks(found.enabled, Reason.UNSUPPORTED) else need(found.enabled)
        if enabled != wanted:
            observed = "not supported" if isinstance(found.enabled, Unread) else state(enabled)
            yield fail(f"ECC is {observed}", expected, observed, found.source, fix=fix)
        elif gpu.vendor == "nvidia" and enabled is found.enabled and need(found.enabled_after_reset) != wanted:
            yield warn(
                "the ECC mode changes at the next reset",
                expected,
                f"{state(not wanted)} is pending",
                found.source,
                fix=fix,
            )
        else:
            yield ok(f"ECC is {expected}", expected, found.source)

    def errors(gpu: Gpu) -> Iterator[Finding]:
        if gpu.ecc.enabled is False and lacks(gpu.ecc.uncorrectable, Reason.UNSUPPORTED):
            yield skip(Reason.UNSUPPORTED, "ECC is disabled, so the device does not count memory errors")
            return
        number = need(gpu.ecc.uncorrectable)
        if number:
            yield fail(
                f"the device counted {count_of(number, 'uncorrectable error')}", "0", str(number), gpu.ecc.source
            )
            return
        yield ok("no uncorrectable error since the driver loaded", source=gpu.ecc.source)
        if earlier := known(gpu.ecc.uncorrectable_lifetime):
            message = f"{gpu.subject} had {count_of(earlier, 'uncorrectable error')} earlier in its life"
            yield ok(message, f"{earlier} in the life of {gpu.subject}", gpu.ecc.source)

    if wanted is not None:
        yield from demanded(lambda: each_gpu(context, mode), "gpus.ecc")
    yield from guarded(lambda: each_gpu(context, errors))


@rule(
    "gpu.memory_repair",
    title="No memory repair is pending or has failed",
    why="Until a pending remap or retirement is applied, jobs can land on the bad memory. After a failed one they "
    "always can. Completed repairs are healthy.",
    fix="Pending: drain the node and reset the device. Failed: have the device replaced.",
    reads="remapped rows and retired pages in nvidia-smi -q -x; ras/gpu_vram_bad_pages; Neuron's repairable error "
    "counter",
    confirm="nvidia-smi -q -d ROW_REMAPPER,PAGE_RETIREMENT",
    severity="critical",
    vendors=("nvidia", "amd", "aws"),
)
def memory_repair(context: Context) -> Iterator[Finding]:
    def judge(gpu: Gpu) -> Iterator[Finding]:
        repair = gpu.repair
        if repair.failed is True:
            fix = "Drain the node and have the device replaced."
            yield fail("the device could not repair its memory", "no failed repair", "failed", repair.source, fix=fix)
        elif need(repair.pending):
            fix = "Drain the node and reset the device."
            yield fail("a memory repair waits for a reset", "none pending", "pending", repair.source, fix=fix)
        else:
            if not lacks(repair.failed, Reason.UNSUPPORTED):
                need(repair.failed)
            done = known(repair.completed)
            yield ok(
                "no repair is pending or has failed",
                f"{done} completed on {gpu.subject}" if done else None,
                repair.source,
            )

    return each_gpu(context, judge)


@rule(
    "gpu.throttling",
    title="No hardware slowdown or power brake is active",
    why="These cut the clocks by half or more, and one slow device holds back a whole job. "
    "Idling and reaching the power cap are normal; a thermal slowdown by the driver warns.",
    fix="Check airflow or coolant, and the power supplies and their cables.",
    reads="clock event reasons in nvidia-smi -q -x; amd-smi metric on MI300 and later; Intel's throttle reasons in "
    "sysfs",
    confirm="nvidia-smi -q -d PERFORMANCE",
    vendors=("nvidia", "amd", "intel"),
)
def throttling(context: Context) -> Iterator[Finding]:
    def judge(gpu: Gpu) -> Iterator[Finding]:
        found = need(gpu.throttle)
        if found.hardware:
            yield fail(
                "the hardware is slowing the device down", "no slowdown", ", ".join(found.hardware), found.source
            )
        elif found.thermal:
            yield warn(
                "the device is slowed down to keep it cool", "no slowdown", ", ".join(found.thermal), found.source
            )
        else:
            yield ok("no device is slowed down", source=found.source)

    return each_gpu(context, judge)


@rule(
    "gpu.temperature",
    title="Each accelerator is under its own temperature limit",
    why="At its limit a device slows down, and a little above it shuts off.",
    fix="Check fans, airflow, coolant and the heat sink.",
    reads="temperatures and limits in nvidia-smi -q -x or hwmon",
    confirm="nvidia-smi -q -d TEMPERATURE; grep . /sys/class/drm/card*/device/hwmon/*/temp*",
    vendors=("nvidia", "amd", "intel"),
)
def temperature(context: Context) -> Iterator[Finding]:
    def sensor(found: Sensor) -> Iterator[Finding]:
        margin = need(found.margin_c)
        if margin > 0:
            yield ok("every sensor is under its limit", source=found.source)
        else:
            now = known(found.celsius)
            expected = "under its limit" if now is None else f"under {now + margin:g} C"
            observed = f"{-margin:g} C over" if now is None else f"{now:g} C"
            yield fail(f"the {found.name} temperature is at or over the limit", expected, observed, found.source)

    return each_gpu(context, lambda gpu: each(need(gpu.sensors), sensor))


@rule(
    "gpu.kernel_errors",
    title="The kernel has logged no accelerator hardware error since boot",
    why="Xids, SXids, resets and RAS events are often the only trace of a fault. Those that an application causes "
    "are no finding, and a code that the table lacks warns. `gpus.xids` overrides the table.",
    fix="Drain the node and follow the action given for the event.",
    reads="/dev/kmsg, or the journal when the ring buffer has wrapped; usually needs root",
    confirm="sudo journalctl -k -b | grep -E 'Xid|amdgpu|i915|xe '",
    severity="critical",
    keys=("gpus.xids",),
    vendors=("nvidia", "amd", "intel"),
)
def kernel_errors(context: Context) -> Iterator[Finding]:
    facts = context.facts
    left_out = {*(device.address for device in facts.other_devices), *context.policy.gpus.ignore}
    numbered = {event.address for event in facts.log.events if (event.kind, event.code) == ("Xid", 79)}
    harmless = []
    for event in facts.log.events:
        meaning = _meaning(context, event)
        if meaning is None or event.address in left_out or (event.kind == "off-bus" and event.address in numbered):
            continue
        name = event.kind if event.code is None else f"{event.kind} {event.code}"
        if meaning.status == "pass":
            harmless.append(name)
            continue
        message = meaning.meaning if event.code is None else f"{name}: {meaning.meaning}"
        observed = event.line + (f" ({event.count} lines)" if event.count > 1 else "")
        judged = (fail if meaning.status == "fail" else warn)(
            message, "no such event", observed, fix=meaning.action, subject=event.address
        )
        causes = ("gpu.responsive", "gpu.count") if event.is_loss else ()
        yield replace(judged, evidence=(Evidence(facts.log.source, event.line),), causes=causes)
    if not any(gpu.vendor in kernel_errors.vendors for gpu in context.gpus):
        yield skip(Reason.NOT_COVERED, "the table has no log patterns for this vendor")
    elif isinstance(facts.log.covers_boot, Unread):
        yield missing(facts.log.covers_boot)
    else:
        observed = f"harmless: {listing(sorted(set(harmless)))}" if harmless else "none"
        yield ok("no hardware error is logged", observed, facts.log.source)


def _meaning(context: Context, event: Event) -> Meaning | None:
    meaning, overrides = classify(event.kind, event.code), context.policy.gpus.xids
    if meaning is None:
        return None
    if event.code in overrides.ignore or event.code in overrides.fail:
        return replace(meaning, status="fail" if event.code in overrides.fail else "pass")
    if event.nonfatal and meaning.status == "fail":
        return replace(meaning, status="warn")
    return replace(meaning, status="fail") if event.kind == "SXid" and ", Fatal" in event.line else meaning
