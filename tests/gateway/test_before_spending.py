import socket

import pytest
from gateway.wires import chat, connected, in_turn, meter
from scripted import ScriptedModel

from lorimer.errors import InputError
from lorimer.gateway import Gateway, providers


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("gpt-5", {}, "is not PROVIDER:NAME"),
        ("openai:", {}, "is not PROVIDER:NAME"),
        ("antropic:claude", {}, "Did you mean anthropic"),
        ("azure:gpt-5", {}, "Azure and Bedrock are not supported"),
        ("bedrock:claude", {}, "Azure and Bedrock are not supported"),
        ("openrouter:openrouter/auto", {}, "Name one plain model"),
        ("openai:gpt-5", {}, "Set OPENAI_API_KEY"),
        ("anthropic:claude", {}, "Set ANTHROPIC_API_KEY"),
        ("google:flash", {}, "Set GEMINI_API_KEY"),
        ("openrouter:x/y", {}, "Set OPENROUTER_API_KEY"),
        ("openai:m", {"base_url": "localhost:8000"}, "not the address of a server"),
        ("openai:m", {"base_url": "http://me:pw@localhost/v1"}, "^--base-url holds a user name or password"),
        ("openai:m", {"base_url": "http://localhost:99999"}, "not the address of a server"),
        ("openai:m", {"effort": "hard"}, "Use one of none, minimal"),
        ("openai:m", {"price": (-1, 2, None)}, "is not a price"),
        ("local:m.gguf", {"base_url": "http://localhost/v1"}, "starts its own server"),
    ],
)
def test_bad_settings_name_their_fix(spec, options, message):
    with pytest.raises(InputError, match=message), Gateway(spec, **options):
        pass


@pytest.mark.parametrize(
    ("spec", "listing", "message"),
    [
        ("openai:scriptd", None, "Did you mean scripted"),
        ("anthropic:haiku", (404, {"data": [{"id": "claude-haiku"}]}), "Did you mean claude-haiku"),
        ("gemini:flsh", (404, {"models": [{"name": "models/flash"}]}), "Did you mean flash"),
        ("openai:scripted", (401, {}), "needs a key. Set LORIMER_API_KEY"),
        ("gemini:flash", (400, {"error": {"details": [{"reason": "API_KEY_INVALID"}]}}), "needs a key"),
        ("openai:scripted", None, r"--price IN,OUT\[,CACHED\]"),
    ],
)
def test_what_the_server_rules_out_is_found_without_a_model_call(spec, listing, message):
    with (
        ScriptedModel(in_turn("hi"), listing) as server,
        pytest.raises(InputError, match=message),
        Gateway(spec, base_url=server.url, need_price=True),
    ):
        pass
    assert server.requests == []


def test_an_unreachable_server_is_named():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        with pytest.raises(InputError, match=f"Cannot reach {url}"), Gateway("openai:m", base_url=url):
            pass


@pytest.mark.parametrize("listing", [(404, b"Not Found"), (200, {"data": [{"id": "llama:latest"}]})])
def test_a_server_needs_neither_a_key_nor_an_exact_list(listing):
    with ScriptedModel(in_turn("hi"), listing) as server, Gateway("openai:llama", base_url=server.url) as gateway:
        assert gateway.call(chat(), meter()).value["status"] == 200


def test_the_context_window_is_the_users_or_the_servers_or_the_tables():
    for entry, given, expected in [
        ({}, None, 400_000),
        ({"context_length": 9}, None, 9),
        ({"context_length": 9}, 7, 7),
    ]:
        with connected("openai:gpt-5", in_turn("hi"), entry, context_window=given) as (gateway, _):
            assert gateway.context_window == expected


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "openrouter"])
def test_a_providers_key_is_not_sent_to_a_base_url(provider, monkeypatch):
    monkeypatch.setenv(providers.PROVIDERS[provider].key_variables[0], "the-real-key")
    with connected(f"{provider}:m", in_turn("hi")) as (gateway, server):
        assert gateway.secrets == ("the-real-key",)
    assert server.headers
    assert "the-real-key" not in str(server.headers)


def test_a_providers_key_goes_to_the_address_that_the_environment_pairs_it_with(monkeypatch):
    with ScriptedModel(in_turn("hi")) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "the-real-key\n")
        with Gateway("openai:scripted") as gateway:
            gateway.call(chat(), meter())
    assert server.headers[-1]["authorization"] == "Bearer the-real-key"
