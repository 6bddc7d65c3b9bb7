"""The tree that an archive, or a stack of layers, would unpack to. No member's name becomes a path on this machine."""

from __future__ import annotations

import copy
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from gpupolicy.collector.transports.image.archives.member import Member
from gpupolicy.collector.transports.image.archives.prefetch import Prefetch
from gpupolicy.collector.transports.image.disks.disk import Disk, Span
from gpupolicy.collector.transports.image.errors import ImageError
from gpupolicy.collector.transports.image.volume_image import UnreadableError
from gpupolicy.collector.transports.image.volumes.base import Entry, Volume
from gpupolicy.collector.transports.image.volumes.tree import Tree, split
from gpupolicy.collector.transports.image.workspace import Workspace

Archive = Callable[[], Iterator[Member]]  # reads the archive from its start

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"


class ArchiveVolume(Volume):
    """A file's key says where its content is: a `Span` of the archive, the `Path` of a copy, or a number.

    The number counts the members of all archives. Such a file comes only by reading its archive again.
    """

    def __init__(self, workspace: Workspace, prefetch: Prefetch) -> None:
        self._workspace = workspace
        self._prefetch = prefetch
        self._tree = Tree()
        self._removed = Tree()
        self.root = self._tree.root
        self._archives: list[tuple[range, Archive]] = []  # each with the numbers of its members
        self._members = 0
        self._missed: dict[int, Entry] = {}

    def add_archive(self, archive: Archive, keep_link_to_folder: bool) -> None:
        """Enter an archive's members in their order."""
        for names, entry, same_as in self._read(archive):
            self._add(names, entry, same_as, keep_link_to_folder)

    def add_layer(self, archive: Archive) -> None:
        """Enter a container's layer. Its whiteouts apply to the layers below, wherever they stand in it."""
        added = []
        for names, entry, same_as in self._read(archive):
            if not any(name.startswith(_WHITEOUT) for name in names):
                added.append(("/".join(names), entry, same_as))
            elif names[-1] == _OPAQUE:
                self._keep_removed(names[:-1], self._tree.remove(names[:-1], None))
            else:
                self._keep_removed(names[:-1], self._tree.remove(names[:-1], names[-1].removeprefix(_WHITEOUT)))
        for path, entry, same_as in added:
            names = split(path)
            earlier = self._tree.find(names)
            if earlier and not (stat.S_ISDIR(earlier.mode) and stat.S_ISDIR(entry.mode)) and names:
                self._keep_removed(names[:-1], {names[-1]: earlier})
            self._add(names, entry, same_as, keep_link_to_folder=False)

    def _keep_removed(self, folder: list[str], entries: dict[str, Entry]) -> None:
        """Keep the files among and below these entries. Of several at one path, the last one with content stays."""
        for name, entry in entries.items():
            if stat.S_ISREG(entry.mode) and entry.size:
                self._removed.add([*folder, name], entry)
            elif entry.children:
                self._keep_removed([*folder, name], entry.children)

    def removed(self) -> Volume | None:
        """Return the files that later layers removed or replaced, if there are any."""
        if not self._removed.root.children:
            return None
        view = copy.copy(self)
        view.root = self._removed.root
        return view

    def copy(self, file: Entry) -> Path | None:
        """Return a file's copy, or note that it must be fetched."""
        if isinstance(file.key, Path):
            return file.key
        if file.key is None:
            raise UnreadableError("is a hard link to a file that the archive lacks")
        if file.size == 0:
            return self._workspace.save([])
        if isinstance(file.key, Span):
            self._workspace.count_copy(file.size)
            return self._workspace.save(file.key.chunks())
        if file.key not in self._missed:
            self._workspace.count_copy(file.size)
            self._missed[file.key] = file
        return None

    def spans(self, files: list[Entry]) -> list[Span]:
        """Return where the content of each file can be read. A compressed archive's are unpacked first."""
        for file in files:
            if isinstance(file.key, int):
                self._missed[file.key] = file
        self._workspace.check_room(sum(file.size for file in self._missed.values()))
        self.fetch_missed()
        spans = []
        for file in files:
            if isinstance(file.key, Span):
                spans.append(file.key)
            else:
                path = self.copy(file)
                assert path
                spans.append(Disk(path).whole())
        return spans

    def fetch_missed(self) -> bool:
        """Read each archive that has a missed file again, as far as the last one."""
        had_missed = bool(self._missed)
        for numbers, archive in self._archives:
            wanted = {number for number in self._missed if number in numbers}
            if not wanted:
                continue
            for number, member in zip(range(numbers.start, max(wanted) + 1), archive(), strict=False):
                if number in wanted and member.size == self._missed[number].size:
                    self._missed.pop(number).key = self._workspace.save(member.content)
        if self._missed:
            raise ImageError("changed while it was read")
        return had_missed

    def _read(self, archive: Archive) -> Iterator[tuple[list[str], Entry, str | None]]:
        """Yield each member's names and entry, and for a hard link of tar the path that it repeats."""
        first = self._members
        by_inode: dict[tuple[int, ...], Entry] = {}
        for member in archive():
            number = self._members
            self._members += 1
            self._tree.count(member.path, member.target or member.same_as or "")
            names = split(member.path)
            entry = Entry(member.mode, member.uid, target=member.target)
            if member.inode:
                entry = by_inode.setdefault(member.inode, entry)
            # Of cpio's names for one file, only one has the content.
            if stat.S_ISREG(member.mode) and member.same_as is None and (member.size or entry.key is None):
                entry.size = member.size
                entry.key = self._key_for(member, names, number)
            if ".." not in names:  # tar leaves such a member out too
                yield names, entry, member.same_as
        self._archives.append((range(first, self._members), archive))

    def _key_for(self, member: Member, names: list[str], number: int) -> Span | Path | int:
        if member.stored:
            return member.stored
        if member.size and self._prefetch.takes("/" + "/".join(names), member.size):
            return self._workspace.save(member.content)
        return number

    def _add(self, names: list[str], entry: Entry, same_as: str | None, keep_link_to_folder: bool) -> None:
        if same_as is not None:
            original = self._tree.find(split(same_as))
            if original is None or stat.S_ISDIR(original.mode):
                entry.size = 1  # nothing shows that the file is empty
            else:
                entry = original
        self._tree.add(names, entry, keep_link_to_folder)
