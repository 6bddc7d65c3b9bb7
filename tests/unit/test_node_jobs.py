"""A healthy node has no finding, whatever its job. The faults of each job are in tests/support/cases/node_jobs.py."""

import pytest

import gpupolicy
from gpupolicy.collector.source import Source
from gpupolicy.enforce import variables
from tests.support.bundles.judging import replay, saved
from tests.support.bundles.tools import smi_text
from tests.support.helpers import TODAY, audited, policy, worst
from tests.support.images import image
from tests.support.nodes import DRIVER, KERNEL, Gb200, Machine
from tests.support.nodes.vgpu import sriov_host, vgpu_guest, vgpu_host

FOR_AN_OPERATOR = f"""
gpus: {{vendor: nvidia, driver_from: operator}}
matrix: [{{kernel: 6.8.*, driver: 580.*, module: open}}]
golden: {{driver: {DRIVER}}}
"""


def problems(host):
    return [result for result in host.results if result.status not in ("pass", "skipped")]


def audited_image(node, folder, text):
    source = Source(image=str(image(node, folder, "folder")))
    return gpupolicy.evaluate(source, [policy(text)], as_of=TODAY).hosts[0]


@pytest.mark.parametrize("build", [Gb200, vgpu_guest, vgpu_host, sriov_host])
@pytest.mark.usefixtures("settled_bulletins")
def test_a_healthy_node_needs_no_policy(build):
    host = audited(build())
    assert problems(host) == []
    assert worst(host, "gpu.count").status == "pass"


@pytest.mark.parametrize("build", [vgpu_host, sriov_host])
def test_a_hypervisor_does_not_meet_a_policy_for_compute_nodes(build):
    assert audited(build(), "matrix: [{runtime: {nccl: 2.*}}]").verdict == "noncompliant"


@pytest.mark.parametrize("text", [FOR_AN_OPERATOR, "gpus: {vendor: nvidia, bound_driver: vfio-pci}"])
def test_an_image_needs_no_driver_if_its_nodes_get_none_from_it(tmp_path, text):
    host = audited_image(Machine(), tmp_path, text)
    assert [result for result in problems(host) if not result.rule.startswith("security.")] == []
    assert worst(host, "boot.driver").status == "skipped"


def test_an_operators_image_is_still_held_to_the_rest_of_its_row(tmp_path):
    node = Machine()
    node.kernels = {"6.11.0-9-generic": node.kernels[KERNEL]}
    assert worst(audited_image(node, tmp_path, FOR_AN_OPERATOR), "matrix.supported").status == "fail"


def test_the_roles_leave_the_driver_to_a_declared_operator():
    loaded = policy(FOR_AN_OPERATOR)
    assert "nvidia_version" not in variables.compile_policy(loaded)
    assert "nvidia_module" not in variables.compile_policy(loaded)
    assert any("operator" in note for note in variables.not_enforced([loaded]))


def test_the_licence_in_a_saved_text(tmp_path):
    licence = "    vGPU Software Licensed Product\n        License Status : Unlicensed (Restricted)\n"
    text = smi_text(vgpu_guest()).replace("    GPU Recovery Action", f"{licence}    GPU Recovery Action")
    assert worst(replay(saved(tmp_path, text, "guest.txt")).hosts[0], "gpu.licensed").status == "fail"
