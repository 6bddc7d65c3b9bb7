"""The survey: what works on this host now. The gate compares one from before the change with one from after it."""

from roles.gpupolicy.module_utils.gpupolicy_node.kernel import modules

from . import file_systems, links, record, units
from .record import Json, Request


def survey(request: Request) -> Json:
    """Return the fields of the controller's Survey. With `is_baseline`, also keep them in the rollback record."""
    saved = record.read_record(record.path_of(request["plan"])) or {}
    all_units = units.read()
    found = {
        "units": units.states(all_units),
        "mounts": file_systems.read(units.mount_points(all_units), saved.get("survey", {}).get("mounts", ())),
        "modules": modules.loaded_add_ons(request["vendors"]),
        "links": links.read(),
    }
    if request["is_baseline"]:
        with record.locked():
            record.save_record(request["plan"], dict(record.load_record(request["plan"]), survey=found))
    return found
