"""What the views of a rollout's plan and of its status share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpupolicy.model.policy import Ignored
from gpupolicy.model.rollout import Fault, HostStatus, PlannedHost, Settings, WindowStatus
from gpupolicy.model.units import count_of, show_seconds
from gpupolicy.report.screen import Screen, fold_names

MARGIN = 11  # the column where the text starts after a label
DETAIL_MARGIN = 24


def names(hosts: Iterable[PlannedHost | HostStatus]) -> str:
    """Return the hosts' names, folded into ranges."""
    return fold_names(host.host for host in hosts)


def detail(screen: Screen, label: str, text: str | None, status: str | None = None) -> list[str]:
    """Return an indented entry, or no lines if there is no text."""
    if not text:
        return []
    return screen.entry(" " * MARGIN + label, text, DETAIL_MARGIN, status)


def limits(settings: Settings) -> str:
    """Return a rollout's settings as one line."""
    text = f"at most {count_of(settings.max_unavailable, 'host')} out of service"
    if settings.soak:
        text += f"; soak {show_seconds(settings.soak)}"
    else:
        text += "; no soak"
    if settings.pause:
        text += ", then a pause"
    text += f"; a drain may take {show_seconds(settings.drain_timeout)}"
    if settings.rollback_on_halt:
        text += "; a halt rolls back"
    if not settings.wait:
        text += "; a closed window pauses it"
    if not settings.hooks:
        text += "; NO HOOKS"
    if ignored_names(settings.ignore):
        text += f"; hosts may lose {ignored_names(settings.ignore)}"
    return text


def ignored_names(ignored: Ignored) -> str:
    """Return a text such as "units backup.service; links usb0, usb1", which is empty if nothing is ignored."""
    return "; ".join(f"{kind} {', '.join(patterns)}" for kind, patterns in vars(ignored).items() if patterns)


def window_lines(windows: Iterable[WindowStatus], screen: Screen) -> Iterator[str]:
    """Yield each window, and when it opens if it is closed."""
    for one in windows:
        text = "; ".join(one.windows)
        if one.is_open:
            yield from screen.entry("Window", f"{text}: open now", MARGIN)
        else:
            yield from screen.entry("Window", f"{text}: closed; it opens on {one.opens_at_local}", MARGIN, "warn")


def fault_section(
    title: str, found: Iterable[tuple[Fault, str]], screen: Screen, label: str = "FAIL", colour: str = "fail"
) -> Iterator[str]:
    """Yield a list of faults, each with its hosts. Faults that follow from another fault are left out.

    `found` has pairs of a fault and a host. For results that are unknown, only the rules are named.
    """
    failing: dict[tuple[str, str], list[str]] = defaultdict(list)
    unknown: dict[str, list[str]] = defaultdict(list)
    for fault, host in found:
        if fault.cause:
            continue
        if fault.status == "fail":
            failing[fault.rule, fault.message].append(host)
        else:
            unknown[fault.rule].append(host)
    if not failing and not unknown:
        return

    yield ""
    yield title
    for (rule, message), hosts in failing.items():
        yield from screen.entry(label, f"{fold_names(hosts)}: {rule}: {message}", MARGIN, colour)
    rules_by_hosts: dict[str, list[str]] = defaultdict(list)
    for rule, hosts in unknown.items():
        rules_by_hosts[fold_names(hosts)].append(rule)
    for folded, rules in rules_by_hosts.items():
        yield from screen.entry("UNKNOWN", f"{folded}: {', '.join(rules)}", MARGIN, "unknown")
