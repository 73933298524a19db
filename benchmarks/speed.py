"""What Lorimer itself takes, with a scripted model that answers at once, beside a peer where there is one.

PYTHONPATH=.:tests:benchmarks/world python benchmarks/speed.py
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from baselines import BASELINES
from scripted import ScriptedModel
from toys import command_line, flags, shell_model, using, write_suite
from world import WORLDS, World

import lorimer
from benchmarks.simulated import optimize
from lorimer.rollout import in_parallel

SIZES = 10, 100
JOBS = 2


def seconds(work: Callable[..., object], *arguments: object, clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work(*arguments)
    return clock() - started


def command(*words: object) -> None:
    subprocess.run(command_line(*words), check=True, capture_output=True)


def sandboxed(folder: Path, model: ScriptedModel) -> None:
    harness = lorimer.init(folder / "harness")
    task = {"instruction": "Make a file.", "check": "test -e made", "solution": "touch made"}
    suites = {size: write_suite(folder / f"{size}.jsonl", [{"id": i, **task} for i in range(size)]) for size in SIZES}
    env = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": model.url, "LORIMER_MODEL": "scripted"}

    def bare(_: int) -> None:
        with TemporaryDirectory() as place:
            for words in [sys.executable, "-SB", harness / "agent.py", "Make a file."], ["bash", "-c", task["check"]]:
                subprocess.run(words, cwd=place, env=env, check=True, capture_output=True)

    works: dict[str, Callable[[int], object]] = {
        "`lorimer check`": lambda n: command("check", suites[n], "--jobs", JOBS),
        "`lorimer eval`": lambda n: command(
            "eval", harness, suites[n], *flags(model), "--jobs", JOBS, "--out", folder / f"cli-{n}"
        ),
        "`lorimer.eval()`": lambda n: lorimer.eval(
            harness, suites[n], jobs=JOBS, out=folder / f"api-{n}", **using(model)
        ),
        "the same rollouts with no Lorimer and no sandbox": lambda n: list(in_parallel(bare, range(n), JOBS)),
    }
    print("| seconds |", *(f"{size} tasks |" for size in SIZES), "\n| --- | --- | --- |")
    for name, work in works.items():
        print(f"| {name} |", *(f"{seconds(work, size):.1f} |" for size in SIZES), flush=True)


def main() -> None:
    with TemporaryDirectory() as folder, ScriptedModel(shell_model("touch made")) as model:
        sandboxed(Path(folder), model)
    print(f"\n`lorimer --help`: {min(seconds(command, '--help') for _ in range(3)):.2f} s")
    for name, optimizer in ("Lorimer", optimize), ("gepa", BASELINES["gepa"]):
        runs = [(World(WORLDS[world], 0), 2000, 0) for world in ("typical", "large", "prompt-only")]
        times = [f"{seconds(optimizer, *run, clock=time.process_time):.1f}" for run in runs]
        print(f"{name}, CPU seconds at 2,000 in typical, large and prompt-only: {', '.join(times)}")


if __name__ == "__main__":
    main()
