"""The record of one turn, whatever its end. Pure.

A record holds the same events that a live reader gets, so a front end draws both in one way.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from . import events as e
from .result import Result

TurnStatus = Literal["running", "completed", "failed", "cancelled"]
LOST = "The process that was running this stopped. The session goes on from its last finished turn."

_STARTS = (e.TextStarted, e.ReasoningStarted, e.ToolStarted, e.PlanStarted, e.DecisionStarted)
_ENDS = (e.TextEnded, e.ReasoningEnded, e.ToolEnded, e.PlanEnded, e.DecisionEnded)
_PASSING = e.DROPPABLE | {e.RunStarted, e.RunEnded, e.ToolCalled, e.PlanUpdated, e.Spawned, e.Dropped}


class TurnRecord(Struct, frozen=True, kw_only=True):
    """A turn may be completed while its run still makes an offer. Until the run ends, `ended_at` is None."""

    run_id: str
    prompt: str
    started_at: float | None = None  # seconds since the epoch; None if it was not recorded
    ended_at: float | None = None
    status: TurnStatus = "running"
    reason: str | None = None
    message: str | None = None
    events: tuple[e.Event, ...] = ()  # the end of each item, in the order in which they began
    result: Result = Result()

    def ended(self, end: e.RunEnded, events: Iterable[e.Event], at: float | None) -> TurnRecord:
        """What was said in a turn that did not complete is in its events, and is no answer."""
        return structs.replace(
            self,
            ended_at=at,
            status=end.status,
            reason=end.reason,
            message=end.message,
            events=items_of(events),
            result=end.result if end.status == "completed" else structs.replace(end.result, text=""),
        )

    def lost(self) -> TurnRecord:
        """As it stands once its process is gone, with no log to say more."""
        closed = structs.replace(self, ended_at=self.started_at or 0.0)
        if self.status != "running":
            return closed
        return structs.replace(closed, status="failed", reason="server_lost", message=LOST)


def items_of(events: Iterable[e.Event]) -> tuple[e.Event, ...]:
    """An end holds its item's whole value, so it takes the place of the start and all that came between."""
    places: dict[object, e.Event | None] = {}
    for index, event in enumerate(events):
        if isinstance(event, _STARTS + _ENDS):
            # The core numbers decisions apart from the driver's items.
            key = (isinstance(event, e.DecisionStarted | e.DecisionEnded), event.id)
            places[key] = event if isinstance(event, _ENDS) else None
        elif type(event) not in _PASSING and not (isinstance(event, e.Notice) and event.total is not None):
            places[index] = event
    return tuple(event for event in places.values() if event is not None)
