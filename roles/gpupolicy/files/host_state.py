"""Prints what the roles need to know of this host, as JSON. It changes nothing, and runs on Python 3.6.

Its one argument is a JSON object with the arguments of `state`.
"""

import contextlib
import glob
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from typing import Any, Dict, List, Optional, Tuple

Json = Dict[str, Any]
CERTIFICATES = ("/var/lib/dkms/mok.pub", "/var/lib/shim-signed/mok/MOK.der")
GRUB_MENU = "/boot/grub/grub.cfg"
GRUB_DROP_IN = "/etc/default/grub.d/zzz-gpupolicy.cfg"


def read_bytes(pattern: str, limit: int = -1) -> bytes:
    """Return the content of the first readable file that matches a shell pattern, or nothing."""
    for path in glob.glob(pattern):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return file.read(limit)
    return b""


def read_text(pattern: str) -> str:
    """Return what `read_bytes` returns as text, without the white space around it."""
    return read_bytes(pattern).decode(errors="replace").strip()


def _output(argv: List[str]) -> str:
    return subprocess.run(argv, stdout=subprocess.PIPE, universal_newlines=True, check=False).stdout


def version_order(release: str) -> List[Tuple[int, int, str]]:
    """Return a sort key in the audit's order: a run of digits is a number, and is newer than letters."""
    key = []
    for part in re.findall(r"[0-9]{1,18}|[A-Za-z]+", release):
        if part.isdigit():
            key.append((1, int(part), ""))
        else:
            key.append((0, 0, part))
    return key


def _release_of(image: str) -> str:
    """Return 6.1.0-50-amd64 for /boot/vmlinuz-6.1.0-50-amd64."""
    return os.path.basename(image).partition("-")[2]


def kernels() -> List[str]:
    """Return the releases of the installed kernels, with the newest last."""
    releases = [_release_of(image) for image in glob.glob("/boot/vmlinu[xz]-*")]
    installed = [release for release in releases if os.path.isdir(f"/lib/modules/{release}")]
    return sorted(installed, key=version_order)


class MenuEntry:
    """An entry or a submenu of GRUB's menu."""

    def __init__(self, names: List[str]) -> None:
        self.names = names  # its title and its id
        self.image = ""
        self.children: List[MenuEntry] = []

    def child(self, name: str) -> "MenuEntry":
        """Return the entry with this position, title or id. Like GRUB, fall back to the first entry."""
        if name.isdigit() and int(name) < len(self.children):
            return self.children[int(name)]
        for entry in self.children:
            if name in entry.names:
                return entry
        return self.children[0]


def _entry_names(line: str) -> List[str]:
    """Return the title and the id in: menuentry 'Debian' --class os $menuentry_id_option 'gnulinux-simple-0a1b' {"""
    try:
        words = shlex.split(line)
    except ValueError:
        return []
    names = words[1:2]
    for option, value in zip(words, words[1:]):
        if option in ("$menuentry_id_option", "--id"):
            names.append(value)
    return names


def _parse_menu(script: str) -> MenuEntry:
    """Return the menu of a grub.cfg, in which a line with `{` opens a block and a line with `}` closes it."""
    menu = MenuEntry([])
    open_blocks = [menu]
    for line in script.splitlines():
        words = line.split()
        if not words or words[0].startswith("#"):
            continue
        if words[-1] == "{":
            block = MenuEntry(_entry_names(line))
            if words[0] in ("menuentry", "submenu"):
                open_blocks[-1].children.append(block)
            open_blocks.append(block)
        elif words == ["}"] and len(open_blocks) > 1:
            open_blocks.pop()
        elif words[0] in ("linux", "linuxefi", "linux16") and len(words) > 1:
            open_blocks[-1].image = words[1]
    return menu


def grub_default_image(script: str, grubenv: str) -> str:
    """Return the kernel image that a grub.cfg starts, or "" if it has none.

    This follows what update-grub writes, such as `set default="1>2"` or `set default="${saved_entry}"`. The audit
    follows any script, so `enforce` and rollouts pass the audit's answer where they have one.
    """
    saved = {}
    if grubenv.startswith("# GRUB Environment Block"):  # GRUB takes nothing from a file without this line
        saved = dict(re.findall(r"(?m)^(\w+)=(.*)$", grubenv))
    default = "0"
    for value in re.findall(r"""(?m)^\s*set default=["']?(.*?)["']?\s*$""", script):
        if value == "${next_entry}" and saved.get("next_entry"):  # grub-reboot chose an entry for one boot
            default = saved["next_entry"]
            break
        default = value.replace("${saved_entry}", saved.get("saved_entry", ""))

    path = default.split(">")
    entry = _parse_menu(script)
    while entry.children:
        entry = entry.child(path[0])
        path = path[1:] or ["0"]
    return entry.image


def parse_grubby_entry(info: str) -> Optional[Json]:
    """Return the image and the arguments from `grubby --info`, which has lines like: kernel="/boot/vmlinuz-5.14.0"."""
    fields = dict(re.findall(r'(?m)^(kernel|args)="(.*)"$', info))
    if "kernel" not in fields:
        return None
    return {"kernel": fields["kernel"], "args": fields.get("args", "").split()}


def _default_image() -> str:
    grubby = shutil.which("grubby", path="/usr/sbin:/sbin:/usr/bin")
    if grubby:
        entry = parse_grubby_entry(_output([grubby, "--info=DEFAULT"]))
        if entry:
            return str(entry["kernel"])
    return grub_default_image(read_text(GRUB_MENU), read_text("/boot/grub/grubenv"))


def next_kernel(expected: str = "") -> str:
    """Return the kernel that boots next: `expected`, or else the boot loader's default, or else the newest.

    The first two count only if that kernel is installed.
    """
    installed = kernels()
    if not installed:
        return ""
    if expected in installed:
        return expected
    default = _release_of(_default_image())
    if default in installed:
        return default
    return installed[-1]


def module_path(module: str, modules_dep: str, vendors: Json) -> Optional[str]:
    """Return a module's file, from modules.dep. A line of that file is: updates/dkms/nvidia-current.ko.xz: drm.ko"""
    file_name = vendors["module_aliases"].get(module, module).replace("_", "[-_]")
    found = re.search(rf"(?m)^([^:\n]*/(?:{file_name})\.ko[.\w]*):", modules_dep)
    if not found:
        return None
    return found.group(1)


def module_on_disk(module: str, release: str, vendors: Json) -> Optional[Dict[str, str]]:
    """Return the `version`, `license` and `intree` of a kernel's module, or None if the kernel has no such module."""
    path = module_path(module, read_text(f"/lib/modules/{release}/modules.dep"), vendors)
    modinfo = shutil.which("modinfo", path="/usr/sbin:/sbin:/usr/bin")
    if not path or not modinfo:
        return None
    info = _output([modinfo, os.path.join("/lib/modules", release, path)])
    if not info:
        return None
    fields = dict(re.findall(r"(?m)^(version|license|intree): *(.*)", info))
    return {key: fields.get(key, "") for key in ("version", "license", "intree")}


def is_out_of_tree(info: Optional[Json]) -> bool:
    """Say whether a result of `module_on_disk` is a module that did not come with the kernel."""
    return info is not None and info["intree"] != "Y"


def _out_of_tree_drivers(vendors: Json) -> List[str]:
    """Return the drivers that were built for any installed kernel."""
    found = []
    for module in vendors["modules"]:
        if any(is_out_of_tree(module_on_disk(module, release, vendors)) for release in kernels()):
            found.append(module)
    return found


def device_users(vendors: Json) -> List[str]:
    """Return the processes that have an accelerator open, as "python (123)". Daemons of an idle host are left out."""
    job_node = re.compile("/dev/(?:{})".format("|".join(vendors["job_nodes"])))
    found = set()
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        try:
            target = os.readlink(link)
        except OSError:
            continue
        if not job_node.fullmatch(target):
            continue
        pid = link.split("/")[2]
        name = read_text(f"/proc/{pid}/comm")
        if not name.startswith(tuple(vendors["idle_daemons"])):
            found.add(f"{name} ({pid})")
    return sorted(found)


def _enforces_signatures() -> bool:
    if read_bytes("/sys/firmware/efi/efivars/SecureBoot-*")[4:5] == b"\1":
        return True
    if read_text("/sys/module/module/parameters/sig_enforce") == "Y":
        return True
    return bool(re.search(r"\[(integrity|confidentiality)\]", read_text("/sys/kernel/security/lockdown")))


def _dkms_certificates() -> List[bytes]:
    """Return the certificates that DKMS may sign with. The last `mok_certificate=/root/mok.der` setting counts."""
    paths = list(CERTIFICATES)
    for settings in ["/etc/dkms/framework.conf", *sorted(glob.glob("/etc/dkms/framework.conf.d/*.conf"))]:
        for path in re.findall(r"""(?m)^\s*mok_certificate=["']?([^"'\s]+)""", read_text(settings)):
            paths = [path]
    certificates = [read_bytes(path) for path in paths]
    return [certificate for certificate in certificates if certificate]


def _trusts_dkms_key() -> bool:
    """Say whether DKMS signs with an enrolled machine owner key, and the kernel accepts such keys."""
    certificates = _dkms_certificates()
    enrolled = read_bytes("/sys/firmware/efi/mok-variables/MokListRT")
    if not enrolled:
        enrolled = read_bytes("/sys/firmware/efi/efivars/MokListRT-*")
    if not certificates or not all(certificate in enrolled for certificate in certificates):
        return False
    return ".machine: empty" not in read_text("/proc/keys")


def _pci_ids() -> Dict[str, str]:
    """Return the id of each PCI device, such as 10de:2330, by its folder."""
    ids = {}
    for folder in glob.glob("/sys/bus/pci/devices/*"):
        ids[folder] = read_text(f"{folder}/vendor")[2:] + ":" + read_text(f"{folder}/device")[2:]
    return ids


def _loaded_modules() -> Dict[str, str]:
    """Return the version of each loaded module, which is "" for most."""
    versions = {}
    for path in glob.glob("/sys/module/*/initstate"):
        folder = os.path.dirname(path)
        versions[os.path.basename(folder)] = read_text(f"{folder}/version")
    return versions


def _has_nvlink5() -> bool:
    return any(b"SW_MNG" in read_bytes(path, 4096) for path in glob.glob("/sys/class/infiniband/*/device/vpd"))


def _has_gpu_operator() -> bool:
    if not os.path.exists("/run/nvidia/driver/usr/bin/nvidia-smi"):
        return False
    return not os.path.samefile("/run/nvidia/driver", "/")


def state(vendors: Json, pinned: str = "", expected: str = "") -> Json:
    """Return the host's state. A rollback record stores it, so no key may be renamed.

    `vendors` is the roles' gpupolicy_vendor_table. `pinned` is the kernel that the roles are asked to install and
    boot. Without it, the modules and headers are those of `next_kernel(expected)`.
    """
    release = pinned or next_kernel(expected)
    out_of_tree = []
    if pinned:
        out_of_tree = _out_of_tree_drivers(vendors)
    manager = "dnf"
    if read_text("/etc/debian_version"):
        manager = "apt"
    pci_ids = _pci_ids()
    driverless = {pci_id for folder, pci_id in pci_ids.items() if not os.path.exists(f"{folder}/driver")}
    system = dict(re.findall(r"""(?m)^(\w+)=["']?([^"'\n]*)""", read_text("/etc/os-release")))
    return {
        "os": system.get("ID", ""),
        "os_version": system.get("VERSION_ID", ""),
        "codename": system.get("VERSION_CODENAME", ""),
        "manager": manager,
        "machine": os.uname().machine,
        "python": sys.executable,
        "running": read_text("/proc/sys/kernel/osrelease"),
        "arguments": read_text("/proc/cmdline").split(),
        "boot_id": read_text("/proc/sys/kernel/random/boot_id"),
        "kernel": release,
        "kernels": kernels(),
        "has_grub": os.path.exists(GRUB_MENU),
        "drop_in_sets_default": "GRUB_DEFAULT=" in read_text(GRUB_DROP_IN),
        "has_headers": os.path.isdir(f"/lib/modules/{release}/build"),
        "on_disk": {module: module_on_disk(module, release, vendors) for module in vendors["modules"]},
        "out_of_tree": out_of_tree,
        "loaded": _loaded_modules(),
        "nvidia_is_open": "Open Kernel Module" in read_text("/proc/driver/nvidia/version"),
        "pci": sorted(set(pci_ids.values())),
        "driverless": sorted(driverless),
        "nvlink5": _has_nvlink5(),
        "operator": _has_gpu_operator(),
        "users": device_users(vendors),
        "rejects_dkms": _enforces_signatures() and not _trusts_dkms_key(),
    }


if __name__ == "__main__":
    print(json.dumps(state(**json.loads(sys.argv[1]))))
