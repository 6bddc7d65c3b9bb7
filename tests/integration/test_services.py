"""security.services against real Redis, TensorBoard, Dask and Ray, each in namespaces of its own."""

import pytest

from tests.support.helpers import require
from tests.support.servers.servers import CERTIFICATE, MOCK, environment, run, verdicts, write

RULE = "security.services"
PASS = [("pass", "", "")]


def audits(script, folder, *tools):
    """Run a script that can start the real servers, and return the verdicts of each audit by its name."""
    found = run(f"PATH=$PATH:{environment('servers')}\n{script}", folder, *tools)
    return {name: verdicts(results, RULE) for name, results in found.items()}


@pytest.mark.parametrize("outside", [True, False], ids=["with an outside address", "with loopback alone"])
def test_redis(tmp_path, outside):
    servers = {
        7001: "--protected-mode no",
        7002: "--protected-mode no --requirepass secret",
        7003: "",
        7004: "--bind 127.0.0.1",
        7005: "--protected-mode no --cluster-enabled yes",
        7007: "--protected-mode no --proc-title-template cache",
        7006: "--protected-mode no --port 0 --tls-port 7006 --tls-cert-file c.pem --tls-key-file k.pem "
        "--tls-ca-cert-file c.pem",
    }
    script = f"{CERTIFICATE}\n"
    if not outside:
        script += "ip addr del 192.0.2.10/32 dev lo\n"
    for port, options in servers.items():
        script += f"{require('redis-server')} --port {port} {options} >{port}.log & up {port}\n"
    assert audits(f"{script} audit a", tmp_path, "openssl")["a"] == [
        ("fail", "critical", "0.0.0.0:7001"),
        ("fail", "critical", "0.0.0.0:7005"),
        ("fail", "critical", "0.0.0.0:7007"),
        ("warn", "", "127.0.0.1:7004"),
        ("warn", "", "local access to 0.0.0.0:7003"),
    ]


def test_redis_on_ipv6_alone_without_its_config_command(tmp_path):
    options = "--bind :: --protected-mode no --rename-command CONFIG ''"
    script = f"ip addr add 2001:db8::1/128 dev lo; {require('redis-server')} {options} >redis.log & up 6379; audit a"
    assert audits(script, tmp_path)["a"] == [("fail", "critical", "[::]:6379")]


def test_tensorboard(tmp_path):
    script = f"""
        tensorboard --logdir . --port 6006 >local.log 2>&1 & up 6006; audit local
        python=$(dirname $(which tensorboard))/python
        $python -m tensorboard.main --logdir . --host 0.0.0.0 --port 7000 --path_prefix /tb >wide.log 2>&1 & up 7000
        audit wide
        {write("allow.yaml", "security: {allow_services: tensorboard}")}; audit allowed -p allow.yaml
    """
    assert audits(script, tmp_path) == {"local": PASS, "wide": [("fail", "medium", "0.0.0.0:7000")], "allowed": PASS}


def test_dask(tmp_path):
    tls = "--tls-ca-file c.pem --tls-cert c.pem --tls-key k.pem --dashboard-address 127.0.0.1:9001"
    script = f"""
        {CERTIFICATE}
        dask scheduler --port 9000 {tls} >tls.log 2>&1 & up 9000 9001; audit tls
        dask scheduler --jupyter >open.log 2>&1 & up 8786 8787
        dask worker 127.0.0.1:8786 --nanny-port 9100 --worker-port 9101 >worker.log 2>&1 & up 9100 9101
        audit open
    """
    assert audits(script, tmp_path, "openssl") == {
        "tls": PASS,
        "open": [
            ("fail", "critical", "0.0.0.0:8786"),
            ("fail", "critical", "0.0.0.0:8787"),
            ("fail", "critical", "0.0.0.0:9101"),
            ("fail", "medium", "0.0.0.0:8787"),
            ("warn", "", "127.0.0.1:9100"),
        ],
    }
    assert "Unable to allocate" not in (tmp_path / "open.log").read_text(), "its own port was sent HTTP"


OPEN_RAY = [
    ("fail", "critical", "0.0.0.0:8265"),
    ("fail", "critical", "192.0.2.10:52365"),
    ("fail", "critical", "[::]:6379"),
    ("fail", "critical", "[::]:7001"),
]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("RAY_AUTH_MODE=disabled", OPEN_RAY), ("RAY_AUTH_TOKEN=0123456789abcdef", PASS)],
    ids=["open", "with a token"],
)
def test_ray(tmp_path, mode, expected):
    script = f"""
        {mode} ray start --head --num-cpus=0 --object-store-memory=80000000 --dashboard-host=0.0.0.0 \\
            --object-manager-port=7001 --node-manager-port=7002 >ray.log 2>&1
        up 8265 52365; audit a
        {write("allow.yaml", "security: {allow_services: [ray]}")}; audit allowed -p allow.yaml
    """
    assert audits(script, tmp_path) == {"a": expected, "allowed": PASS}


@pytest.mark.parametrize("ports", ["7001 7002", "7002 7001"])
def test_a_service_with_several_ports_is_named_by_the_lowest(tmp_path, ports):
    """A waiver names the subject, so the order in which the ports were opened must not choose it."""
    table = """
as_of: 2026-12-25
services:
  - {name: Pair, title: The pair, process: 'pair\\.py', port: {choice: all}, severity: high,
     clues: [{in: arguments, holds: pair, means: open}]}
"""
    server = """
import socket, sys, time
servers = [socket.create_server(("0.0.0.0", int(port))) for port in sys.argv[1:]]
time.sleep(600)
"""
    script = f"""
        {write("pair.py", server)}; {write("site/services.yaml", table)}
        python3 pair.py {ports} & up {ports}
        audit a --knowledge site
    """
    assert audits(script, tmp_path)["a"] == [("fail", "high", "0.0.0.0:7001")]


def test_a_request_goes_only_to_a_listener_that_was_identified(tmp_path):
    """Strangers on the ports of Jupyter, Redis and Ray, and a service that only the site's table knows."""
    table = """
as_of: 2026-12-25
services:
  - {name: Labeller, title: The labeller, process: 'labeller\\.py', port: {choice: sole}, get: /jobs, severity: high,
     answers: [{status: 200, holds: queue, means: open}]}
"""
    script = f"""
        cp {MOCK} labeller.py; python3 labeller.py 7000 queue &
        for port in 8888 6379 8265; do python3 {MOCK} $port hello & done; up 7000 8888 6379 8265
        {write("site/services.yaml", table)}
        audit shipped; gpupolicy collect -o before >/dev/null
        ls *.seen >early 2>/dev/null || true
        audit site --knowledge site
        audit replay --knowledge site --snapshots before
    """
    assert audits(script, tmp_path) == {
        "shipped": PASS,
        "site": [("fail", "high", "0.0.0.0:7000")],
        "replay": [("unknown", "", "")],
    }
    assert (tmp_path / "early").read_text() == ""
    assert [path.name for path in tmp_path.glob("*.seen")] == ["7000.seen"]
    request = "GET /jobs HTTP/1.0\r\nHost: 127.0.0.1\r\nUser-Agent: gpupolicy\r\nConnection: close\r\n\r\n"
    assert (tmp_path / "7000.seen").read_bytes() == request.encode()


def test_comfyui_is_told_from_any_other_main_py_by_its_folder(tmp_path):
    script = f"""
        for folder in comfy other; do mkdir $folder; cp {MOCK} $folder/main.py; done
        {write("comfy/comfy/cli_args.py", "parser.add_argument('--listen')")}
        (cd comfy; exec python3 main.py 8188 '{{"system":{{}}}}') &
        (cd other; exec python3 main.py 8189 '{{"system":{{}}}}') &
        up 8188 8189; audit a
    """
    assert audits(script, tmp_path)["a"] == [("fail", "critical", "0.0.0.0:8188")]
