"""The waivers file that the design gives as its example."""

import gpupolicy
from tests.support.helpers import SHARED, needs_shared


@needs_shared
def test_the_example():
    (waiver,) = gpupolicy.load_waivers(SHARED / "examples/waivers.yaml")
    assert waiver.subject == "0000:3b:00.0"
    assert waiver.expires == "2027-01-31"
    assert waiver.line == 2
