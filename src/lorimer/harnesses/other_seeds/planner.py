"""One long conversation loses track of a task that has several parts.

Plan, then execute. Before any command, have the model write a short numbered plan. Then give it one step at a time,
each in a clean conversation that holds only the task, the plan and its own reports on the earlier steps.
"""

import re

from agent import Agent

TREATS = ("planner",)
ORDER = 15

MOST_STEPS = 5
ASK = f"Do not start yet. Write a numbered plan of at most {MOST_STEPS} steps, one short line each, with no commands."
plan: list[str] = []
reports: list[str] = []
task = ""


def start(agent: Agent) -> None:
    global task
    task = agent.messages[agent.task_index]["content"]
    messages = [agent.messages[0], {"role": "user", "content": f"{task}\n\n{ASK}"}]
    request = {"model": agent.config["model"], "messages": messages, "max_tokens": agent.limit("max_tokens", 1 / 32)}
    plan.extend(re.findall(r"^\W*\d+[.)]\s*(\S.*)", agent.ask(request).text, re.MULTILINE)[:MOST_STEPS])
    if plan:
        agent.messages[agent.task_index]["content"] = _next_step()


def before_finish(agent: Agent, answer: str) -> str | None:
    reports.append(answer)
    if len(reports) >= len(plan):
        return None
    del agent.messages[agent.task_index :]
    return _next_step()


def _next_step() -> str:
    listing = "\n".join(f"{number}. {step}" for number, step in enumerate(plan, 1))
    done = "".join(f"\nStep {number} is done: {report}" for number, report in enumerate(reports, 1))
    end = "the task's final answer" if len(reports) + 1 == len(plan) else "what the later steps need to know"
    return f"{task}\n\nThe plan:\n{listing}\n{done}\nNow do step {len(reports) + 1} only, and then reply with {end}."
