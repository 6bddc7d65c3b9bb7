"""`gpupolicy audit` beside `ansible localhost -m setup`, on whatever node this runs on."""

from __future__ import annotations

import statistics

from tools.benchmark.measure import ANSIBLE, GPUPOLICY, medians, megabytes, show


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    return beside_ansible(["audit"], arguments, 0.2)


def beside_ansible(command_words: list[str], arguments: list[str], target: float) -> list[bool]:
    """Measure a command of gpupolicy that audits this node."""
    commands = {
        f"gpupolicy {' '.join(command_words)}": [GPUPOLICY, *command_words, *arguments],
        "ansible -m setup": [ANSIBLE, "localhost", "-m", "setup"],
    }
    ours, theirs = medians(commands, 9)
    our_size, their_size = (statistics.median(megabytes(command) for _ in range(3)) for command in commands.values())
    return [
        show("time, against ansible -m setup", ours.wall / theirs.wall, target),
        show("memory, against ansible -m setup", our_size / their_size),
        show("memory, MB", our_size, 100),
    ]
