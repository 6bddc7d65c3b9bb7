"""Package URLs, as github.com/package-url/purl-spec defines them for the types deb, rpm and generic."""

from __future__ import annotations

from urllib.parse import quote

from gpupolicy.model.bill import Bill, InstalledPackage

# The namespace is the distribution's vendor. Most have their ID in os-release as their name.
_VENDORS = {"rhel": "redhat", "opensuse-leap": "opensuse", "opensuse-tumbleweed": "opensuse"}


def of_package(package: InstalledPackage, bill: Bill) -> str | None:
    """Return a package's URL, or None if the distribution is not known, since the URL must name it.

    `upstream` is the qualifier from which syft and grype take the source package.
    """
    if not bill.os_id or bill.manager not in ("dpkg", "rpm"):
        return None
    vendor = _encoded(_VENDORS.get(bill.os_id, bill.os_id))
    qualifiers = {"arch": package.arch, "distro": bill.os_id}
    if bill.os_version:
        qualifiers["distro"] = f"{bill.os_id}-{bill.os_version}"

    if bill.manager == "rpm":
        epoch, _, version = package.version.rpartition(":")
        qualifiers |= {"epoch": epoch, "upstream": package.source}
        return _url(f"rpm/{vendor}", package.name, version, qualifiers)
    source, source_version = source_of(package)
    qualifiers["upstream"] = source
    if source_version:
        qualifiers["upstream"] = f"{source}@{source_version}"
    return _url(f"deb/{vendor}", package.name.lower(), package.version, qualifiers)


def generic(name: str, version: str | None) -> str:
    """Return the URL of something that is no package, such as a kernel module."""
    return _url("generic", name, version, {})


def source_of(package: InstalledPackage) -> tuple[str | None, str | None]:
    """Return the name of the source package, and its version if dpkg says that it is another than the package's.

    dpkg writes `glibc` or `util-linux (2.38.1-5)`, and rpm writes `glibc-2.34-100.el9.src.rpm`.
    """
    if not package.source:
        return None, None
    if package.source.endswith("src.rpm"):
        return package.source.rsplit("-", 2)[0], None
    name, _, version = package.source.partition("(")
    return name.strip(), version.strip(" )") or None


def _url(prefix: str, name: str, version: str | None, qualifiers: dict[str, str | None]) -> str:
    url = f"pkg:{prefix}/{_encoded(name)}"
    if version:
        url += f"@{_encoded(version)}"
    pairs = [f"{key}={_encoded(value)}" for key, value in sorted(qualifiers.items()) if value]
    if pairs:
        url += "?" + "&".join(pairs)
    return url


def _encoded(text: str) -> str:
    """Percent-encode a part of a URL. The specification leaves a colon as it is."""
    return quote(text, safe=":", errors="replace")
