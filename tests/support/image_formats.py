"""Packs a folder in each format of image, with the formats' real tools, and reads an image's whole tree back."""

import hashlib
import io
import json
import os
import stat
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gpupolicy.collector.request import request_for
from gpupolicy.collector.transports import image
from gpupolicy.collector.transports.image.workspace import find_program
from tests.support.helpers import lacking

MIB = 1 << 20
LINUX = "0FC63DAF-8483-4772-8E79-3D69D8477DE4"
BIOS_BOOT = "21686148-6449-6E6F-744E-656564454649"
EFI = "C12A7328-F81F-11D2-BA4B-00A0C93EC93B"
XBOOTLDR = "BC13C2FF-59E6-4262-A352-B275FD6F7172"
ROOT_X86 = "4F68BCE3-E8CD-4DB1-96E7-FBCAF984B709"
USR_X86 = "8484680C-9521-48C6-9C11-B0720656F69E"
HOME = "933AC7E1-2EB4-4F13-B844-0E14E2AEF915"


def run(tool, *arguments, **options):
    """Run a tool, and return its output. Many of these tools have no --version, so `require` cannot try them."""
    program = find_program(tool) or lacking(tool)
    environment = os.environ | {"LC_ALL": "C.UTF-8", "MTOOLS_SKIP_CHECK": "1"}
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, env=environment, check=False, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def write(root, files):
    """Write text files, given by their paths, and return the folder."""
    root.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return root


def ext4(root, path, *options, mebibytes=8, kind="ext4"):
    run("mke2fs", "-q", "-F", "-t", kind, "-d", root, *options, path, f"{mebibytes}M")
    return path


def fat(root, path, *options, mebibytes=2):
    run("mkfs.fat", "-C", *options, path, mebibytes * 1024)
    if names := sorted(root.iterdir()):
        run("mcopy", "-s", "-i", path, *names, "::")
    return path


def squashfs(root, path, *options):
    run("mksquashfs", root, path, "-quiet", "-no-progress", "-processors", "1", "-mem", "64M", *options)
    return path


def erofs(root, path, *options):
    run("mkfs.erofs", *options, path, root)
    return path


def tar(root, path, *options):
    run("tar", "-cf", path, *options, "-C", root, ".")
    return path


def cpio(root, path, form="newc"):
    names = run("find", ".", "-print0", cwd=root)
    path.write_bytes(run("cpio", "-o", "-0", "-H", form, input=names, cwd=root))
    return path


def compressed(path, tool):
    target = path.with_name(f"{path.name}-{tool}")
    target.write_bytes(run(tool, "-1", "-c", input=path.read_bytes()))
    return target


def qcow2(raw, path, *options):
    run("qemu-img", "convert", "-f", "raw", "-O", "qcow2", *options, raw, path)
    return path


@dataclass
class Part:
    """A partition with the content of a file. `fields` are more of sfdisk's. On MBR, 5 and above are logical."""

    number: int
    content: Path
    type: str = LINUX
    fields: str = ""


def disk(path, parts, label="gpt"):
    """Write a disk whose partitions lie in the given order, each after a gap of 1 MiB."""
    lines = [f"label: {label}"]
    if label == "dos":
        lines.append("label-id: 0x1a2b3c4d")
    offsets = []
    end = 0
    for part in parts:
        if label == "dos" and part.number == 5:
            lines.append(f"{path}p4: start={end // 512}, type=5")
        size = -(-part.content.stat().st_size // MIB) * MIB
        offsets.append(end + MIB)
        end += MIB + size
        place = f"start={offsets[-1] // 512}, size={size // 512}"
        lines.append(f"{path}p{part.number}: {place}, type={part.type}, {part.fields}".rstrip(", "))
    with open(path, "wb") as file:
        file.truncate(end + MIB)
    run("sfdisk", "-q", "--no-reread", "--no-tell-kernel", path, input="\n".join(lines).encode())
    for part, offset in zip(parts, offsets, strict=True):
        run("dd", f"if={part.content}", f"of={path}", "bs=1M", f"seek={offset // MIB}", "conv=notrunc,sparse")
    return path


def split_off(root, folder, *points):
    """Copy a tree, and move what is below each point to a tree of its own. Return the root's and then theirs."""
    rest = folder / "rest"
    folder.mkdir()
    run("cp", "-a", root, rest)
    trees = {}
    for point in sorted(points, reverse=True):
        trees[point] = (rest / point).rename(folder / point.replace("/", "-"))
        (rest / point).mkdir()
    return [rest, *(trees[point] for point in points)]


def layer(*members):
    """Return a tar archive. A member is a path with a file's text, with None for a folder, or with a link's Path."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, value in members:
            info = tarfile.TarInfo(name)
            content = b""
            if value is None:
                info.type = tarfile.DIRTYPE
            elif isinstance(value, Path):
                info.type, info.linkname = tarfile.SYMTYPE, str(value)
            else:
                content = value.encode()
                info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def oci_layout(folder, images):
    """Write an OCI layout. `images` has each image's name with its layers, as plain tar archives."""
    (folder / "blobs/sha256").mkdir(parents=True)

    def blob(kind, data):
        digest = hashlib.sha256(data).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(data)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": f"sha256:{digest}", "size": len(data)}

    manifests = []
    for name, layers in images.items():
        blobs = [blob("layer.v1.tar", data) for data in layers]
        rootfs = {"type": "layers", "diff_ids": [item["digest"] for item in blobs]}
        config = blob("config.v1+json", json.dumps({"architecture": "amd64", "os": "linux", "rootfs": rootfs}).encode())
        manifest = blob(
            "manifest.v1+json", json.dumps({"schemaVersion": 2, "config": config, "layers": blobs}).encode()
        )
        manifests.append(manifest | {"annotations": {"org.opencontainers.image.ref.name": name}})
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": manifests}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return folder


def skopeo(layout, transport, path, *options):
    """Let skopeo write the image of a layout anew, as podman does with the same library."""
    run("skopeo", "--insecure-policy", "copy", "-q", *options, f"oci:{layout}", f"{transport}:{path}")
    return path


def podman_save(rootfs_tar, path):
    with tempfile.TemporaryDirectory(dir="/tmp") as storage:  # podman refuses a long path
        podman = ["podman", "--root", f"{storage}/root", "--runroot", f"{storage}/run", "--storage-driver", "vfs"]
        podman += ["--events-backend", "none", "--tmpdir", f"{storage}/tmp"]
        run(*podman, "import", "-q", rootfs_tar, "localhost/node:1")
        run(*podman, "save", "-q", "-o", path, "localhost/node:1")
    return path


def opened(path):
    return image.opened(str(path), request_for([]))


def tree_of(path, top="/"):
    """Return all that the probe could read below `top`: each file's owner, mode, size and text, and each link."""
    with opened(path) as node:
        tree = dict(walk(node, top.rstrip("/")))
        if node.needs_another_run():
            tree = dict(walk(node, top.rstrip("/")))
        node.raise_failure()
    return tree


def texts_of(path, top="/"):
    """Return each regular file's text."""
    return {name: found["text"] for name, found in tree_of(path, top).items() if "text" in found}


def walk(node, folder):
    for name in node.listdir(folder or "/"):
        path = f"{folder}/{name}"
        target = node.link_target(path)
        if name == "lost+found":
            continue
        if target is not None:
            yield path, {"target": target}
        elif stat.S_ISREG(os.stat(node.real(path)).st_mode):
            text = node.read(path, limit=64 * MIB, encoding="latin-1")
            yield path, {"ownership": list(node.ownership(path)), "size": node.size(path), "text": text}
        else:
            yield path, {}
            try:
                yield from walk(node, path)
            except NotADirectoryError:
                yield path, {"special": True}


def hide_tool(monkeypatch, tool):
    """Let gpupolicy find every program but one."""

    def find_other_program(name):
        if name == tool:
            return None
        return find_program(name)

    monkeypatch.setattr(image.workspace, "find_program", find_other_program)
