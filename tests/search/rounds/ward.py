"""An in-process agent whose tasks each have one ailment, and edits that do exactly what they say."""

import itertools
import json
import random
from collections import deque
from contextlib import contextmanager

from scripted import ScriptedModel

import lorimer
from lorimer import Agent, Finding, Manifest, Proposal, Reply, Rollout, Task, Usage
from lorimer.records import Decision, Note, Proposed


def edit(*, fixes=(), breaks=(), early=False, tokens=1.0, memorizes=False, path=None, manifest=None):
    """Unless it is `early`, it fires only on the ailments that it fixes or breaks."""
    return dict(locals())


class Ward:
    """Tasks that are `well` pass, `flaky` ones pass half of the time, and the others fail until they are fixed.

    `edits` are proposed in order, and then `rest` for ever if it is given. It may be a function of the brief.
    """

    def __init__(self, *edits, rest=None, files=None, seed=0, **ailments):
        ailments = ailments or {"well": 12, "cough": 12, "limp": 12}
        self.tasks = [Task(f"{name}-{i}", tags=(name,)) for name, count in ailments.items() for i in range(count)]
        self.edits, self.rest = deque(edits), rest
        self.events, self.briefs = [], []
        self.calls = 0
        self.dice = random.Random(seed)
        self._numbers = itertools.count()
        self.parts = {"analyst": self.analyst, "proposer": self.proposer}
        self.agent = Agent(self.run, self.model, files or {})

    def optimize(self, strategy, **options):
        options = {"max_rollouts": 4000, "test_share": 0, "out": None, "jobs": 1, **self.parts, **options}
        return lorimer.optimize(self.agent, self.tasks, strategy=strategy, on_event=self.events.append, **options)

    def run(self, candidate, task, call):
        specs = [json.loads(file.text) for file in candidate.files.values() if file.text.startswith("{")]
        ailment = task.tags[0]
        roll = call({"task": task.id, "prompt": [spec for spec in specs if spec["early"]]})
        passed = ailment == "well" or (ailment == "flaky" and roll < 0.5)
        for spec in specs:
            if ailment in (*spec["fixes"], *spec["breaks"]) or task.id[::-1] in spec["known"]:
                call({"task": task.id, "prompt": [], "hook": spec})
                passed = ailment not in spec["breaks"]
        return float(passed)

    def model(self, request):
        self.calls += 1
        tokens = 1 if "hook" in request else 1000
        for spec in request["prompt"]:
            tokens *= spec["tokens"]
        return Reply(self.dice.random(), Usage(int(tokens)))

    def analyst(self, trace):
        return Finding((trace.rollout.task.partition("-")[0],))

    def proposer(self, brief):
        self.briefs.append(brief)
        spec = self.edits.popleft() if self.edits else self.rest(brief) if callable(self.rest) else self.rest
        if spec is None or isinstance(spec, Proposal):
            return spec
        # Backwards, to get past the refusal of edits that quote an id.
        known = [trace.rollout.task[::-1] for trace in brief.failures] if spec["memorizes"] else []
        number = next(self._numbers)
        text = json.dumps({**spec, "manifest": None, "known": known, "number": number})
        read = tuple(trace.rollout.id for trace in brief.failures)
        return Proposal({spec["path"] or f"hooks/{number}.py": text}, spec["manifest"] or Manifest(), read)

    def notes(self, role):
        return [event for event in self.events if isinstance(event, Note) and event.role == role]

    def rollouts(self, purpose=""):
        return [event for event in self.events if isinstance(event, Rollout) and event.purpose.startswith(purpose)]

    def decision(self, name):
        """The first, since the end of the search discards whatever it did not choose."""
        return next(event for event in self.events if isinstance(event, Decision) and event.edit == name)

    def proposals(self):
        return [event for event in self.events if isinstance(event, Proposed)]


def cure(brief):
    return edit(fixes=[brief.pattern])


def fixed(result):
    specs = [json.loads(file.text) for file in result.candidate.files.values() if file.text.startswith("{")]
    return {ailment for spec in specs for ailment in spec["fixes"]}


@contextmanager
def advised(**forms):
    """Options for a model that fills in each form with `forms[name](prompt, fields)`, and garbles all others."""

    def script(body):
        asked = body.get("response_format", {}).get("json_schema", {})
        if asked.get("name") not in forms:
            return "I am not sure."
        answer = forms[asked["name"]](body["messages"][-1]["content"], asked["schema"]["properties"])
        return json.dumps({"reason": "I have my reasons.", **answer})

    with ScriptedModel(script) as model:
        yield {"proposer_model": "openai:scripted", "proposer_base_url": model.url}
