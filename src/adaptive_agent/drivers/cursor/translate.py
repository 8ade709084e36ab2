"""Cursor's print-mode messages, as events. Pure. Written from its documentation, never run against it."""

from __future__ import annotations

from pathlib import Path

from ...core import events as e
from ...core.changes import Change
from ...core.result import Usage
from ...process.lines import Message, parse
from ..shapes import as_text, count, mapping, relative, text


class Translator:
    def __init__(self, workspace: Path) -> None:
        self.session: str | None = None
        self.changes: list[Change] = []
        self._workspace = workspace
        self._segment = 1  # tool calls part the text into segments
        self._said = False  # anything, in this segment
        self._spoken = False  # anything, in the whole run
        self._partial = False  # whether it sends deltas at all

    def feed(self, message: Message) -> list[e.Event] | None:
        if isinstance(session := message.get("session_id"), str):
            self.session = session
        thought = f"thought-{self._segment}"
        match message["type"], message.get("subtype"):
            case "assistant", _:
                return self._text(message)
            case "thinking", "delta":
                return [e.ReasoningDelta(thought, text(message["text"]))]
            case "thinking", "completed":
                return [e.ReasoningEnded(thought)]
            case "tool_call", "started" | "completed":
                return self._tool(message)
            case "result", _:
                return self._result(message)
            case ("system", "init") | ("user", _):
                return []
        return None

    def _text(self, message: Message) -> list[e.Event]:
        # Text is new only in this form. The others repeat it, before a tool call and at the end.
        fresh = "timestamp_ms" in message and "model_call_id" not in message
        blocks = message["message"]["content"]
        words = "".join(text(block["text"]) for block in blocks if block["type"] == "text")
        repeats = self._said or (self._partial and "model_call_id" not in message)
        if not words or (repeats and not fresh):
            return []
        self._said = self._spoken = True
        self._partial |= fresh
        return [e.TextDelta(f"text-{self._segment}", words)]

    def _tool(self, message: Message) -> list[e.Event]:
        key, (name, arguments, result) = text(message["call_id"]), _call(message["tool_call"])
        if message["subtype"] == "started":
            ends: list[e.Event] = [
                e.ReasoningEnded(f"thought-{self._segment}"),
                e.TextEnded(f"text-{self._segment}"),
            ]
            self._segment, self._said = self._segment + 1, False
            return [*ends, e.ToolCalled(key, name, arguments)]
        ok = "success" in result or not result
        if ok and name in ("write", "edit", "delete") and "path" in arguments:
            path = relative(arguments["path"], self._workspace)
            self.changes.append(Change(path=path, kind="deleted" if name == "delete" else "changed"))
        success = mapping(result.get("success"))
        output = success.get("content") or success.get("stdout") or success or result or None
        return [e.ToolEnded(key, ok, as_text(output), name, arguments)]

    def _result(self, message: Message) -> list[e.Event]:
        used = mapping(message.get("usage"))
        cached = count(used.get("cacheReadTokens"))
        usage = Usage(
            input_tokens=count(used.get("inputTokens")) + cached + count(used.get("cacheWriteTokens")),
            output_tokens=count(used.get("outputTokens")),
            cached_tokens=cached,
        )
        # `result` joins every segment, so it serves only when none was seen.
        unseen = not self._spoken and not message.get("is_error")
        answer = [e.TextEnded("text", as_text(message.get("result")))] if unseen else []
        return [*answer, e.UsageUpdated(usage)]


def _call(call: Message) -> tuple[str, Message, Message]:
    """The tool's name, its arguments and its result."""
    for key, body in call.items():
        if key.endswith("ToolCall"):
            return key.removesuffix("ToolCall"), mapping(body.get("args")), mapping(body.get("result"))
    body = call["function"]
    given = body.get("arguments")
    arguments = parse(given.encode()) if isinstance(given, str) else given
    return text(body["name"]), mapping(arguments), mapping(body.get("result"))
