"""The images of the lab's cluster, since no registry is reached: gpupolicy's, and the one that holds a pod's sandbox.

gpupolicy's image is either built from the Containerfile, or assembled in a second from what is already installed.
"""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import uuid
from importlib import metadata
from pathlib import Path

from tests.support.lab import ROOT, built, container, run

IMAGE = "localhost/gpupolicy:lab"
PAUSE_IMAGE = "localhost/pause:lab"  # containerd.toml names it
VENV = "/opt/gpupolicy"
# What the Containerfile sets. Its test compares the two.
SETTINGS = {
    "User": "65532:65532",
    "Entrypoint": ["gpupolicy"],
    "Env": [f"PATH={VENV}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
}

_PYTHON = "python3.11"  # Debian 12's
_PROGRAMS = ("python3", _PYTHON, "sh", "dash", "sleep", "cat", "env", "false", "id", "ls", "test", "touch", "true")
_WHEELS_LIBRARIES = ("libgcc_s.so.1", "libpthread.so.0")
# An audit needs no Ansible, so the assembled image cannot run `enforce` or `rollout`.
_DISTRIBUTIONS = ("click", "jinja2", "markupsafe", "msgspec", "nvidia-ml-py", "pyyaml", "tzdata")
_SITE_PACKAGES = f"{VENV}/lib/{_PYTHON}/site-packages"


def debian_root():
    """Return the lab's Debian as a folder, which nothing may change. It has containerd, runc and Python."""
    archive = container.debian_archive()

    def unpack(folder):
        (folder / "root").mkdir()
        run("tar", "-C", folder / "root", "-xf", archive)

    return built("unpacked", unpack, archive.stat().st_mtime_ns) / "root"


def _python_layer():
    """Return a tar file with Debian's Python, a few programs, and the libraries that they load."""
    root = debian_root()

    def pack(folder):
        programs = [f"/usr/bin/{name}" for name in _PROGRAMS]
        linked = run("chroot", root, "sh", "-c", f"ldd {' '.join(programs)} /usr/lib/{_PYTHON}/lib-dynload/*.so")
        libraries = set(re.findall(r"(/lib\S+) \(0x", linked))  # libz.so.1 => /lib/x86_64-linux-gnu/libz.so.1 (0x7f)
        for name in _WHEELS_LIBRARIES:
            libraries.update(str(path).removeprefix(f"{root}/usr") for path in root.glob(f"usr/lib/*/{name}"))
        with tarfile.open(folder / "layer.tar", "w") as layer:
            for path in ("/bin", "/lib", "/lib64", "/tmp", "/etc/passwd", "/etc/group", *programs):
                if os.path.lexists(f"{root}{path}"):
                    layer.add(f"{root}{path}", path, recursive=False)
            for path in sorted(libraries):
                target = run("chroot", root, "realpath", path).strip()
                layer.add(f"{root}{target}", f"/usr{path}")
            for path in (f"/usr/lib/{_PYTHON}", f"/etc/{_PYTHON}"):
                layer.add(f"{root}{path}", path)

    return built("python-layer", pack, root, _PROGRAMS, _WHEELS_LIBRARIES) / "layer.tar"


def _add_bytes(archive, name, content, mode=0o644):
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    entry.mode = mode
    archive.addfile(entry, io.BytesIO(content))


def _working_tree_layer(path):
    """Write a tar file with the Containerfile's environment, from the working tree and the tests' own packages."""
    import tomllib  # Python 3.10 lacks it, and does not come here

    # A file that does not compile shows when a pod imports it.
    subprocess.run([sys.executable, "-m", "compileall", "-qq", ROOT / "gpupolicy"], check=False)
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as layer:
        for source, target in {"gpupolicy": "gpupolicy", **wheel["force-include"]}.items():
            layer.add(ROOT / source, f"{_SITE_PACKAGES}/{target}")
        for name in _DISTRIBUTIONS:
            for file in metadata.files(name):
                if file.locate().exists():
                    layer.add(file.locate(), f"{_SITE_PACKAGES}/{file}")
        _add_bytes(layer, f"{VENV}/pyvenv.cfg", b"home = /usr/bin\n")
        link = tarfile.TarInfo(f"{VENV}/bin/python3")
        link.type = tarfile.SYMTYPE
        link.linkname = "/usr/bin/python3"
        layer.addfile(link)
        script = f"#!{VENV}/bin/python3\nimport sys\nfrom gpupolicy.cli import main\nsys.exit(main())\n"
        _add_bytes(layer, f"{VENV}/bin/gpupolicy", script.encode(), 0o755)
    return path


def _write_archive(path, images):
    """Write images as `podman save` would. `images` maps a name to the image's settings and its layers."""
    architecture = run("dpkg", "--print-architecture").strip()
    digests = {}  # by layer
    manifest = []
    with tarfile.open(path, "w") as archive:
        for name, (settings, layers) in images.items():
            for layer in layers:
                if layer not in digests:
                    digests[layer] = hashlib.sha256(layer.read_bytes()).hexdigest()
                    archive.add(layer, digests[layer])
            names = [digests[layer] for layer in layers]
            rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in names]}
            config = {"architecture": architecture, "os": "linux", "config": settings, "rootfs": rootfs}
            config_name = f"config-{len(manifest)}.json"
            _add_bytes(archive, config_name, json.dumps(config).encode())
            manifest.append({"Config": config_name, "RepoTags": [name], "Layers": names})
        _add_bytes(archive, "manifest.json", json.dumps(manifest).encode())


def write_images(folder, use_containerfile=False):
    """Fill a new folder with the archives that each node imports."""
    folder.mkdir()
    images = {PAUSE_IMAGE: ({"Entrypoint": ["/bin/sleep", "infinity"]}, [_python_layer()])}
    # The packages of another Python would not load in Debian's.
    if use_containerfile or f"python3.{sys.version_info.minor}" != _PYTHON:
        containerfile_archive(folder / "containerfile.tar")
    else:
        images[IMAGE] = (SETTINGS, [_python_layer(), _working_tree_layer(folder / "layer")])
    _write_archive(folder / "assembled.tar", images)
    (folder / "layer").unlink(missing_ok=True)


def _pip_options():
    """Return podman's options that give a build this machine's settings for pip. None of them stays in the image."""
    settings = {}
    for line in run(sys.executable, "-m", "pip", "config", "list").splitlines():  # global.cert='/etc/ssl/ca.crt'
        key, _, value = line.partition("=")
        settings.setdefault(key.rpartition(".")[2], value.strip("'"))  # the environment's come first
    options = []
    if "index-url" in settings:
        options.append(f"--build-arg=PIP_INDEX_URL={settings['index-url']}")
    if "cert" in settings:
        options += [f"--volume={Path(settings['cert']).resolve()}:/run/pip.crt:ro", "--build-arg=PIP_CERT=/run/pip.crt"]
    return options


def build_containerfile(name):
    """Build the Containerfile on the lab's Debian, as podman's image `name`. The caller removes it."""
    options = [
        f"--build-arg=BASE={container.debian_image()}",
        "--pull=never",
        "--layers=false",
        "--isolation=chroot",  # which makes no cgroup
        "--network=host",  # for the package index
        "--ulimit=nofile=4096",
        "--ulimit=nproc=4096",
    ]
    run("podman", "build", *options, *_pip_options(), f"--tag={name}", ROOT)


def containerfile_archive(path):
    """Build the Containerfile, and write the image to `path` under the name `IMAGE`."""
    name = f"localhost/gpupolicy-{uuid.uuid4().hex[:8]}"
    build_containerfile(name)
    try:
        run("skopeo", "copy", "--quiet", f"containers-storage:{name}", f"docker-archive:{path}:{IMAGE}")
    finally:
        run("podman", "rmi", name)
    return path
