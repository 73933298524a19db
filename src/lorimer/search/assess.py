"""From an edit's rollouts to a belief about it, and to the rollout that would sharpen that belief most."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lorimer.search.ledger import Entry, Ints, Ledger, size
from lorimer.search.objectives import Objective
from lorimer.search.survey import Survey
from lorimer.stats import effects
from lorimer.stats.effects import FIRING, Floats

AIMED_AT, OTHER, PASSED = range(3)
"""The strata of tapes: failed by the edit's pattern, failed otherwise, and passed."""
FREE_REPLAY = 0.03
"""What a replay that does not fire is reckoned to cost, in fresh rollouts. It does take time."""


@dataclass(frozen=True)
class Belief:
    effect: float
    """The expected gain in mean reward."""
    saving: float
    worth: float
    """The expected worth to the objective."""
    chance: float
    """The chance that its worth is above zero."""
    regret: float
    """What deciding now is expected to lose, against knowing the truth."""
    helps: float
    """The chance that it helps anywhere."""
    supported: bool
    """Whether rollouts on tasks that it has not seen speak for it, the more strongly the dearer it makes them."""
    harm: Floats
    """The share of passes that it is expected to lose, by task."""
    helped: Floats
    """The chance that it helps, by task."""
    trials: int
    firing: float
    insight: Floats
    """The share of the doubt about its worth that one more fresh rollout would remove, by task."""
    surplus: Floats
    """How many more fresh rollouts each task has with it than without."""
    tapes: list[tuple[float, int]]
    """The rows best replayed next, each with the share of doubt removed per price of a fresh rollout, best first."""

    @cached_property
    def most_insight(self) -> float:
        return float(self.insight.max())


def assess(ledger: Ledger, survey: Survey, entry: Entry, prior: Floats, objective: Objective) -> Belief:
    """`survey` is without the edit. Tasks that the edit has seen play no part."""
    unseen = ~entry.seen
    # Tempered, since a task that nothing has solved yet may be just what this edit is for.
    share, solvable = survey.share(entry.pattern), survey.solvable(entry) ** 0.6
    before = effects.chance_of_help(share, solvable)
    helped = np.repeat(before[:, None], len(effects.HARM), axis=1)
    log: Floats = np.zeros((*helped.shape[:2], 1, 1))
    rows = np.array(entry.rows, np.intp)
    rows = rows[unseen[ledger.task[rows]]]
    surplus = -survey.tally.trials
    if len(rows):
        tally = survey.tally_of(rows)
        # In a large suite most tasks were never run without a kept edit, and say nothing of it.
        compared = survey.tally.trials > (0.1 if entry.fate == "kept" else 0)
        tried, rows = np.flatnonzero((tally.trials > 0.01) & compared), rows[compared[ledger.task[rows]]]
        log, helped[:, :, tried] = effects.fresh_likelihood(survey.rates[tried], tally.at(tried), before[:, tried])
        surplus = surplus + tally.trials
    expected = effects.fresh_reward(survey.rates, helped)
    # The gain that matters is on tasks to come, so the luck of being helped on this or that task is left out.
    typical = effects.fresh_reward(survey.rates, before[:, None]).mean(axis=2)
    effect = (typical - typical[0, 0])[:, :, None, None]
    unmended = _unmended(ledger, entry, rows)
    replays = None if entry.early else _Replays(ledger, survey, entry, share, solvable)
    if replays:
        log = log + replays.log_likelihood
        effect = replays.effect
    posterior = np.exp(log - log.max()) * prior
    posterior /= posterior.sum()
    saving, saving_doubt = _saving(ledger, survey, entry, rows)
    worth = objective.worth(effect, saving)
    mean = float((posterior * worth).sum())
    swing = objective.saving * saving_doubt
    upside = float((posterior * (np.maximum(worth + swing, 0) + np.maximum(worth - swing, 0))).sum()) / 2
    leverage = posterior * (worth - mean)
    doubt = float((leverage * (worth - mean)).sum()) + swing**2 + 1e-12
    trials = len(rows) + len(entry.replays)
    on_cost = swing**2 / (trials + 2)
    marginal = posterior.sum(axis=(2, 3))
    flat = expected.reshape(-1, len(share))
    reward = marginal.ravel() @ flat
    insight = (leverage.sum(axis=(2, 3)).ravel() @ flat) ** 2 / (reward * (1 - reward) + 0.02)
    helps = 1 - float(marginal[0].sum())
    expected_help = 1 - float(prior[0].sum())
    support = helps * (1 - expected_help) / ((1 - helps) * expected_help + 1e-12)
    convincing = support > min(1 + 4 * max(-saving - 0.05, 0), 2) and _has_outdone(ledger, entry, rows)
    convincing &= unmended is None
    focus = unseen.astype(np.float64)
    if unmended is not None:
        focus[np.bincount(ledger.task[unmended], minlength=len(share)) == 0] *= 0.3
    return Belief(
        effect=float((posterior * effect).sum()),
        saving=saving,
        worth=mean,
        chance=float((posterior * (worth > swing)).sum() + (posterior * (worth > -swing)).sum()) / 2,
        regret=upside - max(mean, 0),
        helps=helps,
        supported=convincing or saving > max(2 * saving_doubt, objective.upkeep / objective.saving),
        harm=(marginal.sum(axis=0) @ effects.HARM) * (survey.rates @ effects.FRAGILITY),
        helped=marginal.ravel() @ helped.reshape(flat.shape),
        trials=trials,
        firing=replays.firing(posterior) if replays else 1.0,
        insight=(insight + on_cost) / doubt * focus / (1 + np.maximum(surplus + survey.tally.trials, 0) / 6),
        surplus=surplus,
        tapes=replays.best(posterior, leverage / doubt**0.5, on_cost / doubt, unmended) if replays else [],
    )


def _has_outdone(ledger: Ledger, entry: Entry, rows: Ints) -> bool:
    """Whether it ever did better than the incumbent's worst. A kept edit may have mended all the older failures."""
    best = max([*ledger.reward[rows].tolist(), *(replay.reward for _, replay in entry.replays if replay.fired), 0.0])
    return best > 0 and all(len(kept.rows) < 5 or ledger.reward[kept.rows].min() < best for kept in ledger.kept)


def _unmended(ledger: Ledger, entry: Entry, rows: Ints) -> Ints | None:
    """The rows that fail by its pattern despite the edits kept for that, if it has yet to do better than one.

    On tapes from before those edits, a copy of one would look just as good.
    """
    if not entry.evidence or (relapses := ledger.relapses(entry.pattern, entry)) is None:
        return None
    relapses = np.setdiff1d(relapses, np.array(entry.rows, np.intp), assume_unique=True)
    worst = np.ones(len(ledger.tasks))
    np.minimum.at(worst, ledger.task[relapses], ledger.reward[relapses])
    rescued = any(replay.reward > ledger.reward[row] and row in relapses for row, replay in entry.replays)
    return None if rescued or (ledger.reward[rows] > worst[ledger.task[rows]]).any() else relapses


def _saving(ledger: Ledger, survey: Survey, entry: Entry, rows: Ints) -> tuple[float, float]:
    """The log of how much cheaper the edit makes a rollout, shrunk toward nothing, and its standard error."""
    before = np.concatenate([survey.cost[ledger.task[rows]], [ledger.cost[row] for row, _ in entry.replays]])
    after = np.concatenate([survey.row_cost[rows], [size(replay.afresh) for _, replay in entry.replays]])
    known = before > 0
    count = int(known.sum())
    if not count:
        return 0.0, 0.2
    change = (before - after)[known] / before[known].mean()
    # Tapes are drawn by result, and failures are often the long ones. So each kind counts by its share of all.
    passes = (survey.reward >= ledger.pass_at).astype(np.intp)
    kinds = passes[np.array([row for row, _ in entry.replays], np.intp)]
    shares, counts = np.bincount(passes, minlength=2) / len(passes), np.bincount(kinds, minlength=2)
    weight = np.concatenate([np.ones(len(rows)), shares[kinds] * len(kinds) / counts[kinds]])[known] / count
    mean = float(weight @ change)
    noise = float(weight**2 @ (change - mean) ** 2) + 0.05 / count**2 + 0.04 * max(1 - float(weight.sum()), 0) ** 2
    trust = 0.04 / (0.04 + noise)
    return -math.log(max(1 - mean, 0.05)) * trust, (noise * trust) ** 0.5


class _Replays:
    """What replays say. Tapes are drawn by stratum, and each stratum counts by its share of all rollouts."""

    def __init__(self, ledger: Ledger, survey: Survey, entry: Entry, share: Floats, solvable: Floats) -> None:
        self._ledger, self._survey, self._entry, self._solvable = ledger, survey, entry, solvable
        self._share = share
        pattern = ledger.patterns.get(entry.pattern)
        aimed = True if pattern is None else ledger.blame[pattern, : survey.size] > 0
        self._stratum = np.where(survey.reward >= ledger.pass_at, PASSED, np.where(aimed, AIMED_AT, OTHER))
        self._used = rows = np.array([row for row, _ in entry.replays], np.intp)
        fired = np.array([replay.fired for _, replay in entry.replays], bool)
        reward = np.array([min(max(replay.reward, 0.0), 1.0) for _, replay in entry.replays])
        task, stratum, weight = survey.task[rows], self._stratum[rows], np.minimum(1.5 * survey.weight[rows], 1)
        tried, hits = np.bincount(stratum, weight, 3), np.bincount(stratum, weight * fired, 3)
        self._fires = (hits[:PASSED] + np.array([0.7, 0.4])) / (tried[:PASSED] + 1)
        failing = np.stack([survey.failing * share, survey.failing * (1 - share)]) / len(share)
        self._failing = float(failing.sum())
        self._on_failures = float(self._fires @ failing.sum(axis=1)) / self._failing
        # Firing on a failure is itself a sign that the edit's cause is present, whatever the diagnosis said.
        self._relevance = np.array([1.0, 0.35, 0.35])
        self.effect = self._effect(np.concatenate([failing, [(1 - survey.failing) / len(share)]]))
        # Replays of one task are not independent, since an edit helps on a task or does not.
        repeats = np.bincount(task, fired, len(share))[task[fired]]
        outcomes = effects.log_likelihood(reward[fired], 1.0, self._reward(rows[fired]))
        self.log_likelihood = outcomes @ (weight[fired] / (0.75 + 0.25 * repeats))
        self.log_likelihood += effects.log_likelihood(hits[PASSED], tried[PASSED], FIRING)

    def firing(self, posterior: Floats) -> float:
        return self._failing * self._on_failures + (1 - self._failing) * float((posterior * FIRING).sum())

    def best(self, posterior: Floats, leverage: Floats, on_cost: float, first: Ints | None) -> list[tuple[float, int]]:
        survey, ledger = self._survey, self._ledger
        uses = np.bincount(survey.task[self._used], minlength=len(self._solvable))
        appeal = (~self._entry.seen * self._solvable / (1 + uses / 2))[survey.task] * survey.weight
        appeal *= 1.3 - np.abs(survey.usual - survey.reward)
        appeal *= np.where(self._stratum == AIMED_AT, self._share[survey.task], 1)
        if first is not None:
            appeal[first] *= 10
        appeal[self._used] = 0
        appeal[survey.weight < 0.25] = 0
        picks = []
        for choice in (appeal * (self._stratum == stratum) for stratum in range(3)):
            for _ in range(4):
                if choice[row := choice.argmax()] <= 0:
                    break
                picks.append(row)
                choice[survey.task == survey.task[row]] *= 0.5
                choice[row] = 0
        rows = np.array(picks, np.intp)
        if not len(rows):
            return []
        fires = self._firing_on(self._stratum[rows])
        weights = np.array([posterior, leverage])
        fire, fire_pull = weights.sum(axis=(1, 2, 3)) @ fires
        win, win_pull = weights.reshape(2, -1) @ (fires * self._reward(rows)).reshape(-1, len(rows))
        outcomes = (win, win_pull), (fire - win, fire_pull - win_pull), (1 - fire, fire_pull)
        insight = on_cost + sum(pull**2 / (chance + 0.01) for chance, pull in outcomes)
        price = FREE_REPLAY + fire * max(min(ledger.price("fork") / ledger.price("fresh"), 1), 0.3)
        rate = insight / price * survey.weight[rows] / (1 + uses[survey.task[rows]] / 4)
        return sorted(zip(rate.tolist(), rows.tolist(), strict=True), reverse=True)

    def _effect(self, mass: Floats) -> Floats:
        """The gain over a placebo on each stratum's average tape, summed by the strata's `mass` on each task."""
        survey, total = self._survey, mass.sum(axis=1) + 1e-9
        usual = np.bincount(self._stratum, survey.weight * survey.usual, 3) + 1 - self._failing
        usual /= np.bincount(self._stratum, survey.weight, 3) + 1
        helped = effects.chance_of_help(self._relevance, mass @ self._solvable / total)
        reward = effects.replay_reward(np.array([0.0, 0.0, 1.0]), usual.astype(np.float64), helped, self._on_failures)
        effect: Floats = ((reward - reward[0, 0]) * self._firing_on(np.arange(3))) @ total
        return effect

    def _firing_on(self, stratum: Ints) -> Floats:
        return np.where(stratum == PASSED, FIRING[:, None], self._fires[np.minimum(stratum, OTHER)])

    def _reward(self, rows: Ints) -> Floats:
        survey = self._survey
        task = survey.task[rows]
        # One diagnosis is fallible, so what all of a task's diagnoses say counts for a failed tape.
        relevance = np.where(self._stratum[rows] == PASSED, self._relevance[PASSED], self._share[task])
        helped = effects.chance_of_help(relevance, self._solvable[task])
        return effects.replay_reward(survey.reward[rows], survey.usual[rows], helped, self._on_failures)
