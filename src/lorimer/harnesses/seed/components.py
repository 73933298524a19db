"""Finds the components by folder. README.md gives the contract of each kind."""

import importlib
import json
import os
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from place import Result
from web import Json

ROOT = Path(__file__).parent


class Tool(NamedTuple):
    description: str
    parameters: dict[str, Json]
    """A JSON schema for each argument. One with a `default` is optional."""
    run: Callable[..., Result | str]

    @property
    def schema(self) -> Json:
        required = [name for name, schema in self.parameters.items() if "default" not in schema]
        return {"type": "object", "properties": self.parameters, "required": required}


def config() -> dict[str, Json]:
    settings: dict[str, Json] = {"tool_calls": "native", "context_window": 0, "request": {}}
    for text in texts("config/*.toml").values():
        for key, value in tomllib.loads(text).items():
            settings[key] = settings.get(key, {}) | value if isinstance(value, dict) else value
    for key, kind in ("model", str), ("tool_calls", str), ("context_window", int):
        if value := os.environ.get(f"LORIMER_{key.upper()}"):
            settings[key] = kind(value)
    if "model" not in settings:
        sys.exit('No model is named. Set LORIMER_MODEL, or put model = "NAME" in config/model.toml.')
    return settings


def tools() -> dict[str, Tool]:
    found = {name: Tool(code.__doc__ or name, code.PARAMETERS, code.run) for name, code in _modules("tools").items()}
    if skills := texts("skills/*.md"):
        listing = "".join(f"\n- {name}: {_headline(text)}" for name, text in skills.items())
        found["skill"] = Tool(
            f"Read a procedure before doing the work that it covers.{listing}",
            {"name": {"type": "string", "enum": list(skills)}},
            lambda agent, name: skills.get(name, f"There is no such skill. Choose from:{listing}"),
        )
    return found | {name: _sub_agent(text) for name, text in texts("agents/*.md").items()}


def middleware() -> list[ModuleType]:
    return sorted(_modules("middleware").values(), key=lambda module: getattr(module, "ORDER", 50))


def examples() -> list[Json]:
    return [example for text in texts("memory/*.json").values() for example in json.loads(text)]


def texts(pattern: str) -> dict[str, str]:
    return {path.stem: path.read_text("utf-8").strip() for path in sorted(ROOT.glob(pattern))}


def _headline(text: str) -> str:
    return text.partition("\n")[0].lstrip("# ")


def _sub_agent(text: str) -> Tool:
    task = {"type": "string", "description": "All that the sub-agent needs to know. It sees nothing else."}
    return Tool(_headline(text), {"task": task}, lambda agent, task: agent.delegate(text, task))


def _modules(folder: str) -> dict[str, ModuleType]:
    paths = sorted(ROOT.glob(f"{folder}/*.py"))
    return {path.stem: importlib.import_module(f"{folder}.{path.stem}") for path in paths}
