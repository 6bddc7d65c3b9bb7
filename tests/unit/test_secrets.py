"""The filters for kernel arguments, log lines and smoke output remove every planted secret."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.model import kernel_args
from gpupolicy.probe import redact, smoke_output
from gpupolicy.probe.arguments import ArgumentFilter
from gpupolicy.probe.kernel_log import reduce_log
from gpupolicy.rules.boot import next_boot
from tests.support.planted_secrets import LOG, ON_A_COMMAND_LINE, XID


@given(st.lists(st.sampled_from([*ON_A_COMMAND_LINE[:-1], "iommu=pt", "quiet"]), max_size=6))
def test_in_any_order_the_arguments_keep_their_number_and_lose_their_secrets(words):
    line = " ".join(words)
    kept = redact.kernel_arguments(line, ["wanted=1", "wanted_token=1", "forbidden"])
    assert "FAKE" not in kept
    assert len(kernel_args.split_arguments(kept)) == len(kernel_args.split_arguments(line))


def test_the_probe_keeps_each_argument_that_a_rule_reads_by_itself():
    words = ["module_blacklist=pwm_fan,nvidia", "vfio-pci.ids=10de:2330", "module.sig_enforce"]
    words += ["lockdown=integrity", "nomodeset", "root=UUID=1-a"]
    for arguments in next_boot._AGAINST_IOMMU.values():
        words += arguments
    for name in [*next_boot._IOMMU_ARGUMENTS, *next_boot._HUGEPAGE_ARGUMENTS, *kernel_args._CUMULATIVE]:
        words.append(f"{name}=1G")
    line = " ".join(words)
    assert ArgumentFilter(()).line(line) == line


@pytest.mark.parametrize("line", LOG)
def test_a_log_line_loses_the_whole_name_of_its_process(line):
    assert reduce_log(f"4,1,1,-;{line}")["lines"] == [(LOG[line], 1)]


@given(st.text("FAKE, =[]1\n", max_size=15))
def test_whatever_a_process_calls_itself(name):
    text = f"{XID}pid=1, name={name}, GPU has fallen off the bus.".replace("\n", "\\x0a")
    assert reduce_log(text)["lines"] == [(f"{XID}GPU has fallen off the bus.", 1)]


@pytest.mark.parametrize(
    "line",
    [
        "ANYTHING=FAKE FAKE",
        'declare -x HF_TOKEN="FAKE\nFAKE"',
        "token = FAKE",
        "{'api_key': 'FAKE'}",
        '{\\"accessToken\\":\\"FAKE\\"}',
        "aws_secret_access_key\t= FAKE",
        "password:\n  FAKE",
        "<password>FAKE</password>",
        "\x1b[1mSECRET_KEY\x1b[0m: FAKE",
        "Authorization: Token FAKE",
        "Set-Cookie: id=FAKE",
        "the password is FAKE",
        "machine m login u password FAKE",
        "['run', '--api-key', 'FAKE']",
        "run --client-secret FAKE",
        "docker login -u a -p FAKE",
        "mysql -pFAKE",
        "curl -u a:FAKE host",
        "fetching https://host/FAKE",
        "proxy=me:FAKE@host",
        "rejected hf_FAKEaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
        "rejected nvapi-FAKE_aaaaaaaaaaaaaaaa",
        "rejected wJalrXUtnFAKE7MDENGbPxRfiCY",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nFAKE",
        "rejected FAKE-from-the-environment",
    ],
)
def test_smoke_output_loses_what_looks_like_a_secret(line):
    assert "FAKE" not in smoke_output.reduce(line, {"MY_TOKEN": "FAKE-from-the-environment"})


@pytest.mark.parametrize(
    "line",
    [
        "# Avg bus bandwidth    : 368.4",
        "| Memory                    | Fail - GPU: 3 |",
        "GPU 0: NVIDIA H100 (UUID: GPU-5a1b2c3d-1111-2222-3333-444455556666)",
        "KeyError: 'rank'",
        "CUDA_VISIBLE_DEVICES=0,1",
        "1250 tokens/s, max_tokens=128, 8 passed",
        "node1:7:7 [0] NCCL WARN Cuda failure 'cudaErrorSystemDriverMismatch' in /opt/nccl/src/init.cc:12",
    ],
)
def test_smoke_output_keeps_what_explains_a_failure(line):
    assert smoke_output.reduce(line, {"PWD": "/opt/nccl"}) == line
