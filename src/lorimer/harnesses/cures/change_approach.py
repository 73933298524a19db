"""The model keeps to one method although it fails again and again.

After three failed commands in a row, tell the model to drop the method, name the assumption that may be wrong and try
a different way.
"""

from agent import Agent
from model import Action
from place import Result

TREATS = ("repeated-action", "unhandled-error", "out-of-steps")

failures = 0


def after_tool(agent: Agent, action: Action, result: Result) -> None:
    global failures
    failures = failures + 1 if result.exit_code else 0
    if failures == 3:
        failures = 0
        result.output += (
            "\nThat is three failures in a row. Do not adjust this method again. "
            "Say which assumption may be wrong, and try a different program or approach."
        )
