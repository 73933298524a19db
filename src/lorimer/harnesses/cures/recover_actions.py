"""The model asks for a command in a form that the harness does not read, so nothing runs.

When a reply has no usable action, look for one in what it wrote: a code block that is unclosed or wrongly labelled, a
tool call written as JSON text, or a bare command line. Run that as if it had been well formed. Accept the looser forms
only before anything has run, since a final answer may well quote a command.
"""

import json
import re
import shlex

import place
from agent import Agent
from model import Action, Turn
from web import Json

TREATS = ("no-usable-action",)
ORDER = 30

LABELLED = re.compile(r"```[ \t]*(?:bash|sh|shell)\b(.+?)(```|\Z)", re.DOTALL | re.IGNORECASE)
UNLABELLED = re.compile(r"```[ \t]*(?:(?:console|zsh|text|plaintext)?[ \t]*\n|(?=\w+ ))(.+?)```", re.DOTALL)
WRITTEN_CALL = re.compile(r'"(?:command|cmd)"\s*:\s*("(?:[^"\\]|\\.)*")', re.DOTALL)
BARE_LABEL = re.compile(r"\Abash\s+(?!-|\S+\.sh\b)")
INLINE = re.compile(r"(?<!`)`([^`\n]+ [^`\n]+)`")


def after_model(agent: Agent, request: Json, turn: Turn) -> None:
    for action in turn.actions:
        if action.tool not in agent.tools and action.tool.lower() in ("bash", "sh", "terminal"):
            action.tool = "shell"
        if action.tool == "shell" and not (isinstance(action.arguments, dict) and "command" in action.arguments):
            text = action.arguments if isinstance(action.arguments, str) else json.dumps(action.arguments)
            if command := _written_call(text):
                action.arguments = {"command": command}
    if not turn.actions and (command := _recover(agent, turn)):
        turn.actions = [Action("shell", {"command": command})]


def _recover(agent: Agent, turn: Turn) -> str | None:
    labelled = LABELLED.search(turn.text)
    # Half a command can do harm that the whole would not.
    if labelled and not labelled[2] and turn.cut_off:
        return None
    if labelled and not (agent.native and agent.history):
        return _without_prompts(labelled[1])
    if command := _written_call(turn.text):
        return command
    if agent.history:
        return None
    first_line = BARE_LABEL.sub("", turn.text.strip()).partition("\n")[0]
    guesses = [*UNLABELLED.findall(turn.text), *INLINE.findall(turn.text), first_line]
    return next(filter(_starts_with_program, map(_without_prompts, guesses[:3])), None)


def _written_call(text: str) -> str | None:
    found = WRITTEN_CALL.search(text)
    try:
        return str(json.loads(found[1], strict=False)) if found else None
    except ValueError:
        return None


def _without_prompts(block: str) -> str:
    return "\n".join(re.findall(r"^\s*\$ (.+)", block, re.MULTILINE)) or block.strip()


def _starts_with_program(text: str) -> bool:
    word = re.match(r"[a-z][\w.-]*(?= )", text)
    return word is not None and place.shell(f"command -v {shlex.quote(word[0])}").exit_code == 0
