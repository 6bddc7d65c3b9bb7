"""The entries of a rollout's journal as lines for people: for the terminal, and for the notify hook."""

from __future__ import annotations

from gpupolicy.model.rollout import Entry, Notification

_ENTRY_TEXTS = {
    "draining": "draining",
    "changing": "empty; changing",
    "rebooting": "rebooting",
    "starting": "waiting for its services, then auditing",
    "done": "passed, and back in service",
    "withdrawing": "releasing it unchanged",
    "skipped": "skipped",
    "failed": "FAILED",
    "promoted": "is a canary now",
    "holding": "draining it again",
    "started": "the rollout starts",
    "resumed": "going on",
    "rollback": "rolling back",
    "opened": "the gate has passed; the next wave opens",
    "window_closed": "waiting, because the window is closed",
    "window_opened": "the window is open",
}
# On a terminal, the report at the end says these.
_ENDINGS = {"paused": "paused", "canaries_passed": "paused", "halted": "HALTED", "finished": "finished"}


def describe_entry(entry: Entry) -> str | None:
    """Return the line that tells the operator of a journal's entry, or None if the entry is not worth a line."""
    if entry.what == "hook_started":
        return f"{entry.host}: running its {entry.hook} hook"
    if entry.what == "notified" and entry.why:
        return f"warning: the notify hook failed: {entry.why}"
    if entry.what == "found":
        return _line(entry.host, entry.why)
    if entry.what not in _ENTRY_TEXTS:
        return None
    return _line(entry.host, _ENTRY_TEXTS[entry.what], entry.why)


def describe_notification(notification: Notification) -> str:
    """Return a line such as "gpupolicy rollout 0123abcd: gpu01: FAILED: the unit lnet.service has failed"."""
    title = f"gpupolicy rollout {notification.plan}"
    if notification.phase == "rollback":
        title = f"gpupolicy rollback of {notification.plan}"
    return _line(title, notification.host, (_ENTRY_TEXTS | _ENDINGS)[notification.event], notification.why)


def _line(*parts: str | None) -> str:
    return ": ".join(part for part in parts if part)
