"""A site's own repository, with an OFED and a Lustre client. The names are typical, and follow no real record.

OFED's meta package needs its parts at exact versions. Lustre's modules have the kernel's release in their name.
"""

from tests.support.lab.packages import debian, rocky, ubuntu
from tests.support.lab.packages.model import Package, Repository, dkms, exactly

OFED = {"3.1.0": "25.07", "3.2.0": "25.10"}  # the version of the meta package, and that of its parts
LUSTRE = ("2.15.6", "2.15.7")


def _ofed(kind):
    for version, parts in OFED.items():
        full = f"{parts}-1"
        yield Package("doca-ofed", f"{version}-1", exactly(full, "mlnx-ofed-kernel-dkms"))
        info = {"version": parts, "license": "Dual BSD/GPL"}
        yield dkms(kind, "mlnx-ofed-kernel-dkms", full, ("mlx5_core",), info, exactly(full, "mlnx-tools"))
        yield Package("mlnx-tools", full)


def _lustre(releases, kernel_relation):
    for release in releases:
        for version in LUSTRE:
            info = {"version": version, "license": "GPL", "vermagic": f"{release} SMP"}
            files = {f"/lib/modules/{release}/updates/lustre.ko": info}
            needs = (kernel_relation.format(release),)
            name = f"lustre-client-modules-{release}"
            yield Package(name, f"{version}-1", needs, files=files, after=f"depmod {release}")


def repositories():
    debs = (*_ofed("deb"), *_lustre((*ubuntu.NOBLE.kernels, *debian.KERNELS), "linux-image-{}"))
    yield Repository("deb", "deb/site", None, debs)
    rpms = (*_ofed("rpm"), *_lustre((rocky.OLD_KERNEL, rocky.NEW_KERNEL), "kernel-uname-r = {}"))
    yield Repository("rpm", "rpm/site", None, rpms)
