"""What users control must not stall the probe, steer it, or leave the node."""

import gzip
import ipaddress
import json
import re
import struct
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.probe.exposure import request as asking
from gpupolicy.probe.exposure import sockets
from tests.integration.test_jupyter import started
from tests.support.helpers import cli, require
from tests.support.nodes import KERNEL, Nvidia
from tests.support.servers.servers import MOCK, run, verdicts, write

RULE = "security.jupyter"
STATUS = """'{"started":"x","kernels":0}'"""
AS_JUPYTER = f"cp {MOCK} jupyter-lab; runtime=$HOME/.local/share/jupyter/runtime; mkdir -p $runtime"
MARKER = "MarkerSecret7f3a9c1e"


def test_listeners_that_stall_stream_or_redirect_are_unknown_and_the_audit_ends(tmp_path):
    """Twelve waits of five seconds in a row would pass the deadline, and lose the last, open server."""
    behaviours = ["stream", "drip", "redirect", "garbage", *["stall"] * 12, STATUS]
    ports = range(7000, 7000 + len(behaviours))
    script = "".join(f"python3 jupyter-lab {port} {kind} &\n" for port, kind in zip(ports, behaviours, strict=True))
    script += f"python3 {MOCK} 9999 {STATUS} & up 9999 {' '.join(map(str, ports))}; audit a"
    found = {
        r["subject"]: (r["status"], r["reason"])
        for r in run(f"{AS_JUPYTER}\n{script}", tmp_path)["a"]
        if r["rule"] == RULE
    }
    expected = [("unknown", "undetermined")] * 4 + [("unknown", "timeout")] * 12 + [("fail", None)]
    assert [found[f"0.0.0.0:{port}"] for port in ports] == expected
    assert all((tmp_path / f"{port}.seen").read_text().count("GET ") == 1 for port in ports)
    assert not (tmp_path / "9999.seen").exists()


def runtime(**settings):
    return json.dumps({"port": 7000, "base_url": "/bait", **settings})


@pytest.mark.parametrize(
    ("setup", "path"),
    [
        (write("$file", runtime()), "/bait"),
        ("mkfifo $file", ""),
        ("ln -s /dev/zero $file", ""),
        ("mknod $file c 1 5", ""),
        (write("$PWD/elsewhere", runtime()) + "; ln -s $PWD/elsewhere $file", ""),
        (write("$file", runtime()) + "; truncate -s 100G $file", ""),
        (write("$file", "[" * 60000), ""),
        (write("$file", runtime(port=9999)), ""),
        (write("$file", runtime(url="http://127.0.0.1:9999/", hostname="127.0.0.2", base_url="/")), ""),
        (write("$file", runtime(base_url="/a b\r\nX: 1?#")), "/a%20b%0D%0AX:%201%3F%23"),
        (write("$file", runtime(base_url="/../x", token=[1])), ""),
        ("rmdir $runtime; ln -s runtime $runtime", ""),
        ("mv $HOME/.local /run/moved; ln -s ../../../../run/moved $HOME/.local; " + write("$file", runtime()), "/bait"),
    ],
    ids=[
        "plain",
        "pipe",
        "link to a device",
        "device",
        "link",
        "huge",
        "deep",
        "another port",
        "url",
        "header",
        "dots",
        "loop",
        "linked folder",
    ],
)
def test_a_runtime_file_does_no_harm(tmp_path, setup, path):
    script = f"""
        {AS_JUPYTER}; python3 {MOCK} 9999 {STATUS} &
        python3 jupyter-lab 7000 {STATUS} & file=$runtime/jpserver-$!.json
        up 7000 9999; {setup}; audit a
    """
    assert verdicts(run(script, tmp_path)["a"], RULE) == [("fail", "critical", "0.0.0.0:7000")]
    assert (tmp_path / "7000.seen").read_text().split()[:2] == ["GET", f"{path}/api/status"]
    assert not (tmp_path / "9999.seen").exists()


NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
OPEN_FOLDER = f"mkdir -m 777 /run/open; cp {MOCK} /run/open/jupyter-lab; out=$PWD; cd /run/open"


@pytest.mark.parametrize(("owner", "path"), [("nobody", "/bait"), ("root", "")])
def test_a_runtime_file_is_read_as_its_user(tmp_path, owner, path):
    script = f"""
        {OPEN_FOLDER}
        JUPYTER_RUNTIME_DIR=. {NOBODY} /usr/bin/python3 jupyter-lab 7000 {STATUS} & file=jpserver-$!.json
        up 7000; {write("$file", runtime())}; chown {owner} $file; chmod 600 $file
        audit $out/a; cp 7000.seen $out
    """
    (found,) = [result for result in run(script, tmp_path, "setpriv")["a"] if result["rule"] == RULE]
    assert "of user nobody" in found["observed"]
    assert (tmp_path / "7000.seen").read_text().split()[1] == f"{path}/api/status"


def test_without_privilege_nothing_passes(tmp_path):
    script = f"""
        {OPEN_FOLDER}; gpupolicy probe -o probe.py
        {NOBODY} /usr/bin/python3 probe.py >quiet.log; audit $out/quiet --snapshots quiet.log
        /usr/bin/python3 jupyter-lab 7000 {STATUS} & up 7000
        {NOBODY} /usr/bin/python3 probe.py >busy.log; audit $out/busy --snapshots busy.log
        mount -o remount,hidepid=2 /proc
        {NOBODY} /usr/bin/python3 probe.py >hidden.log; audit $out/hidden --snapshots hidden.log
    """
    found = run(script, tmp_path, "setpriv")
    assert {name: [(r["status"], r["reason"]) for r in results] for name, results in found.items()} == {
        name: [("unknown", "denied")] * 3 for name in ("quiet", "busy", "hidden")
    }


def test_a_listener_whose_process_is_out_of_sight_is_unknown(tmp_path):
    script = f"""
        {AS_JUPYTER}; python3 jupyter-lab 7000 {STATUS} & up 7000
        export -f audit; unshare --pid --fork --mount-proc bash -c 'audit a'
    """
    assert verdicts(run(script, tmp_path)["a"], RULE) == [("unknown", "", "")]


def test_python_3_6_in_a_container_of_its_own_enters_the_servers_namespace(tmp_path):
    """As the DaemonSet does, with its Python out of reach once it has changed its root."""
    python = require("python3.6")
    script = f"""
        {AS_JUPYTER}; python3 jupyter-lab 7000 {STATUS} & up 7000
        gpupolicy probe -o probe.py
        mkdir /run/host; mount --rbind / /run/host; mount -t tmpfs tmpfs /run/host{python.rpartition("/bin/")[0]}
        unshare --net {python} -I -S probe.py --chroot /run/host >node.log; audit a --snapshots node.log
    """
    assert verdicts(run(script, tmp_path)["a"], RULE) == [("fail", "critical", "0.0.0.0:7000")]


def test_real_processes_with_signs_of_mining(tmp_path):
    script = """
        mount -t tmpfs tmpfs /dev/shm; cp /bin/sleep /dev/shm/xmrig; /dev/shm/xmrig 600 &
        python3 -c 'import time; time.sleep(600)' -o stratum+tcp://pool.example:3333 &
        sleep 600 | grep stratum+tcp://pool.example:3333 &
        eventually pgrep -x xmrig; eventually pgrep -x grep; eventually pgrep -x python3; audit a
    """
    found = verdicts(run(script, tmp_path, "pgrep")["a"], "security.mining")
    assert found == [("fail", "high", "python3 of root"), ("fail", "high", "xmrig of root")]


def assert_nowhere(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    for path in files:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert not re.search(f"{MARKER[:8]}|{MARKER[-8:]}".encode(), data), path
    return len(files)


def every_output(source):
    """Shell that writes all that gpupolicy can make of a source into out/."""
    lines = ["audit -v", "audit --format json", "facts --format json", "collect -o out/snapshots"]
    return "mkdir out\n" + "".join(f"gpupolicy {line} {source} >out/{n} 2>&1 || true\n" for n, line in enumerate(lines))


def test_no_secret_of_a_process_or_of_the_kernel_leaves_the_node(tmp_path):
    jupyter = f"env SECRET={MARKER} JUPYTER_TOKEN={MARKER} jupyter lab --ip=0.0.0.0 --IdentityProvider.token={MARKER}"
    script = f"""
        {started(f"{jupyter} --ServerApp.base_url=/{MARKER}")}
        grep -q {MARKER} $HOME/.local/share/jupyter/runtime/jpserver-*.json
        cp {MOCK} ollama; python3 ollama serve 7000 '{{"version":"{MARKER}"}}' --key={MARKER} & up 7000
        (exec -a {MARKER} {sys.executable} -c 'import time; time.sleep(600)' stratum+tcp://{MARKER}@pool.example:1) &
        echo 'ro token={MARKER} ds=nocloud;s=https://example.org/{MARKER}' >/run/cmdline
        mount --bind /run/cmdline /proc/cmdline
        {every_output("")}
    """
    run(script, tmp_path)
    assert assert_nowhere(tmp_path / "out") == 5
    results = json.loads((tmp_path / "out/1").read_text())["hosts"][0]["results"]
    seen = {(r["rule"], r["status"]) for r in results}
    assert {(RULE, "warn"), ("security.services", "fail"), ("security.mining", "fail")} <= seen
    assert "token=REDACTED" in (tmp_path / "out/2").read_text()


def test_no_secret_of_an_image_is_kept(tmp_path):
    node = Nvidia()
    secrets = {
        "/root/.cache/huggingface/token": MARKER,
        "/root/.ngc/config": f"[{MARKER}]\napikey = {MARKER}",
        "/root/.bash_history": f"login {MARKER}",
        "/root/.bashrc": f"export HF_TOKEN={MARKER}",
        "/root/.ssh/authorized_keys": f'command="{MARKER}" ssh-ed25519 AAAAC3Nz {MARKER}',
        "/root/.jupyter/jupyter_server_config.py": f"c.ServerApp.token = '{MARKER}'",
        "/etc/jupyter/jupyter_lab_config.py": f"c.ServerApp.token = '\\d{MARKER}",
        "/etc/jupyter/jupyter_server_config.json": f'{{"{MARKER}',
        "/boot/grub/grub.cfg": f"menuentry a {{\nlinux /boot/vmlinuz-{KERNEL} password={MARKER}\n}}",
    }
    node.put(secrets)
    node.write(tmp_path / "image")
    run(every_output("--image image"), tmp_path)
    assert assert_nowhere(tmp_path / "out") == 5
    replayed = cli("audit", "--snapshots", tmp_path / "out/snapshots").stdout
    assert [path for path in secrets if path not in replayed] == ["/boot/grub/grub.cfg"]


@given(st.text(), st.text())
def test_a_users_prefix_and_host_cannot_change_the_request(prefix, host):
    request = asking.get("/api/status", prefix, host)
    assert re.fullmatch(
        r"GET (?:/[!\"$->@-~]+)?/api/status HTTP/1\.0\r\nHost: [\w.:-]+\r\n(?:[\w-]+: \w+\r\n){2}\r\n", request
    )
    assert "/../" not in request


@given(st.ip_addresses())
def test_addresses_of_the_kernels_tables(address):
    text = "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", address.packed))
    assert ipaddress.ip_address(sockets.ip_address(text)) == (getattr(address, "ipv4_mapped", None) or address)
