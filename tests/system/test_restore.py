"""A rollback's work on one node, after changes that are made by hand where the roles would make them."""

from tests.support.lab.standins import BASE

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
