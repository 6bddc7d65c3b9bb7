"""fabric.imex: whether GPUs on different nodes can share memory over NVLink."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.fabric import Imex
from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import Reason, lacks, need
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.device_support import same_version
from gpupolicy.rules.fabric.domain import NO_DOMAIN, domain_of_tray
from gpupolicy.rules.findings import Finding, as_warning, demanded, fail, guarded, has_failure, ok, skip, warn

_CHANNELS = "/dev/nvidia-caps-imex-channels"
_UNIT = "systemctl is-active nvidia-imex"
_PACKAGES = "the installed packages"
TURN_OFF = "Run `systemctl disable --now nvidia-imex` and `systemctl mask nvidia-imex`."


@rule(
    "fabric.imex",
    title="In a multi-node NVLink domain, IMEX is ready",
    why="On a GB200 rack, a job that spans trays cannot start without an IMEX channel and the IMEX daemon, "
    "although the fabric is up. The daemon must be of the driver's version. Under Kubernetes, NVIDIA's DRA "
    "driver starts a daemon for each job, and the host's must be off. Slurm's `switch/nvidia_imex` makes a "
    "channel for each job, so an idle node needs none.",
    fix="Install nvidia-imex at the driver's version, list the rack's trays in /etc/nvidia-imex/nodes_config.cfg, "
    "and enable and start the unit. If a job's prolog starts IMEX, turn this rule off.",
    reads=f"the cluster UUID in nvidia-smi -q -x, {_CHANNELS}, systemctl, packages and slurm.conf",
    confirm=f"nvidia-imex-ctl -N; ls {_CHANNELS}",
    controls=("CM-2", "CM-6"),
    severity="critical",
    keys=("gpus.imex",),
    vendors=("nvidia",),
    others_reason=Reason.UNSUPPORTED,
    others_text="this hardware has no multi-node NVLink",
    images=True,
    predicted_from="the packages and the enabled units, if the policy has `gpus.imex` or a model such as GB200",
    since=2,
)
def imex(context: Context) -> Iterator[Finding]:
    """Check the channel and the daemon, if the GPUs are in a domain or the policy says who runs IMEX."""
    found = context.facts.fabric.imex
    for driver in context.compute_drivers:
        assert found is not None  # a host with NVIDIA's driver always has these facts
        if context.facts.is_image:
            yield from _check_image(context, driver, found)
        elif context.policy.gpus.imex:
            yield from demanded("gpus.imex", _check_node, context, driver, found, context.policy.gpus.imex)
        elif need(domain_of_tray(context)) is None:
            yield skip(Reason.UNSUPPORTED, NO_DOMAIN)
        else:
            yield from _check_node(context, driver, found, _evident_owner(context, found))


def _evident_owner(context: Context, found: Imex) -> str:
    """Return who runs IMEX where the policy does not say. A kubelet and no unit that runs mean Kubernetes."""
    if found.unit_state == "active":
        return "host"
    if not lacks(found.unit_state, Reason.ABSENT):
        need(found.unit_state)
    if any(daemon.name == "kubelet" for daemon in need(context.facts.daemons)):
        return "kubernetes"
    return "host"


def _check_image(context: Context, driver: Driver, found: Imex) -> Iterator[Finding]:
    """Check an image's package. The package also comes with images for other GPUs, so the policy must ask."""
    if context.policy.gpus.imex == "host":
        yield from check_version(context, driver, found)
    yield skip(Reason.NEEDS_NODE, "it needs a running node")


def _check_node(context: Context, driver: Driver, found: Imex, owner: str) -> Iterator[Finding]:
    if owner == "off":
        yield _check_off(found)
        return
    yield from guarded(_check_channel, context, driver, found, owner)
    if owner == "kubernetes":
        yield from guarded(_check_left_to_kubernetes, found)
    else:
        yield from guarded(_check_daemon, context, driver, found)


def _check_off(found: Imex) -> Finding:
    if need(found.state) == "active":
        return warn("IMEX runs, and the policy says that it is off", "off", "active", _UNIT, fix=TURN_OFF)
    return ok("IMEX is off, as declared", source=_UNIT)


def _check_channel(context: Context, driver: Driver, found: Imex, owner: str) -> Iterator[Finding]:
    if need(found.channels):
        yield ok("an IMEX channel exists", source=_CHANNELS)
        return
    if need(found.slurm_makes_channels):
        yield ok("Slurm makes an IMEX channel for each job", source="slurm.conf")
        return
    fix = "Add `options nvidia NVreg_CreateImexChannel0=1` to /etc/modprobe.d, rebuild the initramfs and reboot."
    finding = fail("there is no IMEX channel", "channel0", "none", _CHANNELS, subject="channel", fix=fix)
    if owner == "kubernetes" and context.job.operator_owns(driver):
        finding = as_warning(finding)  # the DRA driver can make a channel inside a pod
    yield finding


def _check_left_to_kubernetes(found: Imex) -> Iterator[Finding]:
    if not lacks(found.unit_state, Reason.ABSENT) and need(found.unit_state) == "active":
        message = "the host's IMEX runs, and keeps Kubernetes from starting its own"
        yield fail(message, "masked", "active", _UNIT, subject="daemon", fix=TURN_OFF)
    elif found.unit_state == "failed":
        message = "the host's IMEX unit is not masked, and has failed"
        yield warn(message, "masked", "failed", _UNIT, subject="daemon", fix=TURN_OFF)
    else:
        yield ok("the IMEX daemon is left to Kubernetes", source=_UNIT)


def _check_daemon(context: Context, driver: Driver, found: Imex) -> Iterator[Finding]:
    problems = list(guarded(check_version, context, driver, found))
    yield from problems
    if has_failure(problems):
        return
    state = need(found.state)
    if state == "active":
        yield ok("IMEX runs and matches the driver", source=_UNIT)
    else:
        yield fail("IMEX is not running", "active", state, _UNIT, subject="daemon")


def check_version(context: Context, driver: Driver, found: Imex) -> Iterator[Finding]:
    """Yield a failure unless IMEX is installed at the driver's version."""
    if context.job.operator_owns(driver):
        return  # its container has IMEX beside the driver
    version = need(found.version)
    if version is None:
        yield fail("IMEX is not installed", "nvidia-imex", "none", _PACKAGES, subject="daemon")
    elif not same_version(version, need(driver.version)):
        message = "IMEX is not the driver's version"
        causes = ("driver.consistent",)
        yield fail(message, str(driver.version), version, _PACKAGES, subject="daemon", causes=causes)
