"""The limits on a site check's work. Reaching a limit takes time, so these are not unit tests."""

import pytest

from gpupolicy import InputError
from tests.support.helpers import judge, worst
from tests.support.nodes import Nvidia
from tests.support.policies import check


@pytest.fixture(scope="module")
def snapshot():
    return Nvidia().snapshot()


def grown(start, times):
    """Return an expression whose text gets about eleven times longer at each step."""
    return start + " | join('0123456789')" * times


def nested(template, start, times):
    for _ in range(times):
        start = template.format(start)
    return start


WORK = "more than 2000000 characters and list items"
DIGITS = "more than 2000 digits"
# In each, TEXT stands for a text and NUMBER for a number.
BEYOND_A_LIMIT = {
    "round": ("NUMBER | round(-999999999) == 0", DIGITS),
    "round up": ("NUMBER | round(precision=10 ** 9, method='ceil') == 0", DIGITS),
    "round each": ("[NUMBER] | map('round', -999999999) | first == 0", DIGITS),
    "product": ("NUMBER * 999999999 ** 64 * 999999999 ** 64 * 999999999 ** 64 * 999999999 ** 64 > 0", DIGITS),
    "join": (f"{grown('TEXT', 12)} == ''", WORK),
    "one join": (f"{grown('TEXT', 4)} | join({grown('TEXT', 4)}) == ''", WORK),
    "join each": (f"{grown('TEXT', 3)} | map('join', {grown('TEXT', 4)}) | first == ''", WORK),
    "string": ("TEXT" + " | list | string" * 20 + " == ''", WORK),
    "upper": ("TEXT" + " | list | upper" * 20 + " == ''", WORK),
    "trim": ("TEXT" + " | list | trim" * 20 + " == ''", WORK),
    "concatenation": (nested("([{}] ~ '')", "TEXT", 30) + " == ''", WORK),
    "select": (f"{grown('TEXT', 3)} | select('in', {grown('TEXT', 3)} | list) | first == ''", WORK),
    "search": (f"{grown('TEXT', 4)} in {grown('TEXT', 4)}", WORK),
    "strip": (f"({grown('TEXT', 4)}).strip({grown('TEXT', 4)}) == ''", WORK),
    "sum": (f"{grown('TEXT', 3)} | map('list') | sum(start={grown('TEXT', 3)} | list) == []", WORK),
    "attribute": (
        f"{grown('TEXT', 3)} | map(attribute={grown('TEXT', 3)} | map('count') | map('round', -1) | join('.')) == []",
        WORK,
    ),
    "version": (f"'1' is version({grown('TEXT', 4)} | join(','))", WORK),
}


@pytest.mark.parametrize("name", BEYOND_A_LIMIT)
def test_work_that_is_sure_to_pass_a_limit_is_refused_when_the_policy_loads(name):
    expression, says = BEYOND_A_LIMIT[name]
    with pytest.raises(InputError, match=f"test.yaml:1: .*{says}, which is the limit"):
        check(expression.replace("TEXT", "'nvidia'").replace("NUMBER", "7"))


@pytest.mark.parametrize("name", [name for name in BEYOND_A_LIMIT if name not in ("round", "round up")])
def test_work_on_facts_ends_at_the_limit(snapshot, name):
    expression, says = BEYOND_A_LIMIT[name]
    loaded = check(expression.replace("TEXT", "gpu.vendor").replace("NUMBER", "gpu.memory_mib"))
    result = worst(judge(snapshot, loaded, only=["site"]), "site.it")
    assert result.status == "unknown"
    assert says in result.message


@pytest.mark.parametrize(
    ("expression", "says"),
    [
        ("gpu.memory_mib | round(-999999999) == 0", DIGITS),
        (nested("(0 < {} < 2)", "1", 30), "more than 5000 parts"),
    ],
    ids=range(2),
)
def test_limits_that_need_no_evaluation(expression, says):
    with pytest.raises(InputError, match=says):
        check(expression)
