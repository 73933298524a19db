"""The model guesses at files that it has not seen, or spends its first turns on finding its bearings.

Before the first model call, list the working folder, and read the first lines of the files that the instruction names.
Put that in front of the task. Leave out dates, and all else that changes from one rollout to the next.
"""

import re
import shlex

import place
from agent import Agent

TREATS = ("unhandled-error", "out-of-steps", "wrong-result")
ORDER = 10

LOOK = """echo "The working folder holds:" $(LC_ALL=C ls -Ap | head -n 40)
for path in {paths}; do
  if [ -f "$path" ] && grep -Iq . -- "$path"; then echo "$path starts with:"; head -n 3 -- "$path" | cut -c -160; fi
done"""


def start(agent: Agent) -> None:
    named = list(dict.fromkeys(re.findall(r"[\w./-]+\.\w+", agent.instruction)))[:5]
    seen = place.shell(LOOK.format(paths=shlex.join(named))).output.strip()
    task = agent.messages[agent.task_index]
    task["content"] = f"{seen}\n\n{task['content']}"
