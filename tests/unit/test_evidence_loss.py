"""A snapshot file that was cut short is refused. Lost records are tested in tests/integration."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpupolicy
from tests.support.nodes import Nvidia


@pytest.fixture(scope="module")
def stored():
    return json.dumps(Nvidia().snapshot().to_json()).encode()


@settings(max_examples=30)
@given(share=st.floats(0, 1, exclude_max=True), compress=st.booleans())
def test_a_cut_snapshot_file_is_refused(stored, tmp_path_factory, share, compress):
    data = gzip.compress(stored) if compress else stored
    path = tmp_path_factory.mktemp("cut") / "node.json"
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(gpupolicy.InputError, match=r"node\.json"):
        gpupolicy.load_snapshot(path)
