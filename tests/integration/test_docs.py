"""Runs the examples in the manual and in every --help. Simulated nodes answer in place of the transports.

The tutorial and the recipes have test files of their own.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import pytest
from click.core import ParameterSource

import gpupolicy
from gpupolicy import demo
from gpupolicy.collector import source
from gpupolicy.storage import snapshots
from tests.support import csaf, histories, manual
from tests.support import image_formats as pack
from tests.support.bundles import BugReport
from tests.support.bundles.faults import XID_79
from tests.support.helpers import ROOT, TODAY, invoke, require
from tests.support.nodes import Nvidia
from tests.support.signing import make_key

# An example must exit with 0, unless it matches a pattern here. A `console` block shows its own exit code.
EXIT_CODES = {
    r"(audit|ticket) .*nvidia-bug-report\.log\.gz": 1,  # the report has an Xid 79
    r"audit .*--image": 3,  # modinfo cannot read the simulated image's driver
    r"diff rootfs": 3,  # nor can it here
    r"audit .*nodes\.log --hosts": 3,  # the log has only one of the hosts
    r"energy .*(--duration|--snapshots)": 3,  # the simulated node has no energy counter
}


def shown_commands():
    """Return the commands whose output a page shows."""
    pages = [page for page in manual.PAGES if page not in (manual.TUTORIAL, *manual.WALKS)]
    commands = []
    for block in manual.blocks("console", pages):
        commands += manual.console_commands(block)
    return commands


def examples():
    """Return the arguments of each example that comes without its output."""
    texts = manual.blocks("sh") + [command.help for command in manual.cli_commands().values()]
    found = set()
    for text in texts:
        found.update(manual.invocations(text))
    return sorted(found)


def can_run_here(example):
    """Say whether an example neither changes hosts nor asks a server. tests/system and test_prometheus.py run those."""
    if example.startswith("sweep"):  # test_live_sweep.py runs the others, on a simulated node
        return "--results" in example
    return not example.startswith(("enforce", "rollout", "slurm check")) and "--prometheus" not in example


def expected_exit_code(example):
    for pattern, exit_code in EXIT_CODES.items():
        if re.match(pattern, example):
            return exit_code
    return 0


RUNNABLE = [example for example in examples() if can_run_here(example)]
ONLY_PARSED = [example for example in examples() if not can_run_here(example)]


@cache
def healthy_snapshot():
    return Nvidia(8).snapshot(measure=0)


def snapshot_of(host):
    """Return the snapshot of this host of the demo fleet. Any other host is a healthy H100 node."""
    path = demo.FOLDER / "fleet" / f"{host}.json.gz"
    if path.exists():
        return gpupolicy.load_snapshot(path)
    return replace(healthy_snapshot(), host=host)


@pytest.fixture(autouse=True)
def _simulated_nodes(monkeypatch):
    def live(_source, hosts, _request):
        names = [host.name for host in hosts[:4]] or ["localhost"]
        return [snapshot_of(name) for name in names]

    monkeypatch.setattr(source, "_live", live)


def power_log():
    """Return an hour of two GPUs, as nvidia-smi logs it."""
    lines = ["timestamp, index, power.draw [W], enforced.power.limit [W]"]
    for minute in range(60):
        for gpu in (0, 1):
            lines.append(f"2026/12/01 06:{minute:02}:00.000, {gpu}, 420.00 W, 500.00 W")
    return "\n".join(lines) + "\n"


def text_files():
    """Return the text of each file that an example names. A file that the manual shows is taken from there."""
    faulty = Nvidia(name="gpu017")
    faulty.log.append(XID_79)
    files = {
        "hosts.ini": "[h100]\ngpu017\ngpu007\n",
        "inventory.yml": "all: {hosts: {gpu017: {}, gpu007: {}}}",
        "runs.csv": (ROOT / "tests/data/stored/1-sweep/results.csv").read_text(),
        "typo.yaml": "gpus:\n  cuont: 8\n",
        "gpu017.csv": power_log(),
        "export.csv": "timestamp;power.draw [W]\n2026-12-01 06:00:00;1.200\n2026-12-01 06:00:05;1.300\n",
        "nodes.log": json.dumps(snapshot_of("gpu001").to_json()),
        "all.txt": Nvidia().xml(),
        "gpu017.xml": Nvidia().xml(),
        "nvidia-smi.xml": Nvidia().xml(),
        "nvidia-bug-report.log.gz": BugReport(faulty).text(),
        "tickets/gpu017.log": BugReport(Nvidia()).text(),
        "group_vars/.keep": "",
        "etc/kubernetes/node-feature-discovery/features.d/.keep": "",
    }
    for name in ("h100.yaml", "waivers.yaml", "site/advisories.yaml"):
        [files[name]] = [block for block in manual.blocks("yaml") if block.startswith(f"# {name}\n")]
    for name, text in csaf.sample_repository().items():
        files[f"product-security/{name}"] = text
    for name in ("next.yaml", "proposed.yaml", "etc/gpupolicy/node.yaml"):
        files[name] = "extends: nvidia-h100"
    report = gpupolicy.render(gpupolicy.evaluate([healthy_snapshot()], as_of=TODAY), "json")
    for name in ("q3.json", "q4.json", "reports/audit.json", "runs/2026-Q3/audit.json", "runs/2026-Q4/audit.json"):
        files[name] = report
    return files


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A folder with the files that the examples name."""
    folder = tmp_path_factory.mktemp("docs")
    for name in ("policies", "inventories"):
        shutil.copytree(ROOT / name, folder / name)
    for name, text in text_files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    make_key(folder)
    invoke("sign", "q3.json", "--key", "key.pem", "-o", "q3.dsse.json", cwd=folder)

    story = {244: "sound", 251: "xid 48", 252: "sound", 290: "off the bus", 294: "spare board"}
    histories.filled(folder / "fleet.db", [histories.audit_on(day, {"gpu05": kind}) for day, kind in story.items()])

    for name in ("last-night", "nodes", "monday", "friday"):
        snapshots.prepare(str(folder / name))
        for host in ("gpu007", "gpu016", "gpu017"):
            snapshots.save(snapshot_of(host), str(folder / name))
    for host in ("gpu01", "gpu05"):
        snapshots.save(snapshot_of(host), str(folder / "nodes"))

    image = Nvidia()
    image.write(folder / "mnt/rootfs")
    for kind in ("tar", "gztar"):
        shutil.make_archive(folder / "rootfs", kind, folder / "mnt/rootfs")
    root = folder / "mnt/rootfs"
    pack.qcow2(pack.ext4(root, folder / "gpu-node.raw", mebibytes=16), folder / "gpu-node.qcow2")
    pack.squashfs(root, folder / "node.sqfs")
    pack.compressed(pack.cpio(root, folder / "rocky-9.img"), "gzip").rename(folder / "rocky-9.img.gz")
    image.put({"/root/.bash_history": "ls"})
    image.write(folder / "used-rootfs")
    image.packages |= {"bash": "5.2-2", "strace": "6.8-0ubuntu2"}
    image.write(folder / "patched-rootfs")
    return folder


def run_example(arguments, prepared, folder):
    """Run an example in its own folder, so that what it writes does not reach the other examples."""
    words = [re.sub("^/(?=etc|mnt)", f"{prepared}/", word) for word in shlex.split(arguments)]
    written = None
    if "-o" in words:
        written = words[words.index("-o") + 1].partition("/")[0]
    for entry in prepared.iterdir():
        if entry.is_dir() and entry.name in (written, "reports"):
            shutil.copytree(entry, folder / entry.name)
        elif entry.name == "fleet.db":
            shutil.copy(entry, folder)
        elif entry.name != written:
            (folder / entry.name).symlink_to(entry)
    return invoke(*manual.on_a_fixed_day(words), cwd=folder)


@pytest.mark.parametrize("example", RUNNABLE)
def test_an_example_ends_with_its_exit_code(example, prepared, tmp_path):
    done = run_example(example, prepared, tmp_path)
    assert done.returncode == expected_exit_code(example), done.stdout + done.stderr


@pytest.mark.parametrize("command", shown_commands(), ids=lambda command: command.line)
def test_a_page_shows_the_real_output(command, prepared, tmp_path):
    done = run_example(command.line.removeprefix("gpupolicy "), prepared, tmp_path)
    assert done.returncode == command.exit_code, done.stdout + done.stderr
    manual.assert_output_is_as_shown(command.output, done.stdout + done.stderr)


def run_step(line, folder):
    """Run one command of a walk. Another program than gpupolicy gets a network namespace, so it reaches no server."""
    program, *words = shlex.split(line)
    if program == "gpupolicy":
        return invoke(*manual.on_a_fixed_day(words), cwd=folder)
    script = require(program) + line.removeprefix(program)
    command = [require("unshare"), "-rn", "bash", "-o", "pipefail", "-c", script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("page", manual.WALKS, ids=lambda page: page.name)
def test_the_commands_of_a_walk_run_in_order(page, prepared, tmp_path):
    shutil.copytree(prepared / "last-night", tmp_path / "last-night")
    for name in ("h100.yaml", "waivers.yaml"):
        shutil.copy(prepared / name, tmp_path)
    for block in manual.blocks("console", [page]):
        for command in manual.console_commands(block):
            done = run_step(command.line, tmp_path)
            assert done.returncode == command.exit_code, command.line + done.stdout + done.stderr
            manual.assert_output_is_as_shown(command.output, done.stdout + done.stderr)


@pytest.mark.parametrize("example", ONLY_PARSED)
def test_the_command_takes_each_option_of_an_example_that_cannot_run_here(example, prepared, monkeypatch):
    monkeypatch.chdir(prepared)
    words = shlex.split(example)
    commands = manual.cli_commands()
    path = tuple(words[:2])
    if path not in commands:
        path = tuple(words[:1])
    command = commands[path]

    context = command.make_context(path[-1], words[len(path) :])

    taken = set()
    for option in command.params:
        if context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            assert not getattr(option, "hidden", False)
            taken.update(option.opts + option.secondary_opts)
    if "--" in words:  # the rest is the user's own command
        words = words[: words.index("--")]
    assert {word for word in words if word.startswith("-")} <= taken
    if "-p" in words:
        assert gpupolicy.load_policy(words[words.index("-p") + 1]).name


def test_the_python_example_finds_a_healthy_node_compliant(prepared, monkeypatch, capsys):
    monkeypatch.chdir(prepared)
    [example] = [block for block in manual.blocks("python") if "gpupolicy.collect" in block]
    with pytest.raises(SystemExit) as ended:
        exec(example, {})
    assert ended.value.code == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "compliant"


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
    completions = subprocess.check_output(["bash", "-c", script], cwd=prepared, env=environment, text=True)
    assert completions.split() == [offered]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("audti", "did you mean 'audit'"),
        ("audit h100.yaml", "A policy follows -p"),
        ("audit --root /", "give --image"),
        ("audit --snapshots gpu017.xml all.txt", "repeat the option"),
        ("audit -i hosts.ini -u ops", "Set ansible_user"),
        ("audit -i hosts.ini --ask-vault-pass", "ANSIBLE_VAULT_PASSWORD_FILE"),
        ("report nodes", "no audit.json"),
        ("diff q3.json q4.json -o q3.json", "would be overwritten"),
        ("waivers waivers.yaml -o waivers.yaml", "would be overwritten"),
        ("collect --snapshots nodes -o all.json", "give a folder"),
    ],
)
def test_a_likely_mistake_gets_the_right_advice(prepared, line, advice):
    done = invoke(*line.split(), cwd=prepared)
    assert done.returncode == 2, done.stderr
    assert advice in done.stderr
