"""Working command by command takes many calls, each of which reads all the earlier ones again.

Write programs instead of holding a conversation. Show the model a map of the working folder, and ask for one script
that does the whole task and checks its own result. The model only ever sees its latest script and what that printed,
and rewrites it whole until it works, a few times at most.
"""

import place
from agent import Agent
from model import Turn

TREATS = ("scripter",)
ORDER = 15

MOST_SCRIPTS = 6
MAP = "find . -maxdepth 3 -type f -not -path './.git/*' | LC_ALL=C sort | head -n 60"
ASK = "Do the whole task in one script, which is safe to run twice and ends by printing its result."


def start(agent: Agent) -> None:
    task = agent.messages[agent.task_index]
    task["content"] = f"Files:\n{place.shell(MAP).output.strip() or '(none)'}\n\n{ASK}\n\n{task['content']}"


def after_step(agent: Agent, turn: Turn) -> None:
    if not turn.actions:
        return
    latest = max(index for index, message in enumerate(agent.messages) if message["role"] == "assistant")
    del agent.messages[agent.task_index + 1 : latest]
    result = agent.history[-1][1]
    if agent.step >= MOST_SCRIPTS:
        agent.answer = result.output.strip()
    elif result.exit_code:
        agent.say("That failed. Write the whole script again.")
    else:
        agent.say("If that is the whole task, give your final answer. Otherwise write the whole script again.")
