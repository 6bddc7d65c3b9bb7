"""The quick reader of INI inventories gives Ansible's own answer, or none."""

import random

import pytest

from gpupolicy.collector import inventory, plain_inventory

VALUES = ["22", "022", "10.0.0.1", "True", "yes", "/usr/bin/python3", "'-o A=b -F /x'", "\"'7'\"", "a=b", "1_0", "-1"]


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plain_inventory, "_CUSTOMISATIONS", ("ansible.cfg",))


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_ansible(tmp_path, seed):
    chance = random.Random(seed)

    def variables():
        return [f"ansible_{name}={chance.choice(VALUES)}" for name in chance.sample("abcdef", chance.randrange(4))]

    groups = ["b", "a", "Z", "rack_1", "a"]
    sections = [
        [
            f"[{group}]",
            "; a note",
            *(" ".join([f"n{chance.randrange(30)}.x", *variables(), "# why"]) for _ in range(12)),
        ]
        for group in groups
    ]
    sections += [[f"[{group}:vars]", *variables()] for group in (*groups, "all")]
    chance.shuffle(sections)
    path = tmp_path / "hosts.ini"
    path.write_bytes("\r\n".join(line for section in sections for line in section).encode())
    assert plain_inventory.listing(str(path))
    assert inventory.from_inventory([str(path)], None) == inventory.ask_ansible([str(path)], None)


@pytest.mark.parametrize(
    "more",
    [
        "n[1:3]",
        "n2:22",
        "n2 a={{b}}",
        "n2 a=[1]",
        "n2 a='x",
        "[p:children]\ng",
        "[other:vars]\na=1",
        "[g:vars]\nansible_group_priority=2",
        "[g:vars]\na = 1",
        "[all]\nn2",
    ],
)
def test_anything_more_is_left_to_ansible(tmp_path, more):
    (tmp_path / "hosts.ini").write_text(f"[g]\nn1\n{more}")
    assert plain_inventory.listing("hosts.ini") is None


@pytest.mark.parametrize("name", ["ansible.cfg", "group_vars", "host_vars"])
def test_so_is_a_customised_site(tmp_path, name):
    (tmp_path / "hosts.ini").write_text("[g]\nn1")
    assert plain_inventory.listing("hosts.ini")
    (tmp_path / name).touch()
    assert plain_inventory.listing("hosts.ini") is None


def test_a_groups_variables_reach_its_hosts_whatever_the_site_has_set(tmp_path, monkeypatch):
    (tmp_path / "hosts.yml").write_text("all: {vars: {rack: r1}, hosts: {n1: {}}}")
    monkeypatch.setenv("ANSIBLE_INVENTORY_EXPORT", "1")
    assert inventory.from_inventory([str(tmp_path / "hosts.yml")], None)[0].rack == "r1"
