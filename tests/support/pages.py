"""The HTML of the pages that the browser tests look at."""

from dataclasses import replace
from functools import cache

from gpupolicy import audit, demo, load_snapshot, render
from gpupolicy.model.counters import RisingCounter
from tests.support.energy_reports import rendered
from tests.support.reports import with_hosts
from tools import large_fleet

# For the demo's gpu01 to gpu06. The fifth has the narrow link.
ODD_NAMES = ["rack 7, left", "a#b&c=d", "100%41", 'it\'s "ours"', "knoten-süd+1", "计算-1"]
LONG_NAMES = [f"dgx-h100-{word}-prod-east" for word in ("ash", "elm", "fir", "oak", "yew")]
LONG_NAMES.append("dgx-h100-su04-rack17-node06.training.eu-west.compute.example.org")


@cache
def demo_report():
    return demo.run()


@cache
def demo_energy():
    return demo.energy()


def report_of_hosts_named(names):
    """Return the report of the demo's H100 hosts under other names."""
    snapshots = []
    for number, name in enumerate(names, 1):
        snapshots.append(replace(load_snapshot(demo.FOLDER / f"fleet/gpu{number:02}.json.gz"), host=name))
    policies = audit.load_policies([str(demo.FOLDER / "policies/h100.yaml")])
    return audit.evaluate(snapshots, policies, as_of=demo.AS_OF, label="demo")


def with_history(report):
    """Return a report whose nth host has had its findings since the nth of November, and with a rising counter."""
    hosts = []
    for number, host in enumerate(report.hosts, 1):
        results = []
        for result in host.results:
            if result.status in ("fail", "warn", "waived"):
                results.append(replace(result, since=f"2026-11-{number:02}T06:00:00Z"))
            else:
                results.append(result)
        hosts.append(replace(host, results=tuple(results)))
    counter = RisingCounter(
        host=report.hosts[0].host,
        subject="0000:13:00.0",
        counter="corrected ECC errors",
        rule="gpu.ecc",
        value=161,
        per_day=40,
        earlier_per_day=0.5,
        since="2026-12-21T06:00:00Z",
        last_seen="2026-12-25T06:00:00Z",
    )
    return replace(report, hosts=tuple(hosts), rising_counters=(counter,))


@cache
def demo_audit():
    return render(demo_report(), "html")


@cache
def one_host():
    return render(replace(with_hosts(demo_report(), "gpu05"), results=()), "html")


@cache
def large_report():
    return large_fleet.report(400)


@cache
def large():
    return render(large_report(), "html")


@cache
def odd_names():
    return render(report_of_hosts_named(ODD_NAMES), "html")


@cache
def long_names():
    """Return a page that has every section: it was made with --previous and with a history."""
    earlier = report_of_hosts_named(LONG_NAMES[::-1])
    return render(with_history(audit.since(earlier, report_of_hosts_named(LONG_NAMES))), "html")


@cache
def energy():
    return rendered(demo_energy(), "html")


@cache
def energy_with_long_names():
    report = demo_energy()
    hosts = [replace(host, host=name) for host, name in zip(report.hosts, LONG_NAMES, strict=False)]
    return rendered(replace(report, hosts=tuple(hosts)), "html")
