"""MILO's orchestrator: what to do about an island that has stopped gaining."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

from lorimer.search.rounds.islands import Island, Islands
from lorimer.search.rounds.lab import Lab, prompt
from lorimer.search.rounds.nodes import Node
from lorimer.search.rounds.parts import Orchestrator, Population
from lorimer.search.rounds.program import Count
from lorimer.search.rounds.ratings import form

_MOST_ISLANDS = 6


class Move(NamedTuple):
    kind: str
    words: str
    sign: str
    """What in the measurements calls for it, if anything does."""
    make: Callable[[], object]


@dataclass
class FourMoves(Orchestrator):
    """Code lists the moves that can be made, and a model makes two at most. Without one, the measurements choose."""

    steers: ClassVar[type] = Islands

    patience: Count = 3
    _leaders: dict[str, tuple[Node, int]] = field(default_factory=dict, init=False)
    """Each island's best, and the round since which it has been waiting for a better."""

    async def steer(self, lab: Lab, population: Population) -> None:
        assert isinstance(population, Islands)
        for island in population.islands:
            best = lab.best(island.members(lab))
            leader, since = self._leaders.get(island.name, (island.root, lab.round - 1))
            self._leaders[island.name] = best, since if best is leader else lab.round
        stalled = [one for one in population.islands if lab.round - self._leaders[one.name][1] >= self.patience]
        for island in stalled:
            self._leaders[island.name] = self._leaders[island.name][0], lab.round
            moves = [*_focus(lab, population, len(stalled) == len(population.islands))]
            moves += [*_speciate(lab, population, island), *_grafts(lab, population, island)]
            moves += _reassignments(lab, population, island)
            await _choose(lab, population, island, {move.words: move for move in moves})


async def _choose(lab: Lab, population: Islands, island: Island, moves: dict[str, Move]) -> None:
    if not moves:
        return
    islands = "\n".join(
        f"- {one.name}: mutator {one.mutator}, {len(one.members(lab))} admitted, "
        f"best {(best := lab.best(one.members(lab))).name} at {lab.score(best):.0%}"
        for one in population.islands
    )
    menu = "\n".join(f"- {move.words}{f' ({move.sign})' * bool(move.sign)}" for move in moves.values())
    text = prompt("orchestrator", island=island.name, islands=islands, lineage=lab.lineage(), moves=menu)
    answer: Any = await lab.ask("orchestrator", text, form("Moves", first=["none", *moves], second=["none", *moves]))
    if answer:
        wanted = [moves[words] for words in (answer.first, answer.second) if words in moves]
    else:
        wanted = [move for move in moves.values() if move.sign] or [m for m in moves.values() if m.kind == "reassign"]
    kinds: dict[str, Move] = {}
    for move in wanted:
        kinds.setdefault(move.kind, move)
    for move in list(kinds.values())[:2]:
        move.make()
        why = "the model's choice" if answer else f"by rule: {move.sign or 'nothing else is called for'}"
        lab.note("move", f"{island.name} has stalled, so {move.words} ({why}).", move.kind)


def _reassignments(lab: Lab, population: Islands, island: Island) -> Iterator[Move]:
    lately = [node for node in lab.nodes if node.island == island.name][-3:]
    sign = "" if any(node.fate == "kept" for node in lately) else "its last edits were inert or rejected"
    at = population.mutators.index(island.mutator)
    for mutator in population.mutators[at + 1 :] + population.mutators[:at]:
        yield Move("reassign", f"reassign it to {mutator}", sign, partial(setattr, island, "mutator", mutator))


def _grafts(lab: Lab, population: Islands, island: Island) -> Iterator[Move]:
    best = lab.best(island.members(lab))
    failed = {rollout.task for rollout in lab.failures(best, lab.tasks)}
    donors = {other.name: lab.best(other.members(lab)) for other in population.islands if other is not island}
    solved = {name: sum(t in d.rollouts and not lab.failures(d, [t]) for t in failed) for name, d in donors.items()}
    for name in sorted(donors, key=lambda name: -solved[name]):
        if not set(donors[name].candidate.edits) <= set(best.candidate.edits):
            enough = solved[name] >= max(len(failed) / 5, 1)
            sign = f"it solves {solved[name]} of this island's {len(failed)} failures" * enough
            yield Move("graft", f"graft the best of {name}", sign, partial(setattr, island, "donor", donors[name]))


def _speciate(lab: Lab, population: Islands, island: Island) -> Iterator[Move]:
    def split(root: Node) -> None:
        new = population.found(root, island.mutator)
        for node in lab.nodes:
            if node.island == island.name and root in node.line:
                node.island = new.name

    best = lab.best(island.members(lab))
    aside = [node for node in island.members(lab) if node not in best.line]
    if aside and len(population.islands) < _MOST_ISLANDS:
        node = min(aside, key=lambda node: node.likeness(best, lab.tasks))
        unlike = 1 - node.likeness(best, lab.tasks)
        sign = f"it is crowded out, and differs from the best on {unlike:.0%} of tasks" * (unlike >= 0.25)
        yield Move("speciate", f"speciate {node.name} into a new island", sign, partial(split, node))


def _focus(lab: Lab, population: Islands, all_stalled: bool) -> Iterator[Move]:
    """A task's regret is the best reward that any admitted candidate has on it, less their mean."""
    rewards = {t: [node.reward(t) for node in lab.admitted if t in node.rollouts] or [0.0] for t in lab.tasks}
    unsolved = [task for task in lab.tasks if min(rewards[task]) < lab.pass_at]
    tasks = sorted(unsolved, key=lambda task: fmean(rewards[task]) - max(rewards[task]))[: len(lab.tasks) // 4 + 1]
    if set(tasks) != set(lab.focus):
        scores = [lab.score(lab.best(island.members(lab))) for island in population.islands]
        sign = "all islands are at one ceiling" * (all_stalled and max(scores) - min(scores) <= 0.05)
        yield Move("focus", "switch to the high-regret tasks", sign, partial(setattr, lab, "focus", tasks))
