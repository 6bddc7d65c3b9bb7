"""Keys as openssl makes them, and envelopes that are made and read without gpupolicy's code."""

import base64
import json
import subprocess

from tests.support.helpers import require

PAYLOAD_TYPE = "application/vnd.in-toto+json"
# A kind of key: the arguments with which openssl makes it, and the hash that it signs.
KINDS = {
    "ed25519": ("genpkey -algorithm ed25519", None),
    "p256": ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256", "sha256"),
    "p256-traditional": ("ecparam -genkey -name prime256v1", "sha256"),
    "p384": ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384", "sha384"),
    "p521": ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521", "sha512"),
    "rsa": ("genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048", "sha256"),
    "rsa-traditional": ("genrsa -traditional 2048", "sha256"),
}


def openssl(*arguments, input=None):
    """Return what openssl prints."""
    command = [require("openssl"), *map(str, arguments)]
    return subprocess.run(command, input=input, capture_output=True, check=True).stdout


def make_key(folder, name="key", arguments=KINDS["ed25519"][0]):
    """Write NAME.pem and NAME.pub."""
    private = folder / f"{name}.pem"
    private.write_bytes(openssl(*arguments.split()))
    (folder / f"{name}.pub").write_bytes(openssl("pkey", "-in", private, "-pubout"))


def pae(payload_type, payload):
    """Return the bytes that DSSE signs."""
    return b"DSSEv1 %d %s %d %s" % (len(payload_type), payload_type.encode(), len(payload), payload)


def statement_in(path):
    return json.loads(base64.b64decode(json.loads(path.read_text())["payload"]))


def envelope_by_openssl(payload, key, *options, payload_type=PAYLOAD_TYPE):
    """Return an envelope without a keyid, whose signature openssl made."""
    message = key.with_suffix(".message")
    message.write_bytes(pae(payload_type, payload))
    signature = openssl("pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", message, *options)
    return {
        "payloadType": payload_type,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"sig": base64.b64encode(signature).decode()}],
    }
