"""What the gate counts as lost, and how a host's units and links are read for it."""

from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError
from gpupolicy.model.policy import Ignored
from gpupolicy.model.rollout import Condition
from gpupolicy.model.survey import Link, Mount, Survey
from gpupolicy.rollout import gate, losses
from gpupolicy.rollout.remote import file_systems, links, units
from tests.support.helpers import judge, policy
from tests.support.nodes import Nvidia
from tests.support.simulated_fleet import HEALTHY, World, go

PORT = "0000:3b:00.0 net 0"
OTHER_PORT = "0000:3b:00.1 net 0"


@pytest.mark.parametrize(
    ("kind", "before", "after", "said"),
    [
        ("units", {"a": "failed"}, {"a": "failed"}, None),
        ("units", {}, {"a": "failed"}, "the unit a has failed"),
        ("units", {"a": "on_demand"}, {"a": "failed"}, "the unit a has failed"),
        ("units", {"a": "on_demand"}, {}, None),
        ("units", {"a": "running"}, {"a": "on_demand"}, None),
        ("units", {"a": "finished"}, {"a": "skipped"}, None),
        ("units", {"a": "running"}, {"a": "finished"}, "the unit a no longer runs"),
        ("units", {}, {"a": "restarting"}, "the unit a keeps restarting"),
        ("units", {"a": "restarting"}, {"a": "failed"}, None),
        ("mounts", {"/a": Mount("nfs")}, {"/a": Mount("nfs4")}, None),
        ("mounts", {"/a": Mount("gpfs")}, {}, "/a (gpfs) is no longer mounted"),
        ("mounts", {"/a": Mount("nfs")}, {"/a": Mount("nfs", True)}, "/a (nfs) is read-only now"),
        ("mounts", {"/a": Mount("nfs")}, {"/a": Mount("nfs", problem="stale")}, "/a (nfs) no longer answers: stale"),
        ("mounts", {"/a": Mount("nfs", problem="stale")}, {}, None),
        ("modules", {"lustre": (), "lnet": ("lustre",)}, {}, "the out-of-tree module lustre is no longer loaded"),
        ("modules", {"mlx5_ib": (), "auxiliary": ("mlx5_ib",)}, {"mlx5_ib": ()}, None),
        ("modules", {"mlx5_core": ("mlx5_ib",)}, {}, "the out-of-tree module mlx5_core is no longer loaded"),
        ("links", {"ib0": Link(False)}, {}, None),
        ("links", {"ib0": Link(True)}, {}, "the link ib0 is gone"),
        ("links", {"ib0": Link(True)}, {"ib0": Link(False)}, "the link ib0 is down"),
        ("links", {"a": Link(True, 100)}, {"a": Link(True, 25)}, "the link a runs at 25 Gb/s, and ran at 100 Gb/s"),
        ("links", {"a": Link(True, 25)}, {"a": Link(True, 100)}, None),
        ("links", {"a": Link(True, 25)}, {"a": Link(True)}, "the link a no longer shows its speed, which was 25 Gb/s"),
        ("links", {"a": Link(True, 1)}, {"a": Link(True, 0)}, "the link a no longer shows its speed, which was 1 Gb/s"),
        ("links", {"a": Link(True)}, {"a": Link(True)}, None),
        ("links", {"ens1f0": Link(True, 25, PORT)}, {"ens1f0np0": Link(True, 25, PORT)}, None),
        ("links", {"ens1f0": Link(True, 25, PORT)}, {"ens1f0np0": Link(False, None, PORT)}, "the link ens1f0 is down"),
        (  # the two ports have swapped their names
            "links",
            {"eth0": Link(True, 25, PORT), "eth1": Link(False, None, OTHER_PORT)},
            {"eth1": Link(True, 25, PORT), "eth0": Link(False, None, OTHER_PORT)},
            None,
        ),
        (  # a partition of the same port does not stand in for another
            "links",
            {"ib0": Link(True, 25, PORT), "ib0.8001": Link(True, 25, PORT)},
            {"ib0": Link(True, 25, PORT)},
            "the link ib0.8001 is gone",
        ),
    ],
)
def test_what_is_lost(kind, before, after, said):
    found = [str(fault) for fault in losses.between(Survey(**{kind: before}), Survey(**{kind: after}))]
    assert found == ([said] if said else [])


def test_a_site_names_what_hosts_may_lose():
    ignore = policy(
        "rollout: {ignore: {units: [lnet, chrony*, slurmd], mounts: /scratch/, modules: lustre, links: ib?}}"
    )
    lost = list(losses.between(HEALTHY, Survey()))
    assert len(lost) == 6
    assert losses.without_ignored(lost, ignore.rollout.ignore) == []
    assert losses.without_ignored(lost, Ignored(units=("lustre",), modules=("lnet.service",))) == lost


@pytest.mark.parametrize(("ignore", "said"), [("{units: 'a, b'}", "give a list"), ("{mounts: a}", "absolute path")])
def test_a_mistake_in_what_is_ignored_is_named(ignore, said):
    with pytest.raises(InputError, match=said):
        policy(f"rollout: {{ignore: {ignore}}}")


def test_a_failed_unit_halts_at_once_and_a_mount_gets_time_to_come():
    def seconds_to_halt(trait):
        world = World([trait])
        go(world)
        return world.time - next(entry.at for entry in world.entries if entry.what == "starting")

    assert seconds_to_halt("unit") < 60
    assert seconds_to_halt("mount") >= 600


def test_a_halted_rollout_goes_on_when_told_to_ignore_the_loss():
    world = World(["link", "link"])
    world.accepted = {"link"}
    assert go(world).why == "gpu00000: the link ib0 runs at 100 Gb/s, and ran at 400 Gb/s"
    assert go(world, "resume", ignore=Ignored(links=("ib0",))).exit_code == 0


def test_a_service_that_jobs_need_cannot_be_ignored():
    found = go(World(["crash loop"]), ignore=Ignored(units=("*",)))
    assert found.why == "gpu00000: the unit slurmd.service keeps restarting"


def test_the_mounts_of_users_and_pods_are_left_out(tmp_path):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/mounts").write_text("""
10.0.0.1@o2ib:/fs /scratch lustre rw,flock 0 0
bucket /data fuse.gcsfuse rw,user_id=0,group_id=0 0 0
me@laptop: /home/me/remote fuse.sshfs rw,user_id=1000,group_id=1000 0 0
portal /root/.cache/doc fuse.portal rw,user_id=0,group_id=0 0 0
nas:/a /srv/kubelet/pods/1f/volumes/kubernetes.io~nfs/a nfs4 rw 0 0
systemd-1 /archive autofs rw,direct 0 0
/dev/md0 /raid xfs rw 0 0
/dev/sdb1 /mnt/usb vfat rw 0 0
""")
    assert list(file_systems.read(["/archive", "/raid"], (), str(tmp_path))) == ["/scratch", "/data", "/raid"]


def test_a_module_that_a_waiver_let_go_is_not_missed_after_the_reboot():
    world = World(["module"])
    world.accepted = {"module"}
    world.audit_before_reboot = lambda hosts: dict.fromkeys(hosts, Condition(waived_modules=("lustre",)))
    assert go(world).exit_code == 0


def test_a_gpu_with_fewer_links_is_missed_unless_it_has_partitions_now():
    loaded = policy()
    host = judge(Nvidia().snapshot(), loaded)
    before = gate.condition(host, loaded)
    address, active = next(iter(before.gpu_links.items()))
    assert active == 18

    def after(**fields):
        gpus = [gpu | fields if gpu["address"] == address else gpu for gpu in host.inventory["gpus"]]
        return gate.condition(replace(host, inventory={**host.inventory, "gpus": gpus}), loaded)

    (fault,) = losses.of_gpu_links(before, after(active_links=12))
    assert str(fault) == f"the device {address} shows 12 active links, and had 18"
    assert not list(losses.of_gpu_links(before, after(active_links=0, partitioning="mig")))


def test_links_are_read_without_those_of_pods_and_virtual_machines(tmp_path):
    def add(kind, name, parent, files, links=()):
        folder = tmp_path / "devices" / parent / kind / name
        for file, text in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text + "\n")
        if parent != "virtual":
            (folder / "device").symlink_to(folder.parents[1])
        for lower in links:
            (folder / f"lower_{lower}").symlink_to(tmp_path / "class/net" / lower)
        (tmp_path / "class" / kind).mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / kind / name).symlink_to(folder)

    up = {"operstate": "up", "speed": "10000", "dev_port": "0"}
    add("net", "eth0", "0000:3b:00.0", up | {"speed": "100000"})
    add("net", "eth1", "0000:3b:00.1", up | {"operstate": "down", "speed": "-1"})
    add("net", "eth0v0", "0000:3b:00.2", up)
    (tmp_path / "devices/0000:3b:00.2/physfn").symlink_to("../0000:3b:00.0")
    add("net", "bond0", "virtual", up, ["eth0"])
    add("net", "bond0.7", "virtual", up, ["bond0"])
    add("net", "veth1", "virtual", up)
    add("net", "cni0", "virtual", up, ["veth1"])
    add("infiniband", "mlx5_0", "0000:3b:00.0", {"ports/1/state": "4: ACTIVE", "ports/1/rate": "2.5 Gb/sec (1X SDR)"})
    assert msgspec.convert(links.read(str(tmp_path / "class")), dict[str, Link]) == {
        "bond0": Link(True),
        "bond0.7": Link(True),
        "eth0": Link(True, 100, PORT),
        "eth1": Link(False, None, OTHER_PORT),
        "mlx5_0/1": Link(True, 2.5, "0000:3b:00.0 rdma 1"),
    }


PROPERTIES = ["Id=a.service", "Id=a@1.service", "Id=a.socket", "ActiveState=active", "ActiveState=failed", "", "=", "x"]
PROPERTIES += ["SubState=exited", "UnitFileState=static", "WantedBy=b.target", "TriggeredBy=a.timer", "Accept=yes"]


@given(st.lists(st.sampled_from(PROPERTIES)))
def test_whatever_systemctl_shows_gives_a_survey_that_has_lost_nothing_against_itself(lines):
    survey = msgspec.convert({"units": units.states(units.parse("\n".join(lines)))}, Survey)
    assert not list(losses.between(survey, survey))
