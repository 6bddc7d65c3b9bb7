"""The real hosts, through Ansible: the probe, the roles and the program in `remote`."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gpupolicy import audit
from gpupolicy.collector.source import Source, named_hosts
from gpupolicy.collector.transports import ansible, fleet, payload
from gpupolicy.enforce import run as enforcing
from gpupolicy.files import shipped_folder
from gpupolicy.model.changes import HostChanges, TaskChange
from gpupolicy.model.policy import Policy
from gpupolicy.model.rollout import Condition, Fault, Phase, Plan
from gpupolicy.model.waiver import Waiver
from gpupolicy.rollout import gate
from gpupolicy.rollout.ports import Glance, Outcome
from gpupolicy.rollout.remote.identity import this_boot

T = TypeVar("T")
_QUICK, _WITH_PACKAGES, _WITH_BUILDS = 45, 900, 7200  # seconds
# Device modes, which a rollback does not set back, by the words that show a change of one or of its boot unit.
_MODES = {
    "the ECC mode": r"--ecc=|\d ECC ",
    "the MIG mode and layout": r"--mig=|\d MIG ",
    "the partition modes": r"--compute=|--memory=|_partition ",
    "the persistence mode": r"--persistence=|\d persistence ",
}


@cache
def _sources() -> dict[str, str]:
    package, roles = Path(__file__).parent.parent, shipped_folder("roles")
    files = {
        **{f"gpupolicy.rollout.remote.{file.stem}": file for file in package.glob("rollout/remote/[a-z]*.py")},
        "gpupolicy.probe.frame": package / "probe/frame.py",
        **{name: roles / f"gpupolicy/files/{name}.py" for name in ("host_state", "plan_packages")},
        "power_cap": roles / "power_cap/files/power_cap.py",
    }
    packages = dict.fromkeys(("gpupolicy", "gpupolicy.probe", "gpupolicy.rollout", "gpupolicy.rollout.remote"), "")
    return packages | {name: file.read_text("utf-8") for name, file in files.items()}


def ask(source: Source, seconds: float, **request: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each host's result. `lost` says why there is none, and `error` what the host had to report."""
    script = payload.bundle("A step of a gpupolicy rollout.", "gpupolicy.rollout.remote.main", _sources(), request)
    limits = {"timeout": seconds + (source.timeout or 0)}
    run = fleet.Fleet(named_hosts(source), limits, source.inventories, source.forks or 32, source.become, source.stop)
    for snapshot in fleet.collect(replace(run, script=script), ansible.run):
        result = snapshot.evidence.get("result")
        yield snapshot.host, {"lost": snapshot.error or "it sent no result"} if result is None else result


def _typed(result: Mapping[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert({"error": result["lost"]} if "lost" in result else result, kind)
    except msgspec.ValidationError:
        return msgspec.convert({"error": "what it sent is damaged"}, kind)


class AnsibleNodes:
    def __init__(self, plan: Plan, source: Source, policies: Sequence[Policy], waivers: Sequence[Waiver]) -> None:
        self._plan, self._source, self._waivers = plan, source, waivers
        self._planned = {host.host: host for host in plan.hosts}
        self._known = {host.name: host for host in named_hosts(source)}
        self._policies = {policy.name: gate.strict(policy) for policy in policies}

    def _of(self, hosts: Sequence[str]) -> Source:
        return replace(self._source, chosen=tuple(self._known[host] for host in hosts))

    def _policy(self, host: str) -> Policy:
        return self._policies[self._planned[host].policy or ""]

    def _by_policy(self, hosts: Sequence[str]) -> Iterator[tuple[Policy, list[str]]]:
        for policy in self._policies.values():
            if own := [host for host in hosts if self._policy(host) is policy]:
                yield policy, own

    def _whole(self, answers: T) -> T:
        """What a second Ctrl-C cut short says nothing of the hosts."""
        if self._source.stop.is_set():
            raise KeyboardInterrupt
        return answers

    def _outcomes(self, hosts: Sequence[str], seconds: float, **request: Any) -> dict[str, Outcome]:
        answers = ask(self._of(hosts), seconds, plan=self._plan.id, **request) if hosts else ()
        return self._whole({host: _typed(result, Outcome) for host, result in answers})

    def glance(self, hosts: Sequence[str]) -> Mapping[str, Glance]:
        def without_daemons(host: str, glance: Glance) -> Glance:
            daemons = {name[:15] for name in self._policy(host).rollout.daemons}  # as much as the kernel keeps
            return replace(glance, users=tuple(one for one in glance.users if one.rpartition(" (")[0] not in daemons))

        answers = ask(self._of(hosts), _QUICK, action="glance")
        return self._whole({host: without_daemons(host, _typed(result, Glance)) for host, result in answers})

    def audit(self, hosts: Sequence[str]) -> Mapping[str, Condition]:
        return self._whole(
            {
                host.host: gate.condition(host, policy)
                for policy, own in self._by_policy(hosts)
                for host in audit.evaluate(self._of(own), [policy], waivers=self._waivers).hosts
            }
        )

    def smoke(self, hosts: Sequence[str]) -> Mapping[str, tuple[Fault, ...]]:
        found, today = {}, datetime.now(timezone.utc).date()
        for policy, own in self._by_policy(hosts):
            rules = audit.rules_of(policy, ["smoke"], smoke=True)
            for host, results in audit.smoke_results(self._of(own), policy, rules, self._waivers, today):
                found[host] = gate.faults(results, policy)
        return self._whole(found)

    def _roles(self, hosts: Sequence[str], rehearsal: bool) -> Sequence[HostChanges]:
        variables: dict[str, dict[str, Any]] = {
            host: {"gpupolicy_reviewed": [move.name for move in self._planned[host].packages if move.new is None]}
            # The rollout has just looked for other users of the devices itself.
            | ({"gpupolicy_allow_busy": True} if self._policy(host).rollout.daemons else {})
            for host in hosts
        }
        options = enforcing.Options(
            check=rehearsal, packages_only=rehearsal, extra_vars=self._plan.inputs.extra_vars, host_variables=variables
        )
        assignment = enforcing.Assignment({host: self._policy(host) for host in hosts}, {})
        return self._whole(enforcing.run(self._source, assignment, options, lambda *_: None).hosts)

    def rehearse(self, hosts: Sequence[str], phase: Phase) -> Mapping[str, Outcome]:
        if phase == "rollback":
            return self._outcomes(hosts, _WITH_PACKAGES, action="restore", check=True)
        return {host.host: Outcome(host.error) for host in self._roles(hosts, rehearsal=True)}

    def record(self, hosts: Sequence[str]) -> Mapping[str, Outcome]:
        names = sorted({name for policy, _ in self._by_policy(hosts) for name in policy.kernel.sysctl})
        return self._outcomes(hosts, _WITH_PACKAGES, action="before", sysctl=names)

    def change(self, hosts: Sequence[str], phase: Phase) -> Mapping[str, Outcome]:
        if phase == "rollback":
            return self._outcomes(hosts, _WITH_BUILDS, action="restore", check=False)
        outcomes = self._outcomes(hosts, _WITH_PACKAGES, action="opening")
        ready = [host for host in hosts if not outcomes[host].error]
        changes = self._roles(ready, rehearsal=False)
        recorded = self._outcomes(ready, _WITH_PACKAGES, action="closing")
        for host in changes:
            notes = tuple(lasting((*self._planned[host.host].changes, *host.changes)))
            outcomes[host.host] = Outcome(host.error or recorded[host.host].error, host.reboot, notes)
        return outcomes

    def reboot(self, boots: Mapping[str, str]) -> Mapping[str, Outcome]:
        own = None
        with contextlib.suppress(OSError):  # /proc may hide other users' processes
            own = this_boot()
        others = [host for host, boot in boots.items() if boot != own]
        outcomes = dict.fromkeys(boots, Outcome("it runs this rollout, so reboot it yourself, and then resume"))
        answers = (
            ask(self._of(others), _QUICK, action="reboot", boots=[boots[host] for host in others]) if others else ()
        )
        return self._whole(
            outcomes | {host: Outcome() if "lost" in one else _typed(one, Outcome) for host, one in answers}
        )


def lasting(changes: Sequence[TaskChange]) -> Iterator[str]:
    """What a rollback does not undo."""
    text = "\n".join(change.diff for change in changes if change.role in ("nvidia", "amd"))
    for name, signs in _MODES.items():
        if re.search(signs, text):
            yield f"{name}: not set back, unless the earlier policy does so at boot"
    if any(change.task == "Install the version" for change in changes):
        yield "libtpu: the new version stays in its environment"
