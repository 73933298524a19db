"""Small harnesses, suites and scripted models for the tests that go through the whole product."""

import json
import re
import subprocess
import sys
from pathlib import Path

from scripted import tool_call

import lorimer

CLIENT = """
import json, os, socket

def post(path, body):
    host, port = os.environ["LORIMER_GATEWAY"].removeprefix("http://").split(":")
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\\r\\nAuthorization: Bearer {os.environ['OPENAI_API_KEY']}\\r\\n"
    with socket.create_connection((host, int(port))) as link:
        link.sendall(f"{head}Connection: close\\r\\nContent-Length: {len(data)}\\r\\n\\r\\n".encode() + data)
        return json.loads(link.makefile("rb").read().partition(b"\\r\\n\\r\\n")[2])

def ask(text, model="scripted"):
    reply = post("/v1/chat/completions", {"model": model, "messages": [{"role": "user", "content": text}]})
    return reply["choices"][0]["message"]["content"]

def shell(command, timeout=20):
    return post("/lorimer/shell", {"command": command, "timeout": timeout})["output"]

instruction = os.environ["LORIMER_INSTRUCTION"]
"""


def write_harness(folder, code, config="", **files):
    """A harness with its own command, whose code can use `ask`, `shell` and `instruction`."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    (folder / "harness.toml").write_text(f"command = 'python3 -S $LORIMER_HARNESS/main.py'\n{config}\n")
    (folder / "client.py").write_text(CLIENT)
    (folder / "main.py").write_text(f"from client import *\n{code}\n")
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def write_suite(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(path)


def echo_tasks(count):
    return [{"id": f"t{i}", "instruction": f"Say {i}", "answer": str(i)} for i in range(count)]


def write_echo_harness(folder, hint=""):
    code = "print(ask(open(os.environ['LORIMER_HARNESS'] + '/hint').read() + instruction))"
    return write_harness(folder, code, hint=hint)


def echo_model(body):
    """Right on every task if the prompt says "careful", and otherwise on one in five."""
    text = body["messages"][-1]["content"]
    number = re.search(r"Say (\d+)$", text)
    return number[1] if number and ("careful" in text or int(number[1]) % 5 == 0) else "no idea"


def shell_model(*commands):
    """Runs the commands one after another with the seed's tool, then finishes."""

    def script(body):
        done = sum(message["role"] == "tool" for message in body["messages"])
        return tool_call("shell", command=commands[done]) if done < len(commands) else "Done."

    return script


def using(model):
    return {"model": "openai:scripted", "base_url": model.url}


def flags(model):
    return ["--model", "openai:scripted", "--base-url", model.url]


def command_line(*words):
    return [sys.executable, "-m", "lorimer", *map(str, words)]


def cli(*words, **options):
    return subprocess.run(command_line(*words), capture_output=True, text=True, timeout=300, check=False, **options)


def one_rollout(harness, model, task=None, **options):
    task = task or lorimer.Task("t", "Do it.", answer="done")
    return lorimer.eval(harness, [task], out=None, **using(model), **options).rollouts[0]
