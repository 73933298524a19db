"""Chat completions for providers with a protocol of their own.

pydantic-ai only converts here. What its SDKs would send is diverted to an `Exchange`, so they hold no key and open no
connection, and translated calls are metered and retried like any other.
"""

from __future__ import annotations

import asyncio
import base64
import os
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, cast

import orjson
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from lorimer.errors import InfrastructureError, LorimerError
from lorimer.gateway.exchange import Exchange
from lorimer.gateway.pinning import THINKING_TOKENS
from lorimer.gateway.providers import Endpoint
from lorimer.gateway.refusals import Refused
from lorimer.gateway.shapes import Object, field, objects
from lorimer.gateway.transport import REPLY_SECONDS, diverted
from lorimer.records import Json

_MARK = "__reasoning__"
_SAME_SETTINGS = {
    "messages": ("max_tokens", "parallel_tool_calls"),  # Anthropic's current API version has no sampling settings.
    "gemini": ("max_tokens", "temperature", "top_p", "top_k", "seed"),
}


@dataclass
class _Call:
    exchange: Exchange
    reply: Json = None
    failure: LorimerError | None = None


_CALL: ContextVar[_Call] = ContextVar("call")


class Translator:
    def __init__(self, endpoint: Endpoint) -> None:
        os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
        self._endpoint = endpoint
        self._protocol = "messages" if endpoint.provider.name == "anthropic" else "gemini"
        self._model = self._build_model()

    def complete(self, body: Object, exchange: Exchange) -> Json:
        call = _Call(exchange)
        try:
            return {"status": 200, "body": _completion(asyncio.run(self._request(body, call)), exchange)}
        except Exception as error:  # The SDKs wrap whatever is raised, so the call's own record says what happened.
            if call.failure:
                raise call.failure from None
            if call.reply is None:
                return Refused(400, f"The request cannot be translated for {self._endpoint}: {error!r}").reply
            if call.reply["status"] != 200:
                return call.reply
            if field(call.reply, "body", "promptFeedback", "blockReason"):
                return Refused(400, f"{self._endpoint} blocked the prompt: {error}").reply
            raise InfrastructureError(f"{self._endpoint} sent a reply that cannot be read: {error}") from error

    async def _request(self, body: Object, call: _Call) -> ai.ModelResponse:
        _CALL.set(call)
        return await model_request(
            self._model,
            _history(body["messages"], self._model),
            model_settings=_settings(body, self._protocol),
            model_request_parameters=_parameters(body),
            instrument=False,
        )

    def _send(self, url: str, headers: Mapping[str, str], body: Json) -> Json:
        call = _CALL.get()
        try:
            call.reply = call.exchange.send(self._protocol, url, body, headers)
        except LorimerError as failure:
            call.failure = failure
            raise
        return call.reply

    def _build_model(self) -> Model:
        endpoint = self._endpoint
        client: Any = {
            "api_key": "held-by-the-gateway",
            "base_url": endpoint.url.removesuffix(endpoint.provider.version),
            "http_client": diverted(self._send),
        }
        if self._protocol == "messages":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            return AnthropicModel(endpoint.model, provider=AnthropicProvider(**client))
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(endpoint.model, provider=GoogleProvider(**client))


def _settings(body: Object, protocol: str) -> ModelSettings:
    settings = {name: body[name] for name in _SAME_SETTINGS[protocol] if body.get(name) is not None}
    if stop := body.get("stop"):
        settings["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if effort := body.get("reasoning_effort"):
        # Anthropic refuses a thinking budget that is not below the output cap, and has a smallest budget.
        no_room = protocol == "messages" and body["max_tokens"] <= THINKING_TOKENS["minimal"]
        settings["thinking"] = False if effort == "none" or no_room else effort
    if choice := body.get("tool_choice"):
        settings["tool_choice"] = choice if isinstance(choice, str) else [choice["function"]["name"]]
    # A question that stands alone would pay for a cache write that nothing reads.
    cache = len(body["messages"]) > 1 or bool(body.get("tools"))
    return cast("ModelSettings", {**settings, "cache": cache, "max_retries": 0, "timeout": REPLY_SECONDS})


def _parameters(body: Object) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=function["name"],
            description=function.get("description"),
            parameters_json_schema=function.get("parameters") or {"type": "object", "properties": {}},
            strict=bool(function.get("strict")),
        )
        for function in (tool["function"] for tool in body.get("tools") or ())
    ]
    kind = field(body, "response_format", "type")
    if kind not in ("json_schema", "json_object"):
        return ModelRequestParameters(function_tools=tools)
    wanted: Object = body["response_format"]["json_schema"] if kind == "json_schema" else {"schema": {"type": "object"}}
    output = OutputObjectDefinition(wanted["schema"], name=wanted.get("name"), description=wanted.get("description"))
    native = kind == "json_schema"
    return ModelRequestParameters(
        function_tools=tools, output_mode="native" if native else "prompted", output_object=output
    )


def _history(messages: list[Object], model: Model) -> list[ai.ModelMessage]:
    history: list[ai.ModelMessage] = []
    tool_names: dict[str, str] = {}
    for message in messages:
        if message["role"] == "assistant":
            parts = _assistant_parts(message, model.system)
            tool_names |= {part.tool_call_id: part.tool_name for part in parts if isinstance(part, ai.ToolCallPart)}
            history.append(ai.ModelResponse(parts, model_name=model.model_name, provider_name=model.system))
        else:
            earlier = history.pop().parts if history and isinstance(history[-1], ai.ModelRequest) else ()
            history.append(ai.ModelRequest([*cast("Any", earlier), _request_part(message, tool_names)]))
    return history


def _request_part(message: Object, tool_names: Mapping[str, str]) -> ai.ModelRequestPart:
    role, content = message["role"], message.get("content") or ""
    if role in ("system", "developer"):
        return ai.SystemPromptPart(_text(content))
    if role == "tool":
        call_id = message["tool_call_id"].partition(_MARK)[0]
        return ai.ToolReturnPart(tool_names[call_id], _text(content), call_id)
    if role != "user":
        raise ValueError(f"unknown role {role}")
    return ai.UserPromptPart(content if isinstance(content, str) else [_user_content(part) for part in content])


def _user_content(part: Object) -> ai.UserContent:
    if part["type"] == "text":
        return str(part["text"])
    return ai.BinaryContent.from_data_uri(field(part, "image_url", "url") or part["file"]["file_data"])


def _text(content: Json) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content or ())


def _assistant_parts(message: Object, provider: str) -> list[ai.ModelResponsePart]:
    """The message's text and calls, with the reasoning that `_completion` packed put back around them."""
    text, calls = _text(message.get("content")), list(message.get("tool_calls") or ())
    carriers = [call["id"] for call in calls] + [item.get("data") for item in objects(message.get("reasoning_details"))]
    packed = next((carrier.partition(_MARK)[2] for carrier in map(str, carriers) if _MARK in carrier), None)
    layout: list[Json] = orjson.loads(base64.urlsafe_b64decode(packed + "==")) if packed else []
    if sum(slot.get("length", 0) for slot in layout) != len(text):  # The harness rewrote it, or nothing was packed.
        thoughts, others = ([slot for slot in layout if slot["kind"] == kind] for kind in ("thinking", "tool-call"))
        layout = [*thoughts, {"kind": "text", "length": len(text)}, *others]
    parts: list[ai.ModelResponsePart] = []
    layout += [{"kind": "tool-call"}] * len(calls)
    for slot in layout:
        origin: Any = {"provider_name": provider, "provider_details": slot.get("details")}
        if slot["kind"] == "thinking":
            parts.append(ai.ThinkingPart(slot["content"], id=slot["id"], signature=slot["signature"], **origin))
        elif slot["kind"] == "text" and slot["length"]:
            parts.append(ai.TextPart(text[: slot["length"]], **origin))
            text = text[slot["length"] :]
        elif slot["kind"] == "tool-call" and calls:
            call = calls.pop(0)
            function, call_id = call["function"], call["id"].partition(_MARK)[0]
            parts.append(ai.ToolCallPart(function["name"], function.get("arguments"), call_id, **origin))
    return parts


def _slot(part: ai.TextPart | ai.ThinkingPart | ai.ToolCallPart) -> Object:
    slot: Object = {"kind": part.part_kind, "details": part.provider_details}
    if isinstance(part, ai.ThinkingPart):
        return {**slot, "content": part.content, "id": part.id, "signature": part.signature}
    return {**slot, "length": len(part.content)} if isinstance(part, ai.TextPart) else slot


def _completion(response: ai.ModelResponse, exchange: Exchange) -> Object:
    parts = [part for part in response.parts if isinstance(part, ai.TextPart | ai.ThinkingPart | ai.ToolCallPart)]
    text = "".join(part.content for part in parts if isinstance(part, ai.TextPart))
    calls: list[Object] = [
        {"id": c.tool_call_id, "type": "function", "function": {"name": c.tool_name, "arguments": c.args_as_json_str()}}
        for c in response.tool_calls
    ]
    message: Object = {"role": "assistant", "content": text or (None if calls else "")}
    if calls:
        message["tool_calls"] = calls
    if response.thinking:
        message["reasoning_content"] = response.thinking
    if any(isinstance(part, ai.ThinkingPart) or part.provider_details for part in parts):
        # A call's id is the one thing that every harness sends back. Keeping the reasoning there, rather than in the
        # gateway's memory, also makes it outlive replay and resume.
        packed = _MARK + base64.urlsafe_b64encode(orjson.dumps([_slot(part) for part in parts])).decode().rstrip("=")
        if calls:
            calls[0]["id"] += packed
        else:
            message["reasoning_details"] = [{"type": "reasoning.encrypted", "data": packed}]
    finish = response.finish_reason if response.finish_reason in ("length", "content_filter") else None
    usage = exchange.usage
    return {
        "id": response.provider_response_id or "chatcmpl-translated",
        "object": "chat.completion",
        "created": int(response.timestamp.timestamp()),
        "model": response.model_name,
        "choices": [{"index": 0, "message": message, "finish_reason": finish or ("tool_calls" if calls else "stop")}],
        "usage": {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        },
    }
