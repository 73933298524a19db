"""The executor for a harness that is a folder and a command."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from lorimer.budget import Meter
from lorimer.candidates import Candidate
from lorimer.errors import InputError
from lorimer.gateway import Gateway
from lorimer.records import Ending, Json, Reply, Rollout, Task
from lorimer.rollout.executor import Outcome
from lorimer.rollout.folder import read_small, write_files
from lorimer.rollout.harness import CONFIG, HarnessConfig
from lorimer.rollout.home import prepare_home
from lorimer.rollout.replay import Playback
from lorimer.rollout.secrets import Secrets
from lorimer.rollout.workshop import HARNESS, run_connected
from lorimer.rollout.workspace import FEEDBACK_LIMIT, Workspace
from lorimer.sandbox import HOME, Box, Finished, has_overlays, scratch

ANSWER_LIMIT = 1 << 20
_OUT = "/lorimer/out"


class SandboxExecutor:
    def __init__(self, seed: Candidate, gateway: Gateway, hidden: Sequence[Path]) -> None:
        self.config = HarnessConfig.of(seed.files)
        self.secrets = Secrets(self.config.secrets())
        self._seed, self._gateway, self._hidden = seed, gateway, hidden
        env = self.config.environment()
        for name, value in env.items():
            if value in gateway.secrets:
                raise InputError(f"{CONFIG}: env passes {name}, a provider's key. Remove it: the gateway holds that.")
        for path, file in seed.files.items():
            if any(key.encode() in file.data for key in gateway.secrets):
                raise InputError(f"The harness's {path} holds a provider's key, which proposers would see. Remove it.")
        self._box = Box(readonly=self.config.mounted(), env=env, hidden=hidden, network=self.config.network)
        self._home = prepare_home(seed, self.config.setup, self._box) if self.config.setup else None

    def send(self, candidate: Candidate, request: Json, meter: Meter) -> Reply:
        return self._gateway.call(request, meter, may_add=candidate.key == self._seed.key)

    def execute(self, candidate: Candidate, task: Task, playback: Playback, parent: Rollout | None) -> Outcome:
        with scratch() as folder:
            workspace = Workspace(task, folder / "task", self._hidden, playback.failed)
            with closing(workspace):
                finished = self._run(candidate, task, playback, workspace, folder)
                written = read_small(folder / "out" / "answer", ANSWER_LIMIT)
                answer = finished.output if written is None else written
                ending: Ending = "limit" if playback.limit else "crashed" if finished.exit_code else "scored"
                shown = self.secrets.hide(answer)
                taped = self.config.place == "beside" and playback.followed_tape
                if parent and taped and (parent.answer, parent.ending) == (shown, ending):
                    return Outcome(parent.reward, parent.feedback, shown, ending)
                if task.check is not None:
                    playback.rebuild(workspace.execute)
                    playback.drain()
                outcome = workspace.score(answer, playback.limits.check_seconds)
        crash = f"The harness exited with {finished.exit_code}.\n{finished.errors[-FEEDBACK_LIMIT:]}"
        cause = {"scored": "", "limit": f"{playback.limit}\n", "crashed": f"{crash}\n"}[ending]
        return Outcome(outcome.reward, self.secrets.hide(cause + outcome.feedback), shown, ending)

    def _run(
        self, candidate: Candidate, task: Task, playback: Playback, workspace: Workspace, folder: Path
    ) -> Finished:
        beside = self.config.place == "beside"
        write_files(candidate.files, folder / "harness")
        writable = {**({} if beside else workspace.box.writable), _OUT: folder / "out", HOME: folder / "home"}
        overlays = {}
        writable[_OUT].mkdir()
        if not self._home:
            writable[HOME].mkdir()
        elif has_overlays():
            overlays[HOME] = self._home
            del writable[HOME]
        else:
            shutil.copytree(self._home, writable[HOME], symlinks=True)
        env = {
            "LORIMER_INSTRUCTION": task.instruction,
            "LORIMER_HARNESS": HARNESS,
            "LORIMER_ANSWER": f"{_OUT}/answer",
            "LORIMER_PLACE": self.config.place,
        }
        readonly = {**self._box.readonly, HARNESS: folder / "harness"}
        box = replace(self._box, writable=writable, readonly=readonly, overlays=overlays, env={**self._box.env, **env})
        execute = workspace.execute if beside else None
        return run_connected(box, self.config.command, self._gateway, playback, execute, apart=True)
