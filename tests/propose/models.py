"""A gateway to a scripted model, and an account to charge."""

from contextlib import contextmanager

from scripted import ScriptedModel

from lorimer.budget import Budget, Caps, Meter
from lorimer.gateway import Gateway


def meter():
    return Meter(Budget(Caps()))


@contextmanager
def scripted_gateway(script, *, small=False):
    with (
        ScriptedModel(script) as model,
        Gateway("openai:scripted", base_url=model.url, context_window=64_000) as gateway,
    ):
        gateway.small = small
        yield gateway, model
