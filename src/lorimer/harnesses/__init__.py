"""The seed harness, and the library of known cures."""

from lorimer.harnesses.layout import has_seed_layout, model_config, seed
from lorimer.harnesses.library import Cure, cures, other_seeds

__all__ = ["Cure", "cures", "has_seed_layout", "model_config", "other_seeds", "seed"]
