from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command("init", short_help="Write a first policy from a known-good node.")
@options.source
@options.output
def command(source: Source, output: str | None) -> None:
    """Write a short, commented policy from one known-good node. Warns if that node is itself broken.

    \b
    Examples:
      sudo gpupolicy init > h100.yaml
      gpupolicy init --hosts gpu017 --become -o h100.yaml
    """
    import os
    import re
    import tempfile

    from gpupolicy import audit
    from gpupolicy.cli.output import note, write
    from gpupolicy.collector import source as sources
    from gpupolicy.compare.profile import profile
    from gpupolicy.draft_policy import draft
    from gpupolicy.model.errors import InputError

    if output and os.path.isfile(output) and os.path.getsize(output):
        raise InputError(f"{output}: already exists; a policy that was edited by hand is not overwritten")
    snapshots = list(sources.each_host(source, (), lambda snapshot: snapshot))
    if len(snapshots) != 1:
        raise InputError(f"init reads one node, and {len(snapshots)} were given; choose one with --limit or --hosts")

    def name_of(model: object) -> str:
        return re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")[:60] if isinstance(model, str) else ""

    host, text, error = audit.with_facts(
        lambda _, facts: draft(facts, name_of(facts.gpus[0].model if facts.gpus else facts.driver.vendor) or "nodes"),
        snapshots[0],
    )
    if text is None:
        note(f"{host}: {error}")
        raise SystemExit(3)
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(text)
        file.flush()
        policy = audit.load_policy(file.name)
    results = audit.evaluate(snapshots, [policy]).hosts[0].results
    warnings = [f"{r.rule} fails: {r.message}" for r in results if r.status == "fail" and not r.cause]
    _, settings, _ = audit.with_facts(lambda _, facts: profile(facts).settings, snapshots[0])
    warnings += [
        f"its devices differ in {name}: {value}"
        for name in ("gpus.power_limit", "gpus.ecc", "gpus.persistence", "gpus.firmware")
        if " + " in (value := (settings or {}).get(name) or "")
    ]
    warnings += ["it has no accelerator"] * (policy.gpus.count == 0)
    if gaps := dict.fromkeys(
        result.rule for result in results if result.leaves_gap and not result.cause and result.reason != "not_collected"
    ):
        warnings.append(
            f"these rules could not be judged{' without root' * (not snapshots[0].privileged)}: {', '.join(gaps)}"
        )
    for warning in dict.fromkeys(warnings):
        note(f"warning: {host} may not be a good model: {warning}")
    write(text, output)
