"""A rollout's status for a person: the report of before and after."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from gpupolicy.model.packages import column_of
from gpupolicy.model.rollout import HostStatus, Status
from gpupolicy.report import rollout_metrics
from gpupolicy.report.rollout_parts import MARGIN, detail, fault_section, limits, names, window_lines
from gpupolicy.report.screen import Screen

_UNDER_WAY = "under way"
# The label and the colour of each section, in their order. A step that is not here is under way.
_SECTIONS = {
    "failed": ("FAILED", "fail"),
    "aside": ("SET ASIDE", "fail"),
    _UNDER_WAY: ("UNDER WAY", "warn"),
    "skipped": ("SKIPPED", "unknown"),
    "unchecked": ("UNCHECKED", "unknown"),
    "done": ("DONE", "pass"),
    "waiting": ("WAITING", ""),
    "left_out": ("LEFT OUT", "unknown"),
    "compliant": ("COMPLIANT", "pass"),
    "untouched": ("UNTOUCHED", ""),
}
_STATE_COLOURS = {"finished": "pass", "halted": "fail"}
_LONGEST_LABEL = 12


def lines(status: Status, path: str, screen: Screen) -> Iterator[str]:
    """Yield the report. `path` is the plan's, as it is typed in a command."""
    sections: dict[str, list[HostStatus]] = {section: [] for section in _SECTIONS}
    fixed = []
    earlier = []
    for host in status.hosts:
        sections[_section_of(host)].append(host)
        fixed += [(fault, host.host) for fault in host.fixed]
        earlier += [(fault, host.host) for fault in host.earlier]

    yield from _heading(status, sections, screen)
    for hosts in sections.values():
        if hosts:
            yield ""
        for alike in _alike(hosts):
            yield from _hosts(alike, status, screen)
    yield from rollout_metrics.lines(status.hosts, screen)
    yield from fault_section("Fixed by the rollout:", fixed, screen, "FIXED", "pass")
    yield from fault_section("There before the rollout, and not caused by it:", earlier, screen)
    advice = _advice(status, path)
    if advice:
        yield ""
        yield from screen.entry("Next", advice, MARGIN)


def _section_of(host: HostStatus) -> str:
    if host.step in _SECTIONS:
        return host.step
    return _UNDER_WAY


def _headline(status: Status, sections: dict[str, list[HostStatus]]) -> str:
    text = f"rollout {status.plan}"
    if status.phase == "rollback":
        text = f"rollback of {status.plan}"
    if status.state != "finished":
        if status.wave:
            text += f", in wave {status.wave} of {status.waves}"
        else:
            text += ", at the canaries"
    counts = []
    for section, (label, _) in _SECTIONS.items():
        if sections[section]:
            counts.append(f"{len(sections[section])} {label.lower()}")
    return f"{text}: {', '.join(counts)}"


def _heading(status: Status, sections: dict[str, list[HostStatus]], screen: Screen) -> Iterator[str]:
    colour = _STATE_COLOURS.get(status.state, "warn")
    if status.exit_code == 3:
        colour = "warn"
    yield from screen.entry(status.state.upper(), _headline(status, sections), MARGIN, colour)
    if status.why:
        yield from screen.entry("Why", status.why, MARGIN)
    if status.halted_for:
        yield from screen.entry("Halted for", status.halted_for, MARGIN)
    yield from screen.entry("Time", f"{status.started_at} to {status.updated_at}", MARGIN)
    yield from screen.entry("Limits", limits(status.settings), MARGIN)
    yield from window_lines(status.windows, screen)
    for error in status.notify_errors[: screen.limit(3)]:
        yield from screen.entry("Warning", f"the notify hook failed: {error}", MARGIN, "warn")
    drained = [host for host in status.hosts if host.out_of_service]
    if drained:
        yield from screen.entry("Drained", names(drained), MARGIN, "warn")


def _changed_versions(host: HostStatus) -> dict[str, str]:
    """Return "old -> new" for each version that differs between a host's audits."""
    if not host.before or not host.after or host.after.error:
        return {}
    old = host.before.versions
    new = host.after.versions
    changed = {}
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            changed[name] = f"{old.get(name, 'none')} -> {new.get(name, 'none')}"
    return changed


def _alike(hosts: Sequence[HostStatus]) -> list[list[HostStatus]]:
    """Return the hosts in groups that would be shown with the same lines."""
    groups: dict[Hashable, list[HostStatus]] = defaultdict(list)
    for host in hosts:
        versions = tuple(_changed_versions(host).items())
        flags = (host.rebooted, host.changed, host.out_of_service)
        groups[host.step, host.why, host.caused, versions, flags, host.not_undone].append(host)
    return list(groups.values())


def _hosts(hosts: list[HostStatus], status: Status, screen: Screen) -> Iterator[str]:
    host = hosts[0]
    label, colour = _SECTIONS[_section_of(host)]
    is_restored = status.phase == "rollback" and host.step == "done"
    if is_restored:
        label = "RESTORED"
    text = names(hosts)
    if _section_of(host) == _UNDER_WAY:
        text += f": {host.step}"
    elif host.why and not host.caused:
        text += f": {host.why}"
    yield from screen.entry(label, text, MARGIN, colour)
    yield from _caused_faults(host, screen)
    yield from _versions(host, is_restored, screen)
    if host.step in ("failed", "aside", "skipped"):
        yield from detail(screen, "now", _present_state(host, status))
    if host.rebooted:
        yield from detail(screen, "rebooted", "once")
    for note in host.not_undone:
        yield from detail(screen, "not undone", note, "warn")


def _caused_faults(host: HostStatus, screen: Screen) -> Iterator[str]:
    """Yield each fault that the rollout caused. Unless verbose, those that follow from another are only named."""
    rules = {fault.rule for fault in host.caused}
    following = set()
    for fault in host.caused:
        if fault.cause in rules and not screen.verbose:
            following.add(fault.rule)
        else:
            yield from detail(screen, "caused", str(fault), "fail")
    yield from detail(screen, "and so", ", ".join(sorted(following)))


def _versions(host: HostStatus, is_restored: bool, screen: Screen) -> Iterator[str]:
    changed = _changed_versions(host)
    for name, change in changed.items():
        label, _, package = name.partition(" ")
        if name == column_of(package):
            yield from detail(screen, label, f"{package} {change}")
        elif len(name) <= _LONGEST_LABEL:
            yield from detail(screen, name, change)
        else:
            yield from detail(screen, "runtime", f"{name} {change}")
    if is_restored and host.after:
        same = [f"{name} {value}" for name, value in host.after.versions.items() if name not in changed]
        yield from detail(screen, "as before", ", ".join(same))


def _present_state(host: HostStatus, status: Status) -> str:
    if not host.changed:
        text = "unchanged"
    elif status.phase == "apply":
        text = "changed"
    else:
        text = "NOT ROLLED BACK"
    if host.out_of_service:
        return f"{text}, and drained"
    return f"{text}, and not drained"


def _advice(status: Status, path: str) -> str | None:
    resume = f"`gpupolicy rollout resume {path}`"
    undo = f"`gpupolicy rollout rollback {path}` undoes it"
    can_undo = status.phase == "apply"
    if status.state == "halted":
        text = f"Once the cause is fixed, {resume} checks the failed hosts again"
        text += "; with --skip HOST it goes on without one."
        text += _how_to_ignore(status)
        if can_undo:
            text += f" {undo}."
        return text
    if status.state in ("paused", "interrupted"):
        if can_undo:
            return f"{resume} goes on, and {undo}."
        return f"{resume} goes on."
    if status.state == "finished" and any(host.step == "skipped" for host in status.hosts):
        return f"{resume} tries the skipped hosts again."
    if any(host.step == "unchecked" for host in status.hosts):
        return f"{resume} asks the unchecked hosts again, and restores those that have the change."
    return None


def _how_to_ignore(status: Status) -> str:
    """Return a sentence that shows --ignore for the first loss, or nothing if no host has failed for a loss."""
    for host in status.hosts:
        for fault in host.caused:
            family, _, kind = fault.rule.partition(".")
            if family == "rollout" and hasattr(status.settings.ignore, kind):
                return (
                    f" If a loss is harmless, add an option such as --ignore {shlex.quote(f'{kind}={fault.subject}')}."
                )
    return ""
