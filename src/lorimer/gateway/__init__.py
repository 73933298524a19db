"""The only way to a model: it holds the keys, pins the model, meters and retries."""

from lorimer.gateway.gateway import Gateway

__all__ = ["Gateway"]
