"""The model is sampled at its server's default temperature, and one unlikely token spoils a command.

Ask for a temperature near zero while things go well. After a failed command, or when a request is sent again, leave
the default so that the next try can differ. If the provider refuses a temperature, go on without one.
"""

from agent import Agent
from web import Json, Refused

TREATS = ("wrong-result", "unhandled-error", "no-usable-action")
ORDER = 10

refused = False
sent: set[int] = set()


def before_model(agent: Agent, request: Json) -> None:
    key = hash(repr(agent.messages))
    failed = agent.history and agent.history[-1][1].exit_code
    if not (refused or failed or key in sent):
        request.setdefault("temperature", 0.1)
    sent.add(key)


def on_model_error(agent: Agent, error: Refused) -> bool | None:
    global refused
    if refused or "temperature" not in str(error):
        return None
    refused = True
    return True
