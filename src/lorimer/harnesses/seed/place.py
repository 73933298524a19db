"""The only way to the task's files and shell: through Lorimer's gateway when beside the task, or else directly."""

import base64
import os
import shlex
import time

from web import fetch

BESIDE = os.environ.get("LORIMER_PLACE") == "beside"
STARTED = time.monotonic()
CHUNK = 60_000  # In base64 this still fits in one command.


class Result:
    """What a tool gave back. Only a command has an exit code."""

    def __init__(self, output: str, exit_code: int | None = None) -> None:
        self.output = output
        self.exit_code = exit_code


def shell(command: str, timeout: float = 60) -> Result:
    """Run `bash -c command` in the task's folder, with no input. The exit code of a timeout is 124."""
    if not BESIDE:
        return _run_here(command, timeout)
    url, token = os.environ["LORIMER_GATEWAY"], os.environ["LORIMER_TOKEN"]
    reply = fetch(f"{url}/lorimer/shell", token, {"command": command, "timeout": timeout})
    return Result(reply["output"], reply["exit_code"])


def read(path: str) -> str | None:
    """A file's text, or None if it cannot be read."""
    result = shell(f"cat -- {shlex.quote(path)}")
    return None if result.exit_code else result.output


def write(path: str, text: str) -> None:
    """Replace a file, making its folder if need be."""
    data, target = text.encode(), shlex.quote(path)
    for start in range(0, len(data) or 1, CHUNK):
        decode = f"base64 -d <<< '{base64.b64encode(data[start : start + CHUNK]).decode()}'"
        result = shell(f"{decode} >> {target}" if start else f'mkdir -p "$(dirname -- {target})"; {decode} > {target}')
        if result.exit_code:
            raise OSError(result.output.strip())


def clock() -> tuple[float, float | None]:
    """The seconds used so far, and the limit if there is one."""
    if not BESIDE:
        return time.monotonic() - STARTED, None
    reply = fetch(f"{os.environ['LORIMER_GATEWAY']}/lorimer/clock", os.environ["LORIMER_TOKEN"])
    return reply["elapsed"], reply["limit"]


def _run_here(command: str, timeout: float) -> Result:
    import signal
    import subprocess
    import tempfile

    env = {name: value for name, value in os.environ.items() if name != "OPENAI_API_KEY"}
    # A pipe would stay open for as long as any background process of the command lived.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["bash", "-c", command], stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env, process_group=0
        )
        try:
            code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            code = 124
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(0)
        return Result(output.read().decode(errors="replace"), code if code >= 0 else 128 - code)
