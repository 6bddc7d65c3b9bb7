"""OSCAL, read by NIST's schema and by compliance-trestle."""

import json
import os
import subprocess

import pytest

import gpupolicy
from tests.support import manual, oscal
from tests.support.helpers import ROOT, lacking, needs_shared

TRESTLE = ROOT / ".tools/trestle/bin/trestle"
# Runs several commands of `trestle` in one process, since each start takes a second, and prints their exit codes.
RUN_EACH = """
import json, sys
from trestle.cli import Trestle
print(json.dumps([Trestle().run(command) for command in json.loads(sys.argv[1])]))
"""


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    reports = oscal.every_kind_of_report(tmp_path_factory.mktemp("oscal"))
    return {name: gpupolicy.render(report, "oscal") for name, report in reports.items()}


def require_trestle():
    if not TRESTLE.exists():
        lacking("compliance-trestle; `make .tools/trestle/installed` installs it, with Python 3.11 or later")


def trestle(folder, *commands):
    """Return the exit code of each command, and all that they printed."""
    require_trestle()
    arguments = [TRESTLE.with_name("python"), "-c", RUN_EACH, json.dumps(commands)]
    run = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True)
    return json.loads(run.stdout.splitlines()[-1]), run.stdout + run.stderr


def test_references_resolve_and_uuids_are_unique(documents):
    assert any(name.startswith("stored") for name in documents)
    uuids = {oscal.checked(text)["uuid"] for text in documents.values()}
    assert len(uuids) == len(documents)


@needs_shared
def test_the_official_schema_accepts_it(documents):
    for text in documents.values():
        oscal.official_schema().validate(json.loads(text))
    assert not oscal.official_schema().is_valid(json.loads(documents["with_waivers"].replace("cm-6_smt", "CM 6")))


def test_the_trestle_commands_of_the_manual_run_as_written(documents, tmp_path):
    require_trestle()
    [script] = [block for block in manual.blocks("text") if "trestle import" in block]
    (tmp_path / "q4.oscal.json").write_text(documents["with_waivers"])
    environment = os.environ | {"PATH": f"{TRESTLE.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "VALID: Model" in done.stdout


def test_trestle_imports_and_validates_it(documents, tmp_path):
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    broken = documents["with_waivers"].replace('"not-satisfied"', '"unknown"')
    commands = [["init", "--local"]]
    for name, text in {**documents, "broken": broken}.items():
        (tmp_path / f"{name}.oscal.json").write_text(text)
        commands.append(["import", "-f", str(tmp_path / f"{name}.oscal.json"), "-o", name])
    codes, output = trestle(workspace, *commands, ["validate", "-a"])
    *good, import_of_broken, validation = codes
    assert good == [0] * (1 + len(documents)), output
    assert import_of_broken != 0
    assert validation == 0, output
    assert output.count("VALID: Model") == len(documents)
    assert "WARNING" not in output
