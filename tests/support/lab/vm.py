"""A QEMU guest with an Intel IOMMU, GRUB and a PCI function with an H100's id. It needs no KVM and no loop device."""

import contextlib
import posixpath
import re
import shutil
import socket
import struct
import subprocess
import threading
import time

from tests.support.lab import built, debian, keys, run, write_ssh_config

# The emulator translates code again for each address that it is loaded at, and has no side channels to close.
_FAST = "norandmaps mitigations=off"
_FILES = {
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
    "etc/hostname": "vm\n",
    "etc/systemd/network/wired.network": "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n",
    "etc/default/grub": "GRUB_TIMEOUT=0\nGRUB_TERMINAL=console\nGRUB_DISABLE_OS_PROBER=true\n",
    # As a hosting provider's file does, it discards whatever was set before it.
    "etc/default/grub.d/provider.cfg": f'GRUB_CMDLINE_LINUX="console=ttyS0 {_FAST}"\n'
    'GRUB_CMDLINE_LINUX_DEFAULT="quiet iommu=nopt"\n',
    "boot/grub/grub.cfg": f"linux /vmlinuz root=/dev/vda ro console=ttyS0 {_FAST} quiet\ninitrd /initrd.img\nboot\n",
}
_PACKAGES = ("linux-image-cloud-amd64", "grub2-common", "grub-pc-bin", "udev", "zstd")


def _build(folder):
    root = folder / "root"
    debian(root, _PACKAGES)
    for path, text in _FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    shutil.copytree(root / "usr/lib/grub/i386-pc", root / "boot/grub/i386-pc")
    (root / "root/.ssh").mkdir(exist_ok=True)
    shutil.copy(keys() / "user.pub", root / "root/.ssh/authorized_keys")
    shutil.copy(keys() / "host", root / "etc/ssh/ssh_host_ed25519_key")
    shutil.copy(keys() / "host.pub", root / "etc/ssh/ssh_host_ed25519_key.pub")
    run("chroot", root, "systemctl", "enable", "systemd-networkd")
    run(
        "chroot",
        root,
        "systemctl",
        "mask",
        "systemd-networkd-wait-online",
        "apt-daily.timer",
        "apt-daily-upgrade.timer",
    )
    # QEMU starts GRUB's core, which then reads the disk's own grub.cfg.
    run("chroot", root, "grub-mkimage", "-Oi386-pc", "-p(hd0)/boot/grub", "-o/core.img", "biosdisk", "ext2")
    (root / "core.img").rename(folder / "core.img")
    run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk.raw", "2G")
    shutil.rmtree(root)


def image():
    """Return the folder with the guest's disk and GRUB's core."""
    return built("vm", _build, _FILES, _PACKAGES)


def changed_disk(folder, arguments, files, links):
    """Return a copy of the guest's disk with more kernel arguments, and with these files and links."""
    disk = folder / "disk.raw"
    run("cp", "--sparse=always", image() / "disk.raw", disk)
    release = re.search(r"vmlinuz-(\S+)", run("debugfs", "-R", "ls /boot", disk))[1]
    menu = f"""menuentry lab {{
        linux /boot/vmlinuz-{release} root=/dev/vda ro console=ttyS0 {_FAST} quiet {arguments}
        initrd /boot/initrd.img-{release}
    }}
    set timeout=0
    """
    commands = []
    for number, (path, text) in enumerate({**files, "/boot/grub/grub.cfg": menu}.items()):
        (folder / f"file{number}").write_text(text)
        commands += [f"mkdir {posixpath.dirname(path)}", f"rm {path}", f"write {folder}/file{number} {path}"]
    for path, target in links.items():
        commands.append(f"symlink {path} {target}")
    (folder / "commands").write_text("\n".join(commands))
    run("debugfs", "-w", "-f", folder / "commands", disk)
    subprocess.run(["e2fsck", "-fy", disk], capture_output=True, check=False)  # a mkdir that fails leaves an inode
    return disk


def _be_an_h100(channel):
    """Answer QEMU's x-pci-proxy-dev: a configuration space that has ids and a class, and ignores writes."""
    space = struct.pack("<HH6xH", 0x10DE, 0x2330, 0x0302).ljust(4096, b"\0")
    reply, write, read, reset = 1, 2, 3, 7
    with channel, contextlib.suppress(OSError):
        while head := channel.recv(16, socket.MSG_WAITALL):
            kind, size = struct.unpack("i4xQ", head)
            body = b""
            if size:
                body = channel.recv(size, socket.MSG_WAITALL)
            value = 0
            if kind == read:
                offset, _, length = struct.unpack("IIi", body)
                value = int.from_bytes(space[offset : offset + length], "little")
            if kind in (write, read, reset):
                channel.sendall(struct.pack("i4xQQ", reply, 8, value))


def _power_on(folder, port):
    ours, theirs = socket.socketpair()
    threading.Thread(target=_be_an_h100, args=[ours], daemon=True).start()
    options = f"""
        -accel tcg -machine q35,graphics=off,memory-backend=ram -object memory-backend-memfd,id=ram,size=1G -m 1G
        -nodefaults -no-reboot -display none -serial file:{folder}/console.log -kernel {image()}/core.img
        -device intel-iommu,intremap=on -device virtio-rng-pci -device x-pci-proxy-dev,id=gpu,fd={theirs.fileno()}
        -drive file={folder}/disk.qcow2,if=virtio,cache=unsafe -device virtio-net-pci,netdev=net,romfile=
        -netdev user,id=net,ipv6=off,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22
    """
    with theirs:
        return subprocess.Popen(["qemu-system-x86_64", *options.split()], pass_fds=[theirs.fileno()])


def _keep_powered(folder, port, done):
    """When the guest reboots QEMU ends, and is started again, as in a power cycle."""
    while not done.is_set():
        qemu = _power_on(folder, port)
        started = time.monotonic()
        while qemu.poll() is None and not done.wait(0.5):
            pass
        qemu.kill()
        if qemu.wait() and time.monotonic() < started + 10:  # it could not start
            return


@contextlib.contextmanager
def booted(folder, disk=None):
    """Start the guest from a raw disk, which stays unchanged, and give its inventory once ssh answers."""
    disk = disk or image() / "disk.raw"
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    write_ssh_config(folder, "vm", "HostName 127.0.0.1", f"Port {port}", "HostKeyAlias vm")
    run("qemu-img", "create", "-q", "-fqcow2", "-Fraw", f"-b{disk}", folder / "disk.qcow2")
    done = threading.Event()
    power = threading.Thread(target=_keep_powered, args=[folder, port, done])
    power.start()
    try:
        ask = ["ssh", "-F", folder / "ssh_config", "-oBatchMode=yes", "-oConnectTimeout=10", "vm", "true"]
        deadline = time.monotonic() + 600
        while subprocess.run(ask, capture_output=True, check=False).returncode:
            if not power.is_alive() or time.monotonic() > deadline:
                raise RuntimeError(f"the guest did not start:\n{(folder / 'console.log').read_text()[-3000:]}")
            time.sleep(2)
        yield folder / "inventory.ini"
    finally:
        done.set()
        power.join()
