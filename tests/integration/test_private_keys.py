"""The private keys that security.credentials finds in an image, and what the seal role decides about them.

openssl makes the keys when the tests run. tests/system/test_seal.py has keys that DKMS and other packages made.
"""

import base64
import json
import re
import subprocess
from dataclasses import replace

import pytest
import yaml

import gpupolicy
from gpupolicy.collector.transports.image.file_system import FolderImage
from gpupolicy.knowledge import site_tables, using
from gpupolicy.knowledge.exposure import credential_kinds, keyed
from gpupolicy.probe import credentials
from roles.gpupolicy.module_utils.gpupolicy_node import private_keys
from roles.gpupolicy.module_utils.gpupolicy_node.kernel import secure_boot
from roles.gpupolicy.module_utils.gpupolicy_node.system import StopError
from tests.support.helpers import TODAY, invoke, policy, require
from tests.support.images import forms, image
from tests.support.nodes import Machine
from tools import role_private_keys

RULE = "security.credentials"
ROLE_VARIABLES = yaml.safe_load(role_private_keys.VARIABLES.read_text())
MAKE_KEYS = """
    openssl req -new -x509 -nodes -subj /CN=test -newkey rsa:2048 -keyout rsa.pem -out certificate.pem
    openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-521 -out ec.pem
    openssl genpkey -algorithm ed25519 -out ed25519.pem
    for name in rsa ec ed25519; do
        openssl pkcs8 -topk8 -nocrypt -in $name.pem -outform DER -out $name-pkcs8.der
        openssl pkcs8 -topk8 -passout pass:x -in $name.pem -outform DER -out $name-password.der
        openssl pkey -in $name.pem -pubout -outform DER -out public-$name.der
    done
    openssl rsa -in rsa.pem -traditional -outform DER -out rsa-pkcs1.der
    openssl rsa -in rsa.pem -traditional -aes128 -passout pass:x -out rsa-password.pem
    openssl ec -in ec.pem -outform DER -out ec-sec1.der
    openssl pkcs12 -export -in certificate.pem -inkey rsa.pem -passout pass:x -out bundle.p12
    cat certificate.pem rsa.pem >both.pem

    openssl x509 -in certificate.pem -outform DER -out certificate.der
    openssl rsa -in rsa.pem -RSAPublicKey_out -outform DER -out public-pkcs1.der
    openssl pkey -in rsa.pem -pubout -out public.pem
    openssl req -new -subj /CN=test -key rsa.pem -outform DER -out public-request.der
    openssl pkcs12 -export -nokeys -in certificate.pem -passout pass:x -out certificate.p12
    openssl genpkey -genparam -algorithm DH -pkeyopt group:ffdhe2048 -out public-parameters.pem
    openssl dhparam -in public-parameters.pem -outform DER -out public-parameters.der
"""
WIREGUARD_KEY = base64.b64encode(bytes(range(32))).decode()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """What openssl made, by the file's name. The names of files without a key start with public or certificate."""
    require("openssl")
    folder = tmp_path_factory.mktemp("keys")
    subprocess.run(["sh", "-ec", MAKE_KEYS], cwd=folder, check=True, capture_output=True)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def keys(made):
    """The content and the kind of one or more files of each kind, by their paths."""
    pem = made["rsa.pem"]
    der = made["rsa-pkcs8.der"]
    return {
        "/var/lib/dkms/mok.key": (pem, "dkms-key"),
        "/var/lib/shim-signed/mok/MOK.priv": (pem, "dkms-key"),
        "/etc/pki/akmods/private/builder_1.priv": (der, "akmods-key"),
        "/usr/share/nvidia/nvidia-modsign-key-1A2B3C4D.key": (pem, "nvidia-installer-key"),
        "/usr/src/linux-6.12/certs/signing_key.pem": (made["both.pem"], "kernel-build-key"),
        "/var/lib/sbctl/keys/db/db.key": (pem, "secure-boot-key"),
        "/etc/kernel/secure-boot-private-key.pem": (pem, "secure-boot-key"),
        "/root/MOK.priv": (der, "module-signing-key"),
        "/home/ana/.signing/MOK.priv": (pem, "module-signing-key"),
        "/etc/ssl/private/ssl-cert-snakeoil.key": (pem, "snakeoil-key"),
        "/etc/pki/tls/private/postfix.key": (pem, "package-tls-key"),
        "/etc/ssl/private/.old": (pem, "tls-key"),
        "/etc/pki/tls/private/node.p12": (made["bundle.p12"], "tls-key"),
        "/etc/pki/entitlement/123-key.pem": (pem, "agent-key"),
        "/etc/dropbear/dropbear_ed25519_host_key": (b"\0\0\0\x0bssh-ed25519", "dropbear-host-key"),
        "/etc/munge/munge.key": (bytes(range(128)), "munge-key"),
        "/etc/slurm/slurm.key": (bytes(range(128)), "slurm-key"),
        "/etc/krb5.keytab": (b"\x05\x02\0\0\0\x40", "kerberos-keytab"),
        "/etc/wireguard/wg0.conf": (f"[Interface]\nPrivateKey = {WIREGUARD_KEY}".encode(), "wireguard-key"),
        "/root/.gnupg/private-keys-v1.d/A.key": (b"Key: (private-key (ecc", "gnupg-key"),
        "/root/.gnupg/private-keys-v1.d/B.key": (b"(21:protected-private-key(3:rsa", "gnupg-key"),
        "/root/.gnupg/secring.gpg": (b"\x95\x01", "gnupg-keyring"),
        "/tmp/build.key": (pem, "stray-key"),
    }


@pytest.fixture(scope="module")
def harmless(made):
    """Files that look like keys by their place or their content, and that must raise no alarm."""
    return {
        "/var/lib/dkms/mok.pub": made["certificate.der"],
        "/var/lib/shim-signed/mok/MOK.der": made["certificate.der"],
        "/root/MOK.pem": made["certificate.pem"],
        "/etc/ssl/private/dhparam.pem": made["public-parameters.pem"],
        "/etc/kernel/secure-boot-certificate.pem": made["certificate.pem"],
        "/usr/lib/python3.11/test/certdata/keycert.pem": made["both.pem"],
        "/usr/share/doc/openvpn/examples/sample-keys/server.key": made["rsa.pem"],
        "/etc/pki/rhui/content-rhel9.key": made["rsa.pem"],
        "/etc/dkms/framework.conf": b'# mok_signing_key=/etc/a.key\nmok_signing_key="pkcs11:id=%01;pin-value=1"\n',
        "/etc/a.key": made["rsa.pem"],
        "/etc/krb5.keytab": b"\x05\x02",
        "/etc/wireguard/wg0.conf": f"[Peer]\nPublicKey = {WIREGUARD_KEY}".encode(),
        "/etc/wireguard/publickey": WIREGUARD_KEY.encode(),
        "/root/.gnupg/private-keys-v1.d/A.key": b"(20:shadowed-private-key(3:rsa",
        "/root/.gnupg/secring.gpg": b"",
    }


def contents(keys):
    return {path: content for path, (content, _) in keys.items()}


def snapshot_of(files, folder, form="folder", change=lambda root: None, options=()):
    """Return the snapshot of an image with these files, after it was stored and loaded again."""
    node = Machine()
    node.put(files)
    invoke("collect", "--image", image(node, folder, form, change), "-o", folder / "snapshots", *options)
    [path] = (folder / "snapshots").glob("*.json.gz")
    return gpupolicy.load_snapshot(path)


def results_of(snapshot):
    return gpupolicy.evaluate([snapshot], [policy()], only=[RULE], as_of=TODAY).hosts[0].results


def statuses(snapshot):
    return [(result.subject, result.status) for result in results_of(snapshot)]


@forms
def test_each_key_is_reported_once_as_its_kind_and_none_is_stored(tmp_path, form, keys, made):
    snapshot = snapshot_of(contents(keys), tmp_path, form)
    results = results_of(snapshot)

    expected = [(path, f"the image contains {credential_kinds()[kind]['title']}") for path, (_, kind) in keys.items()]
    assert sorted((result.subject, result.message) for result in results) == sorted(expected)
    assert {kind for _, kind in keys.values()} == {kind["name"] for kind in ROLE_VARIABLES["__seal_key_kinds"]}
    warnings = {keys[result.subject][1] for result in results if result.status != "fail"}
    assert warnings == {"snakeoil-key", "package-tls-key", "munge-key"}
    stored = json.dumps(snapshot.to_json())
    for secret in (*made["rsa.pem"].decode().splitlines(), WIREGUARD_KEY):
        assert secret not in stored


@forms
def test_certificates_and_the_keys_that_packages_ship_pass(tmp_path, form, harmless):
    assert statuses(snapshot_of(harmless, tmp_path, form)) == [(None, "pass")]


def test_a_key_is_told_from_what_is_public_in_each_encoding(tmp_path, made):
    snapshot = snapshot_of({f"/etc/ssl/private/{name}": content for name, content in made.items()}, tmp_path)
    found = {result.subject.rpartition("/")[2] for result in results_of(snapshot)}
    assert found == {name for name in made if not name.startswith(("public", "certificate"))}


@pytest.mark.parametrize(
    ("settings", "line", "expected"),
    [
        ("/etc/dkms/framework.conf", "mok_signing_key=/etc/keys/6.12 # ours", ("/etc/keys/6.12", "fail")),
        ("/etc/dkms/framework.conf.d/a.conf", 'mok_signing_key="/etc/keys/${kernelver}"', ("/etc/keys/6.12", "fail")),
        ("/etc/dkms/framework.conf", 'mok_signing_key="$folder/6.12"', (None, "unknown")),
        ("/etc/dkms/framework.conf", "mok_signing_key=/run/secrets/key", (None, "pass")),
        ("/etc/slurm/slurm.conf", "AuthAltParameters=jwt_key=/etc/keys/6.12,jwks=/a", ("/etc/keys/6.12", "fail")),
    ],
)
def test_a_key_is_found_where_a_setting_moves_it(tmp_path, made, settings, line, expected):
    assert statuses(snapshot_of({settings: line, "/etc/keys/6.12": made["rsa.pem"]}, tmp_path)) == [expected]


def test_a_waiver_accepts_one_key(tmp_path, keys):
    snapshot_of({path: keys[path][0] for path in ("/etc/slurm/slurm.key", "/root/MOK.priv")}, tmp_path)
    waiver = {"rule": RULE, "hosts": "*", "subject": "/etc/slurm/*", "owner": "ops", "reason": "Netboot only."}
    (tmp_path / "waivers.yaml").write_text(json.dumps({"waivers": [waiver | {"expires": "2099-01-01"}]}))
    options = ("--only", RULE, "--waivers", tmp_path / "waivers.yaml", "--format", "json")
    results = json.loads(invoke("audit", "--snapshots", tmp_path / "snapshots", *options).stdout)["hosts"][0]["results"]
    by_path = {result["subject"]: result for result in results}
    assert by_path["/etc/slurm/slurm.key"]["status"] == "waived"
    assert by_path["/root/MOK.priv"]["status"] == "fail"
    assert "unless gpupolicy_seal_remove_keys has module-signing-key" in by_path["/root/MOK.priv"]["fix"]


def site_table(folder, **kind):
    """Write a site's credential table with one kind, and return its path."""
    path = folder / "credentials.yaml"
    path.write_text(json.dumps({"as_of": "2026-01-01", "kinds": [{"title": "ours", "severity": "high", **kind}]}))
    return str(path)


def test_an_older_snapshot_skips_newer_shipped_kinds_but_not_a_sites(tmp_path):
    snapshot = snapshot_of({}, tmp_path)
    older_kinds = [kind["key"] for kind in keyed("credentials") if "since" not in kind]
    snapshot.evidence["extract"]["credentials"]["kinds"] = older_kinds
    older = replace(snapshot, revision=2)

    [result] = results_of(older)
    assert result.status == "pass"
    assert "newer than the snapshot were skipped" in result.message
    assert statuses(snapshot) == [(None, "unknown")]
    with using(site_tables.load([site_table(tmp_path, name="ours", paths=["/opt/*"], since=3)])):
        assert statuses(older) == [(None, "unknown")]


def test_a_sites_kind_still_fails_if_a_shipped_kind_of_its_name_only_warns(tmp_path, made):
    table = site_table(tmp_path, name="munge-key", paths=["/etc/munge/*"], format="private-key")
    snapshot = snapshot_of({"/etc/munge/munge.key": made["rsa.pem"]}, tmp_path, options=("--knowledge", table))
    with using(site_tables.load([table])):
        assert statuses(snapshot) == [("/etc/munge/munge.key", "fail")]


class Sealing:
    """The role's search and decisions, on files below a folder in place of /."""

    def __init__(self, root, monkeypatch, files):
        self.root = root
        for path, content in files.items():
            self.path(path).parent.mkdir(parents=True, exist_ok=True)
            self.path(path).write_bytes(content)
        real_glob = private_keys._glob
        monkeypatch.setattr(private_keys, "_glob", lambda pattern: real_glob(f"{root}{pattern}"))
        monkeypatch.setattr(private_keys, "_homes", lambda: ["/root", "/home/ana"])

    def path(self, path):
        return self.root / path.lstrip("/")

    def found(self):
        return private_keys.find(ROLE_VARIABLES["__seal_key_kinds"], ROLE_VARIABLES["__seal_key_formats"])

    def decision(self, remove=(), keep=(), is_enrolled=False):
        [key] = self.found()
        return private_keys.decide(key, private_keys.Choices(remove, keep, is_enrolled))


def test_the_role_and_the_audit_find_the_same_keys(tmp_path, monkeypatch, keys, harmless, made):
    moved = {"/etc/dkms/framework.conf.d/a.conf": b"mok_signing_key=/srv/$kernelver", "/srv/6.12": made["ec.pem"]}
    sealing = Sealing(tmp_path, monkeypatch, harmless | contents(keys) | moved)

    of_the_role = {(key.paths[0].removeprefix(str(tmp_path)), key.kind["name"]) for key in sealing.found()}
    search = credentials.collect(FolderImage(str(tmp_path), tmp_path, 10), keyed("credentials"))
    assert of_the_role == {(file["path"], file["kind"]) for file in search["found"]}
    assert len(of_the_role) == len(keys) + 1


@pytest.mark.parametrize(
    ("path", "choices", "is_removed", "note"),
    [
        ("/var/lib/dkms/mok.key", {}, True, "must then enrol"),
        ("/var/lib/dkms/mok.key", {"is_enrolled": True}, False, "Secure Boot would reject.*add dkms-key"),
        ("/var/lib/dkms/mok.key", {"is_enrolled": True, "remove": ["dkms-key"]}, True, "remove_keys names it"),
        ("/var/lib/dkms/mok.key", {"keep": ["/*/mok.key"], "remove": ["dkms-key"]}, False, "keep_keys names it"),
        ("/root/MOK.priv", {}, False, "The site put it there"),
        ("/root/MOK.priv", {"remove": ["/*/root/*"]}, True, "remove_keys names it"),
        ("/etc/munge/munge.key", {"remove": ["dkms-key"]}, False, "need the same key"),
    ],
)
def test_what_the_role_decides(tmp_path, monkeypatch, made, path, choices, is_removed, note):
    must_go, said = Sealing(tmp_path, monkeypatch, {path: made["rsa.pem"]}).decision(**choices)
    assert must_go == is_removed
    assert re.search(note, said)


def test_the_role_keeps_a_key_that_nothing_could_make_again(tmp_path):
    kind = credential_kinds()["snakeoil-key"]
    kind = kind | {"seal": kind["seal"] | {"needs": str(tmp_path / "make-ssl-cert")}}
    key = private_keys.Key(kind, [str(tmp_path / "key")])
    choices = private_keys.Choices([], [], False)
    assert private_keys.decide(key, choices)[0] is False
    (tmp_path / "make-ssl-cert").touch()
    assert private_keys.decide(key, choices)[0] is True


def test_the_role_does_not_hide_a_key_by_removing_only_a_link(tmp_path, monkeypatch, made):
    sealing = Sealing(tmp_path, monkeypatch, {"/srv/key": made["rsa.pem"], "/var/lib/dkms/mok.pub": b""})
    sealing.path("/var/lib/dkms/mok.key").symlink_to("../../../srv/key")
    must_go, said = sealing.decision(remove=["dkms-key"])
    assert not must_go
    assert f"a link to {tmp_path}/srv/key" in said


def test_the_role_removes_a_key_with_its_links(tmp_path, monkeypatch, made):
    sealing = Sealing(tmp_path, monkeypatch, {"/etc/pki/akmods/private/builder.priv": made["rsa.pem"]})
    sealing.path("/etc/pki/akmods/private/private_key.priv").symlink_to("builder.priv")
    [key] = sealing.found()
    private_keys.remove(key)
    assert list(sealing.path("/etc/pki/akmods/private").iterdir()) == []


def test_the_role_refuses_a_mistyped_kind():
    with pytest.raises(StopError, match=r"dkms is neither a whole path nor a kind .* are dkms-key, "):
        private_keys.check_choices(private_keys.Choices([], ["dkms"], False), ROLE_VARIABLES["__seal_key_kinds"])


def test_an_enrolled_certificate_is_not_trusted_once_its_key_is_gone(tmp_path, monkeypatch):
    """DKMS would replace both, and Secure Boot would reject what it builds."""
    monkeypatch.setattr(secure_boot, "KEYS", [tmp_path / "mok.key"])
    monkeypatch.setattr(secure_boot, "read_bytes", lambda path: b"\6\0\0\0\1")  # Secure Boot, and each certificate
    monkeypatch.setattr(secure_boot, "read_text", lambda path: "")
    assert secure_boot.rejects_dkms()
    (tmp_path / "mok.key").touch()
    assert not secure_boot.rejects_dkms()


def test_the_roles_know_where_the_table_has_dkmss_key():
    assert list(secure_boot.KEYS) == credential_kinds()["dkms-key"]["paths"]
