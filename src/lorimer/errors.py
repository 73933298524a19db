"""What can go wrong, sorted by whose move it is next."""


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
