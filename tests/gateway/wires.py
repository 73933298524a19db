"""Replies in each provider's own format, and a gateway in front of a server that gives them."""

from contextlib import contextmanager

from scripted import ScriptedModel

from lorimer.budget import Budget, Caps, Meter
from lorimer.gateway import Gateway

HELLO = [{"role": "user", "content": "List the files."}]
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOLS = [{"type": "function", "function": {"name": "shell", "description": "Run it.", "parameters": SCHEMA}}]
CALL = {"id": "call_1", "type": "function", "function": {"name": "shell", "arguments": '{"command":"ls"}'}}
DETAILS = [{"type": "reasoning.text", "text": "Look first.", "signature": "c2ln"}]

# Each reads 1,000 tokens, 800 of them from the cache, and writes 50.
CHAT = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": "m",
    "choices": [
        {
            "index": 0,
            "finish_reason": "tool_calls",
            "message": {"role": "assistant", "content": "Looking.", "tool_calls": [CALL], "reasoning_details": DETAILS},
        }
    ],
    "usage": {
        "prompt_tokens": 1000,
        "completion_tokens": 50,
        "total_tokens": 1050,
        "prompt_tokens_details": {"cached_tokens": 800},
        "completion_tokens_details": {"reasoning_tokens": 30},
    },
}
RESPONSE = {
    "id": "resp_1",
    "object": "response",
    "created_at": 1,
    "model": "m",
    "status": "completed",
    "error": None,
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "output": [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"},
        {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": "Looking.", "annotations": []}],
        },
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "shell", "arguments": '{"command":"ls"}'},
    ],
    "usage": {
        "input_tokens": 1000,
        "output_tokens": 50,
        "total_tokens": 1050,
        "input_tokens_details": {"cached_tokens": 800, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 30},
    },
}
MESSAGE = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude-haiku-4-5",
    "stop_reason": "tool_use",
    "stop_sequence": None,
    "content": [
        {"type": "thinking", "thinking": "Look first.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "aGlkZGVu"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "toolu_1", "name": "shell", "input": {"command": "ls"}},
        {"type": "tool_use", "id": "toolu_2", "name": "shell", "input": {"command": "pwd"}},
    ],
    "usage": {
        "input_tokens": 50,
        "output_tokens": 50,
        "cache_read_input_tokens": 800,
        "cache_creation_input_tokens": 150,
        "cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 50},
    },
}


def gemini(*parts, finish="STOP"):
    return {
        "responseId": "g1",
        "modelVersion": "gemini-2.5-flash",
        "candidates": [{"finishReason": finish, "content": {"role": "model", "parts": list(parts)}}],
        "usageMetadata": {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 800,
            "candidatesTokenCount": 20,
            "thoughtsTokenCount": 30,
            "totalTokenCount": 1050,
        },
    }


def meter(**caps):
    return Meter(Budget(Caps(**caps)))


def chat(**body):
    return {"protocol": "chat", "body": {"messages": HELLO, **body}}


def in_turn(*replies):
    """A script that gives these replies, and then the last one again."""
    waiting = list(replies)
    return lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@contextmanager
def connected(spec, script, entry=None, **options):
    entry = {"id": spec.partition(":")[2], **(entry or {})}
    with (
        ScriptedModel(script, listing=(200, {**entry, "data": [entry]})) as server,
        Gateway(spec, base_url=server.url, **options) as gateway,
    ):
        yield gateway, server
