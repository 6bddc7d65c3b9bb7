"""Runs ansible-inventory, in a process of its own, with the limits on an inventory checked as it reads.

Ansible expands `gpu[1:99999999]` before anyone can count the hosts, and drops `gpu[5:1]` without a word. Only Ansible
knows which files of a folder it reads and which words in them are hosts, so the checks wrap its own functions.
"""

from __future__ import annotations

import gc
import os
import sys
from typing import Any, NoReturn

from gpupolicy.model import hostlist
from gpupolicy.model.hostlist import HOST_LIMIT

REFUSED = 65  # an exit status that ansible-inventory does not use. The last line on standard error says why
SIZE_LIMIT = 64 << 20
MENTION_LIMIT = 2_000_000  # hosts from ranges, where a host counts again in each group that names it
ALIAS_LIMIT = 2_000_000  # values that the aliases of one YAML file stand for
_CHEAP_MENTIONS = 10_000  # Ansible takes in this many hosts quickly. Beyond it, all are counted first
_START = f"import sys; sys.path[:] = sys.argv.pop(1).split({os.pathsep!r}); from {__name__} import main; main()"


def guarded(argv: list[str]) -> list[str]:
    """Return the command that runs this ansible-inventory command under the checks."""
    return [sys.executable, "-c", _START, os.pathsep.join(sys.path), *argv]


def _refuse(problem: str) -> NoReturn:
    """End the process. Ansible would catch an exception, and try the file with its next plugin."""
    print(f"\n{problem}", file=sys.stderr, flush=True)
    os._exit(REFUSED)


def _check_size(path: str) -> None:
    if os.path.isfile(path) and not os.access(path, os.X_OK) and os.path.getsize(path) > SIZE_LIMIT:
        _refuse(f"{path}: is larger than the limit of {SIZE_LIMIT >> 20} MiB")


def _check_aliases(path: str) -> None:
    """Refuse a YAML file whose aliases stand for too many values. Ansible reports a file that does not parse."""
    import yaml

    values = 0
    from_aliases = 0
    sizes: dict[str | None, int] = {}  # by anchor
    unclosed: list[tuple[str | None, int]] = []  # each open collection's anchor, and the values before it
    try:
        with open(path, "rb") as file:
            data = file.read(SIZE_LIMIT)
        if b"&" not in data:
            return
        for event in yaml.parse(data, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.AliasEvent):
                values += sizes.get(event.anchor, 1)
                from_aliases += sizes.get(event.anchor, 1)
            elif isinstance(event, yaml.CollectionStartEvent):
                unclosed.append((event.anchor, values))
                values += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = unclosed.pop()
                sizes[anchor] = values - before
            else:
                values += 1
            if from_aliases > ALIAS_LIMIT:
                _refuse(f"{path}: its aliases stand for more than {ALIAS_LIMIT} values, which is the limit")
    except (OSError, yaml.YAMLError):
        return


class _Tally:
    """Counts the hosts that an inventory's ranges stand for."""

    def __init__(self) -> None:
        self.source = ""
        self.mentions = 0
        self._counted: set[str] = set()
        self._hosts: set[str] = set()

    def add(self, name: str) -> None:
        """Count a name that may have ranges, and end the process if it is wrong or passes a limit."""
        try:
            count = hostlist.count(name)
        except ValueError as error:
            _refuse(f"{self._place_of(name)}: {error}")
        if count <= HOST_LIMIT and name not in self._counted:
            self._counted.add(name)
            self._hosts.update(hostlist.expand_name(name))
        if max(count, len(self._hosts)) > HOST_LIMIT:
            _refuse(
                f"{self._place_of(name)}: with '{name}' the inventory has more than {HOST_LIMIT} hosts, "
                "which is the limit"
            )
        self.mentions += count
        if self.mentions > MENTION_LIMIT:
            _refuse(
                f"{self._place_of(name)}: with '{name}' the ranges of all groups add up to more than "
                f"{MENTION_LIMIT} hosts, which is the limit"
            )

    def _place_of(self, name: str) -> str:
        """Return the file that is being read, with the first line that has the name outside a comment."""
        if os.path.isfile(self.source):
            with open(self.source, encoding="utf-8", errors="replace") as file:
                for number, line in enumerate(file, 1):
                    if name in line.partition("#")[0] and not line.lstrip().startswith(";"):
                        return f"{self.source}:{number}"
        return self.source


def main() -> None:
    """Run the ansible-inventory command that the arguments give."""
    argv = sys.argv[1:]
    sys.argv = argv
    gc.disable()  # Ansible's imports take most of the time, and make no garbage
    from ansible.cli import inventory as command
    from ansible.inventory.data import InventoryData
    from ansible.inventory.manager import InventoryManager
    from ansible.parsing.dataloader import DataLoader
    from ansible.plugins import inventory as plugins

    gc.freeze()
    gc.enable()
    tally = _Tally()
    parse_source = InventoryManager.parse_source
    parse_sources = InventoryManager.parse_sources
    add_host = InventoryData.add_host
    load_from_file = DataLoader.load_from_file
    expand_hostname_range = plugins.expand_hostname_range

    def checked_source(manager: Any, source: str, *rest: Any, **options: Any) -> Any:
        tally.source = str(source)
        _check_size(tally.source)
        return parse_source(manager, source, *rest, **options)

    def checked_file(loader: Any, file_name: str, *rest: Any, **options: Any) -> Any:
        _check_size(file_name)
        _check_aliases(file_name)
        return load_from_file(loader, file_name, *rest, **options)

    def checked_host(inventory: Any, *rest: Any, **options: Any) -> Any:
        added = add_host(inventory, *rest, **options)
        if len(inventory.hosts) > HOST_LIMIT:
            _refuse(f"{tally.source}: the inventory has more than {HOST_LIMIT} hosts, which is the limit")
        return added

    def checked_range(line: str) -> Any:
        tally.add(line)
        if tally.mentions > _CHEAP_MENTIONS:
            return []
        plugins.expand_hostname_range = expand_hostname_range  # it calls itself for each further bracket
        try:
            return expand_hostname_range(line)
        finally:
            plugins.expand_hostname_range = checked_range

    def checked_sources(manager: Any, *rest: Any, **options: Any) -> None:
        parse_sources(manager, *rest, **options)
        if tally.mentions > _CHEAP_MENTIONS:  # ranges were counted and left out, and are within the limits
            os.execv(argv[0], argv)

    InventoryManager.parse_source = checked_source
    InventoryManager.parse_sources = checked_sources
    InventoryData.add_host = checked_host
    DataLoader.load_from_file = checked_file
    plugins.expand_hostname_range = checked_range
    command.main()
