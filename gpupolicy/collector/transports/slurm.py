"""Runs the probe through srun, so that the controller needs one connection for any number of nodes.

Root bypasses the queue, and so reaches busy and drained nodes. Any other user must be allocated each whole node.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from gpupolicy.collector.transports import payload, process
from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.model.errors import InputError
from gpupolicy.storage.answers import OUTPUT_LIMIT, Answer

BATCH = 256
_ALLOCATION_WAIT_S = 10
_NAME_PREFIX = "gpupolicy node "  # each task first prints this and its node's name
_UNUSABLE_STATES = ("down", "future", "unknown", "power")
_UNREACHABLE_MARKS = "*~#%^"  # not responding, powered off, powering up or down, rebooting
# srun takes these as options, and would write the answers to a file.
_REDIRECTIONS = ("SRUN_OUTPUT", "SRUN_ERROR", "SLURM_STDOUTMODE", "SLURM_STDERRMODE")
_SITE_SETTINGS = re.compile(r"SLURM_(?:CONF.*|CLUSTERS|JWT|SACK.*|ACCOUNT|QOS|WCKEY|TIMELIMIT)")
_LABELLED_LINE = re.compile(r"(?m)^ *(\d+): ?(.*)$")  # " 12: text", from task 12


@dataclass(frozen=True)
class _Node:
    state: str
    partition: str
    preference: tuple[bool, bool]  # whether the partition is up, and whether it is the default


def run(fleet: Fleet) -> Iterator[tuple[str, Answer]]:
    """Run the probe on each host that Slurm can reach, and yield each host's name and answer."""
    nodes = _list_nodes(fleet)
    if fleet.stop.is_set():
        return
    is_root = os.geteuid() == 0
    host_names: dict[str, str] = {}  # by Slurm's name for the node
    partitions: dict[str | None, list[str]] = defaultdict(list)
    for host in fleet.hosts:
        name = host.name
        if name not in nodes:
            name = name.partition(".")[0]
        if name not in nodes or name in host_names:
            yield host.name, Answer(trouble="Slurm does not know it")
        elif obstacle := _why_unreachable(nodes[name].state, is_root):
            yield host.name, Answer(trouble=obstacle)
        elif is_root:
            host_names[name] = host.name
            partitions[None].append(name)
        else:
            host_names[name] = host.name
            partitions[nodes[name].partition].append(name)

    for partition, members in partitions.items():
        for start in range(0, len(members), BATCH):
            for name, answer in _run_batch(fleet, partition, members[start : start + BATCH]):
                yield host_names[name], answer


def _list_nodes(fleet: Fleet) -> dict[str, _Node]:
    """Return each node's state and its best partition, from sinfo's lines such as `gpu01 idle batch* up`."""
    argv = ["sinfo", "--all", "--Node", "--noheader", "--format=%N %T %P %a"]
    answer = process.run(argv, b"", 60, fleet.stop)
    if (answer.trouble or answer.status) and not fleet.stop.is_set():
        raise InputError(f"--transport slurm: {answer.trouble or answer.stderr.strip()[-300:]}")
    nodes: dict[str, _Node] = {}
    for line in answer.stdout.splitlines():
        words = line.split()
        if len(words) != 4:
            continue
        name, state, partition, availability = words
        node = _Node(state, partition.removesuffix("*"), (availability == "up", partition.endswith("*")))
        if name not in nodes or node.preference > nodes[name].preference:
            nodes[name] = node
    return nodes


def _why_unreachable(state: str, is_root: bool) -> str | None:
    if state.startswith(_UNUSABLE_STATES) or state[-1] in _UNREACHABLE_MARKS:
        return f"Slurm has it as {state}"
    if not is_root and state != "idle":
        return f"Slurm has it as {state}; only root can reach a node that is not idle"
    return None


def _run_batch(fleet: Fleet, partition: str | None, names: Sequence[str]) -> Iterator[tuple[str, Answer]]:
    """Run one srun for all these nodes, then one more for each node that gave no whole answer.

    One node that cannot launch, or that prints too much, aborts a whole step.
    """
    answers = _srun(fleet, partition, names)
    to_retry = []
    for name in names:
        if len(names) == 1 or answers[name].stdout.rstrip().endswith("-----"):
            yield name, answers[name]
        else:
            to_retry.append(name)
    with ThreadPoolExecutor(fleet.forks) as pool:
        running = [pool.submit(_srun, fleet, partition, [name]) for name in to_retry]
        try:
            for done in process.as_completed(running):
                yield from done.result().items()
        finally:
            if not all(future.done() for future in running):
                fleet.stop.set()


def _srun(fleet: Fleet, partition: str | None, names: Sequence[str]) -> dict[str, Answer]:
    """Run the probe on these nodes in one step. Without a partition, the step bypasses the queue."""
    timeout_s = fleet.seconds
    if partition:
        timeout_s += _ALLOCATION_WAIT_S
    limit = OUTPUT_LIMIT + (len(names) - 1) * (OUTPUT_LIMIT >> 5)
    argv = _srun_command(partition, names, fleet.become)
    whole = process.run(argv, payload.build(fleet.request), timeout_s, fleet.stop, limit)

    outputs = _outputs_by_node(whole.stdout)
    answers = {}
    for name in names:
        if len(outputs[name]) == 1:
            answers[name] = Answer(outputs[name][0], trouble=whole.trouble)
        else:  # if two tasks claim a name, neither is believed
            answers[name] = replace(whole, stdout="")
    return answers


def _srun_command(partition: str | None, names: Sequence[str], become: bool) -> list[str]:
    argv = _launcher()
    probe = ["/bin/sh", "-c", payload.shell_line()]
    if partition:
        argv += [f"--partition={partition}", "--exclusive", f"--immediate={_ALLOCATION_WAIT_S}"]
        if become:
            probe = [*process.SUDO, *probe]
    else:
        argv.append("--no-allocate")
    argv += [
        f"--nodelist={','.join(names)}",
        f"--nodes={len(names)}",
        "--ntasks-per-node=1",
        "--job-name=gpupolicy",
        "--export=PATH,LD_LIBRARY_PATH",  # by default every node would get all of our environment
        "--label",
        "--input=all",
        "--kill-on-bad-exit=0",
        "--wait=0",
        "--chdir=/",
        "--quiet",
    ]
    return [*argv, "/bin/sh", "-c", f'echo "{_NAME_PREFIX}$SLURMD_NODENAME"; exec "$@" 2>&1', "sh", *probe]


def _launcher() -> list[str]:
    """Return the words that start srun without the environment variables that would mislead it.

    Inside a job, that job's variables would make srun start a step of the job, on the job's nodes only.
    """
    in_job = "SLURM_JOB_ID" in os.environ
    unset = []
    for name in os.environ:
        is_of_job = in_job and name.startswith("SLURM_") and not _SITE_SETTINGS.fullmatch(name)
        if is_of_job or name in _REDIRECTIONS:
            unset += ["-u", name]
    if unset:
        return ["env", *unset, "srun"]
    return ["srun"]


def _outputs_by_node(labelled: str) -> dict[str, list[str]]:
    """Return the output of each task, under the node name that the task printed first: `0: gpupolicy node gpu01`."""
    lines_by_task: dict[str, list[str]] = defaultdict(list)
    for task, line in _LABELLED_LINE.findall(labelled):
        lines_by_task[task].append(line)
    outputs: dict[str, list[str]] = defaultdict(list)
    for first_line, *other_lines in lines_by_task.values():
        outputs[first_line.removeprefix(_NAME_PREFIX)].append("\n".join(other_lines) + "\n")
    return outputs
