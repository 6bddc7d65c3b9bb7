"""python -m tools.benchmark [PART...] [AUDIT-OPTIONS...]"""

from __future__ import annotations

import sys
from itertools import takewhile

from tools.benchmark import (
    bug_report,
    fleet,
    history,
    image,
    kubernetes_check,
    log,
    node,
    page,
    replay,
    scale,
    slurm_check,
)

PARTS = {
    "node": node.run,
    "fleet": fleet.run,
    "replay": replay.run,
    "scale": scale.run,
    "page": page.run,
    "history": history.run,
    "log": log.run,
    "bug-report": bug_report.run,
    "image": image.run,
    "kubernetes-check": kubernetes_check.run,
    "slurm-check": slurm_check.run,
}

chosen = list(takewhile(PARTS.__contains__, sys.argv[1:]))
met: list[bool] = []
for name in chosen or PARTS:
    print(name, flush=True)
    met += PARTS[name](sys.argv[1 + len(chosen) :])
sys.exit(not all(met))
