"""The control: one proposer in one long conversation, which spends the budget as it sees fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from lorimer.records import Guidance, Json, Rollout
from lorimer.search.rounds.lab import Lab, prompt
from lorimer.search.rounds.nodes import Aim, Node
from lorimer.search.rounds.program import Count, Program

_MOST_IDLE = 4
_MOST_LISTED = 200


@dataclass
class SingleAgent(Program):
    """Its tools are evaluate, submit and checkout. The submission with the best validation score is chosen.

    A proposer that cannot converse gets a fixed routine: its edit is submitted if it improves on its own evidence.
    """

    batch: Count = 6
    """How many tasks are run when it names none."""

    async def play(self, lab: Lab) -> None:
        upcoming = cycle(lab.tasks)
        size = min(self.batch, len(lab.tasks))
        node, messages, idle, converses = lab.seed, list[Json](), 0, lab.has_model
        shown = await lab.run(node, list(islice(upcoming, size)), "evaluate")
        news = prompt("single-agent", tasks=", ".join(lab.tasks[:_MOST_LISTED]), results=_results(shown))
        while idle < _MOST_IDLE:
            lab.round += 1
            failures = [rollout for rollout in shown if rollout.reward < lab.pass_at]
            advice = prompt("go-on", news=news, name=node.name, left=lab.left())
            guidance = Guidance(proposer="conversation", advice=advice, conversation=tuple(messages))
            found = {} if converses else await lab.sort(node, [rollout.task for rollout in failures])
            pattern = max(found, key=lambda name: len(found[name]), default="wrong-result")
            aim = Aim(pattern, found.get(pattern, failures), [rollout.task for rollout in shown], guidance)
            child, proposed = await lab.propose(node, aim)
            converses = proposed.proposer == "conversation"
            if converses and proposed.said is None:
                news, idle = f"Your last turn was lost. {proposed.refusal}", idle + 1
            elif (said := proposed.said) is None:
                node = await _routine(lab, child)
                shown = await lab.run(node, list(islice(upcoming, size)), "evaluate")
                idle = 0 if child and child.fired else idle + 1
            else:
                messages[said["kept"] :] = said["messages"]
                named = [task for task in dict.fromkeys(said["tasks"]) if task in lab.tasks]
                node, news = child or node, f"Your changes are now {child.name}." if child else proposed.refusal
                if said["tool"] == "evaluate":
                    shown = await lab.run(node, named or list(islice(upcoming, size)), "evaluate")
                    news += f"\n{_results(shown)}"
                elif said["tool"] == "checkout":
                    node = next((other for other in lab.nodes if other.name == said["name"]), node)
                elif said["tool"] == "submit" or child:
                    news += f"\n{await _submit(lab, node)}"
                idle = 0 if (child and child.fired) or said["tool"] == "evaluate" else idle + 1
        lab.note("search", f"It ends, since {_MOST_IDLE} turns in a row gave nothing to measure.")


async def _routine(lab: Lab, child: Node | None) -> Node:
    if child and child.aim:
        await lab.measure(child, child.aim.tasks, "evaluate")
        if sum(child.changes(child.aim.tasks).values()) > 0:
            await _submit(lab, child)
        else:
            lab.decide(child, "discarded", "it did not improve on its own evidence")
    return lab.best()


async def _submit(lab: Lab, node: Node) -> str:
    if node not in lab.admitted:
        # Drafts between two submissions were never validated, so its tapes are those of the last that was.
        node.parent = next(older for older in reversed(node.line) if older in lab.admitted)
        node.reason = "it was submitted"
        await lab.admit([node])
    return "Validation scores: " + ", ".join(f"{one.name} {lab.score(one):.3f}" for one in lab.admitted)


def _results(rollouts: Sequence[Rollout]) -> str:
    return "\n".join(f"- {rollout.task}: reward {rollout.reward:g}, rollout {rollout.id}" for rollout in rollouts)
