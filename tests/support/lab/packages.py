"""Stand-ins with the names, version schemes and dependencies of the vendors' packages. They hold no vendor code.

Sources: NVIDIA's driver installation guide (compute-only installation) and gpu-driver-container; AMD's install guides;
Intel's compute-runtime packaging; the Neuron SDK's manifest.
"""

from dataclasses import dataclass, field
from pathlib import Path

KERNELS = {"deb": ("6.1.0-50-amd64", "6.1.0-51-amd64"), "rpm": ("5.14.0-570.el9.x86_64", "5.14.0-611.el9.x86_64")}
LIBRARIES = "/usr/lib/x86_64-linux-gnu"


@dataclass
class Package:
    name: str
    version: str
    depends: tuple = ()
    conflicts: tuple = ()
    provides: tuple = ()
    files: dict = field(default_factory=dict)  # text, a Path to link to, or a module's modinfo
    after: str = ""
    before_removal: str = ""


def tool(name):
    return (Path(__file__).with_name("tools") / name).read_text()


def unit(name):
    text = "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
    return {f"/usr/lib/systemd/system/{name}.service": text}


def dkms(kind, name, version, modules, info, **more):
    files = {
        f"/usr/src/{name}/{k}/{module}.ko": {**info, "vermagic": f"{k} SMP"}
        for k in KERNELS[kind]
        for module in modules
    }
    more["depends"] = ("dkms", *more.get("depends", ()))
    gone = "; ".join(f"rm -f /lib/modules/*/updates/dkms/{module}.ko" for module in modules)
    return Package(name, version, files=files, after="dkms autoinstall", before_removal=gone * (kind == "deb"), **more)


def distribution(kind):
    programs = {"deb": ("dkms", "update-initramfs"), "rpm": ("grubby", "dracut")}[kind]
    yield Package(
        "dkms", "3.1-1", provides=("/bin/sh",) * (kind == "rpm"), files={f"/usr/sbin/{p}": tool(p) for p in programs}
    )
    for release in KERNELS[kind]:
        own = {"license": "GPL", "intree": "Y", "vermagic": f"{release} SMP"}
        files = {
            f"/lib/modules/{release}/kernel/{name}.ko": own for name in ("amdgpu", "i915", "xe", "nouveau", "vfio-pci")
        }
        files[f"/boot/vmlinuz-{release}"] = "stand-in"
        headers = {f"/lib/modules/{release}/build/Makefile": ""}
        if kind == "deb":
            after = f"depmod {release}; update-initramfs -c -k {release}; update-grub"
            yield Package(f"linux-image-{release}", "6.1.1-1", ("dkms",), files=files, after=after)
            yield Package(f"linux-headers-{release}", "6.1.1-1", files=headers)
        else:
            after = f"depmod {release}; dracut --force --kver {release}; grubby --add {release}"
            yield Package("kernel", release.removesuffix(".x86_64"), ("dkms",), files=files, after=after)
            yield Package("kernel-devel", release.removesuffix(".x86_64"), files=headers)
    yield Package("infiniband-diags", "44.0-2")
    if kind == "rpm":
        yield Package("python3-dnf-plugin-versionlock", "4.3.0-1")


def nvidia(kind):
    for version in ("580.95.05", "580.178.04", "595.91.07"):
        # Ubuntu's packages carry the branch in their names up to 580.
        end = "-580" * (kind == "deb" and version.startswith("580"))
        full = f"{version}-1" if kind == "deb" else f"3:{version}-1.el9"
        names = {
            "deb": (f"nvidia-dkms{end}-open", f"nvidia-dkms{end}"),
            "rpm": ("kmod-nvidia-open-dkms", "kmod-nvidia-latest-dkms"),
        }[kind]
        common, libraries = {
            "deb": (f"nvidia-kernel-common{end}", f"libnvidia-compute{end}"),
            "rpm": ("nvidia-kmod-common", "nvidia-driver-cuda"),
        }[kind]

        def only(what):
            return {"provides": (what,), "conflicts": (what,)} if kind == "deb" else {}

        yield Package(common, full, **only("nvidia-common"))
        for name, other, licence in zip(names, reversed(names), ("Dual MIT/GPL", "NVIDIA"), strict=True):
            info, modules = {"version": version, "license": licence}, ("nvidia", "nvidia-uvm", "nvidia-peermem")
            yield dkms(
                kind,
                name,
                full,
                modules,
                info,
                depends=(f"{common} (>= {full})",),
                **(only("nvidia-dkms-kernel") or {"conflicts": (other,)}),
            )
        files = {"/usr/bin/nvidia-smi": tool("nvidia-smi")}
        for library in ("libcuda.so", "libnvidia-ml.so"):
            files |= {f"{LIBRARIES}/{library}.{version}": "", f"{LIBRARIES}/{library}.1": Path(f"{library}.{version}")}
        yield Package(libraries, full, (f"{common} (>= {full})",), files=files, **only("libcuda1"))
        yield Package("nvidia-persistenced", full, files=unit("nvidia-persistenced"))
        yield Package("nvidia-fabricmanager", f"{version}-1", files=unit("nvidia-fabricmanager"))
        yield from (Package(name, f"{version}-1") for name in ("libnvidia-nscq", "nvidia-imex"))
    yield Package("nvlsm", "2025.06.5-1")
    yield Package("nvidia-fs", "2.26.6-1", ("libnvidia-compute-580",))
    yield Package("cuda-toolkit-13-0", "13.0.2-1")
    yield Package("libnccl2", "2.28.9-1+cuda13.0")
    yield Package("datacenter-gpu-manager-4-core", "1:4.4.2-1")


def toolkit(kind):
    for version in ("1.19.1", "1.20.0"):
        chain = ("libnvidia-container1", "libnvidia-container-tools", "nvidia-container-toolkit-base")
        files = {f"/usr/bin/{name}": tool("nvidia-ctk") for name in ("nvidia-ctk", "nvidia-container-runtime")}
        yield from (Package(name, f"{version}-1", files=files if name.endswith("base") else {}) for name in chain)
        yield Package("nvidia-container-toolkit", f"{version}-1", tuple(f"{name} (= {version}-1)" for name in chain))


def amdgpu(kind, release, code, module):
    firmware = f"{release}.0.{code}-2212064"
    yield Package("amdgpu-dkms-firmware", firmware)
    info = {"version": module, "license": "GPL and additional rights"}
    yield dkms(
        kind,
        "amdgpu-dkms",
        f"1:{module}.{code}-2212064",
        ("amdgpu",),
        info,
        depends=(f"amdgpu-dkms-firmware (= {firmware})",),
    )


def rocm(kind, version, code):
    yield Package("rocm-core", f"{version}.{code}-42", files={"/opt/rocm/.info/version": f"{version}\n"})
    yield Package("hsa-rocr", f"1.18.0.{code}-42", ("rocm-core",))
    yield Package("amd-smi-lib", f"26.0.0.{code}-42", ("rocm-core",))
    yield Package("rocm-hip-runtime", f"{version}.{code}-42", (f"rocm-core (= {version}.{code}-42)", "hsa-rocr"))


def intel(kind):
    for driver, loader in (("23.10.54", "1.17.44"), ("23.10.90", "1.21.9")):
        info = {
            "version": f"backported to 6.1 from (abc) using backports I915_{driver}_PSB_231129.55",
            "license": "GPL",
        }
        yield dkms(kind, "intel-i915-dkms", f"1.{driver}.231129.55+i87-1", ("i915",), info)
        yield Package("libze1", f"{loader}.0-1022~22.04")
    yield from (
        Package("intel-fw-gpu", "2024.24.5-337"),
        Package("libze-intel-gpu1", "24.39.31294.20-1032", ("libze1",)),
    )


def neuron(kind):
    for driver, runtime, collectives in (
        ("2.28.0.0", "2.32.31.0", "2.32.28.0"),
        ("2.30.2.0", "2.34.10.0", "2.34.10.0"),
    ):
        yield dkms(
            kind,
            "aws-neuronx-dkms",
            driver + "-1" * (kind == "rpm"),
            ("neuron",),
            {"version": driver, "license": "GPL"},
        )
        yield Package("aws-neuronx-runtime-lib", f"{runtime}-0234f5ed2")
        yield Package("aws-neuronx-collectives", f"{collectives}-6d8b6a1c3")


def repositories():
    """The kind, the folder, apt's suite and component, and the packages."""
    yield "deb", "deb/distribution", None, distribution("deb")
    yield "deb", "deb/nvidia", None, nvidia("deb")
    yield "deb", "deb/toolkit", None, toolkit("deb")
    yield "deb", "deb/intel", ("bookworm", "unified"), intel("deb")
    yield "deb", "deb/neuron", ("bookworm", "main"), neuron("deb")
    yield "deb", "deb/amd/amdgpu/30.10.1/ubuntu", ("jammy", "main"), amdgpu("deb", "30.10.1", "30100100", "6.14.14")
    yield "deb", "deb/amd/amdgpu/30.20/ubuntu", ("jammy", "main"), amdgpu("deb", "30.20.0", "30200000", "6.16.6")
    yield "deb", "deb/amd/rocm/apt/7.0.1", ("jammy", "main"), rocm("deb", "7.0.1", "70001")
    yield "deb", "deb/amd/rocm/apt/7.1", ("jammy", "main"), rocm("deb", "7.1.0", "70100")
    yield "rpm", "rpm/distribution", None, distribution("rpm")
    yield "rpm", "rpm/nvidia", None, (package for package in nvidia("rpm") if "-1" in package.version[-7:])
