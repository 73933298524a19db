"""One long output fills the context, and buries what matters.

When a result is longer than a small share of the context window, show its start and its end, save the whole of it to
a file, and say where that is.
"""

import place
from agent import Agent
from model import Action
from place import Result

TREATS = ("context-overflow",)
ORDER = 10

MOST_CHARACTERS = 8000


def after_tool(agent: Agent, action: Action, result: Result) -> None:
    # Dense output takes a token for every character or two.
    most = min(MOST_CHARACTERS, agent.config["context_window"] // 8 or MOST_CHARACTERS)
    if len(result.output) > most:
        path = f"/tmp/agent-output/{len(agent.history) + 1}.txt"
        place.write(path, result.output)
        notice = f"[Clipped. All {len(result.output)} characters are in {path}: search it for what you need.]"
        result.output = f"{result.output[: most // 2]}\n{notice}\n{result.output[-most // 2 :]}"
