"""The ids that NIST's OSCAL catalog of SP 800-53 revision 5 gives to controls and to their statements."""

from __future__ import annotations

import re

_FAMILIES = (
    *("AC", "AT", "AU", "CA", "CM", "CP", "IA", "IR", "MA", "MP"),
    *("PE", "PL", "PM", "PS", "PT", "RA", "SA", "SC", "SI", "SR"),
)
_NAME = re.compile(r"([A-Z]{2})-(\d{1,2})(?:\((\d{1,2})\))?")


def control_id(name: str) -> str | None:
    """Return "si-7.1" for "SI-7(1)" or "SI-07(01)". Return None for a name that no control of NIST can have."""
    found = _NAME.fullmatch(name)
    if not found:
        return None
    family, number, enhancement = found.groups()
    if family not in _FAMILIES or int(number) == 0:
        return None
    base = f"{family.lower()}-{int(number)}"
    if enhancement is None or int(enhancement) == 0:
        return base
    return f"{base}.{int(enhancement)}"


def statement_id(control: str) -> str:
    """Return the id of a control's statement: "si-7.1_smt" for "si-7.1"."""
    return f"{control}_smt"
