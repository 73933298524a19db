"""The last command fails, and the agent finishes as if it had worked.

Before accepting a final answer, look at the last command. If it failed with a message, repeat the message and ask for
a fix, at most twice.
"""

from agent import Agent

TREATS = ("unhandled-error",)
ORDER = 30

objections = 0


def before_finish(agent: Agent, answer: str) -> str | None:
    global objections
    if objections == 2 or not agent.history:
        return None
    _, result = agent.history[-1]
    # With no message, an exit code is often an answer, as with grep and test.
    if not result.exit_code or not result.output.strip():
        return None
    objections += 1
    message = result.output.strip()[-300:]
    return f"Your last command failed:\n{message}\nUnless the task expects that, run a corrected command."
