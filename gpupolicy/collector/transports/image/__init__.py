"""Runs the probe on an unbooted root file system, given as a folder or a tar archive."""

from __future__ import annotations

import lzma
import os
import posixpath
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpupolicy.collector.transports import payload
from gpupolicy.collector.transports.image.archive import ArchiveImage
from gpupolicy.collector.transports.image.file_system import FolderImage, Image
from gpupolicy.model.errors import InputError
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.probe import main as probe


def collect(path: str, request: Mapping[str, Any]) -> Snapshot:
    """Return a snapshot of the image at `path`."""
    with tempfile.TemporaryDirectory(prefix="gpupolicy-") as scratch:
        try:
            image = _open(path, Path(scratch), request)
            top_names = image.listdir("/")
        except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError) as error:
            if isinstance(error, EOFError) or "end of data" in str(error):
                raise InputError(f"{path}: is cut short") from None
            raise InputError(
                f"{path}: is damaged, or is not a tar archive (plain, gzip, bzip2 or xz); mount it and give the folder"
            ) from None
        except OSError as error:
            raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from None
        _check_is_root(path, top_names)
        name = posixpath.basename(os.path.abspath(path)) or "/"
        snapshot = Snapshot.from_json(probe.collect_image(image, name, request))
        return replace(snapshot, path=path)


def _open(path: str, scratch: Path, request: Mapping[str, Any]) -> Image:
    if os.path.isdir(path):
        return FolderImage(path, scratch, payload.timeout_of(request))
    return ArchiveImage(path, scratch, request)


def _check_is_root(path: str, top_names: list[str]) -> None:
    if "etc" in top_names or "usr" in top_names:
        return
    problem = f"{path}: is not a root file system: it has no etc or usr at its top"
    if "manifest.json" in top_names or "oci-layout" in top_names:
        problem += "; export a container's file system, not its layers"
    raise InputError(problem)
