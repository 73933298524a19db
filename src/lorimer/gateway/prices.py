"""What tokens cost. List prices come from the table bundled with genai-prices, which is never updated online."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from lorimer.gateway.providers import Endpoint


class Tokens(NamedTuple):
    input: int
    """All input: plain, read from the cache and written to it."""
    output: int
    cached: int = 0
    written: int = 0
    written_for_an_hour: int = 0
    """A part of `written`."""


Price = Callable[[Tokens], float]


def flat(per_input: float, per_output: float, per_cached: float | None) -> Price:
    """A price in dollars per million tokens. Cache writes carry the surcharges that providers list."""

    def price(tokens: Tokens) -> float:
        plain = tokens.input - tokens.cached + 0.25 * tokens.written + 0.75 * tokens.written_for_an_hour
        cached = tokens.cached * (per_input if per_cached is None else per_cached)
        return (plain * per_input + cached + tokens.output * per_output) / 1e6

    return price


def listed(endpoint: Endpoint) -> tuple[Price | None, int | None]:
    """A model's list price and context window, where they are known."""
    if endpoint.third_party and not endpoint.url.startswith("https:"):
        return None, None  # Every seller in the table uses TLS, and the table is slow to load.
    import genai_prices

    seller = re.sub("^gemini$", "google", endpoint.provider.name)

    def calculate(tokens: Tokens) -> genai_prices.types.PriceCalculation:
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.written,
            cache_write_1h_tokens=tokens.written_for_an_hour,
        )
        if endpoint.third_party:
            return genai_prices.calc_price(usage, endpoint.model, provider_api_url=endpoint.url)
        return genai_prices.calc_price(usage, endpoint.model, provider_id=seller)

    with suppress(LookupError):
        sample = calculate(Tokens(1, 1))
        if sample.total_price:  # The table also lists models for which it has no price.
            return lambda tokens: float(calculate(tokens).total_price), sample.model.context_window
    return None, None
