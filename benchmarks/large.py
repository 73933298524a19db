"""A large run's time and memory, with an in-process agent and a scripted model that answers at once.

python benchmarks/large.py eval --rollouts 10000 100000
python benchmarks/large.py optimize --rollouts 10000 100000
python benchmarks/large.py tapes

Each run has 10,000 tasks, is stopped just short of its end, and is resumed in a new process.
"""

from __future__ import annotations

import argparse
import itertools
import json
import random
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import lorimer
from lorimer import Agent, Brief, Candidate, Finding, Outcome, Proposal, Reply, Rollout, Task, Trace, Usage
from lorimer.records import Step
from lorimer.store import Reel

TASKS = 10_000
PATTERNS = "gives-up", "wrong-file", "no-check", "bad-format", "loops"
FEEDBACK = 1000


class Enough(BaseException):
    pass


def parts() -> dict[str, Any]:
    """Two calls to a rollout, and a kilobyte of feedback. Edits fork at once, and one in ten helps one pattern."""
    dice = random.Random()

    def run(candidate: Candidate, task: Task, call: Callable[[Any], Any]) -> Outcome:
        rules = [file.text for file in candidate.files.values()]
        messages = [{"role": "system", "content": " ".join(rules)}, {"role": "user", "content": task.instruction}]
        roll = call({"messages": messages})
        call({"messages": [*messages, {"role": "assistant", "content": str(roll)}]})
        chance = 0.9 - 0.6 * 0.4 ** sum(rule.startswith(task.tags[0]) for rule in rules)
        return Outcome(float(roll < chance), f"{roll} ".ljust(FEEDBACK, "."), f"The answer is {roll}.")

    def proposer(brief: Brief) -> Proposal:
        name = f"{dice.getrandbits(48):x}"
        return Proposal({name: f"{brief.pattern if dice.random() < 0.1 else 'idle'} {name}"}, usage=Usage(5000))

    def analyst(trace: Trace) -> Finding:
        return Finding((PATTERNS[int(trace.rollout.task.removeprefix("task-")) % len(PATTERNS)],))

    agent = Agent(run, lambda _: Reply(dice.random(), Usage(900, 100)))
    return {"agent": agent, "proposer": proposer, "analyst": analyst}


def work(verb: str, rollouts: int, folder: Path, *, whole: bool) -> None:
    """Starts a run, or resumes one as far as its first rollout. Prints the processor time and the peak memory."""
    given, counter = parts(), itertools.count(1)
    resuming, agent = folder.exists(), given.pop("agent")
    reached: list[float] = []

    def watch(event: object) -> None:
        if isinstance(event, Rollout) and not whole and (resuming or next(counter) == rollouts - 1):
            reached.append(time.process_time())
            raise Enough

    with suppress(Enough):
        if resuming:
            lorimer.resume(folder, agent=agent, on_event=watch, **(given if verb == "optimize" else {}))
        else:
            tasks = [Task(f"task-{i}", f"Solve problem {i}. " * 20, tags=(PATTERNS[i % 5],)) for i in range(TASKS)]
            options: dict[str, Any] = {"out": folder, "jobs": 1, "on_event": watch}
            if verb == "eval":
                lorimer.eval(agent, tasks, trials=-(-rollouts // TASKS), **options)
            else:
                # Room beyond the stop, so that the search is still at work there.
                cap = round(1.1 * rollouts) + 2000
                lorimer.optimize(agent, tasks, max_rollouts=cap, test_share=0.1, trials=1, **given, **options)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    stopping = f" and {time.process_time() - reached[0]:.1f} s to stop" if reached else ""
    print(f"{min(reached, default=time.process_time()):.1f} s of processor time{stopping}, {megabytes:.0f} MB")


def tapes() -> None:
    for length in 50, 100, 200, 400:
        dice = random.Random(0)
        turns = [{"role": "user", "content": dice.randbytes(500).hex()} for _ in range(length)]
        requests = (json.loads(json.dumps({"messages": turns[: i + 1]})) for i in range(length))
        tracemalloc.start()
        reel = Reel(Step("model", b"", request, {}, Usage(), 0) for request in requests)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        print(
            f"{length} calls that each add 1 kB: {held // 1000} kB in memory, {len(reel.to_bytes()) // 1000} kB stored"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["eval", "optimize", "tapes"])
    parser.add_argument("--rollouts", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--out", type=Path, help="Only start a run in this folder, or resume the one there.")
    parser.add_argument("--whole", action="store_true", help="With --out, go on to the end.")
    given = parser.parse_args()
    if given.verb == "tapes":
        tapes()
    elif given.out:
        work(given.verb, given.rollouts[0], given.out, whole=given.whole)
    else:
        for rollouts in given.rollouts:
            with TemporaryDirectory() as folder:
                words = [sys.executable, __file__, given.verb, "--rollouts", str(rollouts), "--out", f"{folder}/run"]
                for stage in "run", "resume":
                    print(f"{rollouts:,} rollouts, {stage}: ", end="", flush=True)
                    subprocess.run(words, check=True)


if __name__ == "__main__":
    main()
