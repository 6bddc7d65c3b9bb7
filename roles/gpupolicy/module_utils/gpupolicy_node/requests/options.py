"""What the roles' requests share."""

from typing import List, NamedTuple

from ..host_state import Host
from ..packages.model import Repository
from ..system import Json

TEXT = {"type": "str", "default": ""}
SWITCH = {"type": "bool", "default": False}
NAMES = {"type": "list", "elements": "str", "default": []}
REPOSITORY = {
    "repository_url": TEXT,
    "repository_key": {**TEXT, "no_log": False},  # the address of a public key is no secret
    "repository_fingerprint": TEXT,
    "repository_suite": TEXT,
}


class Context(NamedTuple):
    """What a request depends on, besides its role's options."""

    host: Host
    vendors: Json  # the roles' gpupolicy_vendor_table
    devices: List[str]  # the PCI ids that the driver must serve. An image has none


def repositories(role: str, options: Json, components: str = "") -> List[Repository]:
    """Return the repository that a role's REPOSITORY options describe, unless its address is empty."""
    if not options["repository_url"]:
        return []
    repository = Repository(
        name=role,
        url=options["repository_url"],
        key=options["repository_key"],
        fingerprint=options["repository_fingerprint"],
        suite=options["repository_suite"],
        components=components,
        role=role,
    )
    return [repository]
