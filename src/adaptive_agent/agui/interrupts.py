"""Decisions as AG-UI interrupts, and a client's answers as replies."""

from __future__ import annotations

import re
from typing import Any

import msgspec

from ..core.decisions import Allow, Answer, Deny, Permission, Question, Reply
from ..core.events import DecisionStarted
from . import frames
from .marks import Mark

_APPROVAL = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "reason": {"type": "string"},
        "scope": {"enum": ["once", "session"]},
    },
    "required": ["approved"],
}
_ANSWER = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}


def call_id(run_id: str, decision_id: str) -> str:
    return f"{run_id}:{decision_id}"


def pause_id(run_id: str, decision_id: str, mark: str) -> str:
    """It names the run, the decision and the client's place, so an answer fits nothing else."""
    return f"{call_id(run_id, decision_id)}:{mark}"


def handed_over_at(tool_call_id: str) -> tuple[str, str] | None:
    """The run and the place, if this is a call of one of the client's own tools."""
    found = re.fullmatch(r"([^:]+):decision-[0-9]+:([^:]+)", tool_call_id)
    return (found[1], found[2]) if found else None


def interrupt(run_id: str, decision: DecisionStarted, mark: str) -> dict[str, Any]:
    request = decision.request
    return {
        "id": pause_id(run_id, decision.id, mark),
        # Given the reason "tool_call", CopilotKit takes the answer for the tool's result.
        "reason": f"adaptive-agent:{request.__struct_config__.tag}",
        "toolCallId": call_id(run_id, decision.id),
        "message": frames.shortened(request.title if isinstance(request, Permission) else request.text),
        "responseSchema": frames.plain(_ANSWER if isinstance(request, Question) else _APPROVAL),
    }


def parse_id(interrupt_id: str) -> tuple[str, str, Mark]:
    """The run, the decision and the place."""
    match interrupt_id.split(":"):
        case [run_id, decision_id, mark]:
            return run_id, decision_id, Mark.parse(mark)
    raise ValueError(f"{interrupt_id[:80]!r} is not an interrupt that this server sent.")


def read_reply(payload: object) -> Reply:
    """Only a real `true` approves, and with no other field: edited arguments would not be what runs."""
    match payload:
        case {"kind": _}:
            try:
                reply: Reply = msgspec.convert(payload, Reply)
            except msgspec.ValidationError as error:
                raise ValueError(f"The reply is not valid: {error}.") from None
            return reply
        case {"approved": True, **rest} if rest.keys() <= {"reason"}:
            return Allow()
        case {"approved": True, "scope": "once" | "session" as scope, **rest} if rest.keys() <= {"reason"}:
            return Allow(scope)
        case {"approved": False, "reason": str(reason)}:
            return Deny(reason)
        case {"approved": False}:
            return Deny()
        case {"answer": str(text), **rest} if not rest:
            return Answer(text)
    raise ValueError(
        'A reply is {"approved": true}, {"approved": false, "reason": "..."} or {"answer": "..."}, '
        "with no other field."
    )
