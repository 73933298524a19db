"""The published methods, as choices of parts."""

from lorimer.search.rounds.batches import FixedOrder, PatternBandit
from lorimer.search.rounds.islands import Islands
from lorimer.search.rounds.judges import BatchThenValidation, Gates, Hypervolume
from lorimer.search.rounds.manifests import Manifests
from lorimer.search.rounds.orchestrator import FourMoves
from lorimer.search.rounds.parts import Part, Rounds
from lorimer.search.rounds.populations import CandidateGraph, EliteArchive, OneLine
from lorimer.search.rounds.program import Program
from lorimer.search.rounds.single import SingleAgent
from lorimer.search.rounds.sweeps import CommonestPatterns, EveryTask

AHE = Rounds(
    curriculum=EveryTask(edits=3, reports=16, explore=True),
    population=OneLine(),
    judge=Manifests(),
    trials=2,
    protected=("*prompt*",),
)
GSME = Rounds(
    curriculum=CommonestPatterns(patterns=2, edits=3),
    population=EliteArchive(recombine=True),
    judge=Gates(z=1.96),
    trials=3,
    rounds=20,
    patience=10,
)
ACTIVESADDLER = Rounds(
    curriculum=PatternBandit(batch=3, temperature=0.15),
    population=CandidateGraph(),
    judge=BatchThenValidation(),
    sweeps=3,
)
MILO = Rounds(
    curriculum=EveryTask(),
    population=Islands(seeds=("seed", "planner", "scripter"), mutators=("repair", "rebuild", "trim")),
    judge=Hypervolume(),
    orchestrator=FourMoves(patience=3),
    trials=2,
    sweeps=15,
)

PRESETS: dict[str, Program] = {
    "ahe": AHE,
    "gsme": GSME,
    "activesaddler": ACTIVESADDLER,
    "milo": MILO,
    "single-agent": SingleAgent(sweeps=3),
}

PARTS: dict[str, dict[str, type[Part]]] = {
    "curriculum": {
        "every-task": EveryTask,
        "commonest-patterns": CommonestPatterns,
        "pattern-bandit": PatternBandit,
        "fixed-order": FixedOrder,
    },
    "population": {
        "one-line": OneLine,
        "elite-archive": EliteArchive,
        "candidate-graph": CandidateGraph,
        "islands": Islands,
    },
    "judge": {
        "manifests": Manifests,
        "gates": Gates,
        "batch-then-validation": BatchThenValidation,
        "hypervolume": Hypervolume,
    },
    "orchestrator": {"four-moves": FourMoves},
}
