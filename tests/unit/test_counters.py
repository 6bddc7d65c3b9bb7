"""The error counters that an audit records, from snapshots that the real probe made."""

import json
from dataclasses import replace

import msgspec
import pytest

import gpupolicy
from gpupolicy import demo
from gpupolicy.audit import read_facts
from gpupolicy.facts import counters as host_counters
from gpupolicy.history.rates import rising_counters
from gpupolicy.model.counters import Counters
from gpupolicy.model.errors import InputError
from gpupolicy.model.reading import known
from gpupolicy.model.to_json import compact
from gpupolicy.report import json_format
from gpupolicy.storage import reports
from tests.support.helpers import ROOT, SHARED, TODAY, needs_shared, policy, validator
from tests.support.nodes import others
from tests.support.nodes.gaudi import Gaudi
from tests.support.nodes.nvidia import Nvidia

GPU = "0000:13:00.0"
NIC = "0000:14:00.0"
PORT = "/sys/class/infiniband/mlx5_0/ports/1/counters"
EDAC = "/sys/devices/system/edac/mc"
BOOT_ID = "/proc/sys/kernel/random/boot_id"


def counters_in(snapshot):
    return host_counters.parse(snapshot, read_facts(snapshot))


def counts(snapshot):
    found = {}
    for group in counters_in(snapshot).groups:
        found |= {(group.subject, name): count for name, count in group.counts.items()}
    return found


def rising(*snapshots):
    """Return the counters that rise, if these are daily audits."""
    readings = [(1_798_100_000 + day * 86400, counters_in(snapshot)) for day, snapshot in enumerate(snapshots)]
    return {(found.subject, found.counter) for found in rising_counters("node1", readings)}


def aer(node, address, count):
    node.set(address, {"aer_dev_correctable": f"BadTLP {count}\nTOTAL_ERR_COR {count}"})


def noisy_node():
    node = Nvidia()
    node.put({BOOT_ID: "6f1c1a2e-0000-4000-8000-000000000001"})
    node.put({"/proc/stat": "cpu  5000 0 1000 90000 10 0 10 0 0 0\nintr 1 2\nbtime 1798000000\nprocesses 9"})
    node.tag("ecc_errors/volatile/dram_correctable", "350", 0)
    node.tag("ecc_errors/volatile/sram_correctable", "3", 0)
    node.tag("ecc_errors/aggregate/dram_correctable", "900", 0)
    node.tag("remapped_rows/remapped_row_corr", "4", 0)
    node.tag("pci/replay_counter", "150", 0)
    node.link_errors |= {(0, 3, "CRC Errors"): 20, (0, 17, "CRC Errors"): 5}
    aer(node, "0000:11:00.0", 40)  # the switch above the GPU and the NIC
    aer(node, NIC, 41)
    node.put({f"{PORT}/link_downed": 6, f"{EDAC}/mc0/ce_count": 77})
    return node


NOISY = {
    (GPU, "corrected ECC errors"): 353,
    (GPU, "lifetime corrected ECC errors"): 900,
    (GPU, "memory repairs for corrected errors"): 4,
    (GPU, "PCIe replays"): 150,
    (GPU, "corrected PCIe errors on 0000:11:00.0"): 40,
    (GPU, "NVLink crc errors"): 25,
    (NIC, "link_downed on mlx5_0/1"): 6,
    (NIC, "corrected PCIe errors on 0000:14:00.0"): 41,
    (None, "corrected memory errors on mc0"): 77,
}
ALL_RISING = set(NOISY) - {(GPU, "lifetime corrected ECC errors")}


@pytest.fixture(scope="module")
def noisy():
    return noisy_node().snapshot()


@pytest.fixture(scope="module")
def quiet():
    node = Nvidia()
    node.put({path: text for path, text in noisy_node().files.items() if path in (BOOT_ID, "/proc/stat")})
    return node.snapshot()


def test_every_kind_of_counter_is_recorded(noisy):
    assert counts(noisy) == NOISY
    assert counters_in(noisy).booted_at == 1798000000


def test_every_kind_of_counter_can_rise(quiet, noisy):
    assert rising(quiet, quiet, noisy) == ALL_RISING
    assert rising(noisy, noisy, noisy) == set()


def test_a_later_audit_of_the_same_counts_is_equal(noisy):
    node = noisy_node()
    node.put({"/proc/uptime": "176400.00 1.00", "/proc/stat": "cpu  9 9 9 9 9 9 9 9 9 9\nbtime 1798000000"})
    node.tag("temperature/gpu_temp", "70 C")
    assert counters_in(replace(node.snapshot(), collected_at="2026-12-26T06:00:07Z")) == counters_in(noisy)


def test_zeros_take_little_room_and_read_back(noisy):
    eight_gpus = counters_in(gpupolicy.load_snapshot(demo.FOLDER / "fleet/gpu01.json.gz"))
    assert len(compact(eight_gpus)) < 400
    for counters in (eight_gpus, counters_in(noisy)):
        assert msgspec.convert(json.loads(compact(counters)), Counters) == counters


def test_the_ids_of_groups_stay_as_histories_have_them(noisy):
    assert [group.id for group in counters_in(noisy).groups] == [
        "f6142c31",
        "2a1b0ed9",
        "3d48813b",
        "3f820ea4",
        "e5698505",
    ]


def test_a_failed_tool_gives_no_zero_and_spares_the_other_counters(quiet, noisy):
    node = Nvidia()
    node.put({path: text for path, text in noisy_node().files.items() if path in (BOOT_ID, "/proc/stat")})
    information = f"/proc/driver/nvidia/gpus/{GPU}/information"
    node.put({information: f"{node.files[information]}\nGPU UUID: \t {node.tags[GPU]['uuid']}"})
    node.smi_says("Failed to initialize NVML: Unknown Error", 255)
    failed = node.snapshot()
    from_the_tool = {key for key in NOISY if key[0] == GPU and "PCIe errors" not in key[1]}
    assert rising(failed, failed, noisy) == ALL_RISING - from_the_tool
    assert rising(quiet, failed, noisy) == ALL_RISING


def test_a_part_of_a_sum_is_not_taken_for_the_whole(noisy):
    node = noisy_node()
    node.tag("ecc_errors/volatile/dram_correctable", "Unknown Error", 0)
    node.put({f"{EDAC}/mc0/ce_count": "?", f"{PORT}/link_downed": "N/A (no PMA)"})
    whole = node.nvlink_errors
    node.nvlink_errors = lambda: whole().partition("\t Link 9: ")[0]
    partial = node.snapshot()
    lost = {"corrected ECC errors", "corrected memory errors on mc0", "link_downed on mlx5_0/1", "NVLink crc errors"}
    assert counts(partial) == {key: count for key, count in NOISY.items() if key[1] not in lost}
    assert rising(partial, partial, noisy) == set()


def test_a_link_that_comes_back_brings_no_new_errors(noisy):
    node = noisy_node()
    node.nvlinks[GPU] = 3
    fewer_links = node.snapshot()
    assert rising(fewer_links, fewer_links, noisy) == set()


def test_a_replaced_board_is_not_compared_with_its_predecessor(quiet):
    node = noisy_node()
    node.tag("uuid", "GPU-99999999-1111-2222-3333-444444444444", 0)
    assert rising(quiet, quiet, node.snapshot()) == {key for key in ALL_RISING if key[0] != GPU}


def test_a_reboot_brings_no_rise_of_link_counters(quiet):
    node = noisy_node()
    node.put({BOOT_ID: "6f1c1a2e-0000-4000-8000-000000000002"})
    of_memory = {"corrected ECC errors", "memory repairs for corrected errors", "corrected memory errors on mc0"}
    assert {name for _, name in rising(quiet, quiet, node.snapshot())} == of_memory


def test_nvlink_5_rates_and_impossible_counts_are_left_out():
    node = Nvidia(1)
    node.link_counters = {"Symbol Errors": 1, "Effective BER": "3e-9", "Buffer overrun Errors": 5, "Tx packets": 99}
    node.put({f"{EDAC}/mc0/ce_count": -4})
    aer(node, GPU, 10**400)
    assert counts(node.snapshot()) == {(GPU, "NVLink symbol errors"): 18}


def test_a_gpu_that_retires_pages():
    node = Nvidia(1)
    node.tag("remapped_rows/remapped_row_corr", None)
    node.tag("retired_pages/multiple_single_bit_retirement/retired_count", "2")
    node.tag("ecc_errors/volatile/single_bit/total", "9")
    assert counts(node.snapshot()) == {
        (GPU, "corrected ECC errors"): 9,
        (GPU, "memory repairs for corrected errors"): 2,
    }


def test_amd_counts_each_block_once_and_no_replays_while_it_sleeps():
    node = others.amd()
    files = {"ras/aca_umc": "ue: 0\nce: 3\nde: 0", "ras/gfx_err_count": "ue: 0\nce: 4", "pcie_replay_count": 12}
    node.set(GPU, files | {"ras/xgmi_wafl_err_count": "ue: 0\nce: 8"})
    node.set(node.gpus[1], {"pcie_replay_count": 2**33 - 2, "power/runtime_status": "suspended"})
    node.set(node.gpus[1], {"ras/gfx_err_count": "garbage"})
    assert counts(node.snapshot()) == {
        (GPU, "corrected ECC errors"): 7,
        (GPU, "corrected xGMI errors"): 8,
        (GPU, "PCIe replays"): 12,
    }


@pytest.mark.parametrize("folder", ["stats/hardware", "health_status/ecc_counters"])
def test_neuron_counts_corrected_errors_if_its_driver_does(folder):
    node = others.neuron(counters=folder)
    base = f"{others.NEURON}/neuron0/{folder}"
    node.put({f"{base}/mem_ecc_corrected": 30, f"{base}/sram_ecc_corrected": 1})
    assert [known(gpu.corrected.ecc) for gpu in read_facts(node.snapshot()).gpus] == [None, 31]


def test_gaudi_counts_the_rows_that_it_replaced():
    node = Gaudi(1)
    node.report(replaced_rows="2")
    assert counts(node.snapshot()) == {(GPU, "memory repairs for corrected errors"): 2}


def test_a_snapshot_of_the_first_release_has_the_counters_that_it_read(noisy):
    old = gpupolicy.load_snapshot(ROOT / "tests/data/stored/1-first/gpu05.json.gz")
    assert counters_in(old).all_zero
    assert not {name for _, name in rising(old, old, noisy)} & {"link_downed on mlx5_0/1", "corrected ECC errors"}


@pytest.fixture(scope="module")
def stored(noisy):
    report = gpupolicy.evaluate([noisy], [policy()], as_of=TODAY)
    return "".join(json_format.render(report))


def test_a_stored_report_reads_back_whole(stored, noisy):
    validator("report").validate(json.loads(stored))
    assert reports.from_json(json.loads(stored)).hosts[0].counters == counters_in(noisy)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"PCIe replays": 150', '"PCIe replays": -1'),
        ('"PCIe replays": 150', f'"PCIe replays": {10**400}'),
        ('"PCIe replays": 150', '"PCIe replays": "many"'),
        ('"booted_at": 1798000000', f'"booted_at": {10**400}'),
        ('"all_zero": "', '"all_zero": "f '),
    ],
)
def test_a_report_with_damaged_counters_is_refused(stored, tmp_path, old, new):
    assert old in stored
    (tmp_path / "audit.json").write_text(stored.replace(old, new))
    with pytest.raises(InputError, match=r"is damaged: .*counters"):
        reports.load(str(tmp_path))


@needs_shared
def test_real_output_of_nvidia_smi():
    snapshot = gpupolicy.load_snapshot(SHARED / "corpus/nvidia-smi-xml/580-h100-x8.xml")
    replays = [count for (_, name), count in counts(snapshot).items() if name == "PCIe replays"]
    assert sorted(replays) == [106, 144, 145, 150, 158, 162, 172, 174]
