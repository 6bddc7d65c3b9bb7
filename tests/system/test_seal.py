"""What the seal role does with private keys, and that the audit agrees with it."""

import re

import pytest

from gpupolicy import audit
from gpupolicy.collector.source import Source
from gpupolicy.knowledge.exposure import keyed
from tests.support.helpers import policy
from tests.support.lab import run

DKMS_KEY = "/var/lib/dkms/mok.key"
SNAKEOIL_KEY = "/etc/ssl/private/ssl-cert-snakeoil.key"
MUNGE_KEY = "/etc/munge/munge.key"
# Debian's DKMS builds and signs a module of two lines.
BUILD_A_MODULE = """
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends dkms linux-headers-cloud-amd64 openssl ssl-cert munge
    mkdir /usr/src/tiny-1; cd /usr/src/tiny-1
    printf '#include <linux/module.h>\\nMODULE_LICENSE("GPL");\\n' >tiny.c
    echo 'obj-m := tiny.o' >Makefile
    printf '%s\\n' PACKAGE_NAME=tiny PACKAGE_VERSION=1 BUILT_MODULE_NAME=tiny DEST_MODULE_LOCATION=/updates >dkms.conf
    dkms build tiny/1 -k "$(ls /lib/modules)"
"""
SIGNATURE = "modinfo -F sig_key /var/lib/dkms/tiny/1/*/*/module/tiny.ko"


def seal(node, **options):
    """Run the role, and return its output with the lines joined again that Ansible wrapped."""
    done = node.play("seal", gpupolicy_image_mode=True, **options)
    assert done.returncode == 0, done.stdout[-5000:]
    return " ".join(done.stdout.split())


def audited_keys(node):
    """Return the status of each private key that the audit finds in the container's files, by its path."""
    report = audit.evaluate(Source(image=node.root()), [policy()], only=["security.credentials"])
    messages = {f"the image contains {kind['title']}" for kind in keyed("credentials") if "seal" in kind}
    return {result.subject: result.status for result in report.hosts[0].results if result.message in messages}


@pytest.mark.long
def test_the_keys_that_debians_packages_make(start):
    node = start(network=True)
    node.sh(BUILD_A_MODULE)
    signature = node.sh(SIGNATURE).strip()
    old_snakeoil_key = node.sh(f"md5sum {SNAKEOIL_KEY}")
    every_key = {DKMS_KEY: "fail", SNAKEOIL_KEY: "warn", MUNGE_KEY: "warn"}
    assert signature
    assert audited_keys(node) == every_key

    assert f"Sealing removes {DKMS_KEY}" in seal(node, check=True)
    assert audited_keys(node) == every_key

    said = seal(node, gpupolicy_module_key_trusted=True)
    assert re.search(f"Sealing keeps {DKMS_KEY}, [^[]* Secure Boot would reject", said)
    assert re.search(f"Sealing keeps {MUNGE_KEY}, [^[]* add munge-key or its path to", said)
    assert audited_keys(node) == {DKMS_KEY: "fail", MUNGE_KEY: "warn"}

    assert "each node must then enrol that certificate" in seal(node, gpupolicy_seal_remove_keys=["munge-key"])
    assert audited_keys(node) == {}
    assert node.sh(f"test -s /var/lib/dkms/mok.pub; {SIGNATURE}").strip() == signature
    assert "changed=0" in seal(node)

    # The next boot makes ssl-cert's key, and DKMS's next build makes its own.
    run("podman", "--runtime=runc", "restart", node.name)
    node.wait_for_systemd()
    assert node.sh(f"md5sum {SNAKEOIL_KEY}") != old_snakeoil_key
    assert node.sh(f"stat -c '%a %G' {SNAKEOIL_KEY}") == "640 ssl-cert\n"
    node.sh('dkms build --force tiny/1 -k "$(ls /lib/modules)"')
    assert node.sh(SIGNATURE).strip() not in ("", signature)
