"""Throw-away machines for the roles: systemd containers and a virtual machine. They need root."""

import fcntl
import hashlib
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
STORE = ROOT / ".tools/lab"


def run(*argv, **options):
    """Return a command's output. If it fails, raise an error that shows the output."""
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{argv} ended with {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


def built(name, build, *recipe):
    """Return the folder that `build` fills. It is built once for each `recipe`, even if several tests ask at once."""
    folder = STORE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    STORE.mkdir(parents=True, exist_ok=True)
    with open(STORE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            for earlier in STORE.glob(f"{name}-{'?' * 12}"):
                shutil.rmtree(earlier)
            folder.mkdir()
            build(folder)
            (folder / "done").touch()
    return folder


def keys():
    """Return the folder with the lab's ssh keys, `user` and `host`."""

    def make(folder):
        for name in ("user", "host"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", folder / name)

    return built("keys", make)


def write_ssh_config(folder, name, *settings):
    """Write the files with which ssh and Ansible reach one machine."""
    (folder / "known_hosts").write_text(f"* {(keys() / 'host.pub').read_text()}")
    common = ("User root", f"IdentityFile {keys()}/user", f"UserKnownHostsFile {folder}/known_hosts")
    (folder / "ssh_config").write_text("\n  ".join([f"Host {name}", *common, *settings]) + "\n")
    variables = (
        f"ansible_ssh_common_args='-F {folder}/ssh_config' ansible_pipelining=true "
        "ansible_python_interpreter=/usr/bin/python3"
    )
    (folder / "inventory.ini").write_text(f"{name} {variables}\n")


def debian(target, packages, *options):
    """Build a Debian 12 root file system, from the mirror that this machine's apt uses."""
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian").split()
    base = ("systemd-sysv", "dbus", "python3", "openssh-server", "kmod", "procps", "iproute2")
    mmdebstrap = [
        "mmdebstrap",
        "--mode=root",
        "--variant=apt",
        "--dpkgopt=force-unsafe-io",
        "--components=main,contrib,non-free,non-free-firmware",
        f"--include={','.join([*base, *packages])}",
    ]
    run("unshare", "--mount", *mmdebstrap, *options, "bookworm", target, mirrors[0])
