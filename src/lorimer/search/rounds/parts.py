"""The four kinds of part, and the round that they make together."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from typing import ClassVar, NamedTuple

from lorimer.errors import InputError
from lorimer.records import Guidance
from lorimer.search.rounds.lab import Lab
from lorimer.search.rounds.nodes import Aim, Node
from lorimer.search.rounds.program import VALIDATION, Count, Program, Share
from lorimer.search.rounds.steps import together


class Part:
    """Each search works on its own copy, so a part may keep state. It does no I/O, and awaits only the lab."""

    validates: ClassVar[bool] = False
    """Whether it needs validation tasks."""


class Curriculum(Part, ABC):
    """What to learn from."""

    @abstractmethod
    async def aims(self, lab: Lab, parent: Node) -> Sequence[Aim]:
        """One for each edit of this parent that is wanted."""

    def learn(self, lab: Lab, child: Node) -> None:
        """Told of each child that came of its aims, once that is judged."""


class Parent(NamedTuple):
    node: Node
    island: str = ""
    guidance: Guidance = Guidance()


class Population(Part, ABC):
    """What to build on."""

    @abstractmethod
    async def parents(self, lab: Lab) -> Sequence[Parent]:
        """The admitted nodes to edit in this round."""

    def crosses(self, lab: Lab) -> Sequence[Node]:
        """This round's children that are made of earlier edits."""
        return ()


class Judge(Part, ABC):
    """What to keep."""

    @abstractmethod
    async def judge(self, lab: Lab, children: Sequence[Node]) -> None:
        """Measure the children, and `lab.admit` or discard each."""


class Orchestrator(Part, ABC):
    """When to change course."""

    steers: ClassVar[type] = Population
    """The kind of population that it needs."""

    @abstractmethod
    async def steer(self, lab: Lab, population: Population) -> None:
        """Called after each round that had a child."""


@dataclass
class Rounds(Program):
    curriculum: Curriculum
    population: Population
    judge: Judge
    orchestrator: Orchestrator | None = None
    rounds: Count | None = None
    """The most."""
    patience: Count | None = None
    """The most rounds in a row without a new best."""
    protected: tuple[str, ...] = ()
    """Globs of the seed's files that no edit may delete."""
    validation: Share = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        if self.orchestrator and not isinstance(self.population, needed := self.orchestrator.steers):
            raise InputError(
                f"The orchestrator {type(self.orchestrator).__name__} steers {needed.__name__}, but the population is "
                f"{type(self.population).__name__}. Change the population, or have no orchestrator."
            )
        parts = self.curriculum, self.population, self.judge, self.orchestrator
        if not self.validation and any(part and part.validates for part in parts):
            self.validation = VALIDATION

    async def play(self, lab: Lab) -> None:
        gained = worked = 0
        while lab.round != self.rounds:
            lab.round += 1
            best = lab.best()
            if children := await self._breed(lab):
                await self.judge.judge(lab, children)
                for child in children:
                    if child.aim:
                        self.curriculum.learn(lab, child)
                if self.orchestrator:
                    await self.orchestrator.steer(lab, self.population)
            gained = gained if lab.best() is best else lab.round
            worked = lab.round if any(child.fired for child in children) else worked
            if self.patience and lab.round - gained >= self.patience:
                return lab.note("search", f"It ends after {self.patience} rounds without a gain.")
            # Long enough for a curriculum that draws a few tasks a round to have drawn them all.
            if lab.round - worked > 5 + len(lab.tasks) // 2:
                return lab.note("search", "It ends, since no proposer has had an edit that fires for a long time.")
        return lab.note("search", f"It ends after its {self.rounds} rounds.")

    async def _breed(self, lab: Lab) -> list[Node]:
        wanted: list[tuple[Parent, Aim]] = []
        for parent in await self.population.parents(lab):
            wanted += [(parent, aim) for aim in await self.curriculum.aims(lab, parent.node)]
        children = await together(self._child(lab, *pair) for pair in wanted)
        crosses = self.population.crosses(lab)
        lab.nodes += crosses
        return [*filter(None, children), *crosses]

    async def _child(self, lab: Lab, parent: Parent, aim: Aim) -> Node | None:
        ours, theirs = aim.guidance, parent.guidance
        guidance = replace(
            ours,
            proposer=ours.proposer or theirs.proposer,
            advice=f"{theirs.advice}\n\n{ours.advice}".strip(),
            pages={**theirs.pages, **ours.pages},
            protected=tuple(p for p in lab.seed.candidate.files if any(fnmatch(p, glob) for glob in self.protected)),
        )
        child, _ = await lab.propose(parent.node, replace(aim, guidance=guidance))
        if child:
            child.island = parent.island
        return child
