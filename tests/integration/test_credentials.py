"""security.credentials, on folders and archives."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from gpupolicy import audit
from gpupolicy.collector.source import Source
from tests.support.helpers import TODAY, audited, policy, require, worst
from tests.support.images import forms, image
from tests.support.nodes import Machine
from tests.support.servers import need_root

RULE = "security.credentials"
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nabc"
SECRETS = {
    "/root/.ssh/deploy": KEY,
    "/home/ana/.ssh/id_rsa": "-----BEGIN RSA PRIVATE KEY-----",
    "/etc/skel/.cache/huggingface/token": "hf_x",
    "/data/hf/token": "hf_x",
    "/var/lib/runner/.docker/config.json": '{"auths": {"r": {"auth": "eDp5"}}}',
    "/root/.netrc": "machine a\r\n  login b\r\n  password c",
    "/root/.config/enroot/.credentials": "machine r login $oauthtoken password abc",
    "/root/.git-credentials": "https://a:b@git.example",
    "/root/.npmrc": "//r.example/:_authToken=abc",
    "/etc/pip.conf": "[global]\nindex-url = https://a:b@index.example/simple",
    "/root/.aws/credentials": "\ufeffaws_secret_access_key = abc",
    "/root/.aws/sso/cache/1.json": '{"accessToken": "abc"}',
    "/root/.config/gcloud/credentials.db": b'SQLite format 3\0\xff{\n  "refresh_token": "abc"}',
    "/root/.kube/config": "users:\n- name: a\n  user:\n    token: abc",
    "/etc/kubernetes/admin.conf": '{"users": [{"user": {"client-key-data": "abc"}}]}',
    "/root/.ngc/config": "[CURRENT]\napikey = abc",
    "/etc/environment": 'HF_HOME="/data/hf"\nWANDB_API_KEY="abc"',
    "/etc/systemd/system/a.service": 'Environment="A=1" "JUPYTER_TOKEN=abc"',
    "/root/.ssh/keys/old": KEY,
    "/etc/ssh/ssh_host_ed25519_key": KEY,
    "/var/lib/dbus/machine-id": "0123456789abcdef" * 2,
    "/var/lib/systemd/random-seed": bytes(range(32)),
    "/root/.bash_history": "ls\n" * 2_000_000,
    "/var/lib/cloud/instances/i-1/user-data.txt": "#cloud-config",
}
HARMLESS = {
    "/root/.ssh/id_rsa.pub": "ssh-rsa AAAAB3Nz",
    "/root/.ssh/authorized_keys": "# ssh-rsa AAAAB3Nz",
    "/root/.cache/huggingface/token": b"",
    "/root/.docker/config.json": '{"auths": {"r": {}}, "credsStore": "pass"}',
    "/root/.netrc": "# password abc",
    "/root/.config/enroot/.credentials": "machine r login $oauthtoken password $NGC_KEY",
    "/root/.npmrc": '//r.example/:_authToken="${TOKEN}"\n; _auth=abc',
    "/etc/pip.conf": "[global]\nindex-url = https://__token__@index.example/simple",
    "/root/.aws/config": "[default]\nregion = x",
    "/root/.config/gcloud/credentials.db": b"SQLite format 3\0CREATE TABLE credentials",
    "/root/.kube/config": "users:\n- user:\n    tokenFile: /run/t\n    token: ''\n    exec: {args: [get-token]}",
    "/root/.ngc/config": "[CURRENT]\napikey = no-apikey",
    "/root/.bashrc": 'export HF_TOKEN="$(cat /run/token)"',
    "/etc/ssh/ssh_host_ed25519_key.pub": "ssh-ed25519 AAAAC3Nz",
    "/etc/machine-id": "uninitialized",
    "/var/lib/cloud/instances/i-1/user-data.txt": b"",
}


def findings(files, folder, form="folder", text="version: 1", change=lambda root: None):
    """Return the rule's results for an image with these files. `change` edits the folder before it is packed."""
    node = Machine()
    node.put({"/etc/passwd": node.files["/etc/passwd"] + "\nrunner:x:900:900::/var/lib/runner:/bin/false", **files})
    node.links |= {"/root/.python_history": "/dev/null", "/root/.zsh_history": "/nowhere"}
    source = Source(image=str(image(node, folder, form, change)))
    return audit.evaluate(source, [policy(text)], only=[RULE], as_of=TODAY).hosts[0].results


@forms
def test_each_secret_fails_by_its_path(tmp_path, form):
    found = findings(SECRETS, tmp_path, form)
    assert sorted((result.subject, result.status) for result in found) == [(path, "fail") for path in sorted(SECRETS)]
    assert found[0].observed == f"{found[0].subject}, owner root, mode 0660"


@forms
def test_settings_without_a_secret_pass(tmp_path, form):
    assert [result.status for result in findings(HARMLESS, tmp_path, form)] == ["pass"]


def test_a_running_node_is_skipped():
    assert worst(audited(Machine()), RULE).reason == "needs_image"


@forms
def test_a_link_is_followed_inside_the_image_alone(tmp_path, form):
    (tmp_path / "outside").write_text("machine a password b")

    def link(root):
        (root / "root/.netrc").symlink_to(tmp_path / "outside")
        (root / "root/.git-credentials").symlink_to("/srv/git")

    found = findings({"/srv/git": "https://a:b@c"}, tmp_path, form, change=link)
    assert [(result.subject, result.status) for result in found] == [("/root/.git-credentials", "fail")]


def test_a_home_that_may_not_be_read_is_unknown():
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        findings({"/root/.netrc": "password a"}, Path(folder))  # which also imports all that it needs
        subprocess.run(f"chmod -R a+rX {folder}; chmod 700 {folder}/root/root", shell=True, check=True)
        rules = [policy()]
        os.seteuid(65534)
        try:
            found = audit.evaluate(Source(image=f"{folder}/root"), rules, only=[RULE]).hosts[0].results
        finally:
            os.seteuid(0)
    assert {result.status for result in found} == {"unknown"}
    assert {result.reason for result in found} == {"denied"}
    assert {result.evidence[0].source for result in found} == {"/root"}


class AuthorisedKeys:
    """Two real keys in root's authorized_keys, of which the second has options in front of it."""

    def __init__(self, folder):
        self.folder = folder
        self.fingerprints = []
        lines = []
        for kind in ("ed25519", "ecdsa"):
            subprocess.run([require("ssh-keygen"), "-q", "-t", kind, "-N", "", "-f", folder / kind], check=True)
            lines.append((folder / f"{kind}.pub").read_text())
            listing = subprocess.check_output(["ssh-keygen", "-lf", folder / kind], text=True)
            self.fingerprints.append(listing.split()[1])
        self.files = {"/root/.ssh/authorized_keys": f'{lines[0]}no-pty,from="10.*" {lines[1]}'}

    def results(self, allowed):
        text = f"security: {{allow_ssh_keys: {json.dumps(allowed)}}}"
        return findings(self.files, self.folder / "image", text=text)


def test_without_a_list_of_allowed_keys_each_key_warns_by_its_real_fingerprint(tmp_path):
    keys = AuthorisedKeys(tmp_path)
    for result, fingerprint in zip(keys.results(None), keys.fingerprints, strict=True):
        assert result.status == "warn"
        assert fingerprint in result.message


def test_a_key_that_is_not_allowed_fails(tmp_path):
    keys = AuthorisedKeys(tmp_path)
    allowed, other = keys.fingerprints
    [result] = keys.results([allowed])
    assert result.status == "fail"
    assert other in result.message


def test_allowed_keys_pass(tmp_path):
    keys = AuthorisedKeys(tmp_path)
    [result] = keys.results(keys.fingerprints)
    assert result.status == "pass"


SYSTEM = "/etc/jupyter/jupyter_server_config"
HOME = "/home/ana/.jupyter/jupyter_server_config"
EMPTY = "c.ServerApp.token = ''"
PASSWORD = '{"IdentityProvider": {"hashed_password": "argon2:x"}}'
UNIT = "/etc/systemd/system/lab.service"
CONFIGURATIONS = {
    "empty token": ({f"{SYSTEM}.py": f"c = get_config()\n{EMPTY}"}, "fail"),
    "in JSON": ({f"{HOME}.json": '{"IdentityProvider": {"token": ""}}'}, "fail"),
    "by subscript": ({f"{HOME}.py": 'get_config()["NotebookApp"]["token"] = u""'}, "fail"),
    "in an environment": ({"/opt/conda/etc/jupyter/jupyter_lab_config.py": EMPTY}, "fail"),
    "an empty password too": ({f"{SYSTEM}.py": "c.ServerApp.token = c.ServerApp.password = ''"}, "fail"),
    "only one user has a password": ({f"{SYSTEM}.py": EMPTY, f"{HOME}.json": PASSWORD}, "fail"),
    "a unit's arguments": ({UNIT: "ExecStart=/bin/sh -c 'exec jupyter lab \\\n --ServerApp.token=\"\"'"}, "fail"),
    "a packaged unit": (
        {"/usr/lib/systemd/system/n.service": "ExecStart=python3 -m notebook --NotebookApp.token=''; exit"},
        "fail",
    ),
    "a unit's variable": ({UNIT: "Environment='OPTS=--ServerApp.token='\nExecStart=jupyter lab $OPTS"}, "fail"),
    "a unit's script": (
        {UNIT: "Description=Jupyter\nExecStart=/srv/go.sh", "/srv/go.sh": 'jupyter lab --LabApp.token ""'},
        "fail",
    ),
    "a unit's own file": ({UNIT: "ExecStart=jupyter lab --config=/etc/lab.py", "/etc/lab.py": EMPTY}, "fail"),
    "a project's environment": ({"/home/ana/project/.venv/etc/jupyter/jupyter_server_config.py": EMPTY}, "fail"),
    "a moved folder": (
        {"/etc/environment": "JUPYTER_CONFIG_DIR=/srv/j", "/srv/j/jupyter_lab_config.py": EMPTY},
        "fail",
    ),
    "a password under a key that is ignored": ({f"{SYSTEM}.py": f"{EMPTY}\nc.ServerApp.hashed_password = 'x'"}, "fail"),
    "through another name": ({f"{SYSTEM}.py": "s = c.ServerApp; s.token = ''"}, "unknown"),
    "another file": ({f"{SYSTEM}.py": "load_subconfig('more.py')"}, "unknown"),
    "a baked token": ({f"{SYSTEM}.py": "c.ServerApp.token = 'abc'"}, "fail"),
    "a password beside it": ({f"{HOME}.py": EMPTY, f"{HOME}.json": PASSWORD}, "pass"),
    "a password for all": ({f"{HOME}.py": EMPTY, f"{SYSTEM}.json": PASSWORD}, "pass"),
    "a unit whose user has a password": (
        {UNIT: "ExecStart=jupyter lab --ServerApp.token=", "/root/.jupyter/jupyter_server_config.json": PASSWORD},
        "pass",
    ),
    "comments and text": ({f"{SYSTEM}.py": f'# {EMPTY}\n"""\n{EMPTY}\n"""'}, "pass"),
    "a folder that is not applied": ({f"{SYSTEM}.d/a.json": '{"IdentityProvider": {"token": ""}}'}, "pass"),
    "a password that notebook 6 does not read": (
        {"/etc/jupyter/jupyter_notebook_config.py": "c.NotebookApp.token = ''", f"{SYSTEM}.json": PASSWORD},
        "warn",
    ),
    "its own provider": ({f"{SYSTEM}.py": "c.ServerApp.identity_provider_class = Anyone"}, "warn"),
    "computed": ({f"{SYSTEM}.py": "c.ServerApp.token = open('ran', 'w').name[:0]"}, "unknown"),
    "conditional": ({f"{SYSTEM}.py": f"if x:\n    {EMPTY}"}, "unknown"),
    "by update": ({f"{SYSTEM}.py": "c.ServerApp.update(token='')"}, "unknown"),
    "not Python": ({f"{SYSTEM}.py": f"{EMPTY}("}, "unknown"),
}


@forms
@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_jupyter_configuration(tmp_path, monkeypatch, form, name):
    monkeypatch.chdir(tmp_path)
    files, status = CONFIGURATIONS[name]
    assert [result.status for result in findings(files, tmp_path, form)] == [status]
    assert not (tmp_path / "ran").exists()
