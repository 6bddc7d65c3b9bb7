"""Which loaded modules a kernel that is not installed yet is expected to lack."""

from types import SimpleNamespace
from unittest import mock

import pytest

from gpupolicy.enforce import vendor_table
from roles.gpupolicy.module_utils.gpupolicy_node.kernel import modules
from roles.gpupolicy.module_utils.gpupolicy_node.packages import lacking_modules
from roles.gpupolicy.module_utils.gpupolicy_node.packages.planner import Move, Plan

OLD = "6.8.0-85-generic"
NEW = "6.8.0-90-generic"
LUSTRE = ("lustre", "updates/kernel/fs/lustre.ko", f"lustre-client-modules-{OLD}")
ZFS = ("zfs", "kernel/zfs/zfs.ko.zst", f"linux-modules-{OLD}")
GDS = ("nvidia_fs", "kernel/nvidia-580/nvidia-fs.ko", f"linux-modules-nvidia-fs-570-{OLD}")
OFED = ("mlx5_core", "updates/drivers/mlx5_core.ko", "mlnx-ofed-kernel-modules")
GPFS = ("mmfs26", "extra/mmfs26.ko", None)


@pytest.mark.parametrize(
    ("module", "coming", "next_index", "is_lacking"),
    [
        (LUSTRE, [], "", True),
        (LUSTRE, [f"lustre-client-modules-{NEW}"], "", False),
        (LUSTRE, [f"lustre-client-modules-{OLD}"], "", True),
        (LUSTRE, ["lustre-client-utils"], "", True),
        (LUSTRE, ["lustre-client-modules-dkms"], "", False),
        (LUSTRE, [], "updates/lustre.ko:", False),
        (("lustre", "updates/dkms/lustre.ko.zst", None), [], "", False),
        (("lustre", None, None), [], "", True),
        (ZFS, [], "", False),
        (GDS, [], "", True),
        (GDS, [f"linux-modules-nvidia-580-open-{NEW}"], "", True),
        (GDS, [f"linux-modules-nvidia-fs-580-{NEW}"], "", False),
        (OFED, [], "kernel/drivers/mlx5_core.ko.zst:", True),
        (OFED, ["mlnx-ofed-kernel-modules"], "", False),
        (("nvidia_fs", "extra/nvidia-fs.ko", None), ["nvidia-dkms-580-open"], "", True),
        (("nvidia_peermem", "extra/nvidia-peermem.ko", None), ["kmod-nvidia-580.95.05-5.14.0-611"], "", False),
        (GPFS, ["nvidia-dkms-580-open"], "", True),
    ],
)
def test_a_module_is_lacking_unless_something_brings_it(monkeypatch, module, coming, next_index, is_lacking):
    name, path, package = module
    indexes = {f"/lib/modules/{OLD}/modules.dep": f"{path}:", f"/lib/modules/{NEW}/modules.dep": next_index}
    monkeypatch.setattr(modules, "loaded_add_ons", lambda vendors: {name: []})
    monkeypatch.setattr(lacking_modules, "read_text", indexes.get)
    monkeypatch.setattr(lacking_modules, "output_if_any", lambda argv: f"{package}: /lib/x\n" if package else "")
    host = SimpleNamespace(running=OLD, kernel=NEW, operator=False, manager="apt")
    moves = [Move(one, None, "1") for one in (f"linux-image-{NEW}", f"linux-modules-{NEW}", *coming)]
    found = lacking_modules.foresee(Plan({}, [], moves, [], {}), host, vendor_table.for_nodes())
    lacking = {"kernel": NEW, "names": [name], "package": package, "is_certain": True}
    assert found == ([lacking] if is_lacking else [])


def test_an_unreadable_list_of_modules_is_not_taken_for_an_empty_one():
    vendors = vendor_table.for_nodes()
    with mock.patch("builtins.open", side_effect=PermissionError), pytest.raises(PermissionError):
        modules.loaded_add_ons(vendors)
