"""A call whose answer is an object."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from lorimer.errors import InfrastructureError
from lorimer.gateway.shapes import Object, field, members, objects
from lorimer.records import Json

if TYPE_CHECKING:
    from pydantic import BaseModel

Answer = TypeVar("Answer", bound="BaseModel")


def question(prompt: str, schema: type[BaseModel], max_tokens: int) -> Object:
    shape = schema.model_json_schema()
    strict = _close(shape)
    named = {"name": re.sub(r"\W", "_", schema.__name__), "schema": shape, "strict": strict}
    return {
        "messages": [{"role": "user", "content": prompt}],
        "response_format": {"type": "json_schema", "json_schema": named},
        "max_tokens": max_tokens,
    }


def answer(reply: Json, schema: type[Answer]) -> Answer | None:
    if reply["status"] != 200:
        message = str(field(reply, "body", "error", "message"))
        if re.search("response_format|schema", message):  # Every later question would fail in the same way.
            raise InfrastructureError(f"The model refused a structured call: {message} Try another --proposer-model.")
        return None
    choice = reply["body"]["choices"][0]
    content = field(choice, "message", "content")
    if isinstance(content, str) and choice.get("finish_reason") != "length":
        with suppress(ValueError):
            # A server that ignores the format still tends to give the object, in a fence.
            return schema.model_validate_json(re.sub(r"\A\s*```(json)?|```\s*\Z", "", content))
    return None


def _close(schema: Object) -> bool:
    """Require every field and forbid others, as strict decoding wants. False if a mapping makes that impossible."""
    schema.pop("default", None)
    if "properties" in schema:
        schema.update(required=list(schema["properties"]), additionalProperties=False)
    inner = [*members(schema.get("properties")).values(), *members(schema.get("$defs")).values(), schema.get("items")]
    closed = [_close(part) for part in objects(inner) + objects(schema.get("anyOf"))]
    return all(closed) and not schema.get("additionalProperties")
