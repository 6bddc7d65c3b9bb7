"""Writes a made-up node as an unbooted image."""

import tarfile

import pytest

forms = pytest.mark.parametrize("form", ["folder", "tar"])
# The build options of Ubuntu 24.04's generic kernel that predictions use.
UBUNTU_CONFIG = """CONFIG_X86=y
CONFIG_AMD_IOMMU=y
CONFIG_INTEL_IOMMU=y
CONFIG_INTEL_IOMMU_DEFAULT_ON=y
# CONFIG_IOMMU_DEFAULT_PASSTHROUGH is not set
CONFIG_TRANSPARENT_HUGEPAGE=y
CONFIG_TRANSPARENT_HUGEPAGE_MADVISE=y"""


def add_unit(node, name, text="[Service]\nExecStart=/bin/true", wanted_by="multi-user.target"):
    """Install a systemd unit, and enable it unless `wanted_by` is None."""
    node.put({f"/usr/lib/systemd/system/{name}": text})
    if wanted_by:
        node.links[f"/etc/systemd/system/{wanted_by}.wants/{name}"] = f"/usr/lib/systemd/system/{name}"


def image(node, folder, form, change=lambda root: None):
    """Write a node below `folder`, and return the path of its image in this form."""
    node.write(folder / "root")
    change(folder / "root")
    if form == "folder":
        return folder / "root"
    with tarfile.open(folder / "root.tar.gz", "w:gz") as archive:
        archive.add(folder / "root", ".")
    return folder / "root.tar.gz"
