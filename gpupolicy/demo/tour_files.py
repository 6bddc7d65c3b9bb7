"""Writes the simulated files that the commands of the demo's tour read."""

from __future__ import annotations

import shutil
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gpupolicy.demo import FOLDER, weeks
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import snapshots


def write(folder: Path) -> None:
    """Fill an empty folder."""
    for name in ("fleet", "policies"):
        _copy_files(FOLDER / name, folder / name)
    _copy_files(FOLDER / "samples", folder)
    shutil.copyfile(FOLDER / "waivers.yaml", folder / "waivers.yaml")
    snapshots.save(Snapshot("gpu07", error="unreachable: No route to host"), str(folder / "fleet"))

    (folder / "mid-rollout").mkdir()
    for snapshot in weeks.snapshots_of(weeks.WEEK_BETWEEN_THE_WAVES):
        snapshots.save(snapshot, str(folder / "mid-rollout"))
    weeks.write_history(folder / "fleet.db")
    _write_new_key(folder / "demo-key.pem", folder / "demo-key.pub")


def _copy_files(source: Path, target: Path) -> None:
    """Copy a folder's files without their modes, because an installed package may be read-only."""
    target.mkdir(exist_ok=True)
    for path in source.iterdir():
        shutil.copyfile(path, target / path.name)


def _write_new_key(private_path: Path, public_path: Path) -> None:
    key = Ed25519PrivateKey.generate()
    pem = serialization.Encoding.PEM
    private_path.touch(mode=0o600)
    private_path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    public_path.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
