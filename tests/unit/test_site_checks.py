"""Site checks: what an expression gives, and which mistakes show when the policy loads."""

import pytest

from gpupolicy import InputError
from tests.support.helpers import judge, worst
from tests.support.nodes import Machine, Nvidia
from tests.support.policies import check


@pytest.fixture(scope="module")
def snapshot():
    """Return a node with two H100s, whose PCIe link widths are unread."""
    node = Nvidia()
    for tag in ("max_link_width", "current_link_width"):
        node.tag(f"pci/pci_gpu_link_info/link_widths/{tag}", "Unknown Error")
    return node.snapshot()


@pytest.mark.parametrize(
    ("expression", "status"),
    [
        ("gpu.power.limit_w <= 0.75 * gpu.power.default_w", "pass"),
        ("'H100' in gpu.model and gpu.model.startswith('NVIDIA')", "pass"),
        ("facts.driver.version is version('>=580.65, <581')", "pass"),
        ("runtime.cuda is version('12.*')", "fail"),
        ("runtime.nccl is version('>=1')", "fail"),
        ("gpus | map(attribute='power.limit_w') | sum == 1000", "pass"),
        ("kernel.sysctl['kernel.numa_balancing'] | int == 0", "pass"),
        ("'nvidia-open' in packages and 'iommu=pt' in kernel.args", "pass"),
        ("gpu.pcie.width == gpu.pcie.max_width", "unknown"),
        ("gpu.pcie.width not in []", "unknown"),
        ("not gpu.pcie.width", "unknown"),
        ("gpus | selectattr('pcie.width', 'lt', 16) | list | length == 0", "unknown"),
        ("driver.root == driver.refusal", "unknown"),
        ("kernel.sysctl['no.such'] != '1'", "unknown"),
        ("gpu.model | int == 0", "unknown"),
        ("'bash' not in packages", "unknown"),
        ("kernel.release >= '6.14'", "unknown"),
        ("kernel.sysctl['kernel.numa_balancing'] != 0", "unknown"),
        ("runtime.cuda != '13.0.2'", "unknown"),
        ("os.version not in [24.04]", "unknown"),
        ("gpus | selectattr('model', 'ne', 1) | list | length == 2", "unknown"),
        ("runtime.cuda == ['13.0.2'] and kernel.builtin_modules == [] and 1 < gpus | length <= 2", "pass"),
        ("driver.version is version('580', '>=')", "pass"),
        ("[kernel.release, '6.14'] | max == kernel.release", "unknown"),
        ("[kernel.release, '6.14'] | min == '6.14'", "unknown"),
        ("[kernel.release, '6.14'] | sort | last == kernel.release", "unknown"),
        ("[kernel.release, '6.14'] | sort == ['6.14', kernel.release]", "unknown"),
        ("['6.8', '6.14'] | sort == ['6.14', '6.8']", "unknown"),
        ("[[kernel.release], ['6.14']] | max == [kernel.release]", "unknown"),
        ("[[kernel.release, '6.14']] | map('max') | first == kernel.release", "unknown"),
        ("(gpus | max(attribute='firmware')).memory_mib > 0", "unknown"),
        ("(gpus | sort(attribute='memory_mib,firmware') | first).memory_mib > 0", "unknown"),
        ("gpus | map(attribute='memory_mib') | min > 80000 and [9, 10] | max == 10", "pass"),
        ("(gpus | max(attribute='memory_mib')).memory_mib > 0 and [10, 9] | sort | first == 9", "pass"),
        ("['b', gpu.vendor, 'a'] | sort == ['a', 'b', 'nvidia']", "pass"),
        ("['b', gpu.vendor] | sort == ['nvidia', 'a'] | sort", "fail"),
        ("not (gpus | selectattr('memory_mib', 'lt', 1))", "pass"),
        ("true if gpus | selectattr('memory_mib', 'lt', 1) else false", "fail"),
        ("gpus | join('+', attribute='vendor') ~ 1 + 1 == 'x'", "unknown"),
        ("gpus | join('+', attribute='vendor') ~ 1 == 'nvidia+nvidia1' and ' a ' | trim + 'b' == 'ab'", "pass"),
        ("gpus | sum(attribute='power.limit_w') == 1000 and [[1], [2]] | sum(start=[]) == [1, 2]", "pass"),
        ("gpu.memory_mib | round(-3) == 82000 and 1.21 | round(1, 'ceil') == 1.3", "pass"),
        ("gpus | length is even and 3 is odd and 9 is divisibleby 3 and gpu.vendor is lower", "pass"),
        ("gpu.model.split(' ')[1:2] == ['H100'] and 'a' in {'a': 1}.keys()", "pass"),
        ("'%999999999999d' is odd", "unknown"),
        ("'%999999999999d' is divisibleby 1", "unknown"),
        ("9 is eq(999999999, name='pow')", "unknown"),
        ("gpu.memory_mib", "unknown"),
        ("gpu.memory_mib > 'many'", "unknown"),
        ("gpu.model.__class__ != 1", "unknown"),
        ("gpu['__class__'] != 1", "unknown"),
        ("9 ** (9 ** 9) > 1", "unknown"),
        ("'a' * 10000000000 != ''", "unknown"),
    ],
)
def test_outcome(snapshot, expression, status):
    assert worst(judge(snapshot, check(expression), only=["site"]), "site.it").status == status


@pytest.mark.parametrize(
    ("expression", "says"),
    [
        ("gpu.memory_mib >", "not a valid expression"),
        ("gpus[0].memroy_mib > 1", "did you mean 'memory_mib'"),
        ("runtime.cudaa is version('12.*')", "did you mean 'cuda'"),
        ("driver.version is version('banana')", "not a version"),
        ("{{ true }}", "without {{ }}"),
        ("gpu.power.limit > 1", "did you mean 'limit_w'"),
        ("kernal.release == 'x'", "did you mean 'kernel'"),
        ("gpu.firmware | default('x') != 'y'", "no filter 'default'"),
        ("gpu.firmware is not none", "no test 'none'"),
        ("(" * 900 + "1" + ")" * 900, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_show_when_the_policy_loads(expression, says):
    with pytest.raises(InputError) as caught:
        check(expression)
    assert says in str(caught.value)


def test_a_check_of_each_gpu_does_not_hold_where_there_is_none():
    assert worst(judge(Machine().snapshot(), check("true")), "site.it").status == "unknown"
