"""AG-UI events that need no state. Each is plain JSON data, small enough for the official client."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import structs

from ..core import events as e
from ..core.decisions import Permission, PlanReview, Question
from ..core.result import Result, Usage
from ..core.wire import to_json, well_formed

Frame = dict[str, Any]

# The official client refuses a frame over 10 MB, and JSON may spend six bytes on a character.
LONGEST_TEXT = 1 << 20
_LARGEST_VALUE = 8 << 20

DECISION_TOOLS = {Permission: "request_permission", PlanReview: "review_plan", Question: "ask_question"}


def clean(text: str) -> str:
    return text if text.isascii() else well_formed(text)


def pieces(text: str) -> list[str]:
    return [clean(text[start : start + LONGEST_TEXT]) for start in range(0, len(text), LONGEST_TEXT)]


def shortened(text: str) -> str:
    extra = len(text) - LONGEST_TEXT
    return clean(text if extra <= 0 else f"{text[:LONGEST_TEXT]}\n[{extra:,} more characters left out]")


def plain(value: object) -> Any:
    """With no NaN or lone surrogate. Of an object that is too large, the largest fields become null."""
    data = msgspec.json.decode(encoded := to_json(value))
    if len(encoded) <= _LARGEST_VALUE:
        return data
    if not isinstance(data, dict):
        return None
    share = _LARGEST_VALUE // len(data)
    left_out = [key for key, item in data.items() if len(to_json(item)) > share]
    return data | dict.fromkeys(left_out) | {"left_out": left_out}


def custom(name: str, value: object) -> Frame:
    return {"type": "CUSTOM", "name": name, "value": plain(value)}


def passed_on(event: msgspec.Struct) -> Frame:
    """An event that AG-UI has no word for."""
    fields = structs.asdict(event)
    fields.pop("seq", None)
    return custom(str(event.__struct_config__.tag or type(event).__name__), fields)


def activity(message_id: str, kind: str, content: object) -> Frame:
    return {
        "type": "ACTIVITY_SNAPSHOT",
        "messageId": message_id,
        "activityType": kind,
        "content": plain(content),
    }


def call_start(call_id: str, name: str, parent: str) -> Frame:
    return {
        "type": "TOOL_CALL_START",
        "toolCallId": call_id,
        "toolCallName": clean(name),
        "parentMessageId": parent,
    }


def call_arguments(call_id: str, text: str) -> list[Frame]:
    return [{"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": piece} for piece in pieces(text)]


def call_end(call_id: str) -> Frame:
    return {"type": "TOOL_CALL_END", "toolCallId": call_id}


def call_result(call_id: str, content: str, *, ok: bool) -> Frame:
    return {
        "type": "TOOL_CALL_RESULT",
        "messageId": f"result:{call_id}",
        "toolCallId": call_id,
        "content": shortened(content),
        "role": "tool",
        "metadata": {"ok": ok},
    }


def run_started(thread_id: str, run_id: str) -> Frame:
    return {"type": "RUN_STARTED", "threadId": thread_id, "runId": run_id, "protocolVersion": "1.0"}


def run_finished(thread_id: str, run_id: str, outcome: dict[str, Any]) -> Frame:
    return {"type": "RUN_FINISHED", "threadId": thread_id, "runId": run_id, "outcome": outcome}


def run_error(code: str, message: str) -> Frame:
    return {"type": "RUN_ERROR", "message": shortened(message), "code": clean(code)}


def run_ended(thread_id: str, run_id: str, end: e.RunEnded) -> Frame:
    if end.status == "failed":
        frame = run_error(end.reason or "error", end.message or "The run failed.")
        frame["metadata"] = {"result": plain(end.result)}
    else:
        outcome = "success" if end.status == "completed" else "cancelled"
        frame = run_finished(thread_id, run_id, {"type": outcome}) | {"result": plain(end.result)}
    if end.result.usage != Usage():
        frame["usage"] = [_usage(end.result.usage)]
    return frame


def findings(result: Result) -> dict[str, Any] | None:
    """What a chat should show under the answer, if anything."""
    names = ("checks", "changes", "attention", "values", "sources", "assumptions", "programs", "images")
    found = {name: getattr(result, name) for name in names}
    return (
        {"verdict": result.verdict, **found} if result.verdict != "unchecked" or any(found.values()) else None
    )


def _usage(usage: Usage) -> dict[str, int]:
    return {
        "inputTokens": usage.input_tokens,
        "outputTokens": usage.output_tokens,
        "totalTokens": usage.input_tokens + usage.output_tokens,
        "reasoningTokens": usage.reasoning_tokens,
        "cachedInputTokens": usage.cached_tokens,
    }
