"""The files that are kept while a compressed archive is first read. This only saves reading it again."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from gpupolicy.collector.transports.image.volume_image import MODULE_ENDING
from gpupolicy.probe import credentials
from gpupolicy.probe.vendor_table import VendorTable

_TOTAL_BYTES = 1 << 30
_TOTAL_FILES = 50_000
_LIKELY = (
    r"/etc/",
    r"/os-release$",
    # The boot loader and the kernels
    r"/(?:boot|efi)/(?:.*/)?(?:grubenv|config-[^/]*|[^/]*\.(?:cfg|conf))$",
    r"/(?:modprobe|modules-load|sysctl)\.d/",
    r"/modules\.(?:dep|builtin)$",
    r"/modules/[^/]+/(?:extra|updates)/",
    # Packages and runtimes
    r"/var/lib/dpkg/status$",
    r"/rpm/[^/]+$",
    r"/version(?:\.json|\.txt)?$",
    r"\.toml$",
    r"/s?bin/(?:containerd|crio|dockerd|nvidia-[^/]*|podman)$",
    # What runs at boot, and Jupyter's settings
    r"/systemd/(?:user|system)/",
    r"\.sh$",
    r"^/usr/local/s?bin/",
    r"/jupyter_\w*config\.(?:py|json)$",
    r"/(?:token|stored_tokens)$",
)


class Prefetch:
    """Guesses which files the probe will read for a request."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        self._vendors = VendorTable(request["vendors"])
        patterns = list(_LIKELY)
        for path in credentials.patterns(request.get("credentials", ())):  # in ~/.ssh/id_*, ~ is any folder
            patterns.append(re.escape(path.lstrip("~")).replace(r"\*", "[^/]*") + "$")
        self._likely = re.compile("|".join(patterns))
        self._bytes = 0
        self._files = 0

    def takes(self, path: str, size: int) -> bool:
        """Say whether to keep a file, and if so count it."""
        if self._bytes + size > _TOTAL_BYTES or self._files >= _TOTAL_FILES:
            return False
        if not self._likely.search(path) and not self._is_driver(path):
            return False
        self._bytes += size
        self._files += 1
        return True

    def _is_driver(self, path: str) -> bool:
        module, is_module = MODULE_ENDING.subn("", posixpath.basename(path))
        return bool(is_module and self._vendors.driver_module(module.replace("-", "_")))
