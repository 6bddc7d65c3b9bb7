"""`gpupolicy diff` of two images, and of an image and a node."""

import json
import shutil
from dataclasses import replace

import pytest

from gpupolicy.storage.image_or_saved import image_path
from tests.support.bills import GSP
from tests.support.helpers import ROOT, invoke
from tests.support.images import image
from tests.support.nodes import Nvidia
from tests.support.nodes.machine import ARGUMENTS, KERNEL, Machine
from tests.support.nodes.nvidia import DRIVER

NEW_KERNEL = "6.8.0-90-generic"
STORED_SNAPSHOT = ROOT / "tests/data/stored/1-first/gpu05.json.gz"


@pytest.fixture(autouse=True)
def _modinfo_for_made_up_modules(tmp_path, monkeypatch):
    """A made-up module's file holds what modinfo would print."""
    tool = tmp_path / "tools/modinfo"
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\nexec cat "$1"\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tool.parent), prepend=":")


def diff(*arguments):
    """Return the exit code, and the two values of each setting and subject that is listed."""
    run = invoke("diff", *arguments, "--format", "json")
    assert run.stdout, run.stderr
    found = json.loads(run.stdout)["differences"]
    return run.returncode, {(one["setting"], one["subject"]): (one["old"], one["new"]) for one in found}


def saved(snapshot, path):
    path.write_text(json.dumps(snapshot.to_json()))
    return path


def beside_its_image(tmp_path, node, change=lambda node: None, **request):
    """Return the path of a node's image, and that of the node's snapshot after a change."""
    root = image(node, tmp_path, "folder")
    change(node)
    return root, saved(node.snapshot(**{"bill": True, **request}), tmp_path / "node.json")


def test_two_images(tmp_path):
    node = Nvidia(1)
    node.module("lustre", "2.15.5")
    node.packages["telnet"] = "0.17-1"
    old = image(node, tmp_path / "old", "tar")
    assert diff(old, f"image:{tmp_path}/old/root") == (0, {})

    del node.packages["telnet"]
    node.packages |= {"bash": "1:5.2-1", "containerd.io": "1.7.27-1"}
    node.new_kernel(NEW_KERNEL)["lustre"]["version"] = "2.15.6"
    node.next_arguments = "root=/dev/vda1 ro iommu=pt"
    node.put({GSP: "firmware"})
    new = image(node, tmp_path / "new", "folder")
    assert diff(old, new) == (
        1,
        {
            ("kernel", None): (KERNEL, NEW_KERNEL),
            ("kernel.args", None): ("hugepages=64 iommu=pt pci=realloc=off ro", "iommu=pt ro"),
            ("runtime.containerd", None): ("none", "1.7.27"),
            ("kernels", NEW_KERNEL): ("none", "present"),
            ("modules", "lustre"): ("2.15.5", "2.15.6"),
            ("firmware_files", GSP): ("none", "present"),
            ("packages", "bash"): ("5.2-1", "1:5.2-1"),
            ("packages", "containerd.io"): ("none", "1.7.27-1"),
            ("packages", "telnet"): ("0.17-1", "none"),
        },
    )
    text = invoke("diff", old, new).stdout
    assert "packages: 1 added, 1 removed, 1 changed\n  ~ bash 5.2-1 -> 1:5.2-1\n  + containerd.io 1.7.27-1\n" in text


def test_a_second_architecture_and_an_unfinished_installation_are_differences(tmp_path):
    def with_status(name, *packages):
        node = Machine()
        paragraphs = [
            f"Package: {package}\nStatus: install ok {state}\nArchitecture: {arch}\nVersion: 1\n"
            for package, arch, state in packages
        ]
        node.put({"/var/lib/dpkg/status": "\n".join(paragraphs)})
        return image(node, tmp_path / name, "folder")

    libc = ("libc6", "amd64", "installed")
    old = with_status("old", libc, ("vim", "all", "installed"))
    new = with_status("new", libc, ("libc6", "i386", "installed"), ("vim", "all", "half-configured"))
    assert diff(old, new)[1] == {
        ("packages", "libc6"): ("1 amd64", "1 amd64, 1 i386"),
        ("packages", "vim"): ("1", "1 (half-configured)"),
    }


def test_a_node_that_runs_its_image_does_not_differ_from_it(tmp_path):
    def boot(node):
        node.put({"/proc/cmdline": f"BOOT_IMAGE=/vmlinuz initrd=initrd.img root=UUID=1 {ARGUMENTS}"})

    root, snapshot = beside_its_image(tmp_path, Nvidia(2), boot)
    assert diff(root, snapshot) == (0, {})
    assert diff(snapshot, root) == (0, {})
    invoke("collect", "--image", root, "-o", tmp_path / "image.json")
    assert diff(tmp_path / "image.json", snapshot) == (0, {})


def test_a_node_that_drifted_from_its_image(tmp_path):
    def drift(node):
        node.packages["strace"] = "6.8-1"
        node.new_kernel(NEW_KERNEL)
        node.put({"/sys/module/gdrdrv/taint": "OE", "/sys/module/gdrdrv/version": "2.5"})

    assert diff(*beside_its_image(tmp_path, Nvidia(1), drift)) == (
        1,
        {
            ("kernel.next", None): (KERNEL, NEW_KERNEL),
            ("kernels", NEW_KERNEL): ("none", "present"),
            ("modules", "gdrdrv"): ("none", "2.5 (loaded)"),
            ("packages", "strace"): ("none", "6.8-1"),
        },
    )


def test_a_node_without_accelerators_need_not_load_its_images_driver(tmp_path):
    node = Machine()
    node.kernels[KERNEL]["nvidia"] = {"version": DRIVER}
    assert diff(*beside_its_image(tmp_path, node)) == (0, {})


def test_a_snapshot_without_the_lists_is_not_called_equal_and_its_few_packages_are_compared(tmp_path):
    root, snapshot = beside_its_image(tmp_path, Nvidia(1), bill=False)
    exit_code, found = diff(root, snapshot)
    assert exit_code == 3
    assert {setting for setting, _ in found} == {"modules", "firmware_files", "packages"}
    assert "UNKNOWN  packages: node1: only those of the kernel" in invoke("diff", root, snapshot).stdout

    node = Nvidia(1)
    node.packages["linux-image-generic"] = "6.8.0-90.90"
    exit_code, found = diff(root, saved(node.snapshot(), snapshot))
    assert exit_code == 1
    assert found["packages", "linux-image-generic"] == ("6.8.0-85.85", "6.8.0-90.90")


def test_what_neither_image_could_read_is_not_equal(tmp_path):
    node = Machine()
    node.put({"/var/lib/dpkg/status": b"Package: cut"})
    root = image(node, tmp_path, "folder")
    exit_code, found = diff(root, root)
    assert exit_code == 3
    assert found["packages", None] == (None, None)


def test_an_image_that_a_provisioner_boots(tmp_path):
    root, snapshot = beside_its_image(tmp_path, Machine())
    shutil.rmtree(root / "boot")
    exit_code, found = diff(root, snapshot)
    assert exit_code == 3
    assert set(found) == {("kernel.args", None)}
    assert diff(root, snapshot, "--kernel", KERNEL, "--kernel-args", ARGUMENTS) == (0, {})

    shutil.rmtree(root / "lib/modules")
    assert diff(root, root) == (0, {})


def test_the_stored_snapshot_of_an_earlier_releases_image_is_compared_as_before(tmp_path):
    path = saved(replace(Machine().snapshot(), kind="image", revision=2), tmp_path / "image.json")
    assert diff(path, path) == (0, {})


@pytest.mark.parametrize("form", ["folder", "gztar"])
@pytest.mark.parametrize(
    ("names", "is_image"),
    [
        (["etc/os-release", "var/lib/a.json"], True),
        (["usr/bin/sh"], True),
        (["oci-layout", "index.json"], True),
        (["manifest.json", "repositories", "0a/layer.tar"], True),
        (["manifest.json", "gpu01.json"], False),
        (["gpu01.json", "bin/collect.sh"], False),
        (["etc/os-release", "sos_commands/kernel/uname"], False),
        (["sosreport-a/etc/os-release", "sosreport-a/sos_commands/kernel/uname"], False),
    ],
)
def test_a_tree_is_told_by_its_names(tmp_path, form, names, is_image):
    path = tmp_path / "tree"
    for name in names:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text("{}")
    if form != "folder":
        path = shutil.make_archive(path, form, path)
    assert bool(image_path(str(path))) == is_image


@pytest.mark.parametrize(
    ("content", "is_image"),
    [
        (b"QFI\xfb\0\0\0\3", True),
        (b"hsqs\1\0\0\0", True),
        (b"\x28\xb5\x2f\xfd\4", True),
        (bytes(510) + b"\x55\xaa", True),
        (STORED_SNAPSHOT.read_bytes(), False),
        (STORED_SNAPSHOT.read_bytes()[:50], False),
        ("<nvidia_smi_log>".encode("utf-16"), False),
        (b"", False),
    ],
    ids=["qcow2", "squashfs", "zstd", "raw", "snapshot", "cut snapshot", "utf-16", "empty"],
)
def test_a_file_is_told_by_its_content(tmp_path, content, is_image):
    (tmp_path / "file").write_bytes(content)
    assert bool(image_path(str(tmp_path / "file"))) == is_image


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["image:", STORED_SNAPSHOT], "needs a path"),
        (["image:missing.qcow2", STORED_SNAPSHOT], "missing.qcow2: no such file"),
        ([f"image:{STORED_SNAPSHOT}", STORED_SNAPSHOT], "gpu05.json.gz: "),
        (["image:any", STORED_SNAPSHOT.with_name("report.json.gz")], "is a report and any is not"),
        ([STORED_SNAPSHOT, STORED_SNAPSHOT, "--kernel", KERNEL], "need an image"),
    ],
)
def test_bad_input_is_refused(arguments, says):
    run = invoke("diff", *arguments)
    assert run.returncode == 2
    assert says in run.stderr
