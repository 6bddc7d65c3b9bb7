"""History from a real Prometheus that holds 90 known days, in a network namespace of its own."""

import json
import subprocess

import pytest

from gpupolicy import InputError
from gpupolicy.energy.sources.prometheus import exporters
from gpupolicy.energy.sources.prometheus.api import Server
from tests.support.helpers import require
from tests.support.servers import inside
from tests.support.servers.servers import CERTIFICATE

START, DAY, STEP = 1_780_272_000, 86400, 300  # 2026-06-01
END = START + 90 * DAY
GAPS = ((10 * DAY, 12 * DAY), (40 * DAY + 3600, 40 * DAY + 7200))
RESET = 60 * DAY
MEASURED = 90 * DAY - 2 * DAY - 3600
HASH = "$2b$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"  # of "secret"
WEB = f"basic_auth_users: {{ana: '{HASH}'}}\ntls_server_config: {{cert_file: c.pem, key_file: k.pem}}"


def samples(name, labels, value, step=STEP, offset=0, during=(0, 90 * DAY)):
    text = ",".join(f'{key}="{item}"' for key, item in labels.items())
    moments = (t for t in range(during[0], during[1] + 1, step) if not any(low < t < high for low, high in GAPS))
    return [(name, f"{name}{{{text}}} {value(t)} {START + t + offset}") for t in moments]


def history():
    """On n1, GPU 0 draws 400 W, changes pod and is reset. GPU 1 draws 100 W as two MIG instances with no counter."""
    first = {
        "Hostname": "n1.example",
        "gpu": 0,
        "UUID": "GPU-a",
        "pci_bus_id": "00000000:19:00.0",
        "modelName": "NVIDIA H100",
        "site": "a",
    }
    second = first | {"gpu": 1, "UUID": "GPU-b", "pci_bus_id": "00000000:3B:00.0"}
    lines = []
    for pod, during in (("a", (0, 30 * DAY)), ("b", (30 * DAY + STEP, 90 * DAY))):
        labels = first | {"pod": pod}
        lines += samples(
            "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION",
            labels,
            lambda t: 400_000 * (t - RESET if t >= RESET else t + 9 * DAY),
            during=during,
        )
        lines += samples("DCGM_FI_DEV_POWER_USAGE", labels, lambda t: 680 if t == 5 * DAY else 380, during=during)
    lines += samples("DCGM_FI_DEV_ENFORCED_POWER_LIMIT", first, lambda t: 700 if t < DAY else 500, 3600)
    for instance, offset in ((1, 0), (2, 7)):
        lines += samples("DCGM_FI_DEV_POWER_USAGE", second | {"GPU_I_ID": instance}, lambda t: 100, offset=offset)
    board = {
        "hostname": "m1",
        "gpu_id": 0,
        "gpu_partition_id": 0,
        "serial_number": "s",
        "card_model": "MI300X",
        "site": 'b\\"',
    }
    lines += samples("amd_gpu_energy_consumed", board, lambda t: 1 + 600_000_000 * t, during=(45 * DAY, 90 * DAY))
    lines += samples("amd_gpu_package_power", board | {"gpu_id": 1, "gpu_partition_id": 1}, lambda t: 0, 3600)
    return "".join(f"{line}\n" for _, line in sorted(lines, key=lambda pair: pair[0])) + "# EOF\n"


RUNS = {
    "whole": "",
    "thinned": "--step 10m",
    "first": "--until 2026-07-16T07:01:02Z",
    "second": "--since 2026-07-16T07:01:02Z",
    "labelled": """--label 'site=b"'""",
    "judged": "-p cap.yaml -i hosts.ini",
    "empty": "--since 2020-01-01 --until 2020-02-01",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "history.txt").write_text(history())
    backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h", "history.txt", "data"]
    subprocess.run([require("promtool"), *backfill], cwd=folder, check=True, capture_output=True)
    files = {
        "empty.yml": "",
        "web.yml": WEB,
        "cap.yaml": "power: {cap: 500 W}",
        "hosts.ini": "[gpu]\nn1 rack=r1\nn2 rack=r1\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    script = f"""
        {CERTIFICATE.replace("/CN=x", "/CN=x -addext subjectAltName=IP:127.0.0.1")}
        prometheus --config.file=empty.yml --web.config.file=web.yml --storage.tsdb.path=data \\
            --storage.tsdb.retention.time=100y --query.max-samples=30000 2>server.log &
        eventually grep -q 'Server is ready' server.log
        window="--since 2026-06-01 --until 2026-08-30"
        energy() {{ gpupolicy energy $window --format json "${{@:2}}" >$1.json 2>$1.err || true; }}
        energy refused --prometheus https://ana:wrong-password@127.0.0.1:9090 --ca-file c.pem
        energy untrusted --prometheus https://ana:secret@127.0.0.1:9090
        energy absent --prometheus 127.0.0.1:9
    """
    script += "".join(
        f"energy {name} --prometheus https://ana:secret@127.0.0.1:9090/ --ca-file c.pem {more}\n"
        for name, more in RUNS.items()
    )
    inside("servers.sh", f"export no_proxy=127.0.0.1\n{script}", folder, ("prometheus", "openssl"))
    return folder


def gpus(report):
    return {(host["host"], gpu["name"]): gpu for host in report["hosts"] for gpu in host["gpus"]}


def test_ninety_days(folder):
    """One test, since the server is loaded once. Its limit on samples is too low for a query over the whole window."""
    assert [(folder / f"{name}.err").read_text() for name in RUNS] == [""] * len(RUNS)
    reports = {name: json.loads((folder / f"{name}.json").read_text()) for name in RUNS}
    counter, sampled, board = (
        gpus(reports["whole"]).pop(key)
        for key in (("n1.example", "0000:19:00.0"), ("n1.example", "0000:3b:00.0"), ("m1", "GPU 0"))
    )
    assert len(gpus(reports["whole"])) == 3
    assert counter["energy_j"] == 400 * (MEASURED - STEP)
    assert counter["method"] == "counter"
    assert counter["peak_w"] == 680
    assert counter["coverage"] == pytest.approx((MEASURED - STEP) / (END - START), abs=1e-6)
    assert [(gap["start"], gap["why"]) for gap in counter["gaps"]] == [
        ("2026-06-11T00:00:00Z", "no readings"),
        ("2026-07-11T01:00:00Z", "no readings"),
        ("2026-07-30T23:55:00Z", "the counter was reset"),
    ]
    assert sampled["energy_j"] == pytest.approx(100 * MEASURED, rel=1e-4)
    assert sampled["method"] == "samples"
    assert board["mean_w"] == 600
    assert board["coverage"] == 0.5
    assert board["gaps"][0]["start"] == "2026-06-01T00:00:00Z"

    total = reports["whole"]["energy_j"]
    assert reports["first"]["energy_j"] + reports["second"]["energy_j"] == pytest.approx(total, rel=1e-9)
    assert reports["thinned"]["energy_j"] == pytest.approx(total, rel=1e-3)
    assert "one in 600 s" in reports["thinned"]["notes"][0]
    assert gpus(reports["thinned"])["n1.example", "0000:19:00.0"]["peak_w"] == 680
    assert list(gpus(reports["labelled"])) == [("m1", "GPU 0")]
    assert reports["empty"]["energy_j"] is None
    assert reports["empty"]["verdict"] == "incomplete"
    assert [(gpu["cap"], gpu["limit_w"]) for gpu in gpus(reports["judged"]).values()] == [
        ("fail", 700),
        ("unknown", None),
    ]
    assert [host["error"] for host in reports["judged"]["hosts"]] == [None, "the history has no reading of it"]

    errors = {name: (folder / f"{name}.err").read_text() for name in ("refused", "untrusted", "absent")}
    assert "HTTP 401" in errors["refused"]
    assert "certificate" in errors["untrusted"]
    assert "refused" in errors["absent"]
    assert not [text for text in (*errors.values(), str(reports)) if "secret" in text or "wrong-password" in text]


@pytest.mark.parametrize(
    ("name", "role", "scale"),
    [
        ("DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL", "energy", 1),
        ("DCGM_FI_DEV_BOARD_POWER_WATTS", "power", 1),
        ("gpu_energy_consumed", "energy", 1e-6),
        ("amd_gpu_power", "power", 1e-6),
        ("amd_gpu_power_usage", "power", 1),
        ("amd_gpu_use_percent", "load", 1),
    ],
)
def test_the_exporters_names_and_units(name, role, scale):
    assert exporters.metric_of(name)[1:] == (role, scale)


@pytest.mark.parametrize("name", ["gpu_power", "gpu_power_cap", "gpu_use_percent"])
def test_amds_smi_exporter_names_the_index_after_the_metric(name):
    assert exporters.device_of({name: "3", "productname": "MI210"}) == "3"


@pytest.mark.parametrize("url", ["https://ana:42/secret@a", "https://ana:?secret@a", "ana:4#secret@a:9090"])
def test_a_password_that_would_end_up_in_the_path_is_refused(url):
    with pytest.raises(InputError, match="%2F") as error:
        Server(url)
    assert "secret" not in str(error.value)


HOURS = 6 * 3600
ODD = {
    "two": "",
    "pod": "",
    "amd": "",
    "cache": "",
    "sliver": "-p cap.yaml",
    "replaced": "-p cap.yaml",
    "reset": "--step 1h",
    "outage": "--step 1h",
    "slow": "--step 2m",
}


def odd_history():
    """Six hours for each of ODD, of devices that draw 400 W."""
    energy, limit = "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "DCGM_FI_DEV_ENFORCED_POWER_LIMIT"
    lines = []

    def gpu(case, during=(0, HOURS), step=30, count=lambda t: t + DAY, without=(), **more):
        labels = {"case": case, "Hostname": "n1", "gpu": 0, "UUID": "GPU-a"} | more
        values = {energy: lambda t: 400_000 * count(t), "DCGM_FI_DEV_POWER_USAGE": lambda t: 400, limit: lambda t: 500}
        for name in (name for name in values if name not in without):
            lines.extend(samples(name, labels, values[name], step, during=during))

    gpu("two")
    gpu("two", Hostname="n1.example")
    gpu("pod", (0, 9000), Hostname="exporter-a")
    gpu("pod", (9030, HOURS), Hostname="exporter-b")
    gpu("cache", step=20, count=lambda t: DAY + t - t % 30, without=["DCGM_FI_DEV_POWER_USAGE"])
    gpu("sliver", (0, 600))
    gpu("sliver", (630, HOURS), without=[limit])
    gpu("replaced", (0, 9000))
    gpu("replaced", (12000, HOURS), UUID="GPU-b")
    gpu("reset", count=lambda t: t if t < 3690 else t - 3690)
    gpu("outage", (0, 3630))
    gpu("outage", (10770, HOURS))
    gpu("slow", step=300)
    for serial in "ab":
        labels = {"case": "amd", "hostname": "m1", "gpu_id": 0, "serial_number": serial}
        lines.extend(samples("gpu_package_power", labels, lambda t: 400, during=(0, HOURS)))
    return "".join(f"{line}\n" for _, line in sorted(lines, key=lambda pair: pair[0])) + "# EOF\n"


def test_repeated_names_missing_limits_and_thinning(tmp_path):
    (tmp_path / "history.txt").write_text(odd_history())
    (tmp_path / "cap.yaml").write_text("power: {cap: 500 W, node_budget: 600 W}")
    backfill = ["tsdb", "create-blocks-from", "openmetrics", "history.txt", "data"]
    subprocess.run([require("promtool"), *backfill], cwd=tmp_path, check=True, capture_output=True)
    script = """
        export no_proxy=127.0.0.1
        touch empty.yml
        prometheus --config.file=empty.yml --storage.tsdb.path=data --storage.tsdb.retention.time=100y 2>server.log &
        eventually grep -q 'Server is ready' server.log
    """
    command = "gpupolicy energy --prometheus 127.0.0.1:9090 --since 2026-06-01 --until 2026-06-01T06:00Z --format json"
    script += "".join(f"{command} --label case={name} {more} >{name}.json || true\n" for name, more in ODD.items())
    inside("servers.sh", script, tmp_path, ("prometheus",))
    reports = {name: json.loads((tmp_path / f"{name}.json").read_text()) for name in ODD}
    hours = {"amd": 12, "replaced": 6 - 3000 / 3600, "reset": 5, "outage": 4}
    assert {name: report["energy_j"] / 400 / 3600 for name, report in reports.items()} == pytest.approx(
        dict.fromkeys(ODD, 6) | hours
    )
    assert [reports[name]["coverage"] for name in ("reset", "outage", "slow")] == [0.833333, 0.666667, 1]
    assert [reports[name]["provisioned_w"] for name in ("two", "pod", "replaced")] == [500] * 3
    assert [(gpu["peak_w"], gpu["at_cap_s"]) for gpu in gpus(reports["cache"]).values()] == [(None, None)]
    assert [gpu["cap"] for gpu in gpus(reports["sliver"]).values()] == ["unknown"]
    assert [reports[name]["hosts"][0]["budget"]["status"] for name in ("sliver", "replaced")] == ["unknown"] * 2
