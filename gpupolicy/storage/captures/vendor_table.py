"""The table of vendors in the probe's form, so that a saved file is filtered as the probe filters a node."""

from __future__ import annotations

from gpupolicy.knowledge import vendors
from gpupolicy.probe.vendor_table import VendorTable

VENDOR_TABLE = VendorTable(vendors.for_the_probe())
