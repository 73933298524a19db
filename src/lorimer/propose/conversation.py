"""The seed loop as a proposer that holds one conversation for a whole run, a turn at a time."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from lorimer.budget import Meter
from lorimer.candidates import File, Manifest
from lorimer.propose.agent import AgentProposer
from lorimer.propose.evidence import evidence_folder
from lorimer.propose.proposer import Unusable
from lorimer.records import Brief, Proposal
from lorimer.rollout.folder import read_files

_SAID = ".lorimer-said.json"


class _Said(BaseModel):
    kept: NonNegativeInt
    """How many of the earlier messages come before these."""
    messages: list[dict[str, Any]]
    tool: Literal["evaluate", "submit", "checkout"] | None = None
    tasks: list[str] = []
    name: str = ""
    change: str = ""


class Conversation:
    name = "conversation"

    def __init__(self, agent: AgentProposer) -> None:
        self._agent = agent

    def propose(self, brief: Brief, meter: Meter) -> Proposal:
        guidance = brief.guidance
        evidence = {
            **evidence_folder(brief, self._agent.page),
            "conversation.json": File.of(json.dumps(guidance.conversation)),
        }
        talker = read_files(Path(__file__).with_name("talker"))
        proposal = self._agent.work(guidance.advice, brief.candidate.files, evidence, meter, components=talker)
        files = dict(proposal.files)
        written = files.pop(_SAID, None)
        try:
            said = _Said.model_validate_json(written.data if isinstance(written, File) else b"")
        except ValidationError:
            raise Unusable(f"Its turn left no readable {_SAID}.") from None
        change = said.change or proposal.manifest.change or f"Changes {', '.join(files)}."
        return replace(proposal, files=files, manifest=Manifest(change=change), said=said.model_dump())
