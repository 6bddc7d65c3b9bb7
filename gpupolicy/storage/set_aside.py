"""Keeps an earlier report small while an audit runs.

The audit forks its workers, and each of them would start with a copy of a report that is loaded.
"""

from __future__ import annotations

import gzip
import io
import multiprocessing
import pickle
import signal
from multiprocessing.connection import Connection

from gpupolicy.model.errors import InputError
from gpupolicy.model.report import Report
from gpupolicy.storage import reports


class SetAside:
    """A stored report that was read and checked, and is kept compressed. Its file may change or be a pipe."""

    def __init__(self, path: str) -> None:
        """Read the report, or raise InputError. Another process does it, because Python keeps memory that it used."""
        receiver, sender = multiprocessing.Pipe(duplex=False)
        reader = multiprocessing.get_context("fork").Process(target=_read_and_send, args=(path, receiver, sender))
        reader.start()
        sender.close()
        try:
            outcome = receiver.recv()
        except EOFError:
            raise InputError(f"{path}: the process that read it ended early, perhaps for lack of memory") from None
        finally:
            reader.kill()
            receiver.close()
        reader.join()
        if isinstance(outcome, InputError):
            raise outcome
        self._compressed: bytes = outcome

    def report(self) -> Report:
        """Return the report."""
        with gzip.open(io.BytesIO(self._compressed)) as file:
            report: Report = pickle.load(file)
        return report


def _read_and_send(path: str, receiver: Connection, sender: Connection) -> None:
    """Send the compressed report, or why it cannot be read."""
    receiver.close()  # or the sending would wait for ever, if the parent was killed
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and ends this process
    try:
        report = reports.load(path)
    except InputError as error:
        sender.send(error)
        return
    compressed = io.BytesIO()
    with gzip.open(compressed, "wb", compresslevel=1) as file:
        pickle.dump(report, file)
    sender.send(compressed.getvalue())
