"""The agent does not know how much time or how many steps it has, and is cut off in the middle of its work.

Tell the model what is left when half of the time or steps is used, and tell it to wrap up when 85% is. Say nothing
before that, since constant reminders distract.
"""

import place
from agent import Agent
from model import Turn

TREATS = ("out-of-time", "out-of-steps")
ORDER = 60

notices = [
    (0.5, "Half of your {} used. Do what matters most first."),
    (0.85, "Nearly all of your {} used. Start nothing new: save the best result that you have, and finish."),
]


def after_step(agent: Agent, turn: Turn) -> None:
    if not notices or agent.answer is not None:
        return
    elapsed, limit = place.clock()
    steps = agent.config["max_steps"]
    # The limit and not the clock's reading goes in the request, which must be the same when it is replayed.
    used, what = max(
        (agent.step / steps, f"{steps} steps are"), (elapsed / limit, f"{limit:g} seconds are") if limit else (0, "")
    )
    due = [notice for notice in notices if used >= notice[0]]
    if due:
        del notices[: len(due)]
        agent.say(due[-1][1].format(what))
