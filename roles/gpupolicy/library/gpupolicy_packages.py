#!/usr/bin/python
"""The module gpupolicy_packages."""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.gpupolicy_node import host_state, results
from ..module_utils.gpupolicy_node.kernel import grub, releases
from ..module_utils.gpupolicy_node.packages import guards, kernels, lacking_modules, planner
from ..module_utils.gpupolicy_node.requests import by_role
from ..module_utils.gpupolicy_node.requests.options import NAMES, SWITCH, TEXT, Context
from ..module_utils.gpupolicy_node.system import Json, find_program, put_files, run_command

DOCUMENTATION = """
module: gpupolicy_packages
short_description: Install, upgrade or downgrade the kernel, drivers and runtimes in one transaction
description:
  - Simulates one apt or dnf transaction with package lists of its own. Then it adds the repositories, pins the
    versions, and runs exactly that transaction.
  - It stops before any change if the transaction would bring a kernel that nobody asked for, or remove or change a
    package that is the site's. M(ansible.builtin.apt) and M(ansible.builtin.dnf) cannot check that first.
author: The gpupolicy project
options:
  requests:
    description:
      - What to install, by role. A role's options are its variables without their prefix, as in
        C(version) for C(gpupolicy_nvidia_version).
    type: dict
    required: true
  vendors: {description: The value of C(gpupolicy_vendor_table)., type: dict, required: true}
  manager: {description: The package manager. Empty finds it out., type: str, choices: ["", apt, dnf], default: ""}
  next_kernel: {description: The kernel that boots next. Empty asks the boot loader., type: str, default: ""}
  assumed_kernel: {description: In check mode the next kernel of an earlier transaction., type: str, default: ""}
  removable: {description: Patterns of further packages that may be removed., type: list, elements: str, default: []}
  reviewed_removals: {description: If given these are the only removals that may happen., type: list, elements: str}
  ignored_devices: {description: PCI ids that the driver need not serve., type: list, elements: str, default: []}
  image_mode: {description: The host is an image. Its hardware and processes do not count., type: bool, default: false}
  allow_busy: {description: Change packages while jobs use the accelerators., type: bool, default: false}
  module_key_trusted: {description: The kernel trusts the key that DKMS signs with., type: bool, default: false}
"""
EXAMPLES = """
- name: Install a driver from the host's own repositories, and a Lustre client
  gpupolicy.node.gpupolicy_packages:
    vendors: "{{ gpupolicy_vendor_table }}"
    requests:
      nvidia: {version: 580.95.05, fabric_manager: true}
      site_packages:
        versions: {"lustre-client-modules-{kernel}": 2.15.6}
"""
RETURN = """
moves:
  description: Each package that changes, with its C(name) and its C(old) and C(new) versions. Null is not installed.
  type: list
  returned: always
notes: {description: What was chosen., type: list, returned: always, sample: ["Driver packages: NVIDIA's"]}
kernel: {description: The release of the kernel that boots next., type: str, returned: always}
lacking_modules:
  description:
    - The loaded out-of-tree modules that this kernel is expected to lack after the transaction.
    - Each group has the C(kernel), the C(names), the C(package) that has them now, and C(is_certain).
  type: list
  returned: always
"""


def _options() -> Json:
    roles = {name: {"type": "dict", "options": role.options} for name, role in by_role.ROLES.items()}
    return {
        "requests": {"type": "dict", "required": True, "options": roles},
        "vendors": {"type": "dict", "required": True},
        "manager": {**TEXT, "choices": ["", "apt", "dnf"]},
        "next_kernel": TEXT,
        "assumed_kernel": TEXT,
        "removable": NAMES,
        "reviewed_removals": {"type": "list", "elements": "str"},
        "ignored_devices": NAMES,
        "image_mode": SWITCH,
        "allow_busy": SWITCH,
        "module_key_trusted": SWITCH,
    }


def _next_kernel(params: Json) -> str:
    """Return the kernel that boots next once the roles have run."""
    kernel_role = params["requests"]["kernel"]
    if kernel_role and kernel_role["release"]:
        return str(kernel_role["release"])
    # The kernel role is about to stop choosing one, and GRUB's usual default is the newest.
    if kernel_role and grub.chooses_the_kernel() and releases.kernels():
        return releases.kernels()[-1]
    return str(params["assumed_kernel"]) or releases.next_kernel(params["next_kernel"])


def _plan(params: Json, host: host_state.Host, is_check: bool) -> planner.Plan:
    """Return the plan. Raise StopError if it must not be carried out."""
    devices = []
    if not params["image_mode"]:
        devices = [pci_id for pci_id in host.pci if pci_id not in params["ignored_devices"]]
    requests = by_role.requests(params["requests"], Context(host, params["vendors"], devices), params["removable"])
    if not requests:
        return planner.Plan({}, [], [], [], {})
    with planner.package_manager(host.manager) as manager:
        plan = planner.plan(manager, host, requests)
    guards.refuse_unreviewed_removals(plan.moves, params["reviewed_removals"])
    guards.refuse_a_kernel_without_drivers(plan, host)
    if plan.moves and not params["image_mode"]:
        if not params["module_key_trusted"]:
            guards.refuse_unsigned_modules(plan.moves, host)
        if not is_check and not params["allow_busy"]:
            host_state.refuse_while_busy(host_state.device_users(params["vendors"]))
    return plan


def _carry_out(plan: planner.Plan, params: Json, kernel: str) -> None:
    put_files(plan.files)
    for command in plan.commands:
        run_command(command)
    # A package builds its modules only for the running kernel and the newest, and neither may be the next.
    brings_source = any(move.new and kernels.is_built_by_dkms(move.name) for move in plan.moves)
    if params["requests"]["site_packages"] and brings_source and find_program("dkms"):
        run_command(["dkms", "autoinstall", "-k", kernel])


def main() -> None:
    """Plan the transaction, and run it unless this is a check."""
    module = AnsibleModule(_options(), supports_check_mode=True)
    params = module.params
    with results.failing_as(module, "Stopped before any package was changed: "):
        host = host_state.state(params["vendors"], _next_kernel(params), params["manager"])
        plan = _plan(params, host, module.check_mode)
        lacking = []
        if host.kernel and not params["image_mode"]:
            lacking = lacking_modules.foresee(plan, host, params["vendors"])
    result = {
        "changed": bool(plan.files or plan.moves),
        "diff": results.diffs(plan.files, [str(move) for move in plan.moves]),
        "moves": [move._asdict() for move in plan.moves],
        "notes": plan.notes,
        "kernel": host.kernel,
        "lacking_modules": lacking,
    }
    if not module.check_mode:
        with results.failing_as(module, "The package transaction did not finish: ", **result):
            _carry_out(plan, params, host.kernel)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
