"""A whole fleet audit beside `ansible -m setup` and bare ssh, with every host in parallel.

Every run opens its own connections, as a day's first run does: Ansible's would otherwise outlive it by a minute, and
spare the next one its key exchanges. The fleet is the inventory in FLEET_INVENTORY. Both sides also get
a folder with group_vars, as an ordinary site has.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from gpupolicy.collector.inventory import from_inventory
from gpupolicy.collector.transports import ssh
from tools.benchmark.measure import ANSIBLE, GPUPOLICY, medians, show

_GROUP_VARIABLES = "ntp_servers: [ntp1.example.org, ntp2.example.org]\nscratch: /scratch/{{ inventory_hostname }}\n"


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    if inventory := os.environ.get("FLEET_INVENTORY"):
        with tempfile.TemporaryDirectory() as site:
            Path(site, "hosts.ini").write_text("[site]\n")
            Path(site, "group_vars").mkdir()
            Path(site, "group_vars/all.yml").write_text(_GROUP_VARIABLES)
            return _measure([inventory, os.path.join(site, "hosts.ini")], arguments)
    print("  not measured: set FLEET_INVENTORY to an inventory of nodes")
    return []


def _disconnect(sockets: str) -> None:
    for socket in Path(sockets).iterdir():
        subprocess.run(["ssh", "-S", str(socket), "-O", "exit", "any"], capture_output=True, check=False)


def _measure(inventories: list[str], arguments: list[str]) -> list[bool]:
    members = from_inventory(inventories, None)
    fleet = [*(f"--inventory={inventory}" for inventory in inventories), "--forks", str(len(members))]
    logins = "".join(f"{shlex.join([*ssh.command(host, False)[:-1], 'true'])} & " for host in members)
    audit = [GPUPOLICY, "audit", *fleet, *arguments, "--transport"]
    commands = {
        f"ssh HOST true, on {len(members)} hosts": ["sh", "-c", f"{logins}wait"],
        "ansible -m setup": [ANSIBLE, "all", *fleet, "-m", "setup"],
        "gpupolicy audit --transport ssh": [*audit, "ssh"],
        "gpupolicy audit --transport ansible": [*audit, "ansible"],
    }
    with tempfile.TemporaryDirectory() as sockets:
        os.environ["ANSIBLE_SSH_CONTROL_PATH_DIR"] = sockets
        bare, setup, by_ssh, by_ansible = medians(commands, 3, after_each=lambda: _disconnect(sockets))
    return [
        show("--transport ssh, against ansible -m setup", by_ssh.wall / setup.wall, 0.35),
        show("--transport ansible, against ansible -m setup", by_ansible.wall / setup.wall, 0.5),
        show("--transport ssh, against bare ssh", by_ssh.wall / bare.wall),
        show("--transport ansible, against bare ssh", by_ansible.wall / bare.wall),
    ]
