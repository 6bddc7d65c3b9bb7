"""The roles stop before they change anything, and keep what is the site's."""

import json

import pytest

from tests.support.lab.standins import BASE
from tests.support.nodes.settable import gpu

DRIVER = {"nvidia_version": "595.91.07"}
SITE_SOURCE = f"echo 'deb [signed-by={BASE}/key.asc] file://{BASE}/deb/nvidia /' >/etc/apt/sources.list.d/cuda.list"


def stopped(node, *words, roles=("nvidia",), **variables):
    """Assert that the roles stop with these words, and change nothing."""
    before = node.state()
    done = node.play(*roles, **DRIVER | variables)
    assert done.returncode == 2, done.stdout[-3000:]
    assert "Stopped before" in done.stdout, done.stdout[-3000:]
    for word in words:
        assert word in done.stdout, done.stdout[-3000:]
    assert node.state() == before


def test_a_transaction_that_takes_what_is_not_ours_is_refused(node):
    node.sh(f"{SITE_SOURCE}; apt-get update -qq; apt-get install -qq nvidia-fs nvidia-persistenced=580.95.05-1")
    # The kernel role comes first, and has written nothing either.
    stopped(node, "remove nvidia-fs", roles=["golden"], golden_roles=["kernel", "nvidia"], kernel_iommu="passthrough")
    node.sh("apt-mark hold nvidia-persistenced")
    stopped(node, "nvidia-persistenced, which somebody holds", gpupolicy_removable=["nvidia-fs"])
    node.sh("apt-mark unhold nvidia-persistenced")
    done = node.play("nvidia", **DRIVER, gpupolicy_removable=["nvidia-fs"], gpupolicy_image_mode=True)
    assert done.returncode == 0, done.stdout[-3000:]
    assert node.sh("ls /etc/apt/sources.list.d").split() == ["cuda.list"]
    assert node.sh("dpkg-query -Wf '${Version}' nvidia-persistenced") == "595.91.07-1"
    assert "blacklist nouveau" in node.sh("tar -xOf /boot/initrd.img-* etc/modprobe.d/gpupolicy-nvidia.conf")


def test_a_reboot_that_did_not_help_is_not_repeated(node):
    node.sh("printf 'an earlier boot\\nthe same reason\\n' >/var/lib/gpupolicy-reboot")
    done = node.play("reboot", gpupolicy_reboot=True, gpupolicy_reboot_reasons=["the same reason"])
    assert done.returncode == 2
    assert "rebooted for this already" in done.stdout


def test_signatures_are_always_checked(node):
    stopped(node, "NO_PUBKEY", nvidia_repository_key=f"{BASE}/other.asc")
    stopped(node, "holds the key", nvidia_repository_fingerprint="AB" * 20)
    node.sh(SITE_SOURCE.replace(f"signed-by={BASE}/key.asc", "trusted=yes"))
    stopped(node, "without checking signatures")


def test_secure_boot_jobs_and_an_operator_stop_the_roles(node):
    node.cover(
        "/sys/firmware",
        {"efi/efivars/SecureBoot-8be4df61": b"\6\0\0\0\1", "efi/mok-variables/MokListRT": "..enrolled.."},
    )
    node.sh("mkdir -p /var/lib/dkms; printf unknown >/var/lib/dkms/mok.pub; touch /var/lib/dkms/mok.key")
    stopped(node, "Secure Boot")
    node.sh("printf enrolled >/var/lib/dkms/mok.pub; touch /dev/nvidia0; sleep 600 </dev/nvidia0 >/dev/null 2>&1 &")
    stopped(node, "sleep (", "Drain the node")
    node.sh("mkdir -p /run/nvidia/driver/usr/bin; touch /run/nvidia/driver/usr/bin/nvidia-smi")
    stopped(node, "GPU Operator")
    node.sh("rm /boot/grub/grub.cfg")
    stopped(node, "no /boot/grub/grub.cfg", roles=["kernel"], kernel_release="6.1.0-51-amd64")


def test_the_sites_container_and_jupyter_settings_stay(node):
    docker = {"data-root": "/scratch/{{ docker }}", "runtimes": {"kata": {"path": "/usr/bin/kata"}}}
    node.sh(f"""
        mkdir -p /etc/docker /etc/jupyter; ln -s /bin/true /usr/bin/dockerd
        echo '{json.dumps(docker)}' >/etc/docker/daemon.json; chmod 600 /etc/docker/daemon.json
        echo '{{"ServerApp": {{"ip": "10.0.0.5"}}}}' >/etc/jupyter/jupyter_server_config.json
        printf '# ours\\nversion = 2\\nroot = "/scratch/containerd"\\n' >/etc/containerd/config.toml
    """)
    done = node.play(
        "container_runtime", "hardening", container_runtime_toolkit_version="1.20.0", gpupolicy_image_mode=True
    )
    assert done.returncode == 0, done.stdout[-3000:]
    docker["runtimes"]["nvidia"] = {"path": "/usr/bin/nvidia-container-runtime", "args": []}
    assert json.loads(node.sh("cat /etc/docker/daemon.json")) == docker
    assert node.sh("stat -c %a /etc/docker/daemon.json; head -1 /etc/containerd/config.toml") == "600\n# ours\n"
    in_effect = node.sh("containerd config dump")
    assert "/scratch/containerd" in in_effect
    assert "runtimes.runc]" in in_effect
    assert "runtimes.nvidia]" in in_effect
    jupyter = json.loads(node.sh("cat /etc/jupyter/jupyter_server_config.json"))["ServerApp"]
    assert jupyter["ip"] == "10.0.0.5"
    assert jupyter["allow_root"] is False


@pytest.mark.long
def test_the_installed_driver_survives_a_new_kernel_and_keeps_its_flavour(node):
    node.sh(f"{SITE_SOURCE}; apt-get update -qq; apt-get install -qq linux-headers-6.1.0-50-amd64 nvidia-dkms-580")
    node.sh("""echo 'APT::Update::Post-Invoke-Success {"touch /etc/updated";};' >/etc/apt/apt.conf.d/hook""")
    node.cover("/sys/bus/pci/devices", {"0000:19:00.0/vendor": "0x10de", "0000:19:00.0/device": "0x1db5"})
    stopped(node, "cannot drive 10de:1db5", nvidia_module="open")
    stopped(node, "no repository has", nvidia_version="590.1")  # and the hook has not run
    for role, variables in (("kernel", {"kernel_release": "6.1.0-51-amd64"}), ("nvidia", DRIVER)):
        done = node.play(role, **variables, gpupolicy_image_mode=True)
        assert done.returncode == 0, done.stdout[-3000:]
        assert node.sh("modinfo -k 6.1.0-51-amd64 -F license nvidia") == "NVIDIA\n"


def test_a_busy_node_keeps_its_device_modes(node):
    node.sh(f"{SITE_SOURCE}; apt-get update -qq; apt-get install -qq libnvidia-compute")
    node.sh(f"echo '{json.dumps([gpu(0x19)])}' >/run/gpus.json")
    node.sh("touch /dev/nvidia0; sleep 600 </dev/nvidia0 >/dev/null 2>&1 &")
    done = node.play("nvidia", nvidia_mig="enabled")
    assert done.returncode == 2, done.stdout[-3000:]
    assert "using the accelerators: sleep (" in done.stdout, done.stdout[-3000:]
    assert json.loads(node.sh("cat /run/gpus.json")) == [gpu(0x19)]


def test_the_proprietary_module_is_refused_for_a_gpu_that_needs_the_open_one(node):
    node.cover("/sys/bus/pci/devices", {"0009:01:00.0/vendor": "0x10de", "0009:01:00.0/device": "0x2342"})  # GH200
    stopped(node, "the proprietary module cannot drive 10de:2342", nvidia_module="proprietary")


def test_a_job_on_a_gaudi_stops_a_reboot(node):
    node.sh("mkdir /dev/accel; touch /dev/accel/accel0; sleep 600 </dev/accel/accel0 >/dev/null 2>&1 &")
    done = node.play("reboot", gpupolicy_reboot=True, gpupolicy_reboot_reasons=["a reason"])
    assert done.returncode == 2, done.stdout[-3000:]
    assert "Not rebooting: these processes are using the GPUs: sleep (" in done.stdout
