"""The keys under `smoke` and `rollout` in a policy. keys.py says how to add a key."""

from __future__ import annotations

from functools import partial
from typing import Any

from gpupolicy.model import policy as model
from gpupolicy.policy import rollout_values, values
from gpupolicy.policy.sections import section
from gpupolicy.yamlschema.scalars import NAME, SWITCH, TEXT, choice, integer
from gpupolicy.yamlschema.shapes import Key, Many, WordOrMapping


def _make_smoke(run: tuple[str, ...] = (), **keys: Any) -> model.Smoke:
    """Make a Smoke. `run` may come from another layer, so consistency.py reports it if it is missing."""
    return model.Smoke(run=run, **keys)


_METRIC = {
    "pattern": Key(
        rollout_values.METRIC_PATTERN,
        "A regular expression with one group around the number. Its last match in the output counts.",
    ),
    "min": Key(rollout_values.METRIC_NUMBER, "The lowest number that passes."),
    "max_drop": Key(
        rollout_values.METRIC_DROP,
        "In a rollout, how far the number may fall below that of the same host before the change: `5%`.",
    ),
}

_SMOKE = {
    "id": Key(NAME, "The command's name. Its results are reported as `smoke.<id>`."),
    "run": Key(values.COMMAND, "The program and its arguments. They are not passed to a shell."),
    "timeout": Key(values.TIME_LIMIT, "A command that runs longer than this is stopped, and fails."),
    "metric": Key(section(model.Metric, _METRIC), "A number in the command's output, of which more is better."),
}

_DRAIN_COMMANDS = {
    "drain": Key(values.COMMAND, "The command that drains `{host}`. It must return only when the host is empty."),
    "release": Key(values.COMMAND, "The command that returns `{host}` to service."),
}

_DRAIN = WordOrMapping(
    word=choice("slurm", "kubernetes", "none"),
    mapping=section(model.DrainCommands, _DRAIN_COMMANDS, required=("drain", "release")),
)


def _hook(default_timeout: float) -> WordOrMapping:
    """Return the shape of a hook: a list of words, or `{run: [argv], timeout: 1m}`."""

    def of_words(words: list[str]) -> model.Hook:
        return model.Hook(tuple(words), default_timeout)

    keys = {
        "run": _SMOKE["run"],
        "timeout": Key(values.TIME_LIMIT, "A hook that runs longer than this is stopped, and fails."),
    }
    make = partial(model.Hook, timeout=default_timeout)
    return WordOrMapping(word=Many(values.COMMAND.item, of_words), mapping=section(make, keys, required=("run",)))


_HOST_HOOK = _hook(model.Hook.timeout)
_HOOKS = {
    "before_change": Key(_HOST_HOOK, "Runs on the host when it is empty, before the roles."),
    "before_reboot": Key(_HOST_HOOK, "Runs on the host after the roles, if the host needs a reboot."),
    "after_boot": Key(_HOST_HOOK, "Runs on the host when it is back from that reboot, before the gate."),
    "notify": Key(
        _hook(model.RolloutDefaults.notify_timeout),
        "Runs on the controller, with an event as JSON on its standard input.",
    ),
}

IGNORE = {
    "units": Key(rollout_values.UNIT_PATTERNS, "systemd units: `[backup, job-*.service]`."),
    "mounts": Key(rollout_values.MOUNT_PATTERNS, "Mount points: `[/mnt/users/*]`."),
    "modules": Key(rollout_values.MODULE_PATTERNS, "Out-of-tree kernel modules: `[knem]`."),
    "links": Key(rollout_values.LINK_PATTERNS, "Network interfaces and RDMA ports: `[usb0, mlx5_4/1]`."),
}

# The options of `gpupolicy rollout` read their values with these shapes too.
ROLLOUT = {
    "canary": Key(integer(0), "The number of canaries in each hardware class."),
    "waves": Key(
        Many(values.HOSTS_OR_PERCENT),
        "The size of each wave, as a number of hosts or a percentage. The last size repeats.",
    ),
    "max_unavailable": Key(
        values.HOSTS_OR_PERCENT,
        "The most hosts that may be out of service at once, as a number or a percentage.",
    ),
    "soak": Key(values.DURATION, "How long the canaries run jobs before they are audited again."),
    "pause": Key(SWITCH, "Whether the rollout stops after the canaries, until you run `rollout resume`."),
    "drain": Key(
        _DRAIN,
        "How hosts are drained: `slurm`, `kubernetes`, `none`, or your own commands as "
        "`{drain: [argv], release: [argv]}`. The default is the policy's `scheduler`.",
    ),
    "evict": Key(choice("services", "all"), "Which Kubernetes pods a drain evicts. `all` also ends running jobs."),
    "daemons": Key(
        Many(TEXT, may_be_empty=True),
        "The names of processes that keep accelerators open on a node that has no jobs.",
    ),
    "drain_timeout": Key(values.TIME_LIMIT, "A host that is not empty after this time is skipped."),
    "reboot_timeout": Key(values.TIME_LIMIT, "A host that is not back from its reboot after this time has failed."),
    "services_timeout": Key(
        values.TIME_LIMIT,
        "A host whose services are not running this long after it is back has failed.",
    ),
    "window": Key(
        rollout_values.WINDOWS,
        "When hosts may be taken out of service: `Mon-Thu 09:00-16:00 Europe/Zurich`. Without it, at any time.",
    ),
    "hooks": Key(
        section(model.Hooks, _HOOKS),
        "The site's own commands. Each is a list of words, or `{run: [argv], timeout: 1m}`.",
    ),
    "ignore": Key(
        section(model.Ignored, IGNORE),
        "What a host may lose without halting the rollout. `*` and `?` are wildcards.",
    ),
}

SMOKE_SECTION = section(_make_smoke, _SMOKE, required=("id",), defaults=model.Smoke)
ROLLOUT_SECTION = section(model.Rollout, ROLLOUT, defaults=model.RolloutDefaults)
