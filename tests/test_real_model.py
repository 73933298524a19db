"""One short search on the smallest real model. It is too weak to promise a gain, so none is asserted."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from toys import cli

from lorimer.records import Proposed
from lorimer.store import FolderStore


@pytest.mark.real_model
def test_the_demo_runs_from_its_pilot_to_a_verdict(tmp_path):
    small = ["--model", "local:HuggingFaceTB/SmolLM2-135M-Instruct", "--max-rollouts", 36, "--rollout-calls", 2]
    finished = cli("demo", *small, "--out", tmp_path / "run", "--json")
    assert finished.returncode == 0, finished.stderr
    result = json.loads(finished.stdout)
    assert result["interval"][0] <= result["gain"] <= result["interval"][1]
    assert 0 < result["spent"]["rollouts"] <= 36
    assert result["spent"]["cost"] == 0
    assert Path(result["best"], "agent.py").is_file()
    with closing(FolderStore(tmp_path / "run")) as store:
        assert any(isinstance(record, Proposed) and record.edit for record in store.records)
        assert any(rollout.edits and rollout.spent.output_tokens for rollout in store.rollouts())
