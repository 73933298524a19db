"""A task's working folder: commands in it, and the check of what they left."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from lorimer.candidates import File
from lorimer.errors import InputError
from lorimer.records import Json, Task
from lorimer.rollout.executor import Outcome
from lorimer.rollout.folder import read_small, write_files
from lorimer.sandbox import HOME, WORKDIR, Box, Shell, run, scratch

FEEDBACK_LIMIT = 8000
_REWARDS = "/logs/verifier"
_MISSING = re.compile(
    r"^/tests/check.sh: line \d+: ([\w.+-]+): command not found$|^/lorimer/bin/python3?: No module named (pytest)$",
    re.M,
)
# Only in these ways can a check come to run a bare name that the agent was meant to supply.
_RUNS_THE_AGENTS_NAMES = re.compile(r"PATH=|\b(source|eval)\b|(^|[;&|(])\s*\.\s", re.M)


class BrokenCheck(InputError):
    """A check gave no usable reward, which is an error of the suite and not a score."""

    def __init__(self, task: Task, fault: str) -> None:
        super().__init__(f"The check of task {task.id!r} {fault}")
        self.task = task


def invalid_checks(tasks: Sequence[Task]) -> list[BrokenCheck]:
    """Those that are not valid bash. Nothing is run."""
    checks = sorted({task.check for task in tasks if task.check})
    with scratch() as folder:
        write_files({str(number): File.of(check) for number, check in enumerate(checks)}, folder)
        line = 'ls | xargs -rn 500 -P 4 bash -c \'for f; do bash -O extglob -n "$f" 2>/dev/null || echo "$f"; done\' _'
        invalid = {checks[int(number)] for number in run(Box(readonly={WORKDIR: folder}), line, 3600).output.split()}
    return [BrokenCheck(task, "is not valid bash. Try it with `bash -n`.") for task in tasks if task.check in invalid]


class Workspace:
    """Made on first use, so that a rollout that is replayed whole needs no task sandbox."""

    def __init__(
        self, task: Task, folder: Path, hidden: Sequence[Path], abandoned: Callable[[], bool] = lambda: False
    ) -> None:
        self._task, self._folder, self._hidden, self._abandoned = task, folder, hidden, abandoned
        self._shell: Shell | None = None

    @cached_property
    def box(self) -> Box:
        writable = {WORKDIR: self._folder / "app", "/tmp": self._folder / "tmp", HOME: self._folder / "home"}
        for folder in writable.values():
            folder.mkdir(parents=True)
        files = {path: File(text.encode(), text.startswith("#!")) for path, text in self._task.files.items()}
        write_files(files, writable[WORKDIR])
        return Box(writable=writable, hidden=self._hidden)

    def execute(self, request: Json) -> Json:
        self._shell = self._shell or Shell(self.box)
        finished = self._shell.run(request["command"], request["timeout"], self._abandoned)
        return {"output": finished.output, "exit_code": finished.exit_code}

    def close(self) -> None:
        if self._shell:
            self._shell.close()

    def score(self, answer: str, seconds: float) -> Outcome:
        task = self._task
        if task.check is None:
            right = _lines(answer) == _lines(task.answer or "")
            return Outcome(float(right), f"The final answer is {'right' if right else 'wrong'}.", answer)
        self.close()
        # Both folders are new, and so is the home: nothing planted or left running can reach them.
        tests, rewards = self._folder / "tests", self._folder / "rewards"
        write_files({"check.sh": File.of(task.check), "answer": File.of(answer)}, tests)
        rewards.mkdir()
        box = replace(
            self.box,
            writable={WORKDIR: self.box.writable[WORKDIR], "/tmp": self.box.writable["/tmp"], _REWARDS: rewards},
            readonly={"/tests": tests},
            env={"LORIMER_ANSWER": "/tests/answer", "LORIMER_REWARD": f"{_REWARDS}/reward.txt"},
        )
        finished = run(box, "bash /tests/check.sh", seconds, self._abandoned)
        feedback = finished.output[-FEEDBACK_LIMIT:]
        if finished.timed_out:
            return Outcome(0.0, f"The check did not end within {seconds:g} s.\n{feedback}", answer)
        written = read_small(rewards / "reward.txt", 200)
        reward = float(finished.exit_code == 0) if written is None else _reward(written, task)
        if reward < 1 and (program := _missing_program(task.check, finished.output)):
            raise BrokenCheck(task, f"needs {program}, which sandboxes lack. Install it system-wide, under /usr.")
        return Outcome(reward, feedback or f"The check exited with {finished.exit_code}.", answer)


def _missing_program(check: str, output: str) -> str | None:
    names = [] if _RUNS_THE_AGENTS_NAMES.search(check) else ["".join(found) for found in _MISSING.findall(output)]
    return next((name for name in names if name in re.findall(r"[\w.+-]+", check)), None)


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.strip().splitlines()]


def _reward(text: str, task: Task) -> float:
    try:
        if 0 <= (reward := float(text)) <= 1:
            return reward
    except ValueError:
        pass
    raise BrokenCheck(task, f"wrote the reward {text!r}. Make it write a number from 0 to 1.")
