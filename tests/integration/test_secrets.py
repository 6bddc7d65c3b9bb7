"""Secrets of every kind are planted, and none reaches a snapshot. What was withheld is unknown to a later policy."""

import json
import tarfile
from dataclasses import replace

import pytest

from gpupolicy import audit
from gpupolicy.collector import source
from gpupolicy.collector.request import request_for
from gpupolicy.compare import hosts
from gpupolicy.compare.profile import profile
from tests.support.boot_loaders import block, efi
from tests.support.helpers import invoke, judge, policy, worst
from tests.support.nodes import Nvidia
from tests.support.nodes.machine import ARGUMENTS, KERNEL
from tests.support.planted_secrets import LOG, ON_A_COMMAND_LINE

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


def planted(loader):
    node = Nvidia(1)
    node.log = list(LOG)
    node.put(FILES | LOADERS[loader])
    return node


def leaks(snapshot):
    """Return the records of a snapshot that have a planted secret in their name or their value."""
    found = []
    for records in snapshot.evidence.values():
        found += [record for record in records.items() if "FAKE" in json.dumps(record)]
    return found


@pytest.mark.parametrize("loader", LOADERS)
def test_none_leaves_a_node_and_the_rules_still_judge_it(loader):
    snapshot = planted(loader).snapshot(**request_for([policy(POLICY)]))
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


def test_a_secret_whose_label_is_cut_off_does_not_reach_the_report(tmp_path):
    script = "printf token=; yes FAKE | head -n 9000 | tr -d '\\n'; echo; echo lost GPU 3; exit 1"
    (tmp_path / "a.yaml").write_text(json.dumps({"smoke": [{"id": "a", "run": ["sh", "-c", script]}]}))
    done = invoke("audit", "-p", tmp_path / "a.yaml", "--smoke", "--only", "smoke", "--format", "json")
    [result] = json.loads(done.stdout)["hosts"][0]["results"]
    assert result["observed"] == "... | lost GPU 3"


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
    asked = judge(booted_with(SITE).snapshot(**request_for([loaded])), loaded, only=rules)
    not_asked = judge(without_a_policy, loaded, only=rules)
    for rule in rules:
        assert worst(asked, rule).status == live
        assert worst(not_asked, rule).status == replayed


def as_an_earlier_release_stored(snapshot, line):
    """Return the snapshot with this command line, and without the list of the arguments that were asked about."""
    extracts = dict(snapshot.evidence["extract"])
    del extracts["kernel arguments asked"]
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
    loaded = policy(text)
    rule = "site.a" if loaded.checks else "kernel.args"
    [result] = judge(stored, loaded, only=[rule]).results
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
