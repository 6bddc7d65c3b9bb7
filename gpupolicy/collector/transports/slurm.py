"""srun spreads the probe, so the controller holds one connection however many nodes there are.

Root bypasses the queue, and so reaches busy and drained nodes. Anyone else must be allocated each node whole.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from gpupolicy.collector.transports import payload, process
from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.model.errors import InputError
from gpupolicy.storage.answers import OUTPUT_LIMIT, Answer

BATCH = 256
_NAME = "gpupolicy node "
_UNUSABLE = ("down", "future", "unknown", "power")
_UNREACHABLE_MARKS = "*~#%^"  # not responding, powered off, powering up or down, rebooting
# srun takes these as options, and would write the answers to a file.
_REDIRECTIONS = ("SRUN_OUTPUT", "SRUN_ERROR", "SLURM_STDOUTMODE", "SLURM_STDERRMODE")
_SITE_SETTINGS = re.compile(r"SLURM_(?:CONF.*|CLUSTERS|JWT|SACK.*|ACCOUNT|QOS|WCKEY|TIMELIMIT)")


def _nodes(fleet: Fleet) -> dict[str, tuple[str, str]]:
    """Each node's state, and a partition that it is in: one that is up, and of those the default."""
    answer = process.run(["sinfo", "--all", "--Node", "--noheader", "--format=%N %T %P %a"], b"", 60, fleet.stop)
    if (answer.trouble or answer.status) and not fleet.stop.is_set():
        raise InputError(f"--transport slurm: {answer.trouble or answer.stderr.strip()[-300:]}")
    rows = [words for words in map(str.split, reversed(answer.stdout.splitlines())) if len(words) == 4]
    rows.sort(key=lambda words: (words[3] == "up", words[2].endswith("*")))
    return {name: (state, partition.removesuffix("*")) for name, state, partition, _ in rows}


def _launcher() -> list[str]:
    """Inside a job, that job's variables would make srun start a step of it, on its nodes only."""
    in_job = "SLURM_JOB_ID" in os.environ
    unwanted = [
        name
        for name in os.environ
        if name in _REDIRECTIONS or (in_job and name.startswith("SLURM_") and not _SITE_SETTINGS.fullmatch(name))
    ]
    return ["env", *(word for name in unwanted for word in ("-u", name)), "srun"] if unwanted else ["srun"]


def run(fleet: Fleet) -> Iterator[tuple[str, Answer]]:
    nodes, as_root = _nodes(fleet), os.geteuid() == 0
    names: dict[str, str] = {}  # Slurm's: the inventory's
    partitions: dict[str, list[str]] = defaultdict(list)
    for host in fleet.hosts if not fleet.stop.is_set() else ():
        name = host.name if host.name in nodes else host.name.partition(".")[0]
        state, partition = nodes.get(name, ("", ""))
        if not state or name in names:
            yield host.name, Answer(trouble="Slurm does not know it")
        elif state.startswith(_UNUSABLE) or state[-1] in _UNREACHABLE_MARKS:
            yield host.name, Answer(trouble=f"Slurm has it as {state}")
        elif not as_root and state != "idle":
            yield host.name, Answer(trouble=f"Slurm has it as {state}; only root can reach a node that is not idle")
        else:
            names[name] = host.name
            partitions["" if as_root else partition].append(name)
    for partition, members in partitions.items():
        for start in range(0, len(members), BATCH):
            yield from (
                (names[name], answer) for name, answer in _batch(fleet, partition, members[start : start + BATCH])
            )


def _batch(fleet: Fleet, partition: str, names: Sequence[str]) -> Iterator[tuple[str, Answer]]:
    """One node that cannot launch, or that floods, aborts a whole step. Those left without an answer go again alone."""
    found = _srun(fleet, partition, names)
    again = [name for name in names if len(names) > 1 and not found[name].stdout.rstrip().endswith("-----")]
    yield from ((name, found[name]) for name in names if name not in again)
    with ThreadPoolExecutor(fleet.forks) as pool:
        running = [pool.submit(_srun, fleet, partition, [name]) for name in again]
        try:
            for done in process.as_completed(running):
                yield from done.result().items()
        finally:
            if not all(future.done() for future in running):
                fleet.stop.set()


def _srun(fleet: Fleet, partition: str, names: Sequence[str]) -> dict[str, Answer]:
    placing = [f"--partition={partition}", "--exclusive", "--immediate=10"] if partition else ["--no-allocate"]
    argv = [*_launcher(), *placing, f"--nodelist={','.join(names)}", f"--nodes={len(names)}", "--ntasks-per-node=1"]
    argv += [
        "--job-name=gpupolicy",
        "--export=PATH,LD_LIBRARY_PATH",  # by default every node would get all of our environment
        "--label",
        "--input=all",
        "--kill-on-bad-exit=0",
        "--wait=0",
        "--chdir=/",
        "--quiet",
    ]
    probe = ["/bin/sh", "-c", payload.shell_line()]
    if fleet.become and partition:
        probe = ["sudo", "-n", "--", *probe]
    argv += ["/bin/sh", "-c", f'echo "{_NAME}$SLURMD_NODENAME"; exec "$@" 2>&1', "sh", *probe]
    limit = OUTPUT_LIMIT + (len(names) - 1) * (OUTPUT_LIMIT >> 5)
    answer = process.run(argv, payload.build(fleet.request), fleet.seconds + 10 * bool(partition), fleet.stop, limit)
    tasks: dict[str, list[str]] = defaultdict(list)
    for task, line in re.findall(r"(?m)^ *(\d+): ?(.*)$", answer.stdout):
        tasks[task].append(line)
    claims: dict[str, list[str]] = defaultdict(list)
    for first, *rest in tasks.values():
        claims[first.removeprefix(_NAME)].append("\n".join(rest) + "\n")
    # A name that two tasks claim belongs to neither.
    return {
        name: Answer(claims[name][0], trouble=answer.trouble) if len(claims[name]) == 1 else replace(answer, stdout="")
        for name in names
    }
