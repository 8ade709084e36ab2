"""Turns whatever a driver emits into a legal stream. Pure: events in, events out.

Every item starts once, under an id that no other item of the run has, and ends once. Its deltas, joined,
spell the text of its end. With streaming off, deltas are held back and sent as one.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from . import events as e
from .wire import to_json

_KEPT_OUTPUT_CHARS = 1 << 20
_PROSE: dict[str, Any] = {
    "text": (e.TextStarted, e.TextDelta, e.TextEnded),
    "reasoning": (e.ReasoningStarted, e.ReasoningDelta, e.ReasoningEnded),
}


@dataclass(slots=True)
class _Item:
    id: str
    parts: list[str] = field(default_factory=list)
    name: str = "tool"
    arguments: dict[str, Any] | None = None  # None until the tool is called
    output_chars: int = 0
    plan: e.PlanUpdated | None = None


class Lifecycle:
    def __init__(self, *, stream: bool) -> None:
        self._stream = stream
        self._open: dict[tuple[str, str], _Item] = {}  # by kind and the driver's own id
        self._ended: dict[tuple[str, str], int] = {}  # a hash of each end, to know a repeat
        self._uses: dict[str, int] = {}
        self.answer = ""  # the latest text that was not superseded

    def repair(self, event: e.Event) -> list[e.Event]:
        out: list[e.Event] = []
        match event:
            case e.TextDelta():
                self._grow("text", event, out)
            case e.ReasoningDelta():
                self._grow("reasoning", event, out)
            case e.TextStarted() | e.ReasoningStarted():
                self._prose("text" if isinstance(event, e.TextStarted) else "reasoning", event.id, out)
            case e.TextEnded() | e.ReasoningEnded():
                self._end_prose("text" if isinstance(event, e.TextEnded) else "reasoning", event, out)
            case e.ToolStarted():
                self._tool(event.id, event.name, out)
            case e.ToolArgumentsDelta() | e.ToolCalled() | e.ToolOutputDelta() | e.ToolEnded():
                self._advance_tool(event, out)
            case e.PlanStarted() | e.PlanUpdated() | e.PlanEnded():
                self._advance_plan(event, out)
            case e.Spawned() | e.Stderr() | e.Retrying() | e.Notice() | e.Raw():
                out.append(event)
            case e.RunStarted() | e.RunEnded() | e.DecisionStarted() | e.DecisionEnded() | e.Dropped():
                pass  # only the core may send these
            case e.Guided() | e.UsageUpdated():
                pass
            case _:
                raise TypeError(f"A driver emitted {event!r}, which is not an event.")
        return out

    def close(self) -> list[e.Event]:
        """End whatever the driver left open."""
        out: list[e.Event] = []
        for kind, key in list(self._open):
            if kind == "tool":
                out += self.repair(e.ToolEnded(key, ok=False))
            else:
                out += self.repair(e.PlanEnded(key) if kind == "plan" else _PROSE[kind][2](key))
        return out

    def tool_id(self, key: str | None) -> str | None:
        """The id under which readers know an open tool call."""
        item = self._open.get(("tool", key or ""))
        return item.id if item else None

    def _begin(self, kind: str, key: str) -> _Item:
        public = base = key or kind
        while public in self._uses:
            self._uses[base] += 1
            public = f"{base}-{self._uses[base]}"
        self._uses[public] = 1
        item = self._open[kind, key] = _Item(public)
        return item

    def _prose(self, kind: str, key: str, out: list[e.Event]) -> _Item:
        item = self._open.get((kind, key))
        if item is None:
            item = self._begin(kind, key)
            out.append(_PROSE[kind][0](item.id))
        return item

    def _grow(self, kind: str, delta: e.TextDelta | e.ReasoningDelta, out: list[e.Event]) -> None:
        if delta.text:
            item = self._open.get((kind, delta.id)) or self._prose(kind, delta.id, out)
            item.parts.append(delta.text)
            if self._stream:
                out.append(delta if item.id == delta.id else type(delta)(item.id, delta.text))

    def _end_prose(self, kind: str, end: e.TextEnded | e.ReasoningEnded, out: list[e.Event]) -> None:
        key = (kind, end.id)
        if key not in self._open and (not end.text or self._ended.get(key) == hash(end.text)):
            return
        _, delta, ended = _PROSE[kind]
        item = self._prose(kind, end.id, out)
        streamed = "".join(item.parts)
        whole, sent = end.text or streamed, streamed if self._stream else ""
        if not whole.startswith(sent):
            out.append(ended(item.id, sent, superseded=True))
            del self._open[key]
            item, sent = self._prose(kind, end.id, out), ""
        if len(whole) > len(sent):
            out.append(delta(item.id, whole[len(sent) :]))
        out.append(ended(item.id, whole, superseded=end.superseded))
        del self._open[key]
        self._ended[key] = hash(whole)
        if kind == "text" and whole and not end.superseded:
            self.answer = whole

    def _tool(self, key: str, name: str, out: list[e.Event]) -> _Item:
        item = self._open.get(("tool", key))
        if item is None:
            item = self._begin("tool", key)
            item.name = name or item.name
            out.append(e.ToolStarted(item.id, item.name))
        return item

    def _advance_tool(
        self, event: e.ToolArgumentsDelta | e.ToolCalled | e.ToolOutputDelta | e.ToolEnded, out: list[e.Event]
    ) -> None:
        key = ("tool", event.id)
        if key in self._ended and key not in self._open and not isinstance(event, e.ToolCalled):
            return  # a straggler; only a start or a call opens the id again
        item = self._tool(event.id, getattr(event, "name", ""), out)
        if isinstance(event, e.ToolArgumentsDelta):
            if item.arguments is None and event.text:
                item.parts.append(event.text)
                if self._stream:
                    out.append(e.ToolArgumentsDelta(item.id, event.text))
            return
        if item.arguments is None:
            self._call(item, getattr(event, "arguments", {}), out)
        if isinstance(event, e.ToolOutputDelta) and event.text:
            self._keep_output(item, event.text)
            if self._stream:
                out.append(e.ToolOutputDelta(item.id, event.text))
        elif isinstance(event, e.ToolEnded):
            printed = "".join(item.parts)
            if printed and not self._stream:
                out.append(e.ToolOutputDelta(item.id, printed))
            out.append(
                e.ToolEnded(item.id, event.ok, event.output or printed, item.name, item.arguments or {})
            )
            del self._open[key]
            self._ended[key] = 0

    def _call(self, item: _Item, arguments: dict[str, Any], out: list[e.Event]) -> None:
        streamed = "".join(item.parts)
        item.arguments, item.parts = arguments or _object_in(streamed), []
        text = streamed or to_json(item.arguments).decode()
        if not (streamed and self._stream):
            out.append(e.ToolArgumentsDelta(item.id, text))
        out.append(e.ToolCalled(item.id, item.name, item.arguments, text))

    @staticmethod
    def _keep_output(item: _Item, text: str) -> None:
        item.parts.append(text)
        item.output_chars += len(text)
        if item.output_chars > 2 * _KEPT_OUTPUT_CHARS:
            tail = "".join(item.parts)[-_KEPT_OUTPUT_CHARS:]
            item.parts, item.output_chars = ["[earlier output left out]\n", tail], len(tail)

    def _advance_plan(self, event: e.PlanStarted | e.PlanUpdated | e.PlanEnded, out: list[e.Event]) -> None:
        item = self._open.get(("plan", event.id))
        if item is None:
            if isinstance(event, e.PlanEnded) and not (event.steps or event.text):
                return
            item = self._begin("plan", event.id)
            out.append(e.PlanStarted(item.id))
        if isinstance(event, e.PlanUpdated):
            item.plan = e.PlanUpdated(item.id, event.steps, event.text)
            out.append(item.plan)
        elif isinstance(event, e.PlanEnded):
            last = event if event.steps or event.text or item.plan is None else item.plan
            out.append(e.PlanEnded(item.id, last.steps, last.text))
            del self._open["plan", event.id]


def _object_in(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
