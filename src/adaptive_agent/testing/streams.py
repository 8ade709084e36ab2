"""The rules of a legal stream, written apart from the code that enforces them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..core import events as e

_STARTS = {
    e.TextStarted: "text",
    e.ReasoningStarted: "reasoning",
    e.ToolStarted: "tool",
    e.DecisionStarted: "decision",
    e.PlanStarted: "plan",
}
# Event: (the state its item must be in, the state it leaves it in; None once ended).
_MOVES: dict[type, tuple[str, str | None]] = {
    e.TextDelta: ("text", "text"),
    e.TextEnded: ("text", None),
    e.ReasoningDelta: ("reasoning", "reasoning"),
    e.ReasoningEnded: ("reasoning", None),
    e.ToolArgumentsDelta: ("tool", "tool"),
    e.ToolCalled: ("tool", "called"),
    e.ToolOutputDelta: ("called", "called"),
    e.ToolEnded: ("called", None),
    e.DecisionEnded: ("decision", None),
    e.PlanUpdated: ("plan", "plan"),
    e.PlanEnded: ("plan", None),
}


@dataclass
class _Item:
    state: str | None
    text: str = ""
    gapped: bool = False


def assert_legal(events: Sequence[e.Event]) -> None:
    """Raise AssertionError unless these are all of one run, as one reader may see it."""
    _require(bool(events) and isinstance(events[0], e.RunStarted), "the first event is not RunStarted")
    _require(isinstance(events[-1], e.RunEnded), "the last event is not RunEnded")
    _require(
        not any(isinstance(one, e.RunStarted | e.RunEnded) for one in events[1:-1]), "a second start or end"
    )
    items: dict[tuple[bool, str], _Item] = {}
    seq = 0
    for event in events:
        seq += event.count if isinstance(event, e.Dropped) else 1
        _require(event.seq == seq, f"{event} should have seq {seq}")
        key = (isinstance(event, e.DecisionStarted | e.DecisionEnded), getattr(event, "id", ""))
        if isinstance(event, e.Dropped):
            for item in items.values():
                item.gapped = True
        elif type(event) in _STARTS:
            _require(key not in items, f"{event} reuses an id")
            items[key] = _Item(_STARTS[type(event)])
        elif type(event) in _MOVES:
            before, after = _MOVES[type(event)]
            _require(key in items and items[key].state == before, f"{event} is out of order")
            items[key].state = after
            _follow_text(items[key], event)
    _require(all(item.state is None for item in items.values()), "an item never ended")


def _follow_text(item: _Item, event: e.Event) -> None:
    if isinstance(event, e.TextDelta | e.ReasoningDelta | e.ToolArgumentsDelta) and not item.gapped:
        item.text += event.text
    elif isinstance(event, e.TextEnded | e.ReasoningEnded | e.ToolCalled):
        whole = event.text.startswith(item.text) if item.gapped else event.text == item.text
        _require(whole, f"the deltas spell {item.text!r}, not the text of {event}")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(f"Illegal stream: {fault}")
