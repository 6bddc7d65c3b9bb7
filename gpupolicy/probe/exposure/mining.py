"""Passive signs of mining. Only their names are kept: a pool's address holds a wallet."""

import re
from typing import Any, Dict, List, Mapping, Sequence

from ..node import Node
from . import owners
from .processes import Census, Process

_POOL = re.compile(r"(?i)(?:--?[\w-]+=|-[a-z])?stratum\d?\+(?:tcp|ssl|tls)\d*://\S+")
_KERNEL_THREAD = re.compile(
    r"\[.*\]$|(?:kworker|ksoftirqd|migration|cpuhp|irq)/|(?:kthreadd|kswapd\d+|khugepaged|kcompactd\d+)$"
)
_SCRATCH = ("/tmp/", "/var/tmp/", "/dev/shm/", "/memfd:")


def _signs(process: Process, table: Mapping[str, Sequence[str]]) -> List[str]:
    words = {*process.argv, *process.words()}
    options = {word.partition("=")[0] for word in words}
    holds, names = process.holds_accelerator, (process.program.lower(), process.name.lower())
    # Someone who searches for a miner has its words in the arguments too.
    acts = holds or (process.program or process.name) not in table["readers"]
    signs = {
        "pool": acts and any(_POOL.fullmatch(word) for word in words),
        "name": any(name in (miner.lower(), miner.lower()[:15]) for name in names for miner in table["miners"]),
        "options": acts and ("--donate-level" in options or {"--coin", "--url"} <= options),
        "scratch": holds and process.exe.startswith(_SCRATCH),
        "deleted": holds and process.exe.endswith(" (deleted)"),
        "disguise": holds and any(_KERNEL_THREAD.match(name) for name in (process.name, process.argv[0])),
    }
    return [sign for sign in sorted(signs) if signs[sign]]


def signs(node: Node, census: Census, table: Mapping[str, Sequence[str]]) -> Dict[str, Any]:
    found = ((process, _signs(process, table)) for process in census.processes)
    return {
        "miners": table["miners"],
        "denied": census.denied,
        "processes": [
            {**owners.describe(node, process, process.namespace), "signs": names} for process, names in found if names
        ],
    }
