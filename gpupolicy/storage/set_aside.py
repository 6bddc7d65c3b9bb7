"""Keeps an earlier report small while an audit runs.

The audit forks its workers, and each of them would start with a copy of a report that is loaded.
"""

from __future__ import annotations

import gzip
import io
import multiprocessing
import pickle
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from gpupolicy.model.errors import InputError
from gpupolicy.model.report import Report
from gpupolicy.storage import reports


class SetAside:
    """A stored report that was read and checked, and is kept compressed. Its file may change or be a pipe."""

    def __init__(self, path: str) -> None:
        """Read the report, or raise InputError. Another process does it, because Python keeps memory that it used."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as reader:
            try:
                self._compressed = reader.submit(_compressed_report, path).result()
            except BrokenExecutor:
                raise InputError(f"{path}: the process that read it was killed, perhaps for lack of memory") from None

    def report(self) -> Report:
        """Return the report."""
        with gzip.open(io.BytesIO(self._compressed)) as file:
            report: Report = pickle.load(file)
        return report


def _compressed_report(path: str) -> bytes:
    report = reports.load(path)
    compressed = io.BytesIO()
    with gzip.open(compressed, "wb", compresslevel=1) as file:
        pickle.dump(report, file)
    return compressed.getvalue()
