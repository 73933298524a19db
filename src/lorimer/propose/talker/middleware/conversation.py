"""Carries one conversation across processes. Each is one turn, which ends when a tool needs Lorimer to act."""

import json
from pathlib import Path

import place
from agent import Agent
from model import Turn
from web import Json

SAID = Path(".lorimer-said.json").resolve()
said: dict[str, Json] = {}


def start(agent: Agent) -> None:
    agent.messages[1:] = json.loads(place.read("/evidence/conversation.json") or "[]")
    agent.say(agent.instruction)
    said["kept"] = len(agent.messages) - 2


def before_model(agent: Agent, request: Json) -> None:
    """The oldest turns but the first are left out, once the window is nearly full."""
    messages, room = request["messages"], 2 * (agent.config["context_window"] or 100_000)
    while len(json.dumps(messages)) > room:
        later = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        if len(later) < 2:
            return
        del messages[later[0] : later[1]]


def after_step(agent: Agent, turn: Turn) -> None:
    SAID.write_text(json.dumps({**said, "messages": agent.messages[1 + said["kept"] :]}))


def hand_over(agent: Agent, tool: str, **arguments: Json) -> str:
    if "tool" in said:
        return "Not done: call one of evaluate, submit and checkout at a time."
    said.update(arguments, tool=tool)
    agent.answer = ""
    return "The result is in the next message."
