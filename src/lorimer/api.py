"""The public verbs. Their keyword options are those of the command line: see `lorimer.run.options`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lorimer import harnesses
from lorimer.budget import Amount
from lorimer.candidates import Candidate
from lorimer.diagnose import Finding
from lorimer.errors import InputError
from lorimer.records import Brief, Proposal, Task, Trace
from lorimer.rollout.function import Agent
from lorimer.rollout.harness import read_harness
from lorimer.run.ablation import Ablation, run_ablation
from lorimer.run.contest import run_comparison
from lorimer.run.evaluation import Evaluation, run_evaluation
from lorimer.run.events import Watcher
from lorimer.run.export import Choice, write_new
from lorimer.run.folders import NEW_RUN, Place, open_run, start
from lorimer.run.optimization import Optimization, planned_test, result_of
from lorimer.run.options import (
    AblateOptions,
    AblationSettings,
    CompareOptions,
    EvalOptions,
    ResumeOptions,
    SearchOptions,
    from_keywords,
)
from lorimer.run.plan import Plan
from lorimer.run.result import Result
from lorimer.run.session import Functions, Job, Session, Verb
from lorimer.run.soundness import Soundness, check_tasks
from lorimer.search import AnyStrategy
from lorimer.store import Store
from lorimer.tasks import check_suite, read_suite

Harness = Place | Agent
Suite = Place | Sequence[Task]


def _ignore(_: object) -> None:
    pass


def init(folder: Place) -> Path:
    """Write the seed harness."""
    return write_new(harnesses.seed(), Path(folder))


def check(tasks: Suite, *, pass_at: float = 1.0, jobs: int = 8) -> Soundness:
    """Find the tasks whose solution fails, that pass untouched, or whose check is flaky."""
    options = from_keywords(EvalOptions, {"pass_at": pass_at, "jobs": jobs})
    return check_tasks(*_suite(tasks, scored_here=True), pass_at=options.pass_at, jobs=options.jobs)


def eval(
    harness: Harness, tasks: Suite, *, out: Place | None = NEW_RUN, on_event: Watcher = _ignore, **options: Any
) -> Evaluation:
    """Score one harness."""
    settings = from_keywords(EvalOptions, options)
    with _start("eval", [harness], tasks, settings, _functions(harness, {}), out, on_event) as session:
        return run_evaluation(session)


def optimize(
    harness: Harness, tasks: Suite, *, out: Place | None = NEW_RUN, on_event: Watcher = _ignore, **options: Any
) -> Result:
    """Search for a better harness, and judge it on sealed tasks.

    `analyst` and `proposer` may be functions, and `strategy` one made of the parts in `lorimer.search`.
    """
    with _optimization(harness, tasks, out, on_event, options) as optimization:
        return optimization.finish()


def plan(
    harness: Harness, tasks: Suite, *, out: Place | None = NEW_RUN, on_event: Watcher = _ignore, **options: Any
) -> Plan:
    """`optimize` as far as its plan, which costs a short pilot. `resume` goes on from there."""
    with _optimization(harness, tasks, out, on_event, options) as optimization:
        return optimization.plan()


def compare(
    a: Harness, b: Harness, tasks: Suite, *, out: Place | None = NEW_RUN, on_event: Watcher = _ignore, **options: Any
) -> Result:
    """Is B better than A?"""
    settings = from_keywords(CompareOptions, options)
    if len({(one.run, one.model) if isinstance(one, Agent) else None for one in (a, b)}) > 1:
        raise InputError("A and B must be two folders, or two Agents that differ only in their files.")
    with _start("compare", [a, b], tasks, settings, _functions(a, {}), out, on_event) as session:
        return run_comparison(session, settings)


def ablate(
    run: Place,
    tasks: Sequence[Place] = (),
    *,
    agent: Agent | None = None,
    out: Place | None = NEW_RUN,
    on_event: Watcher = _ignore,
    **options: Any,
) -> Ablation:
    """Measure each kept edit of a run: on its test tasks, or on other suites. This is a run of its own."""
    given, functions = from_keywords(AblateOptions, options), Functions(agent)
    with open_run(run, exclusive=False) as (store, job):
        edits = _judged(run, store, job).candidate(Candidate(job.harnesses[0]), store).edits
        settings, tested = store.get("options", SearchOptions), set(planned_test(store))
    if ("agent" in job.functions) != bool(agent):
        raise InputError(f"{run}: give agent= exactly when the run was started with one.")
    if not edits:
        raise InputError(f"{run}: this run kept no edit, so there is nothing to ablate.")
    if not tasks and not tested:
        raise InputError(f"{run}: this run sealed no tasks, and its search tasks would flatter it. Give --tasks.")
    suites = {"the test tasks": [task for task in job.tasks if task.id in tested]}
    if tasks:
        suites = {str(p): [replace(task, id=f"{p}:{task.id}") for task in read_suite(Path(p))] for p in tasks}
    job = Job(
        "ablate",
        job.harnesses,
        tuple(task for suite in suites.values() for task in suite),
        (*job.private, Path(run).resolve(), *(Path(place).resolve() for place in tasks)),
        functions.names(),
        edits,
        {name: tuple(task.id for task in suite) for name, suite in suites.items()},
    )
    assert settings
    ablation = AblationSettings.of(settings, given)
    with start(job, ablation, functions, out, on_event) as session:
        return run_ablation(session, ablation)


def resume(
    run: Place,
    *,
    agent: Agent | None = None,
    analyst: Callable[[Trace], Finding] | None = None,
    proposer: Callable[[Brief], Proposal | None] | None = None,
    strategy: AnyStrategy | None = None,
    on_event: Watcher = _ignore,
    **budget: Any,
) -> Result | Evaluation | Ablation:
    """Go on after a stop, or with more budget. A cap that is given is the new total for the whole run."""
    changes, functions = from_keywords(ResumeOptions, budget), Functions(agent, analyst, proposer, strategy)
    with open_run(run, exclusive=True) as (store, job):
        if functions.names() != job.functions:
            needs = ", ".join(f"{name}=" for name in job.functions) or "no Python objects"
            raise InputError(f"{run}: this run was started with {needs}. Resume it from Python with the same.")
        stored = store.get("options", _OPTIONS[job.verb])
        assert stored
        choices = store.get("choices", list[Choice])
        options = stored.under(changes)
        if changes.pick and (job.verb != "optimize" or (choices and not options.caps.exceeds(stored.caps))):
            raise InputError(f"{run}: --pick is for a search whose test tasks are still sealed. Drop it.")
        with Session(job, options, functions, store, on_event) as session:
            if isinstance(options, AblationSettings):
                return run_ablation(session, options)
            if isinstance(options, CompareOptions):
                return run_comparison(session, options)
            if not isinstance(options, SearchOptions):
                return run_evaluation(session)
            if choices and (judged := choices[-1].judged) and not options.caps.exceeds(judged):
                if (options.caps, options.trials) != (stored.caps, stored.trials):
                    caps = " and ".join(judged.shares(Amount()))
                    raise InputError(f"{run}: this run has its verdict. To search on and judge again, raise {caps}.")
                return result_of(session, choices[-1])
            return Optimization(session, options).finish()


def export(run: Place, folder: Place) -> Path:
    """Write a run's chosen harness to a new folder."""
    with open_run(run, exclusive=False) as (store, job):
        return write_new(_judged(run, store, job).files(Candidate(job.harnesses[0]), store), Path(folder))


def _judged(run: Place, store: Store, job: Job) -> Choice:
    judged = [choice for choice in store.get("choices", list[Choice]) or () if choice.judged]
    if not judged:
        fix = "Finish it with `lorimer resume`" if job.verb == "optimize" else "Only `optimize` chooses one"
        raise InputError(f"{run}: this run has no judged harness. {fix}.")
    return judged[-1]


_OPTIONS: dict[str, type[EvalOptions]] = {
    "eval": EvalOptions,
    "optimize": SearchOptions,
    "compare": CompareOptions,
    "ablate": AblationSettings,
}


def _functions(harness: Harness, options: dict[str, Any]) -> Functions:
    """Takes the Python objects out of the options."""
    return Functions(
        harness if isinstance(harness, Agent) else None,
        options.pop("analyst", None),
        options.pop("proposer") if callable(options.get("proposer")) else None,
        options.pop("strategy") if isinstance(options.get("strategy"), AnyStrategy) else None,
    )


def _suite(tasks: Suite, *, scored_here: bool) -> tuple[tuple[Task, ...], tuple[Path, ...]]:
    if isinstance(tasks, str | os.PathLike):
        return tuple(read_suite(Path(tasks))), (Path(tasks).resolve(),)
    check_suite(tasks, scored_here=scored_here)
    return tuple(tasks), ()


@contextmanager
def _optimization(
    harness: Harness, tasks: Suite, out: Place | None, on_event: Watcher, options: dict[str, Any]
) -> Iterator[Optimization]:
    functions = _functions(harness, options)
    settings = from_keywords(SearchOptions, options)
    with _start("optimize", [harness], tasks, settings, functions, out, on_event) as session:
        yield Optimization(session, settings)


def _start(
    verb: Verb,
    subjects: Sequence[Harness],
    tasks: Suite,
    options: EvalOptions,
    functions: Functions,
    out: Place | None,
    on_event: Watcher,
) -> AbstractContextManager[Session]:
    suite, private = _suite(tasks, scored_here=functions.agent is None)
    files = [one.seed() if isinstance(one, Agent) else read_harness(Path(one), private) for one in subjects]
    job = Job(verb, tuple(map(dict, files)), suite, private, functions.names())
    return start(job, options, functions, out, on_event)
