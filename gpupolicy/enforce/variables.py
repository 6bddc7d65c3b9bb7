"""A policy as variables for the roles."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import yaml

from gpupolicy.knowledge import devices
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Layout, Policy
from gpupolicy.policy.vendor import vendor_of

_ROLES = {"nvidia": "nvidia", "amd": "amd", "intel": "intel", "aws": "neuron", "google": "tpu"}
_RUNTIMES = {
    "cuda": ("nvidia", "nvidia_cuda_version"),
    "nccl": ("nvidia", "nvidia_nccl_version"),
    "dcgm": ("nvidia", "nvidia_dcgm_version"),
    "rocm": ("amd", "amd_rocm_version"),
    "level_zero": ("intel", "intel_level_zero_version"),
    "neuron": ("aws", "neuron_runtime_version"),
    "libtpu": ("google", "tpu_libtpu_version"),
    "container_toolkit": ("nvidia", "container_runtime_toolkit_version"),
    "containerd": (None, "container_runtime_containerd_version"),
    "docker": (None, "container_runtime_docker_version"),
}
_SWITCH = {True: "enabled", False: "disabled", None: None}


def compile_policy(policy: Policy) -> dict[str, Any]:
    """What the policy does not say is left out, so that the inventory and the roles' defaults have their say."""
    vendor = vendor_to_install(policy)
    kernel, cap = policy.kernel, policy.power.cap
    runtimes = {_RUNTIMES[name][1]: version for name, version in policy.golden.runtime.items()}
    roles = [
        "kernel",
        *([_ROLES[vendor]] if vendor else []),
        *["container_runtime"] * any(name.startswith("container_runtime") for name in runtimes),
        "power_cap",
        *["hardening"] * (policy.rules.get("security.jupyter") != "off"),
    ]
    variables = {
        "golden_roles": roles,
        "gpupolicy_ignored_devices": list(policy.gpus.ignore),
        "kernel_release": policy.golden.kernel,
        "kernel_iommu": next(iter(kernel.iommu), None),
        "kernel_hugepages": dict(kernel.hugepages),
        "kernel_transparent_hugepages": next(iter(kernel.transparent_hugepages), None),
        "kernel_arguments": list(kernel.args.require),
        "kernel_forbidden_arguments": list(kernel.args.forbid),
        "kernel_sysctl": dict(kernel.sysctl),
        "kernel_modules": list(kernel.modules.require),
        "kernel_forbidden_modules": list(kernel.modules.forbid),
        **_of_vendor(policy, vendor),
        **runtimes,
        # Neither has an interface for a cap.
        "power_cap_limit": cap and vendor not in ("aws", "google") and f"{cap.value:g}{'%' * cap.is_share}",
    }
    return {name: value for name, value in variables.items() if value}


def _refusal(policy: Policy, key: str, why: str) -> InputError:
    return InputError(f"{policy.origin_of(key) or policy.path}: {key}: {why}")


def vendor_to_install(policy: Policy) -> str | None:
    golden, gpus = policy.golden, policy.gpus
    owners = {
        **{f"golden.runtime.{name}": _RUNTIMES[name][0] for name in golden.runtime},
        "golden.module": golden.module and "nvidia",
        "golden.driver_release": golden.driver_release and "amd",
    }
    vendor = vendor_of(policy) or next(filter(None, owners.values()), None)
    for key, owner in owners.items():
        if owner and owner != vendor:
            raise _refusal(policy, key, f"is for {owner} devices, and the policy is for {vendor}")
    asks_of_devices = gpus.partitioning or gpus.memory_partitioning or (gpus.ecc, gpus.persistence) != (None, None)
    if vendor is None and (golden.driver or asks_of_devices):
        raise _refusal(policy, "gpus.vendor", "is needed, to choose the role that installs the driver and sets devices")
    return vendor


def _of_vendor(policy: Policy, vendor: str | None) -> dict[str, Any]:
    golden, gpus = policy.golden, policy.gpus
    layout = gpus.partitioning or Layout("")
    if golden.driver and (vendor == "google" or (vendor == "amd" and not golden.driver_release)):
        instead = "give golden.driver_release too" if vendor == "amd" else "a TPU uses the kernel's own vfio-pci"
        raise _refusal(policy, "golden.driver", f"cannot be installed by this number; {instead}")
    if any(re.match(r"\dc\.", profile) for profile in layout.profiles):
        raise _refusal(policy, "gpus.partitioning", "the roles make whole GPU instances, and no compute slices")
    by_vendor: dict[str | None, dict[str, Any]] = {
        "nvidia": {
            "nvidia_version": golden.driver,
            "nvidia_module": golden.module or _flavour(policy),
            "nvidia_persistence": _SWITCH[gpus.persistence] or (policy.power.cap and "enabled"),
            "nvidia_ecc": _SWITCH[gpus.ecc],
            "nvidia_mig": {"mig": "enabled", "disabled": "disabled"}.get(layout.mode),
            "nvidia_mig_profiles": list(layout.profiles),
        },
        "amd": {
            "amd_driver_release": golden.driver_release,
            "amd_compute_partition": "SPX" if layout.mode == "disabled" else layout.mode,
            "amd_memory_partition": gpus.memory_partitioning,
        },
        "intel": {"intel_driver_version": golden.driver},
        "aws": {"neuron_driver_version": golden.driver},
    }
    return by_vendor.get(vendor, {})


def _flavour(policy: Policy) -> str | None:
    """The only one that drives the model, or else the first of the golden driver's row."""
    only = [device.flavour for model in policy.gpus.model if (device := devices.named(model)) and device.flavour]
    driver = policy.golden.driver
    rows = [row for row in policy.matrix if driver and (not row.driver or row.driver.accepts(driver))]
    return next(iter([*only, *(row.module[0] for row in rows if row.module)]), None)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Ansible evaluates no template in a value that is tagged !unsafe."""
        tag = "!unsafe" if re.search(r"\{[{%#]|^#jinja2:", text) else "tag:yaml.org,2002:str"
        return self.represent_scalar(tag, text)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(variables: Mapping[str, Any]) -> str:
    return yaml.dump(dict(variables), Dumper=_Dumper, sort_keys=False, allow_unicode=True, explicit_start=True)
