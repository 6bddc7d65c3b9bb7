"""The units, mounts and module parameters that a policy named, and the host's memory, CPU governors and BMC."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gpupolicy.facts.values import malformed
from gpupolicy.facts.vendors.nvidia import parameters as nvidia_parameters
from gpupolicy.model import bmc, evidence
from gpupolicy.model.kernel_args import REDACTED
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, known, lacks, need, then
from gpupolicy.model.site_stack import ModuleOption, Mount, SiteStack, Unit
from gpupolicy.model.snapshot import Snapshot

_IS_ACTIVE = "systemctl is-active "
_PARAMETER_FILE = re.compile(r"/sys/module/([^/]+)/parameters/([^/]+)")
# The values of ActiveState in systemctl(1).
_UNIT_STATES = ("active", "reloading", "refreshing", "inactive", "failed", "activating", "deactivating", "maintenance")
_DENIED = ("Permission denied", "Operation not permitted", "Key has expired", "Required key not available")


def parse(snapshot: Snapshot) -> SiteStack:
    """Return what the snapshot has of the site's stack."""
    units = _names_after(snapshot, "command", _IS_ACTIVE)
    paths = _names_after(snapshot, "extract", evidence.mount("").name)
    options = _names_after(snapshot, "extract", evidence.module_option("").name)
    without_cpus_kib = snapshot.since(2, snapshot.extract(evidence.MEMORY_WITHOUT_CPUS))
    return SiteStack(
        units={name: attempt(_unit, snapshot, name) for name in units},
        mounts={path: then(snapshot.extract(evidence.mount(path)), _mount) for path in paths},
        module_parameters=_module_parameters(snapshot),
        module_options={name: then(snapshot.extract(evidence.module_option(name)), _option) for name in options},
        memory_without_cpus_mib=then(without_cpus_kib, lambda kib: kib // 1024),
        cpu_governors=then(snapshot.since(2, snapshot.extract(evidence.CPU_GOVERNORS)), _governors),
        is_from_saved_file=snapshot.is_capture,
    )


def bmc_firmware(snapshot: Snapshot) -> Reading[str]:
    """Return the BMC's firmware revision, such as 11.01."""
    text = snapshot.since(2, snapshot.extract(evidence.BMC_FIRMWARE))
    if isinstance(text, Unread):
        return text
    try:
        return bmc.revision(text)
    except ValueError:
        return malformed("the BMC's firmware_revision", text)


def _names_after(snapshot: Snapshot, kind: str, prefix: str) -> Iterator[str]:
    """Yield the rest of the name of each record that starts with the prefix."""
    for name in snapshot.evidence.get(kind, {}):
        if name.startswith(prefix):
            yield name.removeprefix(prefix)


def _unit(snapshot: Snapshot, name: str) -> Reading[Unit]:
    """Return a unit's state, from a word such as `active`. systemctl exits with 3 or 4 for the other states."""
    command = _IS_ACTIVE + name
    output = need(snapshot.output(command))
    state = output.stdout.strip()
    if state == "unknown":  # old releases of systemd print this for a unit that is not loaded
        return Unit("inactive")
    if state not in _UNIT_STATES:
        message = output.stderr.strip().partition("\n")[0][:200]
        if message:
            return Unread(Reason.FAILED, command, message)
        return malformed(command, state)
    if state != "inactive":
        return Unit(state)

    properties = snapshot.extract(evidence.unit_properties(name))
    if lacks(properties, Reason.TIMEOUT, Reason.NOT_COLLECTED) and name.endswith(".service"):
        need(properties)  # it may be a oneshot service that has done its work
    return Unit(_why_inactive(known(properties) or {}))


def _why_inactive(properties: dict[str, str]) -> str:
    load_state = properties.get("LoadState")
    if load_state in ("not-found", "masked"):
        return load_state
    has_run = properties.get("ExecMainExitTimestampMonotonic", "0") not in ("", "0")
    if has_run and properties.get("Type") == "oneshot" and properties.get("Result") == "success":
        return "finished"
    return "inactive"


def _mount(found: evidence.Mount) -> Mount:
    problem: Reading[str | None] = Unread(Reason.NOT_IN_SOURCE, "", "the saved file does not say whether it answers")
    if "problem" in found:
        problem = found["problem"]
    if isinstance(problem, str) and problem.startswith(_DENIED):
        problem = Unread(Reason.DENIED, found["path"], problem.lower())
    return Mount(
        path=found["path"],
        point=found["point"],
        type=found["type"],
        is_shared=found["shared"],
        read_only=found["read_only"],
        fstab=found["fstab"],
        hung=found.get("hung", False),
        problem=problem,
    )


def _module_parameters(snapshot: Snapshot) -> dict[str, Reading[str]]:
    """Return each parameter that the probe read, by a name such as nvidia_drm.modeset."""
    values: dict[str, Reading[str]] = {}
    for path in snapshot.evidence.get("file", {}):
        if "/parameters/" not in path:  # most files are those of the PCI bus, and this is faster than the pattern
            continue
        found = _PARAMETER_FILE.fullmatch(path)
        if found:
            values[f"{found[1]}.{found[2]}"] = then(snapshot.raw(path), _parameter_value, path)
    values.update(nvidia_parameters.parse(snapshot, values))
    return {name: then(value, _unless_withheld, name) for name, value in values.items()}


def _parameter_value(text: str, path: str) -> Reading[str]:
    if not text.endswith("\n"):
        return malformed(path, text)
    return text.strip()


def _unless_withheld(value: str, name: str) -> Reading[str]:
    if value == REDACTED:
        detail = "its value was withheld, since it may be a secret and the policy at the time did not have it"
        return Unread(Reason.NOT_COLLECTED, name, detail)
    return value


def _option(found: list[str]) -> Reading[ModuleOption | None]:
    if not found:
        return None
    value, source = found
    return ModuleOption(need(_unless_withheld(value, source)), source)


def _governors(found: dict[str, list[int]]) -> Reading[dict[str, tuple[int, ...]]]:
    if "" in found:
        return malformed("scaling_governor", "")
    return {governor: tuple(sorted(cpus)) for governor, cpus in found.items()}
