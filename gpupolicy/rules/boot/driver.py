"""boot.driver and boot.signature: whether the driver will still load after the node's next reboot."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from gpupolicy.knowledge import devices
from gpupolicy.model import kernel_args
from gpupolicy.model.facts import BootEntry, Driver, InstalledKernel, ModuleFile
from gpupolicy.model.reading import MissingError, Reason, Unread, known, lacks, need
from gpupolicy.model.version import is_version, version_key
from gpupolicy.rules.base import Context, Finding, each, fail, guarded, listing, missing, ok, rule, warn
from gpupolicy.rules.driver import same_version

LOADER = "grub.cfg with grubenv, boot loader entries, or systemd-boot's settings"


def at_next_boot(context: Context, judge: Callable[[BootEntry], Iterable[Finding]]) -> Iterator[Finding]:
    """Judge the loader's default entry.

    Where no loader is found the newest kernel is a guess, which may fail, but passes only if every kernel would.
    Where the loader's files cannot be read, all that stands is a failure that every kernel shares.
    """
    boot = context.facts.boot
    if not isinstance(boot.entry, Unread):
        yield from judge(boot.entry)
        return
    why, arguments = boot.entry, known(context.facts.kernel.args) or ()
    guesses = [BootEntry(release, arguments, (), "/boot") for release in known(boot.images) or need(why)]
    outcomes = [list(each([entry], judge)) for entry in guesses]
    fails = [any(finding.status == "fail" for finding in findings) for findings in outcomes]
    troubles = [finding for findings in outcomes for finding in findings if finding.status != "pass"]
    may_guess = why.reason is Reason.ABSENT
    if all(fails) or (may_guess and fails[0]):
        note = f"a guess from the newest kernel; {why}"
        yield from (replace(finding, message=f"{finding.message} ({note})") for finding in outcomes[0])
    elif may_guess and not troubles:
        yield from (
            replace(f, message=f"{f.message}, and the same holds for every installed kernel") for f in outcomes[0]
        )
    elif troubles and (
        lacks(troubles[0].unread, Reason.OPERATOR) or all(lacks(f.unread, Reason.NEEDS_NODE) for f in troubles)
    ):
        yield troubles[0]
    else:
        yield missing(replace(why, detail=why.detail + "".join(f"; it may be that {f.message}" for f in troubles[:1])))


def _installed(context: Context, release: str) -> InstalledKernel:
    return need(need(context.facts.boot.kernels).get(release, InstalledKernel(frozenset(), frozenset(), {})))


def _proven_arguments(context: Context) -> tuple[str, ...]:
    """Those that a node runs with now. An image has never shown that it works with any."""
    return () if context.facts.is_image else known(context.facts.kernel.args) or ()


def module_file(context: Context, driver: Driver, release: str) -> ModuleFile | None:
    if driver.root:
        raise MissingError(Unread(Reason.OPERATOR, driver.root, "an operator installs the driver after each boot"))
    file = _installed(context, release).files.get(need(driver.module))
    return None if file is None else need(file)


@rule(
    "boot.driver",
    title="The kernel that boots next has the driver",
    why="A kernel update whose module build failed changes nothing until the next reboot, and then takes every GPU "
    "away. The module file is looked for, since prebuilt modules have no DKMS entry.",
    fix="Before any reboot, build or install the module for that kernel (install its headers, then "
    "`dkms autoinstall -k RELEASE`), or make the running kernel the default.",
    reads=f"{LOADER}; modules.dep and modinfo of that kernel; modprobe.d",
    confirm="modinfo -k RELEASE nvidia",
    consults=("kernel.modules.require",),
    severity="critical",
    images=True,
)
def driver_present(context: Context) -> Iterator[Finding]:
    return each(context.drivers, lambda driver: at_next_boot(context, lambda entry: _driver(context, driver, entry)))


def _driver(context: Context, driver: Driver, entry: BootEntry) -> Iterator[Finding]:
    subject = f"the next boot is {entry.release}"
    if entry.missing_files:
        fix = "Reinstall that kernel, or regenerate the boot loader's configuration."
        yield fail(
            f"{subject}, whose files are missing or empty",
            "kernel and initramfs",
            f"no {listing(entry.missing_files)}",
            entry.source,
            fix=fix,
        )
    file, module, kernel = (
        module_file(context, driver, entry.release),
        need(driver.module),
        _installed(context, entry.release),
    )
    folder = f"/lib/modules/{entry.release}"
    if file is None:
        if module in kernel.builtin:
            yield ok(f"{subject}, which has {module} built in", entry.release, entry.source)
        else:
            yield fail(
                f"{subject}, which has no {module} module", f"{module} in {folder}", "none", f"{folder}/modules.dep"
            )
        return
    findings = [*_loadable(context, module, file, entry), *guarded(lambda: _usable(context, driver, file, kernel))]
    for finding in findings:
        yield finding if finding.unread is not None else replace(finding, message=f"{subject}, {finding.message}")
    if not findings:
        yield ok(f"{subject}, which has {module} {file.version or ''}".strip(), file.path, entry.source)


def _loadable(context: Context, module: str, file: ModuleFile, entry: BootEntry) -> Iterator[Finding]:
    boot = context.facts.boot

    def listed(name: str, arguments: Iterable[str]) -> bool:
        return module in (value.replace("-", "_") for value in kernel_args.values(list(arguments), name))

    fix = "Remove the entry, then rebuild the initramfs or the boot loader's configuration."
    if file.built_for not in (None, entry.release):
        yield fail(f"whose {module} module was built for another kernel", entry.release, str(file.built_for), file.path)
    for argument in _obstacles(context, module, entry):
        yield fail(f"whose arguments keep {module} from the devices", "may load", argument, entry.source, fix=fix)
    if isinstance(boot.disabled, Unread):
        yield missing(boot.disabled)
    elif module in boot.disabled:
        yield fail(
            f"where modprobe may not load {module}",
            "may load",
            f"install {module} /bin/false",
            boot.disabled[module],
            fix=fix,
        )
    elif module in need(boot.blacklisted):
        yield warn(
            f"where {module} does not load by itself",
            "not blacklisted",
            f"blacklist {module}",
            need(boot.blacklisted)[module],
            fix=fix,
        )
    # A site that already boots this way evidently loads the module itself, as AMD suggests.
    elif listed("modprobe.blacklist", entry.args) and not listed("modprobe.blacklist", _proven_arguments(context)):
        yield (warn if context.facts.is_image else fail)(
            f"whose arguments {'newly ' * (not context.facts.is_image)}blacklist {module}",
            "not blacklisted",
            f"modprobe.blacklist={module}",
            entry.source,
            fix=fix,
        )


def _obstacles(context: Context, module: str, entry: BootEntry) -> Iterator[str]:
    forbidden = [name.replace("-", "_") for name in kernel_args.values(entry.args, "module_blacklist")]
    yield from (f"module_blacklist={name}" for name in (module, f"{module}_uvm") if name in forbidden)
    # One that the working node already boots with evidently does no harm.
    new = [argument for argument in entry.args if argument not in _proven_arguments(context)]
    if "nomodeset" in new and module in ("amdgpu", "i915", "xe"):
        yield "nomodeset"
    claimed = {pci_id[:9].lower() for pci_id in kernel_args.values(new, "vfio-pci.ids")}
    ours = {gpu.pci_id or "" for gpu in context.facts.gpus}
    if context.facts.is_image and context.policy.gpus.bound_driver != "vfio-pci":
        ours = {pci_id[:9] for model in context.intended_models for pci_id in devices.ids_of(model)}
    if module != "vfio_pci":
        yield from (f"vfio-pci.ids={pci_id}" for pci_id in sorted(claimed & ours))


def _usable(context: Context, driver: Driver, file: ModuleFile, kernel: InstalledKernel) -> Iterator[Finding]:
    current = None if context.facts.is_image else known(driver.on_disk)
    packaged = isinstance(driver.version, str) or bool(current and current.version)
    if packaged and not file.version and driver.vendor != "nvidia":
        yield fail(
            f"which has only the kernel's own {driver.module}", "the vendor's module", "the in-tree module", file.path
        )
    for module in context.policy.kernel.modules.require:
        if module not in kernel.modules | kernel.builtin and (
            context.facts.is_image or module in _running_kernel_modules(context)
        ):
            yield fail(
                f"which lacks the required module {module}", module, "none", file.path, key="kernel.modules.require"
            )
    if driver.vendor != "nvidia":
        return
    if "nvidia_uvm" not in kernel.modules:
        yield fail("which lacks nvidia_uvm, without which CUDA cannot start", "nvidia_uvm", "none", file.path)
    intended = [device for model in context.intended_models if (device := devices.named(model))]
    for device in dict.fromkeys([*(devices.lookup(gpu.pci_id) for gpu in context.facts.gpus), *intended]):
        if device and device.flavour and file.flavour not in (None, device.flavour, current and current.flavour):
            message = f"whose {file.flavour} module cannot drive the {device.model}"
            yield fail(message, device.flavour, str(file.flavour), file.path)
    version = file.version or need(Unread(Reason.MALFORMED, file.path, "has no version"))
    for device in intended if is_version(version) else ():
        if device.vendor == "nvidia" and device.min_driver and version_key(version) < version_key(device.min_driver):
            yield fail(f"whose module is too old for the {device.model}", f">={device.min_driver}", version, file.path)
        if device.max_branch and version_key(version.partition(".")[0]) > version_key(device.max_branch):
            yield fail(f"whose module has dropped the {device.model}", f"<={device.max_branch}.*", version, file.path)
    if other := sorted({library for library in need(driver.libraries).values() if not same_version(library, version)}):
        yield fail(
            "whose module is not the libraries' version",
            listing(other),
            version,
            file.path,
            causes=("driver.consistent",),
        )


def _running_kernel_modules(context: Context) -> frozenset[str]:
    return _installed(context, need(context.facts.kernel.release)).modules


@rule(
    "boot.signature",
    title="The kernel that boots next may load the driver",
    why="Where signatures are enforced, a module that was rebuilt unsigned, or signed with a key that is not "
    "enrolled, is refused at boot. Signed is not the same as trusted: a key counts once the running kernel has "
    "accepted it.",
    fix="Sign the module with an enrolled key (see `mokutil --import`), or install the distribution's signed module. "
    "Leave Secure Boot on.",
    reads="lockdown, sig_enforce and the SecureBoot variable; modinfo; rejections in the kernel log",
    confirm="cat /sys/kernel/security/lockdown; modinfo -k RELEASE -F signer nvidia",
    consults=("security.secure_boot",),
    severity="critical",
    images=True,
)
def signature(context: Context) -> Iterator[Finding]:
    return each(context.drivers, lambda driver: at_next_boot(context, lambda entry: _signature(context, driver, entry)))


def _signature(context: Context, driver: Driver, entry: BootEntry) -> Iterator[Finding]:
    kernel = context.facts.kernel
    demands = ("module.sig_enforce=1", "module.sig_enforce=Y", "lockdown=integrity", "lockdown=confidentiality")
    by_argument = "module.sig_enforce" in entry.args or any(kernel_args.in_effect(entry.args, text) for text in demands)
    if context.facts.is_image and context.policy.security.secure_boot:
        by_argument = True  # the policy says what the firmware will do
    enforced = by_argument or need(kernel.enforces_signatures)
    if not enforced and not need(kernel.secure_boot):
        yield ok("module signatures are not enforced", source="/sys/kernel/security/lockdown")
        return
    file, module = module_file(context, driver, entry.release), need(driver.module)
    subject = f"the {module} module of {entry.release}"
    rejected = next((event for event in context.facts.log.events if event.kind == "module-rejected"), None)
    current = known(driver.on_disk)
    if file is None and module in _installed(context, entry.release).builtin:
        yield ok(f"{module} is built into {entry.release}")
    elif file is None:
        yield replace(missing(Unread(Reason.ABSENT, "", f"{subject} does not exist")), causes=("boot.driver",))
    elif not file.signed and enforced:
        yield fail(f"{subject} is unsigned, and signatures are enforced", "signed", "unsigned", file.path)
    elif not file.signed:
        yield warn(
            f"{subject} is unsigned; Secure Boot is on, though this kernel does not enforce it",
            "signed",
            "unsigned",
            file.path,
        )
    elif rejected and driver.loaded is False and current and current.signer == file.signer:
        yield fail(
            f"the kernel rejected the key of {subject}", "a trusted key", rejected.line, context.facts.log.source
        )
    elif file.in_tree or not enforced or _is_accepted(context, driver, file):
        yield ok(f"{subject} is signed" + " with a key that the kernel trusts" * enforced, file.signer, file.path)
    else:
        detail = f"is signed by {file.signer or 'an unnamed key'}, and nothing shows that the kernel trusts this key"
        yield missing(Unread(Reason.UNDETERMINED, file.path, detail))


def _is_accepted(context: Context, driver: Driver, file: ModuleFile) -> bool:
    """Whether the running kernel, while enforcing signatures, loaded a module with the same key."""
    current = need(driver.on_disk)
    if not current or not need(driver.loaded) or not need(context.facts.kernel.enforces_signatures):
        return False
    replaced = (
        current.version and is_version(current.version) and not same_version(current.version, need(driver.version))
    )
    return not replaced and (current == file or (file.signer is not None and current.signer == file.signer))
