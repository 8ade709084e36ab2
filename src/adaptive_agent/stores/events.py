"""Stored run logs: how events are written, read back, thinned and ended. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import structs

from ..core import events as e
from ..core.decisions import Deny
from ..core.lifecycle import Lifecycle
from ..core.result import Result
from ..core.turns import LOST
from .codec import dump, load

# A dead owner's readers may have seen more than it stored, so its log's ending is numbered from here.
ENDING_SEQ = 10**9
_CUT_SHORT = "This run's process stopped, so its last events may be missing."


def encoded(events: list[e.Event]) -> str:
    try:
        return dump(events)
    except (RecursionError, TypeError, ValueError):  # a driver may put anything in an event
        if len(events) == 1:
            return dump([e.Dropped(1, seq=events[0].seq)])
        return f"[{','.join(encoded([event])[1:-1] for event in events)}]"


def decoded(text: str) -> list[e.Event]:
    try:
        return msgspec.json.decode(text, type=list[e.Event])
    except msgspec.DecodeError:
        return [_event(fields) for fields in load(text)]


def _event(fields: dict[str, int]) -> e.Event:
    try:
        event: e.Event = msgspec.convert(fields, e.Event)
    except msgspec.ValidationError:  # ill-typed, or a newer release's
        return e.Dropped(1, seq=fields["seq"])
    return event


def beyond(position: int, events: Iterable[e.Event]) -> list[e.Event]:
    """Batches may overlap, as one whose commit was in doubt is written again with what followed it."""
    out: list[e.Event] = []
    for event in events:
        if event.seq > position:
            if isinstance(event, e.Dropped):
                event = e.Dropped(min(event.count, event.seq - position), seq=event.seq)
            out.append(event)
            position = event.seq
    return out


def thinned(events: Iterable[e.Event]) -> list[e.Event]:
    """With a Dropped in place of each stretch of events that may be dropped."""
    out: list[e.Event] = []
    for event in events:
        if type(event) in e.DROPPABLE:
            event = e.Dropped(1, seq=event.seq)
        if isinstance(event, e.Dropped) and out and isinstance(last := out[-1], e.Dropped):
            out[-1] = e.Dropped(last.count + event.count, seq=event.seq)
        else:
            out.append(event)
    return out


def ending(events: Iterable[e.Event], saved: Result | None) -> list[e.Event]:
    """What makes a dead owner's log whole. `saved` is the result, if it got as far as saving the turn."""
    lifecycle = Lifecycle(stream=True)
    waiting: dict[str, e.DecisionStarted] = {}
    for event in _unspliced(events):
        lifecycle.repair(event)
        if isinstance(event, e.DecisionStarted):
            waiting[event.id] = event
        elif isinstance(event, e.DecisionEnded):
            waiting.pop(event.id, None)
    out: list[e.Event] = [e.Notice(_CUT_SHORT, "warning")]  # not a Dropped, as nobody knows the count
    out += [e.DecisionEnded(one.id, one.request, Deny(), "withdrawn") for one in waiting.values()]
    out += lifecycle.close()
    if saved is None:
        out.append(e.RunEnded("failed", Result(text=lifecycle.answer), "server_lost", LOST))
    else:
        out.append(e.RunEnded("completed", saved))
    return [structs.replace(event, seq=seq) for seq, event in enumerate(out, ENDING_SEQ)]


def _unspliced(events: Iterable[e.Event]) -> Iterator[e.Event]:
    """Without the deltas that follow a gap in their item: joined, they would spell what was never said."""
    unbroken: set[str] = set()
    for event in events:
        if isinstance(event, e.Dropped):
            unbroken.clear()
        elif isinstance(event, e.TextStarted | e.ReasoningStarted | e.ToolStarted):
            unbroken.add(event.id)
        if type(event) not in e.DROPPABLE or getattr(event, "id", None) in unbroken:
            yield event
