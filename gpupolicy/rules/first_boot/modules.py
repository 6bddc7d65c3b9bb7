"""Predicts kernel.modules and kernel.module_parameters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge import devices, vendors
from gpupolicy.model import kernel_args
from gpupolicy.model.facts import InstalledKernel
from gpupolicy.model.first_boot import ModuleLoaders
from gpupolicy.model.module_parameters import full_name, is_same
from gpupolicy.model.reading import MissingError, Reason, known, lacks, need
from gpupolicy.rules.boot.module_options import on_command_line
from gpupolicy.rules.context import LEFT_TO_OPERATOR, Context
from gpupolicy.rules.findings import Finding, about, demanded, fail, guarded, ok, warn
from gpupolicy.rules.first_boot.common import (
    entry_of,
    first_boot,
    kernel_at_boot,
    left_to_the_node,
    need_no_script,
    need_not_masked,
)

# Programs load these by name when they need them: nvidia-modprobe, Docker and kube-proxy.
_LOADED_BY_PROGRAMS = ("nvidia_uvm", "nvidia_modeset", "nvidia_drm", "br_netfilter", "ip_vs")
_OF_AN_OPERATOR = ("nvidia", "gdrdrv")


def loaded(context: Context) -> Iterator[Finding]:
    """Check that the first boot loads each required module, and no forbidden one."""
    declared = context.policy.kernel.modules
    for name in declared.require:
        yield from about(name, demanded("kernel.modules.require", _check_required, context, name))
    for name in declared.forbid:
        yield from about(name, demanded("kernel.modules.forbid", _check_forbidden, context, name))


def _kernel(context: Context, module: str) -> InstalledKernel:
    """Return the modules of the kernel that boots, unless an operator brings the module that is asked about."""
    if context.job.declares_operator and module.startswith(_OF_AN_OPERATOR):
        raise MissingError(LEFT_TO_OPERATOR)
    kernel = kernel_at_boot(context)
    is_installed = need(context.facts.kernel.release) in need(context.facts.boot.kernels)
    if is_installed and not lacks(first_boot(context).module_loaders, Reason.ABSENT):
        _loaders(context, module)  # the snapshot lists only the modules that a policy asked about
    return kernel


def _index(context: Context) -> str:
    return f"/lib/modules/{need(context.facts.kernel.release)}/modules.dep"


def _check_required(context: Context, name: str) -> Iterator[Finding]:
    kernel = _kernel(context, name)
    if name in kernel.builtin:
        yield ok(f"{name} is built into the kernel")
        return
    if name not in kernel.modules:
        message = f"{name} is not loaded, because the kernel has no such module"
        fix = "Install the package that has the module for this kernel, and run `depmod`."
        yield fail(message, "loaded", "not installed", _index(context), fix=fix, causes=("boot.driver",))
        return
    refusal = _refused_by(context, name)
    if refusal:
        message = f"{name} is not loaded, because modprobe may not load it"
        yield fail(message, "loaded", "disabled", refusal, fix=f"Remove the entry from {refusal}.")
        return
    loaders = _loaders(context, name)
    for needed in loaders.needs:
        refusal = _refused_by(context, needed)
        if refusal or needed in loaders.lacks:
            message = f"{name} is not loaded, because it needs {needed}, which is missing or disabled"
            fix = f"Install {needed} for this kernel, and let modprobe load it."
            yield fail(message, "loaded", f"no {needed}", refusal or _index(context), fix=fix)
            return
    loader = _loaded_by(context, name)
    if loader:
        yield ok(f"{name} is loaded", source=loader)
        return

    _need_no_loading_on_request(context, name)
    blacklist = _blacklisted_by(context, name)
    if blacklist:
        message = f"{name} is not loaded, because it is blacklisted"
        yield fail(message, "loaded", "blacklisted", blacklist, fix=f"Remove the entry from {blacklist}.")
    else:
        fix = f"Write the line `{name}` in a file in /etc/modules-load.d."
        yield fail(f"nothing loads {name}", "loaded", "not loaded", "/etc/modules-load.d", fix=fix)


def _check_forbidden(context: Context, name: str) -> Iterator[Finding]:
    kernel = _kernel(context, name)
    if name in kernel.builtin:
        fix = "Use a kernel that does not have it built in."
        yield fail(f"{name} is built into the kernel", "not loaded", "built in", _index(context), fix=fix)
        return
    if name in kernel.modules and not _refused_by(context, name):
        loader = _loaded_by(context, name)
        if loader:
            yield fail(f"{name} is loaded", "not loaded", "loaded", loader)
            return
        _need_no_loading_on_request(context, name)
    yield ok(f"{name} is not loaded")


def _need_no_loading_on_request(context: Context, name: str) -> None:
    """Skip the prediction if a script, a device or a program may make the kernel load the module."""
    need_no_script(context, f"module {name}", f"whether {name} is loaded")
    loaders = _loaders(context, name)
    # A blacklist does not keep a module from being loaded for another that needs it.
    is_kept_out = _blacklisted_by(context, name) and not loaders.users
    if name in _LOADED_BY_PROGRAMS or (loaders.on_request and not is_kept_out):
        raise left_to_the_node(f"{name} is loaded only if a device or a program asks for it")


def _loaders(context: Context, name: str) -> ModuleLoaders:
    return entry_of(context, first_boot(context).module_loaders, name)


def _loaded_by(context: Context, name: str) -> str | None:
    """Return the file that surely makes the boot load a module. udev and systemd both obey the blacklist."""
    listed = need(first_boot(context).listed_modules)
    loaders = _loaders(context, name)
    for module in (name, *loaders.users):
        if module in listed and not _blacklisted_by(context, module) and not _refused_by(context, module):
            need_not_masked(context, "systemd-modules-load.service")
            return listed[module]
    if not _blacklisted_by(context, name) and _is_for_intended_devices(context, loaders):
        return _index(context).replace("modules.dep", "modules.alias")
    return None


def _is_for_intended_devices(context: Context, loaders: ModuleLoaders) -> bool:
    """Say whether udev loads a module for every accelerator that the image is meant for."""
    pci_ids = []
    for model in context.intended_models:
        pci_ids += devices.ids_of(model)
    if not pci_ids and context.policy.gpus.vendor:
        pci_ids = [vendors.named(context.policy.gpus.vendor).pci_id + ":"]
    return bool(pci_ids) and all(pci_id.startswith(loaders.accelerators) for pci_id in pci_ids)


def _refused_by(context: Context, name: str) -> str | None:
    """Return the file that keeps a module from being loaded at all."""
    return need(context.facts.boot.disabled).get(name) or _argument_with(context, "module_blacklist", name)


def _blacklisted_by(context: Context, name: str) -> str | None:
    """Return the file that keeps a module from being loaded automatically."""
    return need(context.facts.boot.blacklisted).get(name) or _argument_with(context, "modprobe.blacklist", name)


def _argument_with(context: Context, argument: str, module: str) -> str | None:
    boot = first_boot(context)
    if module in kernel_args.modules_named(known(boot.arguments) or (), argument):
        return boot.arguments_source
    return None


def parameters(context: Context) -> Iterator[Finding]:
    """Compare each declared parameter with the value that its module gets when it loads."""
    for module, declared in context.policy.kernel.module_parameters.items():
        for parameter, wanted in declared.items():
            key = f"kernel.modules.parameters.{module}.{parameter}"
            name = full_name(module, parameter)
            yield from about(name, demanded(key, _check_parameter, context, name, wanted))


def _check_parameter(context: Context, name: str, wanted: str) -> Iterator[Finding]:
    module = name.partition(".")[0]
    boot = first_boot(context)
    kernel = _kernel(context, module)
    expected = wanted or "empty"
    for finding in guarded(_check_required, context, module):
        if finding.unread is not None and finding.unread.reason is not Reason.NEEDS_NODE:
            raise MissingError(finding.unread)
        if finding.status == "fail":
            message = f"{name} is not in effect: {finding.message}"
            yield replace(finding, message=message, expected=expected, causes=("kernel.modules", "boot.driver"))
            return
    need_no_script(context, f"parameter {name}", name)
    option = on_command_line(known(boot.arguments) or (), name, boot.arguments_source)
    if option is None and module not in kernel.builtin:  # modprobe.d does not reach a built-in module
        option = entry_of(context, context.facts.stack.module_options, name)
    if option is None:
        need(boot.arguments)
        yield warn(f"nothing sets {name}, so it keeps the module's default", expected, "not set", "/etc/modprobe.d")
    elif is_same(option.value, wanted):
        yield ok(f"{name} is {expected} when {module} loads", f"{name}={wanted}", option.source)
    else:
        observed = option.value or "empty"
        yield fail(f"{name} is {observed}", expected, observed, option.source)
