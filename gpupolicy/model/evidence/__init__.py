"""The names and types of what the probe sends, so that mypy checks each key that the controller reads.

Besides files, links and folders, the probe sends the output of commands and *extracts*. An extract is something that
the probe reduced on the node, because the whole is large or may contain secrets. Each extract has a `Key` in
a module of this package:

    packages = snapshot.extract(evidence.PACKAGES)  # Packages | Unread

These names and shapes are a stored format. Snapshots of earlier releases must still be readable, so a new field must
be optional. A tuple here is a JSON list of that length.

Nothing checks the types at run time. Evidence of another shape makes a parser raise, and the host is then reported
as not assessed.
"""

# ruff: noqa: F403
from gpupolicy.model.evidence.base import *
from gpupolicy.model.evidence.bill import *
from gpupolicy.model.evidence.boot import *
from gpupolicy.model.evidence.containers import *
from gpupolicy.model.evidence.errors import *
from gpupolicy.model.evidence.exposure import *
from gpupolicy.model.evidence.first_boot import *
from gpupolicy.model.evidence.host import *
from gpupolicy.model.evidence.power import *
from gpupolicy.model.evidence.schedulers import *
from gpupolicy.model.evidence.smoke import *
from gpupolicy.model.evidence.vendors import *
