"""Score the harness in the working folder on the validation tasks, and list all submissions."""

from agent import Agent
from middleware.conversation import hand_over

PARAMETERS = {"change": {"type": "string", "description": "What you changed, in one sentence.", "default": ""}}


def run(agent: Agent, change: object = "") -> str:
    return hand_over(agent, "submit", change=str(change))
