"""Lists every process that is not the kernel's own, with what it has open."""

import contextlib
import os
import re
from typing import Dict, List, NamedTuple, Optional, Set

from ..node import Node, ReadError, fields
from ..processes import STAT_FLAGS, STAT_STATE, stat_fields
from ..vendor_table import VendorTable

_KERNEL_THREAD_FLAG = 0x00200000
_HOST_PID_NAMESPACE = "pid:[4026531836]"  # the kernel gives its first namespace a fixed number
_READ_LIMIT = 1 << 18
_MAX_COMMAND_LENGTH = 4096
_INTERPRETER = re.compile(r"(?:(?:platform-)?python|pypy|node)[\d.]*\w?$")  # python3.6m
# Any of Python's switches, an option that takes a value, and the value if it is joined: -umray
_OPTION_WITH_VALUE = re.compile(r"(?s)-[a-bd-ln-zA-VYZ]*([mcWX])(.*)")


class Process:
    """One process. Its arguments and its environment must stay on the node."""

    def __init__(self, node: Node, pid: int, task: str) -> None:
        """Read what any user may read. `task` is the id of one of the process's live threads."""
        self.pid = pid
        self.folder = f"{node.root}/proc/{task}"
        status = dict(fields(self.read("status"), ":"))
        self.name = status["Name"]
        self.uid = int(status["Uid"].split()[-1])
        self.gid = int(status["Gid"].split()[-1])
        self.inner_pid = status.get("NSpid", str(pid)).split()[-1]  # as the process sees its id
        self.parent_pid = int(status.get("PPid", 0))
        command_line = self.read("cmdline")
        self.argv = command_line.split("\0")[:-1] or [command_line]
        # `inspect` fills these in.
        self.exe = ""
        self.namespace = ""  # its network namespace, such as net:[4026531840]
        self.sockets: Set[str] = set()  # their inodes
        self.uses_accelerator = False

    def read(self, name: str) -> str:
        """Return the start of one of the process's files in /proc."""
        with open(f"{self.folder}/{name}", "rb") as file:
            return file.read(_READ_LIMIT).decode("utf-8", "surrogateescape")

    def inspect(self, table: VendorTable) -> None:
        """Read what needs privilege: the program, the network namespace and the open files."""
        exe = os.readlink(f"{self.folder}/exe")
        self.namespace = os.readlink(f"{self.folder}/ns/net")
        self.exe = exe
        for descriptor in os.listdir(f"{self.folder}/fd"):
            try:
                target = os.readlink(f"{self.folder}/fd/{descriptor}")
            except FileNotFoundError:
                continue
            if target.startswith("socket:["):
                self.sockets.add(target[len("socket:[") : -1])
            elif table.is_job_node(target):
                self.uses_accelerator = True

    def has_ended(self) -> bool:
        """Say whether the process has ended since it was listed."""
        return not os.path.exists(f"{self.folder}/exe")

    def environment(self) -> Dict[str, str]:
        """Return the variables that the process was started with."""
        variables = {}
        for entry in self.read("environ").split("\0"):
            name, _, value = entry.partition("=")
            variables[name] = value
        return variables

    @property
    def program(self) -> str:
        """Return the name of the executable file."""
        return os.path.basename(re.sub(r" \(deleted\)$", "", self.exe))

    @property
    def is_interpreter(self) -> bool:
        """Say whether the process is Python or Node.js."""
        return _names_interpreter(self.program) or _names_interpreter(self.argv[0])

    def words(self) -> List[str]:
        """Return the arguments from the script or module on, without the interpreter's own.

        `python3 -u -m ray start` gives `ray` and `start`.
        """
        words = list(self.argv)
        if not any(self.argv[1:]):  # it may have given itself a title, with spaces
            words = self.argv[0].split()
        if not words:
            return words
        starts_with_program = _names_interpreter(words[0]) or words[0] == self.exe
        if starts_with_program and self.is_interpreter:
            return _without_interpreter_options(words[1:])
        return words

    def runs(self, pattern: str) -> bool:
        """Say whether the pattern matches whole words at the start of the command.

        The pattern may leave out the program's folder.
        """
        words = self.words() or [""]
        whole_words = rf"(?s)(?:\S*/)?(?:{pattern})(?: |$)"
        for program in (words[0], self.program, self.name):
            command = " ".join([program.replace(" ", "_"), *words[1:]])
            if re.match(whole_words, command[:_MAX_COMMAND_LENGTH]):
                return True
        return False

    def option_values(self, pattern: str) -> List[str]:
        """Return the value of each `--name=value` or `--name value` whose name matches."""
        words = self.words()
        next_words = [*words[1:], ""]
        values = []
        for word, next_word in zip(words, next_words):
            name, equals_sign, value = word.partition("=")
            if not re.fullmatch(pattern, name):
                continue
            if equals_sign:
                values.append(value)
            else:
                values.append(next_word)
        return values


def _names_interpreter(path: str) -> bool:
    return bool(_INTERPRETER.match(os.path.basename(path)))


def _without_interpreter_options(arguments: List[str]) -> List[str]:
    """Return the arguments from the script or the module on. `-c` is kept in front of its code."""
    rest = list(arguments)
    while rest and rest[0].startswith("-"):
        option = _OPTION_WITH_VALUE.match(rest.pop(0))
        if not option:
            continue
        letter, joined_value = option.groups()
        if joined_value:
            rest.insert(0, joined_value)
        if letter == "m":
            return rest
        if letter == "c":
            return ["-c", *rest]
        rest = rest[1:]  # the value of -W or -X
    return rest


class ProcessList(NamedTuple):
    """The processes of a node, and how complete the list is."""

    processes: List[Process]
    denied: int  # how many of them could not be inspected
    is_contained: bool  # it was made in a PID namespace, which shows none of the processes outside


def list_processes(node: Node, table: VendorTable) -> ProcessList:
    """Return every process but the kernel's threads, in the order of their ids."""
    if not node.read_if_present("/proc/1/stat"):
        raise ReadError("denied", "other users' processes are hidden")
    pids = sorted(int(name) for name in node.listdir("/proc") if name.isdigit())
    processes = []
    denied = 0
    for pid in pids:
        try:
            task = _live_task(node, pid)
            if task:
                process = Process(node, pid, task)
                processes.append(process)  # it is listed even if it cannot be inspected
                process.inspect(table)
        except (FileNotFoundError, ProcessLookupError):  # it has just ended
            continue
        except PermissionError:  # the kernel also says this of a process that has just ended
            if node.exists(f"/proc/{pid}/stat"):
                denied += 1
    is_contained = not denied and os.readlink(f"{node.root}/proc/1/ns/pid") != _HOST_PID_NAMESPACE
    return ProcessList(processes, denied, is_contained)


def _live_task(node: Node, pid: int) -> Optional[str]:
    """Return the id of a live thread of a process. Return None for the kernel's own or a dead one.

    A process whose first thread has ended looks dead, and is reached through another thread.
    """
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, IndexError):
        stat = stat_fields(node, pid)
        if int(stat[STAT_FLAGS]) & _KERNEL_THREAD_FLAG:
            return None
        if stat[STAT_STATE] not in ("Z", "X"):
            return str(pid)
        other_tasks = set(node.listdir(f"/proc/{pid}/task")) - {str(pid)}
        return min(other_tasks, default=None)
    return None
