import json
import subprocess
import sys

import pytest
from gateway.wires import CHAT, HELLO, MESSAGE, RESPONSE, SCHEMA, TOOLS, chat, connected, gemini, in_turn, meter
from pydantic import BaseModel

from lorimer.errors import InfrastructureError, OverBudget

CLAUDE, GEMINI = "anthropic:claude-haiku-4-5", "gemini:gemini-2.5-flash"
# Dollars at list prices, for the usage that every reply in `wires` reports.
GPT_5_COST = (200 * 1.25 + 800 * 0.125 + 50 * 10) / 1e6
HAIKU_COST = (50 * 1 + 800 * 0.1 + 100 * 1.25 + 50 * 2 + 50 * 5) / 1e6
FLASH_COST = (200 * 0.3 + 800 * 0.03 + 50 * 2.5) / 1e6

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")


def message_of(reply):
    assert reply.value["status"] == 200, reply.value
    return reply.value["body"]["choices"][0]["message"]


def answered(message):
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "a.txt"} for call in message["tool_calls"]]
    return [*HELLO, message, *results]


def bare(message):
    calls = [{key: call[key] for key in ("id", "type", "function")} for call in message["tool_calls"]]
    return {"role": "assistant", "content": message["content"], "tool_calls": calls}


@pytest.mark.parametrize(
    ("spec", "protocol", "path", "reply", "body", "cost"),
    [
        (
            "openai:gpt-5",
            "chat",
            "/v1/chat/completions",
            CHAT,
            {"messages": answered(CHAT["choices"][0]["message"]), "tools": TOOLS, "max_completion_tokens": 99},
            GPT_5_COST,
        ),
        (
            "openai:gpt-5",
            "responses",
            "/v1/responses",
            RESPONSE,
            {
                "input": [*HELLO, *RESPONSE["output"], {"type": "function_call_output", "call_id": "1", "output": "a"}],
                "tools": [{"type": "function", "name": "shell", "parameters": SCHEMA}],
                "max_output_tokens": 99,
            },
            GPT_5_COST,
        ),
        (
            CLAUDE,
            "messages",
            "/v1/messages",
            MESSAGE,
            {
                "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
                "messages": [*HELLO, {"role": "assistant", "content": MESSAGE["content"]}],
                "tools": [{"name": "shell", "input_schema": SCHEMA}],
                "max_tokens": 99,
            },
            HAIKU_COST,
        ),
        (
            "openrouter:openai/gpt-5",
            "chat",
            "/v1/chat/completions",
            {**CHAT, "usage": {**CHAT["usage"], "cost": 0.5}},
            {"messages": answered(CHAT["choices"][0]["message"]), "tools": TOOLS, "max_tokens": 99},
            0.5,
        ),
    ],
    ids=["openai chat", "openai responses", "anthropic", "openrouter"],
)
def test_a_providers_own_protocol_passes_through_and_is_priced(spec, protocol, path, reply, body, cost):
    with connected(spec, in_turn((200, reply))) as (gateway, server):
        got = gateway.call({"protocol": protocol, "body": body}, meter())
    assert server.paths == [path]
    assert server.requests == [{**body, "model": gateway.name}]
    assert got.value == {"status": 200, "body": reply}
    assert got.usage == (1000, 50, 800, pytest.approx(cost), 1)


def test_openrouters_bill_includes_the_upstream_cost_of_the_users_own_key():
    usage = {**CHAT["usage"], "cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}
    entry = {"pricing": {"prompt": "0.000001", "completion": "0.000002"}}
    with connected("openrouter:x/new", in_turn((200, {**CHAT, "usage": usage})), entry, need_price=True) as (
        gateway,
        _,
    ):
        assert gateway.call(chat(), meter()).usage.cost == 1.05


def test_only_anthropics_version_and_beta_headers_pass_through():
    headers = {"anthropic-version": "2026-10-21", "anthropic-beta": "one, two", "x-other": "no"}
    with connected(CLAUDE, in_turn((200, MESSAGE))) as (gateway, server):
        gateway.call({"protocol": "messages", "body": {"messages": HELLO}, "headers": headers}, meter())
    assert [server.headers[-1].get(name) for name in headers] == ["2026-10-21", "one, two", None]


def test_a_given_price_covers_cache_reads_and_writes():
    with connected("anthropic:new", in_turn((200, MESSAGE)), price=(1, 5, 0.1)) as (gateway, _):
        reply = gateway.call({"protocol": "messages", "body": {"messages": HELLO}}, meter())
    assert reply.usage.cost == pytest.approx(HAIKU_COST)


@pytest.mark.parametrize("echo", [dict, bare])
def test_chat_is_translated_for_anthropic_and_reasoning_outlives_the_gateway(echo, monkeypatch):
    monkeypatch.setenv("LORIMER_API_KEY", "the-real-key")
    system = [{"role": "system", "content": "Be brief."}]
    with connected(CLAUDE, in_turn((200, MESSAGE)), effort="low") as (gateway, server):
        reply = gateway.call(chat(messages=system + HELLO, tools=TOOLS, max_completion_tokens=4000), meter())
    message, sent = message_of(reply), server.requests[0]
    assert server.headers[-1]["x-api-key"] == "the-real-key"
    assert server.paths[0].startswith("/v1/messages")
    assert (sent["model"], sent["max_tokens"], sent["thinking"]["budget_tokens"]) == (gateway.name, 4000, 2048)
    assert sent["tools"][0]["input_schema"] == SCHEMA
    assert "Be brief." in json.dumps(sent["system"])
    assert "cache_control" in json.dumps(sent)
    assert (message["content"], message["reasoning_content"].strip()) == ("Looking.", "Look first.")
    assert [json.loads(call["function"]["arguments"])["command"] for call in message["tool_calls"]] == ["ls", "pwd"]
    assert reply.usage == (1000, 50, 800, pytest.approx(HAIKU_COST), 1)

    with connected(CLAUDE, in_turn((200, MESSAGE)), effort="low") as (gateway, server):
        message_of(gateway.call(chat(messages=answered(echo(message)), tools=TOOLS), meter()))
    _, assistant, results = server.requests[0]["messages"]
    assert assistant["content"] == MESSAGE["content"]
    assert [block["tool_use_id"] for block in results["content"]] == ["toolu_1", "toolu_2"]


def test_reasoning_survives_a_harness_that_rewrites_the_text():
    with connected(CLAUDE, in_turn((200, MESSAGE)), effort="low") as (gateway, server):
        message = message_of(gateway.call(chat(tools=TOOLS), meter()))
        gateway.call(chat(messages=answered({**message, "content": "Hm."}), tools=TOOLS), meter())
    expected = [{**block, "text": "Hm."} if "text" in block else block for block in MESSAGE["content"]]
    assert server.requests[1]["messages"][1]["content"] == expected


@pytest.mark.parametrize(("effort", "cap"), [("high", None), ("high", 4096), ("low", 1500), ("low", 500)])
def test_a_thinking_budget_leaves_room_for_the_answer(effort, cap):
    with connected(CLAUDE, in_turn((200, MESSAGE)), effort=effort) as (gateway, server):
        message_of(gateway.call(chat(max_tokens=cap, temperature=0), meter()))
    sent = server.requests[0]
    assert sent.get("thinking", {}).get("budget_tokens", 0) < sent["max_tokens"]
    assert "thinking" not in sent or "temperature" not in sent


@pytest.mark.parametrize("echo", [dict, bare])
def test_chat_is_translated_for_gemini_and_signatures_outlive_the_gateway(echo, monkeypatch):
    monkeypatch.setenv("LORIMER_API_KEY", "the-real-key")
    call = {"functionCall": {"name": "shell", "args": {"command": "ls"}}, "thoughtSignature": "c2ln"}
    script = in_turn((200, gemini({"text": "Look first.", "thought": True}, call)))
    with connected(GEMINI, script, effort="low") as (gateway, server):
        reply = gateway.call(chat(tools=TOOLS, max_tokens=4000), meter())
    message, sent = message_of(reply), server.requests[0]
    assert server.paths == ["/v1beta/models/gemini-2.5-flash:generateContent"]
    assert server.headers[-1]["x-goog-api-key"] == "the-real-key"
    assert sent["generationConfig"]["maxOutputTokens"] == 4000
    assert "2048" in json.dumps(sent["generationConfig"]["thinkingConfig"])
    assert sent["tools"][0]["functionDeclarations"][0]["name"] == "shell"
    assert message["reasoning_content"] == "Look first."
    assert reply.usage == (1000, 50, 800, pytest.approx(FLASH_COST), 1)

    with connected(GEMINI, script) as (gateway, server):
        message_of(gateway.call(chat(messages=answered(echo(message)), tools=TOOLS), meter()))
    _, model, results = server.requests[0]["contents"]
    assert model["parts"][-1]["thoughtSignature"] == "c2ln"
    assert model["parts"][-1]["functionCall"]["args"] == {"command": "ls"}
    assert results["parts"][0]["functionResponse"]["name"] == "shell"


def test_reasoning_in_a_turn_without_calls_survives_a_whole_echo():
    with connected(GEMINI, in_turn((200, gemini({"text": "Done.", "thoughtSignature": "c2ln"})))) as (gateway, server):
        message = message_of(gateway.call(chat(), meter()))
        gateway.call(chat(messages=[*HELLO, message, *HELLO]), meter())
    assert server.requests[1]["contents"][1]["parts"] == [{"text": "Done.", "thoughtSignature": "c2ln"}]


@pytest.mark.parametrize(
    ("spec", "reply", "finish"),
    [
        (GEMINI, gemini(finish="MAX_TOKENS"), "length"),
        (GEMINI, gemini(finish="SAFETY"), "content_filter"),
        (GEMINI, gemini(finish="MALFORMED_FUNCTION_CALL"), "stop"),
        (GEMINI, {"promptFeedback": {"blockReason": "SAFETY"}}, "content_filter"),
        (CLAUDE, {**MESSAGE, "content": [], "stop_reason": "end_turn"}, "stop"),
        (CLAUDE, {**MESSAGE, "content": [], "stop_reason": "refusal"}, "content_filter"),
    ],
)
def test_an_empty_turn_reaches_the_harness(spec, reply, finish):
    with connected(spec, in_turn((200, reply))) as (gateway, _):
        got = gateway.call(chat(), meter())
    assert message_of(got)["content"] == ""
    assert got.value["body"]["choices"][0]["finish_reason"] == finish


@pytest.mark.parametrize("spec", [CLAUDE, GEMINI])
def test_translated_calls_share_the_one_retry_layer_and_the_budget(spec):
    too_long = (400, {"error": {"message": "prompt is too long"}})
    with connected(spec, in_turn(too_long, (529, {}, {"Retry-After": "0"}))) as (gateway, server):
        assert gateway.call(chat(), meter()).value == {"status": 400, "body": too_long[1]}
        with pytest.raises(InfrastructureError, match="529"):
            gateway.call(chat(), meter())
        with pytest.raises(OverBudget):
            gateway.call(chat(max_tokens=5000), meter(tokens=5000))
        assert gateway.call(chat(messages=[{"role": "tool"}]), meter()).value["status"] == 400
    assert len(server.requests) == 1 + 6


@pytest.mark.parametrize(("spec", "protocol"), [("openai:m", "messages"), (CLAUDE, "responses"), (GEMINI, "messages")])
def test_a_protocol_that_the_provider_lacks_is_refused(spec, protocol):
    with connected(spec, in_turn("hi")) as (gateway, server):
        reply = gateway.call({"protocol": protocol, "body": {"messages": HELLO}}, meter()).value
    assert (reply["status"], server.requests) == (400, [])
    assert f"does not speak the {protocol} protocol" in reply["body"]["error"]["message"]


class Cause(BaseModel):
    default: str
    steps: list[int] = []


@pytest.mark.parametrize(
    ("spec", "reply", "key"),
    [
        ("openai:m", '```json\n{"default": "loop"}\n```', "response_format"),
        (CLAUDE, (200, {**MESSAGE, "content": [{"type": "text", "text": '{"default":"loop"}'}]}), "output_config"),
        (GEMINI, (200, gemini({"text": '{"default": "loop"}'})), "generationConfig"),
    ],
)
def test_a_structured_call_sends_its_schema_and_parses_the_answer(spec, reply, key):
    with connected(spec, in_turn(reply)) as (gateway, server):
        assert gateway.ask("Why?", Cause, meter()) == Cause(default="loop")
    assert '"required": ["default", "steps"]' in json.dumps(server.requests[0][key])


def test_a_bad_structured_answer_is_none_and_is_still_paid_for():
    cut = {**CHAT, "choices": [{"finish_reason": "length", "message": {"content": '{"default": "lo"}'}}]}
    account, unsupported = meter(), (400, {"error": {"message": "response_format is not supported"}})
    with connected("openai:m", in_turn("no", '{"steps": 1}', (200, cut), (400, {}), unsupported)) as (gateway, _):
        assert [gateway.ask("Why?", Cause, account) for _ in range(4)] == [None] * 4
        with pytest.raises(InfrastructureError, match="refused a structured call"):
            gateway.ask("Why?", Cause, account)
    assert account.usage.calls == 3


PROGRAM = """
import json, sys
reached = set()
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        reached.add(host)
        assert host == "127.0.0.1"
sys.addaudithook(watch)
from lorimer.budget import Budget, Caps, Meter
from lorimer.gateway import Gateway
with Gateway(sys.argv[1], base_url=sys.argv[2]) as gateway:
    request = {"protocol": "chat", "body": {"messages": [{"role": "user", "content": "Hi"}]}}
    status = gateway.call(request, Meter(Budget(Caps()))).value["status"]
print(json.dumps([status, sorted(reached), "pydantic_ai" in sys.modules]))
"""


@pytest.mark.parametrize(("spec", "reply", "translated"), [("openai:gpt-5", CHAT, False), (CLAUDE, MESSAGE, True)])
def test_only_the_provider_is_contacted_and_only_translation_loads_pydantic_ai(spec, reply, translated):
    with connected(spec, in_turn((200, reply))) as (_, server):
        output = subprocess.run([sys.executable, "-c", PROGRAM, spec, server.url], capture_output=True, check=True)
    assert (json.loads(output.stdout), output.stderr) == ([200, ["127.0.0.1"], translated], b"")
