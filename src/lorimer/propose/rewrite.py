"""One structured call that changes one file. It asks little enough of a model to work with a very small one."""

from __future__ import annotations

import re
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, create_model

from lorimer.budget import Meter
from lorimer.candidates import Manifest
from lorimer.diagnose.transcript import characters, window_of
from lorimer.harnesses import has_seed_layout
from lorimer.propose.evidence import aim, config_of, digest
from lorimer.propose.proposer import Unusable
from lorimer.records import Brief, Proposal

if TYPE_CHECKING:
    from lorimer.gateway import Gateway

_PROSE = (".md", ".txt")


class Rewrite:
    name = "rewrite"

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def propose(self, brief: Brief, meter: Meter, mechanism: str = "") -> Proposal:
        # A small model reads slowly and follows a long prompt badly, so it gets far less than its window.
        window = min(window_of(self._gateway), 2400 if self._gateway.small else 48_000)
        max_tokens = window // 4
        choices = self._choices(brief, characters(max_tokens))
        template = (files(__package__) / "rewrite.txt").read_text(encoding="utf-8")
        parts = {
            "aim": aim(brief, mechanism),
            "files": "\n\n".join(f'<file path="{path}">\n{text.strip()}\n</file>' for path, text in choices.items()),
        }
        room = characters(window - max_tokens) - len(template.format(evidence="", **parts))
        prompt = template.format(evidence=digest(brief, room), **parts)
        reply: Any = self._gateway.ask(prompt, _schema(tuple(choices)), meter, max_tokens=max_tokens)
        if reply is None:
            raise Unusable(f"The reply was cut off at {max_tokens} tokens, or was not the JSON asked for. Write less.")
        if not reply.content.strip():
            raise Unusable(f"The new content of {reply.path} was blank.")
        manifest = Manifest(change=reply.change.strip(), cause=reply.cause.strip())
        return Proposal({reply.path: reply.content.rstrip() + "\n"}, manifest)

    def _choices(self, brief: Brief, size: int) -> dict[str, str]:
        """The files that the model may pick, with their text: prose before code, while they fit in `size`."""
        harness = brief.candidate.files
        texts = {path: file.text for path, file in harness.items() if b"\0" not in file.data}
        if has_seed_layout(harness):
            stem = f"{re.sub(r'[^a-z0-9]+', '_', brief.pattern.lower())[:40]}_{len(brief.tried) + 1}"
            texts = {f"prompt/{stem}.md": "", f"middleware/{stem}.py": "", **texts}
        paths = list(filter(config_of(harness).may_edit, texts))
        if self._gateway.small:
            paths = [path for path in paths if path.endswith(_PROSE)] or paths
        choices, room = {}, size
        for path in sorted(paths, key=lambda path: (not path.endswith(_PROSE), len(texts[path]))):
            if (needs := len(path) + len(texts[path]) + 25) <= room:
                choices[path] = texts[path]
                room -= needs
        if not choices:
            raise Unusable(f"No editable file is under {size} characters, which is all that this model can rewrite.")
        return choices


def _schema(paths: tuple[str, ...]) -> type[BaseModel]:
    choice: Any = Literal[paths]
    return create_model("Rewrite", cause=(str, ...), change=(str, ...), path=(choice, ...), content=(str, ...))
