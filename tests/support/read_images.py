"""python -m tests.support.read_images POLICY TOP FOLDER IMAGE...

Prints the results and the tree of each image, which it reads as an ordinary user.
"""

import json
import os
import sys

from tests.support.helpers import invoke
from tests.support.image_formats import tree_of

NOBODY = 65534


def read(path, policy, top):
    """Return the results of an image's audit, and its tree below `top`."""
    audit = invoke("audit", "-p", policy, "--image", path, "--format", "json", "--as-of", "2026-12-25")
    assert audit.returncode in (0, 1, 3), audit.stderr
    host = json.loads(audit.stdout)["hosts"][0]
    return {"results": host["results"], "inventory": host["inventory"], "tree": tree_of(path, top)}


if __name__ == "__main__":
    policy, top, reference, *paths = sys.argv[1:]
    # The folder has files that only root can read. Reading it also imports the code, which may be root's too.
    found = {reference: read(reference, policy, top)}
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    for path in paths:
        found[path] = read(path, policy, top)
    json.dump(found, sys.stdout)
