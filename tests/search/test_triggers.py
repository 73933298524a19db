"""What the search learns from probes, and from failures that outlast a kept edit."""

import itertools
import random
from collections import Counter

import pytest

import lorimer
from lorimer import Agent, Finding, Proposal, Reply, Task, Usage
from lorimer.errors import InfrastructureError
from lorimer.run import bench
from lorimer.search import ledger, triggers
from tests.search.rounds.ward import Ward, cure, edit, fixed


def astray(**ailments):
    """Its one edit is written from a cough, and cures a limp."""
    ward = Ward(well=12, cough=12, limp=12)
    edits = [edit(**ailments)]
    ward.rest = lambda brief: edits.pop() if brief.pattern == "cough" and edits else None
    return ward


def test_an_edit_that_another_pattern_sets_off_is_raced_on_that_pattern():
    ward = astray(fixes=["limp"])
    assert fixed(ward.optimize("default", max_rollouts=200)) == {"limp"}
    assert not any(rollout.fired for rollout in ward.rollouts("screen"))
    assert ward.calls == sum(rollout.spent.calls for rollout in ward.rollouts())


def test_an_edit_that_fires_on_everything_gets_no_second_race():
    ward = astray(breaks=["well", "cough", "limp"])
    ward.optimize("default", max_rollouts=200)
    assert ward.notes("probe")
    assert "does not fix" in ward.decision("e1").reason
    assert not ward.rollouts("replay")


def test_probes_stop_once_they_have_taken_their_share_of_the_time(monkeypatch):
    monkeypatch.setattr(ledger, "_PROBING_SECONDS", 1e-9)
    monkeypatch.setattr(ledger, "_PROBING_SHARE", 0)
    ward = astray(fixes=["limp"])
    ward.optimize("default", max_rollouts=200)
    assert len(ward.notes("probe")) == 1


def test_a_probe_whose_sandbox_is_lost_is_made_again(monkeypatch):
    attempts, fork_of = itertools.count(), bench.fork_of

    def unreliable(*arguments):
        if next(attempts) % 2 == 0:
            raise InfrastructureError("The worker is gone.")
        return fork_of(*arguments)

    monkeypatch.setattr(bench, "fork_of", unreliable)
    assert fixed(astray(fixes=["limp"]).optimize("default", max_rollouts=200)) == {"limp"}


def test_a_pattern_that_shows_in_passes_as_in_failures_gets_fewer_proposals():
    """Both kinds of task fail half of the time, and no edit helps. A stammer shows always, and a fall in failures."""
    dice, asked = random.Random(0), Counter()

    def run(candidate, task, call):
        passed = call(task.id) < 0.5
        shown = task.tags[0] if task.tags[0] == "stammer" or not passed else None
        for path, file in candidate.files.items():
            if file.text == shown:
                call(path)
        return float(passed)

    def proposer(brief):
        asked[brief.pattern] += 1
        return Proposal({f"hook{asked.total()}": brief.pattern}, usage=Usage(500))

    lorimer.optimize(
        Agent(run, lambda _: Reply(dice.random(), Usage(100))),
        [Task(f"{kind}-{number}", tags=(kind,)) for kind in ("stammer", "fall") for number in range(20)],
        analyst=lambda trace: Finding((trace.rollout.task.partition("-")[0],)),
        proposer=proposer,
        max_tokens=60_000,
        test_share=0,
        jobs=1,
        out=None,
    )
    assert 3 * asked["stammer"] < asked["fall"]


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_of_many_copies_of_a_cure_one_is_kept(seed, early):
    ward = Ward(well=8, flaky=8, cough=8, limp=8, seed=seed)
    ward.rest = lambda brief: edit() if brief.pattern == "flaky" else cure(brief) | {"early": early}
    result = ward.optimize("default", max_rollouts=400, seed=seed)
    assert fixed(result) == {"cough", "limp"}
    assert len(result.candidate.edits) == 2


def test_copies_of_a_flaky_cure_get_no_credit_from_tapes_that_are_older_than_it():
    def kept(seed):
        dice, numbers = random.Random(seed), itertools.count()

        def run(candidate, task, call):
            call(task.id)
            return float(task.tags == ("well",) or (bool(candidate.files) and call("cure") < 0.9))

        result = lorimer.optimize(
            Agent(run, lambda _: Reply(dice.random(), Usage(100))),
            [Task(f"{kind}-{number}", tags=(kind,)) for kind in ("well", "cough") for number in range(16)],
            analyst=lambda _: Finding(("cough",)),
            proposer=lambda _: Proposal({f"hook{next(numbers)}": "Cure it."}, usage=Usage(500)),
            max_tokens=40_000,
            test_share=0,
            jobs=1,
            out=None,
        )
        return len(result.candidate.edits)

    counts = [kept(seed) for seed in range(5)]
    assert min(counts) == 1
    assert sum(counts) < 10


def test_a_resumed_search_does_not_probe_an_edit_whose_race_has_begun(project, monkeypatch):
    def stop_in_the_race(event):
        if isinstance(event, lorimer.Rollout) and event.purpose == "replay":
            raise KeyboardInterrupt

    ward = astray(fixes=["limp"])
    options = {"max_rollouts": 200, "test_share": 0, "jobs": 1, "out": "run", **ward.parts}
    with pytest.raises(KeyboardInterrupt):
        lorimer.optimize(ward.agent, ward.tasks, on_event=stop_in_the_race, **options)
    monkeypatch.setattr(triggers, "_best", lambda *_: 0)  # As if there were more to learn.
    assert fixed(lorimer.resume("run", agent=ward.agent, on_event=ward.events.append, **ward.parts)) == {"limp"}
    assert not ward.notes("probe")
