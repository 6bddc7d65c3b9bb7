"""Judges saved files as `audit --snapshots` does."""

from gpupolicy import InputError, audit
from gpupolicy.collector.source import Source
from tests.support.helpers import TODAY, policy


def replay(*paths, text="version: 1", **source):
    loaded = policy(text) if isinstance(text, str) else text
    report = audit.evaluate(Source(snapshots=tuple(map(str, paths)), **source), [loaded], as_of=TODAY)
    for host in report.hosts:
        assert "evidence is damaged" not in (host.error or "")
        assert not [result.message for result in host.results if "which is a bug" in result.message]
    return report


def saved(folder, data, name):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode("utf-8", "surrogateescape"))
    return folder / name


def rules_with(host, *statuses):
    return {result.rule for result in host.results if result.status in statuses}


def assert_hides_nothing(path, loaded, failing):
    """A cut file is refused, or each rule that fails on the whole file fails or is unknown. No other rule fails."""
    try:
        report = replay(path, text=loaded)
    except InputError:
        return
    assert report.verdict != "compliant"
    for host in report.hosts:
        if not host.error:
            assert rules_with(host, "fail") <= failing
            assert failing <= rules_with(host, "fail", "unknown")
