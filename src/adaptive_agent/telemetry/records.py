"""What the log says about a run. Pure: events and traces in, masked and bounded fields out."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from ..core import events as e
from ..core.decisions import Deny, Permission, Question
from ..core.driver import Trace
from .masking import Masker

PREVIEW_CHARS = 4000
# Masking looks well past the cut, so that no secret is left half shown there.
_MASKED_CHARS = 16 * PREVIEW_CHARS
_PREVIEWS = {
    "response": "responsePreview",
    "toolInput": "toolInput",
    "toolOutput": "toolOutput",
    "toolError": "toolError",
}


class Recorder:
    """Follows one run. A driver that sends no traces has its tool calls logged from its events."""

    def __init__(self, started: float) -> None:
        self._started = started
        self._traced = False
        self._last_error: object = None
        self._tools: dict[str, float] = {}

    def traces(self, record: e.Event | Trace, now: float) -> list[Trace]:
        match record:
            case Trace():
                self._traced = True
                self._last_error = record.fields.get("errorKind")
                return [record]
            case e.RunStarted():
                return [Trace("turn_start", {"runId": record.run_id, "agent": record.driver})]
            case e.ToolCalled() if not self._traced:
                self._tools[record.id] = now
            case e.ToolEnded() if not self._traced:
                return [_tool_call(record, now - self._tools.pop(record.id, now))]
            case e.DecisionEnded():
                return [_decision(record)]
            case e.RunEnded():
                end = _turn_end(record, now - self._started)
                if record.status == "failed" and record.reason != self._last_error:
                    return [Trace("error", {"errorKind": record.reason, "message": record.message}), end]
                return [end]
        return []


def _tool_call(end: e.ToolEnded, seconds: float) -> Trace:
    outcome = {"toolOutput" if end.ok else "toolError": end.output, "durationMs": round(seconds * 1000)}
    return Trace("tool_call", {"toolName": end.name, "toolOk": end.ok, "toolInput": end.arguments, **outcome})


def _decision(end: e.DecisionEnded) -> Trace:
    if isinstance(end.request, Permission):
        action = end.request.action
    else:
        action = "question" if isinstance(end.request, Question) else "plan_review"
    return Trace("decision", {"action": action, "granted": not isinstance(end.reply, Deny), "by": end.by})


def _turn_end(end: e.RunEnded, seconds: float) -> Trace:
    result = end.result
    # Not `inputTokens`: adding that field up over a whole log must not count each call twice.
    fields = {
        "status": end.status,
        "verdict": result.verdict,
        "attention": [item.reason for item in result.attention],
        "filesChanged": len(result.changes),
        "durationMs": round(seconds * 1000),
        "totalInputTokens": result.usage.input_tokens,
        "totalOutputTokens": result.usage.output_tokens,
    }
    return Trace("turn_end", fields)


def cleaned(fields: Mapping[str, Any], masker: Masker) -> dict[str, Any]:
    """The fields as they may be stored: masked first, then cut."""
    out: dict[str, Any] = {}
    for name, value in masker.named(fields).items():
        if name in _PREVIEWS:
            text = _as_text(value)
            out[_PREVIEWS[name]], cut = _preview(text, masker)
            out[f"{name}Chars"], out[f"{name}Truncated"] = len(text), cut
        else:
            out[name] = _plain(value, masker)
    return out


def _as_text(value: Any) -> str:
    return (
        value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    )


def _preview(text: str, masker: Masker) -> tuple[str, bool]:
    masked = masker.text(text[:_MASKED_CHARS])
    return masked[:PREVIEW_CHARS], len(masked) > PREVIEW_CHARS or len(text) > _MASKED_CHARS


def _plain(value: Any, masker: Masker) -> Any:
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [_plain(item, masker) for item in value]
    return _preview(_as_text(value), masker)[0]
