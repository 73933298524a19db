import json
import select
import subprocess
import sys
from os import close, pidfd_open
from pathlib import Path

import httpx2
import pytest
from scripted import ScriptedModel

from lorimer.errors import InputError
from lorimer.gateway.convert import SMOLLM_SPLITTING, require_convertible
from lorimer.gateway.local import serve

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="no such file"), serve(str(tmp_path / "absent.gguf"), 1):
        pass


def test_a_broken_file_is_an_input_error(tmp_path):
    (tmp_path / "broken.gguf").write_text("not a model")
    with pytest.raises(InputError, match=r"cannot load .*broken\.gguf"), serve(str(tmp_path / "broken.gguf"), 1):
        pass


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(InputError, match=r"pip install '\.\[local\]'"), serve(SMALLEST, 1):
        pass


def test_an_unknown_repository_is_an_input_error(project, monkeypatch):
    code = "from lorimer.gateway.local import serve\nserve('nobody/nothing', 1).__enter__()"
    with ScriptedModel(str, listing=(404, {"error": "Repository not found"})) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.origin)
        monkeypatch.setenv("HF_HOME", str(project))
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "InputError: local:nobody/nothing cannot be fetched" in done.stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config", {"model_type": "qwen2"}, "is a qwen2 model"),
        ("config", {"model_type": "llama", "rope_scaling": {"factor": 8}}, "uses rope_scaling"),
        ("tokenizer", {"pre_tokenizer": None}, "does not tokenize"),
        ("tokenizer_config", {}, "no chat template"),
    ],
)
def test_refuses_to_convert_what_it_would_get_wrong(tmp_path, name, content, message):
    sound = {
        "config": {"model_type": "llama"},
        "tokenizer": {"pre_tokenizer": {"pretokenizers": SMOLLM_SPLITTING}},
        "tokenizer_config": {"chat_template": ""},
    }
    for stem, value in (sound | {name: content}).items():
        (tmp_path / f"{stem}.json").write_text(json.dumps(value))
    with pytest.raises(InputError, match=message):
        require_convertible("a/b", tmp_path)


@pytest.mark.real_model
def test_serves_a_converted_model_to_the_holder_of_its_key():
    with serve(SMALLEST, 2) as server, httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as client:

        def ask(question, temperature, key=server.key):
            body = {"messages": [{"role": "user", "content": question}], "max_tokens": 12, "temperature": temperature}
            return client.post("/chat/completions", json=body, headers={"Authorization": f"Bearer {key}"})

        assert (server.context_window, server.native_tools) == (8192, False)
        assert 130e6 < server.parameters < 140e6
        assert "Paris" in ask("What is the capital of France?", 0).text
        assert len({ask("Tell a story.", 2).json()["choices"][0]["message"]["content"] for _ in range(4)}) > 1
        assert ask("Hello.", 0, key="wrong").status_code == 401


@pytest.mark.real_model
def test_the_server_ends_when_its_parent_is_killed():
    code = f"from lorimer.gateway.local import serve\nwith serve({SMALLEST!r}, 1): input('ready\\n')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"ready\n"
        child = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
        ended = pidfd_open(child)
        parent.kill()
    assert select.select([ended], [], [], 20)[0]
    close(ended)
