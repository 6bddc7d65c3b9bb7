"""The tree of a volume that lists all its paths one after another, as an archive does."""

from __future__ import annotations

import stat

from gpupolicy.collector.transports.image import limits
from gpupolicy.collector.transports.image.errors import damaged
from gpupolicy.collector.transports.image.volumes.base import Entry, implied_folder
from gpupolicy.storage.member_limits import DEPTH_LIMIT, LimitError, check_link_length, check_names_in_all, check_path

_STEP_LIMIT = 4 * DEPTH_LIMIT  # names followed in one path, with those of its links


def split(path: str) -> list[str]:
    """Return the names in a path such as ./etc//fstab."""
    return [name for name in path.split("/") if name not in ("", ".")]


class Tree:
    """Entries by path, within the limits for an image."""

    def __init__(self) -> None:
        self.root = implied_folder()
        self._members = 0
        self._folders = 0
        self._name_bytes = 0

    def count(self, path: str, target: str) -> None:
        """Count a member, and refuse it over a limit. Call this before anything of the member is kept."""
        check_path(path)
        check_link_length(len(target))
        self._members += 1
        self._name_bytes += len(path) + len(target)
        if self._members > limits.MEMBER_LIMIT:
            raise LimitError(f"has more than {limits.MEMBER_LIMIT} members")
        check_names_in_all(self._name_bytes)

    def add(self, names: list[str], entry: Entry, keep_link_to_folder: bool = False) -> None:
        """Put an entry at a path, in place of an earlier one. A folder keeps what an earlier folder held."""
        if not names:
            if stat.S_ISDIR(entry.mode):
                self.root.mode, self.root.uid = entry.mode, entry.uid
            return
        folder = self._folder(names[:-1], create=True)
        assert folder
        earlier = _children(folder).get(names[-1])
        if stat.S_ISDIR(entry.mode):
            if earlier and stat.S_ISDIR(earlier.mode):
                earlier.mode, earlier.uid = entry.mode, entry.uid
                return
            if earlier and stat.S_ISLNK(earlier.mode) and keep_link_to_folder:
                return
            self._count_folder()
        _children(folder)[names[-1]] = entry

    def find(self, names: list[str]) -> Entry | None:
        """Return the entry at a path. Links above it are followed."""
        folder = self._folder(names[:-1], create=False)
        if folder is None or not names:
            return folder
        return _children(folder).get(names[-1])

    def remove(self, folder_names: list[str], name: str | None) -> dict[str, Entry]:
        """Remove one name from a folder, or with None all of them, and return what was there. No link is followed."""
        folder = self.root
        for step in folder_names:
            child = _children(folder).get(step)
            if child is None or not stat.S_ISDIR(child.mode):
                return {}
            folder = child
        children = _children(folder)
        if name is None:
            folder.children = {}
            return children
        if name in children:
            return {name: children.pop(name)}
        return {}

    def _folder(self, names: list[str], create: bool) -> Entry | None:
        """Return the folder at a path, following links inside the tree. An archive need not list its folders."""
        trail = [self.root]
        pending = names[::-1]
        for _ in range(_STEP_LIMIT):
            if not pending:
                return trail[-1]
            name = pending.pop()
            if name == "..":
                trail = trail[:-1] or trail
                continue
            child = _children(trail[-1]).get(name)
            if child and child.target is not None:
                if child.target.startswith("/"):
                    trail = [self.root]
                pending += reversed(split(child.target))
                continue
            if child is None or not stat.S_ISDIR(child.mode):
                if not create:
                    return None
                self._count_folder()
                child = _children(trail[-1])[name] = implied_folder()
            trail.append(child)
            if len(trail) > DEPTH_LIMIT:
                raise LimitError(f"has a path of more than {DEPTH_LIMIT} levels")
        raise damaged("a member is below a loop of links")

    def _count_folder(self) -> None:
        self._folders += 1
        if self._folders > limits.FOLDER_LIMIT:
            raise LimitError(f"has more than {limits.FOLDER_LIMIT} folders")


def _children(folder: Entry) -> dict[str, Entry]:
    if folder.children is None:
        folder.children = {}
    return folder.children
