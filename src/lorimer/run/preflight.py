"""Finds what is wrong with a seed harness before its rollouts are paid for, or soon after."""

from __future__ import annotations

from collections.abc import Sequence

from lorimer.candidates import Candidate
from lorimer.errors import InputError, RunError
from lorimer.harnesses import has_seed_layout
from lorimer.records import Rollout, Task
from lorimer.rollout import Runner
from lorimer.rollout.masks import Masks
from lorimer.rollout.probes import before_first_call, learn_masks
from lorimer.run.events import Notice
from lorimer.run.session import Session


def require_start(session: Session, runner: Runner, seed: Candidate, tasks: Sequence[Task], *, calls: bool) -> None:
    """With `calls`, a harness that never calls a model is refused too: no budget could end a search with it."""
    if session.options.model is None and has_seed_layout(seed.files) and "config/model.toml" not in seed.files:
        raise InputError("No model is named. Give one, such as --model openai:gpt-5-mini, or put it in lorimer.toml.")
    for task in tasks[:3]:
        outcome = before_first_call(runner, seed, task)
        if outcome is None or (outcome.ending == "scored" and not calls):
            return
    assert outcome
    if outcome.ending != "scored":
        raise InputError(f"The harness fails before its first model call. Fix that first.\n{outcome.feedback}")
    way = "`call`" if session.functions.agent else "the address in OPENAI_BASE_URL or ANTHROPIC_BASE_URL"
    raise InputError(
        f"The harness made no model call through the gateway, so budgets and replay cannot work for it. Use {way}."
    )


def require_life(pilot: Sequence[Rollout]) -> None:
    if pilot and all(rollout.ending == "crashed" and not rollout.afresh.calls for rollout in pilot):
        raise RunError(f"Every rollout of the seed crashed with no reply from the model.\n{pilot[0].feedback}")


def prepare_replay(session: Session, runner: Runner, rollouts: Sequence[Rollout]) -> None:
    """Learn what to mask from a few fresh rollouts of the seed."""
    if session.functions.agent:
        return
    contexts = session.store.get("masks", list[str])
    if contexts is None:
        tasks = {task.id: task for task in session.job.tasks}
        runs = [(tasks[rollout.task], rollout) for rollout in rollouts if rollout.ending != "limit"][:3]
        masks, fork = learn_masks(runner, session.seed, runs)
        session.store.put("masks", list[str], contexts := masks.contexts)
        if fork:
            session.tell(Notice(f"The unchanged seed forks from its own tape, so replay will save less. {fork}"))
    runner.masks = Masks(contexts)
