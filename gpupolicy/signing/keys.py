"""Reads PEM keys as openssl writes them, and says what is wrong with any other file."""

from __future__ import annotations

import hashlib
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes, PublicKeyTypes
from cryptography.utils import CryptographyDeprecationWarning

from gpupolicy.files import decode, read_limited
from gpupolicy.model.errors import InputError

SIZE_LIMIT = 1 << 20
LEAST_RSA_BITS = 2048
_CURVES = {"secp256r1": "P-256", "secp384r1": "P-384", "secp521r1": "P-521"}
_KINDS = f"Ed25519, ECDSA on {', '.join(_CURVES.values())}, or RSA with at least {LEAST_RSA_BITS} bits"
_HOW_TO_MAKE = "`openssl genpkey -algorithm ed25519 -out KEY.pem` makes a key"
_PEM_LABEL = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----")
_OPENSSH = re.compile(r"BEGIN OPENSSH PRIVATE KEY|BEGIN SSH2 PUBLIC KEY|(?:ssh|ecdsa-sha2)-\S{1,40} AAAA")
_PRIVATE_LABELS = {"PRIVATE KEY", "ENCRYPTED PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY", "DSA PRIVATE KEY"}
_PUBLIC_LABELS = {"PUBLIC KEY", "RSA PUBLIC KEY"}


def load_private(path: str, ask_passphrase: Callable[[], bytes]) -> PrivateKeyTypes:
    """Return the private key in a file. `ask_passphrase` is called only if the key is encrypted."""
    pem, labels = _read_pem(path)
    if not _PRIVATE_LABELS.intersection(labels):
        if _PUBLIC_LABELS.intersection(labels):
            raise InputError(f"{path}: is a public key, and signing needs the private key")
        if "CERTIFICATE" in labels:
            raise InputError(f"{path}: is a certificate, and signing needs the private key")
        raise InputError(f"{path}: holds '{labels[0]}', which is no private key that is read; {_HOW_TO_MAKE}")
    _check_only_one(path, labels, _PRIVATE_LABELS)
    passphrase = None
    if "ENCRYPTED PRIVATE KEY" in labels or b"Proc-Type: 4,ENCRYPTED" in pem:
        passphrase = ask_passphrase()
    try:
        with _without_deprecation_warnings():
            key = serialization.load_pem_private_key(pem, passphrase)
            public_key = key.public_key()
    except UnsupportedAlgorithm:
        raise _other_kind(path) from None
    except (ValueError, TypeError):
        if passphrase is not None:
            raise InputError(f"{path}: the passphrase is wrong, or the key is damaged") from None
        raise InputError(f"{path}: the key is damaged") from None
    _check_kind(path, public_key)
    return key


def load_public(path: str) -> PublicKeyTypes:
    """Return the public key in a file."""
    pem, labels = _read_pem(path)
    if any(label.endswith("PRIVATE KEY") for label in labels):
        raise InputError(
            f"{path}: is a private key, which only the signer should have; "
            f"`openssl pkey -in {path} -pubout` prints the public key"
        )
    if not _PUBLIC_LABELS.intersection(labels):
        if "CERTIFICATE" in labels:
            raise InputError(
                f"{path}: is a certificate, and gpupolicy checks none; if you trust it, "
                f"`openssl x509 -in {path} -pubkey -noout` prints its public key"
            )
        raise InputError(f"{path}: holds '{labels[0]}', which is no public key that is read")
    _check_only_one(path, labels, _PUBLIC_LABELS)
    try:
        with _without_deprecation_warnings():
            key = serialization.load_pem_public_key(pem)
    except UnsupportedAlgorithm:
        raise _other_kind(path) from None
    except ValueError:
        raise InputError(f"{path}: the key is damaged") from None
    _check_kind(path, key)
    return key


def is_pem(path: str) -> bool:
    """Say whether a path is a PEM file, such as a key or a certificate."""
    if not os.path.isfile(path):
        return False
    try:
        _read_pem(path)
    except InputError:
        return False
    return True


def describe(key: PublicKeyTypes) -> str:
    """Return a key's kind and fingerprint: `Ed25519, sha256 3f0c...`. The fingerprint is of the key's DER form."""
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return f"{_kind(key)}, sha256 {hashlib.sha256(der).hexdigest()}"


@contextmanager
def _without_deprecation_warnings() -> Iterator[None]:
    """Hide the library's warning about an old kind of key, such as DSA. Our own error for that kind follows."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CryptographyDeprecationWarning)
        yield


def _kind(key: PublicKeyTypes) -> str | None:
    """Return the name of a key's kind, or None for a kind that is not used."""
    if isinstance(key, ed25519.Ed25519PublicKey):
        return "Ed25519"
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVES:
        return f"ECDSA {_CURVES[key.curve.name]}"
    if isinstance(key, rsa.RSAPublicKey):
        return f"RSA {key.key_size}"
    return None


def _read_pem(path: str) -> tuple[bytes, list[str]]:
    """Return a file as plain PEM, and the label of each of its blocks, such as `PUBLIC KEY`."""
    data = read_limited(path, SIZE_LIMIT)
    try:
        text = decode(data, path)
    except InputError:
        raise InputError(f"{path}: is not a PEM key; if it is DER, `openssl pkey -inform DER` converts it") from None
    if _OPENSSH.search(text):
        raise InputError(f"{path}: is an OpenSSH key, and a PEM key is needed; {_HOW_TO_MAKE}")
    labels = _PEM_LABEL.findall(text)
    if not labels:
        raise InputError(f"{path}: is not a PEM key, since it has no -----BEGIN line; {_HOW_TO_MAKE}")
    # A key that was pasted from a mail or a YAML file may be indented.
    lines = [line.strip() for line in text.splitlines()]
    return "\n".join(lines).encode("ascii", "replace") + b"\n", labels


def _check_only_one(path: str, labels: list[str], wanted: set[str]) -> None:
    count = len([label for label in labels if label in wanted])
    if count > 1:
        raise InputError(f"{path}: holds {count} keys, and one is needed")


def _check_kind(path: str, key: PublicKeyTypes) -> None:
    if _kind(key) is None:
        raise _other_kind(path)
    if isinstance(key, rsa.RSAPublicKey) and key.key_size < LEAST_RSA_BITS:
        raise InputError(f"{path}: is too weak: an RSA key needs {LEAST_RSA_BITS} bits, and this has {key.key_size}")


def _other_kind(path: str) -> InputError:
    return InputError(f"{path}: this kind of key is not supported; use {_KINDS}")
