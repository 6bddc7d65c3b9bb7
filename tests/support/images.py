"""Writes a made-up node as an unbooted image."""

import tarfile

import pytest

forms = pytest.mark.parametrize("form", ["folder", "tar"])


def image(node, folder, form, change=lambda root: None):
    """Write a node below `folder`, and return the path of its image in this form."""
    node.write(folder / "root")
    change(folder / "root")
    if form == "folder":
        return folder / "root"
    with tarfile.open(folder / "root.tar.gz", "w:gz") as archive:
        archive.add(folder / "root", ".")
    return folder / "root.tar.gz"
