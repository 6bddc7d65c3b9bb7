"""Finds passive signs of mining. Only the signs' names are kept: a pool's URL names a wallet."""

import re
from typing import Any, Dict, List, Mapping, Sequence

from ..node import Node
from . import owners
from .processes import Process, ProcessList

MiningTable = Mapping[str, Sequence[str]]  # the programs that are `miners`, and the `readers`

# --url=stratum+tcp://pool.example:3333
_POOL_URL = re.compile(r"(?i)(?:--?[\w-]+=|-[a-z])?stratum\d?\+(?:tcp|ssl|tls)\d*://\S+")
# [anything], kworker/0:1 or kswapd0
_KERNEL_THREAD_NAME = re.compile(
    r"\[.*\]$"
    r"|(?:kworker|ksoftirqd|migration|cpuhp|irq)/"
    r"|(?:kthreadd|kswapd\d+|khugepaged|kcompactd\d+)$"
)
_SCRATCH_FOLDERS = ("/tmp/", "/var/tmp/", "/dev/shm/", "/memfd:")


def find_signs(node: Node, process_list: ProcessList, table: MiningTable) -> Dict[str, Any]:
    """Return the processes that show a sign of mining, each with its owner and its signs."""
    suspects = []
    for process in process_list.processes:
        signs = _signs_of(process, table)
        if signs:
            suspects.append({**owners.describe(node, process, process.namespace), "signs": signs})
    return {"miners": table["miners"], "denied": process_list.denied, "processes": suspects}


def _signs_of(process: Process, table: MiningTable) -> List[str]:
    signs = []
    if _has_name_of_miner(process, table["miners"]):
        signs.append("name")
    # Someone who searches for a miner, with grep for example, has its words in the arguments too.
    is_reader = (process.program or process.name) in table["readers"]
    if process.uses_accelerator or not is_reader:
        signs += _signs_in_arguments(process)
    if process.uses_accelerator:
        signs += _signs_of_hiding(process)
    return sorted(signs)


def _has_name_of_miner(process: Process, miners: Sequence[str]) -> bool:
    names = (process.program.lower(), process.name.lower())
    for miner in miners:
        name = miner.lower()
        if name in names or name[:15] in names:  # the kernel cuts names to 15 characters
            return True
    return False


def _signs_in_arguments(process: Process) -> List[str]:
    words = {*process.argv, *process.words()}
    options = {word.partition("=")[0] for word in words}
    signs = []
    if any(_POOL_URL.fullmatch(word) for word in words):
        signs.append("pool")
    if "--donate-level" in options or ("--coin" in options and "--url" in options):
        signs.append("options")
    return signs


def _signs_of_hiding(process: Process) -> List[str]:
    signs = []
    if process.exe.startswith(_SCRATCH_FOLDERS):
        signs.append("scratch")
    if process.exe.endswith(" (deleted)"):
        signs.append("deleted")
    if _KERNEL_THREAD_NAME.match(process.name) or _KERNEL_THREAD_NAME.match(process.argv[0]):
        signs.append("disguise")
    return signs
