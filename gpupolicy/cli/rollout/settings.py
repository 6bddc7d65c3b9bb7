"""Options that override a policy's `rollout`. They take what the policy's keys take."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from gpupolicy.cli.options import stacked

Command = Callable[..., None]


def _parse(shape: Any, text: str) -> Any:
    """Parse an option's value with the shape of a policy's key. Commas separate the items of a list."""
    from gpupolicy.yamlschema.shapes import Many

    try:
        if isinstance(shape, Many):
            return shape.finish([_parse(shape.item, word) for word in text.split(",")])
        return shape.parse(text.strip())
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _parse_as_key(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    """Parse an option as the policy key of the same name."""
    if text is None:
        return None
    from gpupolicy.policy.rollout_keys import ROLLOUT

    return _parse(ROLLOUT[param.name or ""].shape, text)


def _parse_windows(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...] | None:
    from gpupolicy.model import window

    try:
        return tuple(window.checked(text) for text in texts) or None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _parse_ignored(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Parse values such as `units=backup,job-*`, as the keys of `rollout.ignore`."""
    if not texts:
        return None
    from gpupolicy.model.policy import Ignored
    from gpupolicy.policy.rollout_keys import IGNORE

    ignored = Ignored()
    for text in texts:
        kind, _, patterns = text.partition("=")
        if kind not in IGNORE or not patterns.strip():
            raise click.BadParameter(f"'{text}' is not KIND=NAME; the kinds are {', '.join(IGNORE)}")
        ignored = ignored.plus(Ignored(**{kind: _parse(IGNORE[kind].shape, patterns)}))
    return ignored


def _key(name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(f"--{name.replace('_', '-')}", metavar=metavar, callback=_parse_as_key, help=text)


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
    "reboot_timeout": _key("reboot_timeout", "TIME", "Halt if a host is not back from its reboot by then."),
    "services_timeout": _key("services_timeout", "TIME", "Halt if a host's services take longer than this to start."),
    "soak": _key("soak", "TIME", "How long the canaries run jobs before their second audit: 2h."),
    "pause": click.option("--pause/--no-pause", default=None, help="Stop after the canaries, until `rollout resume`."),
    "rollback_on_halt": click.option(
        "--rollback-on-halt/--no-rollback-on-halt", default=None, help="Roll back at once if it halts."
    ),
    "window": click.option(
        "--window",
        metavar="WINDOW",
        multiple=True,
        callback=_parse_windows,
        help="When hosts may start: 'Mon-Thu 09:00-16:00 Europe/Zurich', or always.",
    ),
    "wait": click.option("--wait/--no-wait", default=None, help="Wait for a closed window (the default), or pause."),
    "hooks": click.option("--hooks/--no-hooks", default=None, help="Run the policy's hooks (the default), or none."),
    "ignore": click.option(
        "--ignore",
        metavar="KIND=NAME",
        multiple=True,
        callback=_parse_ignored,
        help="Let hosts lose these units, mounts, modules or links: units=backup.",
    ),
}
ROLLBACK_OPTIONS = (
    "max_unavailable",
    "drain_timeout",
    "reboot_timeout",
    "services_timeout",
    "window",
    "wait",
    "hooks",
    "ignore",
)
RUN_OPTIONS = (*ROLLBACK_OPTIONS, "soak", "pause", "rollback_on_halt")
PLAN_OPTIONS = ("canary", "waves", "drain", *RUN_OPTIONS)


def overrides(names: tuple[str, ...]) -> Callable[[Command], Command]:
    """Return a decorator that adds these options. The command gets them in `overrides`, where None means not given."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_overrides(**options: Any) -> None:
            given = {name: options.pop(name) for name in names}
            command(overrides=given, **options)

        return stacked([_OPTIONS[name] for name in names], with_overrides)

    return decorate
