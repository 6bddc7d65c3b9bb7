"""Saved output of nvidia-smi, amd-smi and rocm-smi."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError, audit, load_snapshot
from gpupolicy.model.to_json import plain
from tests.support.helpers import judge, policy, worst
from tests.support.nodes import Nvidia

XML = Nvidia().xml()
NEWER_AMD_SMI = {
    "gpu_data": [
        {
            "gpu": function,
            "asic": {"market_name": "AMD Instinct MI300X", "device_id": "0x74a1"},
            "bus": {"bdf": f"0000:0C:00.{function}"},
            "ifwi": {"part_number": "113-M3000100-102"},
            "limit": {"ppt0": {"socket_power_limit": {"value": 750, "unit": "W"}}},
            "vram": {"size": "N/A"},
        }
        for function in range(2)
    ]
}
ROCM_SMI = {
    "card3": {
        "Card Series": "0x1002",
        "PCI Bus": "0000:C1:00.0",
        "Average Graphics Package Power (W)": "N/A (Secondary die)",
    },
    "card1": {
        "Card series": "MI210",
        "GPU ID": "0x740f",
        "PCI Bus": "0000:03:00.0",
        "vram Total Memory (B)": "68702699520",
    },
    "system": {"Driver version": "6.8.0-85-generic"},
}


def saved(folder, data, name="gpu7.txt"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_snapshot(folder / name)


def gpus(snapshot):
    return plain(audit.read_facts(snapshot).gpus)


@pytest.mark.parametrize(
    "data",
    [
        XML,
        XML.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(XML.encode()),
        f"$ nvidia-smi -q -x\n{XML}\nWARNING: infoROM\n",
    ],
    ids=["plain", "powershell", "gzip", "pasted"],
)
def test_nvidia_smi(tmp_path, data):
    snapshot = saved(tmp_path, data)
    first = gpus(snapshot)[0]
    assert snapshot.host == "gpu7"
    assert first["address"] == "0000:13:00.0"
    assert first["pci_id"] == "10de:2330"
    assert first["memory_mib"] == 81559
    assert first["power"]["limit_w"] == 500
    assert first["power"]["draw_w"] == 312.5


@pytest.mark.usefixtures("settled_bulletins")
def test_a_capture_is_judged_on_what_it_says_and_the_rest_is_skipped(tmp_path):
    text = "{gpus: {count: 2}, power: {cap: 400}, kernel: {iommu: off}, rdma: {ports: 8},"
    text += " matrix: [{kernel: 6.*, driver: 580.*}]}"
    host = judge(saved(tmp_path, XML), policy(text))
    statuses = {rule: worst(host, rule).status for rule in {result.rule for result in host.results}}
    assert {rule for rule, status in statuses.items() if status not in ("pass", "skipped")} == {"power.cap"}
    assert {
        statuses[rule] for rule in ("kernel.iommu", "rdma.ports", "matrix.supported", "boot.driver", "pcie.link")
    } == {"skipped"}
    assert {statuses[rule] for rule in ("gpu.count", "gpu.ecc", "gpu.temperature", "driver.lifecycle")} == {"pass"}
    assert (
        worst(judge(saved(tmp_path, XML), policy("matrix: [{kernel: 6.*, driver: 595.*}]")), "matrix.supported").status
        == "fail"
    )


def test_a_capture_of_some_of_the_devices_is_incomplete(tmp_path):
    assert judge(saved(tmp_path, XML.replace("<attached_gpus>2", "<attached_gpus>8")), policy()).verdict == "incomplete"


def test_amd_smi_with_newer_keys_partitions_and_a_warning(tmp_path):
    (gpu,) = gpus(
        saved(tmp_path, f"WARNING: User is missing the following required groups: render.\n{json.dumps(NEWER_AMD_SMI)}")
    )
    assert gpu["address"] == "0000:0c:00.0"
    assert gpu["firmware"] == "113-M3000100-102"
    assert gpu["power"]["limit_w"] == 750
    assert gpu["memory_mib"] is None
    assert gpu["partitioning"]["instances"] == 2


def test_rocm_smi(tmp_path):
    found = [
        (g["address"], g["model"], g["memory_mib"], g["power"]["draw_w"])
        for g in gpus(saved(tmp_path, json.dumps(ROCM_SMI)))
    ]
    assert found == [("0000:03:00.0", "MI210", 65520, None), ("0000:c1:00.0", None, None, None)]


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ("", "is empty"),
        ("NVIDIA-SMI has failed", "holds an error in place of a tool.s output: NVIDIA-SMI has failed"),
        ("Hello", "is not a gpupolicy snapshot, or the output of"),
        (XML[:2000], "is cut short"),
        (
            '<!DOCTYPE a [<!ENTITY e SYSTEM "file:///etc/passwd">]><nvidia_smi_log>&e;</nvidia_smi_log>',
            "undefined entity",
        ),
        ('[{"gpu": 0, "power": {"socket_power": 10}}]', "another amd-smi command"),
        ('{"format": "gpupolicy.snapshot/2"}', "this release reads gpupolicy.snapshot/1"),
        ('{"a":' * 100_000, "nested too deeply"),
        (gzip.compress(bytes(65 << 20), 1), "unpacks to more than"),
        (bytes(range(256)), "not a text file"),
    ],
    ids=lambda value: str(value)[:25] if isinstance(value, str) else "bytes",
)
def test_other_files_are_refused(tmp_path, data, says):
    with pytest.raises(InputError, match=says):
        saved(tmp_path, data)


ODD = st.sampled_from(["", "N/A", "ERR!", "-1", "1e999", "nan", "9" * 400, "0x", "GPU is lost", "\u0663"])


@given(st.dictionaries(st.sampled_from(sorted(Nvidia().tags["0000:13:00.0"])), ODD | st.none(), max_size=8))
def test_odd_xml_values_never_break_a_rule(tmp_path_factory, changes):
    node = Nvidia()
    node.tags[node.gpus[0]] |= {
        path: text for path, text in changes.items() if text is not None or "bus_id" not in path
    }
    loaded = policy(
        "{gpus: {ecc: on, partitioning: off, links: 1, pcie: {width: 16}}, power: {cap: 70%, node_budget: 2 kW}}"
    )
    assert judge(saved(tmp_path_factory.mktemp("odd"), node.xml()), loaded).error is None


@given(
    st.recursive(
        ODD | st.none() | st.integers() | st.floats(),
        lambda inner: st.lists(inner) | st.fixed_dictionaries({"value": inner}),
        max_leaves=3,
    ),
    st.data(),
)
def test_odd_json_values_never_break_a_rule(tmp_path_factory, value, data):
    document = json.loads(json.dumps(data.draw(st.sampled_from([NEWER_AMD_SMI, ROCM_SMI]))))
    device = document["gpu_data"][0] if "gpu_data" in document else document["card1"]
    device[data.draw(st.sampled_from(sorted(device)))] = value
    assert judge(saved(tmp_path_factory.mktemp("odd"), json.dumps(document)), policy("power: {cap: 500}")).error is None
