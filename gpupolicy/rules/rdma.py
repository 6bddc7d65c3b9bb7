"""rdma.*: InfiniBand, RoCE and EFA."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.facts import Daemon, Nic, RdmaPort
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, known, most_telling, need
from gpupolicy.model.units import count_of
from gpupolicy.rules.base import Context, Finding, demanded, each, fail, listing, missing, ok, rule, skip, warn
from gpupolicy.rules.matrix_match import is_listed

_CLASS = "/sys/class/infiniband"
_ENOUGH_TO_START = 1 << 30


@rule(
    "rdma.ports",
    title="Enough RDMA ports are active, at the declared rate and firmware",
    why="NCCL routes around a dead or slow port without an error, and every job that touches the node slows down.",
    fix="Check the cable, the switch port and the subnet manager for the ports named.",
    reads="state, rate and fw_ver under /sys/class/infiniband",
    confirm="ibstat",
    keys=("rdma.ports", "rdma.rate", "rdma.firmware"),
    on_request=True,
)
def ports(context: Context) -> Iterator[Finding]:
    declared, nics = context.policy.rdma, need(context.facts.nics)

    def firmware(nic: Nic) -> Iterator[Finding]:
        found, source = need(nic.firmware), f"{_CLASS}/{nic.name}/fw_ver"
        if is_listed(found, declared.firmware):
            yield ok("every NIC runs an allowed firmware", found, source)
        else:
            fix = "Update the NIC's firmware, or allow this one in the policy."
            yield fail(
                f"{nic.name} runs firmware {found}",
                " or ".join(declared.firmware),
                found,
                source,
                subject=nic.address,
                fix=fix,
            )

    if declared.ports is not None or declared.rate is not None:
        yield from _count(context, nics)
    if declared.firmware and nics:
        yield from demanded(lambda: each(nics, firmware), "rdma.firmware")
    elif declared.firmware:
        yield fail("there is no RDMA NIC", " or ".join(declared.firmware), "none", _CLASS, key="rdma.firmware")


def _count(context: Context, nics: tuple[Nic, ...]) -> Iterator[Finding]:
    wanted, rate = context.policy.rdma.ports, context.policy.rdma.rate

    def counts(port: RdmaPort) -> Reading[bool]:
        return attempt(lambda: need(port.active) and (rate is None or need(port.rate_gbps) >= rate))

    def describe(port: RdmaPort) -> str:
        return (
            f"{port.name} runs at {known(port.rate_gbps):g} Gb/s"
            if port.active is True
            else f"{port.name} is {port.state}"
        )

    every = [port for nic in nics for port in known(nic.ports) or ()]
    good = [port for port in every if counts(port) is True]
    bad = [port for port in every if counts(port) is False and (wanted is not None or port.active is True)]
    unread = [gap for gap in (*map(counts, every), *(nic.ports for nic in nics)) if isinstance(gap, Unread)]
    at_rate = f" at {rate:g} Gb/s" if rate else ""
    enough = bool(good) and not bad and not unread if wanted is None else len(good) >= wanted
    could_be = not bad if wanted is None else len(good) + len(unread) >= wanted
    if enough:
        yield ok(f"{count_of(len(good), 'port')} active{at_rate}", str(len(good)), _CLASS)
    elif unread and could_be:
        yield missing(most_telling(unread))
    else:
        message = f"{count_of(len(good), 'port')} active{at_rate}" + (
            f"; {listing([*map(describe, bad)])}" if bad else ""
        )
        yield fail(message, f"{wanted or 'every active port'}{at_rate}", str(len(good)), _CLASS)


@rule(
    "rdma.memlock",
    title="The running slurmd or container runtime may lock memory",
    why="RDMA registers, and so locks, its buffers. Jobs inherit the daemon's limit, and systemd ignores limits.conf. "
    "A limit under 1 GiB fails, and one under half of the memory warns. Docker only warns, since `docker run --ulimit` "
    "can raise it.",
    fix="Set `LimitMEMLOCK=infinity` in a drop-in for the unit, and restart it on a drained node.",
    reads="/proc/<pid>/limits of slurmd, containerd, dockerd and crio",
    confirm="grep 'locked memory' /proc/$(pidof slurmd)/limits",
)
def memlock(context: Context) -> Iterator[Finding]:
    facts = context.facts
    if not need(facts.nics):
        yield skip(Reason.UNSUPPORTED, "there is no RDMA NIC")
        return
    names = {daemon.name for daemon in need(facts.daemons)}
    for_docker = "dockerd" in names and "kubelet" not in names

    def judge(daemon: Daemon) -> Iterator[Finding]:
        limit, source = need(daemon.memlock_bytes), f"/proc/{daemon.pid}/limits"
        is_docker = daemon.name == "containerd" and for_docker
        if (
            limit is None
            or (is_docker and need(facts.docker_unlimits_memlock))
            or limit >> 19 >= need(facts.load.memory_mib)
        ):
            yield ok(f"{daemon.name} may lock memory", "unlimited" if limit is None else None, source)
        else:
            judged = warn if is_docker or limit >= _ENOUGH_TO_START else fail
            observed = f"{limit >> 10} KiB"
            yield judged(
                f"jobs under {daemon.name} may lock only {observed}", "unlimited", observed, source, subject=daemon.name
            )

    # Docker's containers inherit from containerd, not from dockerd.
    starters = [daemon for daemon in need(facts.daemons) if daemon.name in ("slurmd", "containerd", "crio")]
    starters = starters or [daemon for daemon in need(facts.daemons) if daemon.name == "dockerd"]
    yield from each(starters, judge)
    if not starters:
        yield skip(Reason.NOT_INSTALLED, "neither slurmd nor a container runtime is running")
