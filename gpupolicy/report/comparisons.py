"""The output of `diff` and `outliers` for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from gpupolicy.model.comparison import (
    NONE,
    PRESENT,
    Change,
    Difference,
    HardwareClass,
    ListedDifference,
    NotCompared,
    Outlier,
    Swap,
)
from gpupolicy.model.report import Report
from gpupolicy.model.units import count_of
from gpupolicy.report.phrases import bulletin_days, join_present
from gpupolicy.report.screen import Screen, fold_names

# The state of a change: its label, and the status whose colour the label takes.
_CHANGE_STATES = {
    "new": ("NEW", "fail"),
    "unconfirmed": ("UNCONFIRMED", "unknown"),
    "open": ("STILL OPEN", "warn"),
    "fixed": ("FIXED", "pass"),
    "swapped": ("SWAPPED", "waived"),
}
_UNREAD = "(could not be read)"
_DIFFERENCE_MARGIN = 4
_UNKNOWN_MARGIN = 9
_OUTLIER_MARGIN = 11
_CHANGE_MARGIN = 13


def differences(old: str, new: str, found: Sequence[Difference], screen: Screen) -> Iterator[str]:
    """Yield the lines that show how the hosts named `old` and `new` differ."""
    differing = []
    unread = []
    for difference in found:
        if difference.old or difference.new:
            differing.append(difference)
        else:
            unread.append(difference.setting)

    total = count_of(len(differing), "difference")
    yield from screen.entry("", f"{old} (-) and {new} (+): {total}", 0)
    if unread:
        text = f"neither could read {', '.join(unread)}"
        yield from screen.entry("UNKNOWN", text, _UNKNOWN_MARGIN, "unknown")
    for difference in differing:
        yield from _old_and_new(difference, screen)


def _old_and_new(difference: Difference, screen: Screen) -> Iterator[str]:
    yield ""
    title = join_present(" ", difference.setting, difference.subject)
    if isinstance(difference, Swap):
        title += f": {difference.note}"
    yield from screen.entry("", title, 0)
    yield from screen.entry("  -", difference.old or _UNREAD, _DIFFERENCE_MARGIN, "fail")
    yield from screen.entry("  +", difference.new or _UNREAD, _DIFFERENCE_MARGIN, "pass")


def image_differences(old: str, new: str, found: Sequence[Difference], screen: Screen) -> Iterator[str]:
    """Yield the lines that show how an image differs from another image or from a node."""
    not_compared = []
    settings = []
    lists: dict[str, list[Difference]] = {}
    for difference in found:
        if isinstance(difference, NotCompared):
            not_compared.append(difference)
        elif isinstance(difference, ListedDifference):
            lists.setdefault(difference.setting, []).append(difference)
        else:
            settings.append(difference)

    total = count_of(len(found) - len(not_compared), "difference")
    if not_compared:
        total += f", {len(not_compared)} not compared"
    yield from screen.entry("", f"{old} (-) and {new} (+): {total}", 0)
    for gap in not_compared:
        yield from screen.entry("UNKNOWN", f"{gap.setting}: {gap.note}", _UNKNOWN_MARGIN, "unknown")
    for difference in settings:
        yield from _old_and_new(difference, screen)
    for setting, items in lists.items():
        yield ""
        yield from _list_differences(setting, items, screen)


def _list_differences(setting: str, items: Sequence[Difference], screen: Screen) -> Iterator[str]:
    """Yield how many items of a list were added, removed and changed, and then a line for each."""
    counts: Counter[str] = Counter()
    lines = []
    for item in items:
        if item.old == NONE:
            counts["added"] += 1
            lines += screen.entry("  +", _item(item.subject, item.new), _DIFFERENCE_MARGIN, "pass")
        elif item.new == NONE:
            counts["removed"] += 1
            lines += screen.entry("  -", _item(item.subject, item.old), _DIFFERENCE_MARGIN, "fail")
        else:
            counts["changed"] += 1
            lines += screen.entry("  ~", f"{item.subject} {item.old} -> {item.new}", _DIFFERENCE_MARGIN, "warn")
    totals = [f"{counts[word]} {word}" for word in ("added", "removed", "changed") if counts[word]]
    yield f"{setting}: {', '.join(totals)}"
    yield from lines


def _item(name: str | None, value: str | None) -> str:
    if value == PRESENT:
        return str(name)
    return f"{name} {value}"


def outliers(
    classes: Sequence[HardwareClass],
    errors: Mapping[str, str],
    screen: Screen,
) -> Iterator[str]:
    """Yield the lines that show which hosts differ from their peers.

    `errors` gives the error of each host that could not be read.
    """
    yield _outliers_headline(classes, len(errors))
    for hardware_class in classes:
        yield ""
        yield from _hardware_class(hardware_class, screen)
    for error, hosts in _keys_by_value(errors).items():
        yield ""
        text = f"{fold_names(hosts)}: {error}"
        yield from screen.entry("UNKNOWN", text, _OUTLIER_MARGIN, "unknown")


def _outliers_headline(classes: Sequence[HardwareClass], not_read: int) -> str:
    differing: set[str] = set()
    compared = 0
    without_peer = 0
    for hardware_class in classes:
        for outlier in hardware_class.outliers:
            differing.update(outlier.hosts)
        if len(hardware_class.hosts) == 1:
            without_peer += 1
        else:
            compared += len(hardware_class.hosts)

    text = f"{len(differing)} of {count_of(compared, 'compared host')} differ from their peers"
    if without_peer:
        text += f"; {without_peer} without a peer"
    if not_read:
        text += f"; {not_read} not read"
    return text


def _hardware_class(hardware_class: HardwareClass, screen: Screen) -> Iterator[str]:
    """Yield the hosts of a class, its outliers, and the settings that could not be compared."""
    title = f"{hardware_class.name}: {fold_names(hardware_class.hosts)}"
    if len(hardware_class.hosts) == 1:
        title += "; it has no peer"
    elif not hardware_class.outliers and not hardware_class.unread:
        title += "; all alike"
    yield from screen.entry("", title, 0)

    for outlier in hardware_class.outliers:
        yield from screen.entry("  ODD", _outlier(outlier), _OUTLIER_MARGIN, "warn")
    unread = {setting: fold_names(hosts) for setting, hosts in hardware_class.unread.items()}
    for hosts, settings in _keys_by_value(unread).items():
        text = f"{hosts}: could not read {', '.join(settings)}"
        yield from screen.entry("  UNKNOWN", text, _OUTLIER_MARGIN, "unknown")


def _outlier(outlier: Outlier) -> str:
    text = f"{fold_names(outlier.hosts)}: {outlier.setting} is {outlier.value}"
    if outlier.usual:
        return f"{text}; {outlier.peers} have {outlier.usual}"
    return f"{text}; no value is the commonest"


def _keys_by_value(mapping: Mapping[str, str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key, value in mapping.items():
        groups.setdefault(value, []).append(key)
    return groups


def changes(found: Sequence[Change], old: Report, new: Report, screen: Screen) -> Iterator[str]:
    """Yield the lines that show what changed between two reports."""
    counts: Counter[str] = Counter(change.state for change in found)
    totals = []
    for state, (label, _) in _CHANGE_STATES.items():
        if counts[state] or state != "swapped":
            totals.append(f"{counts[state]} {label.lower()}")
    yield ", ".join(totals)
    yield from _bulletins(old, new, screen)
    for state, (label, status) in _CHANGE_STATES.items():
        if not counts[state]:
            continue
        yield ""
        for text in _grouped_changes(found, state):
            yield from screen.entry(label, text, _CHANGE_MARGIN, status)


def _bulletins(old: Report, new: Report, screen: Screen) -> Iterator[str]:
    """Yield up to which day each report covers security bulletins, if either one checked them."""
    old_days = bulletin_days(old)
    new_days = bulletin_days(new)
    if old_days and old_days == new_days:
        yield from screen.entry("", f"Both reports cover security bulletins up to {new_days}.", 0)
        return
    for name, days in (("old", old_days), ("new", new_days)):
        if days:
            yield from screen.entry("", f"The {name} report covers security bulletins up to {days}.", 0)


def _grouped_changes(found: Sequence[Change], state: str) -> Iterator[str]:
    """Yield one text for each group of changes in a state that read alike, failures first."""
    groups: dict[tuple[bool, str], list[Change]] = {}
    for change in found:
        if change.state == state:
            key = (change.status != "fail", _change(change))
            groups.setdefault(key, []).append(change)

    for (_, text), group in sorted(groups.items()):
        where = fold_names(change.host for change in group)
        subjects = {change.subject for change in group}
        if len(subjects) == 1 and group[0].subject:
            where += f" {group[0].subject}"
        yield f"{where}: {text}"


def _change(change: Change) -> str:
    text = change.message
    if change.rule:
        text = f"{change.rule} ({change.status}): {text}"
    if change.why:
        text += f"; {change.why}"
    return text
