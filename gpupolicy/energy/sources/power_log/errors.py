"""The error for a log that cannot be read, and the messages that several modules give."""

from __future__ import annotations

GIVE_COLUMNS = "give their names with --columns, as in --columns timestamp,index,power.draw"
RECORD_AGAIN = "record it with --query-gpu=timestamp,index,power.draw"
NOT_TEXT = "is not a text file; if it is a workbook or an archive, save it as CSV"
COLUMNS_CHANGE = "if the columns change here, add a header above this line"


class LogError(Exception):
    """A log cannot be read as it is. The message follows its path, and says what the user can do."""


def too_many_cells(cell_count: int, name_count: int) -> LogError:
    """Return the error for rows that are wider than their header."""
    return LogError(
        f"has rows of {cell_count} columns under {name_count} names; "
        "decimal commas need semicolons between columns, and a number such as 1,200 needs quotes"
    )
