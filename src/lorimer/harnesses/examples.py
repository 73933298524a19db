"""The cure that turns an agent's own passing rollouts into worked examples."""

import json
import random
import re
from collections import Counter
from collections.abc import Sequence

from lorimer.candidates import File
from lorimer.records import Json, Trace

PATH = "memory/worked_examples.json"
TREATS = frozenset({"no-usable-action", "missing-output", "unhandled-error", "repeated-action", "wrong-result"})
CAUSE = "The model has been told how to work, but has never been shown."
BRIEF = (
    "Show the model a few short and varied rollouts of its own that passed, ahead of the task: the instruction, the "
    "commands that worked with their output, and a brief final answer. Leave out failed commands and explanations."
)

MOST_EXAMPLES = 4
# Examples are paid for in every request.
MOST_CHARACTERS = 6000
_MOST_OUTPUT = 200
_DONE = "Done."
_WORDS = ("oak", "elm", "fern", "moss", "reed", "ivy", "sage", "pine")
_NAME = re.compile(r"\w[\w.-]+\w")


def write(present: File | None, successes: Sequence[Trace]) -> tuple[File, tuple[int, ...]] | None:
    """Add examples to those present, each time the one that shows most that is new for its length."""
    try:
        chosen: list[Json] = json.loads(present.data) if present else []
        known = {word for example in chosen for word in _words(example)}
    except (ValueError, TypeError, KeyError):  # Another edit has made the file its own.
        return None
    offered = {trace.rollout.id: example for trace in successes if (example := _example(trace))}
    sources: list[int] = []
    while offered and len(chosen) < MOST_EXAMPLES:
        # Examples that only report, or only answer, teach the model to end every task in that way.
        endings = Counter(example["answer"] == _DONE for example in chosen)
        source = max(offered, key=lambda id: (-endings[offered[id]["answer"] == _DONE], _worth(offered[id], known)))
        example = offered.pop(source)
        is_new = all(example["instruction"] != other["instruction"] for other in chosen)
        if is_new and len(json.dumps([*chosen, example])) <= MOST_CHARACTERS:
            chosen.append(example)
            sources.append(source)
            known |= _words(example)
    return (File.of(json.dumps(chosen, indent=1) + "\n"), tuple(sources)) if sources else None


def _example(trace: Trace) -> Json:
    steps = _steps(trace)
    answer = trace.rollout.answer.strip()
    printed = re.compile(rf"(?<!\w){re.escape(answer)}(?!\w)")
    found = next((index for index, (_, output) in enumerate(steps) if answer and printed.search(output)), None)
    if found is not None:
        shown = _stand_in(answer)
        steps = [(command, printed.sub(lambda _: shown, output)) for command, output in steps[: found + 1]]
    elif "?" in trace.instruction:  # It would teach the model to answer without looking.
        return None
    else:
        shown = _DONE
        # A model that does not know when to stop ends with commands that have nothing to do with its task.
        while steps and set(_NAME.findall(trace.instruction)).isdisjoint(_NAME.findall(steps[-1][0])):
            steps.pop()
    example = {
        "instruction": trace.instruction,
        "steps": [{"command": command, "output": _shorten(output)} for command, output in steps],
        "answer": shown,
    }
    secrets = [trace.rollout.task, *([answer] if answer and answer != shown else [])]
    text = "\n".join([trace.instruction, *(part for step in steps for part in step)])
    quotes = any(re.search(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", text, re.IGNORECASE) for secret in secrets)
    return example if steps and not quotes else None


def _steps(trace: Trace) -> list[tuple[str, str]]:
    """The model's own commands that succeeded, once each, with their output."""
    said = ""
    steps: dict[str, str] = {}
    for step in trace.tape:
        if step.kind == "model":
            said = json.dumps(step.reply)
        elif step.reply["exit_code"] == 0 and _is_in(step.request["command"], said):
            steps.setdefault(_tidy(step.request["command"]), step.reply["output"])
    return [(command, output) for command, output in steps.items() if command]


def _stand_in(answer: str) -> str:
    """Another value of the same shape, since no edit may hold a task's answer."""
    pick = random.Random(answer)

    def other(part: re.Match[str]) -> str:
        if part[0].isdigit():
            return pick.choice([number for number in map(str, range(11, 100)) if number != part[0]])
        return pick.choice([word for word in _WORDS if word != part[0]])

    return re.sub(r"(?<!\.)\b\w+|\d+", other, answer)


def _is_in(command: str, reply: str) -> bool:
    """Whether the model wrote a command, rather than middleware. A native call's arguments are JSON within JSON."""
    once = json.dumps(command)[1:-1]
    twice = (json.dumps(json.dumps(command, ensure_ascii=ascii)[1:-1])[1:-1] for ascii in (True, False))
    return any(form in reply for form in (once, *twice))


def _tidy(command: str) -> str:
    if "<<" in command:  # The lines of a here-document are data.
        return command
    return "\n".join(line for line in command.splitlines() if line.strip() and not line.lstrip().startswith("#"))


def _shorten(output: str) -> str:
    return output if len(output) <= _MOST_OUTPUT else f"{output[:_MOST_OUTPUT]}\n[...]"


def _words(example: Json) -> set[str]:
    """The programs and operators that an example shows."""
    commands = "\n".join(step["command"] for step in example["steps"])
    programs = re.findall(r"(?:^|[|;&(])\s*([a-z]\w*)", commands, re.MULTILINE)
    return {*programs, *re.findall(r"[<>|]+", commands)}


def _worth(example: Json, known: set[str]) -> float:
    return (min(len(_words(example) - known), 2) + 0.1) / len(json.dumps(example["steps"])) / len(example["steps"])
