"""Put an earlier version of the harness in the working folder."""

from agent import Agent
from middleware.conversation import hand_over

PARAMETERS = {"name": {"type": "string", "description": "Such as seed, or e1+e2."}}


def run(agent: Agent, name: object) -> str:
    return hand_over(agent, "checkout", name=str(name))
