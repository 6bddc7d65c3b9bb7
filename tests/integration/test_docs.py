"""The examples in the docs and in every --help. Made-up nodes answer in place of the transports."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import click
import pytest
from click.testing import CliRunner

import gpupolicy
from gpupolicy.cli import main
from gpupolicy.collector import source
from gpupolicy.knowledge import site_tables
from gpupolicy.storage import snapshots
from tests.support.bundles import BugReport
from tests.support.helpers import ROOT, cli
from tests.support.nodes import Nvidia
from tools import generate

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def blocks(language):
    return [text for page in sorted(PAGES) for text in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())]


def commands(command=main, *path):
    yield path, command
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(None, name), *path, name)


def invocations(text):
    found = re.findall(r"(?m)(?:^ *(?:sudo )?(?:\.venv/bin/)?|\$\()gpupolicy ([^#>|)\n]+)", text.replace("\\\n", ""))
    return [line.strip() for line in found]


EXAMPLES = sorted(
    {line for text in [*blocks("sh"), *(one.help for _, one in commands())] for line in invocations(text)}
)


@cache
def snapshot():
    return Nvidia(8).snapshot(measure=0)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("docs")
    for name in ("policies", "inventories"):
        shutil.copytree(ROOT / name, folder / name)
    report = gpupolicy.render(gpupolicy.evaluate([snapshot()]), "json")
    texts = {
        **dict.fromkeys(("h100.yaml", "next.yaml", "proposed.yaml", "etc/gpupolicy/node.yaml"), "extends: nvidia-h100"),
        **dict.fromkeys(
            ("q3.json", "q4.json", "reports/audit.json", "runs/2026-Q3/audit.json", "runs/2026-Q4/audit.json"), report
        ),
        **dict.fromkeys(("gpu017.xml", "nvidia-smi.xml"), Nvidia().xml()),
        **dict.fromkeys(("group_vars/.keep", "etc/kubernetes/node-feature-discovery/features.d/.keep"), ""),
        **dict.fromkeys(("nvidia-bug-report.log.gz", "tickets/gpu017.log"), BugReport(Nvidia()).text()),
        "hosts.ini": "[h100]\ngpu017\ngpu007\n",
        "inventory.yml": "all: {hosts: {gpu017: {}, gpu007: {}}}",
        "waivers.yaml": next(text for text in blocks("yaml") if text.startswith("waivers:")),
        "site/advisories.yaml": next(text for text in blocks("yaml") if "bulletins" in text),
        "gpu017.csv": "timestamp, index, power.draw [W]\n"
        "2026/12/01 06:00:00.000, 0, 300 W\n2026/12/01 06:00:05.000, 0, 310 W\n",
        "nodes.log": json.dumps(replace(snapshot(), host="gpu001").to_json()),
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for name in ("last-night", "nodes", "monday", "friday"):
        snapshots.prepare(str(folder / name))
        for host in ("gpu016", "gpu017"):
            snapshots.save(replace(snapshot(), host=host), str(folder / name))
    Nvidia().write(folder / "mnt/rootfs")
    for kind in ("tar", "gztar"):
        shutil.make_archive(folder / "rootfs", kind, folder / "mnt/rootfs")
    return folder


@pytest.mark.parametrize("line", EXAMPLES)
def test_an_example(line, prepared, tmp_path, monkeypatch):
    """Those that change hosts or ask a server are only parsed here; lab/ and test_prometheus.py run their like."""
    words = [re.sub("^/(?=etc|mnt)", f"{prepared}/", word) for word in shlex.split(line)]
    if words[0] in ("enforce", "rollout") or "--prometheus" in words:
        path, command = max(
            (pair for pair in commands() if [*pair[0]] == words[: len(pair[0])]), key=lambda p: len(p[0])
        )
        assert command.make_context(path[-1], words[len(path) :]).params
        return
    written = words[words.index("-o") + 1].partition("/")[0] if "-o" in words else None
    for entry in prepared.iterdir():
        if not (entry.name == written and entry.is_file()):
            (shutil.copytree if entry.name == "reports" else os.symlink)(entry, tmp_path / entry.name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(
        source,
        "_live",
        lambda _, named, __: [replace(snapshot(), host=name) for name in [h.name for h in named[:2]] or ["n"]],
    )
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code in (0, 1, 3), done.output


def test_the_python_example(prepared, monkeypatch):
    monkeypatch.chdir(prepared)
    monkeypatch.setattr(source, "_live", lambda *_: [snapshot()])
    with pytest.raises(SystemExit) as ended:
        exec(next(text for text in blocks("python") if "gpupolicy.collect" in text), {})
    assert ended.value.code == 0


def test_every_command_has_an_example_and_a_row_in_the_readme():
    assert [path for path, command in commands() if not invocations(command.help)] == []
    assert [
        name for name in main.list_commands(None) if f"| `gpupolicy {name}" not in (ROOT / "README.md").read_text()
    ] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text()) if anchor else ()
            assert not anchor or anchor in (
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ), anchor


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rollout re", "resume"),
        ("audit -p nvidia-h", "nvidia-h100"),
        ("validate h1", "h100.yaml"),
        ("explain boot.s", "boot.signature"),
    ],
)
def test_bash_completes(prepared, typed, offered):
    script = f"""
        eval "$(_GPUPOLICY_COMPLETE=bash_source gpupolicy)"
        COMP_WORDS=(gpupolicy {typed}) COMP_CWORD={len(typed.split())}
        _gpupolicy_completion gpupolicy; echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], cwd=prepared, env=environment, text=True).split() == [
        offered
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("audti", "did you mean 'audit'"),
        ("audit h100.yaml", "A policy follows -p"),
        ("audit --root /", "give --image"),
        ("report nodes", "holds no audit.json"),
        ("diff q3.json q4.json -o q3.json", "would be overwritten"),
        ("waivers waivers.yaml -o waivers.yaml", "would be overwritten"),
        ("collect --snapshots nodes -o all.json", "give a folder"),
    ],
)
def test_a_likely_mistake_gets_the_right_advice(prepared, line, said):
    done = cli(*line.split(), cwd=prepared)
    assert done.returncode == 2, done.stderr
    assert said in done.stderr, done.stderr


def test_generated_files_are_current():
    assert [path.name for path, text in generate.texts().items() if path.read_text() != text] == [], (
        "run `make generate`"
    )


def test_the_yaml_in_the_docs_loads(tmp_path):
    for text in blocks("yaml"):
        path = tmp_path / ("advisories.yaml" if "bulletins" in text else "services.yaml")
        path.write_text(text)
        if text.startswith("waivers:"):
            assert gpupolicy.load_waivers(path)
        elif "as_of:" in text:
            assert site_tables.load([str(path)])
        else:
            assert gpupolicy.load_policy(path).name
