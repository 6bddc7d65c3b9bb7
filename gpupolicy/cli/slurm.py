"""`gpupolicy slurm check` and `gpupolicy slurm setup`."""

from __future__ import annotations

import functools
import os
import shutil
import syslog
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import nodecheck_options, options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.nodecheck.hold_limit import HoldLimit
    from gpupolicy.nodecheck.node_audit import NodeAudit
    from gpupolicy.nodecheck.slurm.check import Check, Level
    from gpupolicy.nodecheck.slurm.setup_files import NodePaths

_PRIORITIES = {"notice": syslog.LOG_NOTICE, "warning": syslog.LOG_WARNING, "error": syslog.LOG_ERR}
_LONGEST_LOG_LINE = 900


@click.group("slurm", short_help="Keep Slurm's jobs off a node that is out of policy.")
def command() -> None:
    """Keep Slurm's jobs off a node that is out of policy. Each node checks itself, at boot and as a health check.

    \b
    Example:
      gpupolicy slurm setup -p /etc/gpupolicy/node.yaml --dry-run
    """


def _log(level: Level, text: str) -> None:
    """Write a line to syslog, because slurmd discards what a health check prints."""
    from gpupolicy.report.screen import escape_controls

    line = escape_controls(text.removeprefix("gpupolicy: "))[:_LONGEST_LOG_LINE]
    syslog.openlog("gpupolicy", syslog.LOG_PID, syslog.LOG_DAEMON)
    syslog.syslog(_PRIORITIES[level], line.encode(errors="backslashreplace").decode())


def _say(is_dry_run: bool, level: Level, text: str) -> None:
    from gpupolicy.cli import output
    from gpupolicy.report.screen import escape_controls

    if level != "routine" and not is_dry_run:
        _log(level, text)
    if is_dry_run:
        text = f"(dry run) {text}"
    output.write_lines([escape_controls(text)])


def _problem_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return "; ".join(error.problems)
    if isinstance(error, click.UsageError):
        return error.format_message()
    return f"gpupolicy crashed: {type(error).__name__}: {error}"


class _LogsItsErrors(click.Command):
    """A command whose bad input and crashes also go to syslog."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the options, and log a mistake in them."""
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _log("error", f"no verdict: {_problem_of(error)}")
            raise

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and log what ends it early."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if not ctx.params["dry_run"]:
                _log("error", _problem_of(error))
            raise


def _shared_options(command: options.Command) -> options.Command:
    """Add the options that `setup` passes on to `check`, except --knowledge."""
    node = click.option(
        "--node",
        metavar="NAME",
        help="This node's name in Slurm.  [default: SLURMD_NODENAME, or the node that Slurm has for this host]",
    )
    metrics = click.option(
        "--metrics",
        "metrics_file",
        type=options.PATH,
        metavar="FILE",
        help="Write each check's Prometheus metrics to this file, for node_exporter's textfile collector.",
    )
    audit_options = [options.required_policies, options.waivers, options.only, options.timeout]
    return options.stacked([*audit_options, nodecheck_options.max_held, node, metrics], command)


def _load(
    names: Sequence[str], waivers: Sequence[str], only: Sequence[str], timeout: float | None, metrics_file: str | None
) -> NodeAudit:
    """Load what the node is checked against. Raises InputError."""
    from gpupolicy.cli import output
    from gpupolicy.nodecheck.slurm.deadline import check_timeout

    check_timeout(timeout)
    node_audit = nodecheck_options.load_node_audit(names, waivers, only, timeout)
    # The check runs before slurmd has started, and a node without slurmd gets no jobs anyway.
    node_audit = node_audit.without_service("slurmd")
    output.refuse_overwrite(metrics_file, *waivers, *[policy.path for policy in node_audit.policies])
    node_audit.check_usable_under("slurm")
    return node_audit


def _with_check(command: options.Command) -> options.Command:
    """Give the command a `Check`, which also holds a new node if its policy or tables cannot be loaded."""

    @functools.wraps(command)
    def with_check(node: str | None, max_held: HoldLimit, boot: bool, take_over: bool, **arguments: Any) -> None:
        from gpupolicy.nodecheck.slurm.check import Check

        if node is None:
            node = os.environ.get("SLURMD_NODENAME") or None
        is_dry_run = arguments["dry_run"]
        node_check = Check(node, max_held, boot, is_dry_run, functools.partial(_say, is_dry_run), take_over)
        node_check.begin()
        try:
            command(node_check=node_check, **arguments)
        except Exception as error:
            node_check.hold_if_new(_problem_of(error))
            raise

    return with_check


@command.command("check", cls=_LogsItsErrors, short_help="Audit this node, and drain or resume it.")
@_shared_options
@click.option("--boot", is_flag=True, help="The node is booting. If it has never been in service, it must pass first.")
@click.option("--dry-run", is_flag=True, help="Say what would happen. Change nothing in Slurm, and write no file.")
@click.option(
    "--take-over",
    is_flag=True,
    help="Replace an administrator's drain, as after a repair. The node is resumed when it passes.",
)
# slurmd logs any status but 0 as an error. Python itself exits with 1 if it cannot start gpupolicy.
@click.option("--for-slurmd", is_flag=True, hidden=True, help="Exit with 0 for every verdict.")
@_with_check
@options.knowledge
def check(
    node_check: Check,
    names: tuple[str, ...],
    waivers: tuple[str, ...],
    only: tuple[str, ...],
    timeout: float | None,
    metrics_file: str | None,
    dry_run: bool,
    for_slurmd: bool,
) -> None:
    """Audit this node. Drain it if it fails, and resume it if it passes and this check had drained it. Jobs go on.

    \b
    Exit codes: 0 compliant, 1 non-compliant, 2 bad input, 3 incomplete, or Slurm could not be asked.

    \b
    Example:
      sudo gpupolicy slurm check -p h100.yaml --dry-run
    """
    from gpupolicy.cli import output
    from gpupolicy.model.report import EXIT_CODES
    from gpupolicy.nodecheck import metrics

    outcome = node_check.run(_load(names, waivers, only, timeout, metrics_file))

    exit_code = outcome.report.exit_code
    if outcome.scheduler_error and outcome.report.verdict == "compliant":
        exit_code = EXIT_CODES["incomplete"]
    if metrics_file and not dry_run:
        try:
            output.write(metrics.render(outcome, node_check.deadline.elapsed_s()), metrics_file)
        except InputError as error:  # the verdict stands, and has been acted on
            _say(dry_run, "error", _problem_of(error))
    if not for_slurmd:
        raise SystemExit(exit_code)


@command.command("setup", short_help="Install the health check program, and a unit that runs it at boot.")
@_shared_options
@click.option("--root", type=options.PATH, metavar="DIR", help="Write the files below this folder, as for an image.")
@click.option("--force", is_flag=True, help="Also replace a file that this command did not write.")
@click.option("--dry-run", is_flag=True, help="Print the files instead of writing them.")
@options.knowledge
def setup(root: str | None, force: bool, dry_run: bool, **check_options: Any) -> None:
    """Install a program for Slurm's HealthCheckProgram, and a systemd unit that runs it before slurmd starts.

    Both run `gpupolicy slurm check` with the options that you give here. Nothing is enabled, and Slurm is not changed.

    \b
    Example:
      gpupolicy slurm setup -p /etc/gpupolicy/node.yaml --max-held 5% --dry-run
    """
    from gpupolicy.cli import output
    from gpupolicy.nodecheck.slurm import setup_files

    if root == "":
        raise InputError("--root: is empty; give a folder")
    paths = setup_files.NodePaths(root)
    arguments = _check_arguments(paths, **check_options)
    metrics_file = None
    if check_options["metrics_file"]:
        metrics_file = paths.of_output(check_options["metrics_file"])
    files = setup_files.files(arguments, paths, metrics_file)
    if dry_run:
        output.write("\n".join(f"==> {file.path} <==\n{file.text}" for file in files))
        return
    if root is None:
        output.check_writable(check_options["metrics_file"])
        if not shutil.which("scontrol"):
            raise InputError("scontrol is not on the PATH; run this on a Slurm node, with Slurm's folder on the PATH")
    for file in files:
        paths.check_inside(os.path.dirname(file.path))
        if setup_files.is_foreign(file.path) and not force:
            raise InputError(f"{file.path}: was not written by this command; give --force to replace it")

    for file in files:
        verb = "Replaced" if setup_files.is_foreign(file.path) else "Wrote"
        setup_files.install(file)
        output.write_lines([f"{verb} {file.path}"])
    for path in dict.fromkeys(paths.missing):
        output.note(f"The node needs {path}, which is not in {root}")
    output.write(
        "\nPut these lines into slurm.conf, and run `scontrol reconfigure`:\n"
        f"  HealthCheckProgram={setup_files.PROGRAM}\n"
        "  HealthCheckInterval=300\n"
        "\nTo check the node at boot too, run this on it:\n"
        f"  systemctl enable {setup_files.UNIT_NAME}\n"
    )


def _check_arguments(
    paths: NodePaths,
    names: tuple[str, ...],
    waivers: tuple[str, ...],
    only: tuple[str, ...],
    timeout: float | None,
    max_held: HoldLimit,
    node: str | None,
    metrics_file: str | None,
) -> list[str]:
    """Validate the options of `setup`, and return them as arguments of `check`, with the node's absolute paths."""
    from gpupolicy.nodecheck.slurm.scontrol import check_node_name
    from gpupolicy.policy import search

    _load(names, waivers, only, timeout, metrics_file)

    arguments = []
    for name in names:
        if Path(search.locate(name)[0]).is_relative_to(name):
            arguments.append(f"--policy={paths.of_input(name)}")
        else:  # a shipped policy
            arguments.append(f"--policy={name}")
    for path in waivers:
        arguments.append(f"--waivers={paths.of_input(path)}")
    for path in click.get_current_context().params["tables"]:
        arguments.append(f"--knowledge={paths.of_input(path)}")
    for pattern in only:
        arguments.append(f"--only={pattern}")
    if timeout is not None:
        arguments.append(f"--timeout={timeout:g}")
    if node is not None:
        check_node_name(node)
        arguments.append(f"--node={node}")
    if metrics_file:
        arguments.append(f"--metrics={paths.of_output(metrics_file)}")
    arguments.append(f"--max-held={max_held}")
    return arguments
