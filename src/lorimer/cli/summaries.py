"""Results, in words. The first line is the one to read."""

from __future__ import annotations

from itertools import groupby

from lorimer.run.ablation import WHOLE, Ablation, Effect
from lorimer.run.conclusion import Verdict
from lorimer.run.evaluation import Evaluation
from lorimer.run.result import Result
from lorimer.run.soundness import Soundness


def summary(result: Result | Evaluation | Ablation | Soundness) -> list[str]:
    if isinstance(result, Soundness):
        return _soundness(result)
    if isinstance(result, Ablation):
        lines = _ablation(result)
    else:
        lines = _evaluation(result) if isinstance(result, Evaluation) else _result(result)
    spent = result.spent
    return [
        *lines,
        f"Spent: {spending(spent.rollouts, spent.tokens, spent.cost, spent.seconds)}.",
        f"Run: {result.run}",
    ]


def spending(rollouts: int, tokens: int, cost: float | None, seconds: float) -> str:
    price = "cost unknown" if cost is None else f"${cost:,.2f}"
    return f"{rollouts:,} rollouts, {tokens:,} tokens, {price}, {int(seconds // 60)}m{int(seconds % 60):02}s"


def _soundness(found: Soundness) -> list[str]:
    lines = [f"{found.tasks - len(found.faults)} of {found.tasks} tasks are sound."]
    lines += [f"{task}: {fault.strip()}" for task, fault in found.faults.items()]
    if found.unsolved:
        lines.append(f"{len(found.unsolved)} have no solution, so nothing shows that they can be passed.")
    return lines


def _evaluation(found: Evaluation) -> list[str]:
    endings = ", ".join(f"{count} {ending}" for ending, count in found.endings.items())
    lines = [f"Score {found.score:.1%} on {len(found.rewards)} tasks; {found.pass_rate:.1%} of rollouts pass."]
    crash = next((rollout for rollout in found.rollouts if rollout.ending == "crashed"), None)
    return [*lines, f"Rollouts: {endings}.", *([f"On {crash.task}: {crash.feedback[-600:].strip()}"] if crash else [])]


def _ablation(found: Ablation) -> list[str]:
    lines = ["Points gained over the seed alone, and by the chosen harness when left out, with 95% intervals."]
    for (model, suite), group in groupby(found.rows, lambda row: (row.model, row.suite)):
        rows = list(group)
        width = max(len(row.part) for row in rows)
        lines += ["", " ".join(filter(None, [model, "on", suite])), f"  {'':{width}}  {'alone':26}left out"]
        for row in rows:
            lines.append(
                f"  {row.part:{width}}  {_points(row.alone):26}{_points(row.left_out):26}{row.change}".rstrip()
            )
        whole = next(row.alone for row in rows if row.part == WHOLE and row.alone)
        lines.append(
            "  Successes per million tokens: {:,.0f} → {:,.0f}. ".format(*whole.successes_per_million_tokens)
            + "At a limit: {:.0%} → {:.0%}. ".format(*whole.limits)
            + f"Tasks that fell: {whole.regressions}."
        )
        if whole.gain_by_tag:
            lines.append(
                "  By tag: " + ", ".join(f"{tag} {100 * gain:+.0f}" for tag, gain in whole.gain_by_tag.items())
            )
    return [*lines, ""]


def _points(effect: Effect | None) -> str:
    if effect is None:
        return "-"
    low, high = effect.interval
    return f"{100 * effect.gain:+5.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def _result(result: Result) -> list[str]:
    lines = _verdict(result.verdict) if result.verdict else ["No task was sealed, so there is no verdict."]
    lines += [f"Kept {edit.id}: {edit.manifest.change}" for edit in result.candidate.edits]
    if figures := [f"{name} {value:.3g}" for name, value in result.findings.items() if name != "front"]:
        lines.append(f"The strategy's own figures, which are not the result: {', '.join(figures)}.")
    if (replayed := result.replayed).calls:
        lines.append(
            f"Replay served {replayed.calls:,} model calls, {replayed.share:.0%} of all; "
            f"{replayed.drifted} rebuilt commands drifted."
        )
    worse = " (the seed, without the edits below)" * bool(result.verdict and result.verdict.verdict == "worse")
    return lines + ([f"Harness: {result.best}{worse}"] if result.best else [])


def _verdict(verdict: Verdict) -> list[str]:
    lines = [verdict.sentence()]
    measures = (verdict.tokens, "{:,.0f} tokens"), (verdict.dollars, "${:.4f}"), (verdict.seconds, "{:.1f} s")
    if changes := [" → ".join(map(form.format, pair)) for pair, form in measures if pair and any(pair)]:
        lines.append(f"Per task: {', '.join(changes)}.")
    if verdict.retry_ceiling is not None:
        lines.append(f"By retrying with the same tokens, the seed could reach {verdict.retry_ceiling:.0%} at best.")
    return lines
