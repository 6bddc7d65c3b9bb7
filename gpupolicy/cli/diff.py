"""`gpupolicy diff`: compare two snapshots or images, or two reports."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.compare.images import System
    from gpupolicy.compare.profile import Profile
    from gpupolicy.compare.swaps import Machine
    from gpupolicy.model.comparison import Difference
    from gpupolicy.model.facts import Facts
    from gpupolicy.model.report import Report
    from gpupolicy.model.snapshot import Snapshot

T = TypeVar("T")

_FORMAT = "gpupolicy.diff/1"
_BILL_REVISION = 3  # a stored snapshot of an image from before this revision is compared as that of a host


@click.command("diff", short_help="Compare two snapshots or images, or two reports.")
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@click.option("--kernel", metavar="RELEASE", help="The kernel that the provisioner boots the images with.")
@click.option(
    "--kernel-args", metavar="ARGUMENTS", help="The whole command line that the provisioner gives that kernel."
)
@options.knowledge
@options.output_format
@options.output
def command(
    old: str, new: str, kernel: str | None, kernel_args: str | None, output_format: str, output: str | None
) -> None:
    """Compare two snapshots, two images, an image and a node's snapshot, or two JSON reports.

    For snapshots, it shows what differs. For reports, it shows which findings are new, fixed and
    still open. A finding does not count as fixed if its host is missing from the new report, or
    if the policy was loosened. For one host, both show a board or a chassis that was swapped.

    With an image, it shows the packages, kernels, kernel arguments, driver, modules, firmware files
    and runtimes that differ. An image is recognised by its content. To be sure, write image:PATH.

    \b
    Exit codes: 1 the snapshots or images differ or a failure is new, 2 bad input,
    3 something could not be compared or confirmed, 0 otherwise.

    \b
    Examples:
      gpupolicy diff nodes/gpu016.json.gz nodes/gpu017.json.gz
      gpupolicy diff runs/2026-Q3/ runs/2026-Q4/
      gpupolicy diff rootfs.tar /mnt/rootfs
    """
    from gpupolicy.cli.output import refuse_overwrite
    from gpupolicy.storage.image_or_saved import image_path
    from gpupolicy.storage.reports import load_if_report, stored_in

    old_image = image_path(old)
    new_image = image_path(new)
    if not old_image and not new_image and (kernel is not None or kernel_args is not None):
        raise InputError("--kernel and --kernel-args need an image")
    old = old_image or stored_in(old)
    new = new_image or stored_in(new)
    refuse_overwrite(output, old, new)
    old_report = None if old_image else load_if_report(old)
    new_report = None if new_image else load_if_report(new)
    if old_report and new_report:
        raise SystemExit(_compare_reports(old_report, new_report, output_format, output))
    if old_report:
        raise _mixed_kinds(report=old, other=new)
    if new_report:
        raise _mixed_kinds(report=new, other=old)

    old_snapshot = _load(old, bool(old_image), kernel, kernel_args)
    new_snapshot = _load(new, bool(new_image), kernel, kernel_args)
    compare = _compare_hosts
    if any(one.is_image and one.revision >= _BILL_REVISION for one in (old_snapshot, new_snapshot)):
        compare = _compare_with_image
    raise SystemExit(compare(old, old_snapshot, new, new_snapshot, output_format, output))


def _mixed_kinds(report: str, other: str) -> InputError:
    return InputError(f"{report} is a report and {other} is not; give two reports or two snapshots")


def _compare_reports(old: Report, new: Report, output_format: str, output: str | None) -> int:
    """Write what changed between two reports, and return the exit code."""
    from gpupolicy.cli.output import screen, write_json, write_lines
    from gpupolicy.compare import reports
    from gpupolicy.model.bulletins import covered_until
    from gpupolicy.model.report import EXIT_CODES
    from gpupolicy.report import comparisons

    changes = list(reports.changes(old, new))
    if output_format == "json":
        days = {"old": covered_until(old), "new": covered_until(new)}
        write_json({"format": _FORMAT, "kind": "reports", "bulletins_until": days, "changes": changes}, output)
    else:
        write_lines(comparisons.changes(changes, old, new, screen(output)), output)

    if any(change.state == "new" and change.status == "fail" for change in changes):
        return EXIT_CODES["noncompliant"]
    if any(change.state == "unconfirmed" for change in changes):
        return EXIT_CODES["incomplete"]
    return 0


def _load(path: str, is_image: bool, kernel: str | None, kernel_args: str | None) -> Snapshot:
    """Return the snapshot of an image, or the one in a saved file."""
    from gpupolicy.collector.source import Source, each_host
    from gpupolicy.storage import saved_files

    if not is_image:
        return saved_files.load(path)
    source = Source(image=path, kernel=kernel, kernel_args=kernel_args)
    (snapshot,) = each_host(source, (), lambda snapshot: snapshot)
    return snapshot


def _compare_hosts(
    old_path: str, old: Snapshot, new_path: str, new: Snapshot, output_format: str, output: str | None
) -> int:
    """Write what differs between the snapshots of two hosts, and return the exit code."""
    from gpupolicy.cli.output import screen, write_json, write_lines
    from gpupolicy.compare import hosts, swaps
    from gpupolicy.report import comparisons

    old_profile, old_machine = _parsed(old_path, old, _profile_and_parts)
    new_profile, new_machine = _parsed(new_path, new, _profile_and_parts)
    differences: list[Difference] = []
    if old_machine and new_machine:
        differences += swaps.swaps(old_machine, new_machine)
    differences += hosts.differences(old_profile, new_profile)
    if output_format == "json":
        write_json(_document(old, new, differences), output)
    else:
        old_name, new_name = _names(old_path, old, new_path, new)
        write_lines(comparisons.differences(old_name, new_name, differences, screen(output)), output)
    return _exit_code(differences)


def _compare_with_image(
    old_path: str, old: Snapshot, new_path: str, new: Snapshot, output_format: str, output: str | None
) -> int:
    """Write what differs between an image and another image or a node, and return the exit code."""
    from gpupolicy.cli.output import screen, write_json, write_lines
    from gpupolicy.compare import images
    from gpupolicy.report import comparisons

    old_name, new_name = _names(old_path, old, new_path, new)
    old_system = _parsed(old_path, old, partial(_system, old_name))
    new_system = _parsed(new_path, new, partial(_system, new_name))
    differences = list(images.differences(old_system, new_system))
    if output_format == "json":
        write_json(_document(old, new, differences), output)
    else:
        write_lines(comparisons.image_differences(old_name, new_name, differences, screen(output)), output)
    return _exit_code(differences)


def _names(old_path: str, old: Snapshot, new_path: str, new: Snapshot) -> tuple[str, str]:
    """Return what to call the two sides. Only the paths tell two snapshots of one host apart."""
    if old.host == new.host:
        return old_path, new_path
    return old.host, new.host


def _document(old: Snapshot, new: Snapshot, differences: list[Difference]) -> dict[str, object]:
    return {
        "format": _FORMAT,
        "kind": "snapshots",
        "hosts": [old.host, new.host],
        "sources": [old.kind, new.kind],
        "differences": differences,
    }


def _exit_code(differences: list[Difference]) -> int:
    from gpupolicy.model.report import EXIT_CODES

    if any(difference.old and difference.new for difference in differences):
        return EXIT_CODES["noncompliant"]
    if differences:  # each of them lacks a value on one side
        return EXIT_CODES["incomplete"]
    return 0


def _parsed(path: str, snapshot: Snapshot, work: Callable[[Snapshot, Facts], T]) -> T:
    """Return what `work` makes of a snapshot and its facts. Raise InputError if there are no facts."""
    from gpupolicy import audit

    _, found, error = audit.with_facts(work, snapshot)
    if found is None:
        raise InputError(f"{path}: has nothing to compare: {error}")
    return found


def _profile_and_parts(snapshot: Snapshot, facts: Facts) -> tuple[Profile, Machine | None]:
    from gpupolicy.compare.profile import profile
    from gpupolicy.compare.swaps import Machine
    from gpupolicy.model.host_summary import summarize, typed_summary

    inventory = typed_summary(summarize(facts))
    if not inventory:
        return profile(facts), None
    return profile(facts), Machine(snapshot.host, inventory, snapshot.kind, snapshot.origin)


def _system(name: str, snapshot: Snapshot, facts: Facts) -> System:
    from gpupolicy.compare.images import System
    from gpupolicy.facts import bill

    runtimes = bill.runtime_versions(snapshot, facts)
    return System(name, replace(facts, runtime=runtimes), bill.parse(snapshot, facts))
