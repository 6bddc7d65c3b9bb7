"""Predicts fabric.ready and fabric.imex, from the GPU models that the policy names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge import devices
from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import MissingError, need
from gpupolicy.rules.context import LEFT_TO_OPERATOR, Context
from gpupolicy.rules.fabric.imex import TURN_OFF, check_version
from gpupolicy.rules.findings import Finding, as_warning, fail, ok, warn
from gpupolicy.rules.first_boot.common import has_kubelet, left_to_the_node, need_no_script, starts, unit_at_boot
from gpupolicy.rules.first_boot.stack import check_unit
from gpupolicy.rules.vendors.nvidia.fabric import check_packaged_manager

_MANAGER_UNIT = "nvidia-fabricmanager.service"
_IMEX_UNIT = "nvidia-imex.service"
_MOST_GPUS_WITHOUT_A_SWITCH = 4  # an HGX board with four GPUs joins them directly


def _nvidia_driver(context: Context) -> Driver:
    for driver in context.compute_drivers:
        if driver.vendor == "nvidia":
            return driver
    raise left_to_the_node("it needs a running node")


def manager(context: Context) -> Iterator[Finding]:
    """Check that the fabric manager is of the driver's version, and that it starts where the GPUs need it."""
    driver = _nvidia_driver(context)
    wrong_version = list(check_packaged_manager(context, driver))
    if wrong_version:
        yield from wrong_version
        return
    if context.job.operator_owns(driver):
        raise MissingError(LEFT_TO_OPERATOR)
    model, is_certain = _model_behind_switches(context)
    if model is None:
        raise left_to_the_node("the policy's GPUs do not show that there is an NVSwitch")
    for finding in _check_manager_starts(context, model):
        if finding.status == "fail" and not is_certain:
            message = f"{finding.message}, and the {model} needs it on a board with NVSwitches"
            fix = f"{finding.fix} If the nodes have no NVSwitch, say so with `gpus.model` and `gpus.count`."
            yield as_warning(replace(finding, message=message, fix=fix))
        else:
            yield finding


def _check_manager_starts(context: Context, model: str) -> Iterator[Finding]:
    version = need(context.facts.fabric.manager_version)
    has_unit = unit_at_boot(context, _MANAGER_UNIT).state != "not-found"
    if version is None and not has_unit:
        fix = (
            "Install the fabric manager of exactly the driver's version, and enable it. "
            "The roles do so with `gpupolicy_nvidia_fabric_manager: true`."
        )
        expected = f"a fabric manager for the {model}"
        yield fail("the fabric manager is not installed", expected, "none", "the installed packages", fix=fix)
        return
    if not has_unit:
        raise left_to_the_node("the fabric manager has no unit, so only a node shows whether something starts it")
    for finding in check_unit(context, _MANAGER_UNIT):
        if finding.status != "pass":
            yield finding
        elif version is None:
            raise left_to_the_node("no package owns the fabric manager, so only a node shows its version")
        else:
            yield ok("the fabric manager starts and matches the driver", version, finding.source)


def _model_behind_switches(context: Context) -> tuple[str | None, bool]:
    """Return a model of the policy that may be behind NVSwitches, and whether the policy shows that it is.

    A name such as H100 means PCIe cards too. Then the policy shows it by demanding links between more than four GPUs.
    """
    gpus = context.policy.gpus
    if gpus.links == 0 or (gpus.count is not None and gpus.count <= _MOST_GPUS_WITHOUT_A_SWITCH):
        return None, False
    possible = None
    for model in context.intended_models:
        on_a_board = [_is_on_an_hgx_board(pci_id) for pci_id in devices.ids_of(model)]
        if not on_a_board and gpus.links and gpus.count:
            possible = model  # the table does not know it, and so many linked GPUs usually have switches
        if not any(on_a_board):
            continue
        if all(on_a_board) or (gpus.links and gpus.count):
            return model, True
        possible = model
    return possible, False


def _is_on_an_hgx_board(pci_id: str) -> bool:
    """Say whether a GPU always has NVLink, and is not one whose switches are in other trays of the rack."""
    device = devices.lookup(pci_id)
    if device is None or device.vendor != "nvidia" or device.c2c:
        return False
    return device.links or "SXM5" in str(device.model)


def imex(context: Context) -> Iterator[Finding]:
    """Check that IMEX is there at the driver's version and starts, or stays off if the host must not run it."""
    driver = _nvidia_driver(context)
    owner = context.policy.gpus.imex or _evident_imex_owner(context)
    if owner == "host" and context.job.operator_owns(driver):
        raise MissingError(LEFT_TO_OPERATOR)
    if owner == "host":
        found = context.facts.fabric.imex
        assert found is not None  # an image always has these facts
        problems = list(check_version(context, driver, found))
        yield from problems
        if not problems:
            yield from _check_imex_starts(context)
    elif not starts(context, _IMEX_UNIT):
        need_no_script(context, f"unit {_IMEX_UNIT}", "whether IMEX runs")
        if not context.policy.gpus.imex:
            raise left_to_the_node("the image has a kubelet, so Kubernetes may run IMEX; say so with `gpus.imex`")
        yield ok("the host does not start IMEX")
    elif owner == "kubernetes":
        message = "the host's IMEX is started, and keeps Kubernetes from starting its own"
        source = unit_at_boot(context, _IMEX_UNIT).source
        yield fail(message, "masked", "enabled", source, subject="daemon", fix=TURN_OFF)
    else:
        message = "IMEX is started, and the policy says that it is off"
        yield warn(message, "off", "enabled", unit_at_boot(context, _IMEX_UNIT).source, fix=TURN_OFF)


def _check_imex_starts(context: Context) -> Iterator[Finding]:
    """Check IMEX's unit. It only warns, since a site may enable the unit once a tray knows the others of its rack."""
    if unit_at_boot(context, _IMEX_UNIT).state == "not-found":
        raise left_to_the_node("IMEX has no unit, so only a node shows whether something starts it")
    for finding in check_unit(context, _IMEX_UNIT):
        if finding.status == "pass":
            yield ok("IMEX starts and matches the driver", source=finding.source)
        else:
            yield as_warning(replace(finding, subject="daemon"))


def _evident_imex_owner(context: Context) -> str:
    """Return who runs IMEX where the policy does not say. A kubelet and no unit that starts mean Kubernetes."""
    if not any(_uses_imex(model) for model in context.intended_models):
        raise left_to_the_node("the policy's GPUs do not show that there is a multi-node NVLink domain")
    if has_kubelet(context) and not starts(context, _IMEX_UNIT):
        return "kubernetes"
    return "host"


def _uses_imex(model: str) -> bool:
    pci_ids = devices.ids_of(model)
    return bool(pci_ids) and set(pci_ids) <= set(devices.imex_ids())
