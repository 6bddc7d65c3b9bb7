"""The formats, checked by outside tools and by the official SARIF schema."""

import json
import subprocess

import jsonschema
import pytest

from gpupolicy import render
from tests.support.helpers import SHARED, needs_shared, require
from tests.support.reports import hostile, mixed
from tests.support.servers import inside

each_report = pytest.mark.parametrize("report", [mixed, hostile])


@needs_shared
@each_report
def test_sarif_fits_the_official_schema(report):
    schema = json.loads((SHARED / "schemas/sarif-schema-2.1.0.json").read_text())
    log = json.loads(render(report(), "sarif"))
    jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())


@each_report
def test_promtool_accepts_the_metrics(report):
    run = subprocess.run(
        [require("promtool"), "check", "metrics"],
        input=render(report(), "prometheus"),
        text=True,
        capture_output=True,
        check=False,
    )
    assert run.returncode == 0
    assert run.stdout + run.stderr == ""


def test_node_exporter_serves_the_metrics(tmp_path):
    (tmp_path / "audit.prom").write_text(render(mixed(), "prometheus"))
    script = (
        "prometheus-node-exporter --collector.disable-defaults --collector.textfile"
        " --collector.textfile.directory=. 2>exporter.log &"
        " up 9100; curl -s --noproxy '*' 127.0.0.1:9100/metrics >served"
    )
    inside("servers.sh", script, tmp_path, ("prometheus-node-exporter", "curl"))
    served = set((tmp_path / "served").read_text().splitlines())
    assert served >= {
        "node_textfile_scrape_error 0",
        "gpupolicy_audit_exit_code 1",
        'gpupolicy_host_assessed{host="down1"} 0',
        'gpupolicy_host_compliant{host="blind1",policy="capped"} 0',
        'gpupolicy_host_compliant{host="hot2",policy="capped"} 1',
        'gpupolicy_rule_status{host="hot1",rule="power.cap",severity="high",status="fail"} 1',
    }
