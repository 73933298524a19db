"""From tapes to patterns."""

from lorimer.diagnose.analyst import Analyst, Finding
from lorimer.diagnose.detectors import MEANINGS, WRONG_RESULT, detect

__all__ = ["MEANINGS", "WRONG_RESULT", "Analyst", "Finding", "detect"]
