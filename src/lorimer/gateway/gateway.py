"""One run's access to its model."""

from __future__ import annotations

import math
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from lorimer.budget import Meter
from lorimer.errors import InputError
from lorimer.gateway import catalog, metering, pinning, prices, providers, structured
from lorimer.gateway.catalog import Model
from lorimer.gateway.exchange import Exchange
from lorimer.gateway.refusals import Refused
from lorimer.gateway.shapes import field, members
from lorimer.gateway.transport import Transport
from lorimer.records import Json, Reply, Usage

if TYPE_CHECKING:
    from lorimer.gateway.translate import Translator

SMALL_PARAMETERS = 7.5e9
REASONING_ROOM = 8192
# Shorter values are placeholders such as "EMPTY", and redacting them would mangle ordinary text.
SHORTEST_SECRET = 8


class Gateway:
    """Enter it before use: that checks the model, key and price, and starts a local model. Thread-safe.

    `price` is dollars per million input, output and cached tokens. `effort` is a ceiling on reasoning effort.
    With no `model`, the models are those in `pinned`, as `PROVIDER:NAME`.
    """

    def __init__(
        self,
        model: str | None,
        *,
        base_url: str | None = None,
        price: tuple[float, float, float | None] | None = None,
        effort: str | None = None,
        context_window: int | None = None,
        need_price: bool = False,
        jobs: int = 8,
    ) -> None:
        if effort is not None and effort not in pinning.EFFORTS:
            raise InputError(f'--effort "{effort}" is unknown. Use one of {", ".join(pinning.EFFORTS)}.')
        if price and not all(0 <= part < math.inf for part in price if part is not None):
            raise InputError(f"--price {price} is not a price. Give dollars per million tokens, as IN,OUT[,CACHED].")
        self._spec = None if model is None else providers.parse(model)
        if base_url and self._spec and self._spec[0].name == "local":
            raise InputError(f'--model "{model}" starts its own server. Drop --base-url, or use openai:NAME.')
        self.name = self._spec[1] if self._spec else None
        self.native_tools = True
        self.small = False
        self.context_window = context_window
        self.pinned: set[str] = set()
        keys = map(providers.read_key, providers.KEY_VARIABLES)
        self.secrets = tuple(key for key in keys if len(key) >= SHORTEST_SECRET)
        self._base_url, self._effort, self._need_price = base_url, effort, need_price
        self._price = prices.flat(*price) if price else None
        self._jobs = jobs
        self._model: Model | None = None
        self._seed_models: dict[str, Model] = {}
        self._translators: dict[str, Translator] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._transport = Transport()
            stack.callback(self._transport.close)
            if self._spec:
                local = self._spec[0].name == "local"
                self._model = self._start_local(stack, *self._spec) if local else self._describe(*self._spec)
                self.context_window = self._model.context_window
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def call(self, request: Json, meter: Meter, *, may_add: bool = False) -> Reply:
        """Answer a model request, in the shapes that `records.Step` gives.

        A request's own fault is a reply with its status. Anything else raises: `InfrastructureError`, `OverBudget`,
        `Stopped`, or `InputError` if `may_add` meets a model that cannot be used.
        """
        protocol, asked = field(request, "protocol"), field(request, "body")
        try:
            if protocol not in tuple(providers.PATHS) or not isinstance(asked, dict):
                raise Refused(400, "A model request is a JSON object in the chat, messages or responses protocol.")
            model = self._model or self._seed_model(protocol, asked.get("model"), may_add)
            endpoint = model.endpoint
            native = protocol in endpoint.provider.protocols
            if not native and protocol != "chat":
                raise Refused(400, f"{endpoint} does not speak the {protocol} protocol. Use chat completions.")
            body = pinning.pin(protocol, asked, model, self._effort)
            exchange = Exchange(model, self._transport, meter, self.secrets, metering.input_bound(body, model))
        except Refused as refusal:
            return Reply(refusal.reply, Usage())
        if native:
            headers = members(request.get("headers"))
            value = exchange.send(protocol, endpoint.url + providers.PATHS[protocol], body, headers)
        else:
            value = self._translator(endpoint).complete(body, exchange)
        return Reply(value, exchange.usage, exchange.waited)

    def ask(
        self, prompt: str, schema: type[structured.Answer], meter: Meter, *, max_tokens: int = 2048
    ) -> structured.Answer | None:
        """One structured call. None if the answer is malformed or cut short, or if the prompt does not fit."""
        if not (model := self._model):
            raise InputError("No model is known to analyse rollouts or propose edits with. Give --model.")
        # Hosted models count their reasoning against the cap, and `max_tokens` is meant for the answer.
        room = 0 if model.endpoint.third_party else REASONING_ROOM
        body = {"model": model.endpoint.model, **structured.question(prompt, schema, max_tokens + room)}
        return structured.answer(self.call({"protocol": "chat", "body": body}, meter).value, schema)

    def _describe(self, provider: providers.Provider, name: str) -> Model:
        endpoint = providers.locate(provider, name, self._base_url)
        model = catalog.describe(endpoint, self._transport, self._price, self.context_window)
        if self._need_price and not model.price:
            raise InputError(
                f"--max-cost needs the price of {endpoint}, which is unknown. "
                "Give it in dollars per million tokens with --price IN,OUT[,CACHED], or use --max-tokens."
            )
        return model

    def _start_local(self, stack: ExitStack, provider: providers.Provider, source: str) -> Model:
        from lorimer.gateway import local

        server = stack.enter_context(local.serve(source, self._jobs))
        self.native_tools, self.small = server.native_tools, server.parameters < SMALL_PARAMETERS
        self.secrets += (server.key,)
        window = min(server.context_window, self.context_window or server.context_window)
        endpoint = providers.Endpoint(provider, source, server.url, server.key)
        return Model(endpoint, self._price or prices.flat(0, 0, 0), window)

    def _seed_model(self, protocol: str, name: Json, may_add: bool) -> Model:
        if not isinstance(name, str) or not name:
            raise Refused(400, 'The request names no model. Set "model" in it, or run Lorimer with --model.')
        spec = f"{'anthropic' if protocol == 'messages' else 'openai'}:{name}"
        with self._lock:
            known = sorted(self.pinned)
        spec = next((other for other in (spec, f"anthropic:{name}", f"openai:{name}") if other in known), spec)
        if spec not in known and not may_add:
            raise Refused(400, f'The model "{name}" is not one that the seed calls. Use one of: {", ".join(known)}.')
        return self._pinned_model(spec)

    def _pinned_model(self, spec: str) -> Model:
        with self._lock:
            if spec not in self._seed_models:
                self._seed_models[spec] = self._describe(*providers.parse(spec))
                self.pinned = self.pinned | {spec}  # A new set, since another thread may be saving the old one.
            return self._seed_models[spec]

    def _translator(self, endpoint: providers.Endpoint) -> Translator:
        from lorimer.gateway.translate import Translator

        with self._lock:
            if str(endpoint) not in self._translators:
                self._translators[str(endpoint)] = Translator(endpoint)
            return self._translators[str(endpoint)]
