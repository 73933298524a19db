"""The work is nearly right, but misses a detail that the instruction states.

The first time that the model gives a final answer, show it the instruction again with a short checklist: every
requirement, exact names, exact format, nothing left behind. Accept its next final answer.
"""

from agent import Agent

TREATS = ("wrong-result", "missing-output")
ORDER = 70

CHECKLIST = """Read the task once more:
{instruction}

- Is every requirement met, the last one too?
- Are names and paths exactly as given?
- Are the format, units and order as asked, with nothing extra?
- Did you leave alone what you were not asked to change?
Put right whatever is not so. Then give your final answer again, in full."""
asked = False


def before_finish(agent: Agent, answer: str) -> str | None:
    global asked
    if asked:
        return None
    asked = True
    return CHECKLIST.format(instruction=agent.instruction)
