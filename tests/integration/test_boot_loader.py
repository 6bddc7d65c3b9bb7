"""Which entry boots next, for the configurations that distributions write."""

import subprocess
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.audit import read_facts
from gpupolicy.facts.boot import grub, loader_entries
from gpupolicy.model.reading import MissingError, Unread
from tests.support.boot_loaders import NEW, OLD, RHEL, UBUNTU, block, efi, entries
from tests.support.helpers import require
from tests.support.nodes import Machine


def next_entry(files, named=()):
    node = Machine()
    node.kernels = {OLD: {}, NEW: {}}
    node.put({"/boot/grub/grub.cfg": None} | files)
    return read_facts(node.snapshot(kernel_args=named)).boot.entry


@pytest.mark.parametrize("text", [UBUNTU, RHEL], ids=["ubuntu", "rhel"])
def test_grub_itself_accepts_the_fixtures(text):
    assert subprocess.run([require("grub-script-check")], input=text, text=True, check=False).returncode == 0


@pytest.mark.parametrize(
    ("default", "environment", "release"),
    [
        ("0", "", NEW),
        ("1>1", "", OLD),
        ("advanced>old", "", OLD),
        (f"Advanced options>With {OLD}", "", OLD),
        ("old", "", NEW),  # without the submenu's name GRUB does not find it
        ("7", "", NEW),
        ("1> 1", "", OLD),
        ("0", "next_entry=advanced>\\old", OLD),
        ("${saved_entry}", "saved_entry=advanced>old", OLD),
        ("0", "saved_entry=advanced>old", NEW),
        ("0", "next_entry=1>1", OLD),
        ("1>1", "next_entry=", OLD),
    ],
)
def test_grub_menus(default, environment, release):
    files = {
        "/boot/grub/grub.cfg": UBUNTU.replace("DEFAULT", default),
        "/boot/grub/grubenv": block(environment),
    }
    assert next_entry(files).release == release


def test_only_the_branch_that_runs_gives_arguments():
    stub = {"/boot/efi/EFI/ubuntu/grub.cfg": "search.fs_uuid 1 root\nconfigfile $prefix/grub.cfg"}
    entry = next_entry({"/boot/grub/grub.cfg": UBUNTU} | stub, ["dyndbg=file a.c +p"])
    assert entry.args == ("ro", "dyndbg=file a.c +p")


@pytest.mark.parametrize("folder", ["/boot/grub2", "/boot/efi/EFI/redhat"])
@pytest.mark.parametrize(
    ("environment", "release", "root"),
    [
        ("", NEW, "root=/dev/fallback"),
        (f"saved_entry=id-{OLD}\nkernelopts=root=/dev/sda", OLD, "root=/dev/sda"),
        ("saved_entry=id-removed\nboot_success=0", NEW, "root=/dev/fallback"),
        ("boot_counter=0\nboot_success=0", OLD, "root=/dev/fallback"),
    ],
)
def test_grub_with_boot_loader_entries(folder, environment, release, root):
    entry = next_entry(
        {"/etc/os-release": "ID=rhel", f"{folder}/grub.cfg": RHEL, f"{folder}/grubenv": block(environment)}
        | entries("/boot")
    )
    assert entry.release == release
    assert entry.args == (root, "isolcpus=1")
    assert entry.source == (f"/boot/loader/entries/id-{release}.conf")


@pytest.mark.parametrize(
    ("files", "release"),
    [
        ({}, NEW),
        ({"/efi/loader/loader.conf": "default *-9-*"}, OLD),
        ({"/efi/loader/loader.conf": "default *-9-*"} | efi(LoaderEntryDefault=f"id-{NEW}.conf"), NEW),
        (efi(LoaderEntryDefault=f"id-{NEW}.conf", LoaderEntryOneShot=f"id-{OLD}.conf"), OLD),
        ({"/efi/loader/loader.conf": "default @saved"} | efi(LoaderEntryLastBooted=f"id-{OLD}.conf"), OLD),
    ],
)
def test_systemd_boot_wins_over_a_leftover_grub(files, release):
    leftover = {"/boot/grub/grub.cfg": UBUNTU.replace("DEFAULT", "2")}
    assert (
        next_entry(entries("/efi", "sort-key debian") | efi(LoaderInfo="systemd-boot 257") | leftover | files).release
        == release
    )


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"/boot/grub/grub.cfg": UBUNTU.replace("DEFAULT", "2")}, "undetermined"),
        ({"/boot/grub/grub.cfg": UBUNTU + "if cmostest 1; then set default=1; fi"}, "undetermined"),
        ({"/boot/grub/grub.cfg": UBUNTU[: UBUNTU.index('menuentry "With')]}, "malformed"),
        ({"/efi/EFI/Linux/uki.efi": ""} | efi(LoaderInfo="systemd-boot 257"), "undetermined"),
        ({}, "absent"),
    ],
)
def test_what_cannot_be_told_is_not_guessed(files, reason):
    entry = next_entry(files)
    assert isinstance(entry, Unread)
    assert entry.reason == reason


def item(title, release, arguments="ro"):
    return f"menuentry '{title}' {{\nlinux /vmlinuz-{release} {arguments}\n}}\n"


TWO = item("new", NEW) + item("old", OLD)
FIRMWARE = 'fwsetup --is-supported\nif [ "$?" = 0 ]; then\nmenuentry firmware { fwsetup; }\nfi\n'


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("set default='a>>b'\n" + TWO + item("a>b", OLD), OLD),
        ("set name='old one'\nset default=$name\n" + item("new", NEW) + item("old one", OLD), NEW),
        ("set default=ol\\\nd\n" + TWO, OLD),
        ("load_env next_entry\nset default=$saved_entry\n" + TWO, NEW),
        ("load_env -f $prefix/grubenv saved_entry\nset default=$saved_entry\n" + TWO, OLD),
        ('load_env -f "(hd0,gpt2)512+1"\n' + TWO, "undetermined"),
        ("if [ a = b ]; then if cmostest 1; then set default=1; fi; fi\n" + TWO, NEW),
        ("if cmostest 1; then true; else set default=1; fi\n" + TWO, "undetermined"),
        (f"menuentry a {{ if cpuid -l; then linux /vmlinuz-{NEW}; else linux /vmlinuz-{OLD}; fi; }}", "undetermined"),
        ("set default=1\n" + TWO + FIRMWARE, OLD),
        ("set default=1\n" + item("new", NEW) + FIRMWARE + item("old", OLD), "undetermined"),
        ("set default=old\n" + item("new", NEW) + FIRMWARE + item("old", OLD), OLD),
        ("set blsdir=/elsewhere\nblscfg\n", "undetermined"),
    ],
)
def test_grubs_language(text, outcome):
    entry = next_entry({"/boot/grub/grub.cfg": text, "/boot/grub/grubenv": block("saved_entry=old")})
    assert (entry.reason if isinstance(entry, Unread) else entry.release) == outcome


def test_a_submenu_sees_only_exported_variables():
    text = "set a=x\nset b='y z'\nexport b\nsubmenu s {\n" + item("new", NEW, "$a $b") + "}"
    assert next_entry({"/boot/grub/grub.cfg": text}, ["x", "y", "z"]).args == ("y", "z")
    text = text.replace("$a $b", '$a "c="$b')
    assert grub.Script({}, "", list, efi=True).next_entry(text, "grub.cfg").arguments == "c=y z"


def test_a_grubenv_without_its_first_line_is_ignored():
    files = {"/boot/grub/grub.cfg": UBUNTU, "/boot/grub/grubenv": "next_entry=1>1"}
    assert next_entry(files).release == NEW


@pytest.mark.parametrize("folder", ["", "/boot", "/@/boot", "/BOOT/ubuntu_x1@"])
def test_a_lost_initramfs_is_seen_on_any_file_system(folder):
    text = f'menuentry a {{\nlinux "{folder}/vmlinuz-{NEW}"\ninitrd "{folder}/initrd.img-{NEW}"\n}}'
    assert next_entry({"/boot/grub/grub.cfg": text}).missing_files == ()
    lost = next_entry({"/boot/grub/grub.cfg": text, f"/boot/initrd.img-{NEW}": None})
    assert lost.missing_files == (f"initrd.img-{NEW}",)


def with_blscfg(files, environment="", version="9.4", folder="/boot/grub2"):
    system = {"/etc/os-release": f"ID=rhel\nVERSION_ID={version}"}
    loader = {f"{folder}/grub.cfg": RHEL, f"{folder}/grubenv": block(environment)}
    found = {f"/boot/loader/entries/{name}.conf": text for name, text in files.items()}
    return next_entry(system | loader | found, ["fallback", "ds=nocloud", "ds=nocloud;s=x", "a=b c"])


def kernel(release):
    return f"version {release}\nlinux /vmlinuz-{release}\n"


@pytest.mark.parametrize(
    ("lines", "arguments"),
    [
        ("options ro\noptions iommu=pt", ("ro",)),
        ("\noptions iommu=pt", ("fallback",)),
        ("", ("fallback",)),
        ("options ro ds=nocloud;s=x iommu=pt", ("ro", "ds=nocloud")),
        (r"options ds=nocloud\;s=x iommu=pt", ("ds=nocloud;s=x", "iommu=pt")),
        (r"options memmap=4G\$8G 'a=b c'", ("memmap=4G$8G", "a=b c")),
        ("options memmap=4G$8G", ("memmap=4G",)),
    ],
)
def test_the_arguments_that_blscfg_passes(lines, arguments):
    files = {"a": kernel(OLD) + "options 'unclosed", "b": kernel(NEW) + lines}
    assert with_blscfg(files, "default_kernelopts=fallback").args == arguments


@pytest.mark.parametrize(
    ("files", "settings", "release"),
    [
        ({f"ff-{OLD}": kernel(OLD), f"aa-{NEW}": kernel(NEW)}, {}, OLD),
        ({f"ff-{OLD}": kernel(OLD), f"aa-{NEW}": kernel(NEW)}, {"version": "8.10"}, NEW),
        ({"id-6.8.0-10": kernel(NEW), "id-6.8.0-9-custom": kernel(OLD)}, {}, OLD),
        ({"id-6.8.0-10": kernel(NEW), "id-6.8.0-10~debug": kernel(OLD)}, {}, NEW),
        ({"id-6.8-10": kernel(NEW), "id-6.8.1-1": kernel(OLD)}, {}, OLD),
        ({"a": kernel(NEW), "b": "title nothing", ".c": kernel(OLD)}, {}, NEW),
        ({"a": kernel(OLD) + "id named", "b": kernel(NEW)}, {"environment": "saved_entry=named"}, NEW),
        (
            {"0f-1-1": kernel(OLD), "0f-2-1": kernel(NEW)},
            {"environment": "saved_entry=0f-1-1", "folder": "/boot/grub"},
            OLD,
        ),
    ],
)
def test_the_entry_that_blscfg_starts(files, settings, release):
    assert with_blscfg(files, **settings).release == release


def with_systemd_boot(files, version=257):
    return next_entry(entries("/efi") | efi(LoaderInfo=f"systemd-boot {version}.1") | files)


CONF, NEWEST = "/efi/loader/loader.conf", f"/efi/loader/entries/id-{NEW}.conf"


@pytest.mark.parametrize(
    ("files", "version", "outcome"),
    [
        ({CONF: f"default id-{OLD}"}, 245, NEW),
        ({CONF: f"default id-{OLD}"}, 244, OLD),
        ({CONF: f'  default "ID-{OLD}.conf" '}, 257, OLD),
        ({CONF: "default *-9-*"} | efi(LoaderEntryDefault="@saved"), 257, OLD),
        ({CONF: "timeout 3", "/boot/loader/loader.conf": "default *-9-*"}, 257, NEW),
        ({f"/efi/vmlinuz-{NEW}": None}, 257, OLD),
        ({"/efi/loader/entries/z.conf": "title nothing"}, 257, NEW),
        ({NEWEST: None, NEWEST.replace(".conf", "+0-3.conf"): kernel(NEW)}, 257, OLD),
        ({NEWEST: None, NEWEST.replace(".conf", "+2-1.conf"): kernel(NEW)}, 257, NEW),
        (efi(LoaderEntryOneShot="auto-efi-shell"), 257, "undetermined"),
        ({CONF: "default *-9-*", "/efi/EFI/Linux/u+3.efi": ""} | efi(LoaderEntryOneShot="u.efi"), 257, "undetermined"),
        ({CONF: "preferred *-9-*"}, 260, "undetermined"),
        (efi(LoaderEntryPreferred=f"id-{OLD}.conf"), 260, "undetermined"),
        ({}, 260, NEW),
    ],
)
def test_the_entry_that_systemd_boot_starts(files, version, outcome):
    entry = with_systemd_boot(files, version)
    assert (entry.reason if isinstance(entry, Unread) else entry.release) == outcome


def test_systemd_boot_joins_options_and_needs_its_own_initramfs():
    text = f'version {NEW}\nlinux /m/linux\ninitrd /m/initrd\noptions ro\noptions "iommu=pt quiet"'
    entry = with_systemd_boot({NEWEST: text, "/efi/m/linux": ""})
    assert entry.args == ("ro", "iommu=pt", "quiet")
    assert entry.missing_files == ("initrd",)
    assert with_systemd_boot({NEWEST: text, "/efi/m/linux": "", "/efi/m/initrd": ""}).missing_files == ()


def test_systemds_order_of_versions():
    rising = ["6.8~rc1", "6.8", "6.8-rt", "6.8-9", "6.8-010", "6.8^1", "6.8.a", "6.8.1-1", "6.8+b", "6.8+1", "6.10"]
    assert all(a < b for a, b in pairwise(map(loader_entries.systemd_version, rising)))


@given(st.lists(st.sampled_from([*UBUNTU.split(), "\n", "\n", "{", "}", "fi", "'", "blscfg", "[", "-a"]), max_size=30))
def test_any_script_gives_an_entry_or_a_reason(words):
    try:
        entry = grub.Script({}, "", list, efi=True).next_entry(" ".join(words), "grub.cfg")
    except MissingError as error:
        assert error.unread.source == "grub.cfg"
    else:
        assert entry is None or not entry.is_submenu
