"""security.jupyter against real JupyterLab and notebook 6, each in namespaces of its own."""

import json
import shlex

import pytest

from tests.support.helpers import SHARED, needs_shared
from tests.support.servers.servers import CERTIFICATE, of_rule, run, start_jupyter, verdicts, write

RULE = "security.jupyter"
WIDE = [("fail", "critical", "0.0.0.0:8888")]
LOCAL = [("fail", "high", "127.0.0.1:8888")]
WARN = [("warn", "", "token of 0.0.0.0:8888")]
PASS = [("pass", "", "")]
CONFIG = "$HOME/.jupyter/jupyter_server_config.py"
HASH = "sha256:0123456789ab:d547ba0d36efb84d6c02966e8703fffcaf31e4f732558dae3adaa8a5d5b5f205"
ANYONE = """from jupyter_server.auth import IdentityProvider, User
class Anyone(IdentityProvider):
    def get_user(self, handler):
        return User("anyone")
c.ServerApp.identity_provider_class = Anyone
"""
LAUNCHER = "from jupyter_server.serverapp import main; main()"
LAB = "jupyter lab --ip=0.0.0.0"
OPEN = f"{LAB} --IdentityProvider.token="
PREFIX_AND_TLS = """c.ServerApp.base_url = '/nb/' + 'alice'
c.ServerApp.certfile = 'c.pem'
c.ServerApp.keyfile = 'k.pem'
"""
# By name: the shell to run first, the server's command, and the verdicts.
CASES = {
    "generated token": ("", LAB, PASS),
    "empty token": ("", OPEN, WIDE),
    "open on loopback": ("", "jupyter server --ServerApp.token ''", LOCAL),
    "password that the runtime file hides": ("", f"{OPEN} --PasswordIdentityProvider.hashed_password={HASH}", PASS),
    "provider that admits everyone": (write(CONFIG, ANYONE), LAB, WIDE),
    "empty token file": (": >empty", f"env JUPYTER_TOKEN_FILE=empty {LAB}", WIDE),
    "weak token": ("", f"env JUPYTER_TOKEN=letmein {LAB}", WARN),
    "token in the arguments": ("", f"{LAB} --IdentityProvider.token=9fK2xq7LmZ04pWvb", WARN),
    "prefix and TLS from a file": (f"{CERTIFICATE}; {write(CONFIG, PREFIX_AND_TLS)}", OPEN, WIDE),
    "IPv6 alone": ("", "jupyter server --ip=:: --IdentityProvider.token=", [("fail", "critical", "[::]:8888")]),
    "the name localhost refused": (
        "",
        f"{OPEN} --ServerApp.allow_remote_access=False --ServerApp.local_hostnames=x",
        WIDE,
    ),
    "started by a script": (
        write("serve.py", LAUNCHER),
        "env JUPYTER_RUNTIME_DIR=moved python serve.py --ip=0.0.0.0 --IdentityProvider.token=",
        WIDE,
    ),
    "private socket": ("", "jupyter server --sock=/run/j.sock --IdentityProvider.token=", PASS),
    "shared socket": (
        "",
        "jupyter server --sock=/run/j.sock --sock-mode=0666 --IdentityProvider.token=",
        [("fail", "high", "a Unix socket")],
    ),
    "client certificate": (CERTIFICATE, f"{OPEN} --certfile=c.pem --keyfile=k.pem --client-ca=c.pem", PASS),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name, tmp_path):
    setup, command, expected = CASES[name]
    script = start_jupyter(command, setup)
    assert verdicts(run(f"{script} audit a", tmp_path, "openssl")["a"], RULE) == expected


@pytest.mark.parametrize(("flag", "expected"), [("--NotebookApp.token=", WIDE), ("--ServerApp.token=", PASS)])
def test_notebook_6_is_opened_only_by_its_own_flag(flag, expected, tmp_path):
    script = start_jupyter(f"jupyter notebook --ip=0.0.0.0 {flag}", environment_name="notebook6")
    assert verdicts(run(f"{script} audit a", tmp_path)["a"], RULE) == expected


def test_in_a_container_with_its_own_network_processes_and_home(tmp_path):
    configure = write(CONFIG, "c.ServerApp.base_url = '/inner'")
    inner = f'ip link set lo up; mount -t tmpfs tmpfs $HOME; {configure}; exec "$@"'
    wrapper = f"ip netns exec blue unshare --pid --fork --mount-proc bash -c {shlex.quote(inner)} -"
    script = start_jupyter(OPEN, "ip netns add blue", wrapper=wrapper)
    script += "if listens 8888; then exit 1; fi; audit a"
    [found] = of_rule(run(script, tmp_path)["a"], RULE)
    assert found["status"] == "fail"
    assert found["subject"] == "0.0.0.0:8888 in network namespace blue"
    assert "jupyter-lab (process " in found["observed"]
    assert "of user root" in found["observed"]


def test_one_request_that_leaves_the_idle_clock_and_none_when_a_policy_objects(tmp_path):
    status = "curl -s --noproxy '*' 127.0.0.1:8888/api/status"
    script = f"""
        {start_jupyter(f"{OPEN} --debug")}
        {write("quiet.yaml", "security: {requests: disabled}")}
        audit quiet -p baseline -p quiet.yaml; audit quiet -p quiet.yaml
        gpupolicy facts >/dev/null; gpupolicy audit --only gpu >/dev/null || true
        grep -c ' GET ' jupyter.log >requests || true
        audit asked
        grep -c ' GET ' jupyter.log >>requests
        {status} >status
    """
    found = run(script, tmp_path, "curl")
    assert (tmp_path / "requests").read_text().split() == ["0", "1"]
    assert verdicts(found["asked"], RULE) == WIDE
    [not_asked] = of_rule(found["quiet"], RULE)
    assert not_asked["status"] == "unknown"
    assert "suspected" in not_asked["message"]
    clock = json.loads((tmp_path / "status").read_text())
    assert clock["last_activity"][:19] == clock["started"][:19]


REFERENCE = json.loads((SHARED / "reference/jupyter-cases.json").read_text()) if SHARED.is_dir() else []
SETUPS = {
    "write a self-signed": f"{CERTIFICATE}; mv c.pem $HOME/cert.pem; mv k.pem $HOME/key.pem",
    "hold the requested": "python3 -m http.server 18900 >other.log 2>&1 & up 18900",
}
OVERLAY_ETC = """mkdir /run/upper /run/work
mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work none /etc"""


def with_home(text):
    return text.replace("{HOME}", "/run/home")


def start_reference_case(case):
    """Return lines of shell that write a reference case's files and start its server."""
    setup = [OVERLAY_ETC]
    for path, text in case["files"].items():
        setup.append(write(with_home(path), text))
    for description, line in SETUPS.items():
        if case.get("setup", "").startswith(description):
            setup.append(line)
    variables = [f"{name}={value}" for name, value in case["env"].items()]
    command = shlex.join(with_home(word) for word in ["env", *variables, *case["argv"]])
    environment_name = "notebook6" if case["package"] == "notebook<7" else "servers"
    return start_jupyter(command, "\n".join(setup), environment_name)


def expected_verdict(case):
    """Return the status and the severity that a reference case must get."""
    if case["unauthenticated"] and case["listens"] == "all":
        return "fail", "critical"
    if case["unauthenticated"] and case["listens"] != "unix":
        return "fail", "high"
    if any(".token=" in word and not word.endswith("=") for word in case["argv"]):
        return "warn", ""
    return "pass", ""


@needs_shared
@pytest.mark.exhaustive
@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["id"])
def test_reference_case(case, tmp_path):
    found = verdicts(run(f"{start_reference_case(case)} audit a", tmp_path, "openssl")["a"], RULE)
    expected = expected_verdict(case)
    assert {(status, severity) for status, severity, _ in found} == {expected}
    if expected[0] == "fail":
        assert len(found) == 1
