"""Fleets over real OpenSSH, with both transports."""

import base64
import json
import os
import pty
import signal
import subprocess
import sys
import time
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError
from gpupolicy.collector import inventory
from gpupolicy.collector.transports import fleet, ssh
from gpupolicy.probe import frame
from gpupolicy.report.screen import fold_names
from gpupolicy.storage import answers
from tests.support.helpers import ROOT, cli, require
from tests.support.nodes import Machine, Nvidia, amd
from tests.support.servers.sshd import Hosts

both = pytest.mark.parametrize("transport", ["ssh", "ansible"])
SUDO = "audit ALL=(ALL) NOPASSWD: ALL"


@pytest.fixture
def lab():
    found = Hosts()
    with found.scratch:
        yield found


def audit(lab, transport, *arguments, more="", **options):
    run = cli(
        "audit",
        "-i",
        lab.inventory(more),
        "--transport",
        transport,
        "--format",
        "json",
        "--as-of",
        "2026-12-25",
        *arguments,
        **options,
    )
    assert run.stdout, run.stderr
    return run.returncode, {host["host"]: host for host in json.loads(run.stdout)["hosts"]}


@both
def test_each_host_gets_its_policy_and_nothing_is_left_on_it(lab, transport):
    lab.add("gpu1", python_interpreter=lab.python_on(Nvidia(name="claims-another-name"), require("python3.6")))
    lab.add(
        "mi1",
        f"Banner {lab.put('banner', 'Authorised use only')}\n"
        'ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"; echo Bye',
        python_interpreter=lab.python_on(amd()),
    )
    policies = [lab.put("a.yaml", "match: {models: H100}"), lab.put("b.yaml", "match: {groups: serving}")]
    more = "[inference]\nmi1\n[serving:children]\ninference\n"
    status, found = audit(lab, transport, "-p", policies[0], "-p", policies[1], more=more)
    assert status == 0
    assert {name: host["policy"] for name, host in found.items()} == {"gpu1": "a", "mi1": "b"}
    assert list((lab.folder / "home").iterdir()) == []
    assert list(audit(lab, transport, "--limit", "all:!inference", more=more)[1]) == ["gpu1"]


@both
def test_a_refusal_in_the_midst_of_sending_keeps_its_cause(lab, transport, monkeypatch):
    lab.put("ssh", "#!/bin/sh\nexec <&-; sleep 1; echo Host key verification failed. >&2; exit 255", 0o755)
    monkeypatch.setenv("PATH", str(lab.folder), prepend=":")
    lab.add("stranger", reachable=False)
    assert "Host key verification failed" in audit(lab, transport)[1]["stranger"]["error"]


@both
def test_a_bad_host_costs_only_itself(lab, transport):
    cut = lab.put("cut", frame.encode(Machine().snapshot().to_json())[:900])
    lab.add("good", python_interpreter=lab.python_on(Nvidia()))
    lab.add("away", reachable=False)
    lab.add("stranger", known=False)
    lab.add("slow", "ForceCommand cat >/dev/null; while echo; do sleep 1; done")
    lab.add("bare", python_interpreter="/no/python3")
    lab.add("banner", "ForceCommand cat >/dev/null; echo Please log in as ubuntu.")
    lab.add("cut", f"ForceCommand cat >/dev/null; cat {cut}")
    lab.add("flood", "ForceCommand cat >/dev/null; yes | head -c 20000000")
    known_hosts = (lab.folder / "known_hosts").read_text()
    status, found = audit(lab, transport, "--timeout", "10")
    assert status == 3
    assert found.pop("good")["verdict"] == "compliant"
    expected = {
        "away": "unreachable",
        "stranger": "Host key verification failed",
        "slow": "did not answer within 25 s",
        "bare": "/no/python3",
        "banner": "Please log in as ubuntu",
        "cut": "cut short",
        "flood": "limit of 8 MiB",
    }
    assert {
        name: text if text in found[name]["error"] else found[name]["error"] for name, text in expected.items()
    } == expected
    assert (lab.folder / "known_hosts").read_text() == known_hosts


@both
def test_become(lab, transport):
    lab.add("allowed", user="audit", sudoers=SUDO)
    lab.add("refused", user="audit")
    lab.add("plain", user="audit", sudoers=SUDO, become="false")
    found = audit(lab, transport, "--become")[1]
    assert found["allowed"]["privileged"] is True
    assert found["plain"]["privileged"] is False
    assert "password" in found["refused"]["error"]


def test_the_cause_of_a_failure_shows_through_a_terminal(lab):
    """On a terminal the host's errors come as output, and ssh itself ends with "Connection to bare closed."."""
    lab.add("bare", sudoers=f"Defaults requiretty\n{SUDO}", user="audit", python_interpreter="/no/python3")
    assert "/no/python3" in audit(lab, "ansible", "--become")[1]["bare"]["error"]


@pytest.mark.parametrize(
    ("stderr", "cause"),
    [
        ("Connection to n1 closed.\r\n", "sh: python3: not found"),
        ("Shared connection to n1 closed.\r\n", "sh: python3: not found"),
        ("Connection to n1 closed by remote host.\r\n", "Connection to n1 closed by remote host."),
    ],
)
def test_only_the_usual_end_of_a_connection_is_no_cause(stderr, cause):
    answer = answers.Answer("sh: python3: not found\r\n", stderr, 127)
    assert answers.snapshot_of("n1", answer).error == f"the probe did not run: {cause} (exit status 127)"


def test_ansible_honours_the_sites_configuration_vault_and_requiretty(lab):
    lab.add("tty", sudoers=f"Defaults requiretty\n{SUDO}", become="true")
    lab.put("ansible.cfg", f"[defaults]\nvault_password_file = {lab.put('password', 'open sesame')}")
    (lab.folder / "group_vars").mkdir()
    secret = lab.put("group_vars/all.yml", "ansible_user: audit")
    vault = [inventory.ansible_program("ansible-vault"), "encrypt", secret]
    subprocess.run(vault, cwd=lab.folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    host = audit(lab, "ansible", cwd=lab.folder)[1]["tty"]
    assert host["error"] is None
    assert host["privileged"] is True


@both
def test_a_list_of_hosts_uses_the_users_own_ssh(lab, transport):
    for name in ("n08", "n09", "n10"):
        lab.add(name)
    lab.put("ssh", f'#!/bin/sh\nexec {require("ssh")} -F {lab.folder}/ssh_config -o ControlPath=none "$@"', 0o755)
    environment = os.environ | {"PATH": f"{lab.folder}:{os.environ['PATH']}"}
    run = cli("collect", "--hosts", "n[08-10]", "--transport", transport, "-o", lab.folder / "out", env=environment)
    assert run.returncode == 0
    assert sorted(os.listdir(lab.folder / "out")) == ["n08.json.gz", "n09.json.gz", "n10.json.gz"]


@both
def test_ctrl_c_keeps_what_was_gathered_and_a_terminal_shows_progress(lab, transport):
    lab.add("quick")
    lab.add("slow", "ForceCommand cat >/dev/null; while echo; do sleep 1; done")
    out, (terminal, device) = lab.folder / "out", pty.openpty()
    command = [sys.executable, "-m", "gpupolicy", "collect", "-i", lab.inventory(), "--transport", transport, "-o", out]
    process = subprocess.Popen([*command, "--timeout", "600"], stdout=subprocess.PIPE, stderr=device, text=True)
    while not (out / "quick.json.gz").exists() and process.poll() is None:
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == (f"Read 1 of 2 hosts into {out}\n")
    assert process.returncode == 3
    assert b"Reading hosts" in os.read(terminal, 1 << 16)
    for _ in range(100):
        if not (left := lab.processes()):
            break
        time.sleep(0.1)
    assert left == []
    assert "slow not assessed: the run was interrupted" in cli("audit", "--snapshots", out).stdout


@pytest.mark.parametrize(
    "variable",
    [
        "ansible_password=hunter2",
        "ansible_become_password=hunter2",
        "ansible_become_method=su",
        "ansible_become_user=other",
        "ansible_connection=podman",
        "ansible_host_key_checking=false",
        "ansible_user='{{who}}'",
    ],
)
def test_ssh_refuses_by_name_what_it_cannot_honour(tmp_path, variable):
    (tmp_path / "hosts").write_text(f"n1 ansible_ssh_executable=false {variable}")
    run = cli("audit", "-i", tmp_path / "hosts", "--transport", "ssh")
    assert run.returncode == 2
    assert f"cannot honour {variable.partition('=')[0]}" in run.stderr
    assert "hunter2" not in run.stderr


def test_an_inventorys_text_cannot_become_an_ssh_option_or_a_remote_command():
    argv = ssh.command(
        inventory.Host("n1", (), {"ansible_host": "-oProxyCommand=x", "ansible_python_interpreter": "py;id"}), False
    )
    assert argv[-3:-1] == ["--", "-oProxyCommand=x"]
    assert "'py;id'" in argv[-1]
    assert not [word for word in argv if "HostKey" in word or "KnownHosts" in word]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("-i missing.ini", "no such file"),
        ("-i broken.yml", "broken.yml"),
        ("-i empty.ini", "selects no host"),
        ("-i good.ini --limit n9", "n9"),
        ("-i good.ini --limit n1,n9", "n9"),
        ("--hosts n[3-1]", "rising range"),
        ("--hosts n[1-999999999]", "more than 100000"),
        ("--hosts=-oProxyCommand=x", "not a host name"),
        ("--hosts n1 -i good.ini", "either"),
        ("--limit n1", "needs -i"),
        ("--transport ssh", "needs -i or --hosts"),
    ],
)
def test_bad_sources(tmp_path, arguments, says):
    for name, text in {
        "broken.yml": "all: [",
        "empty.ini": "[none]",
        "good.ini": "n1 ansible_ssh_executable=false",
    }.items():
        (tmp_path / name).write_text(text)
    run = cli("audit", *arguments.split(), cwd=tmp_path)
    assert run.returncode == 2
    assert run.stdout == ""
    assert says in run.stderr
    assert "Traceback" not in run.stderr


def test_the_example_inventories_agree_and_suit_ssh():
    one, other = (
        inventory.from_inventory([str(ROOT / f"inventories/cluster.{kind}")], None) for kind in ("yml", "ini")
    )
    assert fold_names(host.name for host in one) == "gpu[001-064], mi[01-16]"
    assert [(h.groups, ssh.command(h, False)) for h in one] == [(h.groups, ssh.command(h, False)) for h in other]


@given(
    st.sets(
        st.builds(
            "{}{:03}{}".format, st.sampled_from(["gpu", "r1n"]), st.integers(0, 1200), st.sampled_from(["", ".a"])
        ),
        min_size=1,
    )
)
def test_folded_names_expand_to_the_same_hosts(names):
    assert {host.name for host in inventory.expand(fold_names(names))} == names


@given(st.text(alphabet="n01-:,[] ", max_size=12))
def test_any_host_list_expands_or_is_refused(text):
    try:
        assert all(host.name and "[" not in host.name for host in inventory.expand(text))
    except InputError as error:
        assert "--hosts" in str(error)


def framed(data):
    return f"{frame.BEGIN}\n{base64.encodebytes(zlib.compress(data, 1)).decode()}{frame.END}\n"


HEADER = {"format": "gpupolicy.snapshot/1", "host": "x", "kind": "live", "evidence": {}}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (framed(bytes(65 << 20)), "unpacks to over"),
        (framed(b"[" * 100_000), "damaged"),
        (framed(b'{"a": NaN}'), "NaN"),
        (framed(b"[]"), "format"),
        (frame.encode(HEADER) * 2, "more than one"),
        (frame.encode(HEADER | {"kind": "capture"}), "not of a running node"),
    ],
    ids=range(6),
)
def test_what_a_node_sends_is_not_trusted(text, says):
    assert says in answers.snapshot_of("n1", answers.Answer(text)).error


def test_a_node_cannot_claim_groups_or_a_schedulers_word():
    claims = HEADER | {"groups": ["exempt"], "evidence": {"extract": {"scheduler slurm": {"gres": "gpu:8"}}}}
    snapshot = answers.snapshot_of("n1", answers.Answer(frame.encode(claims)))
    assert snapshot.host == "n1"
    assert snapshot.groups == ()
    assert snapshot.evidence == {"extract": {}}


def test_a_connection_that_ctrl_c_ended_is_not_blamed_on_the_host():
    run = fleet.Fleet(inventory.expand("down,cut,waiting"), {})

    def transport(_):
        yield "down", answers.Answer(stderr="No route to host", status=255)
        run.stop.set()
        yield "cut", answers.Answer(stderr="Killed by signal 15.", status=255)

    errors = [snapshot.error for snapshot in fleet.collect(run, transport)]
    assert errors == ["unreachable: No route to host", answers.INTERRUPTED, answers.INTERRUPTED]
