"""What an image holds out of a node's sight, and what is not in the image at all."""

import pytest

from gpupolicy import InputError, audit
from gpupolicy.collector.source import Source
from tests.support import image_formats as pack
from tests.support.helpers import policy
from tests.support.image_formats import Part, layer

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nmade up\n"
ROOT = {"/etc/os-release": "ID=test\n", "/usr/file": "usr", "/shared/home/file": ""}
BASE = layer(("etc/os-release", "ID=test"), ("root/.ssh/id", KEY), ("etc/ssh/ssh_host_rsa_key", KEY))


def credentials(path):
    report = audit.evaluate(Source(image=str(path)), [policy("version: 1")], only=["security.credentials"])
    return {(result.status, result.subject) for result in report.hosts[0].results}


def ext4(folder, name, files, *options):
    return pack.ext4(pack.write(folder / name, files), folder / f"{name}.img", *options, mebibytes=3)


@pytest.mark.parametrize("removal", ["root/.ssh/.wh.id", "root/.wh..ssh", "root/.wh..wh..opq", "root/.ssh/id"])
def test_a_key_that_a_later_layer_removes_is_still_in_the_image(tmp_path, removal):
    upper = layer((removal, ""), ("etc/ssh/.wh.ssh_host_rsa_key", ""))
    layout = pack.oci_layout(tmp_path / "layout", {"node": [BASE, upper]})
    assert credentials(layout) == {("fail", "/root/.ssh/id (in an earlier layer)")}


def test_a_key_under_a_mount_point_is_still_in_the_image(tmp_path):
    root = ext4(tmp_path, "root", ROOT | {"/etc/fstab": "LABEL=home /home ext4", "/home/ana/.ssh/id": KEY})
    home = ext4(tmp_path, "home", {"/ana/file": ""}, "-L", "home")
    disk = pack.disk(tmp_path / "disk", [Part(1, root), Part(2, home)], "gpt")
    assert credentials(disk) == {("fail", "/home/ana/.ssh/id (under a mount point)")}


@pytest.mark.parametrize(
    "fstab",
    ["/dev/md1 /tmp xfs nofail", "/dev/shm /tmp none bind", "a:/x /nfs nfs rw\n/nfs/local /usr/local none bind"],
)
def test_storage_that_only_a_node_has_leaves_no_gap(tmp_path, fstab):
    assert credentials(ext4(tmp_path, "root", ROOT | {"/etc/fstab": fstab})) == {("pass", None)}


def test_a_missing_home_partition_does_not_hide_a_key_elsewhere(tmp_path):
    root = ext4(tmp_path, "root", ROOT | {"/etc/fstab": "LABEL=home /home xfs rw", "/root/.ssh/id": KEY})
    assert credentials(root) == {("fail", "/root/.ssh/id"), ("unknown", None)}


def test_an_empty_tree_is_refused(tmp_path):
    (tmp_path / "etc").mkdir()
    with pytest.raises(InputError, match="is empty or partial"):
        credentials(tmp_path)


def test_a_cpio_file_must_match_its_checksum(tmp_path):
    archive = pack.cpio(pack.write(tmp_path / "root", ROOT | {"/root/.ssh/id": KEY}), tmp_path / "cpio", "crc")
    assert credentials(archive) == {("fail", "/root/.ssh/id")}
    archive.write_bytes(archive.read_bytes().replace(b"PRIVATE", b"PRIVXTE"))
    with pytest.raises(InputError, match="checksum"):
        credentials(archive)


def test_a_signature_after_a_tar_archive_is_no_damage(tmp_path):
    (tmp_path / "tar").write_bytes(layer(("etc/os-release", "ID=test")) + b"signature\n")
    assert credentials(tmp_path / "tar") == {("pass", None)}
