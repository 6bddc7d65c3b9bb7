import os

import pytest

from tests.support.cases.probed import Probed


@pytest.fixture(scope="session")
def probed(tmp_path_factory):
    folder_of_the_run = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder_of_the_run = folder_of_the_run.parent
    (folder_of_the_run / "probed").mkdir(exist_ok=True)
    return Probed(folder_of_the_run / "probed")
