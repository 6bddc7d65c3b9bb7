"""A plan, for the person who reviews it. Hosts that get the same change are shown once."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from gpupolicy.model.changes import Move, TaskChange
from gpupolicy.model.rollout import Fault, Plan, PlannedHost
from gpupolicy.model.units import count_of, show_seconds
from gpupolicy.report.rollout_parts import DETAIL_MARGIN, MARGIN, detail, fault_section, ignored_names, limits, names
from gpupolicy.report.screen import Screen, escape_controls, fold_names

_DRAINS = {"slurm": "Slurm", "kubernetes": "Kubernetes", "commands": "the policy's commands"}
# In a plan whose changes have no `kind`, this is how the names of the tasks start that are not settings.
_OLD_TASKS_THAT_SET_NOTHING = ("Change packages", "Needs a reboot", "Make ")


def lines(plan: Plan, screen: Screen) -> Iterator[str]:
    """Yield the plan: its totals, its waves, each change, and the hosts that are not changed."""
    changing = [host for host in plan.hosts if host.action == "change"]
    compliant = [host for host in plan.hosts if host.action == "compliant"]
    left_out = [host for host in plan.hosts if host.action == "left_out"]
    rebooting = [host for host in changing if host.reboot]
    totals = (
        f"{plan.id}: {count_of(len(plan.hosts), 'host')}: {len(changing)} to change ({len(rebooting)} with a reboot), "
        f"{len(compliant)} compliant, {len(left_out)} left out"
    )
    yield from screen.entry("PLAN", totals, MARGIN, "")
    if changing:
        yield from _policies(plan, changing, screen)
        yield from screen.entry("Limits", limits(plan.settings), MARGIN)
        yield ""
        yield from _waves(plan, screen)
        yield from _changes(changing, screen)
    if compliant or left_out:
        yield ""
        yield from _unchanged(compliant, left_out, screen)

    earlier_faults = []
    for host in changing + compliant:
        earlier_faults += [(fault, host.host) for fault in host.condition.faults if _is_no_reason_to_halt(fault)]
    yield from fault_section("There already, and no reason to halt:", earlier_faults, screen)


def _is_no_reason_to_halt(fault: Fault) -> bool:
    """Say whether an old fault may stay. One of boot.modules holds a reboot back, and is shown with the change."""
    return not fault.is_set and not (fault.rule == "boot.modules" and fault.status == "fail")


def _policies(plan: Plan, changing: Sequence[PlannedHost], screen: Screen) -> Iterator[str]:
    in_use = {host.policy for host in changing}
    for policy in plan.policies:
        if policy.name not in in_use:
            continue
        if policy.drain in _DRAINS:
            yield from screen.entry("Policy", f"{policy.name}; drained through {_DRAINS[policy.drain]}", MARGIN)
        else:
            warning = "NO DRAIN: nothing keeps new jobs off a host; see rollout.drain"
            yield from screen.entry("Policy", f"{policy.name}; {warning}", MARGIN, "warn")
        yield from detail(screen, "window", "; ".join(plan.settings.window or policy.window))
        yield from detail(screen, "may lose", ignored_names(policy.ignore))
        if plan.settings.hooks:
            for name, hook in policy.hooks.by_name().items():
                yield from detail(
                    screen, "hook", f"{name}: {shlex.join(hook.run)} (at most {show_seconds(hook.timeout)})"
                )


def _waves(plan: Plan, screen: Screen) -> Iterator[str]:
    by_name = {host.host: host for host in plan.hosts}
    canaries: dict[str, list[str]] = defaultdict(list)
    for name in plan.waves[0]:
        canaries[by_name[name].hardware_class].append(name)
    for hardware_class, hosts in canaries.items():
        yield from screen.entry("Canary", f"{fold_names(hosts)}: {hardware_class}", MARGIN)
    all_classes = {host.hardware_class for host in plan.hosts if host.action == "change"}
    for hardware_class in sorted(all_classes - canaries.keys()):
        yield from screen.entry("No canary", hardware_class, MARGIN, "warn")
    for number, wave in enumerate(plan.waves[1:], 1):
        size = count_of(len(wave), "host")
        racks = {by_name[name].rack for name in wave} - {None}
        if racks:
            size += f" in {count_of(len(racks), 'rack')}"
        yield from screen.entry(f"Wave {number}", f"{fold_names(wave)} ({size})", MARGIN)


def _unchanged(compliant: Sequence[PlannedHost], left_out: Sequence[PlannedHost], screen: Screen) -> Iterator[str]:
    if compliant:
        yield from screen.entry("COMPLIANT", names(compliant), MARGIN, "pass")
    by_reason: dict[str | None, list[PlannedHost]] = defaultdict(list)
    for host in left_out:
        by_reason[host.why].append(host)
    for why, hosts in by_reason.items():
        yield from screen.entry("LEFT OUT", f"{names(hosts)}: {why}", MARGIN, "unknown")


def _changes(changing: Sequence[PlannedHost], screen: Screen) -> Iterator[str]:
    alike: dict[Hashable, list[PlannedHost]] = defaultdict(list)
    for host in changing:
        shown = (host.packages, host.reboot, host.irreversible, host.changes, host.notes, host.lacking_modules)
        alike[shown].append(host)
    for hosts in alike.values():
        host = hosts[0]
        yield ""
        yield from screen.entry("CHANGE", names(hosts), MARGIN, "")
        for note in host.notes:
            yield from detail(screen, "note", note)
        yield from _packages(host.packages, screen)
        for change in host.changes:
            if _is_a_setting(change):
                yield from _setting(change, screen)
        yield from detail(screen, "reboot", host.reboot or "no")
        for lacking in host.lacking_modules:
            yield from detail(screen, "modules", str(lacking), "warn")
        if host.lacking_modules and host.reboot:
            yield from detail(
                screen,
                "",
                "While a module is lacking, the rollout halts before the reboot, unless boot.modules is waived",
            )
        yield from _rollback(host, screen)


def _packages(moves: Sequence[Move], screen: Screen) -> Iterator[str]:
    by_label: dict[str, list[str]] = defaultdict(list)
    for move in moves:
        if not move.new:
            by_label["remove"].append(f"{move.name} {move.old or ''}".strip())
        elif move.old:
            by_label["move"].append(f"{move.name} {move.old} -> {move.new}")
        else:
            by_label["install"].append(f"{move.name} {move.new}")
    for label, texts in by_label.items():
        colour = None
        if label == "remove":
            colour = "warn"
        yield from detail(screen, label, texts[0], colour)
        for text in texts[1:]:
            yield from detail(screen, "", text, colour)


def _is_a_setting(change: TaskChange) -> bool:
    """Say whether a change is listed. Packages and the reboot have lines of their own, and folders are left out."""
    if change.kind is None:
        return not change.task.startswith(_OLD_TASKS_THAT_SET_NOTHING)
    return change.kind == "setting"


def _setting(change: TaskChange, screen: Screen) -> Iterator[str]:
    text = f"{change.role}: {change.task}"
    subjects = ", ".join(change.subjects())
    if subjects:
        text += f" ({subjects})"
    yield from detail(screen, "set", text)
    if screen.verbose:
        for line in change.changed_lines():
            yield " " * (DETAIL_MARGIN + 2) + escape_controls(line)


def _rollback(host: PlannedHost, screen: Screen) -> Iterator[str]:
    if host.irreversible:
        yield from detail(screen, "rollback", f"NOT POSSIBLE: {host.irreversible}", "fail")
    elif any(move.old or not move.new for move in host.packages):
        yield from detail(screen, "packages", "the new versions can be had, and so can the old")
    elif host.packages:
        yield from detail(screen, "packages", "the new versions can be had")
    for note in host.not_undone:
        yield from detail(screen, "not undone", note, "warn")
