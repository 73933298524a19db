"""The agent finishes as soon as it has made a change, without seeing whether the change works.

The first time that the model gives a final answer, ask it to test its result with a command and to repair what is
wrong. Accept its next final answer.
"""

from agent import Agent

TREATS = ("wrong-result", "unhandled-error")
ORDER = 60

asked = False


def before_finish(agent: Agent, answer: str) -> str | None:
    global asked
    if asked:
        return None
    asked = True
    return (
        "Before you finish, run a command that shows whether your result is right, such as running the tests or "
        "reading the output. Repair anything that is wrong. Then give your final answer again."
    )
