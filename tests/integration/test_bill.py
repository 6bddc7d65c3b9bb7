"""The bill of materials of images, with package databases that dpkg and rpm wrote."""

import json
import subprocess

import pytest

from tests.support.bills import GSP, checked, gaps, listed, package_urls, storage_node
from tests.support.helpers import invoke, require
from tests.support.images import forms, image
from tests.support.nodes.machine import Machine
from tests.support.probing import probe

SPEC = """Name: libstdc++
Version: %{number}
Release: 1.el9_4
%{?with_epoch:Epoch: 3}
Summary: s
License: MIT
%description
%files
"""


def bill_of(path):
    return checked(invoke("audit", "--image", path, "--format", "cyclonedx").stdout)


def install_deb(root, scratch, package, version, arch, more=""):
    """Build a package without files, and let dpkg enter it in the status file below `root`."""
    folder = scratch / f"{package}-{arch}"
    (folder / "DEBIAN").mkdir(parents=True, mode=0o755)
    control = f"Package: {package}\nVersion: {version}\nArchitecture: {arch}\n{more}Maintainer: m\nDescription: d\n"
    (folder / "DEBIAN/control").write_text(control)
    subprocess.run([require("dpkg-deb"), "-Znone", "--build", folder], check=True, capture_output=True)
    options = [f"--root={root}", f"--log={scratch}/log", "--force-not-root", "--force-bad-path", "--force-architecture"]
    subprocess.run([require("dpkg"), *options, "--install", f"{folder}.deb"], check=True, capture_output=True)


@forms
def test_the_packages_that_dpkg_installed(tmp_path, form):
    def install(root):
        (root / "var/lib/dpkg/status").write_text("")
        for arch in ("amd64", "i386"):
            install_deb(root, tmp_path, "libstdc++6", "12.2.0-14+b1", arch, "Multi-Arch: same\nSource: gcc (12.2-14)\n")
        install_deb(root, tmp_path, "login", "1:4.13~rc1-1", "all", "Source: shadow\n")

    document = bill_of(image(Machine(), tmp_path, form, install))
    assert gaps(document) == []
    assert package_urls(document) == [
        "pkg:deb/ubuntu/libstdc%2B%2B6@12.2.0-14%2Bb1?arch=amd64&distro=ubuntu-24.04&upstream=gcc%4012.2-14",
        "pkg:deb/ubuntu/libstdc%2B%2B6@12.2.0-14%2Bb1?arch=i386&distro=ubuntu-24.04&upstream=gcc%4012.2-14",
        "pkg:deb/ubuntu/login@1:4.13~rc1-1?arch=all&distro=ubuntu-24.04&upstream=shadow",
    ]


def test_the_packages_that_rpm_installed(tmp_path):
    (tmp_path / "a.spec").write_text(SPEC)
    (tmp_path / "key.spec").write_text(SPEC.replace("libstdc++", "gpg-pubkey"))
    build = [require("rpmbuild"), "--quiet", "-bb", "--target", "noarch", "-D", f"_topdir {tmp_path}"]
    subprocess.run([*build, "-D", "number 1.0~rc1", tmp_path / "a.spec", tmp_path / "key.spec"], check=True)
    subprocess.run([*build, "-D", "number 2.0^git1", "-D", "with_epoch 1", tmp_path / "a.spec"], check=True)

    def install(root):
        (root / "var/lib/dpkg/status").unlink()
        (root / "etc/os-release").write_text('ID="rhel"\nVERSION_ID="9.4"\n')
        rpm = [require("rpm"), "--dbpath", root / "var/lib/rpm", "-i", "--justdb", "--nodeps", "--force"]
        subprocess.run([*rpm, *tmp_path.glob("RPMS/*/*.rpm")], check=True)

    document = bill_of(image(Machine(), tmp_path, "folder", install))
    assert gaps(document) == []
    assert listed(document, "os") == [("redhat", "9.4")]
    assert package_urls(document) == [
        "pkg:rpm/redhat/libstdc%2B%2B@1.0~rc1-1.el9_4?arch=noarch&distro=rhel-9.4"
        "&upstream=libstdc%2B%2B-1.0~rc1-1.el9_4.src.rpm",
        "pkg:rpm/redhat/libstdc%2B%2B@2.0%5Egit1-1.el9_4?arch=noarch&distro=rhel-9.4&epoch=3"
        "&upstream=libstdc%2B%2B-2.0%5Egit1-1.el9_4.src.rpm",
    ]


@pytest.mark.parametrize(
    "status",
    [
        b"Package: a\nStatus: install ok installed\nVersion: 1",
        b"Package: a\nStatus: install ok installed\n",
        b"Package: a\nStatus: install ok installed\nVersion: 1\nPackage: b\nVersion: 2\n",
        None,
    ],
)
def test_a_damaged_or_missing_package_database_gives_no_whole_bill(tmp_path, status):
    node = Machine()
    node.put({"/var/lib/dpkg/status": status})
    assert gaps(bill_of(image(node, tmp_path, "folder")))[0].startswith("packages: ")


def test_the_report_of_an_image_has_its_bill_and_a_module_that_modinfo_cannot_read_is_a_gap(tmp_path):
    require("modinfo")
    path = image(storage_node(), tmp_path, "folder")
    invoke("audit", "--image", path, "--format", "json", "-o", tmp_path / "report.json")
    document = checked(invoke("report", tmp_path / "report.json", "--format", "cyclonedx").stdout)
    assert [name for name, _ in listed(document, "firmware-file")] == [GSP]
    assert listed(document, "device-firmware") == []
    assert ("lustre", "") in listed(document, "module")
    assert any("lustre.ko: modinfo could not read it" in gap for gap in gaps(document))


@pytest.mark.parametrize(
    ("path", "gap"), [("/var/lib/dpkg/updates/0000", "dpkg was interrupted"), ("/boot/vmlinuz-6.1.0", "does not exist")]
)
def test_an_interrupted_dpkg_or_a_kernel_without_modules_is_a_gap(tmp_path, path, gap):
    node = Machine()
    node.put({path: "content"})
    assert gap in " ".join(gaps(bill_of(image(node, tmp_path, "folder"))))


def test_a_program_that_an_image_has_without_a_package_is_a_gap(tmp_path):
    node = Machine()
    node.tool("/usr/local/bin/containerd", {})
    (gap,) = gaps(bill_of(image(node, tmp_path, "folder")))
    assert gap.startswith("runtimes: containerd: is installed without a package")


def test_the_oldest_python_reads_the_same_lists(tmp_path):
    old = probe(storage_node(), tmp_path, require("python3.6"), bill=True, ask=[]).evidence["extract"]
    new = json.loads(json.dumps(storage_node().snapshot(bill=True).evidence["extract"]))
    names = [name for name in new if name.startswith(("all packages", "firmware", "added", "loaded"))]
    assert len(names) == 4
    assert [old[name] for name in names] == [new[name] for name in names]
