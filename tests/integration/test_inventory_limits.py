"""An inventory's limits are checked before Ansible does the work."""

import resource
import subprocess

import pytest

from gpupolicy import InputError
from gpupolicy.collector import inventory, inventory_guard
from tests.support.helpers import cli

TOO_MANY = "more than 100000 hosts"
ALIASES = "all:\n  hosts: {n1: }\n  vars:\n    a0: &a0 [x, x]\n" + "".join(
    f"    a{level}: &a{level} [*a{level - 1}, *a{level - 1}]\n" for level in range(1, 40)
)


def with_little_memory():
    resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))


@pytest.mark.parametrize(
    ("name", "text", "place", "says"),
    [
        ("hosts.ini", "# gpu[1:99999999]\n[g]\ngpu[1:99999999]:22 a=1", "hosts.ini:3", TOO_MANY),
        ("hosts.yml", "all:\n  children:\n    g:\n      hosts:\n        gpu[1:99999999]:", "hosts.yml:5", TOO_MANY),
        ("hosts.json", '{"all": {"hosts": "r[1:9999]n[1:9999]"}}', "hosts.json:1", TOO_MANY),
        ("deeper/hosts", "".join(f"r{rack}n[1:60000]\n" for rack in range(500)), "deeper/hosts:2", TOO_MANY),
        ("hosts", "".join(f"[g{group}]\nn[1:90000]\n" for group in range(500)), "hosts:2", "more than 2000000 hosts"),
        ("hosts", "n[1:99_999_999]", "hosts:1", "not a rising range"),
        ("hosts", "n1\nn[9:2]", "hosts:2", "runs backwards"),
        ("hosts.yml", ALIASES, "hosts.yml", "more than 2000000 values"),
    ],
    ids=range(8),
)
def test_an_inventory_beyond_a_limit_is_refused_in_little_memory(tmp_path, name, text, place, says):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    source = tmp_path / name.partition("/")[0]
    run = cli("audit", "-i", source, "--snapshots", tmp_path / "unread", preexec_fn=with_little_memory)
    assert run.returncode == 2
    assert run.stderr.startswith(f"{tmp_path}/{place}: ")
    assert says in run.stderr


def test_so_is_a_large_file_in_a_folder(tmp_path):
    with open(tmp_path / "hosts", "wb") as file:
        file.truncate(inventory_guard.SIZE_LIMIT + 1)
    with pytest.raises(InputError, match="hosts: is larger than the limit of 64 MiB"):
        inventory.from_inventory([str(tmp_path)], None)


def test_so_are_too_many_plain_names(tmp_path):
    (tmp_path / "hosts.ini").write_text("[g]\nn1\nn2\nn3")
    argv = inventory_guard.guarded([inventory.ansible_program("ansible-inventory"), "--list", "-i", "hosts.ini"])
    argv[2] = "from gpupolicy.model import hostlist; hostlist.HOST_LIMIT = 2; " + argv[2]
    run = subprocess.run(argv, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert run.returncode == inventory_guard.REFUSED
    assert "more than 2 hosts" in run.stderr


def test_a_groups_variables_reach_its_hosts_whatever_the_site_has_set(tmp_path, monkeypatch):
    (tmp_path / "hosts.yml").write_text("all: {vars: {rack: r1}, hosts: {n1: {}}}")
    monkeypatch.setenv("ANSIBLE_INVENTORY_EXPORT", "1")
    assert inventory.from_inventory([str(tmp_path / "hosts.yml")], None)[0].rack == "r1"


def test_only_what_ansible_reads_as_hosts_counts(tmp_path):
    (tmp_path / "hosts").write_text("[g]\nr[1:2]n[a:c:2] slice=x[1:99999999]\n[g:vars]\nother=y[9:1]")
    (tmp_path / "hosts.bak").write_text("n[1:99999999]")
    (tmp_path / "more.yml").write_text("h: {hosts: {m1: &same {rack: r1}, m2: *same}}")
    names = [host.name for host in inventory.from_inventory([str(tmp_path)], None)]
    assert names == ["m1", "m2", "r1na", "r1nc", "r2na", "r2nc"]


def test_an_inventory_that_had_to_be_counted_first_loses_no_host(tmp_path):
    (tmp_path / "hosts").write_text("[a]\nn[1:10001]\n[b]\nm[1:2]")
    assert [host.name for host in inventory.from_inventory([str(tmp_path / "hosts")], "b,n10001")] == [
        "m1",
        "m2",
        "n10001",
    ]
