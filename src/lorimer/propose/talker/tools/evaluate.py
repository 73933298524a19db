"""Run the harness in the working folder once on each of some tasks. With none named, it runs the next few."""

from agent import Agent
from middleware.conversation import hand_over

PARAMETERS = {"tasks": {"type": "array", "items": {"type": "string"}, "default": []}}


def run(agent: Agent, tasks: object = ()) -> str:
    return hand_over(agent, "evaluate", tasks=[str(task) for task in tasks] if isinstance(tasks, list) else [])
