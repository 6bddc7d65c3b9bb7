"""Keeps a site's check from mistaking a withheld kernel argument for an absent one.

The probe withholds the values of arguments that may be secrets, unless a policy asks for them.
"""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.model import kernel_args
from gpupolicy.model.facts import Facts
from gpupolicy.model.reading import MissingError, Reason, Unread, known

_SOURCE = "the kernel arguments"
_TOO_OPEN = (
    "some values were withheld, since they may be secrets, and the check does not say which it needs; "
    "ask in the form 'name=value' in kernel.args"
)


def need_arguments(assertion: str, facts: Facts) -> None:
    """Raise MissingError if the expression's answer could depend on something that was withheld."""
    from gpupolicy.policy.argument_checks import questions  # Jinja2 is slow to import

    command_lines = {"kernel": known(facts.kernel.args) or ()}
    entry = known(facts.boot.entry)
    if entry:
        command_lines["entry"] = entry.args
    for question in questions(assertion):
        for owner, arguments in command_lines.items():
            if question.about in (owner, None):
                _need_answer(arguments, question.argument)


def _need_answer(arguments: Sequence[str], argument: str | None) -> None:
    """Raise MissingError if a withheld value could change the answer to one question.

    `argument` is a whole argument, or *text* for a search inside the arguments. It is None if the
    check does not say what it looks for.
    """
    if argument is not None and not argument.startswith("*"):
        if kernel_args.may_hide(arguments, argument):
            raise MissingError(kernel_args.withheld(_SOURCE))
        return
    asked = kernel_args.asked_of(arguments)
    if asked is None or not any(kernel_args.REDACTED in word for word in arguments):
        return
    if argument is None:
        raise MissingError(Unread(Reason.NOT_COLLECTED, _SOURCE, _TOO_OPEN))
    is_seen = any(argument.strip("*") in word for word in arguments)
    if argument not in asked and not is_seen:
        raise MissingError(kernel_args.withheld(_SOURCE))
