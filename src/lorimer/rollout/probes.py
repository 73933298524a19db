"""Free trials of a harness, which end before any live model call."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from lorimer.candidates import Candidate
from lorimer.records import Json, Reply, Rollout, Task
from lorimer.rollout.executor import Outcome
from lorimer.rollout.masks import Masks, volatile
from lorimer.rollout.replay import Playback
from lorimer.rollout.runner import Runner
from lorimer.rollout.workspace import BrokenCheck

_MOST_MASKS = 12


class _Asked(Exception):
    """The harness wants a live model call, and the first argument is its request."""


def _refuse(request: Json) -> Reply:
    raise _Asked(request)


def before_first_call(runner: Runner, candidate: Candidate, task: Task) -> Outcome | None:
    """How a candidate ends without calling a model, or None if it gets as far as calling one."""
    limits = replace(runner.limits, seconds=min(runner.limits.seconds, 300))
    with suppress(_Asked):
        playback = Playback(None, _refuse, runner.budget, limits, secrets=runner.secrets)
        outcome = runner.executor.execute(
            candidate, replace(task, check=None, answer=task.answer or ""), playback, None
        )
        playback.drain()
        return outcome
    return None


def fork_of(runner: Runner, candidate: Candidate, task: Task, parent: Rollout) -> int | None:
    """How many model calls a candidate would replay before it left a tape, or None if it would not fire."""
    tape = runner.store.tape(parent)
    playback = Playback(tape, _refuse, runner.budget, runner.limits, runner.masks, runner.secrets)
    with suppress(_Asked, BrokenCheck):
        outcome = runner.executor.execute(candidate, task, playback, parent)
        if playback.followed_tape and (outcome.reward, outcome.answer) == (parent.reward, parent.answer):
            return None
    return playback.replayed


def learn_masks(runner: Runner, seed: Candidate, runs: Sequence[tuple[Task, Rollout]]) -> tuple[Masks, str | None]:
    """Replay the unchanged seed and mask the volatile fields that differ. Also says where it still forks, if so."""
    masks, fork = Masks(), None
    for task, rollout in runs:
        found = _masks_for(runner, seed, task, rollout, masks)
        if isinstance(found, str):
            fork = fork or f"On task {task.id!r}, {found}."
        else:
            masks = found
    return masks, fork


def _masks_for(runner: Runner, seed: Candidate, task: Task, rollout: Rollout, masks: Masks) -> Masks | str:
    tape, known = runner.store.tape(rollout), masks.contexts
    calls = [step for step in tape if step.kind == "model"]
    for _ in range(_MOST_MASKS):
        playback = Playback(tape, _refuse, runner.budget, runner.limits, masks, runner.secrets)
        try:
            outcome = runner.executor.execute(seed, task, playback, rollout)
        except _Asked as asked:
            place = f"model call {playback.replayed + 1}"
            if playback.replayed == len(calls):
                return f"{place} is not on the tape"
            request = runner.secrets.hide(asked.args[0]) if runner.secrets else asked.args[0]
            found = volatile(calls[playback.replayed].request, request)
            if isinstance(found, str):
                return f"{place} differs: {found}"
            masks = Masks([*masks.contexts, *found])
        else:
            if masks.contexts != known and outcome.reward != rollout.reward:
                return "a field that varies between rollouts matters to the result"
            return masks
    return "too many fields vary between rollouts"
