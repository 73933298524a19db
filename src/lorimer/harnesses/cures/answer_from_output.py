"""A command has printed the answer to a question, but the model goes on running commands, or buries it in prose.

For a task that asks a question, watch what follows a command with a short output. If the model then repeats a command,
only echoes, or writes prose where the task wants the answer alone, finish: with the output if that is one value,
or the one line of it that the prose quotes, or else what the model gives when it is asked for the answer alone.
"""

import re

from agent import Agent
from model import Turn
from web import Json

TREATS = ("repeated-action", "out-of-steps", "wrong-result")
ORDER = 60

IDLE = re.compile(r"(?:echo [^$`|>]*|exit(?: \d+)?|true|)")
WANTS_BARE = re.compile(r"\b(?:only|alone|just|nothing else)\b", re.IGNORECASE)


def after_model(agent: Agent, request: Json, turn: Turn) -> None:
    if "?" not in agent.instruction or not agent.history:
        return
    _, result = agent.history[-1]
    output = result.output.strip()
    if result.exit_code != 0 or not 0 < len(output) <= 200 or not _is_lost(agent, turn, output):
        return
    # Many programs print the name of their input beside their result.
    inputs = re.findall(r"[\w/-]+\.\w+", agent.instruction)
    values = [word for word in output.split() if word not in inputs]
    quoted = [line for line in output.splitlines() if re.search(rf"(?<!\w){re.escape(line)}(?!\w)", turn.text)]
    if len(values) == 1 and not re.search("[=:<]", values[0]):
        turn.text = values[0]
    elif len(quoted) == 1 and "\n" in output and not turn.actions:
        turn.text = quoted[0]
    else:
        turn.text = _ask(agent, request, output)
    turn.message = {"role": "assistant", "content": turn.text}
    turn.actions = []


def _is_lost(agent: Agent, turn: Turn, output: str) -> bool:
    if not turn.actions:
        text = turn.text.strip()
        is_value = bool(text) and (text in output or re.fullmatch(r"[\w./@-]*\w", text) is not None)
        return not is_value and WANTS_BARE.search(agent.instruction) is not None
    earlier = [action.arguments for action, _ in agent.history]
    return all(
        action.arguments in earlier
        or (isinstance(action.arguments, dict) and IDLE.fullmatch(str(action.arguments.get("command"))))
        for action in turn.actions
    )


def _ask(agent: Agent, request: Json, output: str) -> str:
    agent.say(f"{agent.instruction}\nRun nothing more. Reply with the answer alone, taken from the output above.")
    turn = agent.ask(request | {"messages": agent.messages})
    return output if turn.actions or not turn.text.strip() else turn.text.strip()
