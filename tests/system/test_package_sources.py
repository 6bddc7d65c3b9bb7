"""The table of distribution by package source. In each cell the driver moves up and down, or the roles stop.

apt and dnf are real. The packages are stand-ins, and each distribution is Debian 12 under another name.
"""

import pytest

from tests.support.lab import drivers
from tests.support.lab.distributions import AMAZON_2023, DEBIAN_12, ROCKY_9, UBUNTU_2204, UBUNTU_2404
from tests.support.lab.drivers import DEBIAN, NVIDIA, UBUNTU_SERVER
from tests.support.lab.packages import rocky

WITHOUT_NVIDIA = {"nvidia_repository_url": ""}
NO_FABRIC = {"nvidia_fabric_manager": False}
# The driver of an installation, of an upgrade and of a downgrade, each with the family that it must come from.
FROM_NVIDIA = (("580.178.04", NVIDIA), ("595.91.07", NVIDIA), ("580.178.04", NVIDIA))
FROM_UBUNTU = (("580.178.04", UBUNTU_SERVER), ("595.91.07", UBUNTU_SERVER), ("580.178.04", UBUNTU_SERVER))
FROM_EITHER = (("595.91.07", NVIDIA), ("595.99.02", UBUNTU_SERVER), ("580.178.04", NVIDIA))
FROM_DEBIAN = (("535.247.01", DEBIAN), ("535.261.03", DEBIAN), ("535.247.01", DEBIAN))
WITHIN_R580 = (("580.95.05", NVIDIA), ("580.178.04", NVIDIA), ("580.65.06", NVIDIA))
DOWN_TO_R570 = (("580.178.04", NVIDIA), ("595.91.07", NVIDIA), ("570.211.01", NVIDIA))

JAMMY_EQUAL = UBUNTU_2204.and_repositories("deb/ubuntu2204/restricted")
JAMMY_LATER = UBUNTU_2204.and_repositories("deb/ubuntu2204/restricted-later")
NOBLE_EQUAL = UBUNTU_2404.and_repositories("deb/ubuntu2404/restricted")
NOBLE_LATER = UBUNTU_2404.and_repositories("deb/ubuntu2404/restricted-later")
NON_FREE = DEBIAN_12.and_repositories("deb/debian12/non-free")


def cell(name, *values, quick=False):
    if quick:
        return pytest.param(*values, id=name)
    return pytest.param(*values, id=name, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("distribution", "steps", "variables"),
    [
        cell("ubuntu2204-nvidia", UBUNTU_2204, DOWN_TO_R570, {}),
        cell("ubuntu2204-archive", JAMMY_EQUAL, FROM_UBUNTU, WITHOUT_NVIDIA, quick=True),
        cell("ubuntu2204-both_equal", JAMMY_EQUAL, FROM_NVIDIA, {}),
        cell("ubuntu2204-both_different", JAMMY_LATER, FROM_EITHER, {}),
        cell("ubuntu2404-nvidia", UBUNTU_2404, WITHIN_R580, {}),
        cell("ubuntu2404-archive", NOBLE_EQUAL, FROM_UBUNTU, WITHOUT_NVIDIA),
        cell("ubuntu2404-both_equal", NOBLE_EQUAL, FROM_NVIDIA, {}),
        cell("ubuntu2404-both_different", NOBLE_LATER, FROM_EITHER, {}, quick=True),
        cell("debian12-nvidia", DEBIAN_12, FROM_NVIDIA, {}),
        cell("debian12-archive", NON_FREE, FROM_DEBIAN, WITHOUT_NVIDIA | NO_FABRIC),
        cell("debian12-both_different", NON_FREE, FROM_NVIDIA, {}),
        cell("rocky9-nvidia_and_epel", ROCKY_9, DOWN_TO_R570, {}),
        cell("amzn2023-nvidia", AMAZON_2023, FROM_NVIDIA, {}),
    ],
)
def test_the_driver_installs_upgrades_downgrades_and_then_stays(start, distribution, steps, variables):
    node = start(distribution=distribution)
    kernel = drivers.kernel_parts(node)
    for version, family in steps:
        said = drivers.install(node, version, **variables)
        assert f"Driver packages: {family.label}" in said
        drivers.assert_driver(node, version, family, has_fabric=variables.get("nvidia_fabric_manager", True))
    assert "changed=0" in drivers.install(node, version, **variables)
    assert drivers.kernel_parts(node) == kernel
    drivers.assert_an_upgrade_leaves_the_driver(node)


WITHOUT_EPEL = ROCKY_9.but(repositories=("rpm/rocky9/base",))


@pytest.mark.parametrize(
    ("distribution", "version", "variables", "advice"),
    [
        cell("ubuntu2404-archive-version_has_gone", NOBLE_LATER, "595.91.07", WITHOUT_NVIDIA, "595.99.02"),
        cell("ubuntu2404-archive-retired_branch", NOBLE_EQUAL, "570.211.01", WITHOUT_NVIDIA | NO_FABRIC, "580"),
        cell("debian12-archive-fabric_manager", NON_FREE, "535.261.03", WITHOUT_NVIDIA, "fabric"),
        cell("rocky9-archive", ROCKY_9, "595.91.07", WITHOUT_NVIDIA, "nvidia_repository_url"),
        cell("rocky9-nvidia_without_epel", WITHOUT_EPEL, "595.91.07", {}, "EPEL", quick=True),
        cell("amzn2023-archive", AMAZON_2023, "595.91.07", WITHOUT_NVIDIA, "nvidia_repository_url"),
    ],
)
def test_the_roles_stop_and_say_what_to_do(start, distribution, version, variables, advice):
    drivers.assert_stops(start(distribution=distribution), version, advice, **variables)


def test_a_kernel_whose_headers_are_in_the_vault_stops_the_roles_until_their_advice_is_taken(start):
    node = start(distribution=ROCKY_9.and_repositories("rpm/rocky9/vault").but(kernel=rocky.VAULT_KERNEL))
    node.sh("dnf -q config-manager --set-disabled vault")
    drivers.assert_stops(node, "595.91.07", "golden.kernel", "vault")

    drivers.install(node, "595.91.07", roles=("kernel", "nvidia"), kernel_release=rocky.OLD_KERNEL)
    assert node.sh(f"modinfo -k {rocky.OLD_KERNEL} -F version nvidia") == "595.91.07\n"
    assert node.sh("ls /boot | sed -n s/^vmlinuz-//p").split() == [rocky.VAULT_KERNEL, rocky.OLD_KERNEL]
