"""Whether the kernel would load a module that DKMS builds."""

import glob
import os
import re
from typing import List

from ..system import read_bytes, read_text

CERTIFICATES = ("/var/lib/dkms/mok.pub", "/var/lib/shim-signed/mok/MOK.der")
KEYS = ("/var/lib/dkms/mok.key", "/var/lib/shim-signed/mok/MOK.priv")


def _enforces_signatures() -> bool:
    if read_bytes("/sys/firmware/efi/efivars/SecureBoot-*")[4:5] == b"\1":
        return True
    if read_text("/sys/module/module/parameters/sig_enforce") == "Y":
        return True
    return bool(re.search(r"\[(integrity|confidentiality)\]", read_text("/sys/kernel/security/lockdown")))


def _dkms_setting(name: str) -> str:
    """Return the value of the last setting such as `mok_certificate=/root/mok.der`, or "" if there is none."""
    values = [""]
    for settings in ["/etc/dkms/framework.conf", *sorted(glob.glob("/etc/dkms/framework.conf.d/*.conf"))]:
        values += re.findall(r"(?m)^\s*" + name + r"""=["']?([^"'\s]+)""", read_text(settings))
    return values[-1]


def _dkms_certificates() -> List[bytes]:
    """Return the certificates that DKMS may sign with."""
    paths = list(CERTIFICATES)
    if _dkms_setting("mok_certificate"):
        paths = [_dkms_setting("mok_certificate")]
    certificates = [read_bytes(path) for path in paths]
    return [certificate for certificate in certificates if certificate]


def _dkms_has_key() -> bool:
    """Say whether DKMS has its private key. A sealed image has none, and DKMS then replaces the certificate too."""
    key = _dkms_setting("mok_signing_key")
    if not key:
        return any(os.path.exists(path) for path in KEYS)
    is_plain_path = key.startswith("/") and "$" not in key
    return not is_plain_path or os.path.exists(key)


def dkms_certificate_is_enrolled() -> bool:
    """Say whether DKMS's certificates are among this machine's owner keys."""
    certificates = _dkms_certificates()
    enrolled = read_bytes("/sys/firmware/efi/mok-variables/MokListRT")
    if not enrolled:
        enrolled = read_bytes("/sys/firmware/efi/efivars/MokListRT-*")
    return bool(certificates) and all(certificate in enrolled for certificate in certificates)


def _trusts_dkms_key() -> bool:
    """Say whether DKMS signs with an enrolled machine owner key, and the kernel accepts such keys."""
    if not dkms_certificate_is_enrolled() or not _dkms_has_key():
        return False
    return ".machine: empty" not in read_text("/proc/keys")


def rejects_dkms() -> bool:
    """Say whether the running kernel demands signed modules, and does not trust the key that DKMS signs with."""
    return _enforces_signatures() and not _trusts_dkms_key()
