"""A rollback's work on one node, after changes that are made by hand where the roles would make them."""

import base64
import json
import subprocess
import time
from pathlib import PurePosixPath

import pytest

from gpupolicy.collector.source import Source
from gpupolicy.rollout import remote_calls
from gpupolicy.rollout.remote import record
from tests.support.lab.server import DRIVER, KERNEL
from tests.support.lab.standins import BASE
from tests.support.stored import STORED, read_json

OLD, NEW = "580.95.05-1", "580.178.04-1"
NAMES = ("nvidia-dkms-580-open", "nvidia-kernel-common-580")


def install(version):
    return f"apt-get install -qq --allow-downgrades {' '.join(f'{name}={version}' for name in NAMES)}"


def test_a_transaction_that_broke_is_undone_and_the_work_of_others_is_not(node):
    node.sh(f"""
        echo 'deb [signed-by={BASE}/key.asc] file://{BASE}/deb/nvidia /' >/etc/apt/sources.list.d/site.list
        apt-get update -qq; apt-get install -qq linux-headers-6.1.0-50-amd64; {install(OLD)}
        mkdir /etc/docker; echo before >/etc/docker/daemon.json
    """)
    assert node.ask("save_baseline", sysctl=[]) == {}
    assert node.ask("begin_change") == {}
    node.sh(f"""
        apt-get install -qq nvidia-imex; echo ours >/etc/docker/daemon.json
        printf '#!/bin/sh\\nexit 1\\n' >/usr/local/sbin/dkms; chmod +x /usr/local/sbin/dkms
        mv /usr/sbin/dkms /root; cp /usr/local/sbin/dkms /usr/sbin; ! {install(NEW)}
    """)
    assert node.ask("end_change") == {}
    node.sh("dpkg -i /mnt/standins/deb/nvidia/nvlsm_*; echo theirs >/etc/docker/daemon.json")
    assert node.ask("begin_change") == {}
    assert node.ask("end_change") == {}

    node.sh("mv /etc/apt/sources.list.d/site.list /root")
    assert f"no repository has nvidia-dkms-580-open {OLD}" in node.ask("restore", check=True)["error"]
    node.sh("mv /root/site.list /etc/apt/sources.list.d")
    for _ in range(2):  # DKMS is still broken, and a second attempt must not take the first for a success
        assert "failed" in node.ask("restore", check=False)["error"]
    node.sh("rm /usr/local/sbin/dkms; mv /root/dkms /usr/sbin")
    assert node.ask("restore", check=False) == {
        "reboot": None,
        "notes": ["/etc/docker/daemon.json was changed again since, and stays as it is"],
    }
    found = node.sh("dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\\n' 'nv*' | grep -v ^not-installed")
    assert found.splitlines() == [*(f"installed {name} {OLD}" for name in NAMES), "installed nvlsm 2025.06.5-1"]


def reboot(server):
    restarts = server.restarts
    subprocess.run(["podman", "exec", server.name, "systemctl", "reboot"], check=False)  # the shutdown may cut it off
    deadline = time.monotonic() + 300
    while server.restarts == restarts:
        assert time.monotonic() < deadline, "it did not come back"
        time.sleep(0.2)
    server.wait_for_systemd()


def restore(server):
    source = Source(inventories=(str(server.folder / "inventory.ini"),))
    return dict(remote_calls.ask(source, 300, action="restore", plan="0123abcd", check=False))[server.name]


def put_back(server, stored):
    """Give a server the packages, the files and the record that a rollout left on another one."""
    now = stored["after"]["packages"]["apt"]
    words = []
    for name in stored["moved"]:
        if name in now:
            words.append(f"{name}={now[name][-1]}")
        else:
            words.append(f"{name}-")
    server.sh(f"apt-get install -qq {' '.join(words)}; mkdir -p {record.FOLDER}")
    for path in record.changed_paths(stored["before"]["files"], stored["after"]["files"]):
        file = stored["after"]["files"][path]
        server.sh(f"mkdir -p {PurePosixPath(path).parent}")
        if "link" in file:
            server.sh(f"ln -sf {file['link']} {path}")
        else:
            server.write(path, base64.b64decode(file["data"]).decode())
            server.sh(f"chmod {file['mode']:o} {path}")
    server.write(record.path_of("0123abcd"), json.dumps(stored))
    server.sh("update-grub")
    reboot(server)


@pytest.mark.long
def test_a_host_is_restored_from_the_record_that_the_first_release_wrote(site):
    (server,) = site.start(count=1)
    packages = server.packages()
    arguments = server.sh("cat /proc/cmdline")
    put_back(server, read_json(STORED / "1-rollout-halted/record.json.gz"))
    assert server.boots()[-1] == "6.1.0-51-amd64 595.91.07"
    assert "nosmt" in server.sh("cat /proc/cmdline")

    assert "it runs 6.1.0-51-amd64, and ran 6.1.0-50-amd64" in restore(server)["reboot"]
    reboot(server)
    assert restore(server) == {"reboot": None, "notes": []}
    assert server.boots()[-1] == f"{KERNEL} {DRIVER}"
    assert (server.packages(), server.sh("cat /proc/cmdline")) == (packages, arguments)
    assert server.limits() == ["600.00", "700.00"]
    assert server.sh("find /etc /usr/local -name '*gpupolicy*'") == ""
