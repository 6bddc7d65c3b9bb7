"""Checks the kernel and the arguments that a user gives for an image that a provisioner boots."""

from __future__ import annotations

import re

from gpupolicy.model.errors import InputError

ARGUMENTS_LIMIT = 4096  # more than the kernel takes on x86 and arm64
_RELEASE = re.compile(r"\d+\.\d+[\w.+~-]{0,60}", re.ASCII)  # the kernel's own limit is 64 characters


def given_boot(release: str | None, arguments: str | None) -> dict[str, str | None]:
    """Return the part of the probe's request for `--kernel` and `--kernel-args`."""
    if release is not None:
        release = release.strip()
        if not _RELEASE.fullmatch(release):
            raise InputError(f"--kernel: {release[:80]!r} is not a kernel release, such as 6.8.0-85-generic")
    if arguments is not None and len(arguments) > ARGUMENTS_LIMIT:
        raise InputError(f"--kernel-args: is longer than {ARGUMENTS_LIMIT} characters")
    return {"release": release, "arguments": arguments}
