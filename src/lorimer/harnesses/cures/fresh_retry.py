"""After writing a command that cannot work, the model copies it or explains it instead of writing a better one.

When the shell rejects every command of a turn as miswritten (bad syntax, an unknown program or option, a wrong
operand), take that turn out of the conversation and ask again, a few times at most. Then let the error stand.
"""

import re

from agent import Agent
from model import Turn

TREATS = ("unhandled-error", "repeated-action")
ORDER = 30

MISWRITTEN = re.compile(
    r"command not found|syntax error|unexpected EOF|(?:invalid|unrecognized|unknown|illegal) \w+|--help|^usage:"
    r"|(?:missing|extra) \w* ?(?:operand|argument)|No such file or directory|(?:Is|Not) a directory|^(?:sed|g?awk|find):",
    re.IGNORECASE | re.MULTILINE,
)
retries = 0


def after_step(agent: Agent, turn: Turn) -> None:
    global retries
    if retries == 3 or not turn.actions:
        return
    results = [result for _, result in agent.history[-len(turn.actions) :]]
    if all(result.exit_code and len(result.output) < 500 and MISWRITTEN.search(result.output) for result in results):
        retries += 1
        while agent.messages.pop()["role"] != "assistant":
            pass
