"""The seed harness, and the library of known cures."""

from lorimer.harnesses.layout import has_seed_layout, model_config, seed

__all__ = ["has_seed_layout", "model_config", "seed"]
