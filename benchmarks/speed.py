"""What Lorimer itself takes, with a scripted model that answers at once, beside a peer where there is one.

PYTHONPATH=.:tests:benchmarks/world python benchmarks/speed.py [commands] [overhead] [crowd] [search]
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from scripted import ScriptedModel
from toys import (
    command_line,
    echo_model,
    echo_tasks,
    flags,
    shell_model,
    using,
    write_echo_harness,
    write_harness,
    write_suite,
)

import lorimer
from benchmarks import large
from tests.solving.guessing import guess, moves, write_problem

JOBS = 2
CROWD = 128
TASK = {"instruction": "Make a file.", "check": "test -e made", "solution": "touch made"}
CALLER = """
import http.client, time
link = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
messages, started = [{"role": "user", "content": "word " * (int(instruction) // 5)}], time.perf_counter()
for number in range(100):
    messages.append({"role": "user", "content": str(number)})
    body = json.dumps({"model": "scripted", "messages": messages}).encode()
    link.request("POST", "/v1/chat/completions", body, {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})
    assert b"choices" in link.getresponse().read()
print((time.perf_counter() - started) * 10)
"""


def seconds(work: Callable[..., object], *words: object, clock: Any = time.perf_counter, **options: object) -> float:
    started = clock()
    work(*words, **options)
    return clock() - started


def command(*words: object, **options: object) -> None:
    given = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    done = subprocess.run(command_line(*words, *given), check=False, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def file_tasks(path: Path, count: int) -> Path:
    return write_suite(path, [{"id": number, **TASK} for number in range(count)])


def commands(folder: Path) -> None:
    """Every command but `demo` and `worker`, which take as long as their model or their coordinator."""
    print("| command | input | seconds | processor seconds |\n| --- | --- | --- | --- |")

    def row(about: str, verb: str, *words: object, **options: object) -> None:
        before = sum(os.times()[2:4])
        taken = seconds(command, verb, *words, **options)
        print(f"| `{verb}` | {about} | {taken:.1f} | {sum(os.times()[2:4]) - before:.1f} |", flush=True)

    def suite(count: int) -> Path:
        return write_suite(folder / f"echo-{count}.jsonl", echo_tasks(count))

    def out() -> Path:
        return Path(mkdtemp(dir=folder))

    plain, careful = write_echo_harness(folder / "plain"), write_echo_harness(folder / "careful", "careful")
    command("init", out())
    row("", "init", out())
    row("", "harbor-agent", out())
    with ScriptedModel(echo_model) as model:
        options = {"jobs": JOBS, **using(model)}
        for count in 10, 500:
            row(f"{count} tasks", "check", file_tasks(folder / "files.jsonl", count), jobs=JOBS)
            row(f"{count} tasks", "eval", plain, suite(count), out=out(), **options)
            row(f"{count} tasks", "compare", plain, careful, suite(count), out=out(), trials=1, **options)
        search = {"proposer_command": "echo careful > hint", "max_rollouts": 80, "trials": 1}
        for count in 20, 10_000:
            about, run = f"a search of {count:,} tasks, with 80 rollouts", out()
            row(about, "optimize", plain, suite(count), out=run, **search, **options)
            for verb, *more in ["resume"], ["diagnose"], ["report"], ["export", out()]:
                row(about, verb, run, *more)
            row(about, "ablate", run, out=out(), trials=1, jobs=JOBS)
    problems = [write_problem(folder / f"problem-{number}") for number in range(10)]
    for count in 2, 100:
        with ScriptedModel(moves(*(guess(7000 + number, 1) for number in range(count)))) as model:
            row(f"{count} submissions", "solve", problems[0], out=out(), max_time="1h", **using(model))
    with ScriptedModel(moves(guess(7000, 1))) as model:
        for count in 1, 10:
            options = {"config": "malena", "trials": 1, "max_time": "1h", **using(model)}
            row(f"{count} problems", "study", *problems[:count], out=out(), **options)
    with redirect_stdout(None):
        large.work("eval", 10_000, folder / "large", whole=True)
    for verb in "diagnose", "report":
        row("a run of 10,000 rollouts", verb, folder / "large")


def overhead(folder: Path) -> None:
    print("| milliseconds | with Lorimer | without | added |\n| --- | --- | --- | --- |")

    def row(name: str, ours: float, bare: float) -> None:
        print(f"| {name} | {ours:.1f} | {bare:.1f} | {ours - bare:.1f} |", flush=True)

    def directly(words: list[Any], model: ScriptedModel, place: object = None, **env: str) -> bytes:
        env |= {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
        return subprocess.run(words, cwd=str(place or folder), env=env, check=True, capture_output=True).stdout

    caller = write_harness(folder / "caller", CALLER)
    with ScriptedModel(lambda _: "Done.") as model:
        for size in "2000", "100000":
            tasks = [lorimer.Task("t", size, answer="x")]
            run = lorimer.eval(caller, tasks, out=folder / size, trials=3, jobs=1, **using(model))
            bare = [directly([sys.executable, caller / "main.py"], model, LORIMER_INSTRUCTION=size) for _ in range(3)]
            name = f"a model call of {int(size) // 1000} kB"
            row(name, median(float(rollout.answer) for rollout in run.rollouts), median(map(float, bare)))

    seed, count = lorimer.init(folder / "seed"), 30
    with ScriptedModel(shell_model("touch made")) as model:

        def unsandboxed() -> None:
            with TemporaryDirectory() as place:
                words = [sys.executable, "-SB", seed / "agent.py", TASK["instruction"]]
                directly(words, model, place, LORIMER_MODEL="scripted")
                directly(["bash", "-c", TASK["check"]], model, place)

        ended: list[float] = []

        def note(event: object) -> None:
            ended.extend([time.perf_counter()] * isinstance(event, lorimer.Rollout))

        suite = file_tasks(folder / "files.jsonl", count + 1)
        assert lorimer.eval(seed, suite, out=folder / "run", jobs=1, on_event=note, **using(model)).score == 1
        bare_seconds = sum(seconds(unsandboxed) for _ in range(count))
        name = "a rollout of the seed: two calls, a command and a check"
        row(name, 1000 * (ended[-1] - ended[0]) / count, 1000 * bare_seconds / count)
    python = median(seconds(subprocess.run, [sys.executable, "-c", ""]) for _ in range(5))
    row(
        "`lorimer --help`, beside an empty Python",
        1000 * median(seconds(command, "--help") for _ in range(5)),
        1000 * python,
    )


def crowd(folder: Path) -> None:
    """The model holds every rollout's second call until all of them have made it, and then for five seconds more."""
    waiting, released, script = threading.Barrier(CROWD + 1, timeout=100), threading.Event(), shell_model("touch made")

    def slow(body: dict[str, Any]) -> object:
        if body["messages"][-1]["role"] == "tool":
            waiting.wait()
            released.wait()
        return script(body)

    def cpu(process: Path) -> float:
        return sum(map(int, (process / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    with ScriptedModel(slow) as model:
        words = "eval", lorimer.init(folder / "seed"), file_tasks(folder / "files.jsonl", CROWD), *flags(model)
        line = command_line(*words, "--jobs", CROWD, "--out", folder / "run")
        started = time.perf_counter()
        with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as coordinator:
            try:
                waiting.wait()
                ramp, before = time.perf_counter() - started, cpu(process := Path(f"/proc/{coordinator.pid}"))
                time.sleep(5)
                share, status = (cpu(process) - before) / 5, (process / "status").read_text()
            finally:
                released.set()
            headline = coordinator.communicate()[0].splitlines()[0]
    memory = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) >> 10
    print(f"{CROWD} rollouts live after {ramp:.1f} s. Held with {memory} MiB and {share:.0%} of a core. {headline}")


def search(_: Path) -> None:
    from baselines import BASELINES
    from world import WORLDS, World

    from benchmarks.simulated import optimize

    for name, optimizer in ("Lorimer", optimize), ("gepa", BASELINES["gepa"]):
        runs = [(World(WORLDS[world], 0), 2000, 0) for world in ("typical", "large", "prompt-only")]
        times = [f"{seconds(optimizer, *run, clock=time.process_time):.1f}" for run in runs]
        print(f"{name}, CPU seconds at 2,000 in typical, large and prompt-only: {', '.join(times)}")


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
    parts = {part.__name__: part for part in (commands, overhead, crowd, search)}
    for chosen in sys.argv[1:] or parts:
        with TemporaryDirectory() as temporary:
            parts[chosen](Path(temporary))
        print()
