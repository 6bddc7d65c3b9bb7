"""Loads a site's additions to the knowledge tables. Each has the form of the shipped file of its name."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from gpupolicy.files import read_limited
from gpupolicy.knowledge.site_table_shapes import SHAPES
from gpupolicy.model.errors import InputError
from gpupolicy.model.tables import SiteTable, TableRef
from gpupolicy.yamlschema.checked_file import SIZE_LIMIT, read_checked, yaml_files_in


def load(paths: Sequence[str]) -> list[SiteTable]:
    """Return the tables in these files and folders. Raises InputError with the mistakes of all of them."""
    tables: list[SiteTable] = []
    problems: list[str] = []
    for file in _files(paths):
        try:
            tables.append(_load_file(file))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return tables


def _files(paths: Sequence[str]) -> list[str]:
    """Return the files that the paths stand for, each once."""
    files = []
    for path in paths:
        if not os.path.isdir(path):
            files.append(path)
            continue
        in_folder = yaml_files_in(Path(path))
        if not in_folder:
            raise InputError(f"{path}: the folder has no .yaml or .yml file")
        files += in_folder
    return list(dict.fromkeys(files))


def _load_file(path: str) -> SiteTable:
    name = _table_name(path)
    file = read_checked(path, SHAPES[name])
    return SiteTable(TableRef(name, path, file.sha256, file.value["as_of"]), file.value)


def tables_named_in(path: str) -> list[str]:
    """Return the tables whose names are in a file's name. `site-kernel-errors.yml` names kernel_errors."""
    file_name = Path(path).name.lower().replace("-", "_")
    return [name for name in SHAPES if name in file_name]


def _table_name(path: str) -> str:
    """Return the table that a file adds to."""
    names = tables_named_in(path)
    if len(names) == 1:
        return names[0]
    if not os.path.exists(path):
        read_limited(path, SIZE_LIMIT)  # raises the system's reason, which says more than the name does
    raise InputError(f"{path}: the file name must contain the name of one table: {', '.join(SHAPES)}")
