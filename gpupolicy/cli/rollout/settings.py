"""Options that override a policy's `rollout`. They take what the policy's keys take."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from gpupolicy.cli.options import stacked

Command = Callable[..., None]


def _parsed(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    from gpupolicy.policy.keys import ROLLOUT
    from gpupolicy.yamlschema.shapes import Many

    shape: Any = ROLLOUT[param.name or ""][0]
    try:
        if isinstance(shape, Many):
            return tuple(shape.item.parse(word.strip()) for word in text.split(","))  # type: ignore[attr-defined]
        return shape.parse(text.strip())
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _key(name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(f"--{name.replace('_', '-')}", metavar=metavar, callback=_parsed, help=text)


_OPTIONS = {
    "canary": _key("canary", "N", "Canaries for each hardware class."),
    "waves": _key("waves", "SIZES", "Each wave's size: 10%,50%."),
    "drain": click.option(
        "--drain",
        type=click.Choice(["slurm", "kubernetes", "none"], case_sensitive=False),
        help="How hosts are drained.",
    ),
    "max_unavailable": _key("max_unavailable", "N", "The most hosts out of service at once: 10, or 5%."),
    "drain_timeout": _key("drain_timeout", "TIME", "Skip a host that is not empty by then."),
    "reboot_timeout": _key("reboot_timeout", "TIME", "Halt for a host that is not back by then."),
    "services_timeout": _key("services_timeout", "TIME", "Halt for one whose services are not up this much later."),
    "soak": _key("soak", "TIME", "How long the canaries run jobs before their second audit: 2h."),
    "pause": click.option("--pause/--no-pause", default=None, help="Stop after the canaries, until `rollout resume`."),
    "rollback_on_halt": click.option(
        "--rollback-on-halt/--no-rollback-on-halt", default=None, help="Roll back at once if it halts."
    ),
}
OF_A_PLAN = tuple(_OPTIONS)
OF_A_RUN = OF_A_PLAN[3:]
OF_A_ROLLBACK = OF_A_PLAN[3:7]


def overrides(names: tuple[str, ...]) -> Callable[[Command], Command]:
    """The command gets them as one `overrides`, in which None means not given."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_overrides(**options: Any) -> None:
            command(overrides={name: options.pop(name) for name in names}, **options)

        return stacked([_OPTIONS[name] for name in names], with_overrides)

    return decorate
