"""The first attempt is plainly wrong, and the model copies it or builds on it instead of making a better one.

Save a copy of the files that the instruction names. If within its first few actions the model writes a command that
the shell rejects, or finishes with a named output missing or empty, put those files back, forget the conversation and
begin again. Do so twice at most, and never once real work has been done.
"""

import re
import shlex

import place
from agent import Agent
from model import Turn

TREATS = ("unhandled-error", "missing-output", "wrong-result")
ORDER = 30

MOST_ACTIONS = 2
REJECTED = re.compile(
    r"command not found|syntax error|unexpected EOF|(?:invalid|unrecognized|unknown|illegal) \w+|--help|^usage:"
    r"|No such file or directory|(?:Is|Not) a directory|Permission denied|^(?:sed|[gm]?awk|find):",
    re.IGNORECASE | re.MULTILINE,
)
# Not mktemp: a replay would be told the taped name, while its rebuilt sandbox held another.
SAVED = '"${TMPDIR:-/tmp}/start-over-$(pwd | cksum | cut -d " " -f 1)"'
inputs: list[str] = []
outputs: list[str] = []
restarts = 0


def start(agent: Agent) -> None:
    global restarts
    if place.shell(f"rm -rf {SAVED}; mkdir -m 700 {SAVED}").exit_code:
        restarts = 2  # With nowhere to keep the inputs, it must never start over.
        return
    for path in dict.fromkeys(re.findall(r"[\w./-]*\w\w\.[a-z]\w*", agent.instruction)):
        name = shlex.quote(path)
        if place.shell(f"test -e {name}").exit_code:
            outputs.append(name)
        elif place.shell(f"cp -p -- {name} {SAVED}/{len(inputs)}").exit_code == 0:
            inputs.append(name)


def after_step(agent: Agent, turn: Turn) -> None:
    global restarts
    if restarts == 2 or len(agent.history) > MOST_ACTIONS or not (_rejected(agent) or _unfinished(agent)):
        return
    restarts += 1
    for number, name in enumerate(inputs):
        place.shell(f"cp -p -- {SAVED}/{number} {name}")
    place.shell(f"rm -f -- {' '.join(outputs)}")
    del agent.messages[agent.task_index + 1 :]
    agent.history.clear()
    agent.answer = None


def _rejected(agent: Agent) -> bool:
    return bool(agent.history) and all(r.exit_code and REJECTED.search(r.output) for _, r in agent.history)


def _unfinished(agent: Agent) -> bool:
    test = "-e" if "empty" in agent.instruction else "-s"
    return agent.answer is not None and any(place.shell(f"test {test} {name}").exit_code for name in outputs)
