"""Reads a run through a bridge."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Collection
from typing import Protocol

from ..core.events import Event
from ..core.run import Run
from .bridge import Bridge, DecisionMode
from .frames import Frame
from .interrupts import parse_id

# Time for `on_decision` to answer, and for decisions asked together to share one interrupt.
_GRACE_SECONDS = 0.05


class Reader(Protocol):
    async def batch(self) -> list[Event]:
        """What is ready, waiting for at least one event; empty at the end. Safe to cancel."""


class FrameSource:
    """Gives frames in batches, each frame with the mark that a client has once it holds that frame."""

    def __init__(
        self, reader: Reader, bridge: Bridge, *, interrupts: bool, answered: Collection[str] = ()
    ) -> None:
        self._reader, self._bridge = reader, bridge
        self._interrupts, self._answered = interrupts, answered
        self._deadline: float | None = None
        self._behind = bridge.after.seq if bridge.after else 0  # what is replayed up to here is history
        self._mark = bridge.mark
        self._known = bridge.after.extra if bridge.after else 0  # frames that the client has already

    async def batch(self) -> list[tuple[Frame, str]]:
        """Empty after the terminal event."""
        bridge = self._bridge
        out: list[tuple[Frame, str]] = []
        while not (out or bridge.ended):
            events = await (self._read_until_due() if bridge.waiting else self._reader.batch())
            if events is None:
                self._add(bridge.interrupt(), out)
            elif not events:
                self._add(bridge.fail("incomplete", "The run's log ends before the run does."), out)
            for event in events or ():
                if frames := bridge.feed(event):
                    self._add(frames, out)
                else:
                    self._mark = bridge.mark
            if events and events[-1].seq >= self._behind:
                self._behind = 0
            if not bridge.waiting:
                self._deadline = None
        return out

    def _add(self, frames: list[Frame], out: list[tuple[Frame, str]]) -> None:
        before, self._mark = self._mark, self._bridge.mark
        if len(frames) == 1 and not self._known:
            out.append((frames[0], self._mark))
            return
        marks = [*(f"{before}.{count}" for count in range(1, len(frames))), self._mark]
        out += list(zip(frames, marks, strict=False))[self._known :]
        self._known = 0

    async def _read_until_due(self) -> list[Event] | None:
        """None when it is time to interrupt."""
        settling = any(name in self._answered for name in self._bridge.waiting)
        if not (self._interrupts and self._bridge.due) or self._behind or settling:
            return await self._reader.batch()
        now = asyncio.get_running_loop().time()
        self._deadline = self._deadline or now + _GRACE_SECONDS
        try:
            async with asyncio.timeout_at(self._deadline):
                return await self._reader.batch()
        except TimeoutError:
            return None


class Events:
    """A class, as a timeout or a `break` would spoil a generator."""

    def __init__(self, source: FrameSource, first: list[Frame]) -> None:
        self._source, self._ready = source, deque(first)

    def __aiter__(self) -> Events:
        return self

    async def __anext__(self) -> Frame:
        if not self._ready:
            self._ready.extend(frame for frame, _ in await self._source.batch())
        if not self._ready:
            raise StopAsyncIteration
        return self._ready.popleft()


def events(
    run: Run,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    decisions: DecisionMode = "tool_call",
    resume: str | None = None,
) -> Events:
    """The run as AG-UI events, each a dict ready for `json.dumps`.

    With `decisions="interrupt"` they end at an open decision. Answer it with `run.decide`, then call this
    again with the interrupt's id as `resume`.
    """
    after = None
    if resume is not None:
        owner, _, after = parse_id(resume)
        if owner != run.id:
            raise ValueError("That interrupt belongs to another run.")
    bridge = Bridge(
        run.id,
        thread_id=run.session if thread_id is None else thread_id,
        client_run_id=run_id,
        capabilities=run.capabilities,
        decisions=decisions,
        after=after,
    )
    source = FrameSource(run.events(), bridge, interrupts=decisions == "interrupt")
    return Events(source, bridge.start() if after else [])
