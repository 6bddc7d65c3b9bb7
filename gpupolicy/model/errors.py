"""Mistakes in what the user gave us."""

from __future__ import annotations

from collections.abc import Iterable


class InputError(Exception):
    """Bad input. Each problem is one line that names the file, the line where there is one, and the cause."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems

    def __reduce__(self) -> tuple[type[InputError], tuple[str, ...]]:
        """Keep the problems apart when the error comes back from a worker process."""
        return InputError, self.problems


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return `; did you mean 'count'?` to append to a message, or "" if no choice is close to the word."""
    from difflib import get_close_matches  # only a mistake needs it

    by_lower_case = {choice.lower(): choice for choice in choices}
    word = word.lower()[:100]
    close = get_close_matches(word, by_lower_case, n=1, cutoff=0.6)
    if not close and len(word) > 2:
        close = [choice for choice in by_lower_case if word in choice]
    if not close:
        return ""
    return f"; did you mean '{by_lower_case[close[0]]}'?"
