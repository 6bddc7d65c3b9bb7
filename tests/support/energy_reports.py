"""Energy reports for the tests of both tiers."""

import functools
import json
import struct
from dataclasses import replace

from gpupolicy import demo
from gpupolicy.energy import pipeline
from gpupolicy.energy.meter import Settings
from gpupolicy.energy.sources.power_log import logs
from gpupolicy.model.energy import Factors
from gpupolicy.model.report import Scope
from gpupolicy.report.energy_formats import pieces
from gpupolicy.report.screen import Screen
from tests.support.helpers import invoke, policy, validator
from tests.support.reports import EVIL

_policy = functools.cache(policy)
_validator = functools.cache(validator)


def rendered(report, format, verbose=False):
    """Return an energy report as text."""
    return "".join(pieces(report, format, Screen(verbose=verbose)))


def report_of_snapshots(snapshots, policy_text="version: 1", settings=None):
    """Return the report of one host, after checking it against the published schema."""
    host_with_policy = pipeline.observe(snapshots, [_policy(policy_text)], settings)
    report = pipeline.report(pipeline.of_nodes([host_with_policy]), Scope("local"), Factors(), None)
    _validator("energy").validate(json.loads(rendered(report, "json")))
    return report


def report_of_logs(folder, contents, policy_text="version: 1", named=(), is_limited=False, **options):
    """Write each log under its name, and return the report of all. `options` are those of `logs.read`."""
    for name, content in contents.items():
        if isinstance(content, str):
            (folder / name).write_bytes(content.encode())
        else:
            (folder / name).write_bytes(content)
    observation = logs.read([str(folder / name) for name in contents], Settings(), **options)
    observed = pipeline.of_history(observation, named, [_policy(policy_text)], is_limited)
    return pipeline.report(observed, Scope("csv"), Factors(), None)


def report_of_log(folder, content, policy_text="version: 1", **options):
    """Return the report of one log, whose host is n1."""
    return report_of_logs(folder, {"n1.csv": content}, policy_text, **options)


def watts_by_host(report):
    """Return the mean watts of each host's devices, if they were measured for one minute."""
    watts = {}
    for host in report.hosts:
        watts[host.host] = [round(gpu.energy_j / 60, 3) for gpu in host.gpus]
    return watts


def audit_racks(folder, *options, budget="2 kW"):
    """Audit with a rack budget, and return the JSON report."""
    (folder / "policy.yaml").write_text(f"power:\n  rack_budget: {budget}")
    run = invoke("audit", "-p", "policy.yaml", "--only", "power", "--format", "json", *options, cwd=folder)
    report = json.loads(run.stdout)
    _validator("report").validate(report)
    return report


def rack_results(report):
    """Return the status and the observed sum of each rack in an audit's JSON report."""
    return {result["subject"]: (result["status"], result["observed"]) for result in report["results"]}


def hostile_report():
    """Return the demo's report, with markup and control characters in the texts of its first host."""
    report = demo.energy()
    first, *others = report.hosts
    gpu = replace(first.gpus[0], model=EVIL, notes=(EVIL,))
    host = replace(first, host=EVIL, rack=EVIL, gpus=(gpu,))
    return replace(report, hosts=(host, *others))


def gpu_metrics(revision, count):
    """Return amdgpu's binary gpu_metrics file, in one of its layouts, with this energy count."""
    if revision == 9:
        body = struct.pack("<IQ3HQQ", 2, 2 << 20 | 4 << 10 | 3, 1, 2, 3, 6 << 20 | 7 << 10 | 1, count)
    else:
        offset = {5: 88, 6: 16}.get(revision, 24)
        body = b"\xff" * (offset - 4) + struct.pack("<Q", count)
    return struct.pack("<HBB", len(body) + 4, 1, revision) + body
