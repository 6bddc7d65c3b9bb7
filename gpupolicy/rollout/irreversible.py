"""The changes that a rollback does not undo."""

from __future__ import annotations

from collections.abc import Collection

_NOT_SET_BACK = "not set back, unless the earlier policy does so at boot"
# Each note, with the settings that call for it. The roles report the settings that they change under these names.
_NOTES = {
    f"the ECC mode: {_NOT_SET_BACK}": ("ecc",),
    f"the MIG mode and layout: {_NOT_SET_BACK}": ("mig", "profiles"),
    f"the partition modes: {_NOT_SET_BACK}": ("compute", "memory"),
    f"the persistence mode: {_NOT_SET_BACK}": ("persistence",),
    "libtpu: the new version stays in its environment": ("libtpu",),
}


def irreversible_changes(changed_settings: Collection[str]) -> tuple[str, ...]:
    """Return a note for each of a host's changed settings that a rollback does not set back."""
    notes = []
    for note, settings in _NOTES.items():
        if any(setting in changed_settings for setting in settings):
            notes.append(note)
    return tuple(notes)
