"""The agent checks its work with the same assumptions that it made the work with.

Before accepting a final answer, have a separate agent, which sees only the instruction and the answer, try to refute
the result without changing it. If it does, pass its evidence on and send the model back to work, at most twice. Waive
this when less than a quarter of the time is left.
"""

import place
from agent import Agent

TREATS = ("wrong-result",)
ORDER = 80

ROLE = """Another agent claims to have finished a task on this machine. Try to prove it wrong, by running commands \
that test each requirement. Change nothing. End with a reply that has no command, and that starts with REFUTED and \
gives your evidence, or else is the word CONFIRMED."""
rounds = 0


def before_finish(agent: Agent, answer: str) -> str | None:
    global rounds
    elapsed, limit = place.clock()
    if rounds == 2 or (limit and elapsed > 0.75 * limit):
        return None
    rounds += 1
    report = agent.delegate(ROLE, f"The task:\n{agent.instruction}\n\nThe agent's answer:\n{answer}")
    _, refuted, evidence = report.partition("REFUTED")
    return f"A verifier found a fault. Fix it, if it is real:\n{evidence.lstrip(':*. ')}" if refuted else None
