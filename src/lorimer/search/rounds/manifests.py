"""AHE's judge: each edit is held to its own predictions, and undone if they fail."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from lorimer.search.rounds.lab import Lab
from lorimer.search.rounds.nodes import Node
from lorimer.search.rounds.parts import Judge


@dataclass
class Manifests(Judge):
    """Edits that fork at the first call share one run of every task. Each other is replayed alone on top of them."""

    _counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter), init=False)

    async def judge(self, lab: Lab, children: Sequence[Node]) -> None:
        await lab.prepare(children, lab.tasks)
        for line in dict.fromkeys(child.parent for child in children if child.parent):
            family = [child for child in children if child.parent is line]
            early = [child for child in family if await lab.forks(child, line.on(lab.tasks[:1])[:1]) == [0]]
            for group in [early, *([child] for child in family if child not in early)]:
                line = await self._try(lab, line, group) if group else line

    async def _try(self, lab: Lab, line: Node, group: Sequence[Node]) -> Node:
        """The line, with those of the edits that stand."""
        trial = _joined(line, group)
        for child in group:
            if not trial or not set(child.edits) <= set(trial.edits):
                lab.decide(child, "discarded", "it conflicts with another edit of its round")
        if not trial:
            return line
        group = [child for child in group if child.fate != "discarded"]
        at_risk = await self._at_risk(lab, line, trial)
        await lab.measure(trial, lab.tasks, "measure")
        for child in group:
            self._hold(lab, child, trial, at_risk)
        standing = [child for child in group if child.fate != "discarded"]
        kept = trial if standing == group else _joined(line, standing)
        if not kept:
            return line
        await lab.measure(kept, lab.tasks, "measure")
        if kept is not trial and sum(lab.credit(kept).values()) <= 0:
            for child in standing:
                lab.decide(child, "discarded", "it gained nothing once the rest of its round was undone")
            return line
        if kept not in standing:
            kept.reason = "it joins the edits of a round that stood"
            for child in standing:
                lab.decide(child, "kept", child.reason)
        await lab.admit([kept])
        return kept

    async def _at_risk(self, lab: Lab, line: Node, trial: Node) -> set[str]:
        """Only a pass on whose tape an edit fires can be lost to it, and replay finds those for free."""
        passes = [tape for tape in line.on(lab.tasks) if tape.reward > 0]
        forks = await lab.forks(trial, passes)
        tasks = sorted({tape.task for tape, fork in zip(passes, forks, strict=True) if fork is not None})
        text = f"{'+'.join(edit.id for edit in trial.edits)} fires on {len(tasks)} tasks that pass now."
        passing = {tape.task: line.reward(tape.task) for tape in passes}
        lab.note("risks", text, {"edits": trial.candidate.edit_ids, "tasks": tasks, "passing": passing})
        return set(tasks)

    def _hold(self, lab: Lab, child: Node, trial: Node, at_risk: set[str]) -> None:
        changes, manifest = trial.changes(lab.tasks), child.edits[-1].manifest
        rose, fell = ({task for task in changes if sign * changes[task] > 0} for sign in (1, -1))
        fixes = _named(manifest.fixes, lab.tasks) or set(child.aim.tasks if child.aim else lab.tasks)
        risks = _named(manifest.risks, lab.tasks)
        for name, said, happened in ("fixes", fixes, rose), ("risks", risks, fell), ("replay_risks", at_risk, fell):
            self._tally(lab, name, said, happened)
        fixed, broke = fixes & rose, (risks | at_risk) & fell
        if not fixed:
            outcome = "harmful" if broke else "ineffective"
        else:
            outcome = "mixed" if broke else "effective" if fixed == fixes else "partly effective"
        child.gain, child.fired = fmean(lab.credit(trial).values()), trial.fired
        child.reason = (
            f"{outcome}: it fixed {len(fixed)} of {len(fixes)} predicted tasks and broke {len(broke)}, "
            f"for {100 * child.gain:+.1f} points with no credit from its evidence"
        )
        if not fixed or child.gain <= 0:
            lab.decide(child, "discarded", child.reason)

    def _tally(self, lab: Lab, name: str, said: set[str], happened: set[str]) -> None:
        counts = self._counts[name]
        counts.update(hits=len(said & happened), said=len(said), happened=len(happened), tasks=len(lab.tasks))
        for measure, among, chance in ("precision", "said", "happened"), ("recall", "happened", "said"):
            if counts[among]:
                lab.findings[f"{name}_{measure}"] = counts["hits"] / counts[among]
                lab.findings[f"{name}_{measure}_by_chance"] = counts[chance] / counts["tasks"]


def _joined(line: Node, group: Sequence[Node]) -> Node | None:
    if len(group) == 1 and group[0].parent is line:
        return group[0]
    node = line.child(edit for child in group for edit in child.edits)
    if node:
        node.island = group[0].island
    return node


def _named(claims: Sequence[str], tasks: Sequence[str]) -> set[str]:
    text = "\n".join(claims)
    return {task for task in tasks if task in text and re.search(rf"(?<![\w-]){re.escape(task)}(?![\w-])", text)}
