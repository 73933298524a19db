"""Lorimer evolves an LLM agent's harness, and gives an honest verdict on whether the gain is real."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorimer.api import ablate, check, compare, eval, export, init, optimize, plan, resume
    from lorimer.candidates import Candidate, Edit, File, Manifest
    from lorimer.diagnose import Finding
    from lorimer.errors import InputError, LorimerError, RunError
    from lorimer.records import Brief, Proposal, Reply, Rollout, Task, Trace, Usage
    from lorimer.rollout.executor import Outcome
    from lorimer.rollout.function import Agent
    from lorimer.run.conclusion import Verdict
    from lorimer.run.evaluation import Evaluation
    from lorimer.run.plan import Plan
    from lorimer.run.result import Result

__all__ = [
    "Agent",
    "Brief",
    "Candidate",
    "Edit",
    "Evaluation",
    "File",
    "Finding",
    "InputError",
    "LorimerError",
    "Manifest",
    "Outcome",
    "Plan",
    "Proposal",
    "Reply",
    "Result",
    "Rollout",
    "RunError",
    "Task",
    "Trace",
    "Usage",
    "Verdict",
    "ablate",
    "check",
    "compare",
    "eval",
    "export",
    "init",
    "optimize",
    "plan",
    "resume",
]

_HOMES = ("errors", "candidates", "records", "rollout.function", "api", "run.conclusion")


def __getattr__(name: str) -> object:
    """Imports on first use, so that `lorimer --help` does not wait for numpy and the rest."""
    if name not in __all__:
        raise AttributeError(f"module 'lorimer' has no attribute {name!r}")
    modules = (import_module(f"lorimer.{home}") for home in _HOMES)
    globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return globals()[name]
