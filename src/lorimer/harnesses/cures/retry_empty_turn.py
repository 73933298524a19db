"""The model spends its whole reply on thinking, and the turn comes back empty.

When a turn has neither text nor an action, send that one request again with thinking off, or as low as the provider
allows. Later turns think as before.
"""

from agent import Agent
from model import Turn
from web import Json, Refused

TREATS = ("empty-turn",)
ORDER = 10


def after_model(agent: Agent, request: Json, turn: Turn) -> Turn | None:
    if turn.actions or turn.text.strip():
        return None
    for lowered in {"reasoning_effort": "none"}, {"reasoning_effort": "low"}, {}:
        try:
            return agent.ask(request | lowered)
        except Refused as error:
            if error.status != 400:
                raise
    return None
