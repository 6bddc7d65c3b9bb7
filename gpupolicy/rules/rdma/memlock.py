"""rdma.memlock: whether jobs may lock the memory that RDMA needs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gpupolicy.model.facts import Daemon, Facts
from gpupolicy.model.reading import Reason, need
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, each, fail, ok, skip, warn

_KIB = 1024
_MIB = 1024 * _KIB
MEMLOCK_TO_START_A_JOB = 1024 * _MIB


@rule(
    "rdma.memlock",
    title="The running slurmd or container runtime may lock memory",
    why="RDMA locks its buffers in memory. Jobs inherit the daemon's limit, and systemd ignores "
    "limits.conf. A limit under 1 GiB fails, and a limit under half of the memory gives a warning. "
    "Docker's limit only gives a warning, because `docker run --ulimit` can raise it.",
    fix="Set `LimitMEMLOCK=infinity` in a drop-in for the unit, and restart the unit on a drained node.",
    reads="/proc/<pid>/limits of slurmd, containerd, dockerd and crio",
    confirm="grep 'locked memory' /proc/$(pidof slurmd)/limits",
    controls=("CM-6",),
    predicted_from="the units' `LimitMEMLOCK`, if the policy has `rdma.ports`",
)
def memlock(context: Context) -> Iterator[Finding]:
    """Check the limit on locked memory of each daemon that starts jobs."""
    if not need(context.facts.nics):
        yield skip(Reason.UNSUPPORTED, "there is no RDMA NIC")
        return
    daemons = need(context.facts.daemons)
    # Docker's containers inherit their limit from containerd, if it runs, and not from dockerd.
    starters = [daemon for daemon in daemons if daemon.name in ("slurmd", "containerd", "crio")]
    if not starters:
        starters = [daemon for daemon in daemons if daemon.name == "dockerd"]
    if not starters:
        yield skip(Reason.NOT_INSTALLED, "neither slurmd nor a container runtime is running")
    yield from each(starters, partial(_check_memlock, context.facts))


def _check_memlock(facts: Facts, daemon: Daemon) -> Iterator[Finding]:
    limit = need(daemon.memlock_bytes)
    source = f"/proc/{daemon.pid}/limits"
    if limit is None:
        yield ok(f"{daemon.name} may lock memory", "unlimited", source)
        return
    is_dockers = _is_dockers_containerd(facts, daemon)
    is_lifted = is_dockers and need(facts.docker_unlimits_memlock)
    if is_lifted or is_enough(limit, need(facts.load.memory_mib)):
        yield ok(f"{daemon.name} may lock memory", source=source)
    else:
        yield too_low(daemon.name, limit, is_dockers, source)


def is_enough(limit: int, memory_mib: float) -> bool:
    """Say whether a limit in bytes covers half of the memory."""
    return 2 * limit >= memory_mib * _MIB


def too_low(daemon: str, limit: int, is_dockers: bool, source: str) -> Finding:
    """Return the finding for a limit that is not enough."""
    observed = f"{limit // _KIB} KiB"
    message = f"jobs under {daemon} may lock only {observed}"
    if is_dockers or limit >= MEMLOCK_TO_START_A_JOB:
        return warn(message, "unlimited", observed, source, subject=daemon)
    return fail(message, "unlimited", observed, source, subject=daemon)


def _is_dockers_containerd(facts: Facts, daemon: Daemon) -> bool:
    running = {other.name for other in need(facts.daemons)}
    return daemon.name == "containerd" and "dockerd" in running and "kubelet" not in running
