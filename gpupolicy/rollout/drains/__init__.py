"""Takes hosts out of service and puts them back, each in its policy's way. All of it runs on the controller."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from gpupolicy.model.policy import DrainCommands, Policy, RolloutDefaults
from gpupolicy.model.rollout import PlannedPolicy
from gpupolicy.rollout.drains.commands import Commands
from gpupolicy.rollout.drains.kubernetes import Kubernetes
from gpupolicy.rollout.drains.slurm import Slurm
from gpupolicy.rollout.ports import Claim, Drain, DrainProgress, DrainState


def drain_for(planned: PlannedPolicy, policy: Policy, plan_id: str) -> Drain:
    """Return the drain that a plan has chosen for a policy's hosts."""
    if planned.drain == "slurm":
        return Slurm(plan_id)
    if planned.drain == "kubernetes":
        evict = policy.rollout.evict or RolloutDefaults.evict
        return Kubernetes(plan_id, evicts_all=evict == "all")
    if planned.drain == "commands" and isinstance(policy.rollout.drain, DrainCommands):
        return Commands(policy.rollout.drain)
    return Commands(None)


class Drains:
    """A `Drain` that passes each host on to the host's own drain."""

    def __init__(self, by_host: Mapping[str, Drain]) -> None:
        self._by_host = by_host

    def states(self, hosts: Mapping[str, Claim]) -> Mapping[str, DrainState]:
        """Return how each host's scheduler sees it."""
        states: dict[str, DrainState] = {}
        for drain, names in self._by_drain(hosts).items():
            states.update(drain.states({name: hosts[name] for name in names}))
        return states

    def hold(self, host: str, reason: str, is_last: bool = False) -> None:
        """Keep new jobs off a host."""
        self._by_host[host].hold(host, reason, is_last)

    def empty(self, hosts: Sequence[str]) -> Mapping[str, DrainProgress]:
        """Move off the hosts what may be moved, and return what remains."""
        progress: dict[str, DrainProgress] = {}
        for drain, names in self._by_drain(hosts).items():
            progress.update(drain.empty(names))
        return progress

    def release(self, host: str) -> None:
        """Put a host back into service."""
        self._by_host[host].release(host)

    def close(self) -> None:
        """End the site's drain commands that are still running."""
        for drain in set(self._by_host.values()):
            if isinstance(drain, Commands):
                drain.close()

    def _by_drain(self, hosts: Iterable[str]) -> dict[Drain, list[str]]:
        groups: dict[Drain, list[str]] = {}
        for host in hosts:
            groups.setdefault(self._by_host[host], []).append(host)
        return groups
