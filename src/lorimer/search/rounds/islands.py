"""MILO's population: lineages from different seeds, each with a mutator of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from statistics import fmean
from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat

from lorimer.candidates import changes_between, unified_diff
from lorimer.records import Guidance
from lorimer.search.rounds.draws import softmax
from lorimer.search.rounds.lab import Lab, prompt
from lorimer.search.rounds.nodes import Aim, Node
from lorimer.search.rounds.parts import Parent, Population
from lorimer.search.rounds.steps import together

Seed = Literal["seed", "planner", "scripter"]
Mutator = Literal["repair", "rebuild", "trim", "cures", "agent", "rewrite", "command"]
"""A way of going about an edit, or else a proposer."""
_STANCES = ("repair", "rebuild", "trim")


@dataclass(eq=False)
class Island:
    name: str
    root: Node
    mutator: Mutator
    donor: Node | None = None
    """What its best is to be bred with in the next round."""

    def members(self, lab: Lab) -> list[Node]:
        return [self.root, *(node for node in lab.admitted if node.island == self.name and node is not self.root)]

    def graft(self, lab: Lab, donor: Node) -> Node | None:
        """Its best with the donor's edits, but not the donor's seed, which would undo the point of an island."""
        best = lab.best(self.members(lab))
        child = best.child(edit for edit in donor.candidate.edits if edit.pattern not in ("planner", "scripter"))
        if child is None or any(set(child.candidate.edits) == set(node.candidate.edits) for node in lab.nodes):
            return None
        child.island = self.name
        return child


@dataclass
class Islands(Population):
    validates: ClassVar[bool] = True

    seeds: Annotated[tuple[Seed, ...], Field(min_length=1)] = ("seed", "planner", "scripter")
    """One island for each. One that cannot be built on this harness starts from the harness as it is."""
    mutators: Annotated[tuple[Mutator, ...], Field(min_length=1)] = ("repair", "rebuild", "trim")
    temperature: PositiveFloat = 0.25
    islands: list[Island] = field(default_factory=list, init=False)
    _grafts: list[Node] = field(default_factory=list, init=False)

    async def parents(self, lab: Lab) -> Sequence[Parent]:
        if not self.islands:
            await self._settle(lab)
        parents, self._grafts = [], []
        for island in self.islands:
            donor, island.donor = island.donor, None
            if donor and (graft := island.graft(lab, donor)):
                self._grafts.append(graft)
            else:
                node = lab.best(island.members(lab)) if donor else self._draw(lab, island.members(lab))
                parents.append(Parent(node, island.name, _guidance(lab, island, donor)))
        return parents

    def crosses(self, lab: Lab) -> Sequence[Node]:
        return self._grafts

    def found(self, root: Node, mutator: Mutator) -> Island:
        self.islands.append(island := Island(f"island-{len(self.islands) + 1}", root, mutator))
        return island

    async def _settle(self, lab: Lab) -> None:
        await lab.measure(lab.seed, lab.tasks + lab.validation, "baseline")
        roots = []
        for name, mutator in zip(self.seeds, cycle(self.mutators)):
            aim = Aim(name, (), (), Guidance(proposer="seeds"))
            root = None if name == "seed" else (await lab.propose(lab.seed, aim))[0]
            island = self.found(root or lab.seed, mutator)
            if root:
                root.island, root.reason = island.name, f"it is the seed of {island.name}"
                roots.append(root)
        await together(lab.measure(root, lab.tasks, "baseline") for root in roots)
        await lab.admit(roots)

    def _draw(self, lab: Lab, members: Sequence[Node]) -> Node:
        """Favours the accurate, the undominated, and those whose results are unlike the others'."""
        points = {node: node.point(lab.validation or lab.tasks) for node in members}

        def standing(node: Node, other: Node) -> float:
            mine, theirs = points[node], points[other]
            return (mine.accuracy > theirs.accuracy) - theirs.dominates(mine) - node.likeness(other, lab.tasks)

        scores = {n: fmean([standing(n, other) for other in members if other is not n] or [0.0]) for n in members}
        return softmax(lab.rng, scores, self.temperature)


def _guidance(lab: Lab, island: Island, donor: Node | None) -> Guidance:
    stance = island.mutator if island.mutator in _STANCES else "repair"
    # The library only repairs, so any other stance goes to a proposer that writes.
    proposer = {"repair": "", "rebuild": lab.proposers[-1], "trim": lab.proposers[-1]}.get(island.mutator)
    pages, advice = {"lineage.md": lab.lineage()}, f"{prompt(stance)}\n{prompt('lineage', island=island.name)}"
    if donor:
        pages["donor.diff"] = unified_diff(changes_between(lab.seed.candidate.files, donor.candidate.files))
        proposer, advice = lab.proposers[-1], prompt("graft")
    return Guidance(proposer=island.mutator if proposer is None else proposer, advice=advice, pages=pages)
