"""A container that acts as a GPU server: it comes back after `systemctl reboot`, with what its disk says it boots."""

import json
import subprocess
import threading

from tests.support.lab import run, standins
from tests.support.lab.container import Container
from tests.support.nodes.settable import gpu

KERNEL = "6.1.0-50-amd64"
DRIVER = "580.95.05"


class Server(Container):
    def install(self, faults=""):
        """Start it, and install a driver as a site would, without gpupolicy."""
        self.up()
        packages = ("nvidia-dkms-580-open", "nvidia-kernel-common-580", "libnvidia-compute-580", "nvidia-persistenced")
        self.sh(f"""
            echo 'deb [signed-by={standins.BASE}/key.asc] file://{standins.BASE}/deb/nvidia /' >>/etc/apt/sources.list
            apt-get update -qq
            apt-get install -qq linux-headers-{KERNEL} {" ".join(f"{name}={DRIVER}-1" for name in packages)}
            echo '{json.dumps([gpu(0x19), gpu(0x3B)])}' >/etc/lab-gpus.json
            echo '{faults}' >/etc/lab-faults
            systemctl mask --quiet ssh.service  # it would let connections in before the boot is complete
        """)
        self.boot()
        self._is_off = False
        self.restarts = 0
        self._power = threading.Thread(target=self._keep_powered)
        self._power.start()
        return self

    def boot(self):
        """Make /proc and /sys show what a boot of GRUB's default entry would give."""
        self.enter("/usr/bin/python3", f"{standins.BASE}/boot")

    def _keep_powered(self):
        while not subprocess.run(["podman", "wait", self.name], capture_output=True, check=False).returncode:
            if self._is_off:
                return
            run("podman", "--runtime=runc", "start", self.name)
            self.boot()
            self.restarts += 1

    def boots(self):
        """Return the kernel and the driver of each boot so far."""
        return self.sh("cat /var/log/lab-boots").splitlines()

    def packages(self):
        return self.sh("dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\\n' | grep ^installed")

    def limits(self):
        return self.sh("nvidia-smi --query-gpu=power.limit").split()

    def down(self):
        self._is_off = True
        super().down()
        if hasattr(self, "_power"):
            self._power.join()
