"""A site with no clone: it installs the wheel, runs `gpupolicy molecule` in its repository, and then molecule."""

import json
import os
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.support.lab import ROOT, built, run, standins
from tests.support.lab.container import debian_image

# The lab's machines may have hybrid cgroups, which crun refuses, and lower limits than podman asks for.
CONTAINERS_CONF = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
netns = "none"
[engine]
runtime = "runc"
"""
POLICY_FILE = "policies/it's $HOME ${USER}.yaml"
POLICY = """
extends: [nvidia-h100]
name: site
golden: {kernel: 6.1.0-51-amd64, driver: 595.91.07, module: open}
kernel: {iommu: passthrough}
"""
INSTALL_A_KERNEL = """
    - name: Install a kernel and GRUB's menu
      ansible.builtin.shell: |
        set -e
        echo 'deb [signed-by=/mnt/standins/key.asc] file:///mnt/standins/deb/distribution /' >/etc/apt/sources.list
        apt-get update -qq
        mkdir -p /boot/grub
        apt-get install -qq linux-image-6.1.0-50-amd64
"""
LEAVE_A_TOKEN = """
    - name: Leave a token behind
      ansible.builtin.copy: {dest: /root/.git-credentials, content: "https://builder:not-a-secret@git.example.com"}
"""
WAIVER = """
waivers:
  - {rule: security.credentials, hosts: rootfs.tar, owner: ops, reason: a test, expires: 2099-01-01}
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The bin folder of an environment that has the wheel, and borrows its dependencies from this environment."""
    folder = tmp_path_factory.mktemp("install")
    # By way of the source archive, as a release is built.
    run(sys.executable, "-m", "pip", "install", "--quiet", "--target", folder / "builder", "hatchling")
    with_builder = os.environ | {"PYTHONPATH": str(folder / "builder")}
    run(sys.executable, "-m", "hatchling", "build", "--target=sdist", "--directory", folder, cwd=ROOT, env=with_builder)
    [source] = folder.glob("*.tar.gz")
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-cache-dir", "--wheel-dir", folder, source)
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    [wheel] = folder.glob("*.whl")
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(*pip, "install", "--quiet", "--no-index", "--no-deps", "--ignore-installed", wheel)

    # Python does not read the .pth files of a folder that is added like this, so the checkout stays out of reach.
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("molecule", "pytest", "ansible", "ansible-config", "ansible-galaxy", "ansible-playbook"):
        launcher = (Path(sys.executable).parent / name).read_text().partition("\n")[2]
        python.with_name(name).write_text(f"#!{python}\n{launcher}")
        python.with_name(name).chmod(0o755)
    assert run(python, "-I", "-c", "import gpupolicy; print(gpupolicy.__file__)").startswith(str(packages))
    return python.parent


class Site:
    """A site's repository, and a shell in it."""

    def __init__(self, folder, programs):
        self.repository = folder / "our images"
        self.scenario = self.repository / "molecule/default"
        (self.repository / "policies").mkdir(parents=True)
        (folder / "containers.conf").write_text(CONTAINERS_CONF)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYT", "ANSI"))}
        self.environment |= {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "NO_COLOR": "1",
            "ANSIBLE_HOME": str(folder / "ansible"),
            "CONTAINERS_CONF": str(folder / "containers.conf"),
        }

    def run(self, *argv, exit_code=0):
        """Run a command, check its exit code, and return its output."""
        options = {"cwd": self.repository, "env": self.environment, "text": True}
        done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False, **options)
        assert done.returncode == exit_code, done.stdout[-6000:]
        return done.stdout

    def edit(self, name, **values):
        path = self.scenario / name
        path.write_text(json.dumps(yaml.safe_load(path.read_text()) | values))

    def add_to_prepare(self, task):
        with open(self.scenario / "prepare.yml", "a") as file:
            file.write(task)


@pytest.fixture
def site(tmp_path, programs):
    site = Site(tmp_path, programs)
    yield site
    if site.scenario.exists():
        site.run("molecule", "destroy")


def stock_debian():
    """Return the tar file of a Debian that, like a stock container image, has no Python, no systemd and no sshd."""

    def build(folder):
        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian").split()
        options = ("--mode=root", "--variant=apt", "--dpkgopt=force-unsafe-io")
        run("unshare", "--mount", "mmdebstrap", *options, "bookworm", folder / "stock.tar", mirrors[0])

    return built("stock", build) / "stock.tar"


def test_a_site_builds_its_image_and_keeps_it(site):
    (site.repository / POLICY_FILE).write_text(POLICY.replace("595.91.07", "580.178.04"))
    site.run("gpupolicy", "molecule", "-p", site.repository / POLICY_FILE, "--image", debian_image())
    (site.repository / POLICY_FILE).write_text(POLICY)
    (site.repository / "mirror").symlink_to(standins.repository())
    site.edit("vars/settings.yml", volumes=["mirror:/mnt/standins"], root_device="LABEL=root")
    site.edit(
        "vars/roles.yml",
        gpupolicy_nvidia_repository_url=f"file://{standins.BASE}/deb/nvidia",
        gpupolicy_nvidia_repository_key=f"{standins.BASE}/key.asc",
        gpupolicy_nvidia_fabric_manager=True,
    )
    site.add_to_prepare(INSTALL_A_KERNEL)

    output = site.run("molecule", "test")

    assert "idempotence] Executed: Successful" in output
    assert "1 passed" in output
    with tarfile.open(site.scenario / "rootfs.tar") as image:
        names = image.getnames()
        packages = image.extractfile("var/lib/dpkg/status").read().decode()
        menu = image.extractfile("boot/grub/grub.cfg").read().decode()
    assert "Version: 595.91.07" in packages
    assert "Package: nvidia-fabricmanager" in packages
    assert "root=LABEL=root" in menu
    assert "iommu=pt" in menu
    residue = ("etc/ssh/ssh_host_", "root/.ansible", "run/gpupolicy-build/", "mnt/standins/")
    assert [name for name in names if name.startswith(residue)] == []


@pytest.mark.long
def test_a_stock_image_that_does_not_comply_fails_with_the_report_until_it_is_waived(site):
    (site.repository / "base.tar").symlink_to(stock_debian())
    (site.repository / "cpu.yaml").write_text("gpus: {count: 0}")
    (site.repository / "waivers.yaml").write_text("waivers: []")
    site.run("gpupolicy", "molecule", "-p", "cpu.yaml", "--image", "base.tar", "--waivers", "waivers.yaml")
    site.edit("vars/settings.yml", podman_options=["--network=host"])
    site.add_to_prepare(LEAVE_A_TOKEN)

    output = site.run("molecule", "test", "--destroy=never", exit_code=1)

    assert "idempotence] Executed: Successful" in output
    assert "rootfs.tar is noncompliant" in output
    assert "/root/.git-credentials" in output
    (site.repository / "waivers.yaml").write_text(WAIVER)
    assert "1 passed" in site.run("molecule", "verify")
