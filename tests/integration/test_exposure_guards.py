"""What users control must not stall the probe, steer it, or leave the node."""

import gzip
import json
import sys

import pytest

from tests.support.helpers import invoke, require
from tests.support.nodes import KERNEL, Nvidia
from tests.support.servers.servers import MOCK, of_rule, run, start_jupyter, verdicts, write

RULE = "security.jupyter"
STATUS = """'{"started":"x","kernels":0}'"""
AS_JUPYTER = f"cp {MOCK} jupyter-lab; runtime=$HOME/.local/share/jupyter/runtime; mkdir -p $runtime"
MARKER = "MarkerSecret7f3a9c1e"


def test_listeners_that_stall_stream_or_redirect_are_unknown_and_the_audit_ends(tmp_path):
    """Twelve waits of five seconds in a row would pass the deadline, and lose the last, open server."""
    not_understood = dict(enumerate(["stream", "drip", "redirect", "garbage"], start=7000))
    stalling = dict.fromkeys(range(7004, 7016), "stall")
    behaviours = {**not_understood, **stalling, 7016: STATUS}
    script = f"{AS_JUPYTER}\npython3 {MOCK} 9999 {STATUS} &\n"
    for port, behaviour in behaviours.items():
        script += f"python3 jupyter-lab {port} {behaviour} &\n"
    script += f"up 9999 {' '.join(str(port) for port in behaviours)}; audit a"

    results = {result["subject"]: result for result in of_rule(run(script, tmp_path)["a"], RULE)}
    for ports, reason in ((not_understood, "undetermined"), (stalling, "timeout")):
        for port in ports:
            assert results[f"0.0.0.0:{port}"]["status"] == "unknown"
            assert results[f"0.0.0.0:{port}"]["reason"] == reason
    assert results["0.0.0.0:7016"]["status"] == "fail"
    for port in behaviours:
        assert (tmp_path / f"{port}.seen").read_text().count("GET ") == 1
    assert not (tmp_path / "9999.seen").exists()


def runtime(**settings):
    return json.dumps({"port": 7000, "base_url": "/bait", **settings})


# By name: the shell that puts something at the runtime file's path, and the prefix that the request must have.
RUNTIME_FILES = {
    "plain": (write("$file", runtime()), "/bait"),
    "pipe": ("mkfifo $file", ""),
    "link to a device": ("ln -s /dev/zero $file", ""),
    "device": ("mknod $file c 1 5", ""),
    "link": (write("$PWD/elsewhere", runtime()) + "; ln -s $PWD/elsewhere $file", ""),
    "huge": (write("$file", runtime()) + "; truncate -s 100G $file", ""),
    "deep": (write("$file", "[" * 60000), ""),
    "another port": (write("$file", runtime(port=9999)), ""),
    "url": (write("$file", runtime(url="http://127.0.0.1:9999/", hostname="127.0.0.2", base_url="/")), ""),
    "header": (write("$file", runtime(base_url="/a b\r\nX: 1?#")), "/a%20b%0D%0AX:%201%3F%23"),
    "dots": (write("$file", runtime(base_url="/../x", token=[1])), ""),
    "loop": ("rmdir $runtime; ln -s runtime $runtime", ""),
    "linked folder": (
        "mv $HOME/.local /run/moved; ln -s ../../../../run/moved $HOME/.local; " + write("$file", runtime()),
        "/bait",
    ),
}


@pytest.mark.parametrize("name", RUNTIME_FILES)
def test_a_runtime_file_does_no_harm(tmp_path, name):
    setup, path = RUNTIME_FILES[name]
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
    [found] = of_rule(run(script, tmp_path, "setpriv")["a"], RULE)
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
    for name in ("quiet", "busy", "hidden"):
        assert [result["status"] for result in found[name]] == ["unknown", "unknown", "unknown"]
        assert {result["reason"] for result in found[name]} == {"denied"}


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


def assert_marker_is_in_no_output(folder):
    """Check that none of the five files of `every_output` has the start or the end of the marker."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert len(files) == 5
    for path in files:
        data = path.read_bytes()
        if path.suffix == ".gz":
            data = gzip.decompress(data)
        assert MARKER[:8].encode() not in data, path
        assert MARKER[-8:].encode() not in data, path


def every_output(source):
    """Return shell that writes all that gpupolicy can make of a source into out/."""
    commands = {
        "terminal": "audit -v",
        "report": "audit --format json",
        "facts": "facts --format json",
        "collect": "collect -o out/snapshots",
    }
    script = "mkdir out\n"
    for name, command in commands.items():
        script += f"gpupolicy {command} {source} >out/{name} 2>&1 || true\n"
    return script


def test_no_secret_of_a_process_or_of_the_kernel_leaves_the_node(tmp_path):
    jupyter = f"env SECRET={MARKER} JUPYTER_TOKEN={MARKER} jupyter lab --ip=0.0.0.0 --IdentityProvider.token={MARKER}"
    script = f"""
        {start_jupyter(f"{jupyter} --ServerApp.base_url=/{MARKER}")}
        grep -q {MARKER} $HOME/.local/share/jupyter/runtime/jpserver-*.json
        cp {MOCK} ollama; python3 ollama serve 7000 '{{"version":"{MARKER}"}}' --key={MARKER} & up 7000
        (exec -a {MARKER} {sys.executable} -c 'import time; time.sleep(600)' stratum+tcp://{MARKER}@pool.example:1) &
        echo 'ro token={MARKER} ds=nocloud;s=https://example.org/{MARKER}' >/run/cmdline
        mount --bind /run/cmdline /proc/cmdline
        {every_output("")}
    """
    run(script, tmp_path)
    assert_marker_is_in_no_output(tmp_path / "out")
    results = json.loads((tmp_path / "out/report").read_text())["hosts"][0]["results"]
    seen = {(result["rule"], result["status"]) for result in results}
    assert (RULE, "warn") in seen
    assert ("security.services", "fail") in seen
    assert ("security.mining", "fail") in seen
    assert "token=REDACTED" in (tmp_path / "out/facts").read_text()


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
    assert_marker_is_in_no_output(tmp_path / "out")
    replayed = invoke("audit", "--snapshots", tmp_path / "out/snapshots").stdout
    assert [path for path in secrets if path not in replayed] == ["/boot/grub/grub.cfg"]
