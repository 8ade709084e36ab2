"""One run's side of a conversation with a child: its inbox, its deadlines and its side tasks.

Decisions and guidance run beside the stream, so output keeps coming while a person thinks.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..core.decisions import Allow, Reply, Request
from ..core.driver import Outcome, Turn
from ..core.errors import DriverError
from ..core.events import Event, Notice, Raw, UsageUpdated
from ..core.mcp import McpServer
from ..core.result import Usage
from ..core.tasks import stop_task, uninterrupted
from ..core.tools import ToolError
from ..process.inbox import Inbox
from ..process.lines import Message
from .host_calls import HostCalls
from .shapes import MALFORMED, NOT_PLANNED, Asking, beyond, refusal_reason


class Relay:
    def __init__(self, turn: Turn, source: str) -> None:
        self.turn = turn
        self.inbox = Inbox()
        self.heard = False  # whether the agent has sent this run anything
        self.reused = False  # whether its process was there before it
        self.planning = bool(turn.policy.plan_review)  # until a plan is approved
        self.tool_server: McpServer | None = None
        self._source = source
        self._calls = HostCalls(turn.tools)
        self._spent = Usage()
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._all_tasks: set[asyncio.Task[None]] = set()
        self._waits = 0  # for a person or a slow reader, during which the agent's silence is no fault

    async def supervise(
        self, conversation: Coroutine[Any, Any, Outcome], idle: float | None, total: float | None
    ) -> Outcome:
        work, began = asyncio.create_task(conversation), time.monotonic()
        try:
            while not work.done():
                await asyncio.wait([work], timeout=self._time_left(began, idle, total))
            outcome = work.result()
        finally:
            await uninterrupted(self._end(work))
        while not self.turn.guidance.empty():
            late = self.turn.guidance.get_nowait()
            await self.emit([Notice(f"The agent finished before it could be told: {late}", "warning")])
        return outcome

    async def _end(self, work: asyncio.Task[Outcome]) -> None:
        await stop_task(work)
        for task in list(self._all_tasks):
            await stop_task(task)
        self.inbox.close()

    def _time_left(self, began: float, idle: float | None, total: float | None) -> float | None:
        now, left = time.monotonic(), []
        if total is not None:
            left.append(began + total - now)
            if left[-1] <= 0:
                raise DriverError("timeout", f"The run passed its limit of {total:g} s and was stopped.")
        if idle is not None:
            left.append(idle if self._waits else self.inbox.heard_at + idle - now)
            if left[-1] <= 0:
                raise DriverError("idle_timeout", f"The agent sent nothing for {idle:g} s and was stopped.")
        return min(left, default=None)

    async def next(self) -> Message:
        """The agent's next message. Notices about the process are emitted on the way."""
        while type(item := await self.inbox.get()) is not dict:
            await self.emit([item])
        self.heard, self.inbox.heard_at = True, time.monotonic()  # a backlog is not silence either
        return item

    async def emit(self, events: Iterable[Event]) -> None:
        """A UsageUpdated holds the agent's figure for the whole run so far."""
        turn = self.turn
        self._waits += 1
        try:
            for event in events:
                if type(event) is UsageUpdated:
                    await self.spend_up_to(event.usage)
                else:
                    await turn.emit(self._calls.noted(event) if turn.tools else event)
        finally:
            self._waits -= 1

    async def spend_up_to(self, total: Usage) -> None:
        more, self._spent = beyond(total, self._spent), total
        await self.turn.spend(more)

    def translate(self, translator: Callable[[Message], list[Event] | None], message: Message) -> list[Event]:
        """A message that the translator does not know (None), or cannot read, passes as Raw."""
        try:
            events = translator(message)
        except MALFORMED:
            events = None
        return [Raw(self._source, message)] if events is None else events

    async def ask(self, request: Request) -> Reply:
        if self._calls.is_about_one(request):
            return Allow()
        with self._waiting():
            return await self.turn.ask(request)

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> Any:
        """Raises ToolError, whose message is for the model."""
        if (tool := next((one for one in self.turn.tools if one.name == name), None)) is None:
            raise ToolError(f"There is no tool named {name}.")
        if self.planning:
            raise ToolError(NOT_PLANNED)
        with self._waiting():
            call = await self._calls.claim(name, arguments)
            reply = await self.ask(tool.permission(arguments, call)) if tool.needs_approval else Allow()
            if not isinstance(reply, Allow):
                raise ToolError(f"The user did not approve this. {refusal_reason(reply)}".strip())
            return await tool.call(arguments)

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1
            self.inbox.heard_at = time.monotonic()

    async def decide(
        self, read: Callable[[Message], Asking | None], request: Message
    ) -> tuple[Any, list[Reply]]:
        """The response to an agent's request, and the replies behind it. None refuses an unclear one."""
        try:
            asking = read(request)
        except MALFORMED:
            asking = None
        if asking is None:
            await self.emit([Raw(self._source, request)])
            return None, []
        replies = [await self.ask(one) for one in asking.requests]
        return asking.response(replies), replies

    def spawn(self, key: object, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run beside the stream. If it fails, so does the run."""
        task = self._tasks[repr(key)] = asyncio.create_task(work)
        self._all_tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def withdraw(self, key: object) -> None:
        if (task := self._tasks.pop(repr(key), None)) is not None:
            task.cancel()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._all_tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self.inbox.fail(error)
