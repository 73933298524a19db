"""A finished reply, told as the server-sent events of its protocol."""

from __future__ import annotations

from collections.abc import Iterator

import orjson

from lorimer.gateway.shapes import Object, field, members, objects
from lorimer.records import Json


def events(protocol: str, reply: Object, options: Json) -> bytes:
    if protocol == "chat":
        chunks = _chat(reply, bool(field(options, "include_usage")))
        return b"".join(b"data: %b\n\n" % orjson.dumps(chunk) for chunk in chunks) + b"data: [DONE]\n\n"
    if protocol == "messages":
        named = list(_messages(reply))
    else:
        named = [{**event, "sequence_number": number} for number, event in enumerate(_responses(reply))]
    return b"".join(b"event: %b\ndata: %b\n\n" % (event["type"].encode(), orjson.dumps(event)) for event in named)


def _chat(reply: Object, with_usage: bool) -> Iterator[Object]:
    chunk = {**reply, "object": "chat.completion.chunk", "usage": None}
    for index, choice in enumerate(objects(reply.get("choices"))):
        delta = members(choice.get("message"))
        if calls := objects(delta.get("tool_calls")):
            delta["tool_calls"] = [{**call, "index": number} for number, call in enumerate(calls)]
        if details := objects(delta.get("reasoning_details")):  # OpenAI's SDK merges any list of objects by index.
            delta["reasoning_details"] = [{"index": number, **detail} for number, detail in enumerate(details)]
        said = {"index": index, "delta": delta, "logprobs": choice.get("logprobs"), "finish_reason": None}
        yield {**chunk, "choices": [said]}
        yield {**chunk, "choices": [{"index": index, "delta": {}, "finish_reason": choice.get("finish_reason")}]}
    if with_usage:
        yield {**chunk, "choices": [], "usage": reply.get("usage")}


def _messages(reply: Object) -> Iterator[Object]:
    ending = {key: reply.get(key) for key in ("stop_reason", "stop_sequence", "stop_details") if key in reply}
    usage = members(reply.get("usage"))
    opening: Object = reply | dict.fromkeys(ending) | {"content": [], "usage": {**usage, "output_tokens": 0}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(objects(reply.get("content"))):
        texts = [key for key in ("text", "thinking", "signature") if key in block]
        empty: Object = dict.fromkeys(texts, "")
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in texts]
        if "input" in block:
            empty["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": orjson.dumps(block["input"]).decode()})
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _responses(reply: Object) -> Iterator[Object]:
    opening: Object = {**reply, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(objects(reply.get("output"))):
        place, kind = {"output_index": index, "item_id": item.get("id")}, item.get("type")
        empty: Object = {"content": []} if kind == "message" else {"arguments": ""} if kind == "function_call" else {}
        yield {"type": "response.output_item.added", "output_index": index, "item": {**item, **empty}}
        if kind == "function_call":
            arguments = item.get("arguments")
            yield {"type": "response.function_call_arguments.delta", **place, "delta": arguments}
            yield {
                "type": "response.function_call_arguments.done",
                **place,
                "arguments": arguments,
                "name": item["name"],
            }
        elif kind == "message":
            for number, part in enumerate(objects(item.get("content"))):
                yield from _content_part({**place, "content_index": number}, part)
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    status = "incomplete" if reply.get("status") == "incomplete" else "completed"
    yield {"type": f"response.{status}", "response": reply}


def _content_part(place: Object, part: Object) -> Iterator[Object]:
    kind, key = ("refusal", "refusal") if part.get("type") == "refusal" else ("output_text", "text")
    yield {"type": "response.content_part.added", **place, "part": {**part, key: ""}}
    yield {"type": f"response.{kind}.delta", **place, "delta": part.get(key), "logprobs": []}
    yield {"type": f"response.{kind}.done", **place, key: part.get(key), "logprobs": []}
    yield {"type": "response.content_part.done", **place, "part": part}
