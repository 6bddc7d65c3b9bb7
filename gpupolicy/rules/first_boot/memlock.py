"""Predicts rdma.memlock."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from gpupolicy.model.first_boot import Setting
from gpupolicy.model.reading import need
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, each, ok
from gpupolicy.rules.first_boot.common import first_boot, has_kubelet, left_to_the_node, starts, unit_at_boot
from gpupolicy.rules.rdma.memlock import MEMLOCK_TO_START_A_JOB, is_enough, too_low

# The default is 8 MiB since Linux 5.16 and systemd 251, and was 64 KiB before. Either is too low.
_DEFAULT = Setting("8M", "systemd's default")
_UNITS = "KMGTPE"


def limits(context: Context) -> Iterator[Finding]:
    """Check the limit on locked memory of each unit that starts jobs."""
    if not context.policy.rdma.ports:
        raise left_to_the_node("the policy has no `rdma.ports`, so only a node shows whether it has an RDMA NIC")
    names = [name for name in ("slurmd", "containerd", "crio") if _may_run(context, f"{name}.service")]
    if not names and starts(context, "docker.service"):
        names = ["docker"]
    if not names:
        raise left_to_the_node("the image starts neither slurmd nor a container runtime")
    yield from each(names, partial(_check_limit, context))


def _may_run(context: Context, unit: str) -> bool:
    """Say whether a unit is enabled, or a script starts it. Its limit counts even if it cannot start yet."""
    state = unit_at_boot(context, unit).state
    if state == "disabled":
        return f"unit {unit}" in need(first_boot(context).mentions)
    return state in ("starts", "blocked")


def _check_limit(context: Context, name: str) -> Iterator[Finding]:
    setting = unit_at_boot(context, f"{name}.service").memlock or _DEFAULT
    soft_limit = setting.value.partition(":")[0]
    if soft_limit == "infinity":
        yield ok(f"{name} may lock memory", "unlimited", setting.source)
        return
    limit = _bytes(soft_limit)
    if limit is None:
        raise left_to_the_node(f"{setting.source} gives {name} a limit that is not understood")

    is_dockers = name == "containerd" and starts(context, "docker.service") and not has_kubelet(context)
    if is_dockers and need(context.facts.docker_unlimits_memlock):
        yield ok(f"{name} may lock memory", source=setting.source)
        return
    memory = context.policy.host.memory
    if memory and is_enough(limit, memory.value):
        yield ok(f"{name} may lock memory", source=setting.source)
    elif memory or limit < MEMLOCK_TO_START_A_JOB:
        yield too_low(name, limit, is_dockers, setting.source)
    else:
        raise left_to_the_node(f"whether the limit of {name} is enough depends on the node's memory")


def _bytes(text: str) -> int | None:
    """Return the bytes of a size as systemd writes it, such as 65536, 64K or 1.5G."""
    found = re.fullmatch(rf"([0-9]+(?:\.[0-9]+)?) ?([{_UNITS}]?)B?", text)
    if not found:
        return None
    factor = 1
    if found[2]:
        factor = 1024 ** (_UNITS.index(found[2]) + 1)
    return int(float(found[1]) * factor)
