"""What can be learned about a model for free, before anything is spent."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from lorimer.errors import InputError, nearest
from lorimer.gateway import prices
from lorimer.gateway.providers import SERVER_KEY, Endpoint
from lorimer.gateway.shapes import Object, count, field, members, objects
from lorimer.gateway.transport import Cut, Response, Transport, Unreachable

_WINDOW_FIELDS = ("max_input_tokens", "inputTokenLimit", "context_length", "max_model_len", "context_window")


@dataclass(frozen=True)
class Model:
    endpoint: Endpoint
    price: prices.Price | None
    context_window: int | None
    largest_output: int | None = None
    takes_effort: bool = False
    """Whether Anthropic accepts `output_config.effort` for it."""

    @property
    def default_output(self) -> int:
        """The output cap of a request that names none. Some servers want input and cap to fit the window together."""
        usual = 4096 if self.endpoint.third_party else 16384
        return min(usual, self.largest_output or usual, (self.context_window or 4 * usual) // 4)


def describe(endpoint: Endpoint, transport: Transport, price: prices.Price | None, context_window: int | None) -> Model:
    """What the user gave wins over what the provider says, which wins over the bundled table."""
    entry = _entry(endpoint, transport)
    listed_price, listed_window = prices.listed(endpoint)
    served_window = max(count(entry, name) for name in _WINDOW_FIELDS)
    return Model(
        endpoint,
        price or listed_price or _advertised_price(endpoint, entry),
        context_window or served_window or listed_window,
        count(entry, "max_tokens") or count(entry, "outputTokenLimit") or None,
        field(entry, "capabilities", "effort", "supported") is True,
    )


def _entry(endpoint: Endpoint, transport: Transport) -> Object:
    provider, model = endpoint.provider.name, endpoint.model
    if provider in ("anthropic", "gemini"):
        # Their lists leave out aliases, so they serve only to suggest a name.
        response = _get(endpoint, transport, f"/models/{quote(model, safe='')}")
        if response.status != 404:
            return members(response.body) if response.status == 200 else {}
    query = {"anthropic": "?limit=1000", "gemini": "?pageSize=1000"}.get(provider, "")
    body = _get(endpoint, transport, f"/models{query}").body
    listing = objects(field(body, "data")) or objects(field(body, "models"))
    entries = {str(entry.get("id") or entry.get("name")).removeprefix("models/"): entry for entry in listing}
    # Ollama lists a default tag, and OpenRouter does not list routing suffixes such as ":nitro".
    for name in (model, f"{model}:latest", model.partition(":")[0] if provider == "openrouter" else model):
        if name in entries:
            return entries[name]
    if not entries:
        return {}
    raise InputError(f'--model: {endpoint.url} has no model "{model}". {nearest(model, entries)}')


def _get(endpoint: Endpoint, transport: Transport, path: str) -> Response:
    try:
        response = transport.get(endpoint.url + path, endpoint.headers)
    except (Unreachable, Cut) as error:
        fix = "Check the network." if endpoint.own_host else "Start the server, or correct --base-url."
        raise InputError(f"Cannot reach {endpoint.url} ({error}). {fix}") from error
    # A key may be restricted so that it can call models but not list them.
    refused = response.status == 401 and b"api.model.read" not in response.content
    if refused or b"API_KEY_INVALID" in response.content:
        problem = "refused the key" if endpoint.key else "needs a key"
        reason = " A provider's own key is not sent to --base-url." if endpoint.key_variable == SERVER_KEY else ""
        raise InputError(f"{endpoint.url} {problem}. Set {endpoint.key_variable} to one that it accepts.{reason}")
    return response


def _advertised_price(endpoint: Endpoint, entry: Object) -> prices.Price | None:
    if endpoint.provider.name == "openrouter":
        with suppress(TypeError, ValueError):
            read, written = (1e6 * float(field(entry, "pricing", name)) for name in ("prompt", "completion"))
            return prices.flat(read, written, None) if min(read, written) >= 0 else None
    return None
