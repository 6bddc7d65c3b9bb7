"""What makes a replay fast changes no result: copied records, skipped PCI functions and values that hosts share."""

import dataclasses
import pickle

import pytest

import gpupolicy
from gpupolicy import audit
from gpupolicy.collector import workers
from gpupolicy.model import records
from gpupolicy.model.gpu import Links
from gpupolicy.model.reading import Reason
from gpupolicy.storage import saved_files
from tests.support.helpers import ROOT
from tests.support.nodes import Nvidia
from tools.benchmark import differing_hosts

DEVICES = "/sys/bus/pci/devices"
BRIDGE = {"class": "0x060400\n", "vendor": "0x8086\n"}


@pytest.fixture(scope="module")
def healthy():
    return Nvidia().snapshot()


def with_functions(snapshot, *functions):
    """Return the snapshot with more PCI functions, each given as its files."""
    evidence = {kind: dict(table) for kind, table in snapshot.evidence.items()}
    for number, files in enumerate(functions):
        address = f"0001:00:00.{number}"
        evidence["dir"][DEVICES] = [*evidence["dir"][DEVICES], address]
        for name, record in files.items():
            evidence["file"][f"{DEVICES}/{address}/{name}"] = record
    return dataclasses.replace(snapshot, evidence=evidence)


def test_a_copied_record_is_like_one_from_dataclasses():
    links = Links(18, 0, "a tool")
    copy = records.replace(links, inactive=1)
    assert copy == dataclasses.replace(links, inactive=1) == pickle.loads(pickle.dumps(copy))
    assert hash(copy) == hash(Links(18, 1, "a tool"))
    assert links.inactive == 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        copy.active = 0


def test_a_copy_refuses_a_field_that_the_record_lacks():
    with pytest.raises(TypeError, match="actve"):
        records.replace(Links(18, 0), actve=1)


def test_unrelated_functions_leave_the_bus_scanned(healthy):
    assert audit.read_facts(with_functions(healthy, BRIDGE, BRIDGE)).bus_scanned is True


@pytest.mark.parametrize("name", BRIDGE)
@pytest.mark.parametrize(
    ("record", "reason"),
    [({"error": "denied"}, Reason.DENIED), ("0x06", Reason.MALFORMED), (None, Reason.NOT_COLLECTED)],
)
def test_an_unread_function_is_not_taken_for_its_neighbour(healthy, name, record, reason):
    unread = BRIDGE | {name: record}
    scanned = audit.read_facts(with_functions(healthy, BRIDGE, unread, unread)).bus_scanned
    assert (scanned.reason, scanned.source) == (reason, f"{DEVICES}/0001:00:00.2/{name}")


def test_workers_return_every_item_in_order_with_large_batches():
    assert list(workers.in_parallel(str, range(1001), 2)) == [str(number) for number in range(1001)]


def test_the_hosts_of_the_benchmark_differ_and_keep_their_verdict(tmp_path):
    sample = ROOT / "gpupolicy/demo/fleet/gpu01.json.gz"
    differing_hosts.write(sample.read_bytes(), tmp_path, range(2))
    snapshots = [saved_files.load(str(path)) for path in (sample, *tmp_path.iterdir())]
    one, other = (audit.read_facts(snapshot).gpus for snapshot in snapshots[1:])
    assert [gpu.uuid for gpu in one] != [gpu.uuid for gpu in other]
    assert [gpu.power.draw_w for gpu in one] != [gpu.power.draw_w for gpu in other]
    assert len({host.verdict for host in gpupolicy.evaluate(snapshots).hosts}) == 1
