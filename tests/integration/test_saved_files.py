"""No host in a saved file, a folder or an archive is lost, and what is left out is named."""

import bz2
import gzip
import io
import json
import lzma
import os
import tarfile
import zipfile
from itertools import zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupolicy import InputError, Snapshot, load_report
from gpupolicy.probe import frame
from tests.support.bundles import BugReport, smi_text, write_archive, write_folder
from tests.support.bundles.faults import faulty
from tests.support.bundles.judging import replay, saved
from tests.support.helpers import cli, invoke
from tests.support.nodes import Nvidia

GOOD, BAD = Nvidia(name="gpu1"), faulty("ecc")
BAD.put({"/proc/sys/kernel/hostname": "gpu2"})
SNAPSHOTS = {node: node.snapshot().to_json() for node in (GOOD, BAD)}
FORMS = {
    "snapshot": lambda node: json.dumps(SNAPSHOTS[node], separators=(",", ":")),
    "indented": lambda node: json.dumps(SNAPSHOTS[node], indent=2) + "\n",
    "probe": lambda node: frame.encode(SNAPSHOTS[node]),
    "xml": lambda node: node.xml() + "\n",
    "text": smi_text,
    "bug-report": lambda node: BugReport(node).text(),
}
SNAPSHOT = FORMS["snapshot"]
ONE_OF_EACH = [("gpu1", "compliant"), ("gpu2", "noncompliant")]


def verdicts(report):
    return [(host.host, host.verdict) for host in report.hosts]


def left_out(report, top):
    return {os.path.relpath(entry.path, top): entry.reason for entry in report.not_read}


@pytest.mark.parametrize("second", FORMS)
@pytest.mark.parametrize("first", FORMS)
def test_documents_that_cat_has_joined(tmp_path, first, second):
    report = replay(saved(tmp_path, FORMS[first](GOOD) + FORMS[second](BAD), "all"))
    assert sorted(host.verdict for host in report.hosts) == ["compliant", "noncompliant"]


def test_documents_of_amd_tools(tmp_path):
    card = json.dumps({"card0": {"PCI Bus": "0000:03:00.0"}}, indent=4)
    devices = json.dumps([{"gpu": 0, "bus": {"bdf": "0000:0c:00.0"}}], indent=4)
    report = replay(saved(tmp_path, f"{card}\n{devices}\nWARNING: no group\n{card}", "all.json"))
    assert [(host.host, host.origin[:3]) for host in report.hosts] == [
        ("all#1", "roc"),
        ("all#2", "amd"),
        ("all#3", "roc"),
    ]


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, bz2.compress])
@pytest.mark.parametrize("form", ["snapshot", "probe", "bug-report"])
def test_a_compressed_file_of_several_members(tmp_path, form, pack):
    data = pack(FORMS[form](GOOD).encode()) + pack(FORMS[form](BAD).encode())
    assert verdicts(replay(saved(tmp_path, data, "all.gz"))) == ONE_OF_EACH


def prefixed(outputs, prefix="{}: "):
    """The hosts' lines alternate, as they do when the hosts answer at once."""
    columns = [[prefix.format(host) + line + "\n" for line in text.splitlines()] for host, text in outputs.items()]
    return "".join(line for row in zip_longest(*columns, fillvalue="") for line in row)


def under(heading):
    return lambda outputs: "".join(heading.format(host) + text + "\n" for host, text in outputs.items())


RUNNERS = {
    "pdsh": prefixed,
    "clush-b": under("---------------\n{}\n---------------\n"),
    "dshbak": under("----------------\n{}\n----------------\n"),
    "ansible": under("{} | CHANGED | rc=0 >>\n"),
    "tail": under("==> {} <==\n"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("runner", RUNNERS)
def test_the_labelled_output_of_several_hosts(tmp_path, runner, form):
    outputs = {"gpu1": FORMS[form](GOOD), "gpu2": FORMS[form](BAD), "gpu3": "Segmentation fault\n"}
    report = replay(saved(tmp_path, RUNNERS[runner](outputs), "all.txt"))
    assert verdicts(report) == [*ONE_OF_EACH, ("gpu3", "incomplete")]
    assert "Segmentation fault" in report.hosts[2].error


def test_kubectls_lines_of_several_pods(tmp_path):
    text = prefixed({"a": FORMS["probe"](GOOD), "b": FORMS["probe"](BAD)}, "[pod/probe-{}/probe] 2026-12-23T01:00:00Z ")
    assert verdicts(replay(saved(tmp_path, text, "nodes.log"))) == ONE_OF_EACH


def test_hosts_that_only_pdsh_or_clush_speak_of_and_hosts_that_clush_folds(tmp_path):
    text = "pdsh@head: gpu2: ssh exited with exit code 255\n" + prefixed({"gpu1": smi_text(GOOD)})
    assert verdicts(replay(saved(tmp_path, text, "all"))) == [("gpu1", "compliant"), ("gpu2", "incomplete")]
    text = RUNNERS["clush-b"]({"gpu[1-2] (2)": smi_text(BAD)}) + "clush: gpu[3-4] (2): exited with exit code 255\n"
    assert [host.verdict for host in replay(saved(tmp_path, text, "all")).hosts] == 2 * ["noncompliant"] + 2 * [
        "incomplete"
    ]


@pytest.mark.parametrize(
    ("says", "verdict"),
    [
        ("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", "incomplete"),
        ("bash: line 1: nvidia-smi: command not found", "incomplete"),
        ("NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.", "incomplete"),
        ("Command 'nvidia-smi' not found, but can be installed with:", "incomplete"),
        ("root@gpu2: Permission denied (publickey).", "incomplete"),
        ('Error from server (NotFound): pods "x" not found', "incomplete"),
        ("[2] 10:00:00 [FAILURE] gpu2 Exited with error code 255", "incomplete"),
        ("ssh: connect to host gpu2 port 22: No route to host", "incomplete"),
        ("Unable to determine the device handle for GPU0000:23:00.0: Unknown Error", "noncompliant"),
    ],
)
@pytest.mark.parametrize("form", ["xml", "text"])
def test_an_error_in_place_of_a_document_is_a_host(tmp_path, form, says, verdict):
    report = replay(saved(tmp_path, f"{FORMS[form](GOOD)}{says}\n", "all"))
    assert verdicts(report) == [("all#1", "compliant"), ("all#2", verdict)]


@pytest.mark.parametrize("form", ["xml", "text", "probe"])
def test_other_text_among_documents_is_listed(tmp_path, form):
    quiet = saved(tmp_path, f"$ ssh gpu1 tool\n{FORMS[form](GOOD)}WARNING: it is old\n", "quiet")
    assert replay(quiet).not_read == ()
    for other in ("the dog ate it", '{"level": "info"}'):
        report = replay(saved(tmp_path, f"{FORMS[form](GOOD)}{other}\n", "all"))
        assert len(report.hosts) == 1
        assert report.verdict == "compliant"
        assert len(report.not_read) == 1


def test_messages_of_ssh_srun_and_an_init_container_are_no_hosts(tmp_path):
    text = "Warning: Permanently added 'gpu1'\nsrun: job 12 queued\n" + prefixed({"gpu1": smi_text(GOOD)})
    assert verdicts(replay(saved(tmp_path, text, "all"))) == [("gpu1", "compliant")]
    text = prefixed({"a/init": "ready\n", "a/probe": FORMS["probe"](GOOD), "b/probe": "crashed\n"}, "[pod/{}] ")
    assert verdicts(replay(saved(tmp_path, text, "all"))) == [("gpu1", "compliant"), ("pod/b/probe", "incomplete")]


def test_a_tool_that_the_runner_calls_failed_is_not_trusted_to_be_whole(tmp_path):
    by_ansible = f"gpu1 | FAILED | rc=15 >>\n{smi_text(GOOD)}"
    by_pdsh = prefixed({"gpu1": smi_text(GOOD)}) + "pdsh@head: gpu1: command timeout\n"
    for text in (by_ansible, by_pdsh):
        assert verdicts(replay(saved(tmp_path, text, "all"))) == [("gpu1", "incomplete")]


@pytest.mark.parametrize("second", ["probe", "snapshot", "xml", "text", None])
@pytest.mark.parametrize("form", FORMS)
def test_a_document_that_is_cut_short_does_not_swallow_the_next(tmp_path, form, second):
    first = FORMS[form](GOOD)
    report = replay(saved(tmp_path, first[: len(first) // 2] + "\n" + FORMS[second or form](BAD), "all"))
    assert sorted(host.verdict for host in report.hosts) == ["incomplete", "noncompliant"]


@settings(max_examples=60)
@given(st.sampled_from(sorted(FORMS)), st.randoms(use_true_random=True))
def test_cut_anywhere_in_its_second_member_a_file_is_never_compliant(tmp_path_factory, form, random):
    first, second = (gzip.compress(FORMS[form](node).encode(), mtime=0) for node in (GOOD, BAD))
    path = saved(tmp_path_factory.mktemp("cut"), first + second[: random.randrange(1, len(second))], "all.gz")
    try:
        assert replay(path).verdict != "compliant"
    except InputError as error:
        assert "cut short" in str(error) or "damaged" in str(error)


@pytest.mark.parametrize("name", ["gpu2.txt", "gpu2", "gpu2.out", "gpu2.json.1", "deep/er/gpu2.JSON"])
def test_a_folders_files_are_told_by_their_content(tmp_path, name):
    write_folder({"gpu1.json": SNAPSHOT(GOOD), name: SNAPSHOT(BAD)}, tmp_path)
    assert verdicts(replay(tmp_path)) == ONE_OF_EACH


def test_linked_folders_are_followed_once(tmp_path):
    top = write_folder({"gpu1.json": SNAPSHOT(GOOD)}, tmp_path / "top")
    write_folder({"gpu2.json": SNAPSHOT(BAD)}, tmp_path / "elsewhere")
    for name, target in {"rack2": "../elsewhere", "again": "../elsewhere", "loop": "."}.items():
        (top / name).symlink_to(target)
    assert verdicts(replay(top)) == ONE_OF_EACH
    (top / "rack3").symlink_to("../unmounted")
    assert verdicts(replay(top))[2] == ("rack3", "incomplete")


def test_what_is_not_read_is_listed_and_changes_no_verdict(tmp_path):
    others = {"README.md": "key: {\n a: 1}\n", "photo.png": b"\x89PNG\0\0\0", ".git/HEAD": "x", "a.yaml": '{"a": 1}'}
    write_folder({"gpu1.json": SNAPSHOT(GOOD), "gpu1.json.previous": SNAPSHOT(BAD), **others}, tmp_path)
    os.mkfifo(tmp_path / "pipe.json")
    with open(tmp_path / "disk.iso", "wb") as large:
        large.truncate(2 << 30)
    report = replay(tmp_path)
    assert verdicts(report) == [("gpu1", "compliant")]
    expected = {"README.md", "photo.png", ".git", "a.yaml", "gpu1.json.previous", "pipe.json", "disk.iso"}
    assert set(left_out(report, tmp_path)) == expected
    assert "README.md" in invoke("audit", "--snapshots", tmp_path).stdout
    assert "README.md" in invoke("facts", "--snapshots", tmp_path).stderr


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("gpu2.txt", ""),
        ("gpu2.log", "Killed\n"),
        ("gpu2.txt", "No devices were found\n"),
        ("gpu2", SNAPSHOT(BAD)[:900]),
    ],
    ids=["empty", "usual-suffix", "complaint", "cut"],
)
def test_a_failed_capture_in_a_folder_is_a_host_that_is_not_assessed(tmp_path, name, data):
    write_folder({"gpu1.json": SNAPSHOT(GOOD), name: data}, tmp_path)
    assert verdicts(replay(tmp_path)) == [("gpu1", "compliant"), ("gpu2", "incomplete")]


def test_a_folder_without_evidence_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="holds no file"):
        replay(tmp_path)
    with pytest.raises(InputError, match=r"holds no evidence of any host\n.*notes.md"):
        replay(write_folder({"notes.md": "hello"}, tmp_path))


def test_a_file_named_after_its_tool_takes_its_folders_name(tmp_path):
    write_folder({"gpu1/nvidia-smi.txt": smi_text(GOOD), "gpu2/stdout": BAD.xml()}, tmp_path)
    assert verdicts(replay(tmp_path)) == ONE_OF_EACH


def test_a_file_that_hosts_leaves_out_is_named(tmp_path):
    paths = [saved(tmp_path, SNAPSHOT(GOOD), "a.json"), saved(tmp_path, SNAPSHOT(BAD), "b.json")]
    report = replay(*paths, hosts="gpu1")
    assert verdicts(report) == [("gpu1", "compliant")]
    assert list(left_out(report, tmp_path)) == ["b.json (gpu2)"]


def test_collect_keeps_two_hosts_of_one_name(tmp_path):
    top = write_folder({"a.json": SNAPSHOT(GOOD).replace("gpu1", "gpu2"), "b.json": SNAPSHOT(BAD)}, tmp_path / "in")
    write_folder({"c.json": SNAPSHOT(GOOD).replace("gpu1", "gpu2")}, top)
    assert invoke("collect", "--snapshots", top, "-o", tmp_path / "out").returncode == 0
    assert sorted(host.verdict for host in replay(tmp_path / "out").hosts) == ["compliant", "compliant", "noncompliant"]


def test_a_pipe(tmp_path):
    done = cli("audit", "--snapshots", "/dev/stdin", "--format", "json", input=SNAPSHOT(GOOD) + SNAPSHOT(BAD))
    assert [(host["host"], host["verdict"]) for host in json.loads(done.stdout)["hosts"]] == ONE_OF_EACH


def must_gather():
    reports = {}
    for name, node in (("gpu1", GOOD), ("gpu2", BAD)):
        report = BugReport(node)
        report.name = "nvidia-driver-daemonset-x7k2p"
        reports[f"nvidia-bug-report_{name}.log.gz"] = report.gzipped()
    return {
        **reports,
        "gpu_nodes.status": "NAME STATUS ROLES\ngpu1 Ready worker\ngpu2 Ready worker\ngpu3 NotReady worker\n",
        "must-gather.log": "Saving nvidia-bug-report from gpu1 ...\n",
        "gpu_operand_pod_validator.log": "NVIDIA-SMI has failed because it couldn't communicate\n",
        "cluster_policy.missing": "",
        "other.log": "",
    }


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"top/{name}", content)
    return data.getvalue()


@pytest.mark.parametrize("pack", [None, lambda files: write_archive(files, "top", "gz"), zipped])
def test_must_gather_accounts_for_every_node_that_it_lists(tmp_path, pack):
    path = saved(tmp_path, pack(must_gather()), "gathered") if pack else write_folder(must_gather(), tmp_path)
    report = replay(path)
    assert verdicts(report) == [*ONE_OF_EACH, ("gpu3", "incomplete")]
    assert len(report.not_read) == 4
    assert report.hosts[0].inventory["os"]["id"] is None  # the driver pod's system is not the node's


ARCHIVED = {"gpu1.txt": smi_text(GOOD), "gpu2.txt": smi_text(BAD)}
ARCHIVES = [write_archive(ARCHIVED, "top", ""), write_archive(ARCHIVED, "top", "gz"), zipped(ARCHIVED)]


@settings(max_examples=60)
@given(st.sampled_from(ARCHIVES), st.randoms(use_true_random=True), st.booleans())
def test_an_archive_that_is_cut_anywhere_is_never_compliant(tmp_path_factory, data, random, at_a_block):
    end = random.randrange(len(data))
    path = saved(tmp_path_factory.mktemp("cut"), data[: end // 512 * 512 if at_a_block else end], "all.tar")
    try:
        assert replay(path).verdict != "compliant"
    except InputError as error:
        assert str(path) in str(error)


def test_the_marks_of_a_killed_collect_count_in_an_archive_too(tmp_path):
    mark = json.dumps(Snapshot("gpu1", error="not reached").to_json())
    data = write_archive({"gpu1.json": SNAPSHOT(GOOD), ".gpupolicy-pending/gpu1.json": mark}, "top")
    assert replay(saved(tmp_path, data, "all.tar.xz")).verdict == "incomplete"


def test_archives_that_cat_has_joined_are_not_taken_for_the_first(tmp_path):
    data = b"".join(write_archive({name: text}, "top", "gz") for name, text in ARCHIVED.items())
    assert "several archives" in replay(saved(tmp_path, data, "all.tgz")).hosts[0].error


def tar_of(*members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


BAD_TEXT, GOOD_TEXT = smi_text(BAD).encode(), smi_text(GOOD).encode()
HIDING_PLACES = {
    "one name twice in a tar": tar_of(("gpu.txt", BAD_TEXT), ("gpu.txt", GOOD_TEXT)),
    "a zip in a tar": tar_of(("a.zip", zipped({"gpu1.txt": GOOD_TEXT})), ("b.zip", zipped({"gpu2.txt": BAD_TEXT}))),
    "two zips joined": zipped({"gpu2.txt": BAD_TEXT}) + zipped({"gpu1.txt": GOOD_TEXT}),
    "two tars with padding": tar_of(("gpu1.txt", GOOD_TEXT)) + bytes(2 << 20) + tar_of(("gpu2.txt", BAD_TEXT)),
    "gzip after a bug report": BugReport(GOOD).text().encode() + BugReport(BAD).gzipped(),
    "text after xz": lzma.compress(GOOD_TEXT) + BugReport(BAD).text().encode(),
    "zeros after the text": BAD_TEXT + bytes(100),
    "an empty bug report in a tar": tar_of(("nvidia-bug-report.log", b"")),
    "a report without its banner": BAD_TEXT.partition(b"NVSMI LOG")[2],
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_a_host_that_is_packed_oddly_is_not_lost(tmp_path, place):
    write_folder({"gpu1.json": SNAPSHOT(GOOD), "gpu_nodes.out": HIDING_PLACES[place]}, tmp_path)
    assert replay(tmp_path).verdict != "compliant"


def test_a_report_is_refused_by_its_size_and_when_another_follows_it(tmp_path):
    with open(tmp_path / "large.json", "wb") as large:
        large.write(b'{"format": "gpupolicy.report/1"')
        large.truncate(9 << 30)
    with pytest.raises(InputError, match="larger than the limit of 8192 MiB"):
        load_report(tmp_path / "large.json")
    text = invoke("audit", "--snapshots", saved(tmp_path, SNAPSHOT(GOOD), "a.json"), "--format", "json").stdout
    assert load_report(saved(tmp_path, f"{text}Saved reports/audit.html\n", "one.json")).verdict == "compliant"
    with pytest.raises(InputError, match="several documents"):
        load_report(saved(tmp_path, text * 2, "two.json"))
