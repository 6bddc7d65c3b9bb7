"""The state of a host's hardware, so that a headline tells a broken node from an old driver.

The state changes no verdict. It is worked out from the results alone, so a stored report of an
earlier release gets it too.
"""

from __future__ import annotations

from typing import Literal

from gpupolicy.model.bulletins import ADVISORIES_RULE, DRIVER_SUBJECTS, subject_without_waiver
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import FINDING_STATUSES, HostReport, Result

State = Literal["faulty", "warning", "not_checked", "partly_checked", "sound_so_far", "sound"]
WORDS: dict[State, str] = {  # worst first
    "faulty": "faulty",
    "warning": "with a warning",
    "not_checked": "not checked",
    "partly_checked": "not fully checked",
    "sound_so_far": "sound as far as the evidence shows",
    "sound": "sound",
}

# The rules on what the devices report about themselves. A saved file that lacks the evidence for
# one of them shows too little to call the hardware sound.
_DEVICE_RULES = frozenset(
    {
        "gpu.count",
        "gpu.responsive",
        "gpu.ecc",
        "gpu.memory_repair",
        "gpu.throttling",
        "gpu.temperature",
    }
)
_ACCELERATOR_RULES = _DEVICE_RULES | {"gpu.kernel_errors", "fabric.links", "pcie.link", "pcie.errors"}
# The reports of earlier releases lack these rules, and their hardware is no less sound for it.
_NEWER_RULES = frozenset({"host.hardware_errors", "fabric.errors", "rdma.errors"})
FAULT_RULES = _ACCELERATOR_RULES | _NEWER_RULES
# Both a stopped service and a bad cable fail these rules. So a finding of theirs shows neither a
# fault nor sound hardware.
_AMBIGUOUS_RULES = frozenset({"fabric.ready", "rdma.ports"})
_HARDWARE_RULES = FAULT_RULES | _AMBIGUOUS_RULES
_MUST_BE_SELECTED = _ACCELERATOR_RULES | {"fabric.ready"}
_MUST_PASS_TO_BE_SOUND = _DEVICE_RULES | {"gpu.kernel_errors"}
_TOO_OLD = (Reason.STALE, Reason.UNDATED)


def state_of(host: HostReport) -> State:
    """Return the state of a host's hardware.

    Hardware is sound only if every rule about it was selected, and no such rule lacked evidence.
    """
    results = [result for result in host.results if result.rule in _HARDWARE_RULES]
    findings = [result for result in results if points_at_hardware(result)]
    if any(is_fault(result) for result in findings):
        return "faulty"
    if findings:
        return "warning"

    passed = {result.rule for result in results if result.status == "pass"}
    if not passed - _NEWER_RULES:  # those also pass where no accelerator was read
        return "not_checked"
    selected = {result.rule for result in results}
    if not _all_were_selected(selected, host) or "gpu.responsive" not in passed:
        return "partly_checked"
    if _evidence_is_too_old(host) or any(_leaves_doubt(result) for result in results):
        return "partly_checked"

    not_in_file = any(result.reason is Reason.NOT_IN_SOURCE for result in results)
    if not_in_file or not passed.issuperset(_MUST_PASS_TO_BE_SOUND):
        return "sound_so_far"
    return "sound"


def doubts(host: HostReport) -> list[Result]:
    """Return the results that leave open whether a host has a fault that no finding shows."""
    found = []
    for result in host.results:
        if result.reason in _TOO_OLD:
            found.append(result)
        elif result.rule not in _HARDWARE_RULES or points_at_hardware(result):
            continue
        elif result.status in FINDING_STATUSES:
            if result.rule in _AMBIGUOUS_RULES or result.cause:  # or else it is about a setting
                found.append(result)
        elif _leaves_doubt(result):
            found.append(result)
    return found


def not_offered(host: HostReport) -> list[str]:
    """Return the hardware rules for which a saved file, an older snapshot or the devices have no evidence."""
    rules = []
    for result in host.results:
        if result.rule == "gpu.ecc" and result.observed in ("disabled", "not supported"):
            rules.append(result.rule)  # then no error is counted
        if result.status != "skipped" or result.rule not in FAULT_RULES or _leaves_doubt(result):
            continue
        if result.rule in _MUST_PASS_TO_BE_SOUND or result.reason in (Reason.NOT_IN_SOURCE, Reason.OLDER_SNAPSHOT):
            rules.append(result.rule)
    return rules


def is_fault(result: Result) -> bool:
    """Say whether a result shows broken hardware.

    A waiver does not repair the hardware, and neither does a policy that makes the rule only warn.
    """
    if not points_at_hardware(result):
        return False
    return result.status != "warn" or result.warning_only


def is_old_driver(result: Result) -> bool:
    """Say whether a result is about the driver's end of life or its security advisories."""
    if result.rule == ADVISORIES_RULE:
        return subject_without_waiver(result) in DRIVER_SUBJECTS
    return result.rule == "driver.lifecycle"


def fails_only_for_old_driver(host: HostReport) -> bool:
    """Say whether a host fails, and an old driver is the cause of every failure."""
    failures = [result for result in host.results if result.status == "fail"]
    if not failures:
        return False
    return all(is_old_driver(result) for result in failures)


def points_at_hardware(result: Result) -> bool:
    """Say whether this is a finding about the hardware, not a setting, the driver or the policy."""
    if result.status not in FINDING_STATUSES or result.rule not in FAULT_RULES:
        return False
    if result.rule == "gpu.ecc" and result.expected in ("enabled", "disabled"):
        return False  # the ECC mode is a setting
    if result.cause and result.cause not in FAULT_RULES:
        return False
    if result.rule == "gpu.count":
        return _device_is_missing(result)
    return True


def _device_is_missing(result: Result) -> bool:
    """Say whether a finding of gpu.count is about a device that should be there."""
    if result.subject is not None:
        return True
    expected = result.expected or ""
    observed = result.observed or ""
    if not expected.isdecimal():
        return False  # having no accelerator is no fault if the policy declares none
    if not observed.isdecimal():
        return True
    return float(observed) < float(expected)


def _all_were_selected(selected: set[str], host: HostReport) -> bool:
    """Say whether the audit ran every hardware rule that its release had."""
    if not selected.issuperset(_MUST_BE_SELECTED):
        return False
    # The inventory has had a chassis for as long as there have been the newer rules.
    return selected.issuperset(_NEWER_RULES) or "chassis" not in (host.inventory or ())


def _evidence_is_too_old(host: HostReport) -> bool:
    return any(result.reason in _TOO_OLD for result in host.results)


def _leaves_doubt(result: Result) -> bool:
    """Say whether a result leaves open that the hardware is broken."""
    if result.status != "skipped":
        return result.status != "pass"
    if result.reason is Reason.NOT_IN_SOURCE:
        return result.rule in _DEVICE_RULES
    return result.reason is Reason.DISABLED
