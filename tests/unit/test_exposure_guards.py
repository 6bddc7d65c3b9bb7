"""A user's text cannot steer the probe's request, and the kernel's addresses are read rightly."""

import ipaddress
import re
import struct

from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.probe.exposure import request, sockets

ONE_PLAIN_REQUEST = re.compile(
    r"GET (?:/[!\"$->@-~]+)?/api/status HTTP/1\.0\r\n"
    r"Host: [\w.:-]+\r\n"
    r"(?:[\w-]+: \w+\r\n){2}\r\n"
)


@given(st.text(), st.text())
def test_a_users_prefix_and_host_cannot_change_the_request(prefix, host):
    text = request.http_get("/api/status", prefix, host)
    assert ONE_PLAIN_REQUEST.fullmatch(text)
    assert "/../" not in text


@given(st.ip_addresses())
def test_addresses_of_the_kernels_tables(address):
    text = "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", address.packed))
    expected = getattr(address, "ipv4_mapped", None) or address
    assert ipaddress.ip_address(sockets.ip_address(text)) == expected
