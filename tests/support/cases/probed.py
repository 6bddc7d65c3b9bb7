"""What the real probe reads from the node of each case. A node is probed once in a run, for all tests and workers."""

import hashlib
import os
import pickle
from functools import cache

from gpupolicy.collector.request import request_for
from tests.support import helpers
from tests.support.cases import CASES

_loaded_policy = cache(helpers.policy)


class Probed:
    """The snapshots of the cases. They are kept in `folder`, which the workers of one run share."""

    def __init__(self, folder):
        self.folder = folder

    def evidence(self, case):
        """Return the snapshot of the case's node, and the loaded policy."""
        policy = _loaded_policy(case.policy)
        path = self.folder / str(CASES.index(case))
        if not path.exists():
            node = case.base()
            case.change(node)
            _store(node.snapshot(**request_for([policy])), path)
        return pickle.loads(path.read_bytes()), policy

    def before_the_change(self, case):
        """Return the snapshot of the case's healthy node. Cases with the same node and request share it."""
        request = request_for([_loaded_policy(case.policy)])
        first_with_this_node = [other.base for other in CASES].index(case.base)
        path = self.folder / f"{first_with_this_node}-{hashlib.sha256(repr(request).encode()).hexdigest()}"
        if not path.exists():
            _store(case.base().snapshot(**request), path)
        return pickle.loads(path.read_bytes())


def _store(snapshot, path):
    """Write the file under another name first, so that no other worker reads half of it."""
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(pickle.dumps(snapshot))
    unfinished.replace(path)
