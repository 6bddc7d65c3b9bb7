"""Exports the built root file system, and audits that file against the policy."""

from pathlib import Path

from gpupolicy.testing import assert_image_meets, export_built_image


def test_the_image_meets_the_policy() -> None:
    built = export_built_image(Path(__file__).parent.parent)
    assert_image_meets(built.image, built.policy, waivers=built.waivers)
