"""A site's additions to the knowledge tables, in the probe's request and in worker processes."""

import json

import pytest

from tests.support.helpers import audited, cli, judge, policy, results, worst
from tests.support.nodes import Nvidia
from tests.support.site_tables import NEWER, site


@pytest.mark.parametrize("day", ["2020-01-01", "2026-12-25"])
def test_a_row_adds_to_its_shipped_namesake_and_an_earlier_snapshot_is_unknown(tmp_path, day):
    node = Nvidia()
    node.server("/bin/ollama", "serve")
    node.server("/bin/llama", port=9000)
    earlier = Nvidia().snapshot()
    row = "{name: ollama, title: a, process: llama, port: {choice: all}, clues: {means: open}, severity: high}"
    with site(tmp_path, services=f"as_of: {day}\nservices: [{row}]"):
        assert [result.status for result in results(audited(node), "security.services")] == ["fail", "fail"]
        assert worst(judge(earlier, policy()), "security.services").reason == "not_collected"


def test_the_report_names_the_table_also_when_workers_replay(tmp_path):
    snapshot = json.dumps(Nvidia().snapshot().to_json())
    (tmp_path / "nodes").mkdir()
    for number in range(30):
        (tmp_path / f"nodes/{number}.json").write_text(snapshot)
    (tmp_path / "site-advisories.yml").write_text(NEWER)
    run = cli("audit", "--snapshots", "nodes", "--knowledge", "site-advisories.yml", "--format", "json", cwd=tmp_path)
    report = json.loads(run.stdout)
    assert {host["verdict"] for host in report["hosts"]} == {"noncompliant"}
    assert report["knowledge"]["advisories"] == "2026-12-20"
    assert report["site_tables"][0]["path"] == "site-advisories.yml"
