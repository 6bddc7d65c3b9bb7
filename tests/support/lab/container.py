"""A container with real systemd and apt, reached by ssh without a port. It is never privileged.

python -m tests.support.lab.container up NAME FOLDER [IMAGE] | down NAME
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from tests.support.lab import built, debian, keys, run, standins, write_ssh_config

_PACKAGES = ("grub2-common", "gpg", "gpg-agent", "rpm", "dnf", "dnf-plugins-core", "containerd", "python3-venv")


def _base():
    folder = built("rootfs", lambda folder: debian(folder / "rootfs.tar", _PACKAGES), _PACKAGES)
    return _imported(folder / "rootfs.tar")


def _imported(archive):
    about = Path(archive).stat()
    name = f"localhost/gpupolicy-lab:{about.st_size}-{about.st_mtime_ns}"
    if subprocess.run(["podman", "image", "exists", name], check=False).returncode:
        run("podman", "import", "--quiet", archive, name)
    return name


class Container:
    def __init__(self, name, folder=None):
        self.name, self.folder = name, folder and Path(folder)

    def up(self, image=None, volumes=(), network=False):
        """`image` is a tar file or an image that podman has. Without one it is Debian with the stand-in repository."""
        volumes = [f"{keys()}:/run/lab", *volumes, *([] if image else [f"{standins.repository()}:/mnt/standins"])]
        run(
            # crun refuses hybrid cgroups; podman's own limits may exceed ours; its bridge would change the firewall.
            *("podman", "--runtime=runc", "run", "--detach", "--systemd=always", f"--name={self.name}"),
            *("--ulimit=nofile=4096", "--ulimit=nproc=4096", f"--hostname={self.name}"),
            f"--network={'slirp4netns' if image or network else 'none'}",
            *(f"--volume={volume}:ro" for volume in volumes),
            (_imported(image) if Path(image).is_file() else image) if image else _base(),
            "/sbin/init",
        )
        self.wait_for_systemd()
        self.sh("mkdir -p /run/sshd")
        sshd = "/usr/sbin/sshd -i -f /dev/null -h /run/lab/host -oAuthorizedKeysFile=/run/lab/user.pub -oStrictModes=no"
        sshd += " '-oSubsystem=sftp internal-sftp'"
        write_ssh_config(self.folder, self.name, f"ProxyCommand podman exec -i {self.name} {sshd}")
        if not image:
            self.sh(f"sh /mnt/standins/prepare.sh {'online' if network else 'offline'}")
        return self

    def wait_for_systemd(self):
        deadline = time.monotonic() + 120
        while self.sh("systemctl is-system-running || true").strip() not in ("running", "degraded"):
            if time.monotonic() > deadline:
                raise RuntimeError(f"systemd did not start in {self.name}")
            time.sleep(0.3)

    def state(self):
        """Whatever a role could change."""
        places = "/etc /boot /usr/local /var/lib/dpkg/status /var/lib/apt/lists"
        return self.sh(f"find {places} -type f | sort | xargs md5sum")

    def sh(self, script):
        return run("podman", "exec", "-i", self.name, "sh", "-ec", script, stdin=subprocess.DEVNULL)

    def enter(self, *argv):
        """Runs in its namespaces, with the right to mount. Gives the id of its first process."""
        pid = json.loads(run("podman", "inspect", self.name))[0]["State"]["Pid"]
        run("nsenter", f"--target={pid}", "--mount", "--pid", *argv)
        return pid

    def cover(self, folder, files):
        """Hides a folder of /sys or /proc behind these files, in the container's own mount namespace."""
        pid = self.enter("mount", "-t", "tmpfs", "tmpfs", folder)
        for name, content in files.items():
            path = Path(f"/proc/{pid}/root{folder}") / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def root(self):
        """Its root file system as a folder, without what is mounted in it."""
        return run("podman", "mount", self.name).strip()

    def down(self):
        run("podman", "rm", "--force", "--ignore", "--time=0", self.name)


if __name__ == "__main__":
    verb, name, *rest = sys.argv[1:]
    Container(name).down()
    if verb == "up":
        Container(name, rest[0]).up(*filter(None, rest[1:]))
