"""The model explains how the task could be done, or claims that it is done, instead of doing it.

At first, and after a first command that failed, leave the model no choice but to act. With native tool calls, require
one. Otherwise begin the model's reply for it with the opening of a code block, and stop the reply where the block
closes. If the provider refuses this, go on without it.
"""

import model
from agent import Agent
from model import Action, Turn
from web import Json, Refused

TREATS = ("no-usable-action", "missing-output", "context-overflow")
ORDER = 20

# Without these words, a small model puts its guess at the answer in the block.
LEAD_IN = "I will run this shell command:\n"
OPENING = "```bash\n"
MOST_FAILURES = 2
refused = False


def before_model(agent: Agent, request: Json) -> None:
    if not _applies(agent):
        return
    if agent.native:
        request["tool_choice"] = "required"
    else:
        request["messages"].append({"role": "assistant", "content": LEAD_IN + OPENING})
        request["stop"] = ["\n```"]


def on_model_error(agent: Agent, error: Refused) -> bool | None:
    global refused
    if error.status != 400 or not _applies(agent):
        return None
    refused = True
    return True


def after_model(agent: Agent, request: Json, turn: Turn) -> None:
    if agent.native or not _applies(agent):
        return
    # Some servers repeat the opening, and some send only what follows it.
    command = turn.text.rpartition(OPENING)[2].partition("```")[0].strip()
    if command and not turn.cut_off:
        turn.text = turn.message["content"] = model.fenced(command)
        turn.actions = [Action("shell", {"command": command})]


def _applies(agent: Agent) -> bool:
    results = [result for _, result in agent.history]
    return not refused and len(results) < MOST_FAILURES and all(result.exit_code for result in results)
