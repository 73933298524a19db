"""The cure that turns an agent's own passing rollouts into worked examples."""

import json
import re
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

MOST_EXAMPLES = 6
# Examples are paid for in every request.
MOST_CHARACTERS = 6000
_MOST_OUTPUT = 200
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
        source = max(offered, key=lambda id: _worth(offered[id], known))
        example = offered.pop(source)
        is_new = all(example["instruction"] != other["instruction"] for other in chosen)
        if is_new and len(json.dumps([*chosen, example])) <= MOST_CHARACTERS:
            chosen.append(example)
            sources.append(source)
            known |= _words(example)
    return (File.of(json.dumps(chosen, indent=1) + "\n"), tuple(sources)) if sources else None


def _example(trace: Trace) -> Json:
    said = ""
    steps: dict[str, str] = {}
    for step in trace.tape:
        if step.kind == "model":
            said = json.dumps(step.reply)
        elif step.reply["exit_code"] == 0 and _is_in(step.request["command"], said):
            steps.setdefault(_tidy(step.request["command"]), _shorten(step.reply["output"]))
    steps.pop("", None)
    # A model that does not know when to stop ends with commands that have nothing to do with its task.
    mentioned = set(_NAME.findall(trace.instruction))
    while steps and mentioned.isdisjoint(_NAME.findall(next(reversed(steps)))):
        steps.popitem()
    example = {
        "instruction": trace.instruction,
        "steps": [{"command": command, "output": output} for command, output in steps.items()],
        # The rollout's own answer may be the task's answer, which no edit may quote.
        "answer": "Done.",
    }
    names_task = re.search(rf"(?<![\w-]){re.escape(trace.rollout.task)}(?![\w-])", json.dumps(example), re.IGNORECASE)
    return example if steps and not names_task else None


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
    return {*re.findall(r"(?:^|[|;&(])\s*([a-z]\w*)", commands, re.MULTILINE), *re.findall(r"[<>|]+", commands)}


def _worth(example: Json, known: set[str]) -> float:
    return (min(len(_words(example) - known), 2) + 0.1) / len(json.dumps(example["steps"])) / len(example["steps"])
