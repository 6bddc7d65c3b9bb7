"""The probe reads the files that a vendor's table entry lists, with no code for that vendor."""

from gpupolicy.probe.pci import DEVICES
from tests.support.declared_vendor import FIRST, SECOND, acme_node, evidence_of

FOLDER = f"{DEVICES}/{FIRST}"


def files_below(evidence, folder):
    """Return the recorded files below a folder, by their path from there."""
    files = evidence["file"]
    return {path.removeprefix(folder): files[path] for path in files if path.startswith(folder)}


def test_a_listed_file_is_read_for_each_device(tmp_path):
    node = acme_node()
    node.set(FIRST, {"firmware": "1.0"})
    node.set(SECOND, {"firmware": "2.0"})
    evidence = evidence_of(node, tmp_path, files=["firmware"])
    assert evidence["file"][f"{DEVICES}/{FIRST}/firmware"] == "1.0\n"
    assert evidence["file"][f"{DEVICES}/{SECOND}/firmware"] == "2.0\n"


def test_a_listed_file_that_is_missing_is_recorded_as_absent(tmp_path):
    evidence = evidence_of(acme_node(), tmp_path, files=["firmware"])
    assert evidence["file"][f"{FOLDER}/firmware"] == {"error": "absent"}


def test_patterns_choose_folders_and_files(tmp_path):
    node = acme_node()
    node.set(FIRST, {"accel/accel0/status": "ok", "accel/accel0/cpu_ver": "7", "accel/accel0/reset": "0"})
    node.set(FIRST, {"accel/accel_control0/status": "other"})
    evidence = evidence_of(node, tmp_path, files=["accel/accel[0-9]/status", "accel/accel[0-9]/*_ver"])
    assert files_below(evidence, f"{FOLDER}/accel/") == {"accel0/status": "ok\n", "accel0/cpu_ver": "7\n"}
    assert evidence["dir"][f"{FOLDER}/accel"] == ["accel0"]
    assert evidence["dir"][f"{FOLDER}/accel/accel0"] == ["cpu_ver"]


def test_two_patterns_in_one_folder_are_both_in_its_listing(tmp_path):
    node = acme_node()
    node.set(FIRST, {"info/cpu_ver": "7", "info/ecc_count": "0", "info/reset": "0"})
    evidence = evidence_of(node, tmp_path, files=["info/*_ver", "info/*_count"])
    assert evidence["dir"][f"{FOLDER}/info"] == ["cpu_ver", "ecc_count"]


def test_a_missing_folder_of_a_pattern_is_recorded_as_absent(tmp_path):
    evidence = evidence_of(acme_node(), tmp_path, files=["accel/accel*/status"])
    assert evidence["dir"][f"{FOLDER}/accel"] == {"error": "absent"}


def test_only_the_listed_hwmon_files_are_read(tmp_path):
    node = acme_node()
    node.set(FIRST, {"hwmon/hwmon3/power1_input": 5, "hwmon/hwmon3/temp1_input": 40, "hwmon/hwmon3/in0_input": 12})
    evidence = evidence_of(node, tmp_path, hwmon=["power1_*", "temp*_input"])
    assert files_below(evidence, f"{FOLDER}/hwmon/") == {"hwmon3/power1_input": "5\n", "hwmon3/temp1_input": "40\n"}


def test_hwmon_is_left_alone_if_the_entry_lists_none(tmp_path):
    node = acme_node()
    node.set(FIRST, {"hwmon/hwmon3/power1_input": 5})
    evidence = evidence_of(node, tmp_path, files=["firmware"])
    assert files_below(evidence, f"{FOLDER}/hwmon/") == {}


def test_a_device_with_another_driver_is_not_read(tmp_path):
    node = acme_node()
    node.bind(FIRST, "vfio-pci")
    evidence = evidence_of(node, tmp_path, files=["firmware"])
    assert f"{DEVICES}/{FIRST}/firmware" not in evidence["file"]
    assert f"{DEVICES}/{SECOND}/firmware" in evidence["file"]
