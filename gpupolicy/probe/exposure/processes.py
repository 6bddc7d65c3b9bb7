"""Every process that is not the kernel's own, with what it holds open."""

import contextlib
import os
import re
from typing import Dict, List, NamedTuple, Optional, Set

from ..node import Node, ReadError, fields
from ..vendor_table import VendorTable

_KERNEL_THREAD = 0x00200000
_FIRST_PID_NAMESPACE = "pid:[4026531836]"
_HEAD = 1 << 18
_INTERPRETER = re.compile(r"(?:(?:platform-)?python|pypy|node)[\d.]*\w?$")


class Process:
    def __init__(self, node: Node, pid: int, task: str) -> None:
        self.pid = pid
        self.folder = "{}/proc/{}".format(node.root, task)
        status = dict(fields(self.read("status"), ":"))
        self.name = status["Name"]
        self.uid, self.gid = (int(status[key].split()[-1]) for key in ("Uid", "Gid"))
        self.inner_pids = status.get("NSpid", str(pid)).split()
        self.parent = int(status.get("PPid", 0))
        self.argv = self.read("cmdline").split("\0")[:-1] or [self.read("cmdline")]
        self.exe = self.namespace = ""
        self.sockets: Set[str] = set()
        self.holds_accelerator = False

    def read(self, name: str) -> str:
        """The start of one of its files in /proc."""
        with open(self.folder + "/" + name, "rb") as file:
            return file.read(_HEAD).decode("utf-8", "surrogateescape")

    def inspect(self, table: VendorTable) -> None:
        """The part that needs privilege."""
        self.exe, self.namespace = (os.readlink(self.folder + name) for name in ("/exe", "/ns/net"))
        for number in os.listdir(self.folder + "/fd"):
            try:
                target = os.readlink(self.folder + "/fd/" + number)
            except FileNotFoundError:
                continue
            if target.startswith("socket:["):
                self.sockets.add(target[8:-1])
            elif table.is_job_node(target):
                self.holds_accelerator = True

    def environment(self) -> Dict[str, str]:
        pairs = (entry.partition("=") for entry in self.read("environ").split("\0"))
        return {name: value for name, _, value in pairs}

    @property
    def program(self) -> str:
        """The executable's name."""
        return os.path.basename(re.sub(r" \(deleted\)$", "", self.exe))

    @property
    def is_interpreter(self) -> bool:
        return any(_INTERPRETER.match(name) for name in (self.program, os.path.basename(self.argv[0])))

    def words(self) -> List[str]:
        """The arguments from the script or module on, without the interpreter and its options."""
        words = list(self.argv) if any(self.argv[1:]) else self.argv[0].split()  # a title that it gave itself
        if (
            not words
            or not (_INTERPRETER.match(os.path.basename(words[0])) or words[0] == self.exe)
            or not self.is_interpreter
        ):
            return words
        rest = words[1:]
        while rest and rest[0].startswith("-"):
            word = rest.pop(0)
            option = re.match(r"(?s)-[a-bd-ln-zA-VYZ]*([mcWX])(.*)", word)
            if option and option.group(1) in "mc":
                return ["-c"] * (option.group(1) == "c") + [option.group(2)] * bool(option.group(2)) + rest
            rest = rest[1:] if option and not option.group(2) else rest
        return rest

    def runs(self, pattern: str) -> bool:
        """Whether the pattern fits whole words from the start of its command. The program's folder may be left out."""
        words = self.words() or [""]
        lines = (
            " ".join([first.replace(" ", "_"), *words[1:]])[:4096] for first in (words[0], self.program, self.name)
        )
        return any(re.match(r"(?s)(?:\S*/)?(?:{})(?: |$)".format(pattern), line) for line in lines)

    def values(self, pattern: str) -> List[str]:
        """Of the options whose names fit, given as `--name=value` or as `--name value`."""
        words = self.words()
        parts = [(*word.partition("="), following) for word, following in zip(words, [*words[1:], ""])]
        return [
            value if joined else following for name, joined, value, following in parts if re.fullmatch(pattern, name)
        ]


class Census(NamedTuple):
    processes: List[Process]
    denied: int  # how many of them could not be looked into
    is_contained: bool  # it was taken in a PID namespace, which shows none of the processes outside


def _live_task(node: Node, pid: str) -> Optional[str]:
    """A process whose first thread has ended looks dead, and is reached through another thread."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, IndexError):
        stat = node.read("/proc/{}/stat".format(pid)).rpartition(")")[2].split()
        if not int(stat[6]) & _KERNEL_THREAD:
            tasks = [pid] if stat[0] not in "ZX" else sorted(set(node.listdir("/proc/{}/task".format(pid))) - {pid})
            return tasks[0]
    return None


def take(node: Node, table: VendorTable) -> Census:
    if not node.read_if_present("/proc/1/stat"):
        raise ReadError("denied", "other users' processes are hidden")
    processes, denied = [], 0
    for pid in sorted(filter(str.isdigit, node.listdir("/proc")), key=int):
        task = pid
        try:
            task = _live_task(node, pid) or ""
            if task:
                processes.append(Process(node, int(pid), task))
                processes[-1].inspect(table)
        except (FileNotFoundError, ProcessLookupError):  # it has just ended
            continue
        except PermissionError:  # which the kernel also says of one that has just ended
            denied += node.exists("/proc/{}/stat".format(pid))
    return Census(processes, denied, not denied and os.readlink(node.root + "/proc/1/ns/pid") != _FIRST_PID_NAMESPACE)
