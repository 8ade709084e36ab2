"""An ACP agent's session updates, as events. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core import events as e
from ...core.changes import Change
from ...core.decisions import Allow, Permission, Reply
from ...core.result import Usage
from ...core.wire import to_json
from ...process.lines import Message
from ..shapes import Asking, as_text, count, mapping, relative, rewritten, step, text

_PROSE: dict[str, tuple[Any, Any]] = {
    "agent_message_chunk": (e.TextDelta, e.TextEnded),
    "agent_thought_chunk": (e.ReasoningDelta, e.ReasoningEnded),
}
_ACTIONS = {"execute": "command", "edit": "write_file", "delete": "write_file", "move": "write_file"}


@dataclass
class _Tool:
    name: str
    fields: Message = field(default_factory=dict)  # each update replaces some of them
    changes: tuple[Change, ...] = ()
    printed: str = ""
    called: bool = False
    asked: bool = False
    ended: bool = False


class Translator:
    def __init__(self, workspace: Path, cost: object = None, *, expect_asking: bool = False) -> None:
        self.changes: list[Change] = []
        self.cost = self._cost_before = cost if isinstance(cost, int | float) else None  # the session's total
        self._workspace = workspace
        self._expect_asking = expect_asking
        self._tools: dict[str, _Tool] = {}
        self._prose: tuple[str, object] | None = None  # the kind and message id of the open item
        self._items = 0
        self._key = ""

    def feed(self, message: Message) -> list[e.Event] | None:
        if message["method"] != "session/update":
            return None
        update = message["params"]["update"]
        match kind := update["sessionUpdate"]:
            case "agent_message_chunk" | "agent_thought_chunk":
                return self._chunk(kind, update)
            case "tool_call" | "tool_call_update":
                events = self._update(update)
                return [*self._end_prose(), *events] if kind == "tool_call" else events
            case "plan":
                steps = tuple(step(one["content"], one.get("status")) for one in update["entries"])
                return [e.PlanUpdated("plan", steps)]
            case "usage_update":
                if mapping(update.get("cost")).get("currency") == "USD":
                    self.cost = float(update["cost"]["amount"])
                return [e.UsageUpdated(self.usage({}))]
        return None

    def usage(self, result: Message) -> Usage:
        used, before = mapping(result.get("usage")), self._cost_before or 0.0
        cached, thought = count(used.get("cachedReadTokens")), count(used.get("thoughtTokens"))
        return Usage(
            input_tokens=count(used.get("inputTokens")) + cached + count(used.get("cachedWriteTokens")),
            output_tokens=count(used.get("outputTokens")) + thought,
            cached_tokens=cached,
            reasoning_tokens=thought,
            cost_usd=None if self.cost is None else round(self.cost - before * (self.cost >= before), 9),
        )

    def _chunk(self, kind: str, update: Message) -> list[e.Event]:
        # Chunks have no end: an item lasts until something else is said.
        piece, events = text(update["content"]["text"]), []
        if piece and self._prose != (kind, update.get("messageId")):
            events = self._end_prose()
            self._items += 1
            self._prose, self._key = (kind, update.get("messageId")), f"part-{self._items}"
        return [*events, _PROSE[kind][0](self._key, piece)] if piece else []

    def _end_prose(self) -> list[e.Event]:
        prose, self._prose = self._prose, None
        return [_PROSE[prose[0]][1](self._key)] if prose else []

    def call_in(self, request: Message) -> list[e.Event]:
        """What a request for permission tells of its tool call."""
        return self._update(request["params"]["toolCall"], asking=True)

    def _update(self, update: Message, *, asking: bool = False) -> list[e.Event]:
        key = text(update["toolCallId"])
        events: list[e.Event] = []
        tool = self._tools.get(key)
        if tool is None or (tool.ended and (asking or update.get("sessionUpdate") == "tool_call")):
            tool = self._tools[key] = _Tool(as_text(update.get("title") or update.get("kind")) or "tool")
            events.append(e.ToolStarted(key, tool.name))
        if tool.ended:
            return []
        tool.fields |= {name: value for name, value in update.items() if value is not None}
        tool.asked |= asking
        content, status = update.get("content") or (), tool.fields.get("status", "pending")
        tool.changes = tuple(self._change(c) for c in content if c["type"] == "diff") or tool.changes
        # While it is pending, the arguments may be incomplete.
        if not tool.called and (asking or status != "pending"):
            tool.called = True
            events.append(e.ToolCalled(key, tool.name, mapping(tool.fields.get("rawInput"))))
        output = as_text([block["content"] for block in content if block["type"] == "content"])
        if status in ("completed", "failed"):
            return [*events, *self._end_tool(key, tool, status == "completed", output)]
        if tool.called and not asking and output.startswith(tool.printed):
            events.append(e.ToolOutputDelta(key, output[len(tool.printed) :]))
            tool.printed = output
        return events

    def _end_tool(self, key: str, tool: _Tool, ok: bool, output: str) -> list[e.Event]:
        output = output or tool.printed or as_text(tool.fields.get("rawOutput"))
        events: list[e.Event] = [e.ToolEnded(key, ok, output)]
        self.changes += tool.changes if ok else ()
        if ok and self._expect_asking and not tool.asked and as_text(tool.fields.get("kind")) in _ACTIONS:
            warning = f"The agent ran {tool.name} without asking. Its own settings decide when it asks."
            events.append(e.Notice(warning, "warning"))
        self._tools[key] = _Tool(tool.name, ended=True)
        return events

    def _change(self, diff: Message) -> Change:
        return rewritten(
            relative(diff["path"], self._workspace), diff.get("oldText") or None, diff["newText"]
        )

    def read_request(self, message: Message) -> Asking | None:
        params = message["params"]
        if message["method"] != "session/request_permission":
            return None
        key = text(params["toolCall"]["toolCallId"])
        tool = self._tools[key]
        options = {option["kind"]: option["optionId"] for option in params["options"]}

        def response(replies: Sequence[Reply]) -> Message:
            # An "always" option would outlast this one decision, so it is never chosen.
            chosen = options.get("allow_once" if isinstance(replies[0], Allow) else "reject_once")
            outcome = (
                {"outcome": "cancelled"} if chosen is None else {"outcome": "selected", "optionId": chosen}
            )
            return {"outcome": outcome}

        action = _ACTIONS.get(as_text(tool.fields.get("kind")), "tool")
        title = as_text(tool.fields.get("title")) or tool.name
        detail = "" if tool.changes else to_json(tool.fields.get("rawInput") or {}).decode()
        subject = "\n".join(change.path for change in tool.changes)
        return Asking([Permission(action, title, detail, tool.changes, key, subject=subject)], response)
