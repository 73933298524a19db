"""The seed harness as data."""

from pathlib import Path

import tomli_w

from lorimer.candidates import File, Files

SEED = Path(__file__).with_name("seed")


def seed() -> dict[str, File]:
    paths = sorted(path.relative_to(SEED) for path in SEED.rglob("*") if path.is_file())
    # Installers compile every Python file that they unpack.
    return {path.as_posix(): File((SEED / path).read_bytes()) for path in paths if "__pycache__" not in path.parts}


def has_seed_layout(files: Files) -> bool:
    """Whether a harness has the modules that cures import, however they have been edited."""
    return {"agent.py", "components.py", "model.py", "place.py", "web.py"} <= files.keys()


def model_config(name: str, native_tools: bool, context_window: int | None, effort: str | None = None) -> str:
    """The text of config/model.toml, which tells an exported harness what the environment tells it in Lorimer."""
    tool_calls = "native" if native_tools else "fenced"
    request = {"request": {"reasoning_effort": effort}} if effort else {}
    return tomli_w.dumps({"model": name, "tool_calls": tool_calls, "context_window": context_window or 0, **request})
