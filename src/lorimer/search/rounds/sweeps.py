"""Curricula that run every task, and then choose among the patterns: AHE's, MILO's and GSME's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

from pydantic import BaseModel, Field, NonNegativeInt

from lorimer.records import Guidance, Rollout
from lorimer.search.rounds.lab import Lab, prompt
from lorimer.search.rounds.nodes import Aim, Node
from lorimer.search.rounds.parts import Curriculum
from lorimer.search.rounds.program import Count
from lorimer.search.rounds.ratings import rate
from lorimer.search.rounds.steps import together

EVIDENCE = 3
"""How many failures a proposer is shown."""


class Report(BaseModel):
    step: str = Field(description="The step that went wrong, or for a pass the one that mattered most.")
    reason: str = Field(description="The cause.")
    better: str = Field(description="The better action, or for a pass what to reuse.")
    mechanism: str = Field(description="A general mechanism in the harness that would bring that about.")


@dataclass
class EveryTask(Curriculum):
    """Run every task, and draw patterns in proportion to the tasks that they fail."""

    edits: Count = 1
    reports: NonNegativeInt = 0
    """The most tasks that a debugger reports on in one round."""
    explore: bool = False
    """Whether an explorer writes skills beside the first round."""
    _reports: dict[tuple[int, ...], Report | None] = field(default_factory=dict, init=False)

    async def aims(self, lab: Lab, parent: Node) -> Sequence[Aim]:
        found = await _patterns(lab, parent)
        # The largest of u^(1/weight) is a weighted draw without replacement.
        drawn = sorted(found, key=lambda pattern: -(lab.rng.random() ** (1 / len(found[pattern]))))
        shown = [(pattern, _evidence(lab, found[pattern])) for pattern in islice(cycle(drawn), self.edits)]
        evidence = [rollout.task for _, failures in shown for rollout in failures]
        others = _others(lab, parent, evidence) if shown and self.reports and lab.has_model else []
        reports = await self._debug(lab, parent, [*evidence, *others])
        aims = []
        for pattern, failures in shown:
            tasks = [rollout.task for rollout in found[pattern]]
            read = {task: reports[task] for task in (*(r.task for r in failures), *others) if task in reports}
            aims.append(Aim(pattern, failures, tasks, _layers(lab, parent, tasks, read) if read else Guidance()))
        if self.explore and lab.has_model:
            self.explore = False
            guidance = Guidance(proposer=lab.proposers[-1], advice=prompt("explorer"), reference=True)
            aims.append(Aim("missing-skills", (), [r.task for r in lab.failures(parent, lab.tasks)], guidance))
        return aims

    async def _debug(self, lab: Lab, parent: Node, tasks: Sequence[str]) -> dict[str, Report]:
        """Reports on the first of the tasks. Tapes that have one are not read again."""
        keys = {task: tuple(r.id for r in parent.on([task])) for task in list(dict.fromkeys(tasks))[: self.reports]}
        new = [task for task in keys if keys[task] not in self._reports]
        asked = (lab.ask("debugger", prompt("debugger"), Report, parent.on([task]), explore=True) for task in new)
        self._reports.update(zip([keys[task] for task in new], await together(asked), strict=True))
        return {task: report for task in keys if (report := self._reports[keys[task]])}


def _others(lab: Lab, parent: Node, evidence: Sequence[str]) -> list[str]:
    """A quarter of the other failing tasks and of the passing ones, so that most can still credit an edit."""
    failing = [task for task in lab.tasks if task not in evidence and lab.failures(parent, [task])]
    passing = [task for task in lab.tasks if not lab.failures(parent, [task])]
    return [task for tasks in (failing, passing) for task in lab.rng.sample(tasks, len(tasks) // 4)]


def _layers(lab: Lab, parent: Node, tasks: Sequence[str], reports: Mapping[str, Report]) -> Guidance:
    """An overview that leads to the reports, beneath which are the cleaned and the raw rollouts."""
    pages, lines = {}, []
    for number, (task, report) in enumerate(reports.items(), 1):
        fields = "\n\n".join(f"{name}: {text}" for name, text in report)
        pages[f"reports/{number}.md"] = f"# Task {task}, mean reward {parent.reward(task):.2f}\n\n{fields}"
        lines.append(f"- reports/{number}.md, task {task}, reward {parent.reward(task):.2f}: {report.reason[:200]}")
    passing = [task for task in lab.tasks if not lab.failures(parent, [task])]
    advice = prompt("manifest", failing=", ".join(tasks), passing=", ".join(passing), overview="\n".join(lines))
    return Guidance(advice=advice, pages=pages, tasks=tuple(reports), raw=True)


@dataclass
class CommonestPatterns(Curriculum):
    """Rank patterns by count × fixability, less for each attempt that came to nothing."""

    patterns: Count = 2
    edits: Count = 3
    """For each pattern."""
    _worth: dict[str, float] = field(default_factory=dict, init=False)

    async def aims(self, lab: Lab, parent: Node) -> Sequence[Aim]:
        found = await _patterns(lab, parent)
        new = {
            p: f"{len(found[p])} tasks, such as: {_example(lab, found[p][0])}" for p in found if p not in self._worth
        }
        ratings = await rate(lab, "fixability", new, ("fixability",))
        for pattern in new:
            # With no rating: a task that passes now and then is within the model's reach.
            flaky = sum(parent.reward(rollout.task) > 0 for rollout in found[pattern])
            guess = (flaky + 1) / (len(found[pattern]) + 2)
            self._worth[pattern] = max(ratings[pattern][0], 0.1) if ratings else guess
        ranked = sorted(found, key=lambda pattern: -len(found[pattern]) * self._worth[pattern])[: self.patterns]
        return [
            Aim(pattern, _evidence(lab, found[pattern]), [rollout.task for rollout in found[pattern]])
            for pattern in ranked
            for _ in range(self.edits)
        ]

    def learn(self, lab: Lab, child: Node) -> None:
        if child.aim and child.fate != "kept":
            self._worth[child.aim.pattern] *= 0.55 if child.fired else 0.85


async def _patterns(lab: Lab, parent: Node) -> dict[str, list[Rollout]]:
    await lab.measure(parent, lab.tasks, "baseline")
    return await lab.sort(parent, lab.focus) or await lab.sort(parent, lab.tasks)


def _evidence(lab: Lab, failures: Sequence[Rollout]) -> list[Rollout]:
    """A task that is shown can never credit the edit, so most of a pattern's are held back."""
    return lab.rng.sample(failures, min(EVIDENCE, 1 + len(failures) // 4))


def _example(lab: Lab, failure: Rollout) -> str:
    return " ".join(f"{lab.by_id[failure.task].instruction[:120]} ({failure.feedback[-120:]})".split())
