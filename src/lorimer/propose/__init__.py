"""Who writes edits, and the one gate that every edit faces."""

from lorimer.propose.choice import build_proposers
from lorimer.propose.editor import Editor
from lorimer.propose.proposer import Function, Proposer, Unusable

__all__ = ["Editor", "Function", "Proposer", "Unusable", "build_proposers"]
