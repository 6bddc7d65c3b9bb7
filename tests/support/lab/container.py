"""A container with real systemd and apt, reached by ssh without a port. It is never privileged.

python -m tests.support.lab.container up NAME FOLDER [IMAGE] | down NAME
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from tests.support.lab import built, debian, keys, run, standins, write_ssh_config
from tests.support.lab.distributions import AptDistribution

_PACKAGES = ("grub2-common", "gpg", "gpg-agent", "rpm", "dnf", "dnf-plugins-core", "containerd", "python3-venv")


def debian_archive():
    """Return the tar file of the lab's Debian."""
    return built("rootfs", lambda folder: debian(folder / "rootfs.tar", _PACKAGES), _PACKAGES) / "rootfs.tar"


def debian_image():
    """Return podman's name for the lab's Debian."""
    return _imported(debian_archive())


def _imported(archive):
    """Return the name of podman's image of a tar file, which is imported once."""
    about = Path(archive).stat()
    name = f"localhost/gpupolicy-lab:{about.st_size}-{about.st_mtime_ns}"
    if subprocess.run(["podman", "image", "exists", name], check=False).returncode:
        run("podman", "import", "--quiet", archive, name)
    return name


def _image_name(image):
    if not image:
        return debian_image()
    if Path(image).is_file():
        return _imported(image)
    return image


class Container:
    """A container by its name. `folder` gets its ssh configuration and its inventory."""

    def __init__(self, name, folder=None):
        self.name = name
        self.distribution = None
        self.folder = None
        if folder:
            self.folder = Path(folder)

    def up(self, image=None, volumes=(), network=False, distribution=None):
        """Start it from a tar file or an image that podman has, or else as Debian with the stand-in repositories.

        With one of `distributions`, that Debian is named as another system.
        """
        volumes = [f"{keys()}:/run/lab", *volumes]
        if not image:
            volumes.append(f"{standins.repository()}:/mnt/standins")
        options = [
            "--detach",
            "--systemd=always",
            f"--name={self.name}",
            f"--hostname={self.name}",
            "--ulimit=nofile=4096",  # podman's own limits may exceed ours
            "--ulimit=nproc=4096",
        ]
        if image or network:
            options.append("--network=slirp4netns")  # podman's bridge would change the firewall
        else:
            options.append("--network=none")
        options += [f"--volume={volume}:ro" for volume in volumes]
        # crun refuses hybrid cgroups.
        run("podman", "--runtime=runc", "run", *options, _image_name(image), "/sbin/init")
        self.wait_for_systemd()
        self.sh("mkdir -p /run/sshd")
        sshd = "/usr/sbin/sshd -i -f /dev/null -h /run/lab/host -oAuthorizedKeysFile=/run/lab/user.pub -oStrictModes=no"
        sshd += " '-oSubsystem=sftp internal-sftp'"
        write_ssh_config(self.folder, self.name, f"ProxyCommand podman exec -i {self.name} {sshd}")
        if image:
            return self
        if distribution:
            self.distribution = distribution
            self.sh(distribution.script())
        elif network:
            self.sh("sh /mnt/standins/prepare.sh online")
        else:
            self.sh("sh /mnt/standins/prepare.sh offline")
        return self

    def wait_for_systemd(self):
        deadline = time.monotonic() + 120
        while self.sh("systemctl is-system-running || true").strip() not in ("running", "degraded"):
            if time.monotonic() > deadline:
                raise RuntimeError(f"systemd did not start in {self.name}")
            time.sleep(0.3)

    def state(self):
        """Return a checksum of each file that a role could change."""
        places = "/etc /boot /usr/local /var/lib/dpkg/status /var/lib/apt/lists"
        return self.sh(f"find {places} -type f | sort | xargs md5sum")

    def versions(self):
        """Return each installed package as its name and its version, without an RPM's epoch."""
        listing = self.sh((self.distribution or AptDistribution).LIST_PACKAGES)
        return {tuple(line.split()) for line in listing.splitlines() if not line.startswith("gpg-pubkey ")}

    def write(self, path, text):
        """Write a file in the container."""
        run("podman", "exec", "-i", self.name, "tee", path, input=text)

    def sh(self, script):
        """Run a shell script in the container, and return its output."""
        return run("podman", "exec", "-i", self.name, "sh", "-ec", script, stdin=subprocess.DEVNULL)

    def enter(self, *argv):
        """Run a command in its namespaces, with the right to mount. Return the id of its first process."""
        pid = json.loads(run("podman", "inspect", self.name))[0]["State"]["Pid"]
        run("nsenter", f"--target={pid}", "--mount", "--pid", *argv)
        return pid

    def cover(self, folder, files):
        """Hide a folder of /sys or /proc behind these files, in the container's own mount namespace."""
        pid = self.enter("mount", "-t", "tmpfs", "tmpfs", folder)
        for name, content in files.items():
            path = Path(f"/proc/{pid}/root{folder}") / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.write_text(content)

    def root(self):
        """Return its root file system as a folder, without what is mounted in it."""
        return run("podman", "mount", self.name).strip()

    def down(self):
        run("podman", "rm", "--force", "--ignore", "--time=0", self.name)


if __name__ == "__main__":
    verb, name, *rest = sys.argv[1:]
    Container(name).down()
    if verb == "up":
        folder, *image = rest
        Container(name, folder).up(*image)
