"""What can go wrong, sorted by whose move it is next."""

import difflib
from collections.abc import Iterable


class LorimerError(Exception):
    """An error whose message is meant for the user."""

    exit_code = 1


class InputError(LorimerError):
    """The user's input is wrong. The message names the place, the value and the fix."""

    exit_code = 2


class RunError(LorimerError):
    """The run cannot do its job. What it finished is stored, and it can be resumed."""


class InfrastructureError(RunError):
    """A provider or sandbox failed. This is never a rollout's score."""


class OverBudget(RunError):
    """The budget cannot cover the next step."""


class Stopped(RunError):
    """The run was told to stop, so work under way is abandoned."""


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1, cutoff=0.5)
    return f"Did you mean {close[0]}?" if close else f"The known ones are {', '.join(names)}."
