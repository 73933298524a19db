"""One structured call that changes one file. It asks little enough of a model to work with a very small one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from importlib.resources import files
from typing import Any, Literal

from pydantic import Field, create_model

from lorimer.budget import Meter
from lorimer.candidates import Files, Manifest
from lorimer.gateway import Gateway
from lorimer.harnesses import has_seed_layout
from lorimer.patterns.transcript import characters, window_of
from lorimer.propose.evidence import aim, config_of, digest
from lorimer.propose.proposer import Unusable
from lorimer.records import Brief, Proposal

_PROSE = (".md", ".txt")
_RULE = r"^(Always|Never|Before|After|When) [A-Za-z0-9 ,'>-]{20,160}\.$"


class Rewrite:
    name = "rewrite"

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        # A small model reads slowly and follows a long prompt badly, so it gets far less than its window.
        self._window = min(window_of(gateway), 2400 if gateway.small else 48_000)
        self._max_tokens = self._window // 4

    def propose(self, brief: Brief, meter: Meter, mechanism: str = "") -> Proposal:
        texts = _editable_texts(brief)
        prose = {path: text for path, text in texts.items() if _is_read_by_model(path, brief.candidate.files)}
        if self._gateway.small and prose:
            return self._add_rule(brief, meter, mechanism, dict(list(prose.items())[:20]))
        return self._replace(brief, meter, mechanism, _fitting(texts, characters(self._max_tokens)))

    def _add_rule(self, brief: Brief, meter: Meter, mechanism: str, texts: dict[str, str]) -> Proposal:
        """Asked for a whole file, a small model blanks it or copies the evidence. One sentence it can manage."""
        fields = {"rule": (str, Field(pattern=_RULE)), "path": _one_of(texts)}
        reply = self._ask("rule.txt", fields, brief, meter, aim=aim(brief, mechanism, self._window // 4))
        content = f"{texts[reply.path].rstrip()}\n{reply.rule}\n".lstrip("\n")
        return Proposal({reply.path: content}, Manifest(change=f"Adds the rule: {reply.rule}"))

    def _replace(self, brief: Brief, meter: Meter, mechanism: str, texts: dict[str, str]) -> Proposal:
        fields = {"cause": (str, ...), "change": (str, ...), "path": _one_of(texts), "content": (str, ...)}
        shown = "\n\n".join(f'<file path="{path}">\n{text.strip()}\n</file>' for path, text in texts.items())
        reply = self._ask(
            "rewrite.txt", fields, brief, meter, aim=aim(brief, mechanism, self._window // 4), files=shown
        )
        if not reply.content.strip():
            raise Unusable(f"The new content of {reply.path} was blank.")
        manifest = Manifest(change=reply.change.strip(), cause=reply.cause.strip())
        return Proposal({reply.path: reply.content.rstrip() + "\n"}, manifest)

    def _ask(self, prompt: str, fields: dict[str, Any], brief: Brief, meter: Meter, **parts: str) -> Any:
        template = (files(__package__) / prompt).read_text(encoding="utf-8")
        room = characters(self._window - self._max_tokens) - len(template.format(evidence="", **parts))
        question = template.format(evidence=digest(brief, room), **parts)
        reply = self._gateway.ask(question, create_model("Rewrite", **fields), meter, max_tokens=self._max_tokens)
        if reply is None:
            raise Unusable("The reply was cut off, or was not the JSON asked for. Write less.")
        return reply


def _editable_texts(brief: Brief) -> dict[str, str]:
    """By path, with the new files that the harness would find as empty ones."""
    harness = brief.candidate.files
    texts = {path: file.text for path, file in harness.items() if b"\0" not in file.data}
    if has_seed_layout(harness):
        number = 1 + max((edit.number for edit, _ in brief.tried), default=0)
        stem = f"{re.sub(r'[^a-z0-9]+', '_', brief.pattern.lower())[:40]}_{number}"
        texts = {f"prompt/{stem}.md": "", f"middleware/{stem}.py": "", **texts}
    return {path: texts[path] for path in filter(config_of(harness).may_edit, texts)}


def _is_read_by_model(path: str, harness: Files) -> bool:
    if has_seed_layout(harness):
        return path.startswith("prompt/") and path not in harness  # A file of its own merges with any other edit.
    return path.endswith(_PROSE) and not re.search(r"readme|licen[sc]e|changelog|requirements", path, re.I)


def _fitting(texts: dict[str, str], size: int) -> dict[str, str]:
    """Prose before code and short before long, while they fit in `size` together."""
    chosen, room = {}, size
    for path in sorted(texts, key=lambda path: (not path.endswith(_PROSE), len(texts[path]))):
        if (needs := len(path) + len(texts[path]) + 25) <= room:
            chosen[path] = texts[path]
            room -= needs
    if not chosen:
        raise Unusable(f"No editable file is under {size} characters, which is all that this model can rewrite.")
    return chosen


def _one_of(paths: Iterable[str]) -> tuple[Any, Any]:
    return Literal[tuple(paths)], ...
