"""Intel Gaudi. Its devices are counted, and nothing is read from their driver."""

from __future__ import annotations

from gpupolicy.facts.devices import is_driven, without_telemetry
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.model.snapshot import Snapshot

_NOT_COVERED = Unread(Reason.NOT_COVERED, "", "gpupolicy has no way to read this from an Intel device")


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    """Return the devices, with everything marked as not covered that their driver could report."""
    enriched = []
    for gpu in gpus:
        if is_driven(gpu):
            enriched.append(without_telemetry(gpu, _NOT_COVERED))
        else:
            enriched.append(gpu)
    return enriched
