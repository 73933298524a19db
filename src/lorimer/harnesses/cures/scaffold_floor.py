"""The agent leaves the required outputs until last, and has nothing to show when it runs out or goes astray.

Add to the task that the agent is to write a minimal valid version of every required output first, and then improve it
in place.
"""

from agent import Agent

TREATS = ("out-of-time", "out-of-steps", "missing-output")


def start(agent: Agent) -> None:
    agent.say(
        "First write a minimal valid version of every output that the task requires. "
        "Then improve them in place, so that a usable result exists at every moment."
    )
