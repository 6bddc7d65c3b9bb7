"""The parts of the Prometheus client that need no server."""

import pytest

from gpupolicy import InputError
from gpupolicy.energy.sources.prometheus import exporters, series
from gpupolicy.energy.sources.prometheus.api import Server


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
    metric = exporters.metric_of(name)
    assert metric.role == role
    assert metric.scale == scale


@pytest.mark.parametrize("name", ["gpu_power", "gpu_power_cap", "gpu_use_percent"])
def test_amds_smi_exporter_names_the_index_after_the_metric(name):
    assert exporters.device_of({name: "3", "productname": "MI210"}) == "3"


@pytest.mark.parametrize("url", ["https://ana:42/secret@a", "https://ana:?secret@a", "ana:4#secret@a:9090"])
def test_a_password_that_would_end_up_in_the_path_is_refused(url):
    with pytest.raises(InputError, match="%2F") as error:
        Server(url)
    assert "secret" not in str(error.value)


def points(start, end, value):
    return [(moment, value) for moment in range(start, end + 1, 30)]


def test_a_second_scraper_adds_no_points():
    assert series.join([points(0, 300, 1), points(7, 277, 2)]) == points(0, 300, 1)


def test_the_series_of_a_new_pod_continues_the_old_one():
    assert series.join([points(157, 307, 2), points(0, 150, 1)]) == points(0, 150, 1) + points(157, 307, 2)


def test_a_step_with_too_few_samples_is_found():
    counts = points(0, 120, 100) + points(150, 150, 40) + points(180, 300, 100)
    assert series.steps_lacking_samples(counts, counts) == {150}


def test_a_step_in_which_the_series_changes_lacks_no_samples():
    fullest = points(0, 120, 100) + points(150, 150, 60) + points(180, 300, 100)
    assert series.steps_lacking_samples(points(0, 300, 100), fullest) == set()
