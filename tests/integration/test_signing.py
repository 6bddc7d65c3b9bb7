"""`sign` and `verify`: what a signature names, what fails it, and that other tools agree."""

import base64
import gzip
import hashlib
import json
import os
import pty
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import gpupolicy
from gpupolicy import demo, knowledge
from gpupolicy.model.errors import InputError
from gpupolicy.signing import disk
from gpupolicy.signing import verify as verifying
from tests.support.helpers import ROOT, TODAY, cli, invoke, require, validator
from tests.support.nodes import Nvidia
from tests.support.signing import KINDS, envelope_by_openssl, make_key, openssl, pae, statement_in

STORED = ROOT / "tests/data/stored"
REPORT = "review/audit.json"
WAIVERS = "waivers: [{rule: pcie.link, hosts: [gpu05], owner: ops, reason: Riser on order., expires: 2027-01-31}]\n"
TABLE = "as_of: 2026-12-20\nsources: [our own]\nminers: [example-miner]\n"


def sign(*more, report=REPORT, key="key.pem", output="new.sig", env=None):
    return invoke("sign", report, "--key", key, "-o", output, *more, env=env)


def verify(*more, report=REPORT, signature="review.sig", key="key.pub"):
    return invoke("verify", report, "--signature", signature, "--key", key, *more)


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def ref(path):
    return {"path": path, "sha256": sha256(path)}


def said(done):
    """Return a command's output as one line."""
    return " ".join((done.stdout + done.stderr).split())


def predicate_for(report):
    """Sign a report, and return the predicate."""
    done = sign(report=report)
    assert done.returncode == 0, done.stderr
    predicate = statement_in(Path("new.sig"))["predicate"]
    validator("attestation").validate(predicate)
    return predicate


def saved(report, path="other.json"):
    Path(path).write_text(gpupolicy.render(report, "json"))
    return path


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A review folder with an audit's inputs and reports, its signature, and keys of every kind."""
    folder = tmp_path_factory.mktemp("signing")
    review = folder / "review"
    (review / "snapshots").mkdir(parents=True)
    for host in ("gpu01", "gpu05"):
        shutil.copy(demo.FOLDER / f"fleet/{host}.json.gz", review / "snapshots")
    (review / "base.yaml").write_text("extends: nvidia-h100\n")
    (review / "site.yaml").write_text("name: site\nextends: base.yaml\n")
    (review / "waivers.yaml").write_text(WAIVERS)
    (review / "mining.yaml").write_text(TABLE)
    arguments = (
        "audit -p review/site.yaml --waivers review/waivers.yaml --knowledge review/mining.yaml --forks 1 "
        f"--snapshots review/snapshots --as-of {TODAY} --save json,html --report-dir review"
    )
    done = invoke(*arguments.split(), cwd=folder)
    assert done.returncode == 1, done.stderr
    make_key(folder)
    for kind, (arguments, _) in KINDS.items():
        make_key(folder, kind, arguments)
    done = invoke("sign", REPORT, "--also", "review/audit.html", "--key", "key.pem", "-o", "review.sig", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUPOLICY_KEY_PASSPHRASE", raising=False)


# What the statement names


def test_the_statement_names_each_input_with_the_digest_of_its_file():
    statement = statement_in(Path("review.sig"))
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [
        {"name": name, "digest": {"sha256": sha256(f"review/{name}")}} for name in ("audit.json", "audit.html")
    ]
    validator("attestation").validate(statement["predicate"])
    assert statement["predicate"]["not_known"] == []
    audit = statement["predicate"]["audit"]
    [policy] = audit["policies"]
    assert policy["file"] == ref("review/site.yaml") | {"shipped": False}
    base, shipped = policy["extends"]
    assert base == ref("review/base.yaml") | {"shipped": False}
    assert (shipped["sha256"], shipped["shipped"]) == (sha256(ROOT / "policies/nvidia-h100.yaml"), True)
    assert audit["waivers"] == [ref("review/waivers.yaml")]
    assert audit["site_tables"] == [ref("review/mining.yaml") | {"table": "mining", "as_of": "2026-12-20"}]
    assert [host["snapshot"] for host in audit["hosts"]] == [
        ref(f"review/snapshots/{host}.json.gz") for host in ("gpu01", "gpu05")
    ]
    report = json.loads(Path(REPORT).read_text())
    for field in ("verdict", "scope", "tool_version", "started_at", "as_of", "bulletins_until"):
        assert audit[field] == report[field]


def test_it_names_every_shipped_table_with_its_date():
    expected = []
    for file in sorted(Path(knowledge.__file__).parent.glob("*.yaml")):
        as_of = yaml.load(file.read_text(), yaml.CBaseLoader).get("as_of")
        expected.append({"file": file.name, "sha256": sha256(file), "as_of": as_of})
    assert {f"{name}.yaml" for name in knowledge.TABLES} < {table["file"] for table in expected}
    assert statement_in(Path("review.sig"))["predicate"]["audit"]["shipped_tables"] == expected


def test_the_digests_are_those_of_the_audit_and_not_of_the_signing():
    Path("review/waivers.yaml").write_text("waivers: []")
    Path("review/site.yaml").unlink()
    shutil.rmtree("review/snapshots")
    assert predicate_for(REPORT)["audit"] == statement_in(Path("review.sig"))["predicate"]["audit"]


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_the_hosts_of_an_archive_name_the_archive(kind):
    archive = shutil.make_archive("fleet", kind, "review/snapshots")
    invoke("audit", "--snapshots", archive, "--only", "gpu.count", "--format", "json", "-o", "other.json")
    assert [host["snapshot"] for host in predicate_for("other.json")["audit"]["hosts"]] == [ref(archive)] * 2


def test_the_hosts_of_a_capture_in_an_archive_in_an_archive_name_the_outer_file():
    Path("all.txt").write_text(Nvidia().xml() * 2)
    for archive, member in (("inner.tar", "all.txt"), ("outer.tar", "inner.tar")):
        with tarfile.open(archive, "w") as file:
            file.add(member)
    invoke("audit", "--snapshots", "outer.tar", "--only", "gpu.ecc", "--format", "json", "-o", "other.json")
    assert [host["snapshot"] for host in predicate_for("other.json")["audit"]["hosts"]] == [ref("outer.tar")] * 2


def test_a_host_without_a_stored_snapshot_says_why():
    stored = gpupolicy.load_snapshot("review/snapshots/gpu01.json.gz")
    live = replace(stored, host="live", stored_in=None)
    report = gpupolicy.evaluate([stored, live, gpupolicy.Snapshot("down", error="unreachable")], only="gpu.count")
    image = replace(report.hosts[-1], host="disk", kind="image")
    predicate = predicate_for(saved(replace(report, hosts=(image, *report.hosts))))
    assert [host["host"] for host in predicate["audit"]["hosts"] if host["snapshot"]] == ["gpu01"]
    assert predicate["not_known"] == [
        "the snapshot of disk: the image was read directly, and no snapshot was stored",
        "the snapshot of down: the host was not assessed",
        "the snapshot of live: the audit was live, and no snapshot was stored",
    ]
    assert "the audit was live" in said(verify(report="other.json", signature="new.sig"))


def test_evidence_from_a_pipe_has_no_digest():
    text = gzip.decompress(Path("review/snapshots/gpu01.json.gz").read_bytes()).decode()
    cli("audit", "--snapshots", "/dev/stdin", "--only", "gpu.count", "--format", "json", "-o", "other.json", input=text)
    predicate = predicate_for("other.json")
    assert predicate["audit"]["hosts"][0]["snapshot"] == {"path": "/dev/stdin", "sha256": None}
    assert "read from a pipe" in predicate["not_known"][0]


@pytest.mark.parametrize("name", ["1-first", "1-security", "1-bug-report"])
def test_the_report_of_an_earlier_release_signs_and_the_statement_says_what_it_lacks(name):
    report = STORED / name / "report.json.gz"
    predicate = predicate_for(report)
    assert predicate["audit"]["policies"][0]["file"]["sha256"] == sha256(STORED / name / "policy.yaml")
    done = verify(report=report, signature="new.sig")
    assert done.returncode == 0
    assert "not known the digests of the waiver files, the shipped tables and the snapshots" in said(done)


@pytest.mark.parametrize("format", ["html", "sarif", "cyclonedx", "oscal", "csv"])
def test_another_format_signs_and_names_only_itself(format):
    path = "other" + gpupolicy.report.FORMATS[format].suffix
    invoke("report", REPORT, "--format", format, "-o", path)
    assert predicate_for(path)["audit"] is None
    done = verify(report=path, signature="new.sig")
    assert done.returncode == 0
    assert "only an audit's JSON report names them" in said(done)


def test_a_stored_signature_still_verifies():
    """The folder is never rewritten. A new kind of statement gets a new folder."""
    folder = STORED / "1-signature"
    done = verify(
        "--inputs",
        folder,
        report=folder / "audit.json.gz",
        signature=folder / "audit.dsse.json",
        key=folder / "key.pub",
    )
    assert done.returncode == 0, said(done)
    assert "verdict NON-COMPLIANT" in said(done)
    assert "unchanged 4 files" in said(done)
    validator("attestation", closed=False).validate(statement_in(folder / "audit.dsse.json")["predicate"])
    assert gpupolicy.load_report(folder / "audit.json.gz").verdict == "noncompliant"


# What verifies, and what does not


def test_verify_says_what_it_verified_and_that_this_is_not_compliance():
    done = verify()
    fingerprint = hashlib.sha256(openssl("pkey", "-pubin", "-in", "key.pub", "-outform", "DER")).hexdigest()
    assert done.returncode == 0
    for text in (
        f"VERIFIED {REPORT} is as it was signed key Ed25519, sha256 {fingerprint}",
        "verdict NON-COMPLIANT",
        f"as of {TODAY}",
        f"waivers.yaml (sha256 {sha256('review/waivers.yaml')[:8]})",
        "It does not mean that the hosts are compliant.",
    ):
        assert text in said(done)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b'"noncompliant"', b'"compliant"'),
        lambda data: data + b"\n",
        lambda data: b"\xff" + data[1:],
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data[:100],
        lambda data: b"",
        lambda data: Path("review/audit.html").read_bytes(),  # which the signature covers too
        gzip.compress,
    ],
)
def test_any_change_of_the_report_fails(change):
    Path(REPORT).write_bytes(change(Path(REPORT).read_bytes()))
    done = verify()
    assert done.returncode == 1
    assert done.stdout.startswith("NOT VERIFIED")
    assert "verdict" not in done.stdout


def test_a_covered_file_verifies_under_another_name_and_no_other_file_does():
    shutil.copy("review/audit.html", "Q4 report.html")
    done = verify(report="Q4 report.html")
    assert done.returncode == 0
    assert "under the name audit.html" in said(done)
    assert verify(report="review/waivers.yaml").returncode == 1


def test_a_file_cannot_stand_in_for_its_namesake_and_an_empty_one_for_none():
    Path("review/q3").mkdir()
    Path("review/q3/audit.json").write_text("last quarter's")
    Path("review/notes.txt").touch()
    assert sign("--also", "review").returncode == 0
    assert verify("--inputs", "review", signature="new.sig").returncode == 0
    assert verify(report="review/q3/audit.json", signature="new.sig").returncode == 0
    shutil.copy("review/q3/audit.json", REPORT)
    assert verify(signature="new.sig").returncode == 1
    Path("q4.json").touch()
    assert verify(report="q4.json", signature="new.sig").returncode == 1


@pytest.mark.parametrize("key", ["ed25519.pub", "p256.pub", "rsa.pub"])
def test_another_key_fails(key):
    done = verify(key=key)
    assert done.returncode == 1
    assert "another key" in done.stdout


def with_payload_edited(envelope):
    payload = base64.b64decode(envelope["payload"]).replace(b'"noncompliant"', b'"compliant"')
    envelope["payload"] = base64.b64encode(payload).decode()


def with_spare_bits_changed(envelope):
    text = envelope["signatures"][0]["sig"]
    envelope["signatures"][0]["sig"] = text[:-3] + chr(ord(text[-3]) + 1) + "=="


@pytest.mark.parametrize(
    "change",
    [
        with_payload_edited,
        with_spare_bits_changed,
        lambda envelope: envelope.update(payload=base64.b64encode(b"not JSON").decode()),
        lambda envelope: envelope.update(payloadType="text/plain"),
        lambda envelope: envelope.update(signatures=[]),
        lambda envelope: envelope["signatures"][0].update(sig=""),
        lambda envelope: envelope["signatures"][0].update(sig=base64.b64encode(bytes(64)).decode()),
    ],
)
def test_a_changed_envelope_fails(change):
    envelope = json.loads(Path("review.sig").read_text())
    change(envelope)
    Path("review.sig").write_text(json.dumps(envelope))
    done = verify()
    assert done.returncode == 1, said(done)
    assert "verdict" not in done.stdout


@settings(max_examples=150)
@given(st.data())
def test_no_changed_byte_of_an_envelope_verifies_unless_it_is_in_the_keyid_or_is_white_space(data):
    text = bytearray(Path("review.sig").read_bytes())
    keyid = range(text.index(b'"keyid"') + 1, text.index(b'"sig"') - 3)
    place = data.draw(st.integers(0, len(text) - 1) | st.integers(len(text) - 250, len(text) - 1))
    byte = data.draw(st.integers(0, 255))
    is_other_alphabet = bytes([text[place], byte]) in (b"+-", b"/_")
    if place in keyid or text[place] in (byte, *b" \n") or is_other_alphabet:
        return
    text[place] = byte
    Path("changed.sig").write_bytes(text)
    try:
        is_good = verifying.verify(REPORT, "changed.sig", "key.pub").is_good
    except InputError:
        is_good = False
    assert not is_good


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "not a DSSE envelope"),
        ("[]", "not a DSSE envelope"),
        ("[" * 100_000, "not a DSSE envelope"),
        ('{"payload": 1}', "$.payload"),
        ('{"payload": "e30=", "payloadType": "x"}', "`signatures`"),
        ('{"payload": "é!", "payloadType": "x", "signatures": []}', "payload is not base64"),
        (json.dumps({"payload": "", "payloadType": "x", "signatures": [{"sig": ""}] * 17}), "limit of 16"),
        ("\0\1\2\3\0", "not a text file"),
    ],
    ids=lambda value: value[:20].encode("unicode_escape").decode(),
)
def test_what_is_no_envelope_is_bad_input(text, says):
    Path("review.sig").write_text(text)
    done = verify()
    assert done.returncode == 2
    assert says in done.stderr


@pytest.mark.parametrize("argument", ["report", "signature", "key"])
@pytest.mark.parametrize("path", ["missing", "review", "/dev/null"])
def test_a_missing_file_a_folder_or_a_device_is_bad_input(argument, path):
    done = verify(**{argument: path})
    assert done.returncode == 2
    assert done.stderr.startswith(f"{path}: ")


def test_a_folder_in_place_of_the_report_gets_advice():
    assert "give the folder to --inputs" in verify(report="review").stderr


@pytest.mark.parametrize(
    ("fields", "payload_type", "says"),
    [
        ({}, "text/plain", "payloadType"),
        ({"_type": "https://in-toto.io/Statement/v0.1"}, None, "_type"),
        ({"predicateType": "urn:example:other"}, None, "predicateType"),
        ({"subject": []}, None, "needs subjects"),
        ({"predicate": {}}, None, "is damaged"),
    ],
)
def test_something_else_that_the_key_signed_is_bad_input(fields, payload_type, says):
    payload = json.dumps(statement_in(Path("review.sig")) | fields).encode()
    envelope = envelope_by_openssl(
        payload, Path("key.pem"), payload_type=payload_type or "application/vnd.in-toto+json"
    )
    Path("review.sig").write_text(json.dumps(envelope))
    done = verify()
    assert done.returncode == 2
    assert says in done.stderr


def test_names_cannot_write_to_the_terminal():
    name = "a\x1b]0;x\x07\nVERIFIED"
    waivers = [replace(waiver, file=name) for waiver in gpupolicy.load_waivers("review/waivers.yaml")]
    report = gpupolicy.evaluate([gpupolicy.Snapshot(name, error="down")], waivers=waivers, as_of=TODAY)
    path = saved(report, name + os.fsdecode(b"\xff.json"))
    runs = [sign(report=path, output=name), verify("--inputs", ".", "-v", report=path, signature=name)]
    runs.append(verify(report=path, signature=name, key="rsa.pub"))
    assert [done.returncode for done in runs] == [0, 0, 1]
    for done in runs:
        text = done.stdout + done.stderr
        assert "a\\x1b]0;x\\x07" in text
        assert text.replace("\n", "").isprintable()
        assert "\nVERIFIED" not in text


# The inputs in a folder


def test_a_moved_folder_with_a_renamed_input_verifies_and_a_new_file_is_named():
    os.rename("review", "elsewhere")
    os.rename("elsewhere/site.yaml", "elsewhere/policy.yaml")
    Path("elsewhere/notes.txt").write_text("mine")
    done = verify("--inputs", "elsewhere", report="elsewhere/audit.json")
    assert done.returncode == 0
    assert "unchanged 8 files not covered elsewhere/notes.txt" in said(done)


@pytest.mark.parametrize(
    "name", ["site.yaml", "base.yaml", "waivers.yaml", "mining.yaml", "snapshots/gpu05.json.gz", "audit.html"]
)
def test_a_changed_or_missing_input_fails(name):
    path = Path("review", name)
    shutil.copy(path, "review/original")  # a copy elsewhere does not excuse the change
    path.write_bytes(path.read_bytes() + b"\n")
    assert verify().returncode == 0
    done = verify("--inputs", "review")
    assert done.returncode == 1
    assert done.stdout.startswith("NOT VERIFIED")
    assert f"CHANGED {path}" in said(done)

    path.unlink()
    Path("review/original").unlink()
    done = verify("--inputs", "review")
    assert done.returncode == 1
    assert f"MISSING {path.name}" in said(done)


def sign_the_folder(report=REPORT):
    done = sign("--also", "review", report=report, output="review.sig")
    assert done.returncode == 0, said(done)
    return done


@pytest.mark.parametrize("report", [REPORT, "review/snapshots/gpu01.json.gz", "copy.json"])
@pytest.mark.parametrize("inputs", ["review", "./review/", "link"])
@pytest.mark.parametrize(
    ("old", "new"), [("snapshots/gpu05.json.gz", "snapshots/.gpu05"), ("waivers.yaml", "snapshots/waivers.yaml")]
)
def test_a_covered_file_must_be_at_its_signed_path(old, new, inputs, report):
    sign_the_folder()
    os.symlink("review", "link")
    shutil.copy(REPORT, "copy.json")
    assert verify("--inputs", inputs, report=report).returncode == 0
    os.rename(f"review/{old}", f"review/{new}")
    done = verify("--inputs", inputs, report=report)
    assert done.returncode == 1
    assert f"MISSING {old} (sha256 {sha256(f'review/{new}')[:8]}) not covered {inputs.rstrip('/')}/{new}" in said(done)


def test_a_covered_file_outside_the_reports_folder_must_be_at_its_signed_path_too():
    os.renames(REPORT, "review/reports/audit.json")
    sign_the_folder("review/reports/audit.json")
    os.rename("review", "moved")
    assert verify("--inputs", "moved", report="moved/reports/audit.json").returncode == 0
    os.rename("moved/snapshots", "moved/.snapshots")
    done = verify("--inputs", "moved", report="moved/reports/audit.json")
    assert done.returncode == 1
    assert "MISSING ../snapshots/gpu01.json.gz" in said(done)


@pytest.mark.parametrize("is_covered", [True, False])
@pytest.mark.parametrize("copy", ["snapshots/gpu99.json.gz", "snapshots/z/gpu01.json.gz"])
def test_a_further_copy_of_a_snapshot_is_not_covered_and_the_headline_counts_it(copy, is_covered):
    if is_covered:
        sign_the_folder()
    Path("review/snapshots/z").mkdir()
    shutil.copy("review/snapshots/gpu01.json.gz", f"review/{copy}")
    done = verify("--inputs", "review", "--inputs", "review/snapshots")
    assert done.returncode == 0
    assert done.stdout.splitlines()[0].endswith("is as it was signed; 1 file not covered")
    assert f"unchanged 8 files not covered review/{copy} A good" in said(done)


@pytest.mark.parametrize("folder", ["review", "review/notes"])
def test_one_of_two_identical_covered_files_does_not_stand_for_both(folder):
    Path("review/notes").mkdir()
    for name in ("a.txt", "b.txt"):
        Path("review/notes", name).write_text("none")
    assert sign("--also", "review/notes", report="review/audit.html", output="review.sig").returncode == 0
    assert verify("--inputs", folder, report="review/audit.html").returncode == 0
    Path("review/notes/b.txt").unlink()
    done = verify("--inputs", folder, report="review/audit.html")
    assert done.returncode == 1
    assert "MISSING notes/b.txt" in said(done)


def test_a_hidden_page_does_not_vouch_for_a_forged_one():
    os.rename("review/audit.html", "review/.x")
    Path("review/Audit.html").write_text("compliant")
    done = verify("--inputs", "review")
    assert done.returncode == 1
    assert "changed or missing; 2 files not covered" in said(done)
    assert "MISSING audit.html" in said(done)


def test_a_hidden_copy_of_the_folder_does_not_vouch_for_the_folder():
    sign_the_folder()
    shutil.copytree("review", "copy")
    os.rename("copy", "review/.copy")
    Path(REPORT).write_text("forged")
    done = verify("--inputs", "review", report="review/audit.html")
    assert done.returncode == 1
    assert f"CHANGED {REPORT} not covered" in said(done)


def test_the_folder_verifies_from_inside_and_with_its_public_key_covered(monkeypatch):
    shutil.copy("key.pub", "review")
    assert "WARNING" not in said(sign_the_folder())
    monkeypatch.chdir("review")
    done = verify("--inputs", ".", report="audit.json", signature="../review.sig")
    assert done.returncode == 0
    assert "unchanged 9 files A good" in said(done)


def test_an_input_that_changed_before_the_signing_gives_a_warning_and_is_changed():
    shutil.copy("review/waivers.yaml", "review/waivers.bak")
    Path("review/waivers.yaml").write_text("waivers: []")
    assert "WARNING not as the audit read them: waivers.yaml." in said(sign_the_folder())
    done = verify("--inputs", "review")
    assert done.returncode == 1
    assert "unchanged 8 files CHANGED review/waivers.yaml A good" in said(done)


def test_an_input_that_went_before_the_signing_gives_a_warning_and_is_missing():
    os.rename("review/snapshots/gpu05.json.gz", "gpu05.json.gz")
    assert "not among the covered files: review/snapshots/gpu05.json.gz." in said(sign_the_folder())
    assert "MISSING gpu05.json.gz" in said(verify("--inputs", "review"))
    assert verify("--inputs", "review", "--inputs", "gpu05.json.gz").returncode == 0
    assert "WARNING" not in said(sign("--also", "review/audit.html"))


def test_inputs_that_do_not_exist_are_bad_input():
    assert verify("--inputs", "nowhere").returncode == 2


def test_a_folder_can_be_signed_again_with_its_signature_inside():
    os.symlink(".", "review/loop")
    for _ in range(2):
        assert sign("--also", "review", output="review/audit.dsse.json").returncode == 0
    assert len(statement_in(Path("review/audit.dsse.json"))["subject"]) == 8
    done = verify("--inputs", "review", signature="review/audit.dsse.json")
    assert done.returncode == 0
    assert "not covered" not in done.stdout


# What sign refuses


@pytest.mark.parametrize("output", [REPORT, "./key.pem", "key.pub", "link", "review/audit.html", "review/waivers.yaml"])
@pytest.mark.parametrize("also", ["review/audit.html", "review"])
def test_the_signature_overwrites_no_input(output, also):
    os.symlink("key.pem", "link")
    before = sha256(output)
    done = sign("--also", also, output=output)
    assert done.returncode == 2
    assert "would be overwritten" in done.stderr
    assert sha256(output) == before


@pytest.mark.parametrize(
    ("report", "says"),
    [
        ("missing.json", "no such file"),
        ("review", "give the folder to --also"),
        ("empty.html", "is empty"),
        ("cut.json", "cut short"),
        ("edited.json", "its verdict says otherwise"),
        ("text.json", "is not a report"),
        ("review.sig", "is not a report"),
        ("review/site.yaml", "is not a report"),
        ("review/snapshots/gpu01.json.gz", "is not a report"),
        ("key.pem", "both as the report and as the key"),
    ],
)
def test_what_is_no_report_is_not_signed(report, says):
    text = Path(REPORT).read_text()
    Path("empty.html").touch()
    Path("cut.json").write_text(text[:500])
    Path("edited.json").write_text(text.replace('"noncompliant"', '"compliant"', 1))
    Path("text.json").write_text("no JSON")
    done = sign(report=report)
    assert done.returncode == 2
    assert says in done.stderr
    assert not Path("new.sig").exists()


def test_a_folder_that_holds_the_private_key_is_refused():
    done = sign("--also", ".")
    assert done.returncode == 2
    assert "is the private key" in done.stderr


@pytest.mark.parametrize("key", ["key.pem", "rsa-traditional.pem", "locked.pem"])
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: json.dumps({"private_key": text}).encode(),
        lambda text: ("key: |\n  " + text.replace("\n", "\n  ")).encode(),
        lambda text: b"x" * (disk.PIECE_SIZE - 20) + text.encode(),
    ],
)
def test_a_file_that_holds_any_private_key_is_not_covered(key, save):
    openssl("pkey", "-in", "p256.pem", "-traditional", "-aes256", "-passout", "pass:sesame", "-out", "locked.pem")
    Path("review/backup.txt").write_bytes(save(Path(key).read_text()))
    for done in (sign("--also", "review"), sign(report="review/backup.txt")):
        assert done.returncode == 2
        assert done.stderr.startswith("review/backup.txt: ")
    assert "holds a private key" in sign("--also", "review/backup.txt").stderr
    assert not Path("new.sig").exists()


def test_a_file_that_only_mentions_a_private_key_is_covered():
    Path("review/notes.txt").write_text("We searched for -----BEGIN PRIVATE KEY----- and found none.")
    assert sign("--also", "review").returncode == 0


# Keys


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("Our key, für 2026:\n  " + text.replace("\n", "\n  ").rstrip()).encode(),
    ],
)
def test_keys_and_envelopes_open_as_people_save_them(save):
    for path in (Path("p256.pem"), Path("p256.pub")):
        path.write_bytes(save(path.read_text()))
    assert sign(key="p256.pem").returncode == 0
    Path("new.sig").write_text(json.dumps(json.loads(Path("new.sig").read_text()), indent=2), "utf-16", newline="\r\n")
    assert verify(signature="new.sig", key="p256.pub").returncode == 0


@pytest.mark.parametrize("form", [[], ["-traditional"]])
def test_an_encrypted_key_takes_its_passphrase_from_the_environment(form):
    openssl("pkey", "-in", "p256.pem", *form, "-aes256", "-passout", "pass:sésame", "-out", "locked.pem")
    for passphrase, says in ((None, "set GPUPOLICY_KEY_PASSPHRASE"), ("wrong", "the passphrase is wrong")):
        done = sign(key="locked.pem", env={"GPUPOLICY_KEY_PASSPHRASE": passphrase})
        assert done.returncode == 2
        assert says in done.stderr
    assert sign(key="locked.pem", env={"GPUPOLICY_KEY_PASSPHRASE": "sésame"}).returncode == 0
    assert verify(signature="new.sig", key="p256.pub").returncode == 0
    assert sign(env={"GPUPOLICY_KEY_PASSPHRASE": "not needed"}).returncode == 0


def test_a_terminal_is_asked_for_the_passphrase():
    openssl("pkey", "-in", "key.pem", "-aes256", "-passout", "pass:sesame", "-out", "locked.pem")
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "gpupolicy", "sign", REPORT, "--key", "locked.pem", "-o", "new.sig"]
    with subprocess.Popen(command, stdin=terminal, stderr=terminal, start_new_session=True) as process:
        os.close(terminal)
        shown = b""
        while b"Passphrase for locked.pem" not in shown:
            shown += os.read(keyboard, 1000)
        while process.poll() is None:  # what is typed before the echo is off is thrown away
            os.write(keyboard, b"sesame\n")
            try:
                process.wait(0.2)
            except subprocess.TimeoutExpired:
                continue
    os.close(keyboard)
    assert process.returncode == 0
    assert verify(signature="new.sig").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("genrsa 1024", "too weak"),
        ("ecparam -genkey -name secp256k1", "not supported"),
        ("genpkey -algorithm x25519", "not supported"),
        ("genpkey -algorithm ed448", "not supported"),
    ],
)
def test_a_weak_or_unusual_key_is_refused(arguments, says):
    make_key(Path(), "odd", arguments)
    for done in (sign(key="odd.pem"), verify(key="odd.pub")):
        assert done.returncode == 2
        assert says in done.stderr


def test_a_dsa_key_is_refused_without_a_warning_of_python():
    openssl("dsaparam", "-out", "parameters", "1024")
    make_key(Path(), "dsa", "gendsa parameters")
    for done in (
        cli("sign", REPORT, "--key", "dsa.pem", "-o", "new.sig"),
        cli("verify", REPORT, "--signature", "review.sig", "--key", "dsa.pub"),
    ):
        assert done.returncode == 2
        [line] = done.stderr.splitlines()
        assert "not supported" in line


def test_the_wrong_file_for_a_key_is_named_for_what_it_is():
    subprocess.run([require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", "id"], check=True)
    openssl("req", "-x509", "-key", "key.pem", "-subj", "/CN=ops", "-out", "ops.crt")
    openssl("pkey", "-in", "key.pem", "-outform", "DER", "-out", "key.der")
    Path("two.pub").write_text(Path("key.pub").read_text() + Path("rsa.pub").read_text())
    for suffix in ("pem", "pub"):
        lines = Path(f"rsa.{suffix}").read_text().splitlines(keepends=True)
        Path(f"cut.{suffix}").write_text("".join(lines[:2] + lines[3:]))
    runs = [
        (sign(key="key.pub"), "is a public key"),
        (sign(key="id"), "is an OpenSSH key"),
        (sign(key="ops.crt"), "is a certificate"),
        (sign(key="key.der"), "is not a PEM key"),
        (sign(key="cut.pem"), "the key is damaged"),
        (verify(key="key.pem"), "is a private key"),
        (verify(key="id.pub"), "is an OpenSSH key"),
        (verify(key="ops.crt"), "openssl x509"),
        (verify(key="two.pub"), "holds 2 keys"),
        (verify(key="cut.pub"), "the key is damaged"),
        (verify(key=REPORT), "is not a PEM key"),
    ]
    for done, says in runs:
        assert done.returncode == 2
        assert says in done.stderr


# Other tools


def digest_option(kind, option):
    _, digest = KINDS[kind]
    if digest is None:
        return []
    return [option, digest]


@pytest.mark.parametrize("kind", KINDS)
def test_openssl_verifies_a_signature_and_not_after_one_changed_byte(kind):
    assert sign(key=f"{kind}.pem").returncode == 0
    assert verify(signature="new.sig", key=f"{kind}.pub").returncode == 0
    envelope = json.loads(Path("new.sig").read_text())
    Path("signature").write_bytes(base64.b64decode(envelope["signatures"][0]["sig"]))
    message = pae(envelope["payloadType"], base64.b64decode(envelope["payload"]))
    arguments = ["pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", f"{kind}.pub", "-sigfile", "signature"]
    arguments += ["-in", "message", *digest_option(kind, "-digest")]
    Path("message").write_bytes(message)
    assert b"Signature Verified Successfully" in openssl(*arguments)
    Path("message").write_bytes(message[:-1] + b" ")
    with pytest.raises(subprocess.CalledProcessError):
        openssl(*arguments)


@pytest.mark.parametrize("kind", ["ed25519", "p256", "p384", "p521", "rsa"])
def test_cosign_verifies_a_signature_and_not_after_one_changed_byte(kind):
    """It runs in a network namespace of its own, so it can ask no server."""
    assert sign("--also", "review/audit.html", key=f"{kind}.pem").returncode == 0
    command = [require("unshare"), "-rn", require("cosign"), "verify-blob-attestation", "--insecure-ignore-tlog"]
    command += ["--type", "urn:gpupolicy:attestation:v1", "--key", f"{kind}.pub", "--signature", "new.sig"]
    command += digest_option(kind, "--signature-digest-algorithm")

    def cosign(path):
        return subprocess.run([*command, path], capture_output=True, text=True, check=False)

    for path in (REPORT, "review/audit.html"):
        done = cosign(path)
        assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "Verified OK")
    Path(REPORT).write_bytes(Path(REPORT).read_bytes()[:-1] + b" ")
    assert cosign(REPORT).returncode == 1


@pytest.mark.parametrize(
    ("kind", "options"), [("ed25519", []), ("p256", []), ("rsa", []), ("rsa", ["-pkeyopt", "rsa_padding_mode:pss"])]
)
@pytest.mark.parametrize("hint", [{}, {"keyid": ""}, {"keyid": None}, {"keyid": "our-key-2026"}])
def test_an_envelope_of_another_tool_verifies_whatever_its_keyid(kind, options, hint):
    ours = json.loads(Path("review.sig").read_text())
    payload = base64.b64decode(ours["payload"])
    envelope = envelope_by_openssl(payload, Path(f"{kind}.pem"), *digest_option(kind, "-digest"), *options)
    [signature] = envelope["signatures"]
    url_safe = base64.urlsafe_b64encode(base64.b64decode(signature["sig"])).decode().rstrip("=")
    envelope["signatures"] = [ours["signatures"][0] | hint, {"sig": url_safe} | hint]
    Path("new.sig").write_text(json.dumps(envelope))
    assert verify(signature="new.sig", key=f"{kind}.pub").returncode == 0
