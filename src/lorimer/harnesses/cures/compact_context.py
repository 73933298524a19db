"""The conversation outgrows the context window, and the next model call is refused.

When the provider says that the request is too long, keep the system prompt, the task and the latest turns. Replace the
older turns with a list of what was run and how it ended, and retry. Keep less each time that it is still too long.
"""

import json
import re

from agent import Agent
from web import Refused

TREATS = ("context-overflow", "crashed")
ORDER = 10

TOO_LONG = re.compile(r"context[ _](?:length|window|size)|too long|maximum number of tokens", re.IGNORECASE)
task = ""


def on_model_error(agent: Agent, error: Refused) -> bool | None:
    global task
    first = agent.task_index
    # Cutting just before a reply keeps every tool call with its result.
    replies = [i for i, message in enumerate(agent.messages) if i > first and message["role"] == "assistant"]
    if not replies or not TOO_LONG.search(str(error)):
        return None
    task = task or agent.messages[first]["content"]
    cut = replies[(len(replies) + 1) // 2] if len(replies) > 1 else len(agent.messages)
    room = len(json.dumps(agent.messages[first:cut])) // 4
    done = "\n".join(
        f"- {action.tool} {json.dumps(action.arguments)[:160]} gave {result.output[-80:]!r}, exit {result.exit_code}"
        for action, result in agent.history
    )
    summary = f"{task}\n\nEarlier turns were removed to save room. Your actions so far ended with:\n{done[-room:]}"
    agent.messages[first:cut] = [{"role": "user", "content": summary}]
    return True
