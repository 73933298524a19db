"""Populations with one parent a round: AHE's, GSME's and AutoSaddler's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from lorimer.candidates import Edit
from lorimer.search.rounds.lab import Lab, prompt
from lorimer.search.rounds.nodes import Node
from lorimer.search.rounds.parts import Parent, Population
from lorimer.search.rounds.ratings import form

_SHOWN = 8


@dataclass
class OneLine(Population):
    """Always go on from the newest. The best so far is still the one that is chosen."""

    async def parents(self, lab: Lab) -> Sequence[Parent]:
        return [Parent(lab.admitted[-1])]


def where(edit: Edit) -> str:
    """The deepest kind of component that an edit touches."""
    kinds = set()
    for path in map(PurePosixPath, edit.changes):
        if {"memory", "skills"} & set(path.parts):
            kinds.add("knowledge")
        elif path.suffix in (".toml", ".json", ".yaml", ".yml", ".ini"):
            kinds.add("config")
        else:
            kinds.add("prompt" if path.suffix in (".md", ".txt", ".j2", ".jinja") else "runtime")
    return next(kind for kind in ("runtime", "config", "knowledge", "prompt") if kind in kinds)


@dataclass
class EliteArchive(Population):
    """The best admitted edit in each cell of where × why. Each round the best candidate takes in one that it lacks."""

    recombine: bool = True

    async def parents(self, lab: Lab) -> Sequence[Parent]:
        return [Parent(lab.best())]

    def crosses(self, lab: Lab) -> Sequence[Node]:
        elites = self.elites(lab)
        if elites:
            lab.note("archive", "", {" × ".join(cell): node.edits[0].id for cell, node in elites.items()})
        best = lab.best()
        paths = {path for edit in best.candidate.edits for path in edit.changes}
        for node in sorted(elites.values(), key=lambda node: -node.gain) if self.recombine else ():
            child = best.child(node.edits) if paths.isdisjoint(node.edits[0].changes) else None
            if child and all(child.candidate.key != other.candidate.key for other in lab.nodes):
                return [child]
        return []

    def elites(self, lab: Lab) -> dict[tuple[str, str], Node]:
        ranked = sorted((node for node in lab.nodes if node.aim and node.fate == "kept"), key=lambda node: node.gain)
        return {(where(node.edits[0]), node.edits[0].pattern): node for node in ranked}


@dataclass
class CandidateGraph(Population):
    """When the graph grows, a model continues, reverts, or cherry-picks an edit. With none, the best is edited."""

    _parent: Node | None = field(default=None, init=False)
    _size: int = field(default=1, init=False)

    async def parents(self, lab: Lab) -> Sequence[Parent]:
        if len(lab.admitted) > self._size:
            self._parent = await self._choose(lab)
            self._size = len(lab.admitted)
        return [Parent(self._parent or lab.best())]

    async def _choose(self, lab: Lab) -> Node | None:
        newest, best = lab.admitted[-1], lab.best()
        others = sorted(lab.admitted[:-1], key=lab.score, reverse=True)[:_SHOWN]
        moves = {f"continue from {newest.name}": newest} | {f"revert to {node.name}": node for node in others}
        made = {node.candidate.key for node in lab.nodes}
        for donor in [newest, *others]:
            if (child := best.child(donor.edits)) and child.candidate.key not in made:
                moves[f"cherry-pick {donor.edits[-1].id} onto {best.name}"] = child
        scores = "\n".join(f"- {node.name}: {lab.score(node):.3f}" for node in [newest, *others])
        text = prompt("parent", scores=scores, lineage=lab.lineage(), moves="\n".join(moves))
        answer: Any = await lab.ask("parent", text, form("Parent", move=moves))
        node = moves[answer.move] if answer else None
        if node and node not in lab.admitted:
            node.reason = "it was cherry-picked"
            await lab.admit([node])
        return node
