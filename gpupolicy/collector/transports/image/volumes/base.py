"""A volume is one tree of files: a file system, or an archive."""

from __future__ import annotations

import stat
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpupolicy.collector.transports.image.errors import damaged


@dataclass(slots=True, eq=False)
class Entry:
    """A file, a folder or a link. `mode` includes the kind. The volume finds it by `key`, such as an inode's number."""

    mode: int
    uid: int = 0
    size: int = 0
    key: Any = None
    children: dict[str, Entry] | None = None  # a folder's, once it has been listed
    target: str | None = None  # a link's, once it has been read


def implied_folder(key: Any = None) -> Entry:
    """Return a folder for which the image gives no owner or mode."""
    return Entry(stat.S_IFDIR | 0o755, key=key)


class Volume(ABC):
    """A tree of files that is read on demand. Its methods raise ImageError where it is damaged."""

    root: Entry

    def names(self, folder: Entry) -> list[str]:
        """Return the names in a folder."""
        return list(self._children(folder))

    def child(self, folder: Entry, name: str) -> Entry | None:
        """Return what has this name in a folder, or None."""
        return self._children(folder).get(name)

    def list_folder(self, folder: Entry) -> list[tuple[str, Entry]]:
        """Read a folder that has not been listed yet. `.` and `..` may be among the names."""
        return []

    def read_link(self, link: Entry) -> str:
        """Read the target of a link that has none yet."""
        raise damaged("a link has no target")

    @abstractmethod
    def copy(self, file: Entry) -> Path | None:
        """Copy a regular file to the workspace, and return the copy. None means that it comes with `fetch_missed`."""

    def fetch_missed(self) -> bool:
        """Fetch the files for which `copy` returned None, and say whether there were any."""
        return False

    def removed(self) -> Volume | None:
        """Return the files that later layers removed or replaced, if there are any."""
        return None

    def _children(self, folder: Entry) -> dict[str, Entry]:
        if folder.children is None:
            children = {}
            for name, entry in self.list_folder(folder):
                if not name or "/" in name or "\0" in name or name in children:
                    raise damaged("a folder has a name that is not valid, or has a name twice")
                if name not in (".", ".."):
                    children[name] = entry
            folder.children = children
        return folder.children
