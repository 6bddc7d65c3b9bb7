"""AMD's release numbers, and the repositories that have each release. The addresses are from AMD's install guides."""

import re
from typing import NamedTuple, Optional, Tuple

from ..host_state import Host
from ..packages.model import Repository
from ..system import StopError

RADEON_URL = "https://repo.radeon.com"
_RADEON_KEY = "rocm/rocm.gpg.key"
_LAST_CLASSIC_ROCM = (7, 2)
_SUITES = {"bookworm": "jammy", "trixie": "noble"}  # Debian uses the packages for Ubuntu
_RHEL_FAMILY = ("rhel", "rocky", "almalinux", "ol", "centos")
_SDK_SYSTEMS = ("ubuntu2204", "ubuntu2404", "ubuntu2604", "debian12", "debian13", "rhel8", "rhel9", "rhel10")
_OWN_REPOSITORIES = "add a repository to the host, and set gpupolicy_amd_repository_url to ''"


class Release(NamedTuple):
    """A release of the driver or of ROCm."""

    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"

    @property
    def series(self) -> Tuple[int, int]:
        """Return the first two numbers."""
        return self.major, self.minor

    @property
    def code(self) -> str:
        """Return the number that stands for it in a package's version: 60401 for 6.4.1."""
        return f"{self.major}{self.minor:02d}{self.patch:02d}"

    @property
    def folder(self) -> str:
        """Return its folder on repo.radeon.com, which leaves out a last zero: 30.20 and 7.1."""
        return re.sub(r"\.0$", "", str(self))


class Source(NamedTuple):
    """A server of AMD's, or a mirror of it. An empty `url` adds no repository."""

    url: str
    key: str
    fingerprint: str


class _SdkServer(NamedTuple):
    url: str
    packages: str  # below `url`, like the key
    key: str


_SDK_7_14 = _SdkServer("https://repo.amd.com", "rocm/packages-multi-arch", "rocm/packages-multi-arch/gpg/rocm.gpg")
_SDK_10 = _SdkServer("https://stable.repo.amd.com", "rocm/core/packages", "rocm/gpg/packages.gpg")


def parse(text: str, what: str) -> Optional[Release]:
    """Return the release in a text such as 30.10.1 or 7.1, or None if the text is empty."""
    if not text:
        return None
    found = re.fullmatch(r"([0-9]{1,2})(?:\.([0-9]{1,2}))?(?:\.([0-9]{1,2}))?", text)
    if not found:
        raise StopError(f"{text!r} is not a release of {what}. Give up to three numbers, as in 30.10.1 or 7.14.0")
    return Release(*(int(number) for number in found.groups("0")))


def is_sdk(rocm: Release) -> bool:
    """Say whether a ROCm is of the line that AMD calls the Core SDK, whose packages are named amdrocm-*."""
    return rocm.series > _LAST_CLASSIC_ROCM


def _el_major(host: Host) -> str:
    if host.os not in _RHEL_FAMILY:
        raise StopError(f"AMD has no repository for {host.os} that these roles know. To go on, {_OWN_REPOSITORIES}")
    return host.os_version.partition(".")[0]


def _el_folder(host: Host) -> str:
    """Return the host's folder below el/, as AMD names it up to driver 30.30 and ROCm 7.2."""
    major = _el_major(host)
    if host.os_version == "10.0" or (host.os == "ol" and major != "9"):
        return major
    return host.os_version


def _driver_el_folder(host: Host, driver: Release) -> str:
    major = _el_major(host)
    if driver.series >= (31, 60):
        return major
    folder = _el_folder(host)
    if driver.major >= 31 and folder != major:
        raise StopError(
            f"it is not known whether AMD keeps driver {driver} in el/{folder} or in el/{major}. Look in "
            f"{RADEON_URL}/amdgpu/{driver.folder}/el/, and set gpupolicy_amd_el_folder to '{folder}' or '{major}'"
        )
    return folder


def _radeon_repository(name: str, path: str, host: Host, source: Source) -> Repository:
    suite = _SUITES.get(host.codename, host.codename)
    return Repository(name, f"{source.url}/{path}", source.key, source.fingerprint, suite, "main", role="amd")


def driver_repository(driver: Release, host: Host, source: Source, el_folder: str) -> Repository:
    """Return the repository of a driver release. `el_folder` replaces the host's folder below el/."""
    path = f"amdgpu/{driver.folder}/ubuntu"
    if host.manager == "dnf":
        path = f"amdgpu/{driver.folder}/el/{el_folder or _driver_el_folder(host, driver)}/main/x86_64"
    return _radeon_repository("amdgpu", path, host, source)


def classic_repository(rocm: Release, host: Host, source: Source) -> Repository:
    """Return the repository of a ROCm up to 7.2."""
    path = f"rocm/apt/{rocm.folder}"
    if host.manager == "dnf":
        path = f"rocm/el{_el_major(host)}/{rocm.folder}/main"
    return _radeon_repository("rocm", path, host, source)


def graphics_repository(rocm: Release, host: Host, source: Source, el_folder: str) -> Repository:
    """Return the repository with AMD's builds of libdrm and Mesa for ROCm 7.0 to 7.2."""
    path = f"graphics/{rocm.folder}/ubuntu"
    if host.manager == "dnf":
        path = f"graphics/{rocm.folder}/el/{el_folder or _el_folder(host)}/main/x86_64"
    return _radeon_repository("amdgraphics", path, host, source)


def _sdk_server(rocm: Release) -> _SdkServer:
    if rocm.series == (7, 14):
        return _SDK_7_14
    if rocm.major == 10:
        return _SDK_10
    raise StopError(
        f"these roles know AMD's repositories for ROCm up to 7.2, for 7.14 and for 10, but not for {rocm}. "
        f"Choose one of those, or {_OWN_REPOSITORIES}"
    )


def _sdk_folder(host: Host) -> str:
    if host.manager == "dnf":
        system = f"rhel{_el_major(host)}"
    elif host.os == "debian":
        system = "debian" + host.os_version.partition(".")[0]
    else:
        system = host.os + host.os_version.replace(".", "")
    if system not in _SDK_SYSTEMS or host.machine != "x86_64":
        raise StopError(
            f"AMD has no repository of current ROCm for {host.os} {host.os_version} on {host.machine} that these roles "
            f"know. To go on, {_OWN_REPOSITORIES}"
        )
    if host.manager == "dnf":
        return f"{system}/x86_64"
    return system


def sdk_repository(rocm: Release, host: Host, own: Source, radeon: Source) -> Repository:
    """Return the repository of a ROCm after 7.2, which is on another server than the driver.

    Where `own` is empty, a site's settings for repo.radeon.com apply. So a host with a mirror does not turn to AMD,
    and a host with a chosen key does not trust another.
    """
    server = _sdk_server(rocm)
    url = own.url or radeon.url
    if url == RADEON_URL:
        url = server.url
    key = own.key or radeon.key
    if not own.key and re.fullmatch(re.escape(radeon.url) + "/+" + re.escape(_RADEON_KEY), key):  # the default
        key = f"{url}/{server.key}"
    address = f"{url}/{server.packages}/{_sdk_folder(host)}"
    return Repository("amdrocm", address, key, own.fingerprint or radeon.fingerprint, "stable", "main", role="amd")
