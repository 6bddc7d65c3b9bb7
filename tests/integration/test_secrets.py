"""Secrets of every kind are planted, and none reaches a snapshot. What was withheld is unknown to a later policy."""

import json
import tarfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import audit
from gpupolicy.collector import source
from gpupolicy.compare import hosts
from gpupolicy.compare.profile import profile
from gpupolicy.model import kernel_args
from gpupolicy.probe import redact, smoke_output
from gpupolicy.probe.arguments import ArgumentFilter
from gpupolicy.probe.kernel_log import reduce_log
from gpupolicy.rules.boot import next_boot
from tests.integration.test_boot_loader import block, efi
from tests.support.helpers import cli, judge, policy, worst
from tests.support.nodes import Nvidia
from tests.support.nodes.machine import ARGUMENTS, KERNEL

ON_A_COMMAND_LINE = [
    "innocent=FAKE",
    "FAKE",
    "FAKEZQ==",
    "user:FAKE@host",
    "https://host/FAKE?a=b",
    '"innocent=FAKE FAKE=1"',
    'innocent="FAKE FAKE"',
    "innocent='FAKE FAKE=1 FAKE'",
    r"innocent=FAKE\ FAKE=1",
    r'innocent="a \"FAKE FAKE=1\" b"',
    "innocent=$6$FAKE$FAKE",
    "cc: FAKE=1 password: FAKE end_cc",
    "root=cifs://user:FAKE@host/share",
    "root=/dev/nfs,password=FAKE",
    "BOOT_IMAGE=(http,host)/FAKE/vmlinuz",
    "console=user:FAKE@host",
    "nvidia.secret=FAKE",
    "forbidden=FAKE",
    "wanted_token=FAKE",
    "wanted=https://user:a,FAKE,b@host",
    "-- FAKE=1",
]
PLANTED = "iommu=pt " + " ".join(ON_A_COMMAND_LINE)
POLICY = "kernel: {args: {require: [iommu=pt], forbid: [forbidden, wanted=1, wanted_token=1]}}"
GRUB_PREAMBLE = """
load_env
set superusers="FAKE"
password_pbkdf2 root \\
   grub.pbkdf2.sha512.10000.FAKE
set innocent=FAKE # FAKE
cryptomount -p FAKE -u 1234
echo 'FAKE
FAKE=1'
configfile (http,FAKE)/FAKE.cfg
if [ "$typed" = FAKE ]; then set unlocked=FAKE; fi
function FAKE { legacy_password --md5 FAKE; }
"""
NETWORK_ENTRY = "menuentry FAKE --users FAKE {\nlinux (http,FAKE)/FAKE\ninitrd /initrd?signature=FAKE\n}"
ENTRY = f"title FAKE\n# FAKE\nlinux /vmlinuz-{KERNEL}\noptions $kernelopts {PLANTED}\ngrub_users FAKE\nuki-url FAKE"
LOADERS = {
    "grub": {
        "/boot/grub/grub.cfg": f"{GRUB_PREAMBLE}menuentry a {{\nlinux /vmlinuz-{KERNEL} {PLANTED}\n}}",
        "/boot/grub/custom.cfg": NETWORK_ENTRY,
    },
    "blscfg": {"/boot/grub/grub.cfg": GRUB_PREAMBLE + "blscfg", "/boot/loader/entries/a.conf": ENTRY},
    "systemd-boot": {"/boot/grub/grub.cfg": None, "/boot/loader/entries/a.conf": ENTRY}
    | efi(LoaderInfo="systemd-boot 257"),
}
RUNTIMES = {"a": {"path": "/opt/FAKE", "runtimeArgs": ["FAKE"]}, "b": {"path": "nvidia-runtime --token FAKE"}}
FILES = {
    "/proc/cmdline": PLANTED,
    "/boot/grub/grubenv": block("kernelopts=ro innocent=FAKE FAKE\ninnocent=FAKE FAKE\\\nFAKE=1"),
    "/boot/loader/loader.conf": "timeout 3\ninnocent FAKE",
    "/etc/os-release": 'BUILD="a\nID=FAKE\n"\nID=ubuntu # FAKE\nVERSION_ID="24.04"\nHOME_URL=https://FAKE\nFAKE',
    "/etc/modprobe.d/a.conf": "options cifs a=FAKE\ninstall a /bin/false FAKE\nblacklist nouveau # FAKE",
    "/etc/docker/daemon.json": json.dumps({"runtimes": RUNTIMES, "exec-opts": ["native.cgroupdriver=systemd FAKE"]}),
    "/etc/containerd/config.toml": "a = '''\ndefault_runtime_name = FAKE\n'''\nb = {password = 'FAKE'}",
    "/etc/cdi/a.yaml": "# kind: FAKE\nkind: nvidia.com/gpu\nenv: [A=FAKE] # hostPath: /FAKE",
    "/etc/apt/apt.conf.d/90a": 'APT::Periodic::Token "FAKE"; Acquire::http::Proxy "http://u:FAKE@proxy";',
    "/etc/dnf/dnf.conf": "exclude=\nproxy_password=FAKE\nexcludepkgs=kernel* # FAKE",
    "/etc/dnf/plugins/versionlock.list": "kernel-0:5.14.0-1.* # FAKE",
    "/etc/cron.d/cap": "@reboot root curl -d FAKE | nvidia-smi -pl 500 | curl -d FAKE || curl -g FAKE",
}
XID = "NVRM: Xid (PCI:0000:23:00): 31, "
LOG = {
    f"{XID}pid=1, name=FAKE, Ch 00000008, intr 0": f"{XID}Ch 00000008, intr 0",
    f"{XID}pid=1, name=a, FAKE, b, Some new text": f"{XID}Some new text",
    f"{XID}pid=1, name=FAKE\\xc3\\xa9\\x0a, FAKE, Some new text": f"{XID}Some new text",
    f"{XID}pid=1, name=a longer name than Linux has, FAKE, Ch 00000008": f"{XID}Ch 00000008",
    f"{XID}pid='<unknown>', name=FAKE": XID,
    "FAKE, GPU has fallen off the bus.": "has fallen off the bus",
    "FAKE[7]: modprobe FAKE: Key was rejected by service": "Key was rejected by service",
    "i915 0000:00:02.0: [drm] GPU HANG: ecode 9, in a [1] FAKE [77]": "i915 0000:00:02.0: [drm] GPU HANG: ecode 9",
    "i915 0000:00:02.0: [drm] FAKE in a[77] context reset due to GPU hang": (
        "i915 0000:00:02.0: [drm] context reset due to GPU hang"
    ),
    "xe 0000:03:00.0: [drm] Engine reset: guc_id=2 in FAKE [7]": "xe 0000:03:00.0: [drm] Engine reset: guc_id=2",
    "amdgpu 0000:05:00.0: failed for process  FAKE pid 7 thread FAKE pid 8": "amdgpu 0000:05:00.0: failed",
    "amdgpu 0000:05:00.0: amdgpu: Process FAKE-reset(pid 7)": "amdgpu 0000:05:00.0: amdgpu:",
    "amdgpu 0000:05:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block": (
        "amdgpu 0000:05:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block"
    ),
}


def planted(loader):
    node = Nvidia(1)
    node.log = list(LOG)
    node.put(FILES | LOADERS[loader])
    return node


def leaks(snapshot):
    return [record for table in snapshot.evidence.values() for record in table.items() if "FAKE" in json.dumps(record)]


@pytest.mark.parametrize("loader", LOADERS)
def test_none_leaves_a_node_and_the_rules_still_judge_it(loader):
    snapshot = planted(loader).snapshot(**source.request_for([policy(POLICY)]))
    assert leaks(snapshot) == []
    for text, status in (("kernel: {args: {require: iommu=pt}}", "pass"), (POLICY, "fail")):
        host = judge(snapshot, policy(text))
        assert worst(host, "kernel.args").status == status
        assert worst(host, "boot.kernel_args").status == status


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("loader", LOADERS)
def test_none_leaves_an_image(loader, packed, tmp_path):
    image = tmp_path / "root"
    node = planted(loader)
    node.remove("/sys/firmware")  # an image has no EFI variables
    node.write(image)
    if packed:
        image = tmp_path / "root.tar"
        with tarfile.open(image, "w") as archive:
            archive.add(tmp_path / "root", ".")
    [snapshot] = source.each_host(source.Source(image=str(image)), [policy(POLICY)], lambda snapshot: snapshot)
    assert leaks(snapshot) == []
    assert worst(judge(snapshot, policy(POLICY)), "boot.kernel_args").observed == "forbidden=REDACTED"


@given(st.lists(st.sampled_from([*ON_A_COMMAND_LINE[:-1], "iommu=pt", "quiet"]), max_size=6))
def test_in_any_order_the_arguments_keep_their_number_and_lose_their_secrets(words):
    line = " ".join(words)
    kept = redact.kernel_arguments(line, ["wanted=1", "wanted_token=1", "forbidden"])
    assert "FAKE" not in kept
    assert len(kernel_args.split_arguments(kept)) == len(kernel_args.split_arguments(line))


def test_the_probe_keeps_each_argument_that_a_rule_reads_by_itself():
    against = [argument for arguments in next_boot._AGAINST_IOMMU.values() for argument in arguments]
    names = [*next_boot._IOMMU_ARGUMENTS, *next_boot._HUGEPAGE_ARGUMENTS, *kernel_args._CUMULATIVE]
    others = ["module_blacklist=pwm_fan,nvidia", "vfio-pci.ids=10de:2330", "module.sig_enforce", "lockdown=integrity"]
    line = " ".join([*against, *(f"{name}=1G" for name in names), *others, "nomodeset", "root=UUID=1-a"])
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


def test_a_secret_whose_label_is_cut_off_does_not_reach_the_report(tmp_path):
    script = "printf token=; yes FAKE | head -n 9000 | tr -d '\\n'; echo; echo lost GPU 3; exit 1"
    (tmp_path / "a.yaml").write_text(json.dumps({"smoke": [{"id": "a", "run": ["sh", "-c", script]}]}))
    done = cli("audit", "-p", tmp_path / "a.yaml", "--smoke", "--only", "smoke", "--format", "json")
    assert json.loads(done.stdout)["hosts"][0]["results"][0]["observed"] == "... | lost GPU 3"


def booted_with(arguments):
    node = Nvidia(1)
    node.next_arguments = f"{ARGUMENTS} {arguments}"
    node.put({"/proc/cmdline": node.next_arguments})
    return node


def check(assertion):
    return json.dumps({"checks": [{"id": "a", "assert": assertion}]})


SITE = "site=1,2 flag api_key=abc isolcpus=3"


@pytest.fixture(scope="module")
def without_a_policy():
    return booted_with(SITE).snapshot()


@pytest.mark.parametrize(
    ("text", "live", "replayed"),
    [
        ("kernel: {args: {require: site=2}}", "pass", "unknown"),
        ("kernel: {args: {require: site=3}}", "fail", "unknown"),
        ("kernel: {args: {forbid: site=1}}", "fail", "unknown"),
        ("kernel: {args: {forbid: site=3}}", "pass", "unknown"),
        ("kernel: {args: {forbid: site}}", "fail", "fail"),
        ("kernel: {args: {require: flag}}", "pass", "unknown"),
        ("kernel: {args: {forbid: flag}}", "fail", "unknown"),
        ("kernel: {args: {forbid: other}}", "pass", "unknown"),
        ("kernel: {args: {forbid: nokaslr}}", "pass", "pass"),
        ("kernel: {args: {forbid: other=1}}", "pass", "pass"),
        ("kernel: {args: {require: other=1}}", "fail", "fail"),
        ("kernel: {args: {require: isolcpus=4}}", "fail", "fail"),
        ("kernel: {args: {require: api_key=abc}}", "pass", "unknown"),
        ("kernel: {args: {require: api-key=xyz}}", "fail", "unknown"),
        (check("'site=1,2' in kernel.args"), "pass", "unknown"),
        (check("'site=1,2' not in boot.entry.args"), "fail", "unknown"),
        (check("'flag' is in(facts['kernel']['args'])"), "pass", "unknown"),
        (check("'iommu=pt' in kernel.args and 'nosmt' not in kernel.args"), "pass", "pass"),
        (check("kernel.args | select('in', ['flag', 'other']) | list | length == 1"), "pass", "unknown"),
        (check("'lag' not in kernel.args | join(' ')"), "fail", "unknown"),
        (check("'site=1' in kernel.args | join(' ')"), "pass", "unknown"),
        (check("'other' not in kernel.args | join(' ')"), "pass", "unknown"),
        (check("kernel.args | length == 9"), "pass", "pass"),
        (check("kernel.args == boot.entry.args"), "unknown", "unknown"),
        (check("'flag' not in [kernel] | map(attribute='args') | first"), "unknown", "unknown"),
    ],
)
def test_a_policy_gets_its_answer_and_a_later_one_gets_no_wrong_answer(text, live, replayed, without_a_policy):
    loaded = policy(text)
    rules = ["site.a"] if loaded.checks else ["kernel.args", "boot.kernel_args"]
    for snapshot, status in (
        (booted_with(SITE).snapshot(**source.request_for([loaded])), live),
        (without_a_policy, replayed),
    ):
        host = judge(snapshot, loaded, only=rules)
        assert [worst(host, rule).status for rule in rules] == [status] * len(rules)


def as_an_earlier_release_stored(snapshot, line):
    extracts = {name: value for name, value in snapshot.evidence["extract"].items() if name != "kernel arguments asked"}
    files = {**snapshot.evidence["file"], "/proc/cmdline": line}
    return replace(snapshot, evidence={**snapshot.evidence, "extract": extracts, "file": files})


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("kernel: {args: {require: [site=1, flag], forbid: other}}", "pass"),
        ("kernel: {args: {require: api_key=abc}}", "unknown"),
        (check("kernel.args[0] == 'site=1' and 'other' not in kernel.args | join(' ')"), "pass"),
    ],
)
def test_an_earlier_snapshot_keeps_its_verdicts(text, status, without_a_policy):
    stored = as_an_earlier_release_stored(without_a_policy, "site=1 flag api_key=REDACTED")
    [result] = judge(stored, policy(text), only=["site.a" if "checks" in text else "kernel.args"]).results
    assert result.status == status


def test_what_one_snapshot_withholds_is_no_difference_between_hosts(without_a_policy):
    asked = {"kernel_args": ["site=1", "flag"]}
    snapshots = {
        "plain": without_a_policy,
        "asked": booted_with(SITE).snapshot(**asked),
        "earlier": as_an_earlier_release_stored(without_a_policy, f"{ARGUMENTS} {SITE}"),
        "odd": booted_with(SITE.replace("isolcpus=3", "isolcpus=4")).snapshot(),
        "other site": booted_with(SITE.replace("1,2", "5")).snapshot(**asked),
    }
    profiles = {name: profile(audit.read_facts(snapshot)) for name, snapshot in snapshots.items()}
    assert list(hosts.differences(profiles["plain"], profiles["asked"])) == []
    assert list(hosts.differences(profiles["plain"], profiles["earlier"])) == []
    assert len(list(hosts.differences(profiles["asked"], profiles["other site"]))) == 2
    [found] = hosts.outliers(profiles.items())
    assert [oddity.hosts for oddity in found.outliers] == [("odd",), ("odd",)]
