"""The table of vendors decides which parser reads a device, and which driver the device belongs to."""

import sys
import types
from dataclasses import fields

import msgspec
import pytest

from gpupolicy import facts
from gpupolicy.audit import read_facts
from gpupolicy.facts import vendors
from gpupolicy.knowledge import devices
from gpupolicy.knowledge import vendors as vendor_table
from gpupolicy.model.facts import RUNTIMES
from gpupolicy.model.snapshot import Snapshot
from tests.support.helpers import facts_of, judge, policy, worst
from tests.support.nodes import KERNEL, Machine, intel

NEW_ENTRY = msgspec.structs.replace(vendor_table.named("google"), key="newcomer")


def test_every_entry_has_a_parser():
    assert tuple(parser.entry for parser in vendors.parsers()) == vendor_table.entries()


def test_an_entry_without_a_module_is_refused():
    with pytest.raises(ImportError, match=r"facts\.vendors\.newcomer"):
        vendors.load(NEW_ENTRY)


@pytest.fixture
def new_module(monkeypatch):
    module = types.ModuleType("gpupolicy.facts.vendors.newcomer")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return module


def test_a_module_without_enrich_is_refused(new_module):
    with pytest.raises(ImportError, match="must define enrich"):
        vendors.load(NEW_ENTRY)


def test_a_module_needs_only_enrich(new_module):
    new_module.enrich = lambda snapshot, gpus: gpus
    parser = vendors.load(NEW_ENTRY)
    assert [field.name for field in fields(parser) if getattr(parser, field.name)] == ["entry", "enrich"]


@pytest.mark.parametrize("parser", vendors.parsers(), ids=lambda parser: parser.entry.key)
def test_a_vendors_runtimes_are_listed_in_the_model(parser):
    names = set(parser.entry.runtimes)
    if parser.runtimes:
        names.update(parser.runtimes())
    assert names <= set(RUNTIMES), "add the name to RUNTIMES in model/facts.py, or its version is never read"


def test_a_gaudi_beside_an_intel_gpu_has_its_own_driver():
    node = intel()
    for number in (5, 6):
        node.slot(number, "1da3:1020", "120000", "habanalabs")
    found = facts_of(node)
    models = {}
    for driver in found.drivers:
        models[driver.module] = [gpu.table_model for gpu in devices.driven_by(driver, found.gpus)]
    assert models == {"habanalabs": ["Intel Gaudi 2", "Intel Gaudi 2"], "xe": ["Intel Arc Pro B60"]}
    assert found.driver.module == "habanalabs"


@pytest.mark.parametrize(
    ("ids", "pci_class", "driver", "counted", "mentioned"),
    [
        ("10de:ffff", "030200", "nvidia", True, []),
        ("10de:ffff", "068000", None, False, []),  # an NVSwitch
        ("10de:ffff", "088000", None, False, []),
        ("1002:ffff", "120000", "amdgpu", True, []),
        ("8086:ffff", "038000", "xe", True, []),
        ("1d0f:ffff", "088000", "neuron-driver", True, []),
        ("1d0f:ffff", "088000", None, False, ["class 0880, and its id is not in the table"]),
        ("1ae0:ffff", "ff0000", "vfio-pci", False, ["class ff00, and its id is not in the table"]),
        ("abcd:ffff", "120000", None, False, ["class 1200, and its id is not in the table"]),
        ("abcd:ffff", "030000", None, False, ["display controller"]),
    ],
)
def test_a_function_whose_id_is_not_in_the_table(ids, pci_class, driver, counted, mentioned):
    node = Machine()
    node.slot(0, ids, pci_class, driver)
    found = facts_of(node)
    assert bool(found.gpus) == counted
    assert [other.why for other in found.other_devices if other.pci_id == ids] == mentioned


def image(packages, modules):
    """Return the snapshot of an image with one kernel, and nothing else but these packages and modules."""
    installed = [[name, "1.0"] for name in packages]
    extracts = {
        "packages": {"manager": "dpkg", "installed": installed, "held": [], "asked": []},
        f"/lib/modules/{KERNEL}/modules.dep": [f"{name}.ko" for name in modules],
        f"/lib/modules/{KERNEL}/modules.builtin": [],
    }
    folders = {"/lib/modules": [KERNEL], "/boot": [f"vmlinuz-{KERNEL}"], "/boot/efi/EFI": []}
    files = {
        "/boot/grub/grub.cfg": f"menuentry a {{ linux /vmlinuz-{KERNEL}; }}",
        "/boot/grub/grubenv": "",
        "/boot/grub/custom.cfg": "",
    }
    extracts |= {"efi LoaderInfo": "", "empty boot files": []}
    return Snapshot("image", kind="image", evidence={"extract": extracts, "dir": folders, "file": files})


@pytest.mark.parametrize(
    ("packages", "vendor", "drivers"),
    [
        ([], None, []),
        ([], "intel", ["xe"]),
        (["intel-i915-dkms"], None, ["i915"]),
        (["habanalabs-dkms"], None, ["habanalabs"]),
        (["habanalabs-dkms"], "intel", ["habanalabs"]),
        (["habanalabs-dkms", "libze-intel-gpu1"], "intel", ["habanalabs", "xe"]),
        (["habanalabs-dkms"], "amd", ["amdgpu"]),
        (["aws-neuronx-dkms", "rocm-core"], None, ["amdgpu", "neuron"]),
    ],
)
def test_the_drivers_of_an_image_with_a_stock_kernel(packages, vendor, drivers):
    snapshot = image(packages, ["amdgpu", "i915", "xe", "habanalabs", "vfio-pci"])
    text = f"gpus: {{vendor: {vendor}}}" if vendor else "version: 1"
    assert [driver.module for driver in read_facts(snapshot, policy(text)).drivers] == drivers


@pytest.mark.parametrize(
    ("shipped", "package", "module", "lacking"),
    [
        ("intel-gaudi", "intel-i915-dkms", "i915", "habanalabs"),
        ("intel-gaudi", "bash", "xe", "habanalabs"),
        ("intel-max", "habanalabs-dkms", "habanalabs", "xe"),
    ],
)
def test_the_policys_models_say_which_intel_driver_an_image_needs(shipped, package, module, lacking):
    host = judge(image([package], [module]), policy(f"extends: {shipped}"), only=["boot.driver"])
    result = worst(host, "boot.driver")
    assert result.status == "fail"
    assert f"no {lacking} module" in result.message


def test_a_gaudi_image_may_use_the_kernels_own_module():
    found = read_facts(image([], ["xe", "habanalabs"]), policy("extends: intel-gaudi"))
    assert found.driver.module == "habanalabs"


def test_a_module_that_no_stock_kernel_has_shows_an_images_vendor():
    assert facts.parse(image([], ["amdgpu", "nvidia-current"])).driver.module == "nvidia"
