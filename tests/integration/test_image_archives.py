"""Container layers, archives in a row, and files that come only with a second reading."""

import gzip
import hashlib
import json
import lzma
import tarfile
from pathlib import Path

import pytest

from gpupolicy import InputError
from gpupolicy.collector.request import request_for
from gpupolicy.collector.transports import image
from tests.support import image_formats as pack
from tests.support.image_formats import layer, texts_of, tree_of
from tests.support.servers import need_root

BASE = layer(
    ("etc/gone", "old"),
    ("etc/folder/file", "old"),
    ("etc/opaque/deep/old", "old"),
    ("etc/again/old", "old"),
    ("etc/becomes a file/old", "old"),
    ("usr/lib/kept", "old"),
    ("lib", Path("usr/lib")),
    ("lib64", Path("/usr/lib")),
)


def test_whiteouts_apply_to_the_layers_below(tmp_path):
    upper = layer(
        ("etc/.wh.gone", ""),
        ("etc/.wh.folder", ""),
        ("etc/opaque/deep/new", "new"),
        ("etc/opaque/.wh..wh..opq", ""),
        ("etc/again/new", "new"),
        ("etc/.wh.again", ""),
        ("etc/becomes a file", "new"),
        ("lib", None),
        ("lib/.wh..wh..opq", ""),
        ("lib64/through a link", "new"),
    )
    layout = pack.oci_layout(tmp_path / "layout", {"node": [BASE, upper, layer()]})
    new = ("/etc/opaque/deep/new", "/etc/again/new", "/etc/becomes a file", "/usr/lib/through a link")
    expected = {"/usr/lib/kept": "old", **dict.fromkeys(new, "new")}
    assert texts_of(layout) == expected
    assert texts_of(pack.skopeo(layout, "oci-archive", tmp_path / "oci")) == expected
    assert texts_of(pack.skopeo(layout, "docker-archive", tmp_path / "docker")) == expected


def test_what_podman_saves(tmp_path):
    need_root()
    (tmp_path / "base").write_bytes(BASE)
    saved = pack.podman_save(tmp_path / "base", tmp_path / "saved")
    assert texts_of(saved) == texts_of(tmp_path / "base")


def test_a_layer_must_be_there_and_match_its_digest(tmp_path):
    upper = layer(("root/.bash_history", "secret"))
    layout = pack.oci_layout(tmp_path / "layout", {"node": [BASE, upper]})
    blob = layout / "blobs/sha256" / hashlib.sha256(upper).hexdigest()
    for content in (upper.replace(b"secret", b"      "), layer(), b""):
        blob.write_bytes(content)
        with pytest.raises(InputError, match="does not match its digest"):
            tree_of(layout)
    blob.unlink()
    with pytest.raises(InputError, match=f"is not whole: it lacks blobs/sha256/{blob.name}"):
        tree_of(layout)
    (tmp_path / "outside").write_bytes(upper)
    blob.symlink_to(tmp_path / "outside")
    with pytest.raises(InputError, match="is not whole"):
        tree_of(layout)


def test_a_manifest_must_match_its_digest(tmp_path):
    layout = pack.oci_layout(tmp_path / "layout", {"node": [BASE]})
    [manifest] = json.loads((layout / "index.json").read_text())["manifests"]
    with open(layout / "blobs" / manifest["digest"].replace(":", "/"), "a") as file:
        file.write(" ")
    with pytest.raises(InputError, match="does not match its digest"):
        tree_of(layout)


def test_several_images_are_refused_but_an_attestation_is_none(tmp_path):
    layout = pack.oci_layout(tmp_path / "layout", {"node": [BASE], "login": [layer()]})
    with pytest.raises(InputError, match=r"holds 2 images; .*: node, login"):
        tree_of(layout)
    index = json.loads((layout / "index.json").read_text())
    index["manifests"][1]["platform"] = {"os": "unknown", "architecture": "unknown"}
    (layout / "index.json").write_text(json.dumps(index))
    assert texts_of(layout, "/usr") == {"/usr/lib/kept": "old"}


@pytest.mark.parametrize(
    "text", ["", "{}", "[]", "[{}]", "[" * 100_000, '[{"Config": "\\u0000", "Layers": []}]', "\udcff"]
)
def test_a_bad_manifest_is_refused(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text, errors="surrogateescape")
    with pytest.raises(InputError, match=r"is damaged|holds no image|is not whole"):
        tree_of(tmp_path)


def test_cpio_archives_in_a_row_each_with_its_own_compression(tmp_path):
    def part(name, form="newc"):
        root = pack.write(tmp_path / name, {f"/etc/{name}": name, "/etc/last": name})
        return pack.cpio(root, tmp_path / f"{name}.cpio", form)

    data = part("a").read_bytes() + gzip.compress(part("b", "crc").read_bytes()) + bytes(7)
    data += lzma.compress(part("c", "odc").read_bytes()) + part("d").read_bytes()
    data += pack.compressed(part("e"), "lz4").read_bytes()
    (tmp_path / "joined").write_bytes(data)
    assert texts_of(tmp_path / "joined") == {"/etc/last": "e", **{f"/etc/{name}": name for name in "abcde"}}
    (tmp_path / "joined").write_bytes(part("f").read_bytes() + b"something else")
    with pytest.raises(InputError, match="a header is not valid"):
        tree_of(tmp_path / "joined")


@pytest.mark.parametrize(
    "data", [BASE + BASE, BASE[:1024] + bytes(512) + BASE[1536:], BASE[:1024] + b"x" + BASE[1025:]]
)
def test_tar_members_that_a_reader_would_miss_refuse_the_archive(tmp_path, data):
    (tmp_path / "tar").write_bytes(data)
    with pytest.raises(InputError, match="is damaged"):
        tree_of(tmp_path / "tar")


def test_a_hard_link_to_nothing_is_not_an_empty_file(tmp_path):
    link = tarfile.TarInfo("etc/link")
    link.type, link.linkname = tarfile.LNKTYPE, "nowhere"
    (tmp_path / "tar").write_bytes(link.tobuf() + BASE)
    with pack.opened(tmp_path / "tar") as node, pytest.raises(OSError, match="hard link"):
        node.read_if_present("/etc/link")


def test_the_probe_can_read_any_file_of_a_compressed_archive(tmp_path, monkeypatch):
    """Each file names the next one, so the archive is read again for each."""

    def follow(node, name, request):
        path = "/opt/first"
        while path.startswith("/"):
            path = node.file(path)
        return collect_image(node, name, request)

    collect_image = image.probe.collect_image
    monkeypatch.setattr(image.probe, "collect_image", follow)
    files = [("srv/second", "/usr/third"), ("opt/first", "/srv/second"), ("usr/third", "the end")]
    (tmp_path / "tar").write_bytes(gzip.compress(layer(*files)))
    evidence = image.collect(str(tmp_path / "tar"), request_for([])).to_json()["evidence"]
    assert [evidence["file"][f"/{name}"] for name, _ in files] == [text for _, text in files]
