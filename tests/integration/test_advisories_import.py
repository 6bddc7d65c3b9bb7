"""`gpupolicy advisories import`, from the files to an audit."""

import hashlib
import json
import random
import shutil
import socket
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

import gpupolicy
from gpupolicy.csaf import download, importer, sources, table_file
from gpupolicy.knowledge import shipped
from gpupolicy.model.errors import InputError
from tests.support import csaf
from tests.support.helpers import TODAY, audited, invoke, worst
from tests.support.nodes import Nvidia

TABLE = "nvidia-advisories.yaml"
SHIPPED = shipped("advisories_nvidia")
BULLETIN = "repository/2026/9001/9001.json"


@pytest.fixture(autouse=True)
def _repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in csaf.sample_repository().items():
        path = tmp_path / "repository" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def save(name, content):
    with open(name, "w") as file:
        json.dump(content, file)
    return name


def run(*arguments, code=0, output=TABLE):
    done = invoke("advisories", "import", *arguments, "-o", output)
    assert done.returncode == code, done.stderr
    return done


def table_of(*arguments, code=0):
    return yaml.load(run(*arguments, code=code, output="-").stdout, yaml.BaseLoader)


def rows_of(table):
    [bulletin] = table["bulletins"]
    return bulletin["rows"]


def whole_copy():
    """Add a file for each shipped bulletin."""
    for entry in SHIPPED["bulletins"]:
        number = entry["id"].removeprefix("NVIDIA ")
        save(f"repository/{number}.json", csaf.driver_bulletin(number=number, day=entry["published"]))


def test_a_folder_becomes_a_table_that_fails_a_host(tmp_path):
    done = run("repository")
    assert "NVIDIA 9001, vgpu_guest R580: the fixed version 508.200.01 is not in R580" in done.stderr
    assert "bulletins 1, CVEs 2, unread rows 1" in done.stderr
    assert "bulletins of other products 1, JSON files that are not CSAF 1, files not read 0" in done.stderr
    text = (tmp_path / TABLE).read_text()
    assert "repository" not in text
    assert "made-up" not in text
    with gpupolicy.site_tables(TABLE):
        result = worst(audited(Nvidia()), "security.advisories")
    assert result.status == "fail"
    assert [(cve.id, cve.score, cve.fixed) for cve in result.cves] == [
        ("CVE-2026-90001", 7.8, "580.200.01"),
        ("CVE-2026-90002", 5.5, "580.200.01"),
    ]


def test_a_table_with_no_covered_bulletin_changes_no_verdict():
    before = worst(audited(Nvidia()), "security.advisories")
    run("repository/2026/9002")
    with gpupolicy.site_tables(TABLE):
        assert worst(audited(Nvidia()), "security.advisories") == before


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
def test_an_archive_gives_the_same_table_as_its_folder(kind):
    assert table_of(shutil.make_archive("copy", kind, ".", "repository")) == table_of("repository")


def test_the_order_of_the_input_and_repeated_files_do_not_count():
    later = save("later.json", csaf.driver_bulletin(number="8999", day="2026-12-01"))
    text = run("repository", later, output="-").stdout
    assert run(later, BULLETIN, "repository", output="-").stdout == text
    assert text.index("NVIDIA 9001") < text.index("NVIDIA 8999")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_is_read(tmp_path, encoding):
    (tmp_path / "saved.json").write_text((tmp_path / BULLETIN).read_text(), encoding, newline="\r\n")
    assert table_of("saved.json") == table_of(BULLETIN)


def test_a_cve_without_a_score_is_listed(tmp_path):
    content = csaf.document(csaf.Flaw("CVE-2026-90009", [csaf.tesla("580.200.01")], score=None))
    (tmp_path / "9001.json").write_text(json.dumps(content))
    assert "An audit only warns of them:\n  NVIDIA 9001, CVE-2026-90009" in run("9001.json").stderr


def test_the_higher_revision_wins():
    new = save("a.json", csaf.driver_bulletin("580.200.02", revision="10.0.0"))
    old = save("b.json", csaf.driver_bulletin("580.200.01", revision="9.0.0"))
    assert table_of(new, old) == table_of(old, new) == table_of(new)


def test_an_invalid_higher_revision_keeps_the_known_fixes_and_says_so():
    invalid = csaf.changed(csaf.driver_bulletin(revision="2.0.0"), ("vulnerabilities",), [])
    rows = rows_of(table_of(save("new.json", invalid), save("old.json", csaf.driver_bulletin()), code=3))
    assert {"component": "driver", "unread": "the file is not valid CSAF 2.0"} in rows
    assert {"component": "driver", "fixed": ["580.200.01"], "cves": {"CVE-2026-90001": "7.8"}} in rows


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (("document", "csaf_version"), "2.1", "is not valid CSAF 2.0"),
        (("document", "tracking"), ..., "is not valid CSAF 2.0"),
        (("document", "publisher", "namespace"), "", "names no publisher"),
        (("document", "tracking", "initial_release_date"), "2999-01-01T00:00:00Z", "has no release date in the past"),
    ],
)
def test_an_invalid_bulletin_is_listed_and_an_audit_warns_of_it(tmp_path, path, value, reason):
    save(BULLETIN, csaf.changed(csaf.driver_bulletin(), path, value))
    assert f"{BULLETIN}: {reason}" in run("repository", code=3).stderr
    with gpupolicy.site_tables(TABLE):
        [result] = [result for result in audited(Nvidia()).results if result.subject == "NVIDIA 9001"]
    assert result.status == "warn"


@pytest.mark.parametrize("archive", [False, True])
@pytest.mark.parametrize(("ending", "extra", "code"), [(b"\n", b"", 0), (b"\r\n", b"", 0), (b"\n", b" ", 3)])
def test_a_checksum_must_fit_but_for_the_line_endings(tmp_path, archive, ending, extra, code):
    digest = hashlib.sha256((tmp_path / BULLETIN).read_bytes().replace(b"\n", ending) + extra).hexdigest()
    (tmp_path / f"{BULLETIN}.sha256").write_text(f"{digest}  9001.json\n")
    source = shutil.make_archive("copy", "zip", "repository") if archive else "repository"
    reasons = {row.get("unread") for row in rows_of(table_of(source, code=code))}
    assert ("the file does not match its .sha256 file" in reasons) == (code == 3)


def test_another_publisher_is_listed_in_a_folder_and_refused_by_name():
    namespace = ("document", "publisher", "namespace")
    save(
        "repository/other.json", csaf.changed(csaf.driver_bulletin(number="7"), namespace, "https://nvidia.com.example")
    )
    done = run("repository", output="-")
    assert "other.json: is published by https://nvidia.com.example" in done.stderr
    assert "NVIDIA 7" not in done.stdout
    assert "only NVIDIA's bulletins are read" in run("repository", "repository/other.json", code=2).stderr


def test_a_whole_copy_covers_up_to_its_newest_bulletin_of_any_product():
    whole_copy()
    table = table_of("repository")
    assert (table["as_of"], table["vendor"]) == ("2026-11-17", "nvidia")


def test_a_part_covers_no_more_than_the_shipped_table():
    assert table_of("repository")["as_of"] == SHIPPED["as_of"]
    assert "This is not a whole copy" in run("repository").stderr
    assert table_of(save("old.json", csaf.driver_bulletin(day="2024-01-01")))["as_of"] == "2024-01-01"
    assert table_of("repository", "--covers-until", "2026-12-01")["as_of"] == "2026-12-01"


def test_broken_json_is_named_and_may_hide_a_bulletin(tmp_path):
    whole_copy()
    (tmp_path / BULLETIN).write_text('{"document":\n{"title": "NVIDIA GPU Disp')
    done = run("repository", code=3, output="-")
    assert f"{BULLETIN}:2: is cut short or is not JSON" in done.stderr
    assert f"as_of: {SHIPPED['as_of']}" in done.stdout


@pytest.mark.parametrize("archive", [False, True])
def test_a_file_over_the_limit_is_listed(tmp_path, monkeypatch, archive):
    monkeypatch.setattr(sources, "FILE_LIMIT", 1 << 20)
    (tmp_path / "repository/large.json").write_text(" " * (2 << 20))
    source = shutil.make_archive("copy", "zip", "repository") if archive else "repository"
    assert "large.json: is larger than the limit of 1 MiB" in run(source, code=3).stderr


def test_an_archive_that_is_cut_short_or_has_too_much_json_is_refused(tmp_path, monkeypatch):
    archive = tmp_path / shutil.make_archive("copy", "gztar", "repository")
    (tmp_path / "cut.tar.gz").write_bytes(archive.read_bytes()[:-40])
    assert "cut.tar.gz: is cut short" in run("cut.tar.gz", code=2).stderr
    monkeypatch.setattr(sources, "ARCHIVE_JSON_LIMIT", 100)
    assert "has more than the limit" in run(archive, code=2).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "is a web page"),
        (b"\x89PNG\0\1\2\3\0", "is not a text file"),
        (b'{"dataType": "CVE_RECORD"}', "is JSON, but not CSAF"),
        (b'{"baseScore": NaN}', "has a number that JSON cannot have"),
        (b"[" * 100_000, "is nested too deeply"),
        (b'{"document": {"csaf_version": "2.0"}}', "found no CSAF file of NVIDIA's that can be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_leaves_the_earlier_table(tmp_path, content, message):
    (tmp_path / TABLE).write_text("earlier")
    (tmp_path / "bad.json").write_bytes(content)
    assert message in run("bad.json", code=2).stderr
    assert (tmp_path / TABLE).read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "output", "message"),
    [
        (["repository"], "nvidia.yaml", "must contain 'advisories'"),
        (["repository"], "advisories-devices.yaml", "the name of no other table"),
        (["repository"], "missing/advisories.yaml", "cannot write"),
        ([BULLETIN], BULLETIN, "would be overwritten"),
        (["missing"], TABLE, "missing: no such file"),
        (["repository", "--covers-until", "2999-01-01"], TABLE, "is in the future"),
        (["ftp://127.0.0.1/9001.json"], TABLE, "is not an http or https URL"),
        (["http://[/9001.json"], TABLE, "is not an http or https URL"),
        (["http://ana:secret@127.0.0.1/9001.json"], TABLE, "a URL with a user name or password"),
        (["http://ana:secret/1@127.0.0.1/9001.json"], TABLE, "a URL with a user name or password"),
    ],
)
def test_a_bad_argument_is_refused(arguments, output, message):
    done = run(*arguments, code=2, output=output)
    assert message in done.stderr
    assert "secret" not in done.stderr


def test_any_change_to_a_document_gives_a_table_that_loads_and_hides_nothing():
    values = [..., None, 7, [], {}, "", " ", 'x: "\n- [#\u2028\ud800\x1b', "1" * 5000, "CVE-2026-" + "1" * 30]
    content = csaf.document(csaf.Flaw("CVE-2026-90001", [csaf.tesla("580.200.01")]))
    choices = random.Random(19)
    for path in csaf.places(content):
        for value in choices.sample(values, 3):
            save("changed.json", csaf.changed(content, path, value))
            try:
                imported = importer.import_bulletins(["changed.json", "repository/2026/9002"], TODAY)
            except InputError as error:
                assert path[:2] in (("document",), ("document", "publisher")), error
                continue
            table = yaml.load(table_file.render(imported), yaml.BaseLoader)  # render loads it as a site table
            has_row = any(row["component"] == "driver" for entry in table["bulletins"] for row in entry["rows"])
            assert has_row or imported.files.may_hide_a_bulletin, (path, value)


def test_a_table_that_is_too_large_to_load_is_not_written():
    lines = [csaf.tesla("580.200.01")]
    flaws = [csaf.Flaw(f"CVE-2026-{number}", lines) for number in range(1000, 1010)]
    imported = importer.import_bulletins([save("one.json", csaf.document(*flaws))], date(2026, 12, 1))
    imported.bulletins.extend(imported.bulletins * 3000)
    with pytest.raises(InputError, match=r"--knowledge would refuse the table: is larger than the limit"):
        table_file.render(imported)


class Handler(BaseHTTPRequestHandler):
    """Serves the files of the current folder, and misbehaves on some paths."""

    def do_GET(self):
        self.server.asked.append(self.path)
        name = self.path.partition("?")[0].lstrip("/")
        if name == "silent":
            self.server.ended.wait()
        elif name == "moved":
            self.reply(302, b"", Location=f"/{BULLETIN}?token=secret")
        elif name == "moved-to-ftp":
            self.reply(302, b"", Location=f"ftp://127.0.0.1:{self.server.server_port}/{BULLETIN}")
        elif name == "missing":
            self.reply(404, b"{}")
        elif name == "short":
            self.reply(200, b"{}", **{"Content-Length": "100"})
        elif name == "large":
            self.reply(200, b"{}", **{"Content-Length": str(download.SIZE_LIMIT + 1)})
        else:
            with open(name, "rb") as file:
                self.reply(200, file.read())

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        """Keep the test's output clean."""


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked = []
        served.ended = threading.Event()
        served.url = f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        yield served
        served.ended.set()
        served.shutdown()


def test_a_url_gives_a_file_or_an_archive_and_nothing_else_is_asked_for(server):
    shutil.make_archive("copy", "zip", "repository")
    shutil.make_archive("copy", "gztar", "repository")
    assert table_of(f"{server.url}/{BULLETIN}") == table_of(BULLETIN)
    assert table_of(f"{server.url}/copy.zip") == table_of(f"{server.url}/copy.tar.gz") == table_of("repository")
    assert server.asked == [f"/{BULLETIN}", "/copy.zip", "/copy.tar.gz"]


def test_a_redirect_is_followed(server):
    assert table_of(f"{server.url}/moved") == table_of(BULLETIN)


@pytest.mark.parametrize(
    ("path", "limit", "message"),
    [
        ("moved-to-ftp", None, "it redirects from http to ftp"),
        ("missing", None, "the server answers with HTTP 404"),
        ("short", None, "is cut short"),
        ("large", None, "is larger than the limit of 256 MiB"),
        (BULLETIN, ("SIZE_LIMIT", 100), "is larger than the limit"),
        (BULLETIN, ("TIME_LIMIT_S", -1), "takes longer than the limit"),
        ("silent", ("SILENCE_LIMIT_S", 0.05), "cannot fetch: timed out"),
    ],
)
def test_a_failed_download_names_its_cause_and_no_token(server, monkeypatch, path, limit, message):
    if limit:
        monkeypatch.setattr(download, *limit)
    done = run(f"{server.url}/{path}?token=secret", code=2)
    assert message in done.stderr
    assert "secret" not in done.stderr
    assert len(server.asked) <= 1


def test_a_port_on_which_nothing_listens_is_bad_input(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        assert "Connection refused" in run(f"http://127.0.0.1:{bound.getsockname()[1]}/9001.json", code=2).stderr
