"""Runs the probe on an unbooted image. `formats.py` opens it, and `volume_image.py` shows it to the probe."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from gpupolicy.collector.transports.image.errors import ImageError, no_room
from gpupolicy.collector.transports.image.file_system import Image
from gpupolicy.collector.transports.image.formats import open_image
from gpupolicy.collector.transports.image.hidden_secrets import add_hidden_secrets
from gpupolicy.collector.transports.image.workspace import Workspace
from gpupolicy.model.errors import InputError
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.probe import main as probe
from gpupolicy.storage.member_limits import LimitError


def collect(path: str, request: Mapping[str, Any]) -> Snapshot:
    """Return a snapshot of the image at `path`."""
    name = posixpath.basename(os.path.abspath(path)) or "/"
    with opened(path, request) as image:
        _check_is_not_empty(image)
        document = image.read_whole(lambda: probe.collect_image(image, name, request))
        add_hidden_secrets(document["evidence"]["extract"]["credentials"], image, request.get("credentials", ()))
    return replace(Snapshot.from_json(document), path=path)


def _check_is_not_empty(image: Image) -> None:
    if not image.glob("/etc/os-release") and not image.glob("/usr/*"):
        raise ImageError("is empty or partial: it has no /etc/os-release, and nothing in /usr")


@contextlib.contextmanager
def opened(path: str, request: Mapping[str, Any]) -> Iterator[Image]:
    """Open the image at `path`. Raise InputError if it cannot be read. No temporary file and no tool stays."""
    with _as_input_error(path), contextlib.ExitStack() as stack:
        workspace = Workspace()
        # Twice, because `timeout` and systemd send two signals, and the second can interrupt the first attempt.
        stack.callback(workspace.close)
        stack.callback(workspace.close)
        image = open_image(path, workspace, request)
        stack.callback(image.close)
        top_names = image.listdir("/")
        if "etc" not in top_names and "usr" not in top_names:
            raise ImageError("is not a root file system: it has no etc or usr at its top")
        yield image


@contextlib.contextmanager
def _as_input_error(path: str) -> Iterator[None]:
    try:
        yield
    except (ImageError, LimitError) as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise InputError(f"{path}: needs more memory than this process may use") from None
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise InputError(f"{path}: {no_room()}") from None
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from None
