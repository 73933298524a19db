"""Run folders as earlier releases wrote them, with a scripted model. Never change one: add another."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

import lorimer
from lorimer.store import FolderStore
from lorimer.store.database import MIGRATIONS


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_run_of_each_format_opens_whole(project, version):
    shutil.copytree(Path(__file__).with_name("formats") / str(version), "run")
    result = lorimer.resume("run")
    assert (result.verdict.verdict, result.verdict.after) == ("better", 1)
    assert (lorimer.export("run", "shipped") / "hint").read_text() == "Be careful.\n"
    with closing(FolderStore(Path("run"))) as store:
        assert sum(bool(rollout.spent.calls) for rollout in store.rollouts()) == result.spent.rollouts
        assert all("Say " in str(store.tape(rollout)[0].request) for rollout in store.rollouts())
