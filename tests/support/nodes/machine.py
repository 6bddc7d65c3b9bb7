"""A healthy Ubuntu server without accelerators."""

import os
import shlex
import struct
import tempfile
from dataclasses import replace

from gpupolicy.collector.request import request_for
from gpupolicy.knowledge.thresholds import RDMA_COUNTERS
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.version import version_key
from gpupolicy.probe.main import collect

KERNEL = "6.8.0-85-generic"
ARGUMENTS = "root=/dev/sda2 ro iommu=pt pci=realloc=off hugepages=64"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
QUIET = "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=0"


def config_space(acs=None):
    """Return a PCI configuration space. `acs` is True or False for a bridge that has that capability."""
    space = bytearray(b"\x86\x80" + bytes(0x1FE))
    if acs is not None:  # behind another capability, as on real bridges
        struct.pack_into("<I", space, 0x100, 0x0001 | 0x148 << 20)
        struct.pack_into("<IHH", space, 0x148, 0x000D, 0x5F, 0x1D if acs else 0)
    return bytes(space)


def resources(**windows_mib):
    """Return a PCI function's `resource` file, with these sizes for bar0 to bar5."""
    lines = []
    for number in range(13):
        size = windows_mib.get(f"bar{number}", 0) << 20
        start = (number + 1) << 40
        row = (start, start + size - 1, 0x14220C) if size else (0, 0, 0)
        lines.append(" ".join(f"0x{value:016x}" for value in row))
    return "\n".join(lines)


def folder_in_memory():
    """Return /dev/shm if programs can run from there, or else None.

    A node is hundreds of small files. On a disk, writing and deleting them takes longer than the probe does.
    """
    if os.access("/dev/shm", os.W_OK) and not os.statvfs("/dev/shm").f_flag & os.ST_NOEXEC:
        return "/dev/shm"
    return None


class Machine:
    """The files, links and tools of one node. A test changes them, and `snapshot` runs the real probe on them."""

    def __init__(self, name="node1"):
        self.files = {}  # path: content
        self.links = {}  # path: target
        self.modes = {}  # path: permissions
        self.tools = {}  # path: what it prints, by its arguments
        self.folders = {}  # PCI address: its folder in sysfs
        self.gpus = []  # PCI addresses
        self.nics = []
        self.packages = {"linux-image-generic": "6.8.0-85.85", "bash": "5.2-1"}
        self.held = set()  # packages
        self.log = []  # the kernel's messages
        self.loaded = {}  # module: version
        self.kernels = {KERNEL: {}}  # release: module: what modinfo prints
        self.next_arguments = ARGUMENTS
        self.put(
            {
                "/etc/os-release": 'NAME="Ubuntu"\nID=ubuntu\nVERSION_ID="24.04"',
                "/etc/passwd": f"root:x:{os.getuid()}:0::/root:/bin/sh",
                "/etc/group": f"root:x:{os.getgid()}:",
                "/proc/sys/kernel/hostname": name,
                "/proc/sys/kernel/osrelease": KERNEL,
                "/proc/sys/kernel/numa_balancing": 0,
                "/proc/cmdline": f"BOOT_IMAGE=/boot/vmlinuz-{KERNEL} {ARGUMENTS}",
                "/proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu sse2",
                "/proc/meminfo": "MemTotal:       1056000000 kB\nMemAvailable:    900000000 kB",
                "/proc/stat": "cpu  5000 0 1000 90000 10 0 10 0 0 0",
                "/proc/loadavg": "2.00 2.00 2.00 2/800 77",
                "/proc/uptime": "90000.00 900000.00",
                **{f"/proc/pressure/{resource}": QUIET for resource in ("cpu", "io", "memory")},
                "/sys/class/dmi/id/bios_version": "1.4.2",
                "/sys/class/dmi/id/sys_vendor": "Example Systems",
                "/sys/class/dmi/id/product_name": "GPU Server 8",
                "/sys/class/dmi/id/product_serial": f"CHASSIS-{name}",
                "/sys/devices/system/edac/mc/mc0/ue_count": 0,
                "/sys/devices/system/edac/mc/mc0/ce_count": 0,
                "/sys/devices/system/cpu/online": "0-63",
                "/sys/devices/system/node/online": "0-1",
                **{f"/sys/devices/system/cpu/cpu{n}/cpufreq/scaling_governor": "performance" for n in (0, 1)},
                "/sys/devices/platform/ipmi_bmc.0/firmware_revision": "11.1",
                "/sys/module/ext4/parameters/mballoc_debug": 0,
                "/proc/mounts": "/dev/sda2 / ext4 rw,relatime 0 0",
                "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": 64,
                "/sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never",
                "/sys/kernel/security/lockdown": "[none] integrity confidentiality",
                "/sys/module/module/parameters/sig_enforce": "N",
                "/sys/class/net/eth0/operstate": "up",
                **{f"/sys/class/net/eth0/statistics/{way}_packets": 500000 for way in ("rx", "tx")},
                **{f"/sys/class/net/eth0/statistics/{way}_errors": 0 for way in ("rx", "tx")},
                SECURE_BOOT: bytes([6, 0, 0, 0, 0]),
            }
        )
        self.answers = {}  # process: what its server would say
        self.process("/usr/lib/systemd/systemd")
        self.pci("0000:02:00.0", "1a03:2000", "030000", "ast")

    def put(self, files):
        """Add files by path. Text gets the newline that the kernel ends its files with. None removes a file."""
        self.files |= files

    def remove(self, prefix):
        """Remove every file and link whose path starts with `prefix`."""
        for table in (self.files, self.links):
            for path in [path for path in table if path.startswith(prefix)]:
                del table[path]

    def set(self, address, files):
        """Add files to a PCI function's folder in sysfs."""
        self.put({f"{self.folders[address]}/{name}": value for name, value in files.items()})

    def pci(self, address, ids, kind, driver, parent=None, link=None, numa=0, acs=None):
        """Add a PCI function, and return its address. `kind` is its class, and `link` is (GT/s, lanes)."""
        folder = self.folders[address] = f"{self.folders.get(parent, '/sys/devices/pci' + address[:7])}/{address}"
        self.links[f"/sys/bus/pci/devices/{address}"] = folder
        self.set(address, {"vendor": f"0x{ids[:4]}", "device": f"0x{ids[5:9]}", "class": f"0x{kind}"})
        self.set(
            address, {"numa_node": numa, "config": config_space(acs), "subsystem_device": f"0x{ids[10:] or '0000'}"}
        )
        if link:
            self.set(address, {"max_link_speed": f"{link[0]:.1f} GT/s PCIe", "max_link_width": link[1]})
            self.train(address, *link)
            totals = {"correctable": "COR", "nonfatal": "NONFATAL", "fatal": "FATAL"}
            self.set(address, {f"aer_dev_{kind}": f"Undefined 0\nTOTAL_ERR_{name} 0" for kind, name in totals.items()})
        self.links[f"{folder}/iommu_group"] = f"/sys/kernel/iommu_groups/{len(self.folders)}"
        self.iommu(address, "identity")
        self.links[f"/sys/kernel/iommu_groups/{len(self.folders)}/devices/{address}"] = folder
        self.set(address, {"resource": resources(bar0=16, bar2=512 << 10)})
        self.bind(address, driver)
        return address

    def train(self, address, speed, width):
        """Set the speed and width at which a link runs now."""
        self.set(address, {"current_link_speed": f"{speed:.1f} GT/s PCIe", "current_link_width": width})

    def iommu(self, address, mode):
        """Set the type of a function's IOMMU group, such as identity or DMA."""
        self.put({self.links[f"{self.folders[address]}/iommu_group"] + "/type": mode})

    def bind(self, address, driver):
        """Bind a driver to a function. None leaves it without one."""
        self.links.pop(f"{self.folders[address]}/driver", None)
        if driver:
            self.links[f"{self.folders[address]}/driver"] = f"/sys/bus/pci/drivers/{driver}"

    def unplug(self, address):
        """Take a function off the bus."""
        self.remove(self.folders[address])
        self.remove(f"/sys/bus/pci/devices/{address}")

    def slot(self, number, ids, kind, driver):
        """Add root port N0:01.0 and switch N1:00.0, with a GPU at N3:00.0 and a NIC at N4:00.0 under it."""
        bus, options = f"0000:{number + 1:x}", {"link": (32, 16), "numa": number % 2}
        root = self.pci(f"{bus}0:01.0", "8086:352a", "060400", "pcieport", acs=False, **options)
        switch = self.pci(f"{bus}1:00.0", "1000:c030", "060400", "pcieport", root, **options)
        ports = [
            self.pci(f"{bus}2:0{n}.0", "1000:c030", "060400", "pcieport", switch, acs=False, **options) for n in (0, 1)
        ]
        self.gpus.append(self.pci(f"{bus}3:00.0", ids, kind, driver, ports[0], **options))
        self.put({f"/sys/bus/pci/slots/{number + 1}/address": f"{bus}3:00"})
        nic, name = self.pci(f"{bus}4:00.0", "15b3:1021", "020700", "mlx5_core", ports[1], **options), f"mlx5_{number}"
        self.nics.append(nic)
        self.links[f"/sys/class/infiniband/{name}/device"] = self.folders[nic]
        values = {"fw_ver": "28.43.1014", "ports/1/state": "4: ACTIVE", "ports/1/rate": "400 Gb/sec (4X NDR)"}
        values |= {f"ports/1/counters/{counter}": 0 for counter in RDMA_COUNTERS}
        self.put({f"/sys/class/infiniband/{name}/{file}": value for file, value in values.items()})

    def guest(self):
        """Make the node a virtual machine."""
        self.put({"/proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu hypervisor"})

    def module(self, name, version=None, **info):
        """Add a module that is loaded, and is on disk for the running kernel."""
        self.loaded[name] = version
        self.kernels[KERNEL][name] = {
            "license": "GPL",
            **({"version": version} if version else {"intree": "Y"}),
            **info,
        }

    def new_kernel(self, release="6.8.0-90-generic", modules=True):
        """Install a kernel, which boots next if it is the newest. Return its modules."""
        self.kernels[release] = {name: dict(info) for name, info in self.kernels[KERNEL].items()} if modules else {}
        return self.kernels[release]

    def run_kernel(self, release):
        """Make this the running kernel, and the only one."""
        self.kernels = {release: self.kernels[KERNEL]}
        self.put({"/proc/sys/kernel/osrelease": release})

    def process(self, exe, *arguments, uid=0, name=None, holds=(), cgroup="/"):
        """Add a process that has the files `holds` open, and return its id."""
        others = sum(path.endswith("/comm") for path in self.files)
        pid, name = 100 + others if others else 1, (name or os.path.basename(exe))[:15]
        ids = "\t".join([str(uid)] * 4)
        files = {
            "comm": name,
            "stat": f"{pid} ({name}) S 1 1 1 0 -1 4194560",
            "status": f"Name:\t{name}\nState:\tS\nUid:\t{ids}\nGid:\t{ids}",
            "cmdline": "\0".join([exe, *arguments, ""]).encode(),
            "environ": b"",
            "cgroup": f"0::{cgroup}",
            **{f"net/{table}": "heading" for table in ("tcp", "unix")},
        }
        self.put({f"/proc/{pid}/{file}": value for file, value in files.items()})
        links = {"exe": exe, "ns/net": "net:[4026531840]", "ns/pid": "pid:[4026531836]"}
        links |= {f"fd/{number}": target for number, target in enumerate(["/dev/null", *holds])}
        self.links |= {f"/proc/{pid}/{link}": target for link, target in links.items()}
        return pid

    def server(self, *command, address="00000000", port=8888, means="open", **options):
        """Add a listening process. No request is sent to a made-up node: `means` is what it would answer."""
        pid = self.process(*command, holds=[f"socket:[{port}]"], **options)
        self.files["/proc/1/net/tcp"] += f"\n0: {address}:{port:04X} 00000000:0000 0A 0:0 00:0 0 0 0 {port} 1"
        self.answers[pid] = means and {"means": means, "tls": False, "status": "200" if means == "open" else "403"}

    def daemon(self, name, memlock="unlimited", uid=0):
        """Add a daemon with this limit on locked memory."""
        limits = f"Max open files 1024 4096 files\nMax locked memory         {memlock}       {memlock}       bytes"
        self.put({f"/proc/{self.process(f'/usr/bin/{name}', uid=uid)}/limits": limits})

    def tool(self, path, answers):
        """Add a program. `answers` maps its arguments to its output, or to a pair of output and exit status."""
        self.tools[path] = answers

    def secure_boot(self):
        """Turn Secure Boot on."""
        lockdown = "none [integrity] confidentiality"
        self.put({SECURE_BOOT: bytes([6, 0, 0, 0, 1]), "/sys/kernel/security/lockdown": lockdown})

    def derived(self):
        """Return the files that follow from the attributes. Those in `files` take their place."""
        files = {f"/sys/module/{name}/version": version for name, version in self.loaded.items()}
        files["/proc/modules"] = "\n".join(f"{name} 4096 0 - Live 0x0" for name in ["ext4", *self.loaded])
        lines = [f"Linux version {KERNEL}", *self.log]
        files["/dev/kmsg"] = "\n".join(f"4,{number},{number}000,-;{line}" for number, line in enumerate(lines))
        files["/var/lib/dpkg/status"] = "\n".join(
            f"Package: {name}\nStatus: {'hold' if name in self.held else 'install'} ok installed\nVersion: {version}\n"
            for name, version in self.packages.items()
        )
        menu = ['set default="0"']
        for release, modules in sorted(self.kernels.items(), key=lambda item: version_key(item[0]), reverse=True):
            paths = {name: f"updates/{name.replace('_', '-')}.ko" for name in modules}
            files[f"/lib/modules/{release}/modules.dep"] = "\n".join(f"{p}:" for p in ["ext4.ko", *paths.values()])
            for name, info in modules.items():
                lines = (f"{key}: {value}" for key, value in {"vermagic": f"{release} SMP", **info}.items())
                files[f"/lib/modules/{release}/{paths[name]}"] = "\n".join(lines)
            files |= {f"/boot/vmlinuz-{release}": "", f"/boot/initrd.img-{release}": ""}
            menu.append(f"menuentry 'Linux {release}' --id 'linux-{release}' {{")
            menu += [
                f"\tlinux /boot/vmlinuz-{release} {self.next_arguments}",
                f"\tinitrd /boot/initrd.img-{release}",
                "}",
            ]
        files["/usr/bin/stat"] = '#!/bin/sh\nexec stat "$@"'
        files["/usr/bin/readlink"] = '#!/bin/sh\nexec readlink "$@"'
        return files | {"/boot/grub/grub.cfg": "\n".join(menu), "/usr/sbin/modinfo": '#!/bin/sh\nexec cat "$1"'}

    def write(self, root):
        """Write the node as a folder."""
        files = self.derived()
        for path, answers in self.tools.items():
            cases = []
            for number, (arguments, answer) in enumerate(answers.items()):
                text, status = answer if isinstance(answer, tuple) else (answer, 0)
                files[f"{path}.{number}"] = text
                spellings = shlex.quote(arguments)
                if arguments.startswith("is-active "):  # systemctl adds .service to a name without a type
                    spellings += "|" + shlex.quote(f"{arguments}.service")
                cases.append(f'{spellings}) cat "$0.{number}"; exit {status};;')
            files[path] = '#!/bin/sh\ncase "$*" in\n' + "\n".join(cases) + "\nesac\nexit 2"
        files = {path: value for path, value in (files | self.files).items() if value is not None}
        for folder in sorted({os.path.dirname(path) for path in files}):
            os.makedirs(f"{root}{folder}", exist_ok=True)
        for path, value in files.items():
            with open(f"{root}{path}", "wb") as file:
                file.write(value if isinstance(value, bytes) else f"{value}\n".encode())
                os.fchmod(file.fileno(), self.modes.get(path, 0o755 if str(value).startswith("#!") else 0o660))
        for path, target in self.links.items():
            folder = os.path.dirname(path)
            os.makedirs(f"{root}{folder}", exist_ok=True)
            verbatim = target == "/dev/null" or path.startswith("/proc/")
            os.symlink(target if verbatim else os.path.relpath(target, folder), f"{root}{path}")

    def snapshot(self, **request):
        """Return what the real probe reads from the node."""
        with tempfile.TemporaryDirectory(dir=folder_in_memory()) as root:
            self.write(root)
            document = collect({**request_for(()), "root": root, "timeout": 60, **request, "ask": []})
        # What belongs to the machine that runs the tests is replaced, so that results do not depend on it.
        document["evidence"]["extract"]["disk free"] = {"/": [600, 1000]}
        for server in document["evidence"]["extract"]["listeners"].get("servers", ()):
            server["answer"] = server["answer"] or self.answers[server["pid"]]
        return replace(Snapshot.from_json(document), privileged=True, collected_at="2026-12-25T06:00:00Z")
