"""The model repeats an action that gives the same result each time.

When an action gives the same result as it did before, say so in that result. After three such actions in a row, finish
rather than spend the rest of the steps.
"""

from agent import Agent
from model import Action, Turn
from place import Result

TREATS = ("repeated-action", "out-of-steps", "context-overflow")

seen: set[str] = set()
repeats = 0


def after_tool(agent: Agent, action: Action, result: Result) -> None:
    global repeats
    key = repr((action.tool, action.arguments, result.output, result.exit_code))
    repeats = repeats + 1 if key in seen else 0
    seen.add(key)
    if repeats:
        result.output += "\nYou have run this before, with the same result. Do something else, or give your answer."


def after_step(agent: Agent, turn: Turn) -> None:
    if repeats >= 3 and turn.actions:
        agent.answer = turn.text
