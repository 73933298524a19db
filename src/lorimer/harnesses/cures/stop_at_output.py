"""The model does not notice that it has finished, and goes on until it spoils its result or runs out.

At the start, note which files the instruction names that do not exist yet. Once all of them exist with content, and a
turn's commands have succeeded without printing anything, finish. This suits short tasks, and not those whose output
is drafted and then improved.
"""

import re
import shlex

import place
from agent import Agent
from model import Turn

TREATS = ("repeated-action", "out-of-steps", "context-overflow", "out-of-time")

outputs: list[str] = []


def start(agent: Agent) -> None:
    named = dict.fromkeys(re.findall(r"[\w./-]*\w\w\.[a-z]\w*", agent.instruction))
    outputs.extend(path for path in named if place.shell(f"test -e {shlex.quote(path)}").exit_code)


def after_step(agent: Agent, turn: Turn) -> None:
    if not outputs or not turn.actions:
        return
    quiet = all(result.exit_code == 0 and not result.output for _, result in agent.history[-len(turn.actions) :])
    if quiet and place.shell(" && ".join(f"test -s {shlex.quote(path)}" for path in outputs)).exit_code == 0:
        agent.answer = f"I wrote {', '.join(outputs)}."
