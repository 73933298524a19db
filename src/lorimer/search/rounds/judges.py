"""Judges that admit or discard each child whole: GSME's, AutoSaddler's and MILO's."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import ClassVar

from pydantic import NonNegativeFloat

from lorimer.search.rounds.lab import Lab
from lorimer.search.rounds.nodes import Node, Point
from lorimer.search.rounds.parts import Judge
from lorimer.search.rounds.program import Count
from lorimer.search.rounds.steps import together
from lorimer.stats.paired import plain_z

INERT = "it never fired"


@dataclass
class Gates(Judge):
    """A lenient screen, and then the gates of activation and significance on every task.

    The third gate, validity, is the runner's: it repeats a rollout whose infrastructure failed, and never scores it.
    """

    z: float = 1.96
    screen: Count = 4
    """How many failing, how many borderline and how many passing tasks."""

    async def judge(self, lab: Lab, children: Sequence[Node]) -> None:
        await lab.prepare(children, lab.tasks)
        leads = dict(zip(children, await together(self._screen(lab, child) for child in children), strict=True))
        # One at a time and the likeliest first, since the budget may end at any of them.
        for child in sorted(children, key=lambda child: -leads[child]):
            if leads[child] < -1.5:
                lab.decide(child, "discarded", f"its screen was {-leads[child]:.1f}σ below the baseline")
                continue
            await lab.measure(child, lab.tasks, "confirm")
            credit = lab.credit(child)
            child.gain = fmean(credit.values())
            z = plain_z((lab.by_id[task].unit, change) for task, change in credit.items())
            child.reason = f"{100 * child.gain:+.1f} points, z = {z:.2f}" if child.fired else INERT
            if child.fired and z >= self.z:
                await lab.admit([child])
            else:
                lab.decide(child, "discarded", child.reason)

    async def _screen(self, lab: Lab, child: Node) -> float:
        """Its lead in standard errors. These tasks are chosen by their results, so it can only discard."""
        parent = child.parent
        assert parent
        kinds = defaultdict(list)
        for task in lab.rng.sample(lab.tasks, len(lab.tasks)):
            failed = len(lab.failures(parent, [task]))
            kinds[failed > 0, failed == lab.trials].append(task)
        tasks = [task for kind in kinds.values() for task in kind[: self.screen]]
        await lab.measure(child, tasks, "screen", trials=1)
        rates = [(lab.trials * parent.reward(task) + 0.25) / (lab.trials + 0.5) for task in tasks]
        return sum(child.changes(tasks).values()) / math.sqrt(sum(rate * (1 - rate) for rate in rates))


@dataclass
class BatchThenValidation(Judge):
    """Only a child that strictly improves on its own batch is scored on validation."""

    validates: ClassVar[bool] = True

    async def judge(self, lab: Lab, children: Sequence[Node]) -> None:
        improved = await together(self._batch(lab, child) for child in children)
        await lab.admit([child for child, better in zip(children, improved, strict=True) if better])

    async def _batch(self, lab: Lab, child: Node) -> bool:
        if not child.aim:
            child.reason = "it is made of admitted edits"
            return True
        await lab.measure(child, child.aim.tasks, "batch", trials=1)
        changes = child.changes(child.aim.tasks)
        fixed, broke = (", ".join(t for t in changes if sign * changes[t] > 0) or "nothing" for sign in (1, -1))
        child.reason = f"on its batch it fixed {fixed} and broke {broke}" if child.fired else INERT
        if sum(changes.values()) <= 0:
            lab.decide(child, "discarded", child.reason)
        return child.fate != "discarded"


@dataclass
class Hypervolume(Judge):
    """Admit a child that grows its island's hypervolume over accuracy, tokens and time."""

    validates: ClassVar[bool] = True

    slack: NonNegativeFloat = 0.1
    """A child's tokens and time count as so much higher, since noise alone would save a little half of the time."""

    async def judge(self, lab: Lab, children: Sequence[Node]) -> None:
        await lab.prepare(children, lab.tasks)
        await together(lab.measure(child, lab.tasks, "measure") for child in children)
        grown = []
        for child in children:
            assert child.parent
            kin = [node for node in lab.admitted if node.island == child.island and node.on(lab.tasks)]
            points = [node.point(lab.tasks) for node in (child.parent, *kin)]
            child.gain = fmean(lab.credit(child).values())
            point = child.point(lab.tasks)._replace(accuracy=points[0].accuracy + child.gain)
            corners = [_corner(other, points[0], 1.0) for other in points]
            growth = volume([*corners, _corner(point, points[0], 1 + self.slack)]) - volume(corners)
            words = f"{100 * child.gain:+.1f} points at {point.tokens / (points[0].tokens or 1):.0%} of the tokens"
            child.reason = f"{words}, hypervolume {growth:+.4f}" if child.fired else INERT
            if growth > 1e-9:
                grown.append(child)
            else:
                lab.decide(child, "discarded", child.reason)
        await lab.admit(grown)


def _corner(point: Point, unit: Point, toll: float) -> tuple[float, float, float]:
    """Each from 0 to 1, and more is better. A second is added to each time, since less is mostly noise."""
    tokens, seconds = point.tokens / (unit.tokens or 1), (point.seconds + 1) / (unit.seconds + 1)
    return max(point.accuracy, 0.0), 1 / (1 + toll * tokens), 1 / (1 + toll * seconds)


def volume(corners: Iterable[tuple[float, float, float]]) -> float:
    """Of the union of the boxes that reach from the origin to these corners."""
    ranked = sorted(corners, reverse=True)
    total = 0.0
    for count, (high, low) in enumerate(pairwise([*(corner[0] for corner in ranked), 0.0]), 1):
        area = reached = 0.0
        for width, height in sorted((corner[1:] for corner in ranked[:count]), reverse=True):
            area += width * max(height - reached, 0.0)
            reached = max(reached, height)
        total += (high - low) * area
    return total
