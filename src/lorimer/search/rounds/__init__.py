"""The published strategies, and the parts to mix them from. docs/strategies.md is the guide."""

from lorimer.search.rounds.batches import FixedOrder, PatternBandit
from lorimer.search.rounds.islands import Islands
from lorimer.search.rounds.judges import BatchThenValidation, Gates, Hypervolume
from lorimer.search.rounds.lab import Lab
from lorimer.search.rounds.manifests import Manifests
from lorimer.search.rounds.nodes import Aim, Node
from lorimer.search.rounds.orchestrator import FourMoves
from lorimer.search.rounds.parts import Curriculum, Judge, Orchestrator, Parent, Population, Rounds
from lorimer.search.rounds.populations import CandidateGraph, EliteArchive, OneLine
from lorimer.search.rounds.presets import ACTIVESADDLER, AHE, GSME, MILO, PRESETS
from lorimer.search.rounds.program import LATER, Program
from lorimer.search.rounds.single import SingleAgent
from lorimer.search.rounds.steps import together
from lorimer.search.rounds.sweeps import CommonestPatterns, EveryTask
from lorimer.search.rounds.table import from_table

__all__ = [
    "ACTIVESADDLER",
    "AHE",
    "GSME",
    "LATER",
    "MILO",
    "PRESETS",
    "Aim",
    "BatchThenValidation",
    "CandidateGraph",
    "CommonestPatterns",
    "Curriculum",
    "EliteArchive",
    "EveryTask",
    "FixedOrder",
    "FourMoves",
    "Gates",
    "Hypervolume",
    "Islands",
    "Judge",
    "Lab",
    "Manifests",
    "Node",
    "OneLine",
    "Orchestrator",
    "Parent",
    "PatternBandit",
    "Population",
    "Program",
    "Rounds",
    "SingleAgent",
    "from_table",
    "together",
]
