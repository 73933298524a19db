"""Runs the seed as an exported harness, against a scripted model."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scripted import ScriptedModel

from lorimer.candidates import File
from lorimer.harnesses import model_config, seed
from lorimer.rollout.folder import write_files


@dataclass
class Ran:
    answer: str
    errors: str
    exit_code: int
    requests: list
    folder: Path

    def file(self, name):
        path = self.folder / name
        return path.read_text() if path.is_file() else None


def run(tmp_path, script, instruction="Do it.", *, added=None, files=None, native=False, window=None, env=None):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    added = {"config/model.toml": model_config("scripted", native, window), **(added or {})}
    write_files(seed() | {k: v if isinstance(v, File) else File.of(v) for k, v in added.items()}, root / "harness")
    (root / "app").mkdir()
    write_files({name: File.of(text) for name, text in (files or {}).items()}, root / "app")
    with ScriptedModel(script) as model:
        done = subprocess.run(
            [sys.executable, "-SB", root / "harness/agent.py", instruction],
            cwd=root / "app",
            env={"PATH": os.defpath, "TMPDIR": str(root), "OPENAI_BASE_URL": model.url, **(env or {})},
            capture_output=True,
            text=True,
            timeout=60,
        )
    return Ran(done.stdout.strip(), done.stderr, done.returncode, model.requests, root / "app")


def bash(command):
    return f"```bash\n{command}\n```"


def last(body):
    return body["messages"][-1]["content"]


def in_turn(*replies):
    """A model that gives these replies, whatever it is asked, and then says that it is done."""
    left = iter(replies)
    return lambda body: next(left, "Done.")
