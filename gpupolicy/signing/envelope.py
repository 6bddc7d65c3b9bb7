"""The DSSE envelope around a statement. securesystemslib makes and checks the signatures."""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass

import msgspec
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes, PublicKeyTypes
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, Signature, SSlibKey

from gpupolicy.files import decode, read_limited
from gpupolicy.model.errors import InputError

PAYLOAD_TYPE = "application/vnd.in-toto+json"
SIZE_LIMIT = 256 << 20
SIGNATURE_LIMIT = 16
# cosign reads only the first padding. The second is what in-toto's own tools write.
_RSA_SCHEMES = ("rsa-pkcs1v15-sha256", "rsassa-pss-sha256")
_FROM_URL_SAFE = str.maketrans("-_", "+/")


class BadSignatureError(Exception):
    """The key did not sign the envelope's payload. The message says what is known about why."""


@dataclass(frozen=True)
class _StoredSignature:
    sig: str
    keyid: str | None = None


@dataclass(frozen=True)
class _StoredEnvelope:
    """An envelope's file. The library's own reader refuses a signature without a keyid, which DSSE allows."""

    payload: str
    payloadType: str
    signatures: list[_StoredSignature]


def seal(payload: bytes, key: PrivateKeyTypes) -> str:
    """Return the text of an envelope in which the key signs the payload."""
    envelope = Envelope(payload, PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(key, _with_each_scheme(key.public_key())[0]))
    text = json.dumps(envelope.to_dict()) + "\n"
    if len(text) > SIZE_LIMIT:
        raise InputError(f"the signature would be larger than the limit of {SIZE_LIMIT >> 20} MiB; sign fewer files")
    return text


def verified_payload(path: str, key: PublicKeyTypes) -> bytes:
    """Return the payload of the envelope in a file, if the key signed it. Otherwise raise BadSignatureError."""
    stored = _load(path)
    payload = _from_base64(stored.payload, "payload", path)
    for signature in stored.signatures:
        signature_bytes = _from_base64(signature.sig, "signature", path)
        if _is_signed(payload, stored.payloadType, signature_bytes, key):
            break
    else:
        raise BadSignatureError(_why_not_signed(stored, path, key))
    if stored.payloadType != PAYLOAD_TYPE:
        raise InputError(f"{path}: its payloadType is {stored.payloadType[:80]!r}, and {PAYLOAD_TYPE} is needed")
    return payload


def is_envelope(path: str) -> bool:
    """Say whether a file is a DSSE envelope, whoever signed it."""
    try:
        _load(path)
    except InputError:
        return False
    return True


def _load(path: str) -> _StoredEnvelope:
    text = decode(read_limited(path, SIZE_LIMIT), path)
    if not text.strip():
        raise InputError(f"{path}: is empty, and so is not a DSSE envelope")
    try:
        stored = msgspec.json.decode(text, type=_StoredEnvelope)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path}: is not a DSSE envelope, such as `gpupolicy sign` writes: {error}") from None
    if len(stored.signatures) > SIGNATURE_LIMIT:
        raise InputError(f"{path}: has more than the limit of {SIGNATURE_LIMIT} signatures")
    return stored


def _from_base64(text: str, what: str, path: str) -> bytes:
    """Decode base64 in either of the alphabets that DSSE allows."""
    digits = text.translate(_FROM_URL_SAFE).rstrip("=")
    try:
        data = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise InputError(f"{path}: is not a DSSE envelope: its {what} is not base64") from None
    # The last digit may have spare bits, and a change in them would otherwise go unnoticed.
    if base64.b64encode(data).decode().rstrip("=") != digits:
        raise BadSignatureError(f"{path} was changed after it was signed")
    return data


def _is_signed(payload: bytes, payload_type: str, signature: bytes, key: PublicKeyTypes) -> bool:
    """Check one signature. Its keyid is only a hint, so it is given the key's own, which the library insists on."""
    for verifier in _with_each_scheme(key):
        envelope = Envelope(payload, payload_type, {verifier.keyid: Signature(verifier.keyid, signature.hex())})
        try:
            envelope.verify([verifier], threshold=1)
        except VerificationError:
            continue
        return True
    return False


def _why_not_signed(stored: _StoredEnvelope, path: str, key: PublicKeyTypes) -> str:
    if not stored.signatures:
        return f"{path} holds no signature"
    if _keyid(key) in [signature.keyid for signature in stored.signatures]:
        return f"{path} was changed after it was signed"
    return f"{path} was signed with another key, or was changed afterwards"


def _with_each_scheme(key: PublicKeyTypes) -> list[SSlibKey]:
    """Return the key once for each way in which it may have signed. The first is the way in which we sign."""
    if isinstance(key, rsa.RSAPublicKey):
        return [SSlibKey.from_crypto(key, _keyid(key), scheme) for scheme in _RSA_SCHEMES]
    return [SSlibKey.from_crypto(key, _keyid(key))]


def _keyid(key: PublicKeyTypes) -> str:
    """Return the key's fingerprint as OpenSSH writes it. cosign passes over a signature with any other keyid."""
    digest = serialization.ssh_key_fingerprint(key, hashes.SHA256())  # type: ignore[arg-type]
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
