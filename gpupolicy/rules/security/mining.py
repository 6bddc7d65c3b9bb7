"""security.mining: passive indicators. The weights are model-labelled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge import table
from gpupolicy.model.reading import need
from gpupolicy.rules.base import Context, Finding, fail, missing, ok, rule, unsought, warn

_STRONG, _MEDIUM, _WEAK = 2, 1, 0
_SIGNS = {
    "pool": (_STRONG, "an argument is a mining pool's address"),
    "name": (_STRONG, "it has a known miner's name"),
    "disguise": (_STRONG, "it holds an accelerator under a kernel thread's name"),
    "options": (_MEDIUM, "it has a miner's options"),
    "scratch": (_MEDIUM, "it holds an accelerator and runs from a temporary folder or from memory"),
    "deleted": (_WEAK, "it holds an accelerator and its executable is deleted"),
}


@rule(
    "security.mining",
    title="No process shows a sign of mining",
    why="An open notebook usually ends in a miner. These are indicators, and no proof. A strong one fails: a pool's "
    "address, a miner's name, or a kernel thread's name on a process that holds an accelerator. A miner's options, or "
    "an accelerator held from a temporary folder, warn alone and fail together. A deleted executable, which any "
    "upgrade leaves behind, counts for nothing alone.",
    fix="Ask the process's user before you act, and keep /proc/PID/exe as evidence. If it is a miner, treat the "
    "account as compromised.",
    reads="each process's name, executable, arguments and open devices",
    confirm="ls -l /proc/PID/exe /proc/PID/fd; ps -ww -p PID",
)
def mining(context: Context) -> Iterator[Finding]:
    found = need(context.facts.exposure.mining)
    for suspect in found.suspects:
        signs = [_SIGNS.get(sign, (_MEDIUM, sign)) for sign in suspect.signs]
        weight, owner = sum(weight for weight, _ in signs), suspect.owner
        message = f"indicator of mining: {'; '.join(text for _, text in signs)}"
        finding = fail if weight >= _STRONG else warn
        if weight > _WEAK:
            subject = f"{owner.process} of {owner.user}"
            result = finding(message, "no indicator", str(owner), f"/proc/{owner.pid}", subject=subject)
            yield result if weight >= _STRONG else replace(result, severity="medium")
    yield from map(missing, found.gaps)
    yield from unsought(table("mining")["miners"], found.sought, "mining")
    yield ok(
        "no process shows an indicator of mining"
        + ", beyond a deleted executable" * bool(found.suspects)
        + context.sight
    )
