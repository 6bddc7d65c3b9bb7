"""A plan, for the person who reviews it. Hosts that undergo the same are shown once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from gpupolicy.model.changes import Move
from gpupolicy.model.rollout import Fault, Plan, PlannedHost, Settings
from gpupolicy.model.units import count_of, show_seconds
from gpupolicy.report.screen import Screen, escape_controls, fold_names

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
MARGIN, DETAIL = 11, 24
_DRAINS = {"slurm": "Slurm", "kubernetes": "Kubernetes", "commands": "the policy's commands"}
_SHOWN_ELSEWHERE = ("Change packages", "Needs a reboot", "Make ")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def detail(screen: Screen, label: str, text: str | None, status: str | None = None) -> list[str]:
    return screen.entry(" " * MARGIN + label, text, DETAIL, status) if text else []


def limits(settings: Settings) -> str:
    soak = f"soak {show_seconds(settings.soak)}" if settings.soak else "no soak"
    return (
        f"at most {count_of(settings.max_unavailable, 'host')} out of service; {soak}"
        + ", then a pause" * settings.pause
        + f"; a drain may take {show_seconds(settings.drain_timeout)}"
        + "; a halt rolls back" * settings.rollback_on_halt
    )


def lines(plan: Plan, screen: Screen) -> Iterator[str]:
    by_action = grouped(plan.hosts, lambda host: host.action)
    changing, compliant, left_out = (by_action.get(action, []) for action in ("change", "compliant", "left_out"))
    rebooting = sum(bool(host.reboot) for host in changing)
    counts = (
        f"{len(changing)} to change ({rebooting} with a reboot), {len(compliant)} compliant, {len(left_out)} left out"
    )
    yield from screen.entry("PLAN", f"{plan.id}: {count_of(len(plan.hosts), 'host')}: {counts}", MARGIN, "")
    for policy in (policy for policy in plan.policies if any(host.policy == policy.name for host in changing)):
        how = _DRAINS.get(policy.drain)
        text = f"drained through {how}" if how else "NO DRAIN: nothing keeps new jobs off a host; see rollout.drain"
        yield from screen.entry("Policy", f"{policy.name}; {text}", MARGIN, None if how else "warn")
    if changing:
        yield from screen.entry("Limits", limits(plan.settings), MARGIN)
        yield ""
        yield from _waves(plan, screen)
    for hosts in grouped(changing, _undergoes).values():
        yield ""
        yield from _change(hosts, screen)
    yield from [""] * bool(compliant or left_out)
    yield from screen.entry("COMPLIANT", _names(compliant), MARGIN, "pass") if compliant else ()
    for why, hosts in grouped(left_out, lambda host: host.why).items():
        yield from screen.entry("LEFT OUT", f"{_names(hosts)}: {why}", MARGIN, "unknown")
    found = ((fault, host.host) for host in changing + compliant for fault in host.condition.faults if not fault.is_set)
    yield from faults("There already, and no reason to halt:", found, screen)


def faults(title: str, found: Iterable[tuple[Fault, str]], screen: Screen, label: str = "FAIL") -> Iterator[str]:
    """Each with its host. What is unknown is only named."""
    by_status = grouped((pair for pair in found if not pair[0].cause), lambda pair: pair[0].status)
    yield from ("", title) if by_status else ()
    for (rule, message), same in grouped(
        by_status.get("fail", ()), lambda pair: (pair[0].rule, pair[0].message)
    ).items():
        text = f"{fold_names(host for _, host in same)}: {rule}: {message}"
        yield from screen.entry(label, text, MARGIN, "fail" if label == "FAIL" else "pass")
    by_rule = grouped(by_status.get("unknown", ()), lambda pair: pair[0].rule)
    for hosts, rules in grouped(by_rule, lambda rule: fold_names(host for _, host in by_rule[rule])).items():
        yield from screen.entry("UNKNOWN", f"{hosts}: {', '.join(rules)}", MARGIN, "unknown")


def _names(hosts: Iterable[PlannedHost]) -> str:
    return fold_names(host.host for host in hosts)


def _waves(plan: Plan, screen: Screen) -> Iterator[str]:
    named = {host.host: host for host in plan.hosts}
    canaries = grouped((named[host] for host in plan.waves[0]), lambda host: host.hardware_class)
    for kind, hosts in canaries.items():
        yield from screen.entry("Canary", f"{_names(hosts)}: {kind}", MARGIN)
    for kind in sorted({named[host].hardware_class for wave in plan.waves for host in wave} - canaries.keys()):
        yield from screen.entry("No canary", kind, MARGIN, "warn")
    for number, wave in enumerate(plan.waves[1:], 1):
        racks = {named[host].rack for host in wave} - {None}
        size = count_of(len(wave), "host") + f" in {count_of(len(racks), 'rack')}" * bool(racks)
        yield from screen.entry(f"Wave {number}", f"{fold_names(wave)} ({size})", MARGIN)


def _undergoes(host: PlannedHost) -> Hashable:
    return host.packages, host.reboot, host.irreversible, host.changes


def _move(move: Move) -> str:
    if move.old and move.new:
        return f"{move.name} {move.old} -> {move.new}"
    return f"{move.name} {move.new or move.old or ''}".strip()


def _change(hosts: list[PlannedHost], screen: Screen) -> Iterator[str]:
    host = hosts[0]
    yield from screen.entry("CHANGE", _names(hosts), MARGIN, "")
    kinds = grouped(host.packages, lambda move: "remove" if not move.new else "move" if move.old else "install")
    for kind, moves in kinds.items():
        for number, move in enumerate(moves):
            yield from detail(screen, "" if number else kind, _move(move), "warn" if kind == "remove" else None)
    for change in (change for change in host.changes if not change.task.startswith(_SHOWN_ELSEWHERE)):
        diff = change.diff.splitlines()
        subjects = ", ".join(line for line in diff if not line.startswith(("+", "-")))
        yield from detail(screen, "set", f"{change.role}: {change.task}" + f" ({subjects})" * bool(subjects))
        yield from (
            " " * (DETAIL + 2) + escape_controls(line)
            for line in diff
            if screen.verbose and line.startswith(("+", "-"))
        )
    yield from detail(screen, "reboot", host.reboot or "no")
    if host.irreversible:
        yield from detail(screen, "rollback", f"NOT POSSIBLE: {host.irreversible}", "fail")
    elif host.packages:
        yield from detail(
            screen, "packages", "the new versions can be had" + ", and so can the old" * (set(kinds) != {"install"})
        )
    for note in host.not_undone:
        yield from detail(screen, "not undone", note, "warn")
