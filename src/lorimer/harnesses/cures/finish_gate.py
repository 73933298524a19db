"""The agent finishes although a file that the task asks for does not exist.

Before accepting a final answer, take the paths that the instruction names as destinations and check that they exist.
If one does not, say which and send the model back to work, at most twice.
"""

import re
import shlex

import place
from agent import Agent

TREATS = ("missing-output", "no-usable-action")
ORDER = 20

DESTINATION = re.compile(
    r"\b(?:to|into|in|as|at|named|called|create|write|produce)\s+(?:(?:an?|the|new|file)\s+)*"
    r"[`'\"]?([\w./-]*\w\w\.[a-z]\w*|/[\w/-]+)",
    re.IGNORECASE,
)
objections = 0


def before_finish(agent: Agent, answer: str) -> str | None:
    global objections
    if objections == 2:
        return None
    removals = " ".join(
        re.findall(r"\b(?:rm|unlink) .*", "\n".join(str(action.arguments) for action, _ in agent.history))
    )
    for path in DESTINATION.findall(agent.instruction):
        if path not in removals and place.shell(f"ls -d -- {shlex.quote(path)}").exit_code:
            objections += 1
            return f"{path} does not exist. If the task asks for it, run a command that makes it.\n{agent.instruction}"
    return None
