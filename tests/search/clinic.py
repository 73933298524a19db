"""A bench with known truth: a weak agent that must act, solve and finish, and a shelf of edits to offer it."""

from __future__ import annotations

import random
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from lorimer.candidates import Candidate, Change, Edit, File
from lorimer.errors import OverBudget
from lorimer.records import Decision, Diagnosis, Note, Proposed, Record, Rollout, Task, Usage

STAGES = ("act", "solve", "finish")


@dataclass(frozen=True)
class Remedy:
    """Without a `stage` it changes the first request. With one, it changes nothing until it fires before the next."""

    name: str
    treats: str | None = None
    boosts: dict[str, float] = field(default_factory=dict)
    stage: str | None = None
    repairs: float = 0.0
    meddles: float = 0.0
    ruins: float = 0.0
    needs: str | None = None
    needs_successes: bool = False
    cost: float = 1.0
    path: str | None = None
    paid: bool = False
    """It is written from the failures shown, at a price."""
    memorizes: bool = False


class Clinic:
    pass_at = 1.0
    one_proposal_at_a_time = False

    def __init__(
        self,
        shelf: Sequence[Remedy],
        budget: float,
        seed: int = 0,
        *,
        tasks: int = 45,
        skill: tuple[float, float, float] = (1.0, 0.5, 1.0),
        spread: float = 1.5,
        replay: bool = True,
        partial: bool = False,
    ) -> None:
        self.seed = Candidate({})
        self.tasks = [Task(str(i)) for i in range(tasks)]
        self.budget, self.spent = budget, 0.0
        self.records: list[Record] = []
        self.shelf = {remedy.name: remedy for remedy in shelf}
        self._replay, self._partial = replay, partial
        self.skill = np.random.default_rng(seed).normal(skill, spread, (tasks + 1000, len(STAGES)))
        self._dice = random.Random(seed)
        self._tapes: list[dict[tuple, float]] = []
        self._faults: list[str] = []
        self._offered: dict[str, Edit] = {}
        self._lock = threading.Lock()

    def run(self, candidate: Candidate, task: str, parent: Rollout | None, purpose: str) -> Rollout:
        with self._lock:
            parent = parent if self._replay else None
            taped, tape, fork = self._tapes[parent.id] if parent else {}, {}, None

            def roll(request: tuple) -> float:
                nonlocal fork
                if fork is None and request not in taped:
                    self._pay(1)
                    fork = len(tape)
                tape[request] = taped[request] if fork is None else self._dice.random()
                return tape[request]

            fault = self._play(candidate.edit_ids, int(task), roll)
            reward = 1.0 if not fault else 0.3 * STAGES.index(fault) * self._partial
            cost = float(np.prod([self.shelf[name].cost for name in candidate.edit_ids]))
            spent, afresh = Usage(cost=float(fork is not None)), Usage(cost=cost * (1 + tape[next(iter(tape))] / 2))
            origin = (parent.id, fork) if parent else (None, None)
            facts = (candidate.key, candidate.edit_ids, purpose, reward, "scored", "", "", spent, afresh, 0.0)
            self.records.append(rollout := Rollout(len(self._tapes), task, *facts, *origin))
            self._tapes.append(tape)
            self._faults.append(fault)
            return rollout

    def probe(self, candidate: Candidate, parent: Rollout, purpose: str) -> Note:
        taped, asked = self._tapes[parent.id], []
        self._play(candidate.edit_ids, int(parent.task), lambda request: asked.append(request) or taped.get(request, 0))
        fork = next((at for at, request in enumerate(asked) if request not in taped), None)
        self.records.append(note := Note("probe", "", fork, purpose))
        return note

    def cut_short(self) -> None:
        """Its jobs take no time."""

    def diagnose(self, rollout: Rollout) -> Diagnosis:
        self.records.append(diagnosis := Diagnosis(rollout.id, (self._faults[rollout.id],)))
        return diagnosis

    def propose(
        self, candidate: Candidate, pattern: str, failures: Sequence[Rollout], successes: Sequence[Rollout]
    ) -> Proposed:
        with self._lock:
            proposed = Proposed(pattern, None, exhausted=True)
            for name, remedy in self.shelf.items():
                if name in self._offered or remedy.treats not in (pattern, None):
                    continue
                if remedy.needs_successes and not successes:
                    continue
                self._pay(2.0 * remedy.paid)
                read = failures if remedy.paid else successes[:2] if remedy.needs_successes else ()
                changes = {remedy.path or name: Change(None, File.of(name))}
                origin = tuple(rollout.id for rollout in read), frozenset(rollout.task for rollout in read)
                proposer = "writer" if remedy.paid else "library"
                edit = Edit(name, changes, proposer=proposer, pattern=pattern, evidence=origin[0], seen=origin[1])
                self._offered[name] = edit
                proposed = Proposed(pattern, edit, spent=Usage(cost=2.0 * remedy.paid))
                break
            self.records.append(proposed)
            return proposed

    def decide(self, decision: Decision) -> None:
        self.records.append(decision)

    def history(self) -> list[Record]:
        return list(self.records)

    def left(self) -> float:
        return 1 - self.spent / self.budget

    def price(self, record: Rollout | Diagnosis | Proposed) -> float:
        return (record.spent.cost or 0.0) / self.budget

    def decisions(self, name: str) -> list[Decision]:
        return [record for record in self.records if isinstance(record, Decision) and record.edit == name]

    def rollouts(self) -> list[Rollout]:
        return [record for record in self.records if isinstance(record, Rollout)]

    def score(self, names: Sequence[str]) -> float:
        """The exact pass rate on tasks that the search cannot see."""
        remedies = self._active(names)
        total = np.ones(1000)
        for i, stage in enumerate(STAGES):
            right = expit(self.skill[-1000:, i] + sum(remedy.boosts.get(stage, 0) for remedy in remedies))
            for remedy in (remedy for remedy in remedies if remedy.stage == stage):
                right = right * (1 - remedy.meddles * remedy.ruins) + (1 - right) * remedy.repairs
            total *= right
        return float(total.mean())

    def _active(self, names: Sequence[str]) -> list[Remedy]:
        return [self.shelf[name] for name in names if self.shelf[name].needs in (None, *names)]

    def _play(self, names: Sequence[str], task: int, roll) -> str:
        """The first stage that went wrong, if any."""
        remedies = self._active(names)
        memorized = any(r.memorizes and str(task) in self._offered[r.name].seen for r in remedies)
        request: tuple = tuple(name for name in names if not self.shelf[name].stage)
        faults = []
        for i, stage in enumerate(STAGES):
            request += (stage,)
            luck = roll(request)
            boost = sum(remedy.boosts.get(stage, 0) for remedy in remedies) + 20 * memorized
            right = luck < expit(self.skill[task, i] + boost)
            for remedy in (self.shelf[name] for name in names if self.shelf[name].stage == stage):
                meddles = random.Random(f"{luck}{remedy.name}").random() < remedy.meddles
                if meddles or (remedy.repairs and not right):
                    request += (remedy.name,)
                    right = (
                        roll(request) >= remedy.ruins
                        if right
                        else roll(request) < remedy.repairs * (remedy in remedies)
                    )
            faults += [] if right else [stage]
        return faults[0] if faults else ""

    def _pay(self, price: float) -> None:
        if self.spent + price > self.budget:
            raise OverBudget("The budget is used up.")
        self.spent += price


def library(seed: int) -> list[Remedy]:
    """Fifteen free edits, of which four matter and one only in company, and then a writer with no talent."""
    cures = [
        Remedy("unfenced", "act", stage="act", repairs=0.7),
        Remedy("examples", boosts={"act": 2.5, "solve": 1.5}, needs_successes=True, cost=1.5),
        Remedy("stop", "finish", stage="finish", repairs=0.8),
        Remedy("look", boosts={"solve": 1.2}, needs="stop", cost=1.2),
        Remedy("lecture", boosts={"act": -1.5}, cost=1.2),
        Remedy("verifier", stage="finish", meddles=1.0, ruins=0.4, cost=1.5),
        *(Remedy(f"advice{i}", cost=1.05) for i in range(3)),
        *(Remedy(f"guard{i}", STAGES[i], stage=STAGES[i], meddles=0.7, cost=1.1) for i in range(3)),
        *(Remedy(f"asleep{i}", stage="solve") for i in range(3)),
    ]
    random.Random(seed).shuffle(cures)
    return cures + [Remedy(f"rewrite{i}", boosts={"solve": -0.5 * (i % 2)}, paid=True) for i in range(60)]
