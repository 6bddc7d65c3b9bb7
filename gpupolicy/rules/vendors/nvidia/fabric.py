"""NVIDIA's fabric: the NVSwitches, the fabric manager, and the state that each GPU reports."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from gpupolicy.model.facts import Driver
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import MissingError, Reason, Unread, known, lacks, need
from gpupolicy.rules.context import Context
from gpupolicy.rules.device_support import same_version
from gpupolicy.rules.findings import Finding, each_gpu, fail, guarded, has_failure, ok, skip, warn

_WRONG_VERSION = "the fabric manager is not the driver's version"
_PACKAGES = "the installed packages"
_SERVICE = "systemctl is-active nvidia-fabricmanager"
_SWITCH_DRIVER = "nvidia-nvswitch"
_ARCHITECTURES_WITH_STATE = ("Hopper", "Blackwell")


def check_fabric(context: Context, driver: Driver) -> Iterator[Finding]:
    """Check the fabric manager, and then that every GPU has joined the fabric."""
    if context.facts.is_image:
        yield from check_packaged_manager(context, driver)
        return
    manager_findings = list(guarded(_check_manager, context, driver))
    yield from manager_findings
    if not has_failure(manager_findings):  # the GPUs would only repeat the manager's failure
        yield from each_gpu(context, partial(_check_gpu_state, context))


def check_shared_switches(context: Context) -> Iterator[Finding]:
    """Check the fabric manager of a passthrough host that keeps the NVSwitches, and so runs it for its guests."""
    fabric = context.facts.fabric
    if _SWITCH_DRIVER not in need(fabric.switches).values():
        raise MissingError(context.job.not_here)
    for driver in context.facts.drivers:
        if driver.vendor == "nvidia":
            yield from _check_manager(context, driver)


def check_packaged_manager(context: Context, driver: Driver) -> Iterator[Finding]:
    """Yield a failure if an image has a fabric manager of another version than its driver."""
    version = need(context.facts.fabric.manager_version)
    if version and not same_version(version, need(driver.version)):
        yield fail(_WRONG_VERSION, str(driver.version), version, _PACKAGES)


def _check_manager(context: Context, driver: Driver) -> Iterator[Finding]:
    fabric = context.facts.fabric
    if not need(fabric.needs_manager):
        yield skip(Reason.UNSUPPORTED, "this node has no NVSwitch")
        return
    is_operators = context.job.operator_owns(driver)
    version = known(fabric.manager_version)
    loaded = known(driver.version)
    if loaded:
        yield from _check_switches(known(fabric.switches) or {})

    if version and loaded and not is_operators and not same_version(version, loaded):
        observed = f"{version}, {known(fabric.manager_state) or 'state unread'}"
        yield fail(_WRONG_VERSION, loaded, observed, _PACKAGES, causes=("driver.consistent",))
        return
    if is_operators and all(known(gpu.fabric) for gpu in context.gpus_of(driver)):
        return  # the manager is inside the operator's container, and the GPUs' own state says more

    state = need(fabric.manager_state)
    if state != "active":
        if fabric.manager_version is None and not is_operators:
            state = "not installed"
        finding = fail("the fabric manager is not running", "active", state, _SERVICE)
        if not loaded:
            finding = replace(finding, causes=("gpu.bound_driver",))
        yield finding
        return

    # A pass needs every value that the checks above could do without.
    need(driver.version)
    need(fabric.switches)
    if not is_operators:  # an operator's container brings the manager together with the driver
        need(fabric.manager_version)
    yield ok("the fabric manager runs and matches the driver", version, _SERVICE)


def _check_switches(bound_drivers: Mapping[str, str | None]) -> Iterator[Finding]:
    for address, bound_driver in bound_drivers.items():
        if bound_driver != _SWITCH_DRIVER:
            yield fail(
                "the driver is not bound to an NVSwitch",
                _SWITCH_DRIVER,
                bound_driver or "no driver",
                subject=address,
                fix="Reboot. If the switch stays unbound, open a hardware ticket.",
            )


def _check_gpu_state(context: Context, gpu: Gpu) -> Iterator[Finding]:
    if lacks(gpu.fabric, Reason.UNSUPPORTED) and _must_report_state(context, gpu):
        detail = "gives no fabric state for a GPU behind an NVSwitch"
        raise MissingError(Unread(Reason.ABSENT, gpu.source, detail))
    fabric = need(gpu.fabric)
    fix = "Read the fabric manager's log, on this node or on the rack's switch trays."
    if not fabric.ready:
        message = "the GPU has not joined a healthy fabric"
        yield fail(message, "Completed, Success", fabric.state, fabric.source, fix=fix)
    elif fabric.degraded:
        yield warn("the fabric is degraded", "full bandwidth", fabric.state, fabric.source, fix=fix)
    else:
        yield ok("every GPU has joined the fabric", fabric.state, fabric.source)


def _must_report_state(context: Context, gpu: Gpu) -> bool:
    """Say whether a GPU is behind an NVSwitch, and of a generation that has a fabric state."""
    if gpu.vendor != "nvidia" or context.facts.fabric.needs_manager is not True:
        return False
    if gpu.details.get("architecture") in _ARCHITECTURES_WITH_STATE:
        return True
    return any(known(peer.fabric) for peer in context.gpus)
