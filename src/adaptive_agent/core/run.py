"""One run: it owns the driver's task, the session's lease and the log.

The supervising task is never cancelled on purpose, only the driver's, so cleanup and the one RunEnded
cannot be skipped.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from .budget import Budget
from .checkpoints import Checkpoints, watch_over
from .decisions import Deny, Permission, Reply, Request
from .driver import Driver, Outcome, Trace, Turn
from .equipment import Equipment
from .errors import AgentError, BadFork, DriverError, RunFailed, StoreError, Unsupported
from .events import DROPPABLE, DecisionStarted, Event, Guided, Notice, RunEnded, RunStarted, UsageUpdated
from .gate import DecisionHandler, Gate
from .keeping import Keeping
from .lifecycle import Lifecycle
from .log import Buffer, Cursor, EventLog
from .policy import Policy
from .resources import Resources
from .result import Result, Usage
from .schemas import instance_of, typed_output
from .sessions import Lease, Session, Store
from .tasks import stop_task, uninterrupted
from .wire import well_formed

if TYPE_CHECKING:
    from ..workspace.checkpoints.watch import Watch

Observer = Callable[["Run", Event | Trace], None]


@dataclass(frozen=True, kw_only=True, slots=True)
class RunSpec:
    """The agent's settings merged with the call's."""

    driver: Driver
    prompt: str
    workspace: Path
    policy: Policy
    stream: bool
    buffer: Buffer
    session: str | None
    fork: str | None
    output_schema: Mapping[str, Any] | None
    output_type: Any  # what `result.output` is to be an instance of, if anything
    equipment: Equipment
    budget: Budget
    timeout: float | None
    context: str
    on_decision: DecisionHandler | None
    attended: bool  # someone holds the run and may call `decide`
    store: Store
    checkpoints: Checkpoints | None
    observers: Sequence[Observer]
    resources: Callable[[], AbstractAsyncContextManager[Resources]]


class Run:
    """Made by `Agent.start`. It begins on entering `async with`; leaving cancels it if it still runs."""

    def __init__(self, spec: RunSpec) -> None:
        self.id = f"run-{os.urandom(12).hex()}"
        self.session = spec.session
        self.capabilities = spec.driver.capabilities
        self._spec = spec
        self._log = EventLog(spec.buffer)
        self._lifecycle = Lifecycle(stream=spec.stream)
        self._observers = list(spec.observers)
        self._gate = Gate(
            spec.policy, spec.on_decision, attended=spec.attended, publish=self._publish, fail=self._abort
        )
        self._guidance: asyncio.Queue[str] = asyncio.Queue()
        self._supervisor: asyncio.Task[RunEnded] | None = None
        self._stop: asyncio.Future[None] | None = None
        self._error: BaseException | None = None
        self._driving = False
        self._instance: Any = None
        self._keeping = Keeping(self.id, spec.prompt, spec.driver.name)
        self._result_so_far: Result | None = None
        self._concluded = False
        self._remarks: list[str] = []
        self._concealed: list[Path] = []
        self._watch: Watch | None = None

    async def __aenter__(self) -> Run:
        if self._stop is not None:
            raise RuntimeError("A run can be entered once. Call agent.start() again.")
        self._stop = asyncio.get_running_loop().create_future()
        spec = self._spec
        async with AsyncExitStack() as stack:
            lease = None
            if spec.session is not None:
                lease = await stack.enter_async_context(spec.store.claim(spec.session, self.id))
            earlier = await self._earlier(lease)
            turn = self._turn(earlier, await stack.enter_async_context(spec.resources()))
            await spec.equipment.hand_to(turn)
            await self._keeping.begin(spec.store, lease, earlier if turn.fork else None)
            self._driving = True
            self._publish(RunStarted(self.id, spec.driver.name, spec.prompt, spec.session))
            for text in self._remarks:
                self._publish(Notice(text, "warning"))
            self._supervisor = asyncio.create_task(self._supervise(turn, stack.pop_all()))
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.cancel()

    def __aiter__(self) -> Cursor:
        return self.events()

    def events(self, *, after: int = 0) -> Cursor:
        """A reader of its own, from the event after `seq` number `after`."""
        self._started()
        return self._log.cursor(after)

    @property
    def done(self) -> bool:
        return self._log.ended

    @property
    def decisions(self) -> tuple[DecisionStarted, ...]:
        """Those that still wait for a reply."""
        return self._gate.pending

    def decide(self, decision_id: str, reply: Reply | bool | str) -> bool:
        """Reply to a decision. False if it is not open: the first reply wins."""
        return self._gate.settle(decision_id, reply, "host")

    def guide(self, text: str) -> bool:
        """Tell the agent something while it works. False if it has already finished."""
        if not self.capabilities.guidance:
            raise Unsupported(f"The {self._spec.driver.name} driver takes no guidance during a run.")
        if self._driving:
            self._guidance.put_nowait(text := well_formed(text))
            self._publish(Guided(text))
        return self._driving

    async def result(self) -> Result:
        """Wait for the end. Raises RunFailed unless the run completed."""
        self._log.stop_blocking()
        end = await asyncio.shield(self._started())
        if end.status != "completed":
            raise RunFailed(end.reason or end.status, end.message or "", end.result) from self._error
        # Events and stores hold the output as JSON.
        return structs.replace(end.result, output=self._instance) if self._spec.output_type else end.result

    async def cancel(self) -> None:
        """Stop the run, and wait until all that it started is gone."""
        supervisor = self._started()
        self._request_stop()
        await uninterrupted(supervisor)

    def _started(self) -> asyncio.Task[RunEnded]:
        if self._supervisor is None:
            raise RuntimeError("The run has not begun. Use it as: async with agent.start(...) as run")
        return self._supervisor

    def _request_stop(self) -> None:
        self._log.stop_blocking()
        if self._stop is not None and not self._stop.done():
            self._stop.set_result(None)

    def _abort(self, error: Exception) -> None:
        self._fail("handler_failed", f"on_decision failed: {error!r}").__cause__ = error

    def _fail(self, reason: str, message: str) -> DriverError:
        error = DriverError(reason, message)
        if self._stop is not None and not self._stop.done():
            self._error = error
        self._request_stop()
        return error

    async def _earlier(self, lease: Lease | None) -> Session | None:
        spec, earlier = self._spec, lease.session if lease else None
        if spec.fork is not None:
            if earlier is not None:
                raise BadFork("exists", f"Session {spec.session!r} exists already. Fork into a new key.")
            if (earlier := await spec.store.get(spec.fork)) is None:
                raise BadFork("unknown_session", f"There is no session {spec.fork!r} to fork.")
        if earlier is not None and earlier.driver != spec.driver.name:
            raise Unsupported(
                f"Session {earlier.key!r} was held with {earlier.driver}, so {spec.driver.name} cannot "
                "continue it. Use another key."
            )
        return earlier

    def _turn(self, earlier: Session | None, resources: Resources) -> Turn:
        spec = self._spec
        turn: Turn = Turn(
            run_id=self.id,
            prompt=spec.prompt,
            workspace=spec.workspace,
            policy=spec.policy,
            stream=spec.stream,
            session=spec.session,
            state=self._gate.grants.take_from(earlier.state if earlier else None, fork=spec.fork is not None),
            fork=spec.fork is not None,
            output_schema=spec.output_schema,
            context=spec.context,
            guidance=self._guidance,
            emit=self._emit,
            ask=self._ask,
            trace=self._observe,
            keep=resources.keep,
            conclude=lambda outcome: uninterrupted(self._conclude(turn, outcome, last=False)),
            spend=lambda usage: self._spend(turn, usage),
            budget=spec.budget,
        )
        return turn

    async def _spend(self, turn: Turn, usage: Usage) -> None:
        turn.usage = turn.budget.priced(turn.usage + usage)
        if self._driving and usage != Usage():
            self._publish(UsageUpdated(turn.usage))
            if cap := turn.budget.passed_by(turn.usage):
                raise self._fail("budget", cap)

    async def _emit(self, event: Event) -> None:
        await self._log.make_room()
        if self._driving:
            for repaired in self._lifecycle.repair(event):
                self._publish(repaired)

    async def _ask(self, request: Request) -> Reply:
        if not self._driving:
            return Deny()
        if isinstance(request, Permission):
            request = structs.replace(request, tool_id=self._lifecycle.tool_id(request.tool_id))
        return await self._gate.ask(request)

    def _publish(self, event: Event) -> Event:
        event = self._log.append(event)
        if type(event) not in DROPPABLE:
            self._keeping.events.append(event)
            self._observe(event)
        return event

    def _observe(self, record: Event | Trace) -> None:
        for observer in tuple(self._observers):
            try:
                observer(self, record)
            except Exception as error:
                # A log that cannot be written is worth a word, never a run.
                self._observers.remove(observer)
                if not self._log.ended:
                    self._log.append(Notice(f"Logging stopped for this run: {error}", "warning"))

    async def _supervise(self, turn: Turn, held: AsyncExitStack) -> RunEnded:
        try:
            async with held:
                try:
                    if (outcome := await self._drive(turn)) is not None:
                        await self._conclude(turn, outcome, last=True)
                except Exception as error:
                    self._error = error
                    if self._concluded:
                        self._publish(
                            Notice(f"The turn was saved, but what came after failed: {error}", "warning")
                        )
                for take_back in () if self._concluded else turn.if_unsaved:
                    await take_back()
                await self._keeping.end(self._ending(turn))
        except Exception as error:
            self._error, self._concluded = self._error or error, False
        except asyncio.CancelledError:  # the event loop is shutting down
            self._publish(self._ending(turn))
            raise
        self._publish(end := self._ending(turn))
        return end

    async def _conclude(self, turn: Turn, outcome: Outcome, *, last: bool) -> None:
        result = self._result_so_far = self._result(turn, outcome)
        if turn.output_schema is not None:
            output = typed_output(outcome.output, result.text, turn.output_schema)
            result = self._result_so_far = structs.replace(result, output=output)
            if self._spec.output_type:
                self._instance = instance_of(self._spec.output_type, output)
        await self._keeping.save(self._gate.grants.stored_with(outcome.state), result, last=last)
        self._concluded = True
        if self._watch:
            await self._watch.remembered()

    def _ending(self, turn: Turn) -> RunEnded:
        result = self._result_so_far or self._result(turn, Outcome())
        return RunEnded("completed", result) if self._concluded else _stopped(result, self._error)

    async def _drive(self, turn: Turn) -> Outcome | None:
        """None if the run was stopped first."""
        assert self._stop is not None
        work = asyncio.create_task(self._work(turn))
        try:
            either: list[asyncio.Future[Any]] = [work, self._stop]
            seconds = self._spec.timeout
            if not (await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED))[0]:
                self._fail("timeout", f"The run passed its limit of {seconds:g} s and was stopped.")
            finished = work.done()
        finally:
            await stop_task(work)
            self._driving = False
            self._gate.withdraw_all()
            for event in self._lifecycle.close():
                self._publish(event)
            if self._watch:
                await self._watch.end()
        if not finished or work.cancelled():
            return None
        if not isinstance(outcome := work.result(), Outcome):
            raise TypeError(f"A driver must return an Outcome, not {outcome!r}.")
        return outcome

    async def _work(self, turn: Turn) -> Outcome:
        self._watch = watch_over(turn, self._spec, self._concealed, self._publish)
        if self._watch:
            await self._watch.begin()
        async with self._spec.equipment.connected(turn):
            return await self._spec.driver.run(turn)

    def _result(self, turn: Turn, outcome: Outcome) -> Result:
        return Result(
            text=self._lifecycle.answer if outcome.text is None else outcome.text,
            verdict=outcome.verdict,
            checks=outcome.checks,
            values=outcome.values,
            sources=outcome.sources,
            assumptions=outcome.assumptions,
            programs=outcome.programs,
            images=outcome.images,
            changes=tuple(turn.changes),
            usage=turn.usage,
            attention=tuple(dict.fromkeys([*self._gate.attention, *turn.attention])),
        )


def tap(run: Run, listener: Callable[[Event], None]) -> None:
    """Hand every event, deltas too, to a store. Unlike a cursor, a tap has no say in backpressure."""
    run._log.tap = listener


def remark(run: Run, texts: Sequence[str]) -> None:
    """Have a run that has not begun open with these warnings."""
    run._remarks += texts


def conceal(run: Run, paths: Sequence[Path]) -> None:
    """Have a run that has not begun keep what these paths hold out of its checkpoint's previews."""
    run._concealed += paths


def _stopped(result: Result, error: BaseException | None) -> RunEnded:
    if error is None:
        return RunEnded("cancelled", result, "cancelled", "The run was cancelled.")
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DriverError | StoreError):
        return RunEnded("failed", result, error.reason, str(error))
    if isinstance(error, AgentError):
        return RunEnded(
            "failed", result, "unsupported" if isinstance(error, Unsupported) else "error", str(error)
        )
    if isinstance(error, OSError):
        return RunEnded("failed", result, "os_error", str(error))
    return RunEnded("failed", result, "internal_error", f"{type(error).__name__}: {error}")
