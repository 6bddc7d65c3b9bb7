from __future__ import annotations

from typing import Any

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError


@click.command("diff", short_help="Compare two snapshots, or two reports.")
@click.argument("old", type=click.Path(readable=False))
@click.argument("new", type=click.Path(readable=False))
@options.knowledge
@options.output_format
@options.output
def command(old: str, new: str, output_format: str, output: str | None) -> None:
    """Compare two snapshots (what differs), or two JSON reports (what is new, fixed and still open).

    A finding is not fixed by its host vanishing or by its policy being loosened. The exit code is 1 if snapshots
    differ or a failure is new, and else 3 if something could not be compared or confirmed.

    \b
    Examples:
      gpupolicy diff nodes/gpu016.json.gz nodes/gpu017.json.gz
      gpupolicy diff runs/2026-Q3/ runs/2026-Q4/
    """
    from gpupolicy.cli.output import refuse_overwrite
    from gpupolicy.storage.reports import load_if_report, stored_in

    old, new = stored_in(old), stored_in(new)
    refuse_overwrite(output, old, new)
    reports = [load_if_report(path) for path in (old, new)]
    if (reports[0] is None) != (reports[1] is None):
        report, other = (old, new) if reports[0] else (new, old)
        raise InputError(f"{report} is a report and {other} is not; give two reports or two snapshots")
    as_json = output_format == "json"
    raise SystemExit(_reports(reports, as_json, output) if reports[0] else _snapshots((old, new), as_json, output))


def _reports(reports: list[Any], as_json: bool, output: str | None) -> int:
    from gpupolicy.cli.output import screen, write_json, write_lines
    from gpupolicy.compare.reports import changes
    from gpupolicy.report import comparisons

    found = list(changes(*reports))
    if as_json:
        write_json({"format": "gpupolicy.diff/1", "kind": "reports", "changes": found}, output)
    else:
        write_lines(comparisons.changes(found, screen(output)), output)
    if any(change.state == "new" and change.status == "fail" for change in found):
        return 1
    return 3 if any(change.state == "unconfirmed" for change in found) else 0


def _snapshots(paths: tuple[str, str], as_json: bool, output: str | None) -> int:
    from gpupolicy import audit
    from gpupolicy.cli.output import screen, write_json, write_lines
    from gpupolicy.compare.hosts import differences
    from gpupolicy.compare.profile import profile
    from gpupolicy.report import comparisons
    from gpupolicy.storage import saved_files

    names, profiles = [], []
    for path in paths:
        host, found, error = audit.with_facts(lambda _, facts: profile(facts), saved_files.load(path))
        if not found:
            raise InputError(f"{path}: holds nothing to compare: {error}")
        names.append(host)
        profiles.append(found)
    changed = list(differences(*profiles))
    if as_json:
        write_json({"format": "gpupolicy.diff/1", "kind": "snapshots", "hosts": names, "differences": changed}, output)
    else:
        old, new = paths if names[0] == names[1] else names
        write_lines(comparisons.differences(old, new, changed, screen(output)), output)
    return 1 if any(item.old and item.new for item in changed) else 3 if changed else 0
